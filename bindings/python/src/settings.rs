//! What a plan is asked for.

use std::ops::Deref;

use pyo3::prelude::*;
use rustnufft::{
    Arithmetic, Device, ModeOrder, Plan, PlanBuilder, Real, Sign, Spreader, SpreaderBuilder, Type3Plan,
    Type3PlanBuilder, WideField, WideFieldBuilder,
};

use crate::error::Result;

/// The fields of the Python half's `Settings`.
#[derive(Clone, Debug, PartialEq, FromPyObject)]
pub struct Given {
    /// The shape of the modes, or `None` for type 3.
    pub shape: Option<Vec<usize>>,
    pub double: bool,
    pub tol: f64,
    /// The sign of the exponent in type 1 or type 3.
    pub sign: i64,
    pub fft_order: bool,
    pub upsampling: Option<f64>,
    pub deterministic: bool,
    pub max_batch: Option<usize>,
    pub memory_limit: Option<usize>,
    pub gpu: Option<usize>,
    pub threads: Option<usize>,
    /// Whether the last axis's frequencies start at zero.
    pub half: bool,
    pub periods: Option<Vec<f64>>,
}

/// What the caller has given, with the precision and the tolerance of the arithmetic.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub given: Given,
    /// The tolerance that the caller has named.
    pub stated: f64,
}

impl Deref for Settings {
    type Target = Given;

    fn deref(&self) -> &Given {
        &self.given
    }
}

impl<'a, 'py> FromPyObject<'a, 'py> for Settings {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self::new(object.extract()?)?)
    }
}

/// The builders have these methods alike, but share no trait.
macro_rules! configure {
    ($builder:expr, $settings:ident, $device:ident) => {{
        let builder =
            $builder.tolerance($settings.tol).deterministic($settings.deterministic).device($device);
        let builder = match $settings.max_batch {
            Some(vectors) => builder.max_batch(vectors),
            None => builder,
        };
        match $settings.upsampling {
            Some(factor) => builder.upsampling(factor),
            None => builder,
        }
    }};
}

impl Settings {
    pub fn new(mut given: Given) -> Result<Self> {
        let stated = given.tol;
        if !given.double {
            Arithmetic { is_double: given.double, tolerance: given.tol, .. } =
                Arithmetic::for_single(stated)?;
        }
        Ok(Self { given, stated })
    }

    pub fn modes(&self) -> &[usize] {
        self.shape.as_deref().unwrap_or_default()
    }

    pub fn periods(&self) -> &[f64] {
        self.periods.as_deref().unwrap_or_default()
    }

    pub fn plan<T: Real>(&self, device: &Device) -> PlanBuilder<T> {
        let order = if self.fft_order { ModeOrder::Fft } else { ModeOrder::Centered };
        let mut modes = self.modes().to_vec();
        if let Some(stored) = modes.last_mut().filter(|stored| self.half && **stored > 1) {
            *stored = (*stored - 1).saturating_mul(2);
        }
        let builder = if self.half { Plan::builder(&modes).half_spectrum() } else { Plan::builder(&modes) };
        configure!(
            builder.periods(self.periods()).order(order).sign(self.sign()).memory_limit(self.limit()),
            self,
            device
        )
    }

    pub fn type3<T: Real>(&self, dimensions: usize, device: &Device) -> Type3PlanBuilder<T> {
        configure!(Type3Plan::builder(dimensions).sign(self.sign()).memory_limit(self.limit()), self, device)
    }

    pub fn spreader<T: Real>(&self, device: &Device) -> SpreaderBuilder<T> {
        configure!(
            Spreader::builder(self.modes()).periods(self.periods()).centered(!self.fft_order),
            self,
            device
        )
    }

    pub fn wide_field<'a, T: Real>(
        &self,
        shape: [usize; 2],
        pixel: [f64; 2],
        device: &Device,
    ) -> WideFieldBuilder<'a, T> {
        let builder =
            WideField::builder(shape, pixel).tolerance(self.tol).memory_limit(self.limit()).device(device);
        self.upsampling
            .into_iter()
            .fold(builder.deterministic(self.deterministic), WideFieldBuilder::upsampling)
    }

    fn sign(&self) -> Sign {
        if self.sign > 0 { Sign::Positive } else { Sign::Negative }
    }

    fn limit(&self) -> usize {
        self.memory_limit.unwrap_or(usize::MAX)
    }
}
