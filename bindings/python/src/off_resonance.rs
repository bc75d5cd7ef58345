//! The maps that correct for an uneven field.

use pyo3::prelude::*;
use rustnufft::{Complex, OffResonance};

use crate::array::{Array, Output, Precision};
use crate::error::{Error, Result};
use crate::signals::detach;

/// The arrays are on the host, and the field is complex. Given the number of terms, `room` returns those to fill with the maps on the
/// points and on the modes.
#[pyfunction]
pub fn off_resonance(field: Array, times: Array, tol: f64, double: bool, room: Bound<PyAny>) -> PyResult<()> {
    (if double { fill::<f64> } else { fill::<f32> })([field, times], tol, room)
}

fn fill<T: Precision>([field, times]: [Array; 2], tol: f64, room: Bound<PyAny>) -> PyResult<()> {
    let on_host = || Error::invalid("the arrays must be on the host");
    let field = field.view()?.as_slice().ok_or_else(on_host)?;
    let times = times.view()?.as_slice().ok_or_else(on_host)?;
    let found = detach(room.py(), || -> Result<_> { Ok(OffResonance::<T>::complex(field, times, tol)?) })?;
    let arrays = room.call1((found.count(),))?;
    let outputs: (Output, Output) = arrays.extract()?;
    for (mut output, maps) in [(outputs.0, found.point_maps()), (outputs.1, found.mode_maps())] {
        let mut view = output.view_mut::<Complex<T>>()?;
        view.as_mut_slice()
            .filter(|room| room.len() == maps.len())
            .ok_or_else(on_host)?
            .copy_from_slice(maps);
    }
    Ok(())
}
