//! Random problems, the same on every run.

use std::f64::consts::{PI, TAU};

use anyhow::Result;
use clap::ValueEnum;
use fastrand::Rng;
use rustnufft::Complex64;

use crate::files::Cloud;
use crate::geometry::{Geometry, Transform};
use crate::held::RealSides;
use crate::memory::zeros;
use crate::options::{Conventions, Kind, Shape};
use crate::precision::{Float, narrow};
use crate::problem::Problem;

const SPOKE: usize = 500;

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum Layout {
    #[default]
    Uniform,
    /// Spokes of 500 points through the origin
    Radial,
    /// Normal, with a deviation of π/6
    Gaussian,
    /// All within a few cells
    Clump,
}

/// Type 3 gets as many targets as points, over the range of the modes.
pub fn geometry(kind: Kind, modes: &Shape, cloud: Cloud, batch: usize) -> Result<Geometry> {
    let transform = match kind {
        Kind::Type1 => Transform::Type1(modes.clone()),
        Kind::Type2 => Transform::Type2(modes.clone()),
        Kind::Type3 => {
            let mut targets = Layout::Uniform.cloud(modes, cloud.count(), 2)?;
            for (axis, &count) in targets.axes.iter_mut().zip(&modes.0) {
                axis.iter_mut().for_each(|s| *s *= count as f64 / TAU);
            }
            Transform::Type3(targets)
        }
    };
    Ok(Geometry { transform, cloud, batch: vec![batch], conventions: Conventions::DEFAULT })
}

/// The values are the same in both precisions, so one direct sum serves for both.
pub fn problem<T: Float>(geometry: &Geometry, real: RealSides) -> Result<Problem<'_, T>> {
    let mut input = zeros(&geometry.input_shape())?;
    let mut random = Rng::with_seed(3);
    let mut part = || f64::from(2.0 * random.f32() - 1.0);
    input.fill_with(|| narrow(Complex64::new(part(), if real.input { 0.0 } else { part() })));
    Ok(Problem::new(geometry, input, real))
}

impl Layout {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn points(self, modes: &Shape, count: usize) -> Result<Cloud> {
        self.cloud(modes, count, 1)
    }

    fn cloud(self, Shape(modes): &Shape, points: usize, seed: u64) -> Result<Cloud> {
        let random = &mut Rng::with_seed(seed);
        let mut axes = modes.iter().map(|_| zeros(&[points])).collect::<Result<Vec<Vec<f64>>, _>>()?;
        let mut direction = Vec::new();
        for point in 0..points {
            if point % SPOKE == 0 {
                direction = modes.iter().map(|_| normal_pair(random).re).collect();
                let length = direction.iter().map(|x| x * x).sum::<f64>().sqrt();
                direction.iter_mut().for_each(|x| *x /= length);
            }
            for ((axis, &modes), along) in axes.iter_mut().zip(modes).zip(&direction) {
                axis[point] = match self {
                    Self::Uniform => TAU * random.f64() - PI,
                    Self::Radial => along * (TAU * (point % SPOKE) as f64 / (SPOKE - 1) as f64 - PI),
                    Self::Gaussian => (normal_pair(random).re * PI / 6.0).clamp(-PI, PI),
                    Self::Clump => random.f64() * 8.0 * PI / modes as f64,
                };
            }
        }
        Ok(Cloud::new(axes))
    }
}

/// Two independent standard normal numbers.
fn normal_pair(random: &mut Rng) -> Complex64 {
    Complex64::from_polar((-2.0 * (1.0 - random.f64()).ln()).sqrt(), TAU * random.f64())
}
