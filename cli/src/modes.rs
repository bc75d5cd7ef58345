//! Which axis of the modes goes with which coordinate of the points.

use anyhow::{Context, Result, ensure};

use crate::console::remark;
use crate::files::{Arrangement, Array};
use crate::options::Shape;
use crate::shapes::{count, long_axes, long_axes_or_one};
use crate::text::tuple;

#[derive(Default)]
pub struct Modes {
    /// The shape that an `.npy` file of the modes has.
    pub shape: Vec<usize>,
    /// The sizes of BART's first three dimensions.
    pub image: [usize; 3],
    /// The number of modes along each coordinate of the points.
    pub along: Vec<usize>,
}

impl Modes {
    /// Pairs the sizes with the coordinates in order. Failing that, the sizes above one go with the coordinates in use.
    pub fn pair(way: &Arrangement, sizes: &[usize]) -> Option<Self> {
        let padded = |sizes: &[usize], axis: usize| sizes.get(axis).copied().unwrap_or(1);
        let mut along: Vec<_> = (0..way.dimensions).map(|axis| padded(sizes, axis)).collect();
        if way.span() > sizes.len() || sizes.iter().skip(way.dimensions).any(|&size| size > 1) {
            let long = Some(long_axes(sizes)).filter(|long| long.len() == way.used.len())?;
            along.fill(1);
            way.used.iter().zip(long).for_each(|(&axis, size)| along[axis] = size);
        }
        let image = std::array::from_fn(|axis| padded(if sizes.len() == 3 { sizes } else { &along }, axis));
        // With more axes than the points have coordinates, a result would be misread by a later type 2.
        let shape = if sizes.len() > way.dimensions { along.clone() } else { sizes.to_vec() };
        Some(Self { shape, image, along })
    }

    /// Each way to read the points that has these modes. Those with a coordinate for each size come first.
    pub fn ways(points: &Array, Shape(sizes): &Shape) -> Result<Vec<(Arrangement, Self)>> {
        let mut ways = Arrangement::all(points)?;
        ways.sort_by_key(|way| way.dimensions != sizes.len());
        Ok(ways.into_iter().filter_map(|way| Self::pair(&way, sizes).map(|modes| (way, modes))).collect())
    }

    pub fn given(points: &Array, given: &Shape) -> Result<(Arrangement, Self)> {
        Self::ways(points, given)?.into_iter().next().with_context(|| unpaired(points, given, "M"))
    }

    /// The modes of a type 2's values, which must agree with any that are given.
    pub fn of(points: &Array, values: &Array, given: Option<&Shape>) -> Result<(Arrangement, Self)> {
        if !values.has_roles() {
            return given
                .map_or_else(|| Self::of_last_axes(points, values), |given| Self::given(points, given));
        }
        let image = Shape(values.own_shape().to_vec());
        if let Some(given) = given {
            let agrees =
                if given.0.len() == 3 { *given == image } else { long_axes(&given.0) == long_axes(&image.0) };
            ensure!(agrees, "{values} does not fit: its image is {image}, but --modes is {given}");
        }
        let is_explicit = given == Some(&image);
        let mut ways = Arrangement::all(points)?.into_iter();
        let (way, modes) =
            ways.find_map(|way| Self::pair(&way, &image.0).map(|modes| (way, modes))).with_context(|| {
                format!("{points} does not fit: {values} needs a coordinate for each axis of its image")
            })?;
        ensure!(
            is_explicit || !points.has_roles() || way.used.iter().all(|&axis| modes.along[axis] > 1),
            "{points} does not fit: it moves along an axis on which the image of {values} has one pixel; to \
             ignore that coordinate, give --modes {image}"
        );
        Ok((way, modes))
    }

    /// A coordinate that BART has filled with zeros takes an axis only if that has one mode.
    fn of_last_axes(points: &Array, values: &Array) -> Result<(Arrangement, Self)> {
        let last = |way: &Arrangement, axes: usize| {
            Self::pair(way, &values.shape[values.shape.len().checked_sub(axes)?..])
        };
        let fit = |way: Arrangement| {
            let follows_use = |modes: &Self| {
                (0..way.dimensions).all(|axis| (modes.along[axis] != 1) == way.used.contains(&axis))
            };
            let exact = (1..=way.dimensions).rev().filter_map(|axes| last(&way, axes)).find(follows_use);
            exact.or_else(|| last(&way, way.span())).map(|modes| (way, modes))
        };
        let (way, modes) = Arrangement::all(points)?.into_iter().find_map(fit).with_context(|| {
            let needed = "points are (M, d), with d from 1 to 3";
            format!("{points} does not fit: {needed}, and {values} must have d axes of modes")
        })?;
        ensure!(modes.count() > 0, "{values} has an axis with no modes");
        if let ([.., rows @ 2..=usize::MAX, _], [1]) = (&values.shape[..], &modes.shape[..]) {
            remark!("warning: {values} is read as vectors of one mode; for a column, give --modes {rows}");
        }
        Ok((way, modes))
    }

    /// The axes of the transform, which has none of length one.
    pub fn transformed(&self) -> Shape {
        Shape(long_axes_or_one(&self.along))
    }

    pub fn count(&self) -> usize {
        count(&self.along)
    }

    /// The number of axes that an array has ahead of these modes, if it ends in them.
    pub fn leading_axes(&self, array: &Array) -> Option<usize> {
        if array.has_roles() {
            return (long_axes(array.own_shape()) == long_axes(&self.along))
                .then_some(array.dimensions.len());
        }
        let endings =
            [self.shape.clone(), [&self.shape[..], &[1]].concat(), self.image.to_vec(), self.transformed().0];
        endings.iter().find_map(|ending| array.shape.strip_suffix(&ending[..])).map(<[_]>::len)
    }

    /// Says what an array needs to have an element for each mode.
    pub fn needs(&self, array: &Array) -> String {
        match array.has_roles() {
            true => format!("to begin with the dimensions {}", Shape(self.image.to_vec())),
            false => format!("to end in {}", tuple(&self.shape)),
        }
    }
}

/// Says why no way to read the points has these modes. `count` stands for the number of points.
pub fn unpaired(points: &Array, modes: &Shape, count: impl std::fmt::Display) -> String {
    let needed = match points.has_roles() {
        true => "a size for each coordinate that is in use, and at most three coordinates".into(),
        false => format!("points of shape ({count}, {})", modes.0.len()),
    };
    format!("{points} does not fit: --modes {modes} needs {needed}")
}
