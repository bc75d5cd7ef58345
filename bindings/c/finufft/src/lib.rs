//! `libfinufft.so`: the 48 functions of FINUFFT 2.5 and 2.6, and `finufft_last_error`.
//! ../include/finufft.h declares them and states what they ask of their pointers.
#![allow(unsafe_code, reason = "a C interface")]

mod options;
mod release;

use std::ffi::{c_char, c_int};

use options::CpuOptions;
use rustnufft::Complex;
use rustnufft_c::calls::{self, Handle};
use rustnufft_c::{Direction, export_one_call_functions, export_plan_functions};

macro_rules! export_precision {
    ($prefix:literal, $real:ty) => {
        export_plan_functions!($prefix, $real, CpuOptions, target_count: i64);
        export_one_call_functions!($prefix, $real, CpuOptions);

        const _: () = {
            #[unsafe(export_name = concat!($prefix, "_default_opts"))]
            unsafe extern "C" fn default_options(options: *mut CpuOptions) {
                // SAFETY: the C header requires `options` to point to a writable `finufft_opts`.
                unsafe { calls::default_options(options) }
            }

            #[unsafe(export_name = concat!($prefix, "_execute_adjoint"))]
            unsafe extern "C" fn adjoint(plan: *mut Handle, c: *mut Complex<$real>, f: *mut Complex<$real>) -> c_int {
                // SAFETY: the C header requires a live plan, and arrays of the lengths that it was planned for.
                unsafe { calls::execute(plan, Direction::Adjoint, c, f) }
            }
        };
    };
}

export_precision!("finufft", f64);
export_precision!("finufftf", f32);

#[unsafe(no_mangle)]
extern "C" fn finufft_last_error() -> *const c_char {
    rustnufft_c::last_error()
}
