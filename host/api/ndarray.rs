//! `ndarray`'s arrays: as views, as points, and as results.

use ::ndarray::{ArrayBase, ArrayD, ArrayRef, Axis, Data, DataMut, Dimension};
use num_complex::Complex;

use super::shapes::Axes;
use super::view::Origin;
use super::{Coordinate, MODES, Number, Plan, Points, Real, Type3Plan, VALUES, View, ViewMut};
use crate::backend::{Sink, Source, Span};
use crate::error::{Error, Result};

impl<'a, E, D: Dimension> From<&'a ArrayRef<E, D>> for View<'a, E> {
    fn from(array: &'a ArrayRef<E, D>) -> Self {
        match array.as_slice() {
            Some(elements) => Self { source: Source::Host(elements), origin: Origin::Shaped(array.shape()) },
            None => strided(array.len()),
        }
    }
}

impl<'a, E, D: Dimension> From<&'a mut ArrayRef<E, D>> for ViewMut<'a, E> {
    #[allow(unsafe_code)]
    fn from(array: &'a mut ArrayRef<E, D>) -> Self {
        let len = array.len();
        let start = array.as_mut_ptr();
        if !array.is_standard_layout() {
            return Self { sink: Sink::Gpu(Span { address: 0, len }), origin: Origin::Strided };
        }
        // SAFETY: the elements are contiguous, borrowed for `'a`, and apart from the shape.
        let elements = unsafe { std::slice::from_raw_parts_mut(start, len) };
        Self { sink: Sink::Host(elements), origin: Origin::Shaped(array.shape()) }
    }
}

impl<'a, S: Data, D: Dimension> From<&'a ArrayBase<S, D>> for View<'a, S::Elem> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        Self::from(&**array)
    }
}

impl<'a, S: DataMut, D: Dimension> From<&'a mut ArrayBase<S, D>> for ViewMut<'a, S::Elem> {
    fn from(array: &'a mut ArrayBase<S, D>) -> Self {
        Self::from(&mut **array)
    }
}

fn strided<'a, E>(len: usize) -> View<'a, E> {
    View { source: Source::Gpu(Span { address: 0, len }), origin: Origin::Strided }
}

/// Of shape (points,), or (…, dimensions). Either each point's coordinates or each axis's must be contiguous.
impl<'a, C: Coordinate, D: Dimension> From<&'a ArrayRef<C, D>> for Points<'a> {
    fn from(array: &'a ArrayRef<C, D>) -> Self {
        match array.shape() {
            [] | [_] => Self::from_axes([array]),
            [.., dimensions] if array.is_standard_layout() => Self::interleaved(array, *dimensions),
            // The count is refused, so there is no need to take so many apart.
            [.., dimensions] if *dimensions > 3 => Self::interleaved(strided::<C>(array.len()), *dimensions),
            [.., dimensions] => Self::from_axes((0..*dimensions).map(|axis| {
                let coordinates = array.view().into_dyn().index_axis_move(Axis(array.ndim() - 1), axis);
                coordinates.to_slice().map_or(strided::<C>(coordinates.len()), View::from)
            })),
        }
    }
}

impl<'a, S: Data<Elem: Coordinate>, D: Dimension> From<&'a ArrayBase<S, D>> for Points<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        Self::from(&**array)
    }
}

impl<'a, S: Data<Elem: Coordinate>, D: Dimension, const N: usize> From<&[&'a ArrayBase<S, D>; N]>
    for Points<'a>
{
    fn from(axes: &[&'a ArrayBase<S, D>; N]) -> Self {
        Self::from_axes(*axes)
    }
}

impl<T: Real, V: Number<T>, M: Number<T>> Plan<T, V, M> {
    /// [`type1`](Self::type1) from (…, points) to a new array (…, N₁, …), for input in any memory order.
    ///
    /// Several maps have an axis before the points', and stacked sets have one before the modes'.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    /// use rustnufft::{Complex64, Plan};
    ///
    /// let mut plan = Plan::<f64>::builder(&[16, 12]).build(&array![[0.0, 0.1], [1.0, -2.0], [3.0, 0.5]])?;
    /// let images = plan.type1_array(&Array2::from_elem((5, 3), Complex64::ONE))?;
    /// assert_eq!(images.shape(), [5, 16, 12]);
    /// assert_eq!(plan.type2_array(&images)?.shape(), [5, 3]);
    /// assert!(plan.type2_array(&images.t()).is_err());
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn type1_array<D: Dimension>(&mut self, values: &ArrayRef<V, D>) -> Result<ArrayD<M>> {
        let [modes, points] = self.sides();
        shaped(values, (VALUES, points), modes, |values| self.type1_vec(values))
    }

    /// [`type2`](Self::type2) to a new array, with the shapes of [`type1_array`](Self::type1_array).
    pub fn type2_array<D: Dimension>(&mut self, modes: &ArrayRef<M, D>) -> Result<ArrayD<V>> {
        let [own, points] = self.sides();
        shaped(modes, (MODES, own), points, |modes| self.type2_vec(modes))
    }

    fn sides(&self) -> [Side; 2] {
        let [modes, points] = self.axes();
        let [images, coils] = self.encoding.rows();
        [Side::new(images, modes), Side::new(coils, points)]
    }
}

impl<T: Real> Type3Plan<T> {
    /// [`forward`](Self::forward) from (…, sources) to a new array (…, targets), for input in any memory order.
    pub fn forward_array<D: Dimension>(
        &mut self,
        values: &ArrayRef<Complex<T>, D>,
    ) -> Result<ArrayD<Complex<T>>> {
        let [sources, targets] = self.counts().map(|count| Side::new(1, Axes::Points(count)));
        shaped(values, (VALUES, sources), targets, |values| self.forward_vec(values))
    }

    /// [`adjoint`](Self::adjoint) likewise.
    pub fn adjoint_array<D: Dimension>(
        &mut self,
        values: &ArrayRef<Complex<T>, D>,
    ) -> Result<ArrayD<Complex<T>>> {
        let [sources, targets] = self.counts().map(|count| Side::new(1, Axes::Points(count)));
        shaped(values, (VALUES, targets), sources, |values| self.adjoint_vec(values))
    }
}

/// One vector's axes: that of its maps or sets, if there are several, and then the rest.
struct Side {
    outer: Vec<usize>,
    inner: Vec<usize>,
    is_points: bool,
}

impl Side {
    fn new(outer: usize, inner: Axes) -> Self {
        let is_points = matches!(inner, Axes::Points(_));
        Self { outer: Vec::from_iter((outer > 1).then_some(outer)), inner: inner.lengths(), is_points }
    }

    fn batch_of<'a>(&self, shape: &'a [usize]) -> Option<&'a [usize]> {
        let inner =
            if self.is_points { Axes::Points(self.inner[0]) } else { Axes::Modes(&self.inner, false) };
        inner.batch_of(shape)?.strip_suffix(&*self.outer)
    }
}

fn shaped<I: Clone, O, D: Dimension>(
    input: &ArrayRef<I, D>,
    (name, from): (&str, Side),
    to: Side,
    transform: impl FnOnce(View<I>) -> Result<Vec<O>>,
) -> Result<ArrayD<O>> {
    let refusal = || {
        let axes = [&*from.outer, &from.inner].concat();
        Error::invalid(
            "shape",
            input.shape(),
            format!("{name} must end in the axes {axes:?}, after any of a batch"),
        )
    };
    let shape = [from.batch_of(input.shape()).ok_or_else(refusal)?, &to.outer, &to.inner].concat();
    let output = transform((&input.as_standard_layout()).into())?;
    ArrayD::from_shape_vec(shape, output).map_err(|_| refusal())
}
