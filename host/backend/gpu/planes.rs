//! A plane of w-gridding as a whole type 1 or 2, whose points are sorted when its turn comes.

use std::marker::PhantomData;
use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::formula::Formula;
use rustnufft_shared::formula::wide_field::{Lift, Locate, Project, Taper, offset};

use super::cuda::Stream;
use super::fourier::PaddedFft;
use super::launch::Real;
use super::walk::Pencils;
use crate::backend::{
    Array, Axes, Axis, Batch, Coordinates, Evaluate, Factors, Fourier, Geometry, Gridder, Layers, Operands,
    Planes, Sink, Source,
};
use crate::error::Result;
use crate::limits;
use crate::spec::wide_field::{CubeCosts, Part, Plane, PlaneCosts, Strips, WideFieldSpec};
use crate::spec::{CostModel, Footprint, Precision, Request, Spec, Storage};

/// The memory traffic for each visibility, to locate, sort and taper it; and then for each pixel, to apply the screen.
const BYTES_MOVED_PER_VISIBILITY: f64 = 300.0;
const REALS_MOVED_PER_PIXEL: f64 = 4.0;
const BYTES_PER_SECOND_AND_MULTIPROCESSOR: f64 = 2.4e10;
/// The launches of one plane, and the wait for its sort.
const SECONDS_PER_PLANE: f64 = 1e-4;

impl PlaneCosts for Stream {
    fn plane_seconds(&self, request: &Request, grid: &[usize], width: usize, _share: f64) -> f64 {
        let moved = BYTES_MOVED_PER_VISIBILITY * request.points as f64
            + REALS_MOVED_PER_PIXEL * request.precision.bytes() as f64 * request.modes_per_set() as f64;
        let rate = BYTES_PER_SECOND_AND_MULTIPROCESSOR * self.properties().multiprocessors as f64;
        self.seconds(request, grid, width) + moved / rate + SECONDS_PER_PLANE
    }

    fn plane_footprint(&self, request: &Request, grid: &[usize], width: usize, _: Strips) -> Footprint {
        let transform = self.footprint(request, grid, width);
        let complex = 2 * request.precision.bytes();
        let own = request.modes_per_set() * complex + request.points * (size_of::<[f64; 4]>() + complex);
        Footprint { bytes: transform.bytes.saturating_add(own), ..transform }
    }

    /// A cube's sort costs no more than the host's sort, which planes need.
    fn cube_costs(&self) -> CubeCosts {
        CubeCosts { per_visibility: 0.0, per_pixel: 1e-11, per_plane: 1.5e-5, most_bytes: 4e9 }
    }

    fn strip_cells(&self, _: Precision) -> Option<usize> {
        None
    }
}

pub struct WholePlanes<T> {
    stream: Stream,
    spec: WideFieldSpec,
    fourier: PaddedFft<T>,
    grid: Array<Complex<T>>,
    modes: Array<Complex<T>>,
    /// This array and the next are of the current plane's visibilities, part after part.
    located: Array<[f64; 4]>,
    tapered: Array<Complex<T>>,
}

impl<T: Real> WholePlanes<T> {
    pub fn new(stream: &Stream, spec: &WideFieldSpec) -> Result<Self> {
        let request = &spec.plane.request;
        limits::check("the number of visibilities on one plane", request.points, limits::MAX_POINTS)?;
        Ok(Self {
            grid: Array::Gpu(stream.alloc(spec.plane.cells())?),
            modes: Array::Gpu(stream.alloc(request.modes_per_set())?),
            located: Array::Gpu(stream.alloc(request.points)?),
            tapered: Array::Gpu(stream.alloc(request.points)?),
            fourier: PaddedFft::new(stream, &spec.plane, Factors::Ones)?,
            stream: stream.clone(),
            spec: spec.clone(),
        })
    }

    fn locate(&mut self, (geometry, layers): (&Geometry<T>, &Layers), plane: &Plane) -> Result<()> {
        windows(layers, plane).try_for_each(|(part, ranks, places)| {
            let locate = Locate {
                baselines: geometry.baselines,
                pixel: self
                    .spec
                    .field
                    .sky
                    .map(|axis| if part.is_mirrored { -axis.pixel } else { axis.pixel }),
                slabs_per_wavelength: self.spec.slabs_per_wavelength,
                slab: part.slab as f64,
                along_w: [offset(0.0), offset(1.0) - offset(0.0)],
            };
            let inputs = (geometry.coordinates.source(), layers.order.source().part(ranks));
            fill(&self.stream, (self.located.sink().into_part(places), usize::MAX), locate, inputs)
        })
    }

    /// Sorts the plane's visibilities. This waits for the GPU, which is then idle, so the plane's small launches come
    /// before the sort or after an FFT.
    fn sort(&self, points: usize) -> Result<Pencils<T>> {
        let set_bounds = vec![0, points];
        let spec =
            Spec { request: self.spec.plane.request.for_points(&set_bounds), ..self.spec.plane.clone() };
        let axis = |first| Axis { data: self.located.source().cast(), first, stride: 4 };
        Pencils::new(
            &self.stream,
            &spec,
            &Coordinates { axes: Axes::Double(vec![axis(0), axis(1)]), set_bounds },
        )
    }
}

impl<T: Real> Planes<T> for WholePlanes<T> {
    fn project(
        &mut self,
        (geometry, layers): (&Geometry<T>, &Layers),
        plane: &Plane,
        values: Source<Complex<T>>,
        image: Sink<T>,
        adds: bool,
    ) -> Result<()> {
        self.locate((geometry, layers), plane)?;
        for (part, ranks, places) in windows(layers, plane) {
            let inputs = (values.part(ranks).pairs(), self.located.source().part(places.clone()).cast());
            let tapered = self.tapered.sink().into_part(places).pairs();
            fill(&self.stream, (tapered, usize::MAX), taper::<T>(part, false), inputs)?;
        }
        let mut gridder = self.sort(layers.bins.count(plane))?;
        let sums = gridder.spread(
            self.tapered.start(layers.bins.count(plane)).into(),
            None,
            (self.grid.sink(), Storage::Whole),
        )?;
        self.fourier.write_modes(
            sums,
            Batch { first: 0, weights: None, storage: Storage::Whole },
            self.modes.sink().into(),
        )?;
        let project = Project::<T> { screen: plane.screen, adds, element: PhantomData };
        let inputs = (self.modes.source().pairs(), geometry.gains.source());
        fill(&self.stream, (image, plane.screen.sky[1].pixels), project, inputs)
    }

    fn predict(
        &mut self,
        (geometry, layers): (&Geometry<T>, &Layers),
        plane: &Plane,
        image: Source<T>,
        mut values: Sink<Complex<T>>,
    ) -> Result<()> {
        self.locate((geometry, layers), plane)?;
        let gridder = self.sort(layers.bins.count(plane))?;
        let lift = Lift::<T> { screen: plane.screen, element: PhantomData };
        let modes = (self.modes.sink().pairs(), plane.screen.sky[1].pixels);
        fill(&self.stream, modes, lift, (image, geometry.gains.source()))?;
        self.fourier.write_grids(
            self.modes.source().into(),
            Batch { first: 0, weights: None, storage: Storage::Whole },
            self.grid.sink(),
        )?;
        gridder.interpolate(
            (self.grid.source(), Storage::Whole),
            None,
            self.tapered.start_mut(layers.bins.count(plane)).into(),
        )?;
        windows(layers, plane).try_for_each(|(part, ranks, places)| {
            let found = self.tapered.source().part(places.clone()).pairs();
            let inputs = (found, self.located.source().part(places).cast());
            fill(&self.stream, (values.part(ranks).pairs(), usize::MAX), taper::<T>(part, true), inputs)
        })
    }
}

/// Each part, with the ranks of its visibilities among all, and their places among the plane's.
fn windows<'a>(
    layers: &'a Layers,
    plane: &'a Plane,
) -> impl Iterator<Item = (&'a Part, Range<usize>, Range<usize>)> {
    plane.parts.iter().scan(0, |end, part| {
        let ranks = layers.bins.slab(part.slab);
        let start = *end;
        *end += ranks.len();
        Some((part, ranks, start..*end))
    })
}

fn taper<T>(part: &Part, adds: bool) -> Taper<T> {
    Taper { profile: part.profile, conjugates: part.is_mirrored, adds, element: PhantomData }
}

fn fill<F: Formula>(
    stream: &Stream,
    (output, columns): (Sink<F::Output>, usize),
    formula: F,
    (first, second): (Source<F::First>, Source<F::Second>),
) -> Result<()> {
    stream.evaluate(&formula, Operands { first, second, output, columns })
}
