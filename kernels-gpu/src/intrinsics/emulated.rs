//! The intrinsics on the CPU, for tests. `ptx.rs` documents them; `rustnufft_emulator` checks them.
//!
//! Loads and stores are kept out of line, which keeps hundreds of kernels quick to compile.

use core::mem::{MaybeUninit, transmute_copy};
use core::slice;

use rustnufft_emulator as emulator;
pub use rustnufft_emulator::thread::is_hopper;
use rustnufft_shared::device::{Global, Numbers};
use rustnufft_shared::float::Float;

use super::{Halves, Shared};

#[allow(unused_macros)]
macro_rules! kernels {
    ($($name:literal $(+ $suffix:literal)? $([$width:literal])? ($args:ty) => $function:expr, $threads:expr, $blocks:expr;)*) => {$(
        const _: () = {
            #[cfg_attr(target_arch = "x86_64", target_feature(enable = "fma"))]
            unsafe fn entry(args: *const u8) {
                let _: u32 = $blocks as _;
                // SAFETY: the emulator passes an aligned copy of the launch's argument.
                $function(unsafe { &*args.cast::<$args>() })
            }

            rustnufft_emulator::inventory::submit! {
                rustnufft_emulator::Kernel {
                    name: concat!($name $(, $suffix)? $(, "_w", $width)?),
                    argument_bytes: size_of::<$args>(),
                    max_threads: $threads as _,
                    entry,
                }
            }
        };
    )*};
}

/// The size of a value that one load or store can move.
const fn movable_bytes<V>() -> usize {
    const {
        assert!(
            size_of::<V>() == 1
                || (matches!(size_of::<V>(), 4 | 8) || size_of::<V>().is_multiple_of(16))
                    && align_of::<V>() >= 4
        )
    };
    size_of::<V>()
}

pub fn hold_back() {}

pub fn opaque(value: u32) -> u32 {
    value
}

pub fn opaque_double(value: f64) -> f64 {
    value
}

pub fn opaque_address<V>(at: Global<V>) -> Global<V> {
    at
}

pub fn copy<T: Float>(value: T) -> T {
    value
}

pub fn round_to_word<T: Float>(value: T) -> u64 {
    value.widen().round_ties_even() as i64 as u64
}

pub mod thread {
    pub use rustnufft_emulator::thread::{block_dim_x, block_idx_x, grid_dim_x, sync_threads, thread_idx_x};
}

pub mod halves {
    pub use rustnufft_emulator::halves::{fma, multiply, round, widen};
}

pub mod warp {
    pub use rustnufft_emulator::halves::mma_m16n8k16;
    pub use rustnufft_emulator::thread::sync_warp;
    use rustnufft_emulator::thread::{LANES, exchange};

    use super::*;

    #[inline(never)]
    #[track_caller]
    pub fn shuffle<V: Copy>(value: V, lane: u32) -> V {
        const { assert!(matches!(size_of::<V>(), 4 | 8)) };
        let mut bits = 0u64;
        // SAFETY: plain data, which fits.
        unsafe { (&raw mut bits).cast::<V>().write_unaligned(value) };
        let theirs = exchange([bits, 0, 0], |lanes, _| lanes[lane as usize % LANES].get()[0]);
        // SAFETY: another lane's value of the same type.
        unsafe { transmute_copy(&theirs) }
    }

    #[track_caller]
    pub fn ballot(vote: bool) -> u32 {
        exchange([vote.into(), 0, 0], |lanes, _| {
            lanes.iter().rev().fold(0, |mask, lane| mask << 1 | lane.get()[0] as u32)
        })
    }

    #[track_caller]
    pub fn largest(value: u32) -> u32 {
        exchange([value.into(), 0, 0], |lanes, _| {
            lanes.iter().fold(0, |most, lane| most.max(lane.get()[0] as u32))
        })
    }

    #[track_caller]
    pub fn load_matrices<const TRANSPOSED: bool>(row: Shared<[Halves; 4]>) -> [Halves; 4] {
        emulator::halves::load_matrices(row.address, TRANSPOSED)
    }

    #[inline(never)]
    #[track_caller]
    pub fn mma_m16n8k4(d: &mut [[f64; 2]; 2], a: [f64; 2], b: f64) {
        let d = d.as_flattened_mut();
        if !is_hopper() {
            emulator::fault(emulator::FaultKind::IllegalInstruction, format_args!("mma needs sm_90"));
        }
        exchange([a[0].to_bits(), a[1].to_bits(), b.to_bits()], |lanes, lane| {
            let operand = |lane: usize, index: usize| f64::from_bits(lanes[lane].get()[index]);
            for (index, sum) in d.iter_mut().enumerate() {
                let row = lane / 4;
                let half = index / 2;
                let column = 2 * (lane % 4) + index % 2;
                for k in 0..4 {
                    *sum = operand(4 * row + k, half).mul_add(operand(4 * column + k, 2), *sum);
                }
            }
        });
    }
}

pub mod global {
    pub use self::{load as load_constant, load as load_once};
    use super::*;

    pub fn prefetch<V>(_: Global<V>) {}

    #[track_caller]
    pub fn load_pair_if<T: Float>(wanted: bool, at: Global<[T; 2]>) -> [T; 2] {
        if wanted { load(at) } else { [T::ZERO; 2] }
    }

    #[track_caller]
    pub fn load_number<T: Float, const ONCE: bool>(at: Numbers<T>) -> [T; 2] {
        match at.parts {
            0 => [T::ONE, T::ZERO],
            1 => [load(at.data), T::ZERO],
            _ => load(at.data.cast()),
        }
    }

    #[inline(never)]
    #[track_caller]
    pub fn load<V: Copy>(at: Global<V>) -> V {
        // SAFETY: the emulator checked the address.
        unsafe {
            emulator::global::for_reading(at.address, movable_bytes::<V>()).cast::<V>().read_unaligned()
        }
    }

    #[inline(never)]
    #[track_caller]
    pub fn store<V: Copy>(at: Global<V>, value: V) {
        let host = emulator::global::for_writing(at.address, movable_bytes::<V>());
        // SAFETY: the emulator checked the address.
        unsafe { host.cast::<V>().write_unaligned(value) }
    }
}

pub mod shared {
    use super::*;

    pub fn base<V>() -> Shared<V> {
        Shared::new(emulator::shared::BASE)
    }

    #[inline(never)]
    #[track_caller]
    pub fn load<V: Copy>(at: Shared<V>) -> V {
        let mut value = MaybeUninit::<V>::zeroed();
        // SAFETY: plain data, seen as its words.
        unsafe {
            let words = slice::from_raw_parts_mut(value.as_mut_ptr().cast(), movable_bytes::<V>() / 4);
            emulator::shared::load(at.address, words);
            value.assume_init()
        }
    }

    #[inline(never)]
    #[track_caller]
    pub fn store<V: Copy>(at: Shared<V>, value: V) {
        // SAFETY: plain data, seen as its words.
        let words = unsafe { slice::from_raw_parts((&raw const value).cast(), movable_bytes::<V>() / 4) };
        emulator::shared::store(at.address, words);
    }

    /// The copy's target reads as poison until the copy has been awaited.
    #[inline(never)]
    #[track_caller]
    pub fn start_copy<V: Copy>(to: Shared<V>, from: Global<V>) {
        let value = global::load(from);
        // SAFETY: plain data, seen as its words.
        emulator::copies::start(to.address, unsafe {
            slice::from_raw_parts((&raw const value).cast(), movable_bytes::<V>() / 4)
        });
    }

    pub use rustnufft_emulator::copies::end_group;

    #[track_caller]
    pub fn await_groups<const PENDING: usize>() {
        emulator::copies::await_groups(PENDING);
    }
}

/// A launch runs one thread at a time, so a load and a store together are atomic.
pub mod atomic {
    use super::*;

    #[track_caller]
    fn update<V: Copy>(at: Global<V>, change: impl FnOnce(V) -> V) -> V {
        let old = global::load(at);
        global::store(at, change(old));
        old
    }

    /// The hardware's atomic sum flushes subnormal `f32` to zero.
    fn sum<T: Float>(one: T, other: T) -> T {
        let flush = |x: T| if !T::IS_DOUBLE && (x.widen() as f32).is_subnormal() { T::ZERO } else { x };
        flush(flush(one) + flush(other))
    }

    #[inline(never)]
    #[track_caller]
    pub fn add_pair<T: Float>(at: Global<[T; 2]>, value: [T; 2]) {
        update(at, |old| [sum(old[0], value[0]), sum(old[1], value[1])]);
    }

    #[inline(never)]
    #[track_caller]
    pub fn add_two_pairs(at: Global<[f32; 2]>, values: [[f32; 2]; 2]) {
        update(at.cast(), |old: [[f32; 2]; 2]| {
            [0, 1].map(|cell| [0, 1].map(|part| sum(old[cell][part], values[cell][part])))
        });
    }

    #[inline(never)]
    #[track_caller]
    pub fn add<T: Float>(at: Global<T>, value: T) {
        update(at, |old| sum(old, value));
    }

    #[track_caller]
    pub fn add_u64(at: Global<u64>, value: u64) {
        update(at, |old| old.wrapping_add(value));
    }

    #[track_caller]
    pub fn max_u64(at: Global<u64>, value: u64) {
        update(at, |old| old.max(value));
    }

    #[track_caller]
    pub fn fetch_add(at: Global<u32>, value: u32) -> u32 {
        update(at, |old| old.wrapping_add(value))
    }

    #[track_caller]
    pub fn compare_exchange(at: Global<u32>, expected: u32, new: u32) -> u32 {
        update(at, |old| if old == expected { new } else { old })
    }

    #[track_caller]
    pub fn shared_fetch_add(at: Shared<u32>, value: u32) -> u32 {
        emulator::shared::update(at.address, &|old| old.wrapping_add(value))
    }
}
