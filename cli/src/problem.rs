//! One transform with its values, and the plan that computes it.

use anyhow::Result;
use rustnufft::{
    Complex, Device, Error, Number, Plan, PlanInfo, StageTimes, Type3Plan, View, ViewMut, Weights,
};

use crate::geometry::{Geometry, Transform};
use crate::held::{Held, RealSides, real_parts};
use crate::memory::zeros;
use crate::precision::{Float, narrow_all};

/// More vectors at once gain little speed for their memory.
pub const VECTORS_AT_ONCE: usize = 32;

pub struct Problem<'a, T> {
    pub geometry: &'a Geometry,
    pub input: Vec<Complex<T>>,
    pub real: RealSides,
    /// A weight for each point, or none at all. Type 3 has none.
    pub weights: &'a [f64],
    /// Type 1's map for each coil, or none. With maps, each vector of the input has values for each coil.
    pub maps: Vec<Complex<T>>,
}

/// What is asked of a plan.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub device: &'a Device,
    pub tolerance: f64,
    pub upsampling: Option<f64>,
    pub deterministic: bool,
}

impl<'a> Request<'a> {
    pub fn new(device: &'a Device, tolerance: f64) -> Self {
        Self { device, tolerance, upsampling: None, deterministic: false }
    }
}

pub enum Operator<T> {
    Type1(Plan<T>),
    Type2(Plan<T>),
    Type3(Type3Plan<T>),
}

impl<'a, T: Float> Problem<'a, T> {
    /// A problem with no weights and no maps.
    pub fn new(geometry: &'a Geometry, input: Vec<Complex<T>>, real: RealSides) -> Self {
        Self { geometry, input, real, weights: &[], maps: Vec::new() }
    }

    /// Complex maps need complex modes, whose imaginary part is dropped afterwards.
    fn has_real_output(&self) -> bool {
        self.real.output && self.maps.is_empty()
    }

    pub fn plan(&self, request: Request) -> Result<Operator<T>> {
        let with_coils = self.input.len() / self.geometry.cloud.count().max(1);
        let vectors = if self.maps.is_empty() { self.geometry.vectors() } else { with_coils };
        let at_once = vectors.clamp(1, VECTORS_AT_ONCE);
        let mut operator = match self.build(request, at_once) {
            Err(Error::OutOfMemory { .. }) if at_once > 1 => self.build(request, 1),
            outcome => outcome,
        }?;
        if let Operator::Type1(plan) | Operator::Type2(plan) = &mut operator {
            if !self.weights.is_empty() {
                plan.set_point_weights(Weights::real(&narrow_all::<T>(self.weights)?))?;
            }
            if !self.maps.is_empty() {
                plan.set_mode_weights(Weights::complex(&self.maps))?;
            }
        }
        Ok(operator)
    }

    fn build(&self, request: Request, at_once: usize) -> rustnufft::Result<Operator<T>> {
        let Geometry { transform, cloud, conventions, .. } = self.geometry;
        // The two builders have these methods, but no trait in common.
        macro_rules! configure {
            ($builder:expr) => {{
                let builder = $builder.device(request.device).tolerance(request.tolerance).max_batch(at_once);
                let builder = builder.sign(conventions.plan_sign(self.geometry.kind()));
                let builder = builder.deterministic(request.deterministic);
                request.upsampling.into_iter().fold(builder, |builder, factor| builder.upsampling(factor))
            }};
        }
        let uniform = |shape: &[usize], [values, modes]: [bool; 2]| {
            configure!(Plan::<T>::builder(shape))
                .only_real(values, modes)
                .order(conventions.mode_order())
                .build(cloud.points())
        };
        match transform {
            Transform::Type1(modes) => {
                uniform(&modes.0, [self.real.input, self.has_real_output()]).map(Operator::Type1)
            }
            Transform::Type2(modes) => {
                uniform(&modes.0, [self.real.output, self.real.input]).map(Operator::Type2)
            }
            Transform::Type3(targets) => configure!(Type3Plan::<T>::builder(cloud.axes.len()))
                .build(cloud.points(), targets.points())
                .map(Operator::Type3),
        }
    }

    pub fn solve(&self, operator: &mut Operator<T>) -> Result<Vec<Complex<T>>> {
        match (operator, self.real.input) {
            (Operator::Type3(plan), is_real) => {
                let mut output = zeros(&self.geometry.output_shape())?;
                match is_real {
                    true => plan.forward_mixed::<T>((&real_parts(&self.input)?).into(), (&mut output).into()),
                    false => plan.forward(&self.input, &mut output),
                }?;
                Ok(output)
            }
            (Operator::Type1(plan) | Operator::Type2(plan), true) => {
                self.solve_from(plan, &real_parts(&self.input)?)
            }
            (Operator::Type1(plan) | Operator::Type2(plan), false) => self.solve_from(plan, &self.input),
        }
    }

    fn solve_from(&self, plan: &mut Plan<T>, input: &[impl Number<T>]) -> Result<Vec<Complex<T>>> {
        if self.has_real_output() {
            return self.solve_into::<T>(plan, input);
        }
        let mut output = self.solve_into::<Complex<T>>(plan, input)?;
        self.real.trim(&mut output);
        Ok(output)
    }

    fn solve_into<O: Held<T>>(
        &self,
        plan: &mut Plan<T>,
        input: &[impl Number<T>],
    ) -> Result<Vec<Complex<T>>> {
        let mut output = zeros::<O>(&self.geometry.output_shape())?;
        match self.geometry.transform {
            Transform::Type2(_) => plan.type2_mixed(input.into(), (&mut output).into()),
            _ => plan.type1_mixed(input.into(), (&mut output).into()),
        }?;
        Ok(O::hold(output)?)
    }
}

impl<T: Float> Operator<T> {
    /// Type 3's output is complex.
    pub fn execute<I: Held<T>, O: Held<T>>(
        &mut self,
        input: View<I>,
        output: ViewMut<O>,
    ) -> rustnufft::Result<()> {
        match self {
            Self::Type1(plan) => plan.type1_mixed(input, output),
            Self::Type2(plan) => plan.type2_mixed(input, output),
            Self::Type3(plan) => {
                plan.forward_mixed(input, O::complex(output).expect("type 3 has no real output"))
            }
        }
    }

    pub fn time_stages<I: Held<T>, O: Held<T>>(
        &mut self,
        input: View<I>,
        output: ViewMut<O>,
    ) -> rustnufft::Result<StageTimes> {
        match self {
            Self::Type1(plan) => plan.time_stages(|plan| plan.type1_mixed(input, output)),
            Self::Type2(plan) => plan.time_stages(|plan| plan.type2_mixed(input, output)),
            Self::Type3(plan) => plan.time_stages(|plan| {
                plan.forward_mixed(input, O::complex(output).expect("type 3 has no real output"))
            }),
        }
    }

    pub fn info(&self) -> PlanInfo {
        match self {
            Self::Type1(plan) | Self::Type2(plan) => plan.info(),
            Self::Type3(plan) => plan.info(),
        }
    }
}
