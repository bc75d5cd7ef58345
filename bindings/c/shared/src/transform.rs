//! The three rustnufft operators that a C plan can stand for.

use rustnufft::{
    Complex, Plan, PlanBuilder, Points, Real, Result, Spreader, SpreaderBuilder, Type3Plan, Type3PlanBuilder,
    View, ViewMut,
};

use crate::settings::{Operation, Settings};

#[allow(clippy::large_enum_variant, reason = "a C plan is boxed as a whole")]
pub enum Transform<T> {
    Uniform(Plan<T>),
    Spread(Spreader<T>),
    Type3(Type3Plan<T>),
}

/// Applies the settings that every builder has.
macro_rules! configure {
    ($builder:expr, $settings:ident) => {{
        let builder =
            $builder.device(&$settings.device).tolerance($settings.tolerance).max_batch($settings.max_batch);
        match $settings.upsampling {
            Some(factor) => builder.upsampling(factor),
            None => builder,
        }
    }};
}

impl<T: Real> Transform<T> {
    /// Finds what is wrong with the settings before there are points.
    pub fn check(settings: &Settings) -> Result<()> {
        match settings.operation {
            Operation::Uniform => Self::uniform(settings).estimate(0).map(drop),
            Operation::Spread => Self::spreader(settings).kernel().map(drop),
            Operation::Type3 => Self::type3(settings).check(),
        }
    }

    /// Only type 3 reads `targets`.
    pub fn new(settings: &Settings, points: &Points, targets: &Points) -> Result<Self> {
        match settings.operation {
            Operation::Uniform => Self::uniform(settings).build(points).map(Self::Uniform),
            Operation::Spread => Self::spreader(settings).build(points).map(Self::Spread),
            Operation::Type3 => Self::type3(settings).build(points, targets).map(Self::Type3),
        }
    }

    pub fn set_points(&mut self, points: &Points, targets: &Points) -> Result<()> {
        match self {
            Self::Uniform(plan) => plan.set_points(points),
            Self::Spread(spreader) => spreader.set_points(points),
            Self::Type3(plan) => plan.set_points(points, targets),
        }
    }

    /// From C's array `c` to its array `f`.
    pub fn read_points(&mut self, values: View<Complex<T>>, output: ViewMut<Complex<T>>) -> Result<()> {
        match self {
            Self::Uniform(plan) => plan.type1(values, output),
            Self::Spread(spreader) => spreader.spread(values, output),
            Self::Type3(plan) => plan.forward(values, output),
        }
    }

    /// The adjoint of [`Self::read_points`].
    pub fn write_points(&mut self, input: View<Complex<T>>, values: ViewMut<Complex<T>>) -> Result<()> {
        match self {
            Self::Uniform(plan) => plan.type2(input, values),
            Self::Spread(spreader) => spreader.interpolate(input, values),
            Self::Type3(plan) => plan.adjoint(input, values),
        }
    }

    pub fn describe(&self) -> String {
        let (info, device) = match self {
            Self::Uniform(plan) => (plan.info(), plan.device()),
            Self::Type3(plan) => (plan.info(), plan.device()),
            Self::Spread(spreader) => {
                return format!(
                    "spreading only, on {}: width {}",
                    spreader.device(),
                    spreader.kernel().width()
                );
            }
        };
        format!("{info}, {} at once ({})", info.vectors_in_flight, device.description())
    }

    fn uniform(settings: &Settings) -> PlanBuilder<T> {
        // A plan with no modes is never executed, but still checks its points.
        let modes: Vec<_> = settings.modes.iter().map(|&count| count.max(1)).collect();
        configure!(Plan::builder(&modes), settings).sign(settings.sign).order(settings.order)
    }

    fn spreader(settings: &Settings) -> SpreaderBuilder<T> {
        configure!(Spreader::builder(&settings.modes), settings).centered(true)
    }

    fn type3(settings: &Settings) -> Type3PlanBuilder<T> {
        configure!(Type3Plan::builder(settings.dimensions), settings).sign(settings.sign)
    }
}
