//! Folds and sorts the points.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{
    COUNT_BLOCK, COUNT_SLOTS, CoordinateAxis, DIGITS, Job, RadixArgs, SCAN_BLOCK, SortArgs, Totals,
};
use rustnufft_shared::device::tile::WARP;

use super::as_xyz;
use super::launch::{Real, clear, kernel_of, launch, launch_each, read_back, source, upload};
use super::layout::Layout;
use crate::cuda::{Memory, Stream};
use crate::engine::{Axes, Axis, Coordinates};
use crate::error::{Error, Result};
use crate::spec::Spec;

/// Where a sort leaves its results and may keep its workings.
pub struct Workspace {
    pub points: Global<u8>,
    pub jobs: Global<Job>,
    pub scratch: Global<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sorted {
    pub jobs: usize,
    pub heavy_tiles: usize,
}

/// Waits until it is done. If a coordinate is refused, only the scratch has been written.
pub fn sort<T: Real>(
    stream: &Stream,
    spec: &Spec,
    layout: &Layout,
    points: &Coordinates,
    workspace: &Workspace,
) -> Result<Sorted> {
    if layout.points == 0 {
        return Ok(Sorted::default());
    }
    let (count, make_jobs, scatter) =
        (stream.kernel("sort_count")?, stream.kernel("sort_jobs")?, kernel_of::<T>(stream, "sort_scatter")?);
    let (measure, scan) = (stream.kernel("sort_measure")?, stream.kernel("sort_scan")?);
    let set_bounds = match layout.binning.sets {
        1 => Memory::default(),
        _ => upload(stream, &points.set_bounds.iter().map(|&bound| bound as u32).collect::<Vec<_>>())?,
    };
    let bins = workspace.scratch.at(layout.sort_header_bytes()).cast::<u32>();
    let args = SortArgs {
        axes: match &points.axes {
            Axes::Single(axes) => coordinate_axes(spec, axes)?,
            Axes::Double(axes) | Axes::Extended(axes) => coordinate_axes(spec, axes)?,
        },
        doubles_per_coordinate: match points.axes {
            Axes::Single(_) => 0,
            Axes::Double(_) => 1,
            Axes::Extended(_) => 2,
        },
        point_count: layout.points as u32,
        binning: layout.binning,
        groups: layout.groups as u32,
        job_len: layout.job_len as u32,
        heavy_from: u32::try_from(layout.heavy_from).unwrap_or(u32::MAX),
        stable: spec.request.deterministic.into(),
        set_bounds: Global::new(set_bounds.address()),
        bins,
        ranks: bins.at(layout.bins()),
        warp_sums: workspace.scratch.at(size_of::<Totals>()).cast(),
        totals: workspace.scratch.cast(),
        jobs: workspace.jobs,
        heavy_jobs: workspace.jobs.at(layout.max_jobs()),
        points: workspace.points,
    };
    clear(stream, workspace.scratch, layout.sort_header_bytes() + 4 * layout.bins())?;
    launch(stream, &count, layout.points.div_ceil(COUNT_BLOCK), COUNT_BLOCK, 8 * COUNT_SLOTS, &args)?;
    if spec.request.deterministic {
        rank_stably(stream, layout, args.ranks)?;
    }
    launch_each(stream, &measure, layout.groups, &args)?;
    launch(stream, &scan, 1, SCAN_BLOCK, 8 * WARP, &args)?;
    launch_each(stream, &make_jobs, layout.groups, &args)?;
    launch_each(stream, &scatter, layout.points, &args)?;

    const { assert!(size_of::<Totals>() == size_of::<[u32; 4]>()) };
    let [bad_low, bad_high, jobs, heavy_tiles] = read_back::<[u32; 4]>(stream, args.totals.cast())?;
    match u64::from(bad_high) << 32 | u64::from(bad_low) {
        0 => Ok(Sorted { jobs: jobs as usize, heavy_tiles: heavy_tiles as usize }),
        complement => {
            Err(Error::NonFinitePoint { index: (!complement / 4) as usize, axis: (!complement % 4) as usize })
        }
    }
}

fn coordinate_axes<C: Copy>(spec: &Spec, axes: &[Axis<C>]) -> Result<[CoordinateAxis; 3]> {
    let describe = |(user_axis, axis): (usize, &Axis<C>)| {
        let address = source::<C, C>(axis.data)?.0.at(axis.first).address;
        Ok(CoordinateAxis {
            address,
            stride: axis.stride as u32,
            user_axis: user_axis as u32,
            fold: spec.fold(user_axis),
        })
    };
    let axes = axes.iter().enumerate().map(describe).collect::<Result<Vec<_>>>()?;
    Ok(as_xyz(&axes, axes[0]))
}

/// Replaces each point's bin by its rank among that bin's points, in the user's order.
fn rank_stably(stream: &Stream, layout: &Layout, bins: Global<u32>) -> Result<()> {
    let (count, scan, move_pairs) =
        (stream.kernel("radix_count")?, stream.kernel("radix_scan")?, stream.kernel("radix_move")?);
    let len = layout.points;
    let run_len = len.div_ceil(layout.radix_runs()).next_multiple_of(WARP);
    let runs = len.div_ceil(run_len);
    let pairs = bins.at(len.next_multiple_of(2)).cast::<[u32; 2]>();
    let histogram = pairs.at(2 * len).cast();
    let mut args = RadixArgs {
        source: Global::NULL,
        target: pairs,
        bins,
        histogram,
        len: len as u32,
        runs: runs as u32,
        run_len: run_len as u32,
        shift: 0,
    };
    for pass in 0..=(layout.bins() - 1).ilog2() / DIGITS.ilog2() {
        (args.shift, args.target) = (pass * DIGITS.ilog2(), pairs.at(pass as usize % 2 * len));
        launch(stream, &count, runs, WARP, 4 * DIGITS, &args)?;
        launch(stream, &scan, DIGITS, WARP, 0, &args)?;
        launch(stream, &move_pairs, runs, WARP, 4 * DIGITS, &args)?;
        args.source = args.target;
    }
    launch_each(stream, &stream.kernel("radix_rank")?, len, &args)
}
