//! Arrays of coordinates, whichever way round they are stored.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Once;

use anyhow::{Result, bail, ensure};
use rustnufft::Points;

use super::{Array, Role, Selection};
use crate::console::remark;
use crate::shapes::{count, long_axes, long_axes_or_one};
use crate::text::tuple;

/// One way to read an array as points.
#[derive(Clone)]
pub struct Arrangement {
    /// The axes that count the points: (M,), or such as (spokes, readout).
    pub shape: Vec<usize>,
    /// The sizes of BART's first three dimensions in an array that has a value for each point.
    pub samples: [usize; 3],
    pub dimensions: usize,
    /// The coordinates that are in use. BART fills a flat trajectory up to three with zeros.
    pub used: Vec<usize>,
    first_point: usize,
    point_step: usize,
    axis_step: usize,
}

impl Arrangement {
    /// The ways to read an array as points of one to three dimensions, out of (M,), (…, d) and (d, …), the usual one
    /// first. A trajectory of BART's has one way, which serves for each of its frames.
    pub fn all(array: &Array) -> Result<Vec<Self>> {
        ensure!(
            array.is_real_at(array.all()),
            "{} holds complex numbers, as a trajectory kx + i·ky does, but coordinates are real: save \
             numpy.stack([k.real, k.imag], axis=-1), in radians, as an .npy file",
            array.name
        );
        let way = |shape: &[usize], dimensions: usize, point_step, axis_step| Self {
            shape: shape.to_vec(),
            samples: [1, shape[shape.len() - 1], count(&shape[..shape.len() - 1])],
            dimensions,
            used: (0..dimensions.min(3)).collect(),
            first_point: 0,
            point_step,
            axis_step,
        };
        let shape = array.own_shape();
        let rank = array.own_shape().len();
        let mut ways = match *shape {
            [spokes, readout, dimensions] if array.has_roles() => {
                let mut way = way(&long_axes_or_one(&[spokes, readout]), dimensions, dimensions, 1);
                let along = |first| Selection { first, step: dimensions, len: array.all().len / dimensions };
                way.used.retain(|&axis| array.numbers_at(along(axis)).any(|z| z.re != 0.0));
                vec![Self { samples: [1, readout, spokes], ..way }]
            }
            [] => Vec::new(),
            [_] => vec![way(shape, 1, 1, 0)],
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

    /// The number of coordinates up to the last that is in use.
    pub fn span(&self) -> usize {
        self.used.last().map_or(1, |last| last + 1)
    }

    /// The number of leading axes of an array that has an element for each point, in their shape or in a row.
    pub fn leading_axes(&self, shape: &[usize]) -> Option<usize> {
        shape.strip_suffix(&self.shape[..]).or(shape.strip_suffix(&[self.count()])).map(<[_]>::len)
    }

    /// Whether the array's own axes have one element for each point, in the points' order.
    pub fn is_matched_by(&self, array: &Array) -> bool {
        let own = long_axes(&self.shape);
        let other = long_axes(array.own_shape());
        // BART has exactly two dimensions for the points, so their slower axes may be merged or split.
        let is_regrouped = array.has_roles() && (own.len() == 1 || own.last() == other.last());
        own == other || (count(&other) == self.count() && (other.len() == 1 || is_regrouped))
    }

    /// This arrangement for a range of the points, which then count as a row.
    pub fn part(&self, points: &Range<usize>) -> Self {
        Self { shape: vec![points.len()], first_point: self.first_point + points.start, ..self.clone() }
    }

    fn axis(&self, axis: usize) -> Selection {
        let first = self.first_point * self.point_step + axis * self.axis_step;
        Selection { first, step: self.point_step, len: self.count() }
    }

    /// Says what an array needs to have an element for each point.
    pub fn needs(&self, array: &Array) -> String {
        match (array.has_roles(), self.samples, self.shape.len()) {
            (true, [_, readout, spokes], _) => format!("to begin with the dimensions 1x{readout}x{spokes}"),
            (false, _, 1) => format!("to end in {}", tuple(&self.shape)),
            (false, ..) => format!("to end in {} or ({},)", tuple(&self.shape), self.count()),
        }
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
        let rounding = vec![0.0; axes.len()];
        let shape = vec![axes[0].len()];
        Self { axes, remainders: Vec::new(), rounding, shape, file: None }
    }

    /// Reads the coordinates as the file has them.
    pub fn read(array: &Array, way: &Arrangement) -> Result<Self> {
        Self::read_axes(array, way, &Vec::from_iter(0..way.dimensions))
    }

    /// Reads the coordinates in radians, for these modes along each. A coordinate with one mode has no effect, and is
    /// left out. BART counts cycles over the field of view, so that the band ends at half the modes.
    pub fn read_for_modes(array: &Array, way: &Arrangement, modes: &[usize]) -> Result<Self> {
        let kept: Vec<_> = (0..modes.len()).filter(|&axis| modes[axis] > 1).collect();
        let mut cloud = Self::read_axes(array, way, if kept.is_empty() { &[0] } else { &kept })?;
        if array.is_from_bart {
            let is_whole = way.count() * way.dimensions == array.all().len;
            if is_whole && modes.iter().any(|&count| count >= 32) && cloud.reaches().all(|reach| reach < 3.2)
            {
                static WARNING: Once = Once::new();
                let unit = "in BART's unit, cycles over the field of view, but it looks as if in radians";
                WARNING.call_once(|| remark!("warning: {} is read {unit}", array.name));
            }
            for ((axis, rounding), count) in
                cloud.axes.iter_mut().zip(&mut cloud.rounding).zip(long_axes(modes))
            {
                axis.iter_mut().for_each(|x| *x *= TAU / count as f64);
                *rounding = 2.0 * f64::EPSILON * reach(axis);
            }
        }
        Ok(cloud)
    }

    fn read_axes(array: &Array, way: &Arrangement, kept: &[usize]) -> Result<Self> {
        let mut axes = Vec::new();
        for axis in 0..way.dimensions {
            let coordinates = array.real_at(way.axis(axis))?;
            if let Some(index) = coordinates.iter().position(|x| !x.is_finite()) {
                let noun = if array.role == Role::Targets { "target" } else { "point" };
                bail!(
                    "{}: {noun} {} is NaN or infinite on axis {axis}: every coordinate must be finite",
                    array.name,
                    way.first_point + index
                );
            }
            axes.extend(kept.contains(&axis).then_some(coordinates));
        }
        let mut cloud = Self::new(axes);
        if array.may_round() {
            let remainders = kept.iter().map(|&axis| array.remainders_at(way.axis(axis)));
            let remainders = remainders.collect::<Result<Vec<_>>>()?;
            cloud.rounding = remainders.iter().map(|axis| reach(axis)).collect();
            if cloud.rounding.iter().any(|&rounding| rounding > 0.0) {
                cloud.remainders = remainders;
            }
        }
        Ok(Self { shape: way.shape.clone(), file: Some(array.name.clone()), ..cloud })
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
}

fn reach(axis: &[f64]) -> f64 {
    axis.iter().fold(0.0, |reach, x| x.abs().max(reach))
}
