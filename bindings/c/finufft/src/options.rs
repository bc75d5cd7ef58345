//! `finufft_opts`.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::{env, ptr};

use rustnufft::Device;
use rustnufft_c::{Choices, Code, Options, Outcome};

const FFTW_ESTIMATE: c_int = 64;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CpuOptions {
    modeord: c_int,
    spreadinterponly: c_int,
    debug: c_int,
    spread_debug: c_int,
    showwarn: c_int,
    nthreads: c_int,
    fftw: c_int,
    spread_sort: c_int,
    spread_kerevalmeth: c_int,
    spread_kerpad: c_int,
    upsampfac: f64,
    spread_thread: c_int,
    maxbatchsize: c_int,
    spread_nthr_atomic: c_int,
    spread_max_sp_size: c_int,
    spread_kerformula: c_int,
    fftw_lock_fun: *mut c_void,
    fftw_unlock_fun: *mut c_void,
    fftw_lock_data: *mut c_void,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<CpuOptions>() == 96);

impl Default for CpuOptions {
    fn default() -> Self {
        Self {
            modeord: 0,
            spreadinterponly: 0,
            debug: 0,
            spread_debug: 0,
            showwarn: 1,
            nthreads: 0,
            fftw: FFTW_ESTIMATE,
            spread_sort: 2,
            spread_kerevalmeth: 1,
            spread_kerpad: 1,
            upsampfac: 0.0,
            spread_thread: 0,
            maxbatchsize: 0,
            spread_nthr_atomic: -1,
            spread_max_sp_size: 0,
            spread_kerformula: 0,
            fftw_lock_fun: ptr::null_mut(),
            fftw_unlock_fun: ptr::null_mut(),
            fftw_lock_data: ptr::null_mut(),
        }
    }
}

impl Options for CpuOptions {
    const TOLERANCE_RAISED: Code = Code::ToleranceRaised;
    /// The original's 1, which callers take for a warning.
    const DESTROYED_NULL: Code = Code::ToleranceRaised;
    const FEWEST_MODES: i64 = 0;

    unsafe fn choices(&self) -> Outcome<Choices> {
        let threads = usize::try_from(self.nthreads).ok().filter(|&count| count > 0).or_else(openmp_threads);
        Ok(Choices {
            device: threads.map_or_else(|| Ok(Device::cpu()), cpu_with_threads)?,
            fft_order: self.modeord == 1,
            spread_only: self.spreadinterponly != 0,
            upsampling: self.upsampfac,
            max_batch: self.maxbatchsize,
            print_warnings: self.showwarn != 0,
            print_plan: self.debug > 0,
        })
    }
}

/// How job scripts limit FINUFFT. In a list, the first count is the outermost level's.
fn openmp_threads() -> Option<usize> {
    env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok().filter(|&count| count > 0)
}

/// Reuses the calling thread's last device, so that a loop of one-call transforms starts its threads once.
fn cpu_with_threads(threads: usize) -> Outcome<Device> {
    thread_local!(static LAST: RefCell<Option<(usize, Device)>> = const { RefCell::new(None) });
    let device = match LAST.try_with(RefCell::take) {
        Ok(Some((count, device))) if count == threads => device,
        _ => Device::cpu_with_threads(threads).map_err(|error| Code::InvalidThreads.because(error))?,
    };
    let _ = LAST.try_with(|last| last.replace(Some((threads, device.clone()))));
    Ok(device)
}
