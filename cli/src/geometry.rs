//! A transform without its values: the points, the frequencies and the batch.

use anyhow::{Result, ensure};

use crate::files::Cloud;
use crate::options::{Conventions, Kind, Shape};
use crate::shapes::count;

pub enum Transform {
    Type1(Shape),
    Type2(Shape),
    /// A type 3 to these targets.
    Type3(Cloud),
}

pub struct Geometry {
    pub transform: Transform,
    pub cloud: Cloud,
    /// The leading axes of the input and of the output.
    pub batch: Vec<usize>,
    pub conventions: Conventions,
}

impl Geometry {
    pub fn kind(&self) -> Kind {
        match self.transform {
            Transform::Type1(_) => Kind::Type1,
            Transform::Type2(_) => Kind::Type2,
            Transform::Type3(_) => Kind::Type3,
        }
    }

    pub fn vectors(&self) -> usize {
        count(&self.batch)
    }

    pub fn input_shape(&self) -> Vec<usize> {
        match &self.transform {
            Transform::Type2(modes) => [&self.batch[..], &modes.0].concat(),
            Transform::Type1(_) | Transform::Type3(_) => [&self.batch[..], &self.cloud.shape].concat(),
        }
    }

    pub fn output_shape(&self) -> Vec<usize> {
        let own = match &self.transform {
            Transform::Type1(modes) => &modes.0,
            Transform::Type2(_) => &self.cloud.shape,
            Transform::Type3(targets) => &targets.shape,
        };
        [&self.batch[..], own].concat()
    }

    /// The most that reading the coordinates into `f64` has moved a phase. It may take half the tolerance.
    pub fn drift(&self, tolerance: f64) -> Result<f64> {
        let of = |cloud: &Cloud, frequencies: Vec<f64>| {
            let drift: f64 =
                cloud.rounding.iter().zip(frequencies).map(|(dx, frequency)| dx * frequency).sum();
            let remedy = if cloud.remainders.is_empty() {
                "give it in radians, in an .npy file"
            } else {
                "subtract an epoch, such as its first value, so that its integers are below 2^53"
            };
            ensure!(
                drift <= tolerance / 2.0,
                "{} cannot be held in float64: rounding moves phases by up to {drift:.1e}, too much for a \
                 tolerance of {tolerance:e}; {remedy}",
                cloud.file.as_deref().unwrap_or_default()
            );
            Ok(drift)
        };
        match &self.transform {
            Transform::Type1(modes) | Transform::Type2(modes) => {
                of(&self.cloud, modes.0.iter().map(|count| (count / 2) as f64).collect())
            }
            Transform::Type3(targets) => {
                Ok(of(&self.cloud, targets.reaches().collect())?
                    + of(targets, self.cloud.reaches().collect())?)
            }
        }
    }
}
