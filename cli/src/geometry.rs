//! A transform without its values: the points, the frequencies and the batch, and how files give them.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use crate::console::remark;
use crate::files::{Arrangement, Array, Cloud};
use crate::options::{Conventions, Kind, Shape};
use crate::text::tuple;

pub enum Transform {
    Type1(Shape),
    Type2(Shape),
    /// To these targets.
    Type3(Cloud),
}

pub struct Geometry {
    pub transform: Transform,
    pub cloud: Cloud,
    /// The leading axes of the input and of the output.
    pub batch: Vec<usize>,
    pub conventions: Conventions,
}

/// A type 1 or 2 whose points are still in their file.
pub struct Outline {
    pub kind: Kind,
    pub modes: Shape,
    pub way: Arrangement,
    pub batch: Vec<usize>,
    pub conventions: Conventions,
}

impl Outline {
    pub fn type1(points: &Array, values: &Array, modes: &Shape, conventions: Conventions) -> Result<Self> {
        let (way, batch) = fit_values(points, values, Some(modes))?;
        Ok(Self { kind: Kind::Type1, modes: modes.clone(), way, batch, conventions })
    }

    /// The modes follow from the arrays, and must agree if given.
    pub fn type2(
        points: &Array,
        values: &Array,
        modes: Option<&Shape>,
        conventions: Conventions,
    ) -> Result<Self> {
        let (way, batch, modes) = match modes {
            Some(modes) => {
                let column = [&modes.0[..], &[1]].concat();
                let batch =
                    values.shape.strip_suffix(&modes.0[..]).or(values.shape.strip_suffix(&column[..]));
                let batch = batch.with_context(|| {
                    format!("{values} does not fit: --modes {modes} needs it to end in {}", tuple(&modes.0))
                })?;
                (fit_modes(points, modes)?, batch, modes.clone())
            }
            None => {
                let way =
                    Arrangement::all(points)?.into_iter().find(|way| way.dimensions <= values.shape.len());
                let way = way.with_context(|| {
                    let needed = "points are (M, d), with d from 1 to 3";
                    format!("{points} does not fit: {needed}, and {values} must have d axes of modes")
                })?;
                let (batch, modes) = values.shape.split_at(values.shape.len() - way.dimensions);
                ensure!(!modes.contains(&0), "{values} has an axis with no modes");
                if let ([.., rows @ 2..=usize::MAX], [1]) = (batch, modes) {
                    remark!(
                        "warning: {values} is read as vectors of one mode; for a column, give --modes {rows}"
                    );
                }
                (way, batch, Shape(modes.to_vec()))
            }
        };
        Ok(Self { kind: Kind::Type2, modes, way, batch: batch.to_vec(), conventions })
    }

    pub fn read(&self, points: &Array) -> Result<Geometry> {
        self.read_as(points, &self.way)
    }

    pub fn read_part(&self, points: &Array, range: &Range<usize>) -> Result<Geometry> {
        self.read_as(points, &self.way.part(range))
    }

    pub fn vectors(&self) -> usize {
        vectors(&self.batch)
    }

    fn read_as(&self, points: &Array, way: &Arrangement) -> Result<Geometry> {
        let transform = if self.kind == Kind::Type1 { Transform::Type1 } else { Transform::Type2 };
        Ok(Geometry {
            transform: transform(self.modes.clone()),
            cloud: Cloud::read_for_modes(points, way, &self.modes.0)?,
            batch: self.batch.clone(),
            conventions: self.conventions,
        })
    }
}

impl Geometry {
    pub fn type3(points: &Array, values: &Array, targets: &Array, conventions: Conventions) -> Result<Self> {
        let (way, batch) = fit_values(points, values, None)?;
        let transform = Transform::Type3(read_targets(targets, way.dimensions)?);
        Ok(Self { transform, cloud: Cloud::read(points, &way)?, batch, conventions })
    }

    pub fn kind(&self) -> Kind {
        match self.transform {
            Transform::Type1(_) => Kind::Type1,
            Transform::Type2(_) => Kind::Type2,
            Transform::Type3(_) => Kind::Type3,
        }
    }

    pub fn vectors(&self) -> usize {
        vectors(&self.batch)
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

fn vectors(batch: &[usize]) -> usize {
    batch.iter().fold(1, |vectors, &axis| vectors.saturating_mul(axis))
}

pub fn fit_modes(points: &Array, modes: &Shape) -> Result<Arrangement> {
    let dimensions = modes.0.len();
    let way = Arrangement::all(points)?.into_iter().find(|way| way.dimensions == dimensions);
    way.with_context(|| {
        format!("{points} does not fit: --modes {modes} needs points of shape (M, {dimensions})")
    })
}

pub fn read_targets(targets: &Array, dimensions: usize) -> Result<Cloud> {
    let way = Arrangement::all(targets)?.into_iter().find(|way| way.dimensions == dimensions);
    let way = way.with_context(|| {
        let needed =
            format!("the points are in {dimensions}D, so the targets need the shape (K, {dimensions})");
        format!("{targets} does not fit: {needed}")
    })?;
    Cloud::read(targets, &way)
}

/// The way to read the points that gives each a value, and the batch. The values are to blame if there is
/// any way at all.
fn fit_values(points: &Array, values: &Array, modes: Option<&Shape>) -> Result<(Arrangement, Vec<usize>)> {
    let count = values.shape.last().with_context(|| format!("{values} needs an axis of points"))?;
    let mut ways = Arrangement::all(points)?;
    ways.retain(|way| modes.is_none_or(|modes| way.dimensions == modes.0.len()));
    let column = values.shape.strip_suffix(&[1]);
    for shape in [&values.shape[..]].into_iter().chain(column) {
        if let Some((index, batch)) =
            ways.iter().enumerate().find_map(|(i, way)| Some((i, way.batch_of(shape)?)))
        {
            return Ok((ways.swap_remove(index), batch));
        }
    }
    let count = column.and_then(<[_]>::last).unwrap_or(count);
    match (ways.first(), modes) {
        (Some(way), _) => bail!("{values} does not fit: {points} needs it to end in {}", way.endings()),
        (None, Some(modes)) => bail!(
            "{points} does not fit: --modes {modes} and {values} need points of shape ({count}, {})",
            modes.0.len()
        ),
        (None, None) => {
            bail!("{points} does not fit: {values} needs points of shape ({count}, d), with d from 1 to 3")
        }
    }
}
