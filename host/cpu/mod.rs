//! The stages on rayon and SIMD.

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::spec::{CostModel, Footprint, Request, Spec};

#[derive(Clone, Debug)]
pub struct Threads;

impl Threads {
    pub fn all() -> Self {
        Self
    }

    pub fn exactly(_threads: usize) -> Result<Self> {
        Ok(Self)
    }

    pub fn description(&self) -> String {
        String::new()
    }
}

impl CostModel for Threads {
    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        let cells: f64 = grid.iter().map(|&n| n as f64).product();
        1e-8 * cells + 3e-10 * request.points as f64 * (width as f64).powi(grid.len() as i32)
    }

    fn footprint(&self, _request: &Request, _grid: &[usize], _width: usize) -> Footprint {
        Footprint { method: String::new(), vectors_in_flight: 1, bytes: 0 }
    }
}

pub fn engine<T>(_threads: &Threads, spec: &Spec) -> Result<Box<dyn Engine<T>>> {
    Err(Error::invalid("device", &spec.grid, "the CPU engine is not written yet"))
}
