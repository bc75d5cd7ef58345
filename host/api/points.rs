//! The ways to hand over coordinates.

use std::fmt;
use std::sync::Arc;

use super::admit::Call;
use super::{Buffer, Coordinate, View};
use crate::backend::{Axes, Axis, Coordinates, Source};
use crate::error::{Error, Result};
use crate::limits;

/// Coordinates, in radians unless the settings have other [`periods`](crate::PlanBuilder::periods). Any finite value
/// will do. Coordinate `i` pairs with axis `i` of the modes.
///
/// Functions take `impl Into<Points>`:
///
/// | Layout | Forms |
/// |---|---|
/// | An array for each axis | `&[&x, &y]`, for slices, `Vec`s and [`Buffer`]s; a borrowed slice or `Vec` of the axes |
/// | Each point's coordinates together | `&[[C; D]]`, `&Vec<[C; D]>`, [`Points::interleaved`] |
/// | One dimension | `&x` |
///
/// ```
/// use rustnufft::{Plan, Points};
///
/// let (x, y) = ([0.1, 0.2, 0.3], [1.0, 2.0, 3.0]);
/// let xy = [0.1, 1.0, 0.2, 2.0, 0.3, 3.0];
/// let builder = Plan::<f32>::builder(&[16, 16]);
/// builder.build(&[&x, &y])?;
/// builder.build(&vec![[0.1, 1.0], [0.2, 2.0], [0.3, 3.0]])?;
/// let two_sets = builder.build(Points::interleaved(&xy, 2).stacked(&[2, 1]))?;
/// assert_eq!(two_sets.info().sets, 2);
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Clone)]
pub struct Points<'a> {
    views: AxisViews<'a>,
    interleaved_axes: Option<usize>,
    set_lengths: Option<&'a [usize]>,
    mask: Option<View<'a, u8>>,
}

#[derive(Clone, Debug)]
pub enum AxisViews<'a> {
    Single(Vec<View<'a, f32>>),
    Double(Vec<View<'a, f64>>),
}

impl<'a> Points<'a> {
    /// One array for each axis.
    pub fn from_axes<C: Coordinate>(axes: impl IntoIterator<Item = impl Into<View<'a, C>>>) -> Self {
        let views = C::axis_views(axes.into_iter().map(Into::into).collect());
        Self { views, interleaved_axes: None, set_lengths: None, mask: None }
    }

    /// One row-major array of shape (points, `dimensions`).
    pub fn interleaved<C: Coordinate>(coordinates: impl Into<View<'a, C>>, dimensions: usize) -> Self {
        Self { interleaved_axes: Some(dimensions), ..Self::from_axes([coordinates]) }
    }

    /// Splits the points into consecutive sets of these lengths, such as frames or light curves.
    ///
    /// Each set is transformed to or from an array of modes of its own, all in one pass. A vector of
    /// values still has one element for each point, and a vector of modes is `[set][mode]`.
    #[must_use]
    pub fn stacked(self, lengths: &'a [usize]) -> Self {
        Self { set_lengths: Some(lengths), ..self }
    }

    /// Leaves out each point whose flag is false, such as padding or a bad sample.
    ///
    /// Arrays keep an element for each point. At the points left out, coordinates, weights and input may be anything,
    /// even NaN, and output is zero. The operator is made of the other points alone. Its first call with a larger batch
    /// than before allocates a copy of their values.
    ///
    /// ```
    /// use rustnufft::{Complex64, Plan, Points};
    ///
    /// let points = Points::from(&[0.0, f64::NAN, 0.0]).mask(&[true, false, true]);
    /// let values = Plan::<f64>::builder(&[4]).build(points)?.type2_vec(&[Complex64::ONE; 4])?;
    /// assert!((values[2] - 4.0).norm() < 1e-5 && values[1] == Complex64::ZERO);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    #[must_use]
    pub fn mask(self, keep: &'a [bool]) -> Self {
        self.mask_bytes(bytemuck::cast_slice::<bool, u8>(keep))
    }

    /// [`mask`](Self::mask) with a byte for each point, which may be on a GPU. A zero leaves its point out.
    #[must_use]
    pub fn mask_bytes(self, keep: impl Into<View<'a, u8>>) -> Self {
        Self { mask: Some(keep.into()), ..self }
    }

    /// The mask, where it is, if there is one and there are points.
    pub(crate) fn admit_mask(&self, call: &mut Call) -> Result<Option<Source<'a, u8>>> {
        match self.mask.map(|mask| mask.len()) {
            Some(found) if found != self.count() => {
                let needed = format!("{}, one for each point", self.count());
                Err(Error::LengthMismatch { name: "the mask", found, needed })
            }
            _ => {
                self.mask.filter(|mask| !mask.is_empty()).map(|mask| call.admit("the mask", mask)).transpose()
            }
        }
    }

    pub(crate) fn without_mask(&self) -> Self {
        Self { mask: None, ..self.clone() }
    }

    /// The bytes of one point's coordinates.
    pub(crate) fn bytes_each(&self) -> usize {
        self.dimensions() * if matches!(self.views, AxisViews::Single(_)) { 4 } else { 8 }
    }

    pub(crate) fn dimensions(&self) -> usize {
        self.interleaved_axes.unwrap_or(match &self.views {
            AxisViews::Single(views) => views.len(),
            AxisViews::Double(views) => views.len(),
        })
    }

    /// How many there are, if they are valid.
    pub(crate) fn count(&self) -> usize {
        let len = match &self.views {
            AxisViews::Single(views) => views.first().map(View::len),
            AxisViews::Double(views) => views.first().map(View::len),
        };
        len.unwrap_or(0) / self.interleaved_axes.unwrap_or(1).max(1)
    }

    /// The bounds of the sets, once the lengths are known to be valid.
    pub(crate) fn set_bounds(&self, dimensions: usize) -> Result<Vec<usize>> {
        let set_bounds = self.unlimited_set_bounds(dimensions)?;
        limits::check("the number of points", self.count(), limits::MAX_POINTS).map(|()| set_bounds)
    }

    /// The sets' bounds, checked but for the limit on the number of points.
    pub(crate) fn unlimited_set_bounds(&self, dimensions: usize) -> Result<Vec<usize>> {
        let count = match &self.views {
            AxisViews::Single(views) => self.check_axes(views, dimensions),
            AxisViews::Double(views) => self.check_axes(views, dimensions),
        }?;
        let whole = [count];
        let lengths = self.set_lengths.unwrap_or(&whole);
        if lengths.is_empty() {
            return Err(Error::invalid("set lengths", lengths, "there must be at least one set"));
        }
        limits::check("the number of sets", lengths.len(), limits::MAX_SETS)?;
        let mut set_bounds = vec![0usize];
        for (set, &length) in lengths.iter().enumerate() {
            set_bounds.push(set_bounds[set].saturating_add(length));
        }
        match set_bounds[lengths.len()] {
            total if total == count => Ok(set_bounds),
            total => Err(Error::LengthMismatch {
                name: "the array of points",
                found: count,
                needed: format!("{total}, the sum of the set lengths"),
            }),
        }
    }

    fn check_axes<C>(&self, views: &[View<C>], dimensions: usize) -> Result<usize> {
        if self.dimensions() != dimensions {
            let remedy = format!("the plan has {dimensions} dimensions, so each point needs {dimensions}");
            return Err(Error::invalid("number of coordinates per point", self.dimensions(), remedy));
        }
        let stride = self.interleaved_axes.unwrap_or(1);
        let count = self.count();
        if let Some(view) = views.iter().find(|view| view.len() != count * stride) {
            let needed = if stride > 1 {
                format!("a multiple of {stride}, the number of dimensions")
            } else {
                format!("{count}, as on the first axis")
            };
            return Err(Error::LengthMismatch { name: "an array of coordinates", found: view.len(), needed });
        }
        Ok(count)
    }

    /// The coordinates on the call's device, until it ends.
    pub(crate) fn admit(&self, call: &mut Call, dimensions: usize) -> Result<Coordinates<'a>> {
        self.admit_as(call, self.set_bounds(dimensions)?, true)
    }

    /// Any number of them, which stay where they are.
    pub(crate) fn admit_in_place(&self, call: &mut Call, dimensions: usize) -> Result<Coordinates<'a>> {
        self.admit_as(call, self.unlimited_set_bounds(dimensions)?, false)
    }

    fn admit_as(&self, call: &mut Call, set_bounds: Vec<usize>, stages: bool) -> Result<Coordinates<'a>> {
        if self.mask.is_some() {
            return Err(Error::invalid(
                "mask",
                format_args!("on these points"),
                "they take none; leave the points out",
            ));
        }
        let axes = match &self.views {
            AxisViews::Single(views) => Axes::Single(self.admit_axes(call, views, stages)?),
            AxisViews::Double(views) => Axes::Double(self.admit_axes(call, views, stages)?),
        };
        Ok(Coordinates { axes, set_bounds })
    }

    fn admit_axes<C: Coordinate>(
        &self,
        call: &mut Call,
        views: &[View<'a, C>],
        stages: bool,
    ) -> Result<Vec<Axis<'a, C>>> {
        let stride = self.interleaved_axes.unwrap_or(1);
        let mut axes = Vec::new();
        for &view in views {
            let admitted = call.admit("an array of coordinates", view)?;
            let data = if stages { call.stage(admitted)? } else { admitted };
            axes.extend((0..stride).map(|first| Axis { data, first, stride }));
        }
        Ok(axes)
    }
}

impl fmt::Debug for Points<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let count = self.count();
        let dimensions = self.dimensions();
        let sets = self.set_lengths.map_or(1, <[_]>::len);
        formatter
            .debug_struct("Points")
            .field("count", &count)
            .field("dimensions", &dimensions)
            .field("sets", &sets)
            .finish()
    }
}

impl<'a, C: Coordinate> From<View<'a, C>> for Points<'a> {
    fn from(axis: View<'a, C>) -> Self {
        Self::from_axes([axis])
    }
}

impl<'a> From<&Points<'a>> for Points<'a> {
    fn from(points: &Points<'a>) -> Self {
        points.clone()
    }
}

macro_rules! points_from_axes {
    ($([$($generics:tt)*] $axis:ty $(where $bound:path)?;)*) => {$(
        impl<'a, C: Coordinate $(+ $bound)?, const D: usize, $($generics)*> From<&[&'a $axis; D]> for Points<'a> {
            fn from(axes: &[&'a $axis; D]) -> Self {
                Self::from_axes(*axes)
            }
        }

        impl<'a, C: Coordinate $(+ $bound)?, $($generics)*> From<&[&'a $axis]> for Points<'a> {
            fn from(axes: &[&'a $axis]) -> Self {
                Self::from_axes(axes.iter().copied())
            }
        }

        impl<'a, C: Coordinate $(+ $bound)?, $($generics)*> From<&Vec<&'a $axis>> for Points<'a> {
            fn from(axes: &Vec<&'a $axis>) -> Self {
                Self::from(&axes[..])
            }
        }

        impl<'a, C: Coordinate $(+ $bound)?, $($generics)*> From<Vec<&'a $axis>> for Points<'a> {
            fn from(axes: Vec<&'a $axis>) -> Self {
                Self::from(&axes[..])
            }
        }

        impl<'a, C: Coordinate $(+ $bound)?, $($generics)*> From<&'a $axis> for Points<'a> {
            fn from(axis: &'a $axis) -> Self {
                Self::from_axes([axis])
            }
        }
    )*};
}

points_from_axes! {
    [] [C];
    [] Vec<C>;
    [] Box<[C]>;
    [] Arc<[C]>;
    [] Buffer<C>;
    [const N: usize] [C; N];
}

#[cfg(feature = "cuda")]
points_from_axes! {
    [] cust::memory::DeviceBuffer<C> where cust::memory::DeviceCopy;
}

/// For a slice, a `Vec` and an array of each of these.
macro_rules! points_from_lists {
    ($([$($generics:tt)*] $item:ty => |$list:ident| $points:expr;)*) => {$(
        points_from_lists!([$($generics)*] [$item] => $list, $points);
        points_from_lists!([$($generics)*] Vec<$item> => $list, $points);
        points_from_lists!([const LEN: usize, $($generics)*] [$item; LEN] => $list, $points);
    )*};
    ([$($generics:tt)*] $collection:ty => $list:ident, $points:expr) => {
        impl<'a, C: Coordinate, $($generics)*> From<&'a $collection> for Points<'a> {
            fn from($list: &'a $collection) -> Self {
                $points
            }
        }
    };
}

points_from_lists! {
    [const D: usize] [C; D] => |points| Self::interleaved(points.as_flattened(), D);
    [] Vec<C> => |axes| Self::from_axes(axes);
    [] Buffer<C> => |axes| Self::from_axes(axes);
}
