//! `finufft_opts`.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::{env, ptr};

use rustnufft::Device;
use rustnufft_c::{Choices, Code, Options, Outcome, Shortfall};

use crate::release::Release;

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
    /// In release 2.5 this field is padding.
    allow_tol_too_small: c_int,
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
            allow_tol_too_small: 0,
            fftw_lock_fun: ptr::null_mut(),
            fftw_unlock_fun: ptr::null_mut(),
            fftw_lock_data: ptr::null_mut(),
        }
    }
}

impl Options for CpuOptions {
    /// FINUFFT answers the destruction of a null plan with 1, which callers take for a warning.
    const DESTROYED_NULL: Code = Code::ToleranceRaised;
    const FEWEST_MODES: i64 = 0;

    unsafe fn choices(&self) -> Outcome<Choices> {
        // Only a program written for 2.6 sets that field.
        let release = if self.allow_tol_too_small == 1 { Release::V2_6 } else { Release::expected()? };
        self.check_unused(release)?;
        let threads = usize::try_from(self.nthreads).ok().filter(|&count| count > 0).or_else(openmp_threads);
        Ok(Choices {
            device: threads.map_or_else(|| Ok(Device::cpu()), cpu_with_threads)?,
            fft_order: self.modeord == 1,
            spread_only: self.spreadinterponly != 0,
            upsampling: self.upsampfac,
            max_batch: self.maxbatchsize,
            shortfall: match (release, self.allow_tol_too_small) {
                (Release::V2_5, _) => Shortfall::ReturnWarning,
                (Release::V2_6, 0) => Shortfall::Refuse,
                (Release::V2_6, _) => Shortfall::Succeed,
            },
            print_warnings: self.showwarn != 0,
            print_plan: self.debug > 0,
        })
    }
}

impl CpuOptions {
    /// Checks the options that have no effect here, since callers may count on FINUFFT's refusals.
    fn check_unused(&self, release: Release) -> Outcome<()> {
        let Self { spread_thread, spread_kerformula, .. } = *self;
        if self.fftw_lock_fun.is_null() != self.fftw_unlock_fun.is_null() {
            return Err(
                Code::InvalidLockFunctions.because("set both fftw_lock_fun and fftw_unlock_fun, or neither")
            );
        }
        if release == Release::V2_5 && !(0..=2).contains(&spread_thread) {
            let message = format!("invalid spread_thread {spread_thread}: use 0, 1 or 2");
            return Err(Code::InvalidSpreadThread.because(message));
        }
        let first = if release == Release::V2_5 { 1 } else { 7 };
        if spread_kerformula != 0 && !(first..=9).contains(&spread_kerformula) {
            let message = format!("invalid spread_kerformula {spread_kerformula}: use 0, or {first} to 9");
            return Err(Code::InvalidKernelFormula.because(message));
        }
        Ok(())
    }
}

/// The thread count in `OMP_NUM_THREADS`, by which job scripts limit FINUFFT. In a list, the first count is the
/// outermost level's.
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
