//! Picks the planes' grid, their spacing and both kernels together.

use std::f64::consts::{PI, TAU};

use rustnufft_shared::formula::wide_field::SkyAxis;
use rustnufft_shared::kernel::MIN_WIDTH;

use super::{CUBE_MARGIN, Coverage, Field, LONGEST_PIECE, PlaneCosts, Strips, WideFieldSpec};
use crate::error::{Error, Result};
use crate::limits;
use crate::spec::accuracy::{AxisError, Contract, LongestSums, Prediction};
use crate::spec::catalog::{Design, UPSAMPLINGS};
use crate::spec::{Precision, Request, Spec, fine_grid, plan_with_width, round_up, upsampling};

/// Of the kernels for one upsampling that could pass, only this many of the narrowest are tried.
const WIDTHS_TRIED: usize = 4;
/// Limiting each sum to this many terms doubles the time of a visibility.
const SHORT_SUM: f64 = 128.0;
/// If doubles hold the phases worse than this, the error blames the baselines and not the tolerance.
const ABSURD_ROUNDING: f64 = 1e-8;
/// A cube cannot skip empty planes, so one stray baseline must not give it thousands.
const MOST_PLANES_IN_CUBE: usize = 256;
/// A visibility's place in a cube, before the sort and after it.
const CUBE_BYTES_PER_VISIBILITY: f64 = 64.0;

/// The planes' spacing and the kernel along `w`.
#[derive(Clone, Copy)]
struct Stack {
    design: Option<Design>,
    slabs_per_wavelength: f64,
    slabs: usize,
    error: AxisError,
}

impl Stack {
    fn width(&self) -> usize {
        self.design.map_or(1, |design| design.width)
    }

    /// A bound on the planes: those needed if no slab is empty, or if every visibility has a slab to itself.
    fn planes(&self, visibilities: usize) -> usize {
        self.slabs.saturating_add(self.width() / 2).min(self.width() * visibilities.max(1))
    }
}

#[derive(Clone, Copy)]
struct Choice<'a> {
    grid: &'a [usize],
    design: Design,
    stack: Stack,
    is_cube: bool,
    /// The time that goes to the planes, and to the visibilities.
    seconds: [f64; 2],
}

struct Planner<'a> {
    request: &'a Request,
    field: Field,
    coverage: Coverage,
    device: &'a dyn PlaneCosts,
    /// The range of `n` that the planes must cover.
    depth_range: f64,
    /// The rounding error of the phases, which are products of doubles.
    rounding: f64,
}

/// The cheapest plan that meets the tolerance. The request's modes are the field's pixels.
pub fn plan(
    request: &Request,
    field: Field,
    coverage: Coverage,
    device: &dyn PlaneCosts,
) -> Result<WideFieldSpec> {
    let planner = Planner::new(request, field, coverage, device);
    if planner.rounding > ABSURD_ROUNDING.max(0.5 * request.tolerance) {
        let remedy = "double precision cannot hold the phases of baselines of so many wavelengths to the \
                      tolerance; check their unit, or flag them";
        return Err(Error::invalid("reach of uvw", coverage.reach, remedy));
    }
    let factors = request.upsampling.as_ref().map_or(&UPSAMPLINGS[..], std::slice::from_ref);
    let mut grids: Vec<_> = factors.iter().map(|&factor| fine_grid(&request.modes, factor, device)).collect();
    grids.dedup();
    let scattered = (request.modes_per_set() as f64 / 4.0).min(coverage.used as f64);
    let mut refusal = None;
    for contract in Contract::strongest_first(scattered) {
        let passes =
            |prediction: Prediction| prediction.tolerance(contract) + planner.rounding <= request.tolerance;
        let mut ranked: Vec<_> = planner
            .choices(&grids, &passes)
            .map(|choice| (planner.seconds(choice, usize::MAX), choice))
            .collect();
        // No time is negative, so the bits are in the order of the numbers.
        ranked.sort_by_cached_key(|(seconds, _)| seconds.to_bits());
        let mut best = (f64::INFINITY, None);
        for (at_least, choice) in ranked {
            if at_least >= best.0 {
                break;
            }
            let prediction = planner.predict(choice);
            let seconds = planner.seconds(choice, planner.longest_sums(prediction).of_random_terms);
            if passes(prediction) && seconds < best.0 {
                match planner.within_limits(planner.assemble(choice, prediction)) {
                    Ok(spec) => best = (seconds, Some(spec)),
                    Err(error) => {
                        refusal = [refusal, Some(error)].into_iter().flatten().min_by_key(bytes_needed)
                    }
                }
            }
        }
        if let Some(spec) = best.1 {
            return Ok(spec);
        }
    }
    Err(refusal.unwrap_or_else(|| {
        let best = planner.best_tolerance(&grids);
        Error::UnreachableTolerance { requested: request.tolerance, best }
    }))
}

fn bytes_needed(refusal: &Error) -> usize {
    if let Error::MemoryLimit { needed, .. } = refusal { *needed } else { usize::MAX }
}

impl<'a> Planner<'a> {
    fn new(request: &'a Request, field: Field, coverage: Coverage, device: &'a dyn PlaneCosts) -> Self {
        let [l, m] =
            field.sky.map(|axis| axis.centre.abs() + axis.pixel.abs() * axis.pixels.div_ceil(2) as f64);
        let [u, v, w] = coverage.reach;
        // The shear rounds `u` and `v` twice, and its share of the phase is taken out again.
        let shear = 3.0 * w * (field.sky[0].slope.abs() * l + field.sky[1].slope.abs() * m);
        let rounding =
            Precision::Double.unit_roundoff() * TAU * (u * l + v * m - 3.0 * w * field.depths[0] + shear);
        let depth_range = field.curved_depths[1] - field.curved_depths[0];
        Self { request, field, coverage, device, depth_range, rounding }
    }

    /// The grids, kernels and stacks of planes whose tabulated errors pass.
    fn choices<'b>(
        &'b self,
        grids: &'b [Vec<usize>],
        passes: &'b dyn Fn(Prediction) -> bool,
    ) -> impl Iterator<Item = Choice<'b>> {
        let passes =
            move |axes: &[AxisError]| passes(Prediction::new(axes.iter().copied(), self.request.precision));
        let widths = MIN_WIDTH..=self.request.precision.max_width();
        let mut stacks = vec![self.one_plane()];
        for factor in UPSAMPLINGS {
            let hopeful =
                widths.clone().map(|width| self.stack(factor, width)).filter(|stack| passes(&[stack.error]));
            stacks.extend(hopeful.take(WIDTHS_TRIED));
        }
        let in_plane = grids.iter().flat_map(move |grid| {
            let designs = widths.clone().map(|width| self.request.design(grid, width));
            let hopeful = designs.filter(move |design| passes(&[design.tabulated_error(); 2]));
            hopeful.take(WIDTHS_TRIED).map(move |design| (grid, design))
        });
        in_plane.flat_map(move |(grid, design)| {
            let across = design.tabulated_error();
            let [per_plane, per_visit] = self.rates(grid, design.width);
            let hopeful =
                stacks.clone().into_iter().filter(move |stack| passes(&[across, across, stack.error]));
            hopeful.flat_map(move |stack| {
                let used = self.coverage.used;
                let seconds =
                    [per_plane * stack.planes(used) as f64, per_visit * (used * stack.width()) as f64];
                let by_planes = Choice { grid, design, stack, is_cube: false, seconds };
                [Some(by_planes), self.as_cube(by_planes)].into_iter().flatten()
            })
        })
    }

    /// The same choice as a cube, if it has one kernel for all axes and is small enough.
    fn as_cube<'b>(&self, choice: Choice<'b>) -> Option<Choice<'b>> {
        let Choice { grid, design, stack, .. } = choice;
        let costs = self.device.cube_costs();
        let request = self.of_cube(choice).filter(|_| {
            stack.slabs <= MOST_PLANES_IN_CUBE && stack.design.is_none_or(|along_w| along_w == design)
        })?;
        let cells: f64 = request.modes.iter().map(|&len| len as f64).product();
        let complex = 2.0 * self.request.precision.bytes() as f64;
        let points = request.points as f64;
        (cells * complex + points * (CUBE_BYTES_PER_VISIBILITY + 2.0 * complex) <= costs.most_bytes).then(
            || {
                let [empty, full] = [0, request.points].map(|points| {
                    self.device.seconds(&Request { points, ..request.clone() }, &request.modes, design.width)
                });
                let per_plane = self.device.seconds(&self.of_plane(0, 1.0), grid, design.width)
                    + costs.per_plane
                    + costs.per_pixel * self.request.modes_per_set() as f64;
                let planes = cells / (grid[0] as f64 * grid[1] as f64);
                let seconds = [planes * per_plane, (full - empty).max(0.0) + costs.per_visibility * points];
                Choice { is_cube: true, seconds, ..choice }
            },
        )
    }

    /// A stack of one plane, with no kernel along `w`. Its slab is twice as thick as `w` reaches, so the plane lies at
    /// that reach.
    fn one_plane(&self) -> Stack {
        let reach = self.coverage.reach[2].max(1e-100);
        let off = PI * reach * self.depth_range;
        let error =
            AxisError { worst: off, amplification: 1.0, edge_amplification: 1.0, ..Default::default() }
                .unaveraged();
        Stack { design: None, slabs_per_wavelength: 0.5 / reach, slabs: 1, error }
    }

    fn stack(&self, upsampling: f64, width: usize) -> Stack {
        let slabs_per_wavelength = upsampling * self.depth_range.max(1e-100);
        let slabs = ((self.coverage.reach[2] * slabs_per_wavelength) as usize).saturating_add(1);
        let design = Design::new(upsampling, width);
        // The phase centre, where the brightest source usually is, lies at an edge of this kernel's band.
        Stack {
            design: Some(design),
            slabs_per_wavelength,
            slabs,
            error: at_the_edge(design.tabulated_error()),
        }
    }

    fn rates(&self, grid: &[usize], width: usize) -> [f64; 2] {
        let usual = self.stack(1.5, width);
        let points = (self.coverage.used * width).div_ceil(usual.planes(self.coverage.used)).max(1);
        let [empty, full] = [0, points].map(|points| {
            self.device.plane_seconds(&self.of_plane(points, 1.0), grid, width, 2.0 * self.turns_along_v())
        });
        [empty, (full - empty).max(0.0) / points as f64]
    }

    /// The time of a choice. A small grid amplifies rounding, and so allows only short sums. In `f32` those cost time.
    /// In `f64` there is nothing wider to add in, so they are a last resort.
    fn seconds(&self, Choice { seconds: [planes, visits], .. }: Choice, longest_sum: usize) -> f64 {
        let used = self.coverage.used;
        let longest_sum = longest_sum as f64;
        match self.request.precision {
            Precision::Single => planes + visits * (1.0 + SHORT_SUM / longest_sum),
            Precision::Double => (planes + visits) * (used.min(LONGEST_PIECE) as f64 / longest_sum).max(1.0),
        }
    }

    /// A bright source gives neighbouring visibilities equal values, whose rounding errors do not cancel.
    fn longest_sums(&self, prediction: Prediction) -> LongestSums {
        let sums = prediction.longest_sums(self.request.tolerance);
        LongestSums { of_random_terms: sums.of_equal_terms, ..sums }
    }

    fn within_limits(&self, spec: WideFieldSpec) -> Result<WideFieldSpec> {
        let planes = spec.slabs.saturating_add(spec.width_along_w());
        let limit = self.request.memory_limit;
        limits::check("the number of planes along w", planes, limits::MAX_PLANES)?;
        if spec.bytes() <= limit { Ok(spec) } else { Err(Error::MemoryLimit { needed: spec.bytes(), limit }) }
    }

    fn predict(&self, Choice { grid, design, stack, .. }: Choice) -> Prediction {
        // The horizon, or a division by a small `n`, may leave most of the image's norm to the edges of the band.
        let [lowest, highest] = self.field.depths.map(|depth| 1.0 + depth);
        let is_uneven = lowest == 0.0 || (self.field.divides_by_n && lowest < 0.5 * highest);
        let across = self.request.modes.iter().zip(grid).map(|(&pixels, &cells)| {
            let error = AxisError::of_modes(design, pixels, cells);
            if is_uneven { at_the_edge(error) } else { error }
        });
        Prediction::new(across.chain([stack.error]), self.request.precision)
    }

    fn best_tolerance(&self, grids: &[Vec<usize>]) -> f64 {
        let is_met = |&tolerance: &f64| {
            let passes = |prediction: Prediction| {
                prediction.tolerance(Contract::RANDOM_DATA) + self.rounding <= tolerance
            };
            self.choices(grids, &passes).any(|choice| passes(self.predict(choice)))
        };
        let least = self.rounding + self.request.precision.unit_roundoff();
        let rising =
            std::iter::successors(Some(round_up(least)), |&tolerance| Some(round_up(1.05 * tolerance)));
        rising.take_while(|&tolerance| tolerance < 1.0).find(is_met).unwrap_or(1.0)
    }

    fn assemble(&self, choice: Choice, prediction: Prediction) -> WideFieldSpec {
        let Choice { grid, design, stack, is_cube, .. } = choice;
        let per_turn =
            self.device.strip_cells(self.request.precision).map(|cells| grid[1] as f64 / cells as f64);
        let strips = Strips {
            count: per_turn.map_or(1, |per_turn| 2 * ((self.turns_along_v() * per_turn) as usize + 1)),
            pixel: self.field.sky[1].pixel,
            per_turn: per_turn.unwrap_or(0.0),
        };
        // A plane may have every visibility, and its mirror image too.
        let fullest = if is_cube { 0 } else { self.coverage.used * stack.width().min(2) };
        let request = self.of_plane(fullest, stack.error.amplification);
        let mut field = self.field;
        // A cube's screens are applied by a formula, which is faster on whole rows.
        field.sky[1].is_halved &= !is_cube;
        let [rows, columns] = field.sky.map(SkyAxis::entries);
        let reals = rows * columns + 2 * self.coverage.used;
        let cube = self.of_cube(choice).filter(|_| is_cube).map(|request| {
            let request = Request { sum_amplification: Some(prediction.amplification), ..request };
            let spec = plan_with_width(&request, design.width, self.device);
            Spec { longest_sums: self.longest_sums(prediction), ..spec }
        });
        let (footprint, of_method) = match &cube {
            Some(Spec { footprint, request: Request { points, precision, .. }, .. }) => {
                let complex = 2 * precision.bytes();
                let workspace =
                    points * (size_of::<[f64; 4]>() + complex) + request.modes_per_set() * complex;
                (self.device.footprint(&request, grid, design.width), footprint.bytes + workspace)
            }
            None => (
                self.device.plane_footprint(&request, grid, design.width, strips),
                stack.slabs.saturating_mul(4 * strips.count),
            ),
        };
        WideFieldSpec {
            plane: Spec {
                grid: grid.to_vec(),
                kernel: design.kernel(),
                expected_error: prediction.expected().hypot(self.rounding / 3.0),
                longest_sums: self.longest_sums(prediction),
                footprint,
                request,
            },
            cube,
            field,
            along_w: stack.design.map(Design::kernel),
            slabs_per_wavelength: stack.slabs_per_wavelength,
            slabs: stack.slabs,
            strips,
            other_bytes: of_method
                .saturating_add(self.coverage.bytes + reals * self.request.precision.bytes()),
        }
    }

    /// The request for one plane. Its tolerance allows for the `gain` of the deconvolution along `w`, and its forced
    /// upsampling rules out the direct sum.
    fn of_plane(&self, points: usize, gain: f64) -> Request {
        let tolerance = self.request.tolerance / gain.max(1.0);
        let upsampling = self.request.upsampling.or(Some(UPSAMPLINGS[0]));
        Request { points, tolerance, upsampling, max_batch: Some(1), ..self.request.clone() }
    }

    /// The request for gridding on a cube, whose cells are its modes.
    fn of_cube(&self, Choice { grid, stack, .. }: Choice) -> Option<Request> {
        let slabs = (self.coverage.reach[2] * stack.slabs_per_wavelength + 2.0 * CUBE_MARGIN) as usize;
        let planes = stack.design.map(|design| slabs.saturating_add(design.width));
        Some(Request {
            modes: planes.into_iter().chain(grid.iter().copied()).collect(),
            points: self.coverage.in_cube?,
            upsampling: Some(
                upsampling(&self.request.modes, grid).max(self.request.upsampling.unwrap_or(0.0)),
            ),
            max_batch: Some(1),
            ..self.request.clone()
        })
    }

    fn turns_along_v(&self) -> f64 {
        (self.coverage.reach[1] * self.field.sky[1].pixel.abs()).min(0.5)
    }
}

/// The error of an axis whose data may all lie at the edge of its band.
fn at_the_edge(error: AxisError) -> AxisError {
    AxisError { amplification: error.edge_amplification, ..error.unaveraged() }
}
