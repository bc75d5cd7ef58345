//! One w-plane of w-gridding (Arras et al. 2021), in two passes, with no whole grid in memory.
//!
//! A *line* is the cells of one `v`, and a *strip* is the visibilities of a few consecutive lines. One pass spreads a
//! few lines at a time in cache, transforms them along `u` and keeps only the pixels' frequencies, in the *halfway*
//! array. The other transforms that along `v` and adds it to the image, multiplied by the plane's phase *screen*. Lines
//! that no visibility reaches are never stored or transformed.
//!
//! Line 0 is the first that strip 0 touches, and they do not wrap until the second pass. A *group* is as many
//! lines as a strip is wide. Halfway is `[block][line][slot]`: a *block* is a few rows of the image, and then
//! their mirror images about its centre, which have the same screens.

mod lines;
mod rows;
mod visits;

use std::ops::Range;

use num_complex::Complex;
use rustnufft_fft::FftDirection;
use rustnufft_shared::formula::wide_field::Baselines;

use self::visits::Window;
use super::fourier::panel::Transform;
use super::memory::{Array, CACHE_LINE, Disjoint};
use super::simd::{Isa, Scalar};
use super::threads::Workers;
use super::{Threads, cost};
use crate::backend::{Bins, Geometry, Layers, Planes, Sink, Source};
use crate::error::Result;
use crate::host_memory;
use crate::spec::wide_field::{CubeCosts, Plane, PlaneCosts, Strips, WideFieldSpec};
use crate::spec::{Footprint, Precision, Request, Storage};

/// The image rows in a block.
const SLOTS: usize = 8;
const NANOSECOND: f64 = 1e-9;

/// The sizes that follow from a spec.
#[derive(Clone, Copy)]
struct Layout {
    /// The lines in a group.
    group: usize,
    /// The groups that a strip touches after its own.
    halo: usize,
    /// The lines in a block of the halfway array. The number is odd, so that blocks start in different cache sets.
    lines: usize,
    blocks: usize,
    /// The cells from one cached line to the next, with room for a kernel past the line's end.
    pitch: usize,
}

impl Layout {
    fn new(request: &Request, grid: &[usize], width: usize, strips: usize) -> Self {
        let group = cells_per_cache_line(request.precision);
        let halo = width.div_ceil(group);
        let blocks = request.modes[0] / SLOTS + 1;
        let pitch = (((grid[0] + width).div_ceil(group) + 1) | 1) * group;
        Self { group, halo, lines: ((strips + halo) * group) | 1, blocks, pitch }
    }

    fn halfway_cells(self) -> usize {
        self.blocks * self.lines * SLOTS
    }
}

fn cells_per_cache_line(precision: Precision) -> usize {
    CACHE_LINE / (2 * precision.bytes())
}

/// One thread's time for one visibility on one plane.
fn visit_seconds(precision: Precision, width: usize) -> f64 {
    let vectors = width.div_ceil(cells_per_cache_line(precision));
    NANOSECOND * (25.0 + 2.2 * (width * vectors) as f64)
}

/// One thread's time to transform and copy one line or row of `cells`.
fn line_seconds(precision: Precision, cells: usize) -> f64 {
    cost::fourier_seconds(precision, &[cells], &[cells], Storage::Whole)
        + NANOSECOND * 0.05 * (cells * precision.bytes()) as f64
}

impl PlaneCosts for Threads {
    fn plane_seconds(&self, request: &Request, grid: &[usize], width: usize, share: f64) -> f64 {
        let precision = request.precision;
        let lines = share * grid[1] as f64 + width as f64;
        let rows = request.modes[0] as f64;
        let real = precision.bytes() as f64;
        request.points as f64 * visit_seconds(precision, width)
            + lines * line_seconds(precision, grid[0])
            + rows * line_seconds(precision, grid[1])
            + NANOSECOND * rows * (0.2 * real * lines + (0.3 + 0.08 * real) * request.modes[1] as f64)
    }

    fn plane_footprint(&self, request: &Request, grid: &[usize], width: usize, strips: Strips) -> Footprint {
        let layout = Layout::new(request, grid, width, strips.count);
        // One thread's scratch, and the FFTs' tables.
        let beside = 4 * (layout.group + width) * layout.pitch + (SLOTS + 8) * (grid[0] + grid[1]);
        Footprint {
            method: format!("strips in cache, {}", Isa::best().name()),
            is_direct: false,
            vectors_in_flight: 1,
            bytes: (layout.halfway_cells() + beside) * 2 * request.precision.bytes(),
        }
    }

    /// They are on the high side, since a cube takes several times the memory of strips.
    fn cube_costs(&self) -> CubeCosts {
        CubeCosts {
            per_visibility: 25.0 * NANOSECOND,
            per_pixel: 14.0 * NANOSECOND,
            per_plane: 2e-6,
            most_bytes: 1e9,
        }
    }

    fn strip_cells(&self, precision: Precision) -> Option<usize> {
        Some(cells_per_cache_line(precision))
    }
}

pub struct StripPlanes<T> {
    tables: Tables<T>,
    threads: Threads,
    halfway: Array<Complex<T>>,
}

struct Tables<T> {
    isa: Isa,
    spec: WideFieldSpec,
    layout: Layout,
    /// The FFTs along `u` and `v`.
    transforms: Vec<Transform<T>>,
    window: Window<T>,
    /// The kernel in `f64`, for sums that are too long for `T`.
    double_window: Window<f64>,
    /// `m²` at each entry of the screen along a row.
    squares: Vec<f64>,
    /// The tilt of `n` at each entry of the screen along a row.
    tilts: Vec<f64>,
    /// One thread's time for a plane with no visibilities.
    seconds: f64,
}

impl<T: Scalar> StripPlanes<T> {
    pub fn new(threads: &Threads, spec: &WideFieldSpec) -> Result<Self> {
        let plane = &spec.plane;
        let isa = Isa::best();
        let columns = spec.field.sky[1];
        let layout = Layout::new(&plane.request, &plane.grid, plane.kernel.width, spec.strips.count);
        let halfway = Array::new(layout.halfway_cells())?;
        let empty = Request { points: 0, ..plane.request.clone() };
        // RustFFT and these vectors abort if an allocation fails, so the memory is checked first.
        host_memory::ensure_allocatable(8 * size_of::<Complex<T>>() * plane.grid.iter().sum::<usize>())?;
        let tables = Tables {
            isa,
            layout,
            transforms: plane.grid.iter().map(|&len| Transform::new(len, FftDirection::Inverse)).collect(),
            window: Window::new(isa, &plane.kernel),
            double_window: Window::new(isa, &plane.kernel),
            squares: (0..columns.entries()).map(|entry| columns.square(entry)).collect(),
            tilts: (0..columns.entries()).map(|entry| columns.tilt(entry)).collect(),
            seconds: threads.plane_seconds(&empty, &plane.grid, plane.kernel.width, 0.5),
            spec: spec.clone(),
        };
        Ok(Self { tables, threads: threads.clone(), halfway })
    }

    fn run(
        &mut self,
        (geometry, layers): (&Geometry<T>, &Layers),
        plane: &Plane,
        passes: impl FnOnce(&Job<T>) -> Result<()>,
    ) -> Result<()> {
        let tables = &self.tables;
        let bins = &layers.bins;
        let in_strip = |strip| plane.parts.iter().map(|part| visits::ranks(bins, part, strip).len()).sum();
        let counts: Vec<usize> = (0..bins.strips).map(in_strip).collect();
        let [first, last] = [Iterator::min, Iterator::max].map(|end| {
            end(counts.iter().enumerate().filter_map(|(strip, &count)| (count > 0).then_some(strip)))
                .unwrap_or(0)
        });
        let per_visit = visit_seconds(Precision::of::<T>(), tables.spec.plane.kernel.width);
        let coordinates = geometry.coordinates.source().host()?;
        let order = layers.order.source().host()?;
        let gains = geometry.gains.source().host()?;
        let halfway = Disjoint::new(&mut self.halfway);
        self.threads.run(tables.seconds + per_visit * bins.count(plane) as f64, |workers| {
            let baselines = geometry.baselines;
            let groups = first..last + 1 + tables.layout.halo;
            passes(&Job {
                tables,
                workers,
                plane,
                baselines,
                coordinates,
                order,
                bins,
                gains,
                counts,
                groups,
                halfway,
            })
        })
    }
}

impl<T: Scalar> Planes<T> for StripPlanes<T> {
    fn project(
        &mut self,
        sorted: (&Geometry<T>, &Layers),
        plane: &Plane,
        values: Source<Complex<T>>,
        image: Sink<T>,
        adds: bool,
    ) -> Result<()> {
        self.run(sorted, plane, |job| {
            job.spread_lines(values.host()?)?;
            job.project_rows(image.host()?, adds)
        })
    }

    fn predict(
        &mut self,
        sorted: (&Geometry<T>, &Layers),
        plane: &Plane,
        image: Source<T>,
        values: Sink<Complex<T>>,
    ) -> Result<()> {
        self.run(sorted, plane, |job| {
            job.lift_rows(image.host()?)?;
            job.interpolate_lines(values.host()?)
        })
    }
}

/// The work on one w-plane, in either direction.
struct Job<'a, T> {
    tables: &'a Tables<T>,
    workers: Workers<'a>,
    plane: &'a Plane,
    baselines: Baselines,
    coordinates: &'a [f64],
    order: &'a [u32],
    bins: &'a Bins,
    gains: &'a [T],
    /// The number of visibilities in each strip.
    counts: Vec<usize>,
    /// The groups of lines, from the first that the visibilities touch to the last.
    groups: Range<usize>,
    halfway: Disjoint<'a, Complex<T>>,
}
