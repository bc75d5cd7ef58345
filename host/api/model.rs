//! The one description from which a plan, a normal operator and a solver are made.

use std::sync::Arc;

use num_complex::Complex;

use super::admit::Call;
use super::mask::{Subset, with_kept};
use super::runner::Runner;
use super::shapes::Axes;
use super::weights::POINT_WEIGHTS;
use super::{
    LeastSquares, NormalOperator, Number, Plan, PlanBuilder, Points, Real, Stop, Terms, View, Weights,
};
use crate::backend::{Array, Executor, Numbers};
use crate::error::{Error, Result};
use crate::ops::low_rank::{Encoding, Layout};
use crate::ops::normal::Product;
use crate::ops::weights::{ItemMaps, keep};
use crate::ops::{model, squeeze};
use crate::spec::{Request, Symmetry};

const MAPS: &str = "the array of maps";

/// How modes become values: `E = P A Q`, where `A` is type 2, `Q` is each of the maps in turn, and `P` multiplies each
/// point. It also has the weights `W` with which values are fitted.
///
/// | From | Come |
/// |---|---|
/// | The [settings](PlanBuilder) | The modes, the periods, the real sides, the tolerance and the device |
/// | The [`Points`] | The coordinates, their sets and their mask |
/// | The methods here | The weights, the maps and the terms |
///
/// A model only borrows its arrays. What is made from it keeps copies, and has checked them.
///
/// ```
/// use rustnufft::{Complex64, Model, Plan, Points, Stop, Weights};
///
/// // Forty days of a weekly signal, seen by two instruments. One day is lost.
/// let days: Vec<f64> = (0..40).map(|j| f64::from(j * j) * 0.37).collect();
/// let seen: Vec<bool> = (0..40).map(|j| j != 7).collect();
/// let gains = [[1.0; 4], [0.5; 4]];
/// let settings = Plan::<f64>::builder(&[4]).periods(&[7.0]).tolerance(1e-10);
/// let model = Model::new(&settings, Points::from(&days).mask(&seen)).maps(Weights::real(gains.as_flattened()));
///
/// let (modes, mut found) = ([0.0, 1.0, 2.0, 3.0].map(Complex64::from), [Complex64::ZERO; 4]);
/// let values = model.plan()?.type2_vec(&modes)?; // [instrument][day]
/// let report = model.solver(Stop::default())?.solve(&values, &mut found)?;
/// assert!(report.converged && (found[3] - 3.0).norm() < 1e-7);
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Model<'a, T, V = Complex<T>, M = Complex<T>> {
    pub(super) settings: PlanBuilder<T, V, M>,
    points: Points<'a>,
    point_weights: Weights<'a, T>,
    weights: Option<View<'a, T>>,
    maps: Weights<'a, T>,
    are_stacked: bool,
    items: usize,
    terms: Option<Terms<'a, T>>,
}

impl<'a, T: Real, V: Number<T>, M: Number<T>> Model<'a, T, V, M> {
    /// Type 2 of these settings at these points, with no weights, maps or terms.
    pub fn new(settings: &PlanBuilder<T, V, M>, points: impl Into<Points<'a>>) -> Self {
        Self {
            settings: settings.clone(),
            points: points.into(),
            point_weights: Weights::None,
            weights: None,
            maps: Weights::None,
            are_stacked: false,
            items: 1,
            terms: None,
        }
    }

    /// `P`: one multiplier for each point, such as a phase. Type 1 multiplies by the conjugates.
    pub fn point_weights(self, point_weights: Weights<'a, T>) -> Self {
        Self { point_weights, ..self }
    }

    /// `W`: one weight for each point, finite and not negative, such as a density weight or one over a variance.
    /// By default all are one. A plan has no use for them.
    pub fn weights(self, weights: impl Into<View<'a, T>>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// `Q`: one or more arrays of one multiplier for each mode, `[map][mode]`, such as coil maps. A vector of modes
    /// then has values for each map, `[map][point]`, and type 1 sums over the maps.
    pub fn maps(self, maps: Weights<'a, T>) -> Self {
        Self { maps, are_stacked: false, ..self }
    }

    /// In the place of [`maps`](Self::maps), gives each [stacked](Points::stacked) set maps of its own,
    /// `[map][set][mode]`. That serves a minibatch in which each item has its own trajectory and coils.
    pub fn stacked_maps(self, maps: Weights<'a, T>) -> Self {
        Self { maps, are_stacked: true, ..self }
    }

    /// Gives each of so many items of a minibatch, which share the points, maps of its own. The maps are then
    /// `[item][map][mode]`, and a batch is a whole number of minibatches, `[minibatch][item]`. The default is one.
    pub fn items(self, items: usize) -> Self {
        Self { items, ..self }
    }

    /// Puts the sum over these low-rank terms in the place of `A`.
    pub fn terms(self, terms: Terms<'a, T>) -> Self {
        Self { terms: Some(terms), ..self }
    }

    /// The plan whose type 2 is `E`, and whose type 1 is `Eᴴ`.
    pub fn plan(&self) -> Result<Plan<T, V, M>> {
        let (encoding, runner) = Self { weights: None, ..self.clone() }
            .build(|exec, model| Encoding::new(exec, &model, Layout::new(exec, &model)?))?;
        Ok(Plan::of(&self.settings.request, encoding, runner))
    }

    /// For a builder, which is given its points last.
    pub(super) fn without_points(settings: &PlanBuilder<T, V, M>) -> Self {
        Self::new(settings, &[0f64; 0])
    }

    pub(super) fn at(&self, points: Points<'a>) -> Self {
        Self { points, ..self.clone() }
    }

    /// Checks the arrays, copies them to the device, and has `build` make an operator of them.
    pub(super) fn build<R>(
        &self,
        build: impl FnOnce(&Executor<T>, model::Model<T>) -> Result<R>,
    ) -> Result<(R, Runner<T>)> {
        self.settings.check()?;
        let mut runner = Runner::new(self.settings.chosen_device())?;
        let shape = &self.settings.request.modes;
        let built = runner.with_subset(&self.points, &self.settings.request, |call, exec, subset| {
            let has_stacked_maps = self.are_stacked && !matches!(self.maps, Weights::None);
            let request =
                Request { symmetry: self.symmetry(), has_stacked_maps, ..squeeze::request(&subset.request) };
            let axes = Axes::Modes(shape, request.half_spectrum);
            let selection = subset.selection.clone();
            let maps = self.keep_maps(call, exec, (&request, axes))?;
            let terms = self.terms.map(|terms| terms.keep(call, exec, (subset, axes))).transpose()?;
            let weights =
                self.weights.map(|weights| keep_weights(call, exec, subset, weights)).transpose()?;
            let point_weights =
                self.point_weights.of_points(call, exec, (subset.all(), selection.as_deref()), |kept| {
                    Ok(kept.map(|kept| keep(exec, kept)).transpose()?.map(Arc::new))
                })?;
            subset.points(call, exec, |_, points| {
                squeeze::points(exec, shape, points, |points| {
                    build(
                        exec,
                        model::Model { request, points, selection, weights, point_weights, maps, terms },
                    )
                })
            })
        })?;
        Ok((built, runner))
    }

    /// A real side that meets complex multipliers is no longer real where it meets the grid.
    fn symmetry(&self) -> Symmetry {
        let is_complex = |weights| self.terms.is_some() || matches!(weights, Weights::Complex(_));
        match self.settings.request.symmetry {
            Symmetry::RealValues if is_complex(self.point_weights) => Symmetry::None,
            Symmetry::RealModes if is_complex(self.maps) => Symmetry::None,
            kept => kept,
        }
    }

    fn keep_maps(
        &self,
        call: &mut Call,
        exec: &Executor<T>,
        (request, axes): (&Request, Axes),
    ) -> Result<ItemMaps<T>> {
        if request.has_stacked_maps && self.items != 1 {
            let remedy = "with stacked maps, the sets are the items";
            return Err(Error::invalid("number of items", self.items, remedy));
        }
        self.maps.of_modes(call, exec, (MAPS, request, axes), self.items)
    }
}

/// For real values, give the [`plan`](Model::plan) to [`LeastSquares::over`].
impl<T: Real, M: Number<T>> Model<'_, T, Complex<T>, M> {
    /// `Eᴴ W E`, in the Toeplitz form or as a type 2 and a type 1, whichever the cost model finds faster.
    pub fn normal_operator(&self) -> Result<NormalOperator<T, M>> {
        NormalOperator::of(self, Product::fastest)
    }

    /// The solver for the modes that minimise `‖√W (E modes - values)‖²`, with any damping that a
    /// [`Problem`](crate::Problem) adds. It serves any number of solves.
    pub fn solver(&self, stop: Stop) -> Result<LeastSquares<T, M>> {
        LeastSquares::of(self, stop.into())
    }
}

fn keep_weights<T: Real>(
    call: &mut Call,
    exec: &Executor<T>,
    subset: &Subset,
    weights: View<T>,
) -> Result<Array<T>> {
    Weights::Real(weights).check_one_per_point(subset.all())?;
    with_kept(
        exec,
        subset.selection.as_deref(),
        Numbers::Real(call.admit(POINT_WEIGHTS, weights)?),
        |weights| {
            let kept = exec.queue.duplicate(weights.reals())?;
            match exec.bounds(kept.source(), 1, 0.0)?[0].first_invalid {
                Some(index) => Err(Error::InvalidWeight {
                    name: POINT_WEIGHTS,
                    index,
                    requirement: "finite, and zero or more",
                }),
                None => Ok(kept),
            }
        },
    )
}

/// Gives a builder with a field `model` some of that one's setters.
macro_rules! model_setters {
    ($($name:ident($type:ty)),*) => {$(
        #[doc = concat!("See [`Model::", stringify!($name), "`](crate::Model::", stringify!($name), ").")]
        pub fn $name(mut self, $name: $type) -> Self {
            self.model = self.model.$name($name);
            self
        }
    )*};
}
pub(super) use model_setters;
