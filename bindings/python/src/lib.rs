//! The native half of the Python package. The Python half converts arrays and settles their shapes;
//! this half checks what memory safety rests on, and runs with the GIL released.

mod array;
mod cache;
mod chunked;
mod digest;
mod dlpack;
mod error;
mod handle;
mod inverse;
mod model;
mod off_resonance;
mod operator;
mod periodogram;
mod queue;
mod results;
mod settings;
mod signals;
mod wide_field;
mod xla;

use pyo3::prelude::*;

#[pymodule]
mod _native {

    use pyo3::prelude::*;
    use rustnufft::{Arithmetic, Device};

    #[pymodule_export]
    use crate::cache::{
        add_pool, cache_info, clear_cache, forget_cache, point_gradient, set_cache_limit, transform,
    };
    #[pymodule_export]
    use crate::chunked::{accumulator, evaluator};
    #[pymodule_export]
    use crate::digest::Digester;
    #[pymodule_export]
    use crate::error::GpuError;
    #[pymodule_export]
    use crate::handle::Handle;
    #[pymodule_export]
    use crate::inverse::inverse;
    #[pymodule_export]
    use crate::model::{density_weights, operator};
    #[pymodule_export]
    use crate::off_resonance::off_resonance;
    #[pymodule_export]
    use crate::periodogram::lomb_scargle;
    #[pymodule_export]
    use crate::results::recycled;
    #[pymodule_export]
    use crate::wide_field::wide_field;
    #[pymodule_export]
    use crate::xla::{set_retired, xla_handler};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The tolerances that single precision meets by way of double.
    #[pymodule_export]
    const WIDENED: (f64, f64) = (Arithmetic::WIDENED.start, Arithmetic::WIDENED.end);

    /// How many GPUs rustnufft sees: 0 with no driver, or in a build without GPU support.
    #[pyfunction]
    fn gpu_count(py: Python) -> usize {
        py.detach(Device::cuda_count)
    }
}
