//! Lomb–Scargle periodograms.

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList};
use rustnufft::{Frequencies, LightCurve, LombScargle, Normalization};

use crate::array::Array;
use crate::error::{Error, Result};
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::detach;

/// One curve's lengths and frequencies: its grid, or astropy's minimum, maximum, samples per peak and Nyquist factor.
type Curve = ([usize; 3], Option<(f64, f64, usize)>, Option<f64>, Option<f64>, f64, f64);

/// The arrays are on the host, and hold all the curves in turn. With `peaks` each curve gives a list of frequencies
/// and powers, and otherwise its first frequency, its step and the bytes of its power.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn lomb_scargle<'py>(
    py: Python<'py>,
    settings: Settings,
    times: Array,
    values: Array,
    errors: Array,
    curves: Vec<Curve>,
    normalization: &str,
    peaks: Option<usize>,
) -> PyResult<Bound<'py, PyList>> {
    let normalization = match normalization {
        "standard" => Normalization::Standard,
        "model" => Normalization::Model,
        "log" => Normalization::Log,
        "psd" => Normalization::Psd,
        other => {
            Err(Error::invalid(format!("invalid normalization {other:?}: use standard, model, log or psd")))?
        }
    };
    let misfit = || Error::invalid("the arrays must be on the host, and as long as their curves");
    let mut rest = Vec::new();
    for array in [times, values, errors] {
        rest.push(array.view::<f64>()?.as_slice().ok_or_else(misfit)?);
    }
    let curve = |(lengths, grid, minimum, maximum, samples_per_peak, nyquist_factor): Curve| {
        let [times, values, errors] =
            [0, 1, 2].map(|at| rest[at].split_off(..lengths[at]).ok_or_else(misfit));
        let curve = LightCurve::new(times?, values?).errors(errors?);
        let curve = curve.samples_per_peak(samples_per_peak).nyquist_factor(nyquist_factor);
        let curve = minimum.into_iter().fold(curve, LightCurve::minimum_frequency);
        let curve = maximum.into_iter().fold(curve, LightCurve::maximum_frequency);
        Ok(grid.map_or(curve, |(first, step, count)| curve.frequencies(Frequencies { first, step, count })))
    };
    let curves = curves.into_iter().map(curve).collect::<Result<Vec<_>>>()?;
    let method = || -> Result<_> {
        let device = Queue::new(&settings, Stream::default(), [])?.device;
        let method = LombScargle::new().tolerance(settings.tol).normalization(normalization);
        Ok(method.deterministic(settings.deterministic).device(&device))
    };
    if let Some(count) = peaks {
        let found = detach(py, || -> Result<_> { Ok(method()?.peaks(&curves, count)?) })?;
        return PyList::new(
            py,
            found.iter().map(|peaks| Vec::from_iter(peaks.iter().map(|peak| (peak.frequency, peak.power)))),
        );
    }
    let list = PyList::empty(py);
    for found in detach(py, || -> Result<_> { Ok(method()?.power(&curves)?) })? {
        let bytes = PyByteArray::new_with(py, size_of_val(&*found.power), |bytes| {
            bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(&found.power)
                .for_each(|(slot, power)| *slot = power.to_ne_bytes());
            Ok(())
        })?;
        list.append((found.frequencies.first, found.frequencies.step, bytes))?;
    }
    Ok(list)
}
