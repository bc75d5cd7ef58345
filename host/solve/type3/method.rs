//! Chooses between the grids and the direct sum.

use num_complex::Complex;

use super::Way;
use super::direct::DirectSum;
use super::gridded::Gridded;
use crate::api::workbench::{Packed, Workbench};
use crate::api::{PlanInfo, Real};
use crate::engine::{Coordinates, Engine, Sink, Source};
use crate::error::{Error, Result};
use crate::limits::MAX_DIRECT_TERMS;
use crate::spec::Request;
use crate::spec::type3::{Cloud, Extent, Problem, SAMPLES};

/// On no device is gridding a point cheaper than this many terms of a direct sum.
const TERMS_PER_GRIDDED_POINT: usize = 2;

pub enum Method<T> {
    Direct(DirectSum),
    Gridded(Box<Gridded<T>>),
}

impl<T: Real> Method<T> {
    pub fn new(bench: &Workbench<T>, request: &Request, ends: [&Coordinates; 2]) -> Result<Self> {
        let (dimensions, counts) = (request.modes.len(), ends.map(Coordinates::count));
        let (split, len) = (dimensions * counts[0], dimensions * (counts[0] + counts[1]));
        let mut coordinates = bench.array(len)?;
        bench.pack(ends[0], coordinates.sink().part(0..split))?;
        bench.pack(ends[1], coordinates.sink().part(split..len))?;
        let sources = bench.survey(coordinates.source().part(0..split), dimensions)?;
        let targets =
            bench.survey(coordinates.source().part(split..len), dimensions).map_err(|error| match error {
                Error::NonFinitePoint { index, axis } => Error::NonFiniteTarget { index, axis },
                other => other,
            })?;
        let (packed, terms) = ([sources, targets], counts[0].saturating_mul(counts[1]));
        if terms > 0 {
            check_phases(&packed)?;
        }

        let may_sum = terms == 0 || request.upsampling.is_none() && terms <= MAX_DIRECT_TERMS;
        let mut refusal = None;
        if !may_sum || terms > TERMS_PER_GRIDDED_POINT * (counts[0] + counts[1]) {
            let seconds = terms as f64 * bench.tools.seconds_per_term(dimensions);
            match grid(bench, request, &packed, if may_sum { seconds } else { f64::INFINITY }) {
                Ok(Some(gridded)) => return Ok(Self::Gridded(Box::new(gridded))),
                Ok(None) => {}
                Err(error @ (Error::Gpu { .. } | Error::GpuUnavailable { .. })) => return Err(error),
                Err(error) if may_sum => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        DirectSum::new(bench, request, coordinates, counts).map(Self::Direct).map_err(|error| {
            match (error, refusal) {
                (Error::MemoryLimit { needed, limit }, Some(Error::MemoryLimit { needed: gridded, .. })) => {
                    Error::MemoryLimit { needed: needed.min(gridded), limit }
                }
                (error, _) => error,
            }
        })
    }

    pub fn run(
        &mut self,
        bench: &Workbench<T>,
        way: Way,
        arrays: (Source<Complex<T>>, Sink<Complex<T>>),
        vectors: usize,
    ) -> Result<()> {
        match self {
            Self::Direct(direct) => direct.run(bench, way, arrays, vectors),
            Self::Gridded(gridded) => gridded.run(way, arrays, vectors),
        }
    }

    pub fn engine(&mut self) -> Option<&mut Box<dyn Engine<T>>> {
        match self {
            Self::Direct(_) => None,
            Self::Gridded(gridded) => Some(&mut gridded.inner),
        }
    }

    pub fn info(&self, bench: &Workbench<T>, [points, targets]: [usize; 2]) -> PlanInfo {
        match self {
            Self::Direct(direct) => PlanInfo {
                device: bench.device.to_string(),
                modes: Vec::new(),
                points,
                targets,
                sets: 1,
                grid: Vec::new(),
                upsampling: 0.0,
                width: 0,
                method: "direct sum".into(),
                expected_error: T::PRECISION.unit_roundoff().max(1e-15),
                vectors_in_flight: direct.vectors_in_flight,
                bytes: direct.bytes(),
            },
            Self::Gridded(gridded) => {
                let (spec, inner) = (&gridded.spec, PlanInfo::new(&gridded.spec.inner, &bench.device));
                PlanInfo {
                    points,
                    targets,
                    method: format!("spreading at width {}, then {}", spec.outer.kernel.width, inner.method),
                    expected_error: spec.expected_error,
                    vectors_in_flight: spec.outer.footprint.vectors_in_flight,
                    bytes: spec.bytes(),
                    ..inner
                }
            }
        }
    }
}

/// `None` if the grids would take over `seconds`.
fn grid<T: Real>(
    bench: &Workbench<T>,
    request: &Request,
    packed: &[Packed; 2],
    seconds: f64,
) -> Result<Option<Gridded<T>>> {
    let describe = |packed: &Packed| -> Result<Cloud> {
        let samples = bench.sample(packed, SAMPLES)?;
        let rows = packed.bounds.iter().zip(samples.chunks(samples.len() / packed.bounds.len()));
        let axes =
            rows.map(|(bounds, samples)| Extent::new(bounds.least, bounds.greatest, samples)).collect();
        Ok(Cloud { points: packed.points, axes })
    };
    let clouds = [describe(&packed[0])?, describe(&packed[1])?];
    let problem =
        Problem { request, sources: &clouds[0], targets: &clouds[1], device: bench.device.cost_model() };
    problem.plan(seconds)?.map(|spec| Gridded::new(bench, spec, packed, &clouds)).transpose()
}

fn check_phases([sources, targets]: &[Packed; 2]) -> Result<()> {
    let largest = |packed: &Packed, axis: usize| packed.bounds[axis].greatest.max(-packed.bounds[axis].least);
    let mut pairs = (0..sources.bounds.len()).map(|axis| (largest(sources, axis), largest(targets, axis)));
    match pairs.find(|(x, s)| x * s > 1e300) {
        Some((x, s)) => Err(Error::invalid(
            "phase",
            format_args!("{x:e} × {s:e}"),
            "a source's coordinate times a target's must stay below 1e300",
        )),
        None => Ok(()),
    }
}
