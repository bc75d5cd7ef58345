//! The operator that a plan should be, and its exact action.

use std::fmt;

use rustnufft::{Complex64, ModeOrder, Plan, PlanBuilder, Points, Sign, Weights};
use rustnufft_oracle::{DirectSum, type3_at};

use super::{Float, Layout, device, narrow, noise, widen};

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub shape: Vec<usize>,
    pub axes: Vec<Vec<f64>>,
    pub sets: Vec<usize>,
    pub sign: Sign,
    pub order: ModeOrder,
    pub point_weights: Multipliers,
    pub mode_weights: Multipliers,
    /// Whether one draw of random data has enough independent outputs to be judged alone.
    pub is_rich: bool,
}

/// Weights that both precisions hold exactly. With no imaginary parts, they are handed over as real.
#[derive(Clone, Default)]
pub struct Multipliers(Option<Vec<Complex64>>);

impl Multipliers {
    /// Random weights of mean square 1.
    pub fn random(len: usize, is_complex: bool, seed: u64) -> Self {
        let real = |z: &Complex64| f32::round_trip(z.re * 2f64.sqrt()).into();
        let weights = widen(&noise::<f32>(len, seed));
        Self(Some(if is_complex { weights } else { weights.iter().map(real).collect() }))
    }

    pub fn hand_over<T: Float>(&self, set: impl FnOnce(Weights<T>) -> rustnufft::Result<()>) {
        match self.0.as_deref().map(narrow::<T>) {
            None => set(Weights::None),
            Some(weights) if weights.iter().any(|z| z.im != T::default()) => set(Weights::complex(&weights)),
            Some(weights) => set(Weights::real(&weights.iter().map(|z| z.re).collect::<Vec<_>>())),
        }
        .unwrap();
    }

    fn at(&self, index: usize) -> Complex64 {
        self.0.as_ref().map_or(Complex64::ONE, |weights| weights[index])
    }
}

impl Case {
    pub fn new(shape: &[usize], points: usize, layout: Layout) -> Self {
        Self::seeded(shape, points, layout, 1)
    }

    pub fn seeded(shape: &[usize], points: usize, layout: Layout, seed: u64) -> Self {
        let case = Self::at(&format!("{layout:?}"), shape, layout.axes(shape, points, seed));
        Self { is_rich: layout.freedom(shape).min(points) >= 200, ..case }
    }

    pub fn at(name: &str, shape: &[usize], axes: Vec<Vec<f64>>) -> Self {
        Self {
            name: name.into(),
            shape: shape.to_vec(),
            sets: vec![axes[0].len()],
            axes,
            sign: Sign::Positive,
            order: ModeOrder::Centered,
            point_weights: Multipliers::default(),
            mode_weights: Multipliers::default(),
            is_rich: false,
        }
    }

    /// This case, with the coordinates rounded to this precision.
    pub fn rounded<C: Float>(mut self) -> Self {
        self.axes.iter_mut().flatten().for_each(|x| *x = C::round_trip(*x));
        self
    }

    pub fn points(&self) -> usize {
        self.axes[0].len()
    }

    pub fn modes(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn maps(&self) -> usize {
        self.mode_weights.0.as_ref().map_or(1, |weights| weights.len() / self.modes())
    }

    /// The lengths of the values and of the modes, for one vector of modes.
    pub fn lengths(&self) -> (usize, usize) {
        (self.maps() * self.points(), self.sets.len() * self.modes())
    }

    pub fn builder<T: Float>(&self, tolerance: f64) -> PlanBuilder<T> {
        Plan::builder(&self.shape).device(&device()).tolerance(tolerance).sign(self.sign).order(self.order)
    }

    /// Hands the points over in `f32` where that loses nothing.
    pub fn with_points<R>(&self, take: impl FnOnce(Points) -> R) -> R {
        if self.axes.iter().flatten().all(|&x| f32::round_trip(x) == x) {
            take(Points::from_axes(&self.axes_as::<f32>()).stacked(&self.sets))
        } else {
            take(Points::from_axes(&self.axes).stacked(&self.sets))
        }
    }

    pub fn axes_as<C: Float>(&self) -> Vec<Vec<C>> {
        self.axes.iter().map(|axis| axis.iter().map(|&x| C::narrow(x)).collect()).collect()
    }

    #[track_caller]
    pub fn plan<T: Float>(&self, builder: PlanBuilder<T>) -> Plan<T> {
        let plan = self.with_points(|points| builder.build(points));
        let mut plan = plan.unwrap_or_else(|error| panic!("{self}: {error}, from {builder:?}"));
        self.point_weights.hand_over(|weights| plan.set_point_weights(weights));
        self.mode_weights.hand_over(|weights| plan.set_mode_weights(weights));
        plan
    }

    /// For each set, its first point and its direct sum.
    fn sums(&self) -> Vec<(usize, DirectSum)> {
        let sign = if self.sign == Sign::Positive { 1 } else { -1 };
        let mut end = 0;
        let sum = |&length: &usize| {
            end += length;
            let axes: Vec<_> = self.axes.iter().map(|axis| &axis[end - length..end]).collect();
            (end - length, DirectSum::new(&axes, &self.shape, sign).fft_order(self.order == ModeOrder::Fft))
        };
        self.sets.iter().map(sum).collect()
    }

    /// Type 1 for one vector of modes, at these ascending indices.
    pub fn exact_type1(&self, values: &[Complex64], indices: &[usize]) -> Vec<Complex64> {
        let modes = self.modes();
        let mut result = vec![Complex64::ZERO; indices.len()];
        for (set, (first, sum)) in self.sums().into_iter().enumerate() {
            let own = span(indices, set * modes, modes);
            for map in 0..self.maps() {
                let weighted = |j| values[map * self.points() + j] * self.point_weights.at(j).conj();
                let values: Vec<_> = (first..first + self.sets[set]).map(weighted).collect();
                let whole = (own.len() == modes).then(|| sum.type1(&values));
                for (slot, mode) in own.clone().map(|slot| (slot, indices[slot] % modes)) {
                    let plain =
                        whole.as_ref().map_or_else(|| sum.type1_at(&values, mode), |whole| whole[mode]);
                    result[slot] += plain * self.mode_weights.at(map * modes + mode).conj();
                }
            }
        }
        result
    }

    /// Type 2 of one mode alone, for a case in the default order with one set and no weights.
    pub fn column(&self, mode: usize) -> Vec<Complex64> {
        let frequency = |axis: usize| {
            let place = mode / self.shape[axis + 1..].iter().product::<usize>() % self.shape[axis];
            [place as f64 - (self.shape[axis] / 2) as f64]
        };
        let frequencies: Vec<_> = (0..self.shape.len()).map(frequency).collect();
        let at = |point: usize| {
            let place: Vec<_> = self.axes.iter().map(|axis| axis[point]).collect();
            type3_at(
                &frequencies,
                &[Complex64::ONE],
                &place,
                if self.sign == Sign::Positive { -1 } else { 1 },
            )
        };
        (0..self.points()).map(at).collect()
    }

    /// Type 2 of one vector of modes, at these ascending indices.
    pub fn exact_type2(&self, input: &[Complex64], indices: &[usize]) -> Vec<Complex64> {
        let modes = self.modes();
        let mut result = vec![Complex64::ZERO; indices.len()];
        for (set, (first, sum)) in self.sums().into_iter().enumerate() {
            for map in 0..self.maps() {
                let weighted = |mode| input[set * modes + mode] * self.mode_weights.at(map * modes + mode);
                let input: Vec<_> = (0..modes).map(weighted).collect();
                for slot in span(indices, map * self.points() + first, self.sets[set]) {
                    let point = indices[slot] % self.points();
                    result[slot] = sum.type2_at(&input, point - first) * self.point_weights.at(point);
                }
            }
        }
        result
    }
}

/// The index of the mode that is so many steps from the first corner along every axis.
pub fn diagonal_mode(shape: &[usize], steps: usize) -> usize {
    shape.iter().fold(0, |index, len| index * len + steps)
}

/// The positions of the indices in `first..first + len`.
fn span(ascending: &[usize], first: usize, len: usize) -> std::ops::Range<usize> {
    ascending.partition_point(|&index| index < first)..ascending.partition_point(|&index| index < first + len)
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, shape, sign, order, .. } = self;
        let points = self.points();
        let sets = self.sets.len();
        let maps = self.maps();
        write!(formatter, "{name}, {shape:?}, {points} points, {sets} sets, {maps} maps, {sign:?}, {order:?}")
    }
}
