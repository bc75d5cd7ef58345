//! The weights and maps that the normal operator and least squares have in common.

use crate::api::workbench::{Array, Workbench};
use crate::api::{PlanBuilder, Points, Real, View, Weights};
use crate::engine::{Coordinates, Multipliers};
use crate::error::{Error, Result};
use crate::spec::Request;

#[derive(Clone, Debug)]
pub struct Weighting<'a, T> {
    pub settings: PlanBuilder<T>,
    pub weights: Option<View<'a, T>>,
    pub maps: Weights<'a, T>,
}

/// All of it checked, but for the finiteness of the points and the maps.
pub struct Model<'a, T> {
    pub bench: Workbench<T>,
    pub request: Request,
    pub points: Coordinates<'a>,
    pub weights: Option<Array<T>>,
    pub maps: Option<Multipliers<'a, T>>,
    /// How many arrays `maps` holds, or one.
    pub map_count: usize,
}

impl<T: Real> Weighting<'_, T> {
    pub fn new(settings: &PlanBuilder<T>) -> Self {
        Self { settings: settings.clone(), weights: None, maps: Weights::None }
    }

    pub fn build<R>(&self, given: &Points, build: impl FnOnce(Model<T>) -> Result<R>) -> Result<R> {
        self.settings.check()?;
        let device = self.settings.chosen_device();
        let bench = Workbench::new(&device)?;
        let points = given.admit(&device, self.settings.request.modes.len())?;
        let request = self.settings.request.for_points(&points.set_bounds);
        let map_count = self.maps.count_maps(&request.modes)?;
        let weights = self.weights.map(|weights| keep(&bench, weights, request.points)).transpose()?;
        let built =
            build(Model { bench, request, points, weights, maps: self.maps.admit(&device)?, map_count })?;
        given.release(&device).and(device.release(self.maps.owner())).map(|()| built)
    }
}

fn keep<T: Real>(bench: &Workbench<T>, weights: View<T>, points: usize) -> Result<Array<T>> {
    Weights::Real(weights).check_one_per_point(points)?;
    let kept = bench.duplicate(bench.device.admit("the array of weights", weights)?)?;
    bench.device.release(weights.owner)?;
    match bench.bounds::<T, _>(kept.source(), [1, points], 0.0)?[0].first_invalid {
        Some(index) => Err(Error::InvalidWeight { index, requirement: "finite, and zero or more" }),
        None => Ok(kept),
    }
}

/// The setters of a builder with a field `weighting`.
macro_rules! weighting_setters {
    () => {
        /// `W`: one weight for each point, finite and not negative, such as a density weight or one over
        /// a variance. By default all are one.
        pub fn weights(mut self, weights: impl Into<$crate::View<'a, T>>) -> Self {
            self.weighting.weights = Some(weights.into());
            self
        }

        /// `Q`: one or more arrays of one multiplier for each mode, such as coil maps, as in
        /// [`Plan::set_mode_weights`](crate::Plan::set_mode_weights). By default there are none.
        pub fn maps(mut self, maps: $crate::Weights<'a, T>) -> Self {
            self.weighting.maps = maps;
            self
        }
    };
}
pub(super) use weighting_setters;
