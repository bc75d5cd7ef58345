//! The intrinsics on a real GPU: every `asm!`, the entry-point macro and the shared memory.
//!
//! A load or store moves one plain-data value of 4 or 8 bytes, or of a multiple of 16, and needs an
//! address aligned to its size, up to 16. The functions are safe to call because a kernel's launch is
//! the unsafe step: the host vouches there for every address that the kernel derives.

use core::arch::{asm, global_asm, nvptx};
use core::mem::{MaybeUninit, transmute_copy};

use rustnufft_shared::device::{Global, Numbers};
use rustnufft_shared::float::Float;

use super::{Halves, Shared};

global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: trapping has no precondition.
    unsafe { nvptx::trap() }
}

/// Declares entry points: `"name"(Args) => function, threads, blocks;`. `"name" + "_a"[7]` is `name_a_w7`.
///
/// The function takes a reference to the kernel's argument. A block has at most `threads` threads,
/// and registers are limited so that `blocks` such blocks fit one multiprocessor.
macro_rules! kernels {
    ($($name:literal $(+ $suffix:literal)? $([$width:literal])? ($args:ty) => $function:expr, $threads:expr, $blocks:expr;)*) => {$(
        #[cfg(any(not(one_kernel), kernel = $name))]
        const _: () = {
            #[unsafe(export_name = concat!($name $(, $suffix)? $(, "_w", $width)?))]
            extern "ptx-kernel" fn entry(args: $args) {
                // SAFETY: only a comment, which the build script turns into the entry's directives.
                unsafe { core::arch::asm!("// launch bounds {} {}", const $threads, const $blocks) };
                $function(&args)
            }
        };
    )*};
}

/// Whether this build has sm_90's instructions.
#[inline(always)]
pub fn is_hopper() -> bool {
    cfg!(hopper)
}

/// Hides a value from the optimiser, so that a loop up to it stays rolled, and what is computed from
/// it is not hoisted into registers that stay taken throughout the kernel.
#[inline(always)]
pub fn opaque(mut value: u32) -> u32 {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("// {}", inout(reg32) value) };
    value
}

/// Keeps the assembler from starting later work early, whose results would not fit the registers.
#[inline(always)]
pub fn hold_back() {
    // SAFETY: `pmevent` only signals a profiler's counter. The assembler moves nothing past one.
    unsafe { asm!("pmevent 0;") }
}

/// [`opaque`] for a double.
#[inline(always)]
pub fn opaque_double(mut value: f64) -> f64 {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("// {}", inout(reg64) value) };
    value
}

/// [`opaque`] for an address, so that indexing from it stays one instruction.
#[inline(always)]
pub fn opaque_address<V>(mut at: Global<V>) -> Global<V> {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("// {}", inout(reg64) at.address) };
    at
}

/// A copy that the optimiser cannot merge with its original's register.
#[inline(always)]
pub fn copy<T: Float>(value: T) -> T {
    // SAFETY: touches registers only; the value is read as its own type.
    unsafe {
        if T::IS_DOUBLE {
            let copy: f64;
            asm!("mov.f64 {}, {};", out(reg64) copy, in(reg64) transmute_copy::<T, f64>(&value), options(pure, nomem));
            transmute_copy(&copy)
        } else {
            let copy: f32;
            asm!("mov.f32 {}, {};", out(reg32) copy, in(reg32) transmute_copy::<T, f32>(&value), options(pure, nomem));
            transmute_copy(&copy)
        }
    }
}

/// The nearest integer, in two's complement. Unlike a cast, it is one instruction.
#[inline(always)]
pub fn round_to_word<T: Float>(value: T) -> u64 {
    let word;
    // SAFETY: touches registers only; the value is read as its own type.
    unsafe {
        if T::IS_DOUBLE {
            asm!("cvt.rni.s64.f64 {}, {};", out(reg64) word, in(reg64) transmute_copy::<T, f64>(&value), options(pure, nomem));
        } else {
            asm!("cvt.rni.s64.f32 {}, {};", out(reg64) word, in(reg32) transmute_copy::<T, f32>(&value), options(pure, nomem));
        }
    }
    word
}

pub mod thread {
    use super::*;

    #[inline(always)]
    pub fn thread_idx_x() -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_thread_idx_x() as u32 }
    }

    #[inline(always)]
    pub fn block_idx_x() -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_block_idx_x() as u32 }
    }

    #[inline(always)]
    pub fn block_dim_x() -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_block_dim_x() as u32 }
    }

    #[inline(always)]
    pub fn grid_dim_x() -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_grid_dim_x() as u32 }
    }

    /// Every thread of the block must call it.
    ///
    /// rustc does not tell LLVM that barriers are convergent, so one may be copied into both arms of a
    /// branch. Unlike `bar.sync`, this form lets a warp's lanes arrive from different places.
    #[inline(always)]
    pub fn sync_threads() {
        // SAFETY: a barrier touches no memory.
        unsafe { asm!("barrier.sync 0;") }
    }
}

/// All 32 lanes must call these together.
pub mod warp {
    use super::*;

    #[inline(always)]
    pub fn sync_warp() {
        // SAFETY: a barrier touches no memory.
        unsafe { asm!("bar.warp.sync -1;") }
    }

    /// Lane `lane`'s `value`, of 4 or 8 bytes.
    #[inline(always)]
    pub fn shuffle<V: Copy>(value: V, lane: u32) -> V {
        let word = |word: u32| {
            let theirs: u32;
            // SAFETY: touches registers only.
            unsafe {
                asm!("shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out(reg32) theirs, in(reg32) word, in(reg32) lane)
            };
            theirs
        };
        // SAFETY: plain data, reinterpreted at its own size.
        unsafe {
            if size_of::<V>() == 4 {
                transmute_copy(&word(transmute_copy(&value)))
            } else {
                let [low, high]: [u32; 2] = transmute_copy(&value);
                transmute_copy(&[word(low), word(high)])
            }
        }
    }

    /// A bit for each lane whose `vote` is true.
    #[inline(always)]
    pub fn ballot(vote: bool) -> u32 {
        let lanes;
        // SAFETY: touches registers only.
        unsafe {
            asm!("{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, -1; }}", out(reg32) lanes, in(reg32) u32::from(vote));
        }
        lanes
    }

    /// The largest of the lanes' values. It needs sm_80.
    #[inline(always)]
    pub fn largest(value: u32) -> u32 {
        let largest;
        // SAFETY: touches registers only.
        unsafe { asm!("redux.sync.max.u32 {}, {}, -1;", out(reg32) largest, in(reg32) value) };
        largest
    }

    /// Four 8 × 8 matrices of `f16`, each row at the address that one lane gives. With `g = lane / 4` and
    /// `t = lane % 4`, a lane gets `m[g][2t]` and `m[g][2t + 1]` of each, or of its transpose.
    #[inline(always)]
    pub fn load_matrices<const TRANSPOSED: bool>(row: Shared<[Halves; 4]>) -> [Halves; 4] {
        let (a, b, c, d);
        macro_rules! load_as {
            ($form:literal) => {
                asm!(
                    concat!("ldmatrix.sync.aligned.m8n8.x4", $form, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) row.address,
                )
            };
        }
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe { if TRANSPOSED { load_as!(".trans") } else { load_as!("") } };
        [a, b, c, d]
    }

    /// `a (16 × 16) · b (16 × 8) + c` on the tensor cores of sm_80 and later, whose sums are truncated.
    ///
    /// A lane holds pairs of columns of `a` from `a[g][2t]`, `a[g + 8][2t]`, `a[g][2t + 8]` and `a[g + 8][2t + 8]`
    /// on; pairs of rows of `b` from `b[2t][g]` and `b[2t + 8][g]` on; and `c[g][2t..]` and `c[g + 8][2t..]`.
    #[inline(always)]
    pub fn mma_m16n8k16(a: [Halves; 4], b: [Halves; 2], c: [[f32; 2]; 2]) -> [[f32; 2]; 2] {
        let mut d = [[0.0; 2]; 2];
        // SAFETY: touches registers only.
        unsafe {
            asm!(
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{{}, {}, {}, {}}}, {{{}, {}, {}, {}}}, {{{}, {}}}, {{{}, {}, {}, {}}};",
                out(reg32) d[0][0], out(reg32) d[0][1], out(reg32) d[1][0], out(reg32) d[1][1],
                in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg32) b[0], in(reg32) b[1],
                in(reg32) c[0][0], in(reg32) c[0][1], in(reg32) c[1][0], in(reg32) c[1][1],
            );
        }
        d
    }

    /// `d (16 × 8) += a (16 × 4) · b (4 × 8)` on sm_90's tensor cores.
    ///
    /// With `g = lane / 4` and `t = lane % 4`, a lane holds `a[g][t]` and `a[g + 8][t]`; `b[t][g]`;
    /// and `d[g][2t]`, `d[g][2t + 1]`, `d[g + 8][2t]` and `d[g + 8][2t + 1]`.
    #[cfg(hopper)]
    #[inline(always)]
    pub fn mma_m16n8k4(d: &mut [[f64; 2]; 2], a: [f64; 2], b: f64) {
        // SAFETY: touches registers only.
        unsafe {
            asm!(
                "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}}}, {{{6}}}, {{{0}, {1}, {2}, {3}}};",
                inout(reg64) d[0][0], inout(reg64) d[0][1], inout(reg64) d[1][0], inout(reg64) d[1][1], in(reg64) a[0], in(reg64) a[1], in(reg64) b,
            );
        }
    }
}

/// Arithmetic on two `f16` at once. It needs sm_80.
pub mod halves {
    use super::*;

    #[inline(always)]
    pub fn round([first, second]: [f32; 2]) -> Halves {
        let both;
        // SAFETY: touches registers only.
        unsafe {
            asm!("cvt.rn.f16x2.f32 {}, {}, {};", out(reg32) both, in(reg32) second, in(reg32) first, options(pure, nomem))
        };
        both
    }

    #[inline(always)]
    pub fn widen(both: Halves) -> [f32; 2] {
        let (first, second);
        // SAFETY: touches registers only.
        unsafe {
            asm!(
                "{{ .reg .f16 a, b; mov.b32 {{a, b}}, {2}; cvt.f32.f16 {0}, a; cvt.f32.f16 {1}, b; }}",
                out(reg32) first, out(reg32) second, in(reg32) both, options(pure, nomem),
            );
        }
        [first, second]
    }

    #[inline(always)]
    pub fn multiply(a: Halves, b: Halves) -> Halves {
        let product;
        // SAFETY: touches registers only.
        unsafe {
            asm!("mul.rn.f16x2 {}, {}, {};", out(reg32) product, in(reg32) a, in(reg32) b, options(pure, nomem))
        };
        product
    }

    /// `a · b + c`, or with `SUBTRACTS` `a · b - c`, rounded once.
    #[inline(always)]
    pub fn fma<const SUBTRACTS: bool>(a: Halves, b: Halves, mut c: Halves) -> Halves {
        // SAFETY: touches registers only.
        unsafe {
            if SUBTRACTS {
                asm!("neg.f16x2 {0}, {0};", inout(reg32) c, options(pure, nomem));
            }
            asm!("fma.rn.f16x2 {0}, {1}, {2}, {0};", inout(reg32) c, in(reg32) a, in(reg32) b, options(pure, nomem));
        }
        c
    }
}

macro_rules! load {
    ($space:literal, $register:ident, $address:expr, $value:ty) => {{
        const { assert!(matches!(size_of::<$value>(), 1 | 4 | 8) || size_of::<$value>() % 16 == 0) };
        let mut value = MaybeUninit::<$value>::uninit();
        let words = value.as_mut_ptr().cast::<u32>();
        // SAFETY: whoever launched the kernel vouched for this address; every word of the plain-data value is written.
        unsafe {
            let (mut a, mut b, mut c, mut d): (u32, u32, u32, u32);
            if size_of::<$value>() == 1 {
                asm!(concat!("ld.", $space, ".u8 {}, [{}];"), out(reg32) a, in($register) $address);
                words.cast::<u8>().write(a as u8);
            } else if size_of::<$value>() == 4 {
                asm!(concat!("ld.", $space, ".b32 {}, [{}];"), out(reg32) *words, in($register) $address);
            } else if size_of::<$value>() == 8 && align_of::<$value>() == 8 {
                asm!(concat!("ld.", $space, ".b64 {}, [{}];"), out(reg64) *words.cast::<u64>(), in($register) $address);
            } else if size_of::<$value>() == 8 {
                asm!(concat!("ld.", $space, ".v2.b32 {{{}, {}}}, [{}];"), out(reg32) *words, out(reg32) *words.add(1), in($register) $address);
            }
            for piece in 0..size_of::<$value>() / 16 {
                let at = $address + 16 * piece as Address;
                if align_of::<$value>() >= 8 {
                    let pair = words.cast::<u64>().add(2 * piece);
                    asm!(concat!("ld.", $space, ".v2.b64 {{{}, {}}}, [{}];"), out(reg64) *pair, out(reg64) *pair.add(1), in($register) at);
                } else {
                    asm!(concat!("ld.", $space, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"), out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in($register) at);
                    words.add(4 * piece).cast::<[u32; 4]>().write([a, b, c, d]);
                }
            }
            value.assume_init()
        }
    }};
}

macro_rules! store {
    ($space:literal, $register:ident, $address:expr, $value:ident: $type:ty) => {{
        const { assert!(matches!(size_of::<$type>(), 4 | 8) || size_of::<$type>() % 16 == 0) };
        let words = (&raw const $value).cast::<u32>();
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe {
            if size_of::<$type>() == 4 {
                asm!(concat!("st.", $space, ".b32 [{}], {};"), in($register) $address, in(reg32) *words);
            } else if size_of::<$type>() == 8 && align_of::<$type>() == 8 {
                asm!(concat!("st.", $space, ".b64 [{}], {};"), in($register) $address, in(reg64) *words.cast::<u64>());
            } else if size_of::<$type>() == 8 {
                asm!(concat!("st.", $space, ".v2.b32 [{}], {{{}, {}}};"), in($register) $address, in(reg32) *words, in(reg32) *words.add(1));
            }
            for piece in 0..size_of::<$type>() / 16 {
                let at = $address + 16 * piece as Address;
                if align_of::<$type>() >= 8 {
                    let pair = words.cast::<u64>().add(2 * piece);
                    asm!(concat!("st.", $space, ".v2.b64 [{}], {{{}, {}}};"), in($register) at, in(reg64) *pair, in(reg64) *pair.add(1));
                } else {
                    let [a, b, c, d] = words.add(4 * piece).cast::<[u32; 4]>().read();
                    asm!(concat!("st.", $space, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in($register) at, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d);
                }
            }
        }
    }};
}

pub mod global {
    use super::*;

    type Address = u64;

    #[inline(always)]
    pub fn load<V: Copy>(at: Global<V>) -> V {
        load!("global", reg64, at.address, V)
    }

    /// Loads memory that nothing writes during this launch, so the load may move ahead of stores.
    #[inline(always)]
    pub fn load_constant<V: Copy>(at: Global<V>) -> V {
        load!("global.nc", reg64, at.address, V)
    }

    /// [`load_constant`] for memory that is read once, which the caches then give up first.
    #[inline(always)]
    pub fn load_once<V: Copy>(at: Global<V>) -> V {
        load!("global.cs.nc", reg64, at.address, V)
    }

    /// Starts bringing memory into the L2 cache.
    #[inline(always)]
    pub fn prefetch<V>(at: Global<V>) {
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) at.address) }
    }

    /// Loads a complex number, or gives zero. Unlike a branch, this lets later loads start meanwhile.
    #[inline(always)]
    pub fn load_pair_if<T: Float>(wanted: bool, at: Global<[T; 2]>) -> [T; 2] {
        macro_rules! load_if {
            ($bits:literal, $register:ident, $word:ty) => {{
                let (mut re, mut im): ($word, $word) = (0, 0);
                asm!(
                    concat!("{{ .reg .pred p; setp.ne.u32 p, {}, 0; @p ld.global.v2.b", $bits, " {{{}, {}}}, [{}]; }}"),
                    in(reg32) u32::from(wanted), inout($register) re, inout($register) im, in(reg64) at.address,
                );
                transmute_copy(&[re, im])
            }};
        }
        // SAFETY: whoever launched the kernel vouched for this address; the words have the size of `T`.
        unsafe { if T::IS_DOUBLE { load_if!(64, reg64, u64) } else { load_if!(32, reg32, u32) } }
    }

    /// [`load_constant`] for a real or a complex number, or with `ONCE` [`load_once`]. An array with no parts gives the
    /// number one.
    ///
    /// The loads are predicated. After a branch the result would be copied, which waits for this load and for those
    /// before it.
    #[inline(always)]
    pub fn load_number<T: Float, const ONCE: bool>(at: Numbers<T>) -> [T; 2] {
        macro_rules! load_either {
            ($space:literal, $bits:literal, $register:ident, $real:ty) => {{
                let (mut re, mut im): ($real, $real) = (1.0, 0.0);
                asm!(
                    concat!(
                        "{{ .reg .pred p, q; setp.eq.u32 p, {0}, 1; setp.eq.u32 q, {0}, 2;",
                        "@p ld.", $space, ".b", $bits, " {1}, [{3}]; @q ld.", $space, ".v2.b", $bits, " {{{1}, {2}}}, [{3}]; }}",
                    ),
                    in(reg32) at.parts, inout($register) re, inout($register) im, in(reg64) at.data.address,
                );
                [transmute_copy(&re), transmute_copy(&im)]
            }};
        }
        // SAFETY: whoever launched the kernel vouched for this address; the words have the size of `T`.
        unsafe {
            match (ONCE, T::IS_DOUBLE) {
                (false, false) => load_either!("global.nc", 32, reg32, f32),
                (false, true) => load_either!("global.nc", 64, reg64, f64),
                (true, false) => load_either!("global.cs.nc", 32, reg32, f32),
                (true, true) => load_either!("global.cs.nc", 64, reg64, f64),
            }
        }
    }

    #[inline(always)]
    pub fn store<V: Copy>(at: Global<V>, value: V) {
        store!("global", reg64, at.address, value: V)
    }
}

pub mod shared {
    use super::*;

    type Address = u32;

    /// The start of the block's dynamic shared memory, aligned to 16 bytes.
    #[inline(always)]
    pub fn base<V>() -> Shared<V> {
        let address;
        // SAFETY: takes an address.
        unsafe { asm!("mov.u32 {}, dynamic_shared;", out(reg32) address, options(pure, nomem)) };
        Shared::new(address)
    }

    #[inline(always)]
    pub fn load<V: Copy>(at: Shared<V>) -> V {
        load!("shared", reg32, at.address, V)
    }

    #[inline(always)]
    pub fn store<V: Copy>(at: Shared<V>, value: V) {
        store!("shared", reg32, at.address, value: V)
    }

    /// Starts copying 8 or 16 bytes. It needs sm_80.
    #[inline(always)]
    pub fn start_copy<V>(to: Shared<V>, from: Global<V>) {
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe {
            if size_of::<V>() == 16 {
                asm!("cp.async.cg.shared.global [{}], [{}], 16;", in(reg32) to.address, in(reg64) from.address);
            } else {
                asm!("cp.async.ca.shared.global [{}], [{}], 8;", in(reg32) to.address, in(reg64) from.address);
            }
        }
    }

    /// Makes a group of the copies that this thread has started since the last.
    #[inline(always)]
    pub fn end_group() {
        // SAFETY: touches no memory.
        unsafe { asm!("cp.async.commit_group;") }
    }

    /// Waits for all this thread's groups but the last `PENDING`.
    #[inline(always)]
    pub fn await_groups<const PENDING: usize>() {
        // SAFETY: touches no memory.
        unsafe { asm!("cp.async.wait_group {};", const PENDING) }
    }
}

pub mod atomic {
    use super::*;

    /// Adds two complex numbers at an address aligned to both.
    #[inline(always)]
    pub fn add_two_pairs(at: Global<[f32; 2]>, [[a, b], [c, d]]: [[f32; 2]; 2]) {
        if is_hopper() {
            // SAFETY: whoever launched the kernel vouched for this address.
            unsafe {
                asm!("red.global.add.v4.f32 [{}], {{{}, {}, {}, {}}};", in(reg64) at.address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d);
            }
        } else {
            add_pair(at, [a, b]);
            add_pair(at.at(1), [c, d]);
        }
    }

    /// Adds a complex number.
    #[inline(always)]
    pub fn add_pair<T: Float>(at: Global<[T; 2]>, value: [T; 2]) {
        if is_hopper() && !T::IS_DOUBLE {
            // SAFETY: whoever launched the kernel vouched for this address; `T` is `f32`.
            unsafe {
                let [re, im]: [f32; 2] = transmute_copy(&value);
                asm!("red.global.add.v2.f32 [{}], {{{}, {}}};", in(reg64) at.address, in(reg32) re, in(reg32) im);
            }
        } else {
            add(at.cast(), value[0]);
            add(at.cast().at(1), value[1]);
        }
    }

    #[inline(always)]
    pub fn add<T: Float>(at: Global<T>, value: T) {
        // SAFETY: whoever launched the kernel vouched for this address; the value is read as its own type.
        unsafe {
            if T::IS_DOUBLE {
                asm!("red.global.add.f64 [{}], {};", in(reg64) at.address, in(reg64) transmute_copy::<T, f64>(&value));
            } else {
                asm!("red.global.add.f32 [{}], {};", in(reg64) at.address, in(reg32) transmute_copy::<T, f32>(&value));
            }
        }
    }

    /// Adds to a 64-bit word, wrapping round on overflow.
    #[inline(always)]
    pub fn add_u64(at: Global<u64>, value: u64) {
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe { asm!("red.global.add.u64 [{}], {};", in(reg64) at.address, in(reg64) value) }
    }

    #[inline(always)]
    pub fn max_u64(at: Global<u64>, value: u64) {
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe { asm!("red.global.max.u64 [{}], {};", in(reg64) at.address, in(reg64) value) }
    }

    #[inline(always)]
    pub fn fetch_add(at: Global<u32>, value: u32) -> u32 {
        let old;
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe {
            asm!("atom.global.add.u32 {}, [{}], {};", out(reg32) old, in(reg64) at.address, in(reg32) value)
        };
        old
    }

    /// Stores `new` if the word is `expected`, and returns what it was.
    #[inline(always)]
    pub fn compare_exchange(at: Global<u32>, expected: u32, new: u32) -> u32 {
        let old;
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe {
            asm!("atom.global.cas.b32 {}, [{}], {}, {};", out(reg32) old, in(reg64) at.address, in(reg32) expected, in(reg32) new)
        };
        old
    }

    #[inline(always)]
    pub fn shared_fetch_add(at: Shared<u32>, value: u32) -> u32 {
        let old;
        // SAFETY: whoever launched the kernel vouched for this address.
        unsafe {
            asm!("atom.shared.add.u32 {}, [{}], {};", out(reg32) old, in(reg32) at.address, in(reg32) value)
        };
        old
    }
}
