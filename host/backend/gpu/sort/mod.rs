//! Folds and sorts the points.
//!
//! The bucket sort is the faster, but takes a second copy of the points. The stable sort serves where each bin's points
//! must keep their order, and where memory is limited or short.

mod buckets;
pub mod coordinates;
mod layout;
mod stable;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{Job, SortArgs, Totals};
use rustnufft_shared::symmetry::Slab;

use self::buckets::Buckets;
use self::coordinates::{describe, refuse_bad_point, upload_set_bounds};
pub use self::layout::{Layout, Summation};
use super::cuda::{Memory, Stream};
use super::launch::{Real, read_back};
use crate::backend::Coordinates;
use crate::error::{Error, Result};
use crate::spec::Spec;

/// Where a sort leaves its results and may keep its workings.
pub struct Targets<'a> {
    pub points: Global<u8>,
    pub jobs: Global<Job>,
    pub scratch: &'a Memory<u8>,
}

/// How many the sort made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub jobs: usize,
    pub heavy_tiles: usize,
}

/// The kernels that a sort usually launches.
pub fn kernel_names<T: Real>(layout: &Layout) -> Vec<String> {
    if layout.sorts_stably { stable::kernel_names::<T>() } else { Buckets::kernel_names::<T>() }.into()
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
    stream.refuse_capture()?;
    let set_bounds = upload_set_bounds(stream, points)?;
    let mut buckets = layout.buckets(stream.properties());
    let mut borrowed = None;
    if let Some(bytes) =
        buckets.as_ref().map(|buckets| buckets.bytes).filter(|&bytes| bytes > targets.scratch.len())
    {
        match stream.alloc(bytes) {
            Err(Error::OutOfMemory { .. }) => buckets = None,
            outcome => borrowed = Some(outcome?),
        }
    }
    let (axes, doubles_per_coordinate) = describe(points, |axis| spec.fold(axis))?;
    let args = SortArgs {
        axes,
        doubles_per_coordinate,
        point_count: layout.points as u32,
        slab: spec.storage().reflecting().unwrap_or(Slab::NONE),
        binning: layout.binning,
        job_len: layout.job_len as u32,
        heavy_from: u32::try_from(layout.heavy_from()).unwrap_or(u32::MAX),
        crowded_job_len: layout.crowded_job_len as u32,
        heavy_bin_from: u32::try_from(layout.heavy_bin_from).unwrap_or(u32::MAX),
        set_bounds: set_bounds.global(),
        totals: borrowed.as_ref().unwrap_or(targets.scratch).global().cast(),
        jobs: targets.jobs,
        heavy_jobs: targets.jobs.at(layout.max_jobs()),
        points: targets.points,
    };
    // SAFETY: every address in `args` is a coordinate array or lies in a target. The layout counts the stable sort's
    // workings in the scratch's size, and the bucket sort's fit whichever memory was chosen above.
    unsafe {
        match buckets {
            Some(buckets) => buckets.run::<T>(stream, args),
            None => stable::run::<T>(stream, layout, args),
        }
    }?;

    const { assert!(size_of::<Totals>() == size_of::<[u32; 4]>()) };
    // SAFETY: the workings start with the totals, which have this size.
    let [bad_low, bad_high, jobs, heavy_tiles] =
        unsafe { read_back::<[u32; 4]>(stream, args.totals.cast()) }?;
    refuse_bad_point(u64::from(bad_high) << 32 | u64::from(bad_low))?;
    Ok(Counts { jobs: jobs as usize, heavy_tiles: heavy_tiles as usize })
}
