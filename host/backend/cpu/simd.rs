//! The instruction set, chosen at run time, and the number types that the stages are generic over.

#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512};
use fearless_simd::{Bytes, Fallback, Simd, SimdBase, SimdFloatElement};
use rustnufft_shared::float::Float;

/// `f32` or `f64`.
pub trait Scalar: Float + SimdFloatElement + rustnufft_fft::FftFloat + bytemuck::Pod {}

impl Scalar for f32 {}
impl Scalar for f64 {}

/// The widest vector of `T` that `S` has.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// Proof that the CPU has an instruction set. Each one multiplies the compile time, so CPUs older
/// than AVX2 share one portable build.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Portable(Fallback),
}

/// Compiles `$body`, and whatever is `#[inline(always)]` under it, for each instruction set.
macro_rules! vectorized {
    ($isa:expr, $simd:pat => $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::backend::cpu::simd::Isa::Avx512(token) => vectorized!(@with token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::backend::cpu::simd::Isa::Avx2(token) => vectorized!(@with token, $simd => $body),
            #[cfg(target_arch = "aarch64")]
            $crate::backend::cpu::simd::Isa::Neon(token) => vectorized!(@with token, $simd => $body),
            $crate::backend::cpu::simd::Isa::Portable(token) => vectorized!(@with token, $simd => $body),
        }
    };
    (@with $token:ident, $simd:pat => $body:expr) => {
        fearless_simd::Simd::vectorize($token, #[inline(always)] || {
            let $simd = $token;
            $body
        })
    };
}
pub(crate) use vectorized;

impl Isa {
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::Portable(Fallback::new()))
    }

    /// The instruction sets that this CPU has, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::new().as_neon().map(Self::Neon),
            Some(Self::Portable(Fallback::new())),
        ];
        sets.into_iter().flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
            Self::Portable(_) => "portable SIMD",
        }
    }

    /// The complex numbers in one SIMD vector.
    pub fn cells_per_vector<T: Scalar>(self) -> usize {
        vectorized!(self, simd => cells_per_vector::<T, _>(simd))
    }
}

#[inline(always)]
pub fn cells_per_vector<T: Scalar, S: Simd>(_: S) -> usize {
    Vector::<T, S>::LEN / 2
}

/// The vector at the start of `reals`.
#[inline(always)]
pub fn load<T: Scalar, S: Simd>(simd: S, reals: &[T]) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, &reals[..Vector::<T, S>::LEN])
}

#[inline(always)]
pub fn store<T: Scalar, S: Simd>(vector: Vector<T, S>, reals: &mut [T]) {
    vector.store_slice(&mut reals[..Vector::<T, S>::LEN]);
}

#[inline(always)]
pub fn splat<T: Scalar, S: Simd>(simd: S, value: T) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, value)
}

/// Makes each complex number of `vector` from two of its own parts: 0 is the real one, 1 the imaginary.
#[inline(always)]
pub fn pick_parts<T: Scalar, S: Simd>(simd: S, vector: Vector<T, S>, parts: [usize; 2]) -> Vector<T, S> {
    let size = size_of::<T>();
    let source = |byte: usize| (byte % 16 / (2 * size) * 2 + parts[byte / size % 2]) * size + byte % size;
    vector.swizzle_dyn_within_blocks(<Vector<T, S> as Bytes>::Bytes::from_fn(
        simd,
        #[inline(always)]
        |byte| source(byte) as u8,
    ))
}
