//! The stages as launches on a GPU.

pub mod staging;

use crate::cuda::Stream;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::spec::{CostModel, Footprint, Request, Spec};

impl CostModel for Stream {
    fn seconds(&self, _request: &Request, grid: &[usize], _width: usize) -> f64 {
        grid.iter().map(|&n| n as f64).product()
    }

    fn footprint(&self, _request: &Request, _grid: &[usize], _width: usize) -> Footprint {
        Footprint { method: String::new(), vectors_in_flight: 1, bytes: 0 }
    }
}

pub fn engine<T>(_stream: &Stream, spec: &Spec) -> Result<Box<dyn Engine<T>>> {
    Err(Error::invalid("device", &spec.grid, "the GPU engine is not written yet"))
}
