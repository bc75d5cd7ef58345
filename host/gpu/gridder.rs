//! Sorted points, and the way between their values and periodic grids.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::{FixedPoint, GriddingArgs, Grids, HeavyTiles};
use rustnufft_shared::device::sort::Job;
use rustnufft_shared::kernel::Polynomials;

use super::interpolate::Interpolation;
use super::launch::{Real, global};
use super::layout::Layout;
use super::sort::{Sorted, Workspace, sort};
use super::spread::Spreading;
use super::weights::Weights;
use crate::cuda::{Memory, Stream};
use crate::engine::{Coordinates, Multipliers};
use crate::error::Result;
use crate::limits;
use crate::spec::Spec;

/// Grids are contiguous, `[vector][set][cell]`, with every axis at least as long as the kernel is
/// wide. A call takes at most the spec's vectors in flight.
pub struct Gridder<T> {
    stream: Stream,
    layout: Layout,
    polynomials: Polynomials<T>,
    spreading: Spreading,
    interpolation: Interpolation,
    points: Memory,
    jobs: Memory,
    scratch: Memory,
    sorted: Sorted,
    weights: Weights<T>,
}

impl<T: Real> Gridder<T> {
    /// A gridder with no points yet.
    pub fn new(stream: &Stream, spec: &Spec) -> Result<Self> {
        let layout = layout(stream, spec)?;
        Ok(Self {
            stream: stream.clone(),
            polynomials: spec.kernel.polynomials.narrow(),
            spreading: Spreading::load::<T>(stream, &layout, spec.footprint.vectors_in_flight)?,
            interpolation: Interpolation::load::<T>(stream, &layout)?,
            layout,
            points: Memory::default(),
            jobs: Memory::default(),
            scratch: Memory::default(),
            sorted: Sorted::default(),
            weights: Weights::default(),
        })
    }

    /// After an error the old points remain.
    pub fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        let mut next = Self::new(&self.stream, spec)?;
        let layout = next.layout;
        let needed = [
            layout.point_bytes(),
            layout.job_bytes(),
            layout.scratch_bytes(spec.footprint.vectors_in_flight),
        ];
        let mut pairs = [
            (&mut self.points, &mut next.points),
            (&mut self.jobs, &mut next.jobs),
            (&mut self.scratch, &mut next.scratch),
        ];
        let mut addresses = [0; 3];
        for (((old, new), needed), address) in pairs.iter_mut().zip(needed).zip(&mut addresses) {
            *address = old.address();
            if !serves(old, needed, spec) {
                **new = self.stream.alloc(needed)?;
                *address = new.address();
            }
        }
        let workspace = Workspace {
            points: Global::new(addresses[0]),
            jobs: Global::new(addresses[1]),
            scratch: Global::new(addresses[2]),
        };
        next.sorted = sort::<T>(&self.stream, spec, &layout, points, &workspace)?;
        for ((old, new), needed) in pairs.into_iter().zip(needed) {
            if serves(old, needed, spec) {
                std::mem::swap(old, new);
            }
        }
        *self = next;
        Ok(())
    }

    pub fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        let sorted =
            |weights| Weights::sorted(&self.stream, weights, global(&self.points), self.layout.tile.dim);
        self.weights = weights.map(sorted).transpose()?.unwrap_or_default();
        Ok(())
    }

    pub fn point_count(&self) -> usize {
        self.layout.points
    }

    /// Overwrites `grids`.
    pub fn spread(&mut self, values: Global<[T; 2]>, grids: Global<[T; 2]>, vectors: usize) -> Result<()> {
        let fixed = self.spread_unconverted(values, grids, vectors)?;
        self.spreading
            .convert(&self.stream, &GriddingArgs { fixed, ..self.arguments(values, grids, vectors) })
    }

    /// As [`Self::spread`], but a deterministic plan's sums stay in the fixed-point grids that it returns.
    pub fn spread_unconverted(
        &mut self,
        values: Global<[T; 2]>,
        grids: Global<[T; 2]>,
        vectors: usize,
    ) -> Result<FixedPoint<T>> {
        self.spreading.run(
            &self.stream,
            &self.layout,
            self.arguments(values, grids, vectors),
            global(&self.scratch),
        )
    }

    pub fn interpolate(&self, grids: Global<[T; 2]>, values: Global<[T; 2]>, vectors: usize) -> Result<()> {
        self.interpolation.run(&self.stream, &self.arguments(values, grids, vectors))
    }

    fn arguments(&self, values: Global<[T; 2]>, grids: Global<[T; 2]>, vectors: usize) -> GriddingArgs<T> {
        let (layout, jobs) = (&self.layout, global::<Job>(&self.jobs));
        GriddingArgs {
            points: global(&self.points),
            jobs,
            weights: self.weights.argument(),
            values,
            point_count: layout.points as u32,
            job_count: self.sorted.jobs as u32,
            grids: Grids {
                cells: grids,
                size: layout.grid.map(|len| len as u32),
                vectors: vectors as u32,
                cells_per_set: layout.cells_per_set() as u64,
                cells_per_vector: layout.cells_per_vector() as u64,
            },
            heavy: HeavyTiles {
                sums: Global::NULL,
                jobs: jobs.at(layout.max_jobs()),
                size: layout.heavy_tile().map(|len| len as u32),
                count: self.sorted.heavy_tiles as u32,
                step_x: if layout.tile.dim == 1 { layout.binning.bin[0] } else { 0 },
            },
            fixed: FixedPoint::UNUSED,
            polynomials: self.polynomials,
        }
    }
}

fn layout(stream: &Stream, spec: &Spec) -> Result<Layout> {
    let layout = Layout::new(stream.properties(), &spec.request, &spec.grid, spec.kernel.width);
    limits::check(
        "the number of bins that the points are sorted into",
        layout.bins(),
        u32::MAX as usize - 1,
    )?;
    limits::check(
        "the number of cells in one plane of the fine grid",
        layout.grid[0] * layout.grid[1],
        u32::MAX as usize,
    )?;
    Ok(layout)
}

/// Whether old memory may be kept: it must suffice, and not be so large as to waste much or to break a limit.
fn serves(memory: &Memory, needed: usize, spec: &Spec) -> bool {
    let slack = if spec.request.memory_limit == usize::MAX { needed / 8 } else { 0 };
    (needed..=needed + slack).contains(&memory.bytes())
}
