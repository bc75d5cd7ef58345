//! Random problems, the same on every run.

use std::f64::consts::{PI, TAU};

use anyhow::Result;
use clap::{Args, ValueEnum};
use fastrand::Rng;
use rustnufft::Complex64;

use crate::files::Cloud;
use crate::options::{self, Conventions, Kind, Shape};
use crate::precision::{Float, Precision, narrow, zeros};
use crate::problem::Problem;

const SPOKE: usize = 500;

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Random data")]
pub struct Recipe {
    /// Where the points lie [default: uniform]
    #[arg(long, value_enum)]
    layout: Option<Layout>,

    /// [default: f32, or f64 for a tolerance below 1e-6]
    #[arg(long, value_enum)]
    precision: Option<Precision>,

    /// Vectors in each transform [default: 1]
    #[arg(long, value_name = "N", value_parser = options::count)]
    batch: Option<usize>,
}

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

impl Recipe {
    pub const DEFAULT: Self = Self { layout: None, precision: None, batch: None };

    pub fn is_given(self) -> bool {
        self.layout.is_some() || self.precision.is_some() || self.batch.is_some()
    }

    pub fn layout_name(self) -> String {
        format!("{:?}", self.layout.unwrap_or_default()).to_lowercase()
    }

    pub fn precision(self, tolerance: f64) -> Precision {
        self.precision.unwrap_or(if tolerance < 1e-6 { Precision::F64 } else { Precision::F32 })
    }

    pub fn problem<T: Float>(self, kind: Kind, modes: &Shape, points: usize) -> Result<Problem<T>> {
        let mut random = Rng::with_seed(1);
        let cloud =
            Cloud { axes: self.layout.unwrap_or_default().axes(&modes.0, points, &mut random)?, path: None };
        let batch = vec![self.batch.unwrap_or(1)];
        let mut input = zeros(
            &[&batch[..], if kind == Kind::Type1 { std::slice::from_ref(&points) } else { &modes.0 }]
                .concat(),
        )?;
        input.fill_with(|| narrow(normal_pair(&mut random)));
        Ok(Problem { kind, cloud, modes: modes.clone(), batch, input, conventions: Conventions::DEFAULT })
    }
}

impl Layout {
    fn axes(self, modes: &[usize], points: usize, random: &mut Rng) -> Result<Vec<Vec<f64>>> {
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
        Ok(axes)
    }
}

/// Two independent standard normal numbers.
fn normal_pair(random: &mut Rng) -> Complex64 {
    Complex64::from_polar((-2.0 * (1.0 - random.f64()).ln()).sqrt(), TAU * random.f64())
}
