//! Where points lie.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;

use super::random_stream;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Uniform,
    /// Spokes through the origin, from -π to π.
    Radial,
    Gaussian,
    /// A few cells hold every point.
    Clump,
    /// Nodes of the modes' own grid, so that many points can share one offset in their cells.
    Lattice,
    /// The same coordinate on every axis.
    Diagonal,
}

impl Layout {
    pub const ALL: [Self; 6] =
        [Self::Uniform, Self::Radial, Self::Gaussian, Self::Clump, Self::Lattice, Self::Diagonal];

    pub fn axes(self, shape: &[usize], count: usize, seed: u64) -> Vec<Vec<f64>> {
        const SPOKE: usize = 50;
        let mut random = random_stream(seed);
        let normal =
            |random: &mut Rng| (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
        let mut axes = vec![Vec::with_capacity(count); shape.len()];
        let mut direction = Vec::new();
        for point in 0..count {
            if self == Self::Radial && point % SPOKE == 0 {
                direction = (0..shape.len().max(2)).map(|_| normal(&mut random)).collect();
            }
            let length = direction.iter().map(|x| x * x).sum::<f64>().sqrt();
            let shared = random.f64();
            for (index, (axis, &modes)) in axes.iter_mut().zip(shape).enumerate() {
                axis.push(match self {
                    Self::Uniform => TAU * random.f64() - PI,
                    Self::Radial => {
                        direction[index] / length * (TAU * (point % SPOKE) as f64 / (SPOKE - 1) as f64 - PI)
                    }
                    Self::Gaussian => (normal(&mut random) * PI / 6.0).clamp(-PI, PI),
                    Self::Clump => random.f64() * 8.0 * PI / modes as f64,
                    Self::Lattice => TAU * random.usize(..modes) as f64 / modes as f64 - PI,
                    Self::Diagonal => TAU * shared - PI,
                });
            }
        }
        axes
    }

    /// About how many independent numbers fix a transform of this shape, however many points it has.
    pub fn freedom(self, shape: &[usize]) -> usize {
        match self {
            Self::Uniform | Self::Lattice => shape.iter().product(),
            Self::Radial | Self::Gaussian => shape.iter().map(|modes| modes.div_ceil(3)).product(),
            Self::Clump => shape.iter().map(|&modes| modes.min(4)).product(),
            Self::Diagonal => shape.iter().sum(),
        }
    }
}
