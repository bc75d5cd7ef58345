//! Arrays of coordinates, whichever way round they are stored.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rustnufft::{Error, Points};

use super::Array;
use crate::precision::Float;

/// Points, one array for each axis. `f64` holds every supported type of coordinate exactly.
pub struct Cloud {
    pub axes: Vec<Vec<f64>>,
    pub path: Option<PathBuf>,
}

impl Cloud {
    /// Reads (M, d), (M,) or (d, M): the first of them whose `fits(M, d)` holds. `needed` says what would.
    pub fn read(array: &Array, fits: impl Fn(usize, usize) -> bool, needed: &str) -> Result<Self> {
        let fits = |count, dimensions| (1..=3).contains(&dimensions) && fits(count, dimensions);
        let (count, dimensions, point_step, axis_step) = match array.shape[..] {
            [count] if fits(count, 1) => (count, 1, 1, 0),
            [count, dimensions] if fits(count, dimensions) => (count, dimensions, dimensions, 1),
            [dimensions, count] if fits(count, dimensions) => (count, dimensions, 1, count),
            _ => bail!("{array} does not fit: {needed}"),
        };
        let flat = array.real::<f64>()?;
        let axis =
            |axis: usize| (0..count).map(|point| flat[point * point_step + axis * axis_step]).collect();
        Ok(Self { axes: (0..dimensions).map(axis).collect(), path: Some(array.path.clone()) })
    }

    pub fn count(&self) -> usize {
        self.axes[0].len()
    }

    pub fn points(&self) -> Points<'_> {
        Points::from_axes(&self.axes)
    }

    /// One real weight for each point.
    pub fn weights<T: Float>(&self, array: &Array) -> Result<Vec<T>> {
        let points = self.count();
        ensure!(
            array.shape == [points],
            "{array} does not fit: the points need weights of shape ({points},)"
        );
        array.real()
    }

    /// Names the file in an error that is its fault.
    pub fn blame(&self, error: Error) -> anyhow::Error {
        match (&self.path, &error) {
            (Some(path), Error::NonFinitePoint { .. }) => {
                anyhow::Error::new(error).context(path.display().to_string())
            }
            _ => error.into(),
        }
    }
}
