//! The plan for w-gridding (Arras et al. 2021): the visibilities are spread along `w` onto planes, each of which is a
//! 2D transform.
//!
//! Every `w` is made positive, and falls in a *slab*. With a kernel of width `W`, slab `s` touches the planes
//! `s..s + W`, and plane `p` lies `p + 1 - W / 2` slabs from zero. The image is real, so a plane below zero
//! acts as its conjugate mirror image above zero, and shares that one's FFT.
//!
//! Plane by plane, a visibility is visited once for each plane that it touches. Where the planes are few or small,
//! a *cube* holds them all instead, and an ordinary 3D gridder visits each visibility once.

mod field;
mod planner;

use std::f64::consts::TAU;
use std::marker::PhantomData;
use std::sync::Arc;

use rustnufft_shared::formula::correction::Spectrum;
use rustnufft_shared::formula::wide_field::{Baselines, Gain, Locate, Profile, Screen};
use rustnufft_shared::kernel::terms;
use rustnufft_shared::phase::fraction;

pub use self::field::Field;
pub use self::planner::plan;
use super::{CostModel, Footprint, Kernel, Precision, Request, Spec};

/// No device adds more visibilities than this one by one.
pub const LONGEST_PIECE: usize = 1 << 15;
/// In slabs, how far a cube keeps the kernels from its ends, round which they must not wrap.
const CUBE_MARGIN: f64 = 1e-3;

/// What a device spends on one plane. The request's points are the visibilities that touch it.
pub trait PlaneCosts: CostModel {
    /// The time of one plane, whose visibilities reach over this `share` of the grid along `v`.
    fn plane_seconds(&self, request: &Request, grid: &[usize], width: usize, share: f64) -> f64;

    fn plane_footprint(&self, request: &Request, grid: &[usize], width: usize, strips: Strips) -> Footprint;

    /// The width in cells along `v` of the strips that the device wants each slab sorted into, if it wants any.
    fn strip_cells(&self, precision: Precision) -> Option<usize>;

    fn cube_costs(&self) -> CubeCosts;
}

/// The seconds that a cube takes besides its gridding and its FFTs, and the most memory that it is worth.
pub struct CubeCosts {
    pub per_visibility: f64,
    /// The time of one pixel on one plane.
    pub per_pixel: f64,
    pub per_plane: f64,
    pub most_bytes: f64,
}

/// What the planner knows of the visibilities.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// The number of visibilities that are not flagged.
    pub used: usize,
    /// The number of visibilities that a cube would take, flagged or not. There may be no room for one.
    pub in_cube: Option<usize>,
    /// The greatest magnitudes of their `u`, `v` and `w`, in wavelengths.
    pub reach: [f64; 3],
    /// The memory of the baselines, the weights and the order, which no choice of the planner changes.
    pub bytes: usize,
}

/// Bands of `v`, as many below zero as above, so that negating `v` reverses them.
#[derive(Clone, Copy, Debug)]
pub struct Strips {
    pub count: usize,
    pixel: f64,
    per_turn: f64,
}

impl Strips {
    #[inline(always)]
    pub fn of(self, v: f64) -> usize {
        let from_middle = (fraction(v * self.pixel) * self.per_turn).floor();
        ((from_middle + (self.count / 2) as f64) as usize).min(self.count - 1)
    }
}

#[derive(Clone, Debug)]
pub struct WideFieldSpec {
    /// The 2D transform of one plane. Its points are the most that any plane has, and its footprint is that of the
    /// planes' stage.
    pub plane: Spec,
    /// The gridding of a cube, if there is one. With no kernel along `w` it has two axes.
    pub cube: Option<Spec>,
    pub field: Field,
    /// The kernel along `w`. Where the w-term is negligible there is none, and only one plane.
    pub along_w: Option<Arc<Kernel>>,
    pub slabs_per_wavelength: f64,
    pub slabs: usize,
    pub strips: Strips,
    /// The memory that is kept besides that of the planes' stage.
    other_bytes: usize,
}

/// A slab's share of a plane.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub slab: usize,
    pub profile: Profile,
    /// Whether the slab comes with `u` and `v` negated and its values conjugated.
    pub is_mirrored: bool,
}

#[derive(Clone, Debug)]
pub struct Plane {
    pub screen: Screen,
    pub parts: Vec<Part>,
}

impl WideFieldSpec {
    pub fn bytes(&self) -> usize {
        self.other_bytes.saturating_add(self.plane.footprint.bytes)
    }

    /// The planes that one visibility touches.
    pub fn width_along_w(&self) -> usize {
        self.along_w.as_ref().map_or(1, |kernel| kernel.width)
    }

    #[inline(always)]
    pub fn slab(&self, w: f64) -> usize {
        ((w * self.slabs_per_wavelength) as usize).min(self.slabs - 1)
    }

    /// The planes that some slab with visibilities touches.
    pub fn planes(&self, is_occupied: impl Fn(usize) -> bool + Copy) -> impl Iterator<Item = Plane> {
        let width = self.width_along_w();
        let parts = move |plane: usize, is_mirrored: bool| {
            let slabs = (plane + 1).saturating_sub(width)..self.slabs.min(plane + 1);
            slabs.filter(move |&slab| is_occupied(slab)).map(move |slab| Part {
                slab,
                profile: self.profile(plane - slab),
                is_mirrored,
            })
        };
        let plane = move |plane: usize| {
            let mirror = width.checked_sub(plane + 2).filter(|&mirror| mirror < plane);
            Plane {
                screen: self.screen(plane as f64),
                parts: parts(plane, false).chain(mirror.into_iter().flat_map(|at| parts(at, true))).collect(),
            }
        };
        ((width - 1) / 2..self.slabs + width - 1).map(plane).filter(|plane| !plane.parts.is_empty())
    }

    /// The screen of each of a cube's planes.
    pub fn screens(&self, cube: &Spec) -> impl ExactSizeIterator<Item = Screen> {
        let (planes, margin) = if self.along_w.is_some() { (cube.grid[0], CUBE_MARGIN) } else { (1, 0.0) };
        (0..planes).map(move |plane| self.screen(plane as f64 - margin))
    }

    /// The formula that places the visibilities in a cube.
    pub fn locate(&self, cube: &Spec, baselines: Baselines) -> Locate {
        let step = TAU / cube.grid[0] as f64;
        let lead = 0.5 * self.width_along_w() as f64 - 1.0 + CUBE_MARGIN;
        let pixel = self.field.sky.map(|axis| axis.pixel);
        let slabs_per_wavelength = self.slabs_per_wavelength;
        Locate { baselines, pixel, slabs_per_wavelength, slab: 0.0, along_w: [lead * step, step] }
    }

    fn screen(&self, plane: f64) -> Screen {
        let w = (plane + 1.0 - 0.5 * self.width_along_w() as f64) / self.slabs_per_wavelength;
        Screen { sky: self.field.sky, middle_depth: self.field.middle_depth(), w }
    }

    /// This plan, revised once the most visibilities on any plane are known.
    pub fn with_fullest_plane(mut self, points: usize, device: &dyn PlaneCosts) -> Self {
        let Spec { request, grid, kernel, footprint, .. } = &mut self.plane;
        request.points = points;
        *footprint = device.plane_footprint(request, grid, kernel.width, self.strips);
        self
    }

    /// The formula for the table of gains, and its input.
    pub fn gain<T>(&self) -> (Gain<T>, Vec<f64>) {
        let Field { sky, divides_by_n, .. } = self.field;
        let frequencies = sky.iter().zip(&self.plane.grid).flat_map(|(axis, &cells)| {
            (0..axis.entries()).map(move |entry| TAU * axis.steps(entry) / cells as f64)
        });
        let (to_band, series) = self.along_w.as_ref().map_or((0.0, &[1.0][..]), |kernel| {
            let (band, series) = kernel.spectrum();
            (TAU / self.slabs_per_wavelength / band, series)
        });
        let middle_depth = self.field.middle_depth();
        let spectrum = Spectrum::new(series);
        let gain = Gain { sky, middle_depth, to_band, spectrum, divides_by_n, element: PhantomData };
        (gain, self.plane.kernel.all_corrections(frequencies))
    }

    fn profile(&self, cell: usize) -> Profile {
        Profile(std::array::from_fn(|power| match &self.along_w {
            Some(kernel) if power < terms(kernel.width) => {
                kernel.polynomials.coefficient(kernel.width, power, cell)
            }
            Some(_) => 0.0,
            None => f64::from(power == 0),
        }))
    }
}
