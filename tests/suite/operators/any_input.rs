//! Seeded nonsense: whatever an operator accepts must also run, and give finite numbers or an error.

use proptest::collection::vec;
use proptest::prelude::*;
use rustnufft::{
    DensityCompensation, Error, LeastSquares, NormalOperator, Plan, Points, Result, Spreader, Type3Plan,
};

use super::*;
use crate::properties::{for_all, is_plain_shape, number, size};

in_both_precisions!(no_input_panics);

const MEMORY_LIMIT: usize = 1 << 24;

#[derive(Clone, Debug)]
struct Input {
    shape: Vec<usize>,
    tolerance: f64,
    max_batch: usize,
    coordinates: Vec<f64>,
    /// Weights, and type 3's targets.
    others: Vec<f64>,
    damping: f64,
    batch: usize,
}

impl Input {
    fn any() -> impl Strategy<Value = Self> {
        let shape = prop_oneof![8 => vec(size(), 1..4), 1 => vec(size(), 0..5)];
        let points = vec((number(-9.0..9.0), number(0.0..9.0)), 0..5);
        (shape, number(1e-4..1.0), size(), points, number(0.0..1.0), 0..3usize).prop_map(
            |(shape, tolerance, max_batch, points, damping, batch)| {
                let (coordinates, others) = points.into_iter().unzip();
                Self { shape, tolerance, max_batch, coordinates, others, damping, batch }
            },
        )
    }

    /// Whether every operator must accept it, but for a spreader whose grid is narrower than its kernel.
    fn is_plain(&self) -> bool {
        let are_usual = |numbers: &[f64], least| numbers.iter().all(|number| (least..9.0).contains(number));
        let settings =
            (1e-4..1.0).contains(&self.tolerance) && (0.0..1.0).contains(&self.damping) && self.max_batch > 0;
        let arrays = are_usual(&self.coordinates, -9.0) && are_usual(&self.others, 0.0);
        is_plain_shape(&self.shape) && settings && arrays && self.batch > 0
    }

    fn points<'a>(&self, axis: &'a Vec<f64>) -> Points<'a> {
        Points::from_axes(vec![axis; self.shape.len()])
    }

    fn values<T: Float>(&self) -> Vec<Complex<T>> {
        noise(self.batch * self.coordinates.len(), 1)
    }

    /// Only for a shape that an operator has accepted.
    fn modes<T: Float>(&self) -> Vec<Complex<T>> {
        noise(self.batch * self.shape.iter().product::<usize>(), 2)
    }

    fn type3<T: Float>(&self) -> Result<Vec<Complex<T>>> {
        let builder = Type3Plan::builder(self.shape.len()).device(&device()).tolerance(self.tolerance);
        let builder = builder.max_batch(self.max_batch).memory_limit(MEMORY_LIMIT);
        let mut plan = builder.build(self.points(&self.coordinates), self.points(&self.others))?;
        let mut output = poison(self.batch * self.others.len());
        plan.forward(&self.values(), &mut output).map(|()| output)
    }

    fn spread<T: Float>(&self) -> Result<Vec<Complex<T>>> {
        let builder = Spreader::builder(&self.shape).device(&device()).tolerance(self.tolerance);
        let mut spreader =
            builder.max_batch(self.max_batch).centered(true).build(self.points(&self.coordinates))?;
        let mut grid = poison(self.modes::<T>().len());
        spreader.spread(&self.values(), &mut grid).map(|()| grid)
    }

    fn density<T: Float>(&self) -> Result<Vec<Complex<T>>> {
        let mut weights = vec![T::narrow(f64::NAN); self.coordinates.len()];
        let settings = DensityCompensation::new(&self.shape).device(&device()).iterations(self.batch);
        settings.compute(self.points(&self.coordinates), &mut weights)?;
        Ok(weights.into_iter().map(|weight| Complex::new(weight, weight)).collect())
    }

    fn settings<T: Float>(&self) -> rustnufft::PlanBuilder<T> {
        let settings = Plan::builder(&self.shape).device(&device()).tolerance(self.tolerance);
        settings.max_batch(self.max_batch).memory_limit(MEMORY_LIMIT)
    }

    fn normal<T: Float>(&self) -> Result<Vec<Complex<T>>> {
        let mut normal = NormalOperator::builder(&self.settings()).build(self.points(&self.coordinates))?;
        let mut output = poison(self.modes::<T>().len());
        normal.apply(&self.modes(), &mut output).map(|()| output)
    }

    fn invert<T: Float>(&self) -> Result<Vec<Complex<T>>> {
        let weights: Vec<_> = self.others.iter().map(|&weight| T::narrow(weight)).collect();
        let builder = LeastSquares::builder(&self.settings()).weights(&weights).damping(self.damping);
        let mut solver = builder.max_iterations(2).build(self.points(&self.coordinates))?;
        let mut modes = poison(self.modes::<T>().len());
        solver.solve(&self.values(), &mut modes).map(|_| modes)
    }
}

fn no_input_panics<T: Float>() {
    let operators = [Input::type3::<T>, Input::spread, Input::density, Input::normal, Input::invert];
    let cases = scaled(500, 25);
    let plain = std::cell::Cell::new(0);
    for_all(cases, Input::any(), |input| {
        plain.set(plain.get() + u32::from(input.is_plain()));
        for (index, operator) in operators.iter().enumerate() {
            match operator(&input) {
                Ok(output) => {
                    assert!(widen(&output).iter().all(|z| z.is_finite()), "operator {index} gave {output:?}")
                }
                Err(Error::InvalidArgument { name: "grid", .. })
                    if input.shape.iter().any(|&len| len < 7) => {}
                Err(error) => assert!(!input.is_plain(), "operator {index}: {error}"),
            }
        }
    });
    assert!(plain.get() >= cases / 10, "only {plain:?} were plainly valid");
}
