//! Types 1 and 2 as plain sums, for problems so small that a grid's four launches would cost more.

use std::sync::{Arc, LazyLock};

use rustnufft_shared::device::direct::{
    DIRECT_BLOCK, DirectArgs, DirectPoint, PrepareArgs, RUN, TURN_CELLS_LOG2,
};
use rustnufft_shared::device::fourier::ModeArray;
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::fold::Fold;
use rustnufft_shared::index::{Divisor, ModeAxis};

use super::cuda::{Kernel, Memory, Properties, Stream};
use super::launch::{Real, launch, launch_each, multipliers, numbers, read_back};
use super::sort::coordinates::{describe, refuse_bad_point, upload_set_bounds};
use super::{as_xyz, kernels, stream_of};
use crate::backend::{Coordinates, DirectSum, Numbers, NumbersMut, Queue};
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
    let vectors = request.batch();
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
        bytes: request.points * size_of::<DirectPoint>() + size_of::<u64>() + 4 * (request.sets + 1),
    })
}

#[derive(Clone)]
pub struct Direct<T> {
    stream: Stream,
    type1: Kernel<DirectArgs<T>>,
    type2: Kernel<DirectArgs<T>>,
    axes: [ModeAxis; 3],
    sets: usize,
    map_len: usize,
    points: Arc<Memory<DirectPoint>>,
    set_bounds: Arc<Memory<u32>>,
}

impl<T: Real> Direct<T> {
    pub fn new(stream: &Stream, spec: &Spec, given: &Coordinates) -> Result<Self> {
        let points = stream.alloc(given.count())?;
        let first_bad = stream.zeros(1)?;
        let set_bounds = upload_set_bounds(stream, given)?;
        let (axes, doubles_per_coordinate) = describe(given, |axis| {
            Fold::new(1 << TURN_CELLS_LOG2, 0).with_period(spec.request.period(axis))
        })?;
        let mode_axes: Vec<_> = (0..spec.grid.len()).map(|axis| spec.mode_axis(axis)).collect();
        let mode_axes = as_xyz(&mode_axes, ModeAxis::new(1, 1, false));
        let args = PrepareArgs {
            axes,
            doubles_per_coordinate,
            dim: spec.grid.len() as u32,
            point_count: points.len() as u32,
            positive_exponent: (spec.request.sign == Sign::Positive).into(),
            sets: given.sets() as u32,
            runs_per_row: mode_axes[0].modes.div_ceil(RUN as u32),
            set_bounds: set_bounds.global(),
            points: points.global(),
            first_bad: first_bad.global(),
        };
        // SAFETY: `points` has room for each given point, whose coordinates the axes hold, and `first_bad` is one word.
        unsafe {
            launch_each(stream, stream.kernel(kernels::direct_prepare())?, points.len(), &args)?;
            refuse_bad_point(read_back(stream, args.first_bad)?)?;
        }
        Ok(Self {
            stream: stream.clone(),
            type1: stream.kernel(kernels::direct_type1())?,
            type2: stream.kernel(kernels::direct_type2())?,
            axes: mode_axes,
            sets: given.sets(),
            map_len: spec.request.map_len(),
            points: Arc::new(points),
            set_bounds: Arc::new(set_bounds),
        })
    }

    /// `blocks` are those for one vector of modes and its vectors of values, given the number of maps.
    fn run(
        &self,
        (kernel, blocks): (Kernel<DirectArgs<T>>, &dyn Fn(usize) -> usize),
        values: Numbers<T>,
        [point_weights, mode_weights]: [Option<Numbers<T>>; 2],
        modes: Numbers<T>,
    ) -> Result<()> {
        let points = self.points.len();
        let modes_per_set = self.axes.iter().map(|axis| axis.modes as usize).product::<usize>();
        let maps = mode_weights.map_or(1, |weights| weights.len() / self.map_len);
        let blocks = blocks(maps);
        let groups = modes.len() / (self.sets * modes_per_set);
        assert!(
            values.len() == groups * maps * points
                && point_weights.is_none_or(|weights| weights.len() == points)
        );
        let per_launch = (BLOCKS / blocks.max(maps * self.sets)).max(1);
        (0..groups).step_by(per_launch).try_for_each(|first| {
            let args = DirectArgs {
                points: self.points.global(),
                set_bounds: self.set_bounds.global(),
                point_weights: multipliers(point_weights)?,
                values: numbers(values)?.at(first * maps * points),
                array: ModeArray {
                    modes: numbers(modes)?.at(first * self.sets * modes_per_set),
                    weights: multipliers(mode_weights)?,
                    modes_per_set: modes_per_set as u64,
                    sets: Divisor::new(self.sets as u32),
                    maps: Divisor::new(maps as u32),
                    first_map: 0,
                    has_stacked_maps: (self.map_len > modes_per_set).into(),
                },
                axes: self.axes,
                point_count: points as u32,
            };
            let shared_bytes = DIRECT_BLOCK / WARP * RUN * size_of::<[T; 2]>();
            // SAFETY: the blocks cover the groups from `first` on, whose values were counted above.
            unsafe {
                launch(
                    &self.stream,
                    kernel,
                    blocks * per_launch.min(groups - first),
                    DIRECT_BLOCK,
                    shared_bytes,
                    &args,
                )
            }
        })
    }
}

impl<T: Real> DirectSum<T> for Direct<T> {
    fn share(&self, queue: &Queue) -> Result<Box<dyn DirectSum<T>>> {
        Ok(Box::new(Self { stream: stream_of(queue), ..self.clone() }))
    }

    fn type1(
        &self,
        values: Numbers<T>,
        weights: [Option<Numbers<T>>; 2],
        modes: NumbersMut<T>,
    ) -> Result<()> {
        let [x, y, z] = self.axes.map(|axis| axis.modes as usize);
        self.run((self.type1, &|_| self.sets * x.div_ceil(RUN) * y * z), values, weights, modes.as_numbers())
    }

    fn type2(
        &self,
        modes: Numbers<T>,
        weights: [Option<Numbers<T>>; 2],
        values: NumbersMut<T>,
    ) -> Result<()> {
        self.run((self.type2, &|maps| maps * self.points.len()), values.as_numbers(), weights, modes)
    }
}
