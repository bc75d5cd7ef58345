//! Types 1 and 2 as plain sums, for problems so small that a grid's four launches would cost more.

use std::sync::LazyLock;

use num_complex::Complex;
use rustnufft_shared::device::Global;
use rustnufft_shared::device::direct::{
    DIRECT_BLOCK, DirectArgs, DirectPoint, PrepareArgs, RUN, TURN_CELLS_LOG2,
};
use rustnufft_shared::device::fourier::ModeArray;
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::fold::Fold;
use rustnufft_shared::index::ModeAxis;

use super::as_xyz;
use super::coordinates::{describe, refuse_bad_point, upload_set_bounds};
use super::launch::{Real, clear, global, kernel_of, launch, launch_each, read_back, sink, source, timed};
use super::weights::Weights;
use crate::cuda::{Kernel, Memory, Properties, Stream};
use crate::engine::{Coordinates, Engine, Multipliers, Sink, Source, StageTimes};
use crate::error::Result;
use crate::spec::{Footprint, Request, Sign, Spec};

/// Pairs of a point and a run of modes that one multiprocessor sums in the time of three launches.
const PAIRS_PER_MULTIPROCESSOR: f64 = 10_000.0;
/// A thread adds at most this many terms one by one, which bounds both its time and its rounding.
const LONGEST_SUM: usize = 24;
/// The most blocks in one launch.
const BLOCKS: usize = 1 << 30;

/// What a direct sum keeps, if it is the faster method.
pub fn footprint(gpu: &Properties, request: &Request) -> Option<Footprint> {
    static GRID_ONLY: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("RUSTNUFFT_GRID_ONLY").is_some_and(|value| value == "1"));
    let [x, y, z] = as_xyz(&request.modes, 1);
    let runs = x.div_ceil(RUN).saturating_mul(y).saturating_mul(z);
    let vectors = request.max_batch;
    // A block costs as much when some of its threads have nothing to do.
    let pairs = runs.max(DIRECT_BLOCK) as f64
        * request.points.max(DIRECT_BLOCK * request.sets) as f64
        * vectors as f64;
    let is_faster =
        pairs <= PAIRS_PER_MULTIPROCESSOR * gpu.multiprocessors as f64 / if gpu.fast_f64 { 1.0 } else { 8.0 };
    let is_accurate = runs.max(request.points) <= LONGEST_SUM * DIRECT_BLOCK
        && request.tolerance >= 2.0 * request.direct_error();
    // A deterministic plan's method must not depend on the batch, and a large batch needs the grid.
    let needs_grid = request.deterministic || request.upsampling.is_some() || *GRID_ONLY;
    (is_faster && is_accurate && request.points > 0 && !needs_grid).then(|| Footprint {
        method: "direct sum".into(),
        is_direct: true,
        vectors_in_flight: vectors,
        bytes: point_bytes(request.points) + 4 * (request.sets + 1),
    })
}

/// Two arrays of points, so that refused ones leave the old ones whole, and a word for the refusal.
fn point_bytes(points: usize) -> usize {
    2 * points * size_of::<DirectPoint>() + size_of::<u64>()
}

pub struct Direct<T> {
    stream: Stream,
    type1: Kernel,
    type2: Kernel,
    axes: [ModeAxis; 3],
    sets: usize,
    memory: Memory,
    points: Global<DirectPoint>,
    point_count: usize,
    set_bounds: Memory,
    point_weights: Weights<T>,
    mode_weights: Weights<T>,
}

impl<T: Real> Direct<T> {
    pub fn new(stream: &Stream, spec: &Spec) -> Result<Self> {
        let axes: Vec<_> = (0..spec.grid.len()).map(|axis| spec.mode_axis(axis)).collect();
        Ok(Self {
            stream: stream.clone(),
            type1: kernel_of::<T>(stream, "direct_type1")?,
            type2: kernel_of::<T>(stream, "direct_type2")?,
            axes: as_xyz(&axes, ModeAxis::new(1, 1, false)),
            sets: spec.request.sets,
            memory: Memory::default(),
            points: Global::NULL,
            point_count: 0,
            set_bounds: Memory::default(),
            point_weights: Weights::default(),
            mode_weights: Weights::default(),
        })
    }

    fn modes_per_set(&self) -> usize {
        self.axes.iter().map(|axis| axis.modes as usize).product()
    }

    /// `blocks` are those for one vector of modes and its vectors of values.
    fn run(
        &self,
        kernel: &Kernel,
        blocks: impl Fn(usize) -> usize,
        [values, modes]: [Global<[T; 2]>; 2],
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()> {
        let maps = (self.mode_weights.len() / self.modes_per_set()).max(1);
        let (blocks, groups) = (blocks(maps), vectors / maps);
        let per_launch = (BLOCKS / blocks.max(maps * self.sets)).max(1);
        let launch_from = |first: usize| {
            let args = DirectArgs {
                points: self.points,
                set_bounds: global(&self.set_bounds),
                point_weights: self.point_weights.argument(),
                values: values.at(first * maps * self.point_count),
                array: ModeArray {
                    modes: modes.at(first * self.sets * self.modes_per_set()),
                    weights: self.mode_weights.argument(),
                    modes_per_set: self.modes_per_set() as u64,
                    sets: self.sets as u32,
                    maps: maps as u32,
                    first_map: 0,
                },
                axes: self.axes,
                point_count: self.point_count as u32,
            };
            let shared_bytes = DIRECT_BLOCK / WARP * RUN * size_of::<[T; 2]>();
            launch(
                &self.stream,
                kernel,
                blocks * per_launch.min(groups - first),
                DIRECT_BLOCK,
                shared_bytes,
                &args,
            )
        };
        timed(&self.stream, times.map(|times| &mut times.fourier), || {
            (0..groups).step_by(per_launch).try_for_each(launch_from)
        })
    }
}

impl<T: Real> Engine<T> for Direct<T> {
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        let (stream, count) = (&self.stream, spec.request.points);
        let resized = (self.memory.bytes() != point_bytes(count))
            .then(|| stream.alloc(point_bytes(count)))
            .transpose()?;
        let start = global::<DirectPoint>(resized.as_ref().unwrap_or(&self.memory));
        let set_bounds = upload_set_bounds(stream, points)?;
        let (axes, doubles_per_coordinate) = describe(points, |_| Fold::new(1 << TURN_CELLS_LOG2, 0))?;
        let args = PrepareArgs {
            axes,
            doubles_per_coordinate,
            dim: spec.grid.len() as u32,
            point_count: count as u32,
            positive_exponent: (spec.request.sign == Sign::Positive).into(),
            sets: self.sets as u32,
            set_bounds: global(&set_bounds),
            points: if start.address == self.points.address { start.at(count) } else { start },
            first_bad: start.at(2 * count).cast(),
        };
        clear(stream, args.first_bad, 1)?;
        launch_each(stream, &stream.kernel("direct_prepare")?, count, &args)?;
        refuse_bad_point(read_back(stream, args.first_bad)?)?;
        if let Some(memory) = resized {
            self.memory = memory;
        }
        (self.points, self.point_count, self.set_bounds, self.point_weights) =
            (args.points, count, set_bounds, Weights::default());
        Ok(())
    }

    fn set_point_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        Weights::copied(&self.stream, weights).map(|weights| self.point_weights = weights)
    }

    fn set_mode_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        Weights::copied(&self.stream, weights).map(|weights| self.mode_weights = weights)
    }

    fn mode_weights(&self) -> Option<Multipliers<'_, T>> {
        self.mode_weights.as_multipliers()
    }

    fn type1(
        &mut self,
        values: Source<Complex<T>>,
        modes: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()> {
        let [x, y, z] = self.axes.map(|axis| axis.modes as usize);
        self.run(
            &self.type1,
            |_| self.sets * x.div_ceil(RUN) * y * z,
            [source(values)?.0, sink(modes)?.0],
            vectors,
            times,
        )
    }

    fn type2(
        &mut self,
        modes: Source<Complex<T>>,
        values: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()> {
        self.run(
            &self.type2,
            |maps| maps * self.point_count,
            [sink(values)?.0, source(modes)?.0],
            vectors,
            times,
        )
    }
}
