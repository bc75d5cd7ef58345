//! How the arrays of a transform fit each other, which is settled while they are still in their files.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use crate::batch::Batch;
use crate::files::{Arrangement, Array, Cloud};
use crate::geometry::{Geometry, Transform};
use crate::inputs::Inputs;
use crate::modes::{Modes, unpaired};
use crate::options::{Conventions, Kind, Shape};
use crate::shapes::count;

/// Points that are read at a time only to be looked at.
const SURVEYED: usize = 1 << 20;

pub struct Outline {
    pub kind: Kind,
    pub way: Arrangement,
    /// Type 3 has no modes, and the other types have no targets.
    pub modes: Modes,
    targets: Option<Arrangement>,
    pub batch: Batch,
    pub conventions: Conventions,
}

/// The axes of a result, in either format.
pub struct Form {
    pub shape: Vec<usize>,
    /// The sizes of BART's first three dimensions, and each later dimension with its size.
    pub first: [usize; 3],
    pub later: Vec<(usize, usize)>,
    pub is_image: bool,
}

impl Outline {
    /// Type 1 needs the modes, and type 3 the targets. Each array learns the dimensions of its leading axes.
    pub fn fit(
        kind: Kind,
        inputs: &mut Inputs,
        given: Option<&Shape>,
        conventions: Conventions,
    ) -> Result<Self> {
        let Inputs { points, values, .. } = &*inputs;
        let (way, modes, targets, leading) = match (kind, &inputs.targets, given) {
            (Kind::Type1, None, Some(given)) => {
                let ((way, modes), leading) =
                    fit_values(points, values, Modes::ways(points, given)?, |count| {
                        unpaired(points, given, count)
                    })?;
                (way, modes, None, leading)
            }
            (Kind::Type1, None, None) => bail!("type 1 needs --modes, such as --modes 256x200"),
            (Kind::Type2, None, _) => {
                let (way, modes) = Modes::of(points, values, given)?;
                let leading = modes.leading_axes(values);
                let leading = leading.with_context(|| {
                    format!("{values} does not fit: --modes needs it {}", modes.needs(values))
                })?;
                (way, modes, None, leading)
            }
            (Kind::Type3, Some(targets), _) => {
                let ways = Arrangement::all(points)?.into_iter().map(|way| (way, Modes::default())).collect();
                let ((mut way, modes), leading) = fit_values(points, values, ways, |count| {
                    format!(
                        "{points} does not fit: {values} needs points of shape ({count}, d), with d from 1 to 3"
                    )
                })?;
                let targets = fit_targets(targets, &mut way)?;
                (way, modes, Some(targets), leading)
            }
            _ => bail!("with files, --type 3 and --targets go together"),
        };
        let of_maps = inputs.maps.as_ref().map(|maps| fit_maps(maps, points, &modes)).transpose()?;
        if let Some(weights) = &mut inputs.weights {
            fit_weights(weights, &inputs.points, &way)?;
        }
        let batch = Batch::fit(inputs, (leading, of_maps))?;
        Ok(Self { kind, way, modes, targets, batch, conventions })
    }

    pub fn read(&self, frame: &Inputs) -> Result<Geometry> {
        self.read_as(frame, &self.way)
    }

    /// A frame's points in ranges of this length, each with its geometry.
    pub fn read_in_parts(
        &self,
        frame: &Inputs,
        len: usize,
    ) -> impl Iterator<Item = Result<(Range<usize>, Geometry)>> {
        let count = self.way.count();
        (0..count).step_by(len).map(move |first| {
            let range = first..count.min(first.saturating_add(len));
            self.read_as(frame, &self.way.part(&range)).map(|geometry| (range, geometry))
        })
    }

    /// The greatest [`Geometry::drift`] of any frame.
    pub fn drift(&self, inputs: &Inputs, tolerance: f64) -> Result<f64> {
        let mut drift = 0.0f64;
        let mut coordinates = inputs.targets.iter().chain([&inputs.points]);
        if coordinates.any(|array| array.may_round() || array.is_from_bart) {
            // Each part of a type 3 would read all the targets again.
            let len = if self.targets.is_some() { usize::MAX } else { SURVEYED };
            for frame in self.batch.frames(inputs.clone()) {
                for part in self.read_in_parts(&frame, len) {
                    drift = drift.max(part?.1.drift(tolerance)?);
                }
            }
        }
        Ok(drift)
    }

    /// The number of vectors in the whole result.
    pub fn vectors(&self) -> usize {
        count(&self.batch.shape())
    }

    pub fn form(&self) -> Form {
        let is_image = self.kind == Kind::Type1;
        let places = self.targets.as_ref().unwrap_or(&self.way);
        let (own, first) =
            if is_image { (&self.modes.shape, self.modes.image) } else { (&places.shape, places.samples) };
        Form {
            shape: [&self.batch.shape()[..], own].concat(),
            first,
            later: self.batch.axes.clone(),
            is_image,
        }
    }

    fn read_as(&self, frame: &Inputs, way: &Arrangement) -> Result<Geometry> {
        let (cloud, transform) = match frame.targets.as_ref().zip(self.targets.as_ref()) {
            Some((targets, their_way)) => {
                (Cloud::read(&frame.points, way)?, Transform::Type3(Cloud::read(targets, their_way)?))
            }
            None => {
                let transform = if self.kind == Kind::Type1 { Transform::Type1 } else { Transform::Type2 };
                (
                    Cloud::read_for_modes(&frame.points, way, &self.modes.along)?,
                    transform(self.modes.transformed()),
                )
            }
        };
        Ok(Geometry { transform, cloud, batch: self.batch.shape_in_frame(), conventions: self.conventions })
    }
}

/// The way to read the points that gives each a value, and the number of the values' leading axes. The
/// values are to blame if there is any way at all, and otherwise `no_way` says why, given their count.
fn fit_values(
    points: &Array,
    values: &Array,
    mut ways: Vec<(Arrangement, Modes)>,
    no_way: impl Fn(usize) -> String,
) -> Result<((Arrangement, Modes), usize)> {
    let count = values.shape.last().with_context(|| format!("{values} needs an axis of points"))?;
    let column = values.shape.strip_suffix(&[1]);
    for shape in [&values.shape[..]].into_iter().chain(column) {
        let leading = |way: &Arrangement| match values.has_roles() {
            true => way.is_matched_by(values).then_some(values.dimensions.len()),
            false => way.leading_axes(shape),
        };
        if let Some((index, leading)) =
            ways.iter().enumerate().find_map(|(i, (way, _))| Some((i, leading(way)?)))
        {
            return Ok((ways.swap_remove(index), leading));
        }
    }
    match ways.first() {
        Some((way, _)) => bail!("{values} does not fit: {points} needs it {}", way.needs(values)),
        None if values.has_roles() => bail!(no_way(values.own_shape().iter().product())),
        None => bail!(no_way(*column.and_then(<[_]>::last).unwrap_or(count))),
    }
}

/// The way to read the targets. It and the points' way keep the coordinates that either of them uses.
fn fit_targets(targets: &Array, points: &mut Arrangement) -> Result<Arrangement> {
    let fits = |way: &Arrangement| way.span().max(points.span()) <= way.dimensions.min(points.dimensions);
    let mut way = Arrangement::all(targets)?.into_iter().find(fits).with_context(|| {
        let d = points.span();
        format!("{targets} does not fit: the points are in {d}D, so the targets need the shape (K, {d})")
    })?;
    way.dimensions = way.span().max(points.span());
    points.dimensions = way.dimensions;
    Ok(way)
}

/// Gives the number of the maps' leading axes.
fn fit_maps(maps: &Array, points: &Array, modes: &Modes) -> Result<usize> {
    let lies_across = maps.has_roles() && points.has_roles() && maps.own_shape() != modes.image;
    let leading = modes.leading_axes(maps).filter(|_| !lies_across);
    let leading =
        leading.with_context(|| format!("{maps} does not fit: --modes needs it {}", modes.needs(maps)))?;
    maps.check_finite().map(|()| leading)
}

/// BART's weights may be the same along the readout or for each spoke. Others may begin with the points' frames.
fn fit_weights(weights: &mut Array, points: &Array, way: &Arrangement) -> Result<()> {
    let [_, readout, spokes] = way.samples;
    if weights.has_roles() {
        weights.repeat_to(&[spokes, readout, 1]);
    } else if !way.is_matched_by(weights)
        && weights.shape.starts_with(&points.shape[..points.dimensions.len()])
    {
        weights.dimensions = points.dimensions.clone();
    }
    ensure!(way.is_matched_by(weights), "{weights} does not fit: {points} needs it {}", way.needs(weights));
    Ok(())
}
