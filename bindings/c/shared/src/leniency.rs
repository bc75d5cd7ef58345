//! What a plan gives up, and in which order, when its settings cannot all be had.

use rustnufft::Error;

use crate::settings::{Operation, Precision, Settings, Shortfall};
use crate::status::{self, Code, Outcome};

/// Tried in turn, since whoever sets a small factor wants a small grid. Then the planner chooses.
const RAISED_UPSAMPLINGS: [f64; 2] = [1.5, 2.0];

/// Retries with more upsampling, then at the best tolerance that can be met, and with fewer vectors at
/// once if memory is short. The settings keep that tolerance and batch, but their own upsampling.
pub fn leniently<T: Precision, R>(
    settings: &mut Settings,
    mut attempt: impl FnMut(&Settings) -> rustnufft::Result<R>,
) -> Outcome<(R, Code)> {
    let requested = settings.tolerance;
    let given = settings.upsampling;
    // In spreading alone the factor shapes the kernel, which the caller may have measured.
    let mut may_raise = settings.operation != Operation::Spread;
    let outcome = loop {
        match attempt(settings) {
            Err(Error::UnreachableTolerance { best, .. }) if best > settings.tolerance => {
                match settings.upsampling.filter(|_| may_raise) {
                    Some(factor) => {
                        settings.upsampling = RAISED_UPSAMPLINGS.into_iter().find(|&f| f > factor)
                    }
                    None => settings.tolerance = best,
                }
            }
            Err(Error::OutOfMemory { .. }) if settings.max_batch > 1 => settings.max_batch /= 2,
            Err(Error::OutOfMemory { .. } | Error::TooLarge { .. }) if settings.upsampling != given => {
                (settings.upsampling, may_raise) = (given, false);
            }
            outcome => break outcome,
        }
    };
    settings.upsampling = given;
    let result = outcome.map_err(|error| match error {
        Error::InvalidArgument { name: "grid", .. } => Code::GridTooSmall.because(error),
        _ => error.into(),
    })?;
    let code = if settings.tolerance > requested { report::<T>(settings, requested)? } else { Code::Success };
    Ok((result, code))
}

/// Says that the tolerance was loosened, as the library that we stand in for would.
fn report<T: Precision>(settings: &Settings, requested: f64) -> Outcome<Code> {
    let fault = "the tolerance cannot be met at this precision and upsampfac";
    let best = settings.tolerance;
    // A program that runs on FINUFFT 2.6 must not be refused for asking a little more than we can give.
    let is_far =
        requested < T::NEVER_MET || (best > T::ALWAYS_MET && settings.operation != Operation::Spread);
    if settings.shortfall == Shortfall::Refuse && is_far {
        let remedy = format_args!("ask for {best:e}, or set allow_tol_too_small");
        return Err(Code::ToleranceTooSmall.because(format_args!("{fault}: {remedy}")));
    }
    status::report(&format!("warning: {fault}; using {best:e}"), settings.print_warnings);
    Ok(if settings.shortfall == Shortfall::ReturnWarning { Code::ToleranceRaised } else { Code::Success })
}
