//! `libcufinufft.so`: the 9 functions of cuFINUFFT 2.5.1, the 36 one-call ones added since, and
//! `cufinufft_last_error`.
//! ../include/cufinufft.h declares them and states what they ask of their pointers.
#![allow(unsafe_code, reason = "a C interface")]

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use rustnufft::Device;
use rustnufft_c::{
    Choices, Code, Options, Outcome, Shortfall, calls, export_one_call_functions, export_plan_functions,
};

export_plan_functions!("cufinufft", f64, GpuOptions, target_count: c_int);
export_plan_functions!("cufinufftf", f32, GpuOptions, target_count: c_int);
export_one_call_functions!("cufinufft", f64, GpuOptions);
export_one_call_functions!("cufinufftf", f32, GpuOptions);

#[unsafe(no_mangle)]
unsafe extern "C" fn cufinufft_default_opts(options: *mut GpuOptions) {
    // SAFETY: the C header requires `options` to point to a writable `cufinufft_opts`.
    unsafe { calls::default_options(options) }
}

#[unsafe(no_mangle)]
extern "C" fn cufinufft_last_error() -> *const c_char {
    rustnufft_c::last_error()
}

/// `cufinufft_opts`.
#[repr(C)]
#[derive(Clone, Copy)]
struct GpuOptions {
    upsampfac: f64,
    gpu_method: c_int,
    gpu_sort: c_int,
    gpu_binsize: [c_int; 3],
    gpu_obinsize: [c_int; 3],
    gpu_maxsubprobsize: c_int,
    gpu_kerevalmeth: c_int,
    gpu_spreadinterponly: c_int,
    gpu_maxbatchsize: c_int,
    gpu_device_id: c_int,
    gpu_stream: *mut c_void,
    modeord: c_int,
    gpu_np: c_int,
    debug: c_int,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<GpuOptions>() == 88);

impl Default for GpuOptions {
    fn default() -> Self {
        Self {
            upsampfac: 0.0,
            gpu_method: 0,
            gpu_sort: 1,
            gpu_binsize: [0; 3],
            gpu_obinsize: [0; 3],
            gpu_maxsubprobsize: 1024,
            gpu_kerevalmeth: 1,
            gpu_spreadinterponly: 0,
            gpu_maxbatchsize: 0,
            gpu_device_id: 0,
            gpu_stream: ptr::null_mut(),
            modeord: 0,
            gpu_np: 0,
            debug: 0,
        }
    }
}

impl Options for GpuOptions {
    const DESTROYED_NULL: Code = Code::InvalidPlan;
    const FEWEST_MODES: i64 = 1;

    unsafe fn choices(&self) -> Outcome<Choices> {
        let Ok(ordinal) = usize::try_from(self.gpu_device_id) else {
            let message = format!("invalid gpu_device_id {}: GPUs count from 0", self.gpu_device_id);
            return Err(Code::GpuFailure.because(message));
        };
        // SAFETY: the C header requires `gpu_stream` to be a stream of this GPU that outlives the plan.
        let device = unsafe { Device::from_raw_stream(ordinal, self.gpu_stream) };
        let spread_only = self.gpu_spreadinterponly != 0;
        Ok(Choices {
            device: device.map_err(|error| Code::GpuFailure.because(error))?,
            fft_order: self.modeord != 0,
            spread_only,
            // cuFINUFFT's manual pairs spreading alone with a factor of 1, for a grid that is not upsampled.
            upsampling: if spread_only && self.upsampfac == 1.0 { 0.0 } else { self.upsampfac },
            max_batch: self.gpu_maxbatchsize,
            // The Python package raises on any other code.
            shortfall: Shortfall::Succeed,
            print_warnings: true,
            print_plan: self.debug > 0,
        })
    }
}
