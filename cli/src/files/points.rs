//! Arrays of coordinates, whichever way round they are stored.

use std::f64::consts::TAU;
use std::ops::Range;

use anyhow::{Result, ensure};
use rustnufft::{Error, Points};

use super::{Array, Selection};
use crate::console::remark;
use crate::text::tuple;

/// One way to read an array as points.
pub struct Arrangement {
    /// The axes that count the points: (M,), or such as (spokes, readout).
    pub shape: Vec<usize>,
    pub dimensions: usize,
    first: usize,
    point_step: usize,
    axis_step: usize,
}

impl Arrangement {
    /// Those of (M,), (…, d) and (d, …) that have one to three dimensions, the usual one first.
    pub fn all(array: &Array) -> Result<Vec<Self>> {
        let way = |shape: &[usize], dimensions, point_step, axis_step| Self {
            shape: shape.to_vec(),
            dimensions,
            first: 0,
            point_step,
            axis_step,
        };
        let (shape, rank) = (&array.shape, array.shape.len());
        let mut ways = match shape[..] {
            [] => Vec::new(),
            [_] => vec![way(shape, 1, 1, 0)],
            // BART fills a flat trajectory up to three coordinates with zeros.
            [.., last @ 1..=3] if array.is_from_bart => {
                let flat = array.real_at(array.all())?;
                let is_used = |&count: &usize| flat.chunks(last).any(|point| point[count - 1] != 0.0);
                let used = (1..=last).rfind(is_used).unwrap_or(1);
                (used..=last).map(|dimensions| way(&shape[..rank - 1], dimensions, last, 1)).collect()
            }
            [first, .., last] => {
                vec![way(&shape[..rank - 1], last, last, 1), way(&shape[1..], first, 1, count(&shape[1..]))]
            }
        };
        ways.retain(|way| (1..=3).contains(&way.dimensions));
        Ok(ways)
    }

    pub fn count(&self) -> usize {
        count(&self.shape)
    }

    /// The leading axes of an array that has an element for each point, in their shape or in a row.
    pub fn batch_of(&self, shape: &[usize]) -> Option<Vec<usize>> {
        shape.strip_suffix(&self.shape[..]).or(shape.strip_suffix(&[count(&self.shape)])).map(<[_]>::to_vec)
    }

    /// The same way for the points in a range, which then count as a row.
    pub fn part(&self, points: &Range<usize>) -> Self {
        Self { shape: vec![points.len()], first: self.first + points.start * self.point_step, ..*self }
    }

    fn axes(&self) -> impl Iterator<Item = Selection> {
        let axis = |axis| Selection {
            first: self.first + axis * self.axis_step,
            step: self.point_step,
            len: self.count(),
        };
        (0..self.dimensions).map(axis)
    }

    /// Says what [`Self::batch_of`] accepts.
    pub fn endings(&self) -> String {
        endings(&self.shape)
    }
}

/// Points, one array for each axis.
pub struct Cloud {
    pub axes: Vec<Vec<f64>>,
    /// What `f64` could not hold of integer coordinates, for each axis; or nothing, if it held them all.
    pub remainders: Vec<Vec<f64>>,
    /// How far a coordinate may lie from the file's, on each axis.
    pub rounding: Vec<f64>,
    pub shape: Vec<usize>,
    pub file: Option<String>,
}

impl Cloud {
    pub fn new(axes: Vec<Vec<f64>>) -> Self {
        let (rounding, shape) = (vec![0.0; axes.len()], vec![axes[0].len()]);
        Self { axes, remainders: Vec::new(), rounding, shape, file: None }
    }

    /// With the coordinates as the file has them.
    pub fn read(array: &Array, way: &Arrangement) -> Result<Self> {
        let mut cloud = Self::new(way.axes().map(|axis| array.real_at(axis)).collect::<Result<_>>()?);
        if array.may_round() {
            let remainders = way.axes().map(|axis| array.remainders_at(axis)).collect::<Result<Vec<_>>>()?;
            cloud.rounding = remainders.iter().map(|axis| reach(axis)).collect();
            if cloud.rounding.iter().any(|&rounding| rounding > 0.0) {
                cloud.remainders = remainders;
            }
        }
        Ok(Self { shape: way.shape.clone(), file: Some(array.name.clone()), ..cloud })
    }

    /// In radians. BART counts cycles over the field of view, so that the band ends at half the modes.
    pub fn read_for_modes(array: &Array, way: &Arrangement, modes: &[usize]) -> Result<Self> {
        let mut cloud = Self::read(array, way)?;
        if array.is_from_bart {
            let is_whole = way.count() * way.point_step == array.all().len;
            if is_whole && modes.iter().any(|&count| count >= 32) && cloud.reaches().all(|reach| reach < 3.2)
            {
                let unit = "in BART's unit, cycles over the field of view, but it looks as if in radians";
                remark!("warning: {} is read {unit}", array.name);
            }
            for ((axis, rounding), &count) in cloud.axes.iter_mut().zip(&mut cloud.rounding).zip(modes) {
                axis.iter_mut().for_each(|x| *x *= TAU / count as f64);
                *rounding = 2.0 * f64::EPSILON * reach(axis);
            }
        }
        Ok(cloud)
    }

    pub fn count(&self) -> usize {
        self.axes[0].len()
    }

    pub fn points(&self) -> Points<'_> {
        Points::from_axes(&self.axes)
    }

    /// The greatest distance from zero on each axis.
    pub fn reaches(&self) -> impl Iterator<Item = f64> {
        self.axes.iter().map(|axis| reach(axis))
    }

    /// One real weight for each point.
    pub fn weights(&self, array: &Array) -> Result<Vec<f64>> {
        check_weights(&self.shape, array)?;
        array.real_at(array.all())
    }

    /// Names the file in an error that is its fault.
    pub fn blame(&self, error: Error) -> anyhow::Error {
        match (&self.file, &error) {
            (Some(file), Error::NonFinitePoint { .. } | Error::NonFiniteTarget { .. }) => {
                anyhow::Error::new(error).context(file.clone())
            }
            _ => error.into(),
        }
    }
}

/// Refuses weights that do not fit points of this shape.
pub fn check_weights(points: &[usize], weights: &Array) -> Result<()> {
    let long_axes = |shape: &[usize]| shape.iter().copied().filter(|&len| len != 1).collect::<Vec<_>>();
    let fits = |shape: &[usize]| long_axes(shape) == long_axes(&weights.shape);
    ensure!(
        fits(points) || fits(&[count(points)]),
        "{weights} does not fit: the points need weights of shape {}",
        endings(points)
    );
    Ok(())
}

fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &len| count.saturating_mul(len))
}

fn endings(shape: &[usize]) -> String {
    if shape.len() == 1 { tuple(shape) } else { format!("{} or ({},)", tuple(shape), count(shape)) }
}

fn reach(axis: &[f64]) -> f64 {
    axis.iter().filter(|x| x.is_finite()).fold(0.0, |reach, x| x.abs().max(reach))
}
