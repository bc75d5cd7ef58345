//! Chooses the grid and the length of a chunk together.

use crate::backend::Queue;
use crate::error::Result;
use crate::ops::squeeze;
use crate::spec::{self, CostModel, Footprint, Request, Spec};

/// The fewest points that a memory limit can bring a chunk down to.
const SHORTEST: usize = 1 << 10;
/// A chunk's values should stay in the CPU's cache, and a GPU's copies should hide their latency.
const USUAL_ON_CPU: usize = 1 << 20;
const USUAL_ON_GPU: usize = 1 << 23;
const LONGEST: usize = 1 << 26;

/// What an operator keeps, beside the stages and one grid.
#[derive(Clone, Copy)]
pub enum Kept {
    /// This many grids of totals, in `f64`.
    Totals(usize),
    /// This many more grids in the working precision.
    Grids(usize),
}

/// The plan for one chunk: the spec's points are that chunk's, and its bytes include the copies of host arrays.
pub fn plan(request: &Request, kept: Kept, queue: &Queue) -> Result<Spec> {
    let real = request.precision.bytes();
    let dimensions = request.modes.len();
    let request = Request { points: LONGEST, max_batch: Some(1), ..squeeze::request(request) };
    let copies = usize::from(queue.ordinal().is_some());
    let model = InChunks {
        device: queue.cost_model(),
        usual: if copies > 0 { USUAL_ON_GPU } else { USUAL_ON_CPU },
        bytes_per_cell: match kept {
            Kept::Totals(grids) => grids.saturating_mul(16),
            Kept::Grids(grids) => grids.saturating_mul(2 * real),
        },
        // The axes that are dropped are checked in a copy.
        bytes_per_point: copies * (8 * dimensions + 2 * real) + 8 * (dimensions - request.modes.len()),
        bytes_per_mode: 2 * copies * real,
    };
    let mut spec = spec::plan(&request, &model)?;
    spec.request = model.fit(&request, &spec.grid, spec.kernel.width).0;
    Ok(spec)
}

struct InChunks<'a> {
    device: &'a dyn CostModel,
    usual: usize,
    bytes_per_cell: usize,
    bytes_per_point: usize,
    bytes_per_mode: usize,
}

impl InChunks<'_> {
    /// The request for the longest useful chunk that fits, or else for the shortest.
    fn fit(&self, request: &Request, grid: &[usize], width: usize) -> (Request, Footprint) {
        let cells = request.storage(grid, width).cells(grid).saturating_mul(request.sets);
        let modes = request.modes_per_set().saturating_mul(request.sets);
        let fixed = cells
            .saturating_mul(self.bytes_per_cell)
            .saturating_add(modes.saturating_mul(self.bytes_per_mode));
        // Each chunk passes over the whole grid. A forced upsampling rules out the direct sum.
        let points = cells.clamp(self.usual, LONGEST);
        let upsampling = request.upsampling.or(Some(1.25));
        let mut chunk = Request { points, upsampling, ..request.clone() };
        loop {
            let mut footprint = self.device.footprint(&chunk, grid, width);
            footprint.bytes =
                footprint.bytes.saturating_add(fixed).saturating_add(chunk.points * self.bytes_per_point);
            if footprint.bytes <= request.memory_limit || chunk.points == SHORTEST {
                return (chunk, footprint);
            }
            chunk.points = (chunk.points / 2).max(SHORTEST);
        }
    }
}

impl CostModel for InChunks<'_> {
    /// The time for one point. The FFT's time stands in for that of adding a chunk's grid to the totals.
    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        let chunk = self.fit(request, grid, width).0;
        self.device.seconds(&chunk, grid, width) / chunk.points as f64
    }

    fn footprint(&self, request: &Request, grid: &[usize], width: usize) -> Footprint {
        self.fit(request, grid, width).1
    }

    fn fft_length(&self, at_least: usize) -> usize {
        self.device.fft_length(at_least)
    }
}
