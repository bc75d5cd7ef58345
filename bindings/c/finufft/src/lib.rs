//! `libfinufft.so`: the 48 functions of FINUFFT 2.5.1, and `finufft_last_error`.
//! ../include/finufft.h declares them and states what they ask of their pointers.
#![allow(unsafe_code, reason = "a C interface")]

mod one_call;
mod options;

use std::ffi::{c_char, c_int};

use options::CpuOptions;
use rustnufft::Complex;
use rustnufft_c::calls::{self, Handle};
use rustnufft_c::{Direction, export_plan_functions};

macro_rules! export_precision {
    ($prefix:literal, $real:ty) => {
        export_plan_functions!($prefix, $real, CpuOptions, target_count: i64);
        one_call::export_dimension!($prefix, $real, 1: [x] [n1] [s]);
        one_call::export_dimension!($prefix, $real, 2: [x y] [n1 n2] [s t]);
        one_call::export_dimension!($prefix, $real, 3: [x y z] [n1 n2 n3] [s t u]);

        const _: () = {
            #[unsafe(export_name = concat!($prefix, "_default_opts"))]
            unsafe extern "C" fn default_options(options: *mut CpuOptions) {
                // SAFETY: the caller's promise.
                unsafe { calls::default_options(options) }
            }

            #[unsafe(export_name = concat!($prefix, "_execute_adjoint"))]
            unsafe extern "C" fn adjoint(plan: *mut Handle, c: *mut Complex<$real>, f: *mut Complex<$real>) -> c_int {
                // SAFETY: the caller's promise.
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
