//! Folds and sorts the points.

pub mod coordinates;
mod layout;
mod piles;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{
    COUNT_BLOCK, COUNT_SLOTS, DIGITS, Job, RADIX_SHARED_BYTES, RadixArgs, SCAN_BLOCK, SortArgs, Totals,
};
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::symmetry::Slab;

use self::coordinates::{describe, refuse_bad_point, upload_set_bounds};
pub use self::layout::{Layout, Summation};
use self::piles::Piles;
use super::cuda::Stream;
use super::kernels;
use super::launch::{Real, clear, launch, launch_each, read_back};
use crate::backend::Coordinates;
use crate::error::Result;
use crate::spec::Spec;

/// Where a sort leaves its results and may keep its workings.
pub struct Targets {
    pub points: Global<u8>,
    pub jobs: Global<Job>,
    pub scratch: Global<u8>,
}

/// How many the sort made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub jobs: usize,
    pub heavy_tiles: usize,
}

/// Those that a sort usually launches.
pub fn kernel_names<T: Real>(layout: &Layout) -> Vec<String> {
    let mut names =
        Vec::from([kernels::sort_measure(), kernels::sort_scan(), kernels::sort_jobs()].map(String::from));
    match layout.summation {
        Summation::Floats { .. } => {
            names.extend([kernels::sort_count(), kernels::sort_scatter::<T>()].map(String::from))
        }
        Summation::FixedPoint { .. } => {
            names.extend([kernels::sort_keys(), kernels::sort_collect::<T>()].map(String::from));
            names.extend([kernels::radix_move(), kernels::radix_tally()].map(String::from));
        }
    }
    names
}

/// Waits until it is done. If a coordinate is refused, only the scratch has been written.
///
/// # Safety
/// The targets have the sizes that the layout gives for them, and the layout is that of these points.
pub unsafe fn sort<T: Real>(
    stream: &Stream,
    spec: &Spec,
    layout: &Layout,
    points: &Coordinates,
    targets: &Targets,
) -> Result<Counts> {
    if layout.points == 0 {
        return Ok(Counts::default());
    }
    let is_stable = matches!(layout.summation, Summation::FixedPoint { .. });
    // Whatever may fail comes before the first launch that overwrites the old points.
    stream.refuse_capture()?;
    let place =
        stream.kernel(if is_stable { kernels::sort_collect::<T>() } else { kernels::sort_scatter::<T>() })?;
    let make_jobs = stream.kernel(kernels::sort_jobs())?;
    let (measure, scan) = (stream.kernel(kernels::sort_measure())?, stream.kernel(kernels::sort_scan())?);
    let piles = if is_stable || spec.request.memory_limit < usize::MAX {
        None
    } else {
        Piles::new::<T>(stream, layout)?
    };
    let set_bounds = upload_set_bounds(stream, points)?;
    let (axes, doubles_per_coordinate) = describe(points, |axis| spec.fold(axis))?;
    let bins = targets.scratch.at(layout.sort_header_bytes()).cast::<u32>();
    let mut args = SortArgs {
        axes,
        doubles_per_coordinate,
        point_count: layout.points as u32,
        slab: spec.storage().reflecting().unwrap_or(Slab::NONE),
        binning: layout.binning,
        groups: layout.groups as u32,
        job_len: layout.job_len as u32,
        heavy_from: u32::try_from(layout.heavy_from()).unwrap_or(u32::MAX),
        crowded_job_len: layout.crowded_job_len as u32,
        heavy_bin_from: u32::try_from(layout.heavy_bin_from).unwrap_or(u32::MAX),
        set_bounds: set_bounds.global(),
        bins,
        ranks: bins.at(layout.bins()),
        sorted_pairs: Global::NULL,
        warp_sums: targets.scratch.at(size_of::<Totals>()).cast(),
        totals: targets.scratch.cast(),
        jobs: targets.jobs,
        heavy_jobs: targets.jobs.at(layout.max_jobs()),
        points: targets.points,
    };
    // SAFETY: every address in `args` is a coordinate array or lies in a target, at an offset that the layout counts in
    // that target's size. Each launch takes its shape from the same layout.
    unsafe {
        clear(stream, targets.scratch, layout.sort_header_bytes() + 4 * layout.bins())?;
        if is_stable {
            launch_each(stream, stream.kernel(kernels::sort_keys())?, layout.points, &args)?;
            args.sorted_pairs = sort_stably(stream, layout, args.ranks, bins)?;
        } else {
            let blocks = layout.points.div_ceil(COUNT_BLOCK);
            launch(
                stream,
                stream.kernel(kernels::sort_count())?,
                blocks,
                COUNT_BLOCK,
                8 * COUNT_SLOTS,
                &args,
            )?;
        }
        launch_each(stream, measure, layout.groups, &args)?;
        launch(stream, scan, 1, SCAN_BLOCK, 8 * WARP, &args)?;
        launch_each(stream, make_jobs, layout.groups, &args)?;
        match piles {
            Some(piles) => piles.deal_and_settle(stream, args)?,
            None => launch_each(stream, place, layout.points, &args)?,
        }
    }

    const { assert!(size_of::<Totals>() == size_of::<[u32; 4]>()) };
    // SAFETY: the scratch starts with the totals, which have this size.
    let [bad_low, bad_high, jobs, heavy_tiles] =
        unsafe { read_back::<[u32; 4]>(stream, targets.scratch.cast()) }?;
    refuse_bad_point(u64::from(bad_high) << 32 | u64::from(bad_low))?;
    Ok(Counts { jobs: jobs as usize, heavy_tiles: heavy_tiles as usize })
}

/// Sorts the points by their `keys`, which the rest of the scratch follows, and counts those of each bin.
///
/// # Safety
/// `keys` and `bins` lie in a scratch of the layout's size, where [`sort`] puts them.
unsafe fn sort_stably(
    stream: &Stream,
    layout: &Layout,
    keys: Global<u32>,
    bins: Global<u32>,
) -> Result<Global<[u32; 2]>> {
    let (count, scan, move_pairs) = (
        stream.kernel(kernels::radix_count())?,
        stream.kernel(kernels::radix_scan())?,
        stream.kernel(kernels::radix_move())?,
    );
    let (len, runs) = (layout.points, layout.radix_runs());
    let pairs = keys.at(len.next_multiple_of(2)).cast::<[u32; 2]>();
    let mut args = RadixArgs {
        source: Global::NULL,
        target: pairs,
        keys,
        bins,
        histogram: pairs.at(2 * len).cast(),
        len: len as u32,
        runs: runs as u32,
        shift: 0,
    };
    // SAFETY: the layout's scratch has room after the keys for two arrays of `len` pairs, and then for the histogram of
    // so many runs. The keys are below the number of bins.
    unsafe {
        for pass in 0..=(layout.bins() - 1).ilog2() / DIGITS.ilog2() {
            (args.shift, args.target) = (pass * DIGITS.ilog2(), pairs.at(pass as usize % 2 * len));
            if runs > 1 {
                launch(stream, count, runs, DIGITS, 4 * DIGITS, &args)?;
                launch(stream, scan, DIGITS, DIGITS, 4 * DIGITS / WARP, &args)?;
            }
            launch(stream, move_pairs, runs, DIGITS, RADIX_SHARED_BYTES, &args)?;
            args.source = args.target;
        }
        launch_each(stream, stream.kernel(kernels::radix_tally())?, len, &args).map(|()| args.source)
    }
}
