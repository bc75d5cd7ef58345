//! The products and sums over the terms of a low-rank operator, and of its Toeplitz form.

use core::marker::PhantomData;

use super::{Formula, Inputs, Loop, Place, Shape, by_precision, past};
use crate::float::Float;
use crate::fold::Fold;
use crate::phase::cis;

/// `sum + a · b`.
#[inline(always)]
fn add_product<T: Float>(sum: [T; 2], a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0].fma(b[0], (-a[1]).fma(b[1], sum[0])), a[0].fma(b[1], a[1].fma(b[0], sum[1]))]
}

#[inline(always)]
fn conjugate_if<T: Float>(conjugates: bool, [re, im]: [T; 2]) -> [T; 2] {
    [re, im * if conjugates { -T::ONE } else { T::ONE }]
}

/// `output[term][row] = first[term] · second[row]`, for the maps in `first` and the `rows` of `second`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Expand<T> {
    pub rows: usize,
    pub columns: usize,
    /// Whether it takes the maps' conjugates.
    pub conjugates: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads the element's column in the map of its term, and in one of the `rows` of `second`.
unsafe impl<T: Float> Formula for Expand<T> {
    type First = [T; 2];
    type Second = [T; 2];
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("expand_f32", "expand_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.columns == self.columns);
        [output.rows().div_ceil(self.rows), self.rows].map(|rows| rows.saturating_mul(self.columns))
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], [T; 2], [T; 2]>) -> [T; 2] {
        let term = place.row / self.rows.max(1);
        let map = conjugate_if(self.conjugates, inputs.first(term * self.columns + place.column));
        let row = place.row - term * self.rows;
        add_product([T::ZERO; 2], map, inputs.second(row * self.columns + place.column))
    }
}

/// `output[row] = Σ first[term] · second[term][row]`, the transpose of [`Expand`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Collapse<T> {
    pub terms: usize,
    pub rows: usize,
    pub columns: usize,
    pub conjugates: bool,
    /// Whether the sum goes on from what the output holds.
    pub continues: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads the column of each of the `terms` maps, and the element's index in each term's block of
// `second`, which `reach` asserts to be as long as the output.
unsafe impl<T: Float> Formula for Collapse<T> {
    type First = [T; 2];
    type Second = [T; 2];
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("collapse_f32", "collapse_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.columns == self.columns && output.len == self.rows.saturating_mul(self.columns));
        [self.columns, output.len].map(|len| len.saturating_mul(self.terms))
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], [T; 2], [T; 2]>) -> [T; 2] {
        let mut sum = if self.continues { inputs.previous() } else { [T::ZERO; 2] };
        for term in 0..self.terms {
            let map = conjugate_if(self.conjugates, inputs.first(term * self.columns + place.column));
            sum = add_product(sum, map, inputs.second(term * self.rows * self.columns + place.index));
        }
        sum
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        match self.terms {
            1 => run.over(Self { terms: 1, ..self }),
            2 => run.over(Self { terms: 2, ..self }),
            _ => run.over(self),
        }
    }

    fn work(&self) -> usize {
        self.terms.max(1)
    }
}

/// The planes that hold a Hermitian matrix for each cell: the real parts on and below the diagonal, row by
/// row, and then the imaginary parts below it, unless the matrix is real.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Hermitian {
    pub order: usize,
    pub is_real: bool,
}

impl Hermitian {
    pub fn planes(self) -> usize {
        if self.is_real { self.real_plane(self.order, 0) } else { self.order * self.order }
    }

    /// The plane of an entry's real part, for `column <= row`.
    #[inline(always)]
    pub fn real_plane(self, row: usize, column: usize) -> usize {
        row * (row + 1) / 2 + column
    }

    /// The plane of an entry's imaginary part, for `column < row`.
    #[inline(always)]
    pub fn imaginary_plane(self, row: usize, column: usize) -> usize {
        self.real_plane(self.order, 0) + self.real_plane(row, column) - row
    }
}

/// The rows from `first_row` of each cell's matrix, in `first`, times its vector, `second[term][cell]`.
/// It takes `columns` of them from `first_column`, and any but the first add to the output.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Couple<T> {
    pub matrix: Hermitian,
    pub first_row: usize,
    pub first_column: usize,
    pub columns: usize,
    pub cells: usize,
    pub element: PhantomData<T>,
}

impl<T> Couple<T> {
    /// A CPU's loop over the cells is vectorised for up to so many columns.
    pub const UNROLLED: usize = 4;
}

// SAFETY: `reach` asserts that its rows and columns lie within the matrix, so it reads the element's cell in one
// of the matrix's planes, and in one of the vector's terms.
unsafe impl<T: Float> Formula for Couple<T> {
    type First = T;
    type Second = [T; 2];
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("couple_f32", "couple_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        let order = self.matrix.order;
        assert!(output.columns == self.cells && past(order, order, order) < usize::MAX);
        assert!(self.first_row.saturating_add(output.rows()) <= order);
        assert!(self.first_column.saturating_add(self.columns) <= order);
        [self.matrix.planes(), order].map(|planes| planes.saturating_mul(self.cells))
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, [T; 2], [T; 2]>) -> [T; 2] {
        let row = self.first_row + place.row;
        let mut sum = if self.first_column > 0 { inputs.previous() } else { [T::ZERO; 2] };
        let entry = |plane: usize| inputs.first(plane * self.cells + place.column);
        for step in 0..self.columns {
            let column = self.first_column + step;
            let later = row.max(column);
            let earlier = row.min(column);
            let real_plane = self.matrix.real_plane(later, earlier);
            let re = entry(real_plane);
            let cell = inputs.second(column * self.cells + place.column);
            sum = if self.matrix.is_real {
                [re.fma(cell[0], sum[0]), re.fma(cell[1], sum[1])]
            } else {
                // The diagonal reads a plane too, so that the loop over the cells has no branch.
                let (plane, sign) = match column == row {
                    true => (real_plane, T::ZERO),
                    false => (
                        self.matrix.imaginary_plane(later, earlier),
                        if column < row { T::ONE } else { -T::ONE },
                    ),
                };
                add_product(sum, [re, sign * entry(plane)], cell)
            };
        }
        sum
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        let of = |is_real, columns| Self { matrix: Hermitian { is_real, ..self.matrix }, columns, ..self };
        match (self.matrix.is_real, self.columns) {
            (true, 1) => run.over(of(true, 1)),
            (true, 2) => run.over(of(true, 2)),
            (true, 3) => run.over(of(true, 3)),
            (true, 4) => run.over(of(true, 4)),
            (false, 1) => run.over(of(false, 1)),
            (false, 2) => run.over(of(false, 2)),
            (false, 3) => run.over(of(false, 3)),
            (false, 4) => run.over(of(false, 4)),
            _ => run.over(self),
        }
    }

    fn work(&self) -> usize {
        self.columns.max(1)
    }
}

/// Multiplies arrays of modes, in `first`, by a product of two factors. `second` has one for each column,
/// and then one for each of an array's `rows`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Modulate<T> {
    pub rows: usize,
    pub columns: usize,
    pub conjugates: bool,
    /// Whether it adds to what the output holds.
    pub continues: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `first` at the element's own index, and `second` at the column or among the `rows` factors
// that follow the columns'.
unsafe impl<T: Float> Formula for Modulate<T> {
    type First = [T; 2];
    type Second = [T; 2];
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("modulate_f32", "modulate_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.columns == self.columns && self.rows > 0);
        [output.len, self.columns.saturating_add(self.rows)]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], [T; 2], [T; 2]>) -> [T; 2] {
        let of_row = inputs.second(self.columns + place.row % self.rows.max(1));
        let factor = add_product([T::ZERO; 2], of_row, inputs.second(place.column));
        let sum = if self.continues { inputs.previous() } else { [T::ZERO; 2] };
        add_product(sum, conjugate_if(self.conjugates, factor), inputs.first(place.index))
    }
}

/// The weights in `second`, or ones, times `2 cos(frequency · x - 2π · lag)` for each of the first
/// `dimensions` axes of the coordinates in `first`, `[axis][point]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fringe<T> {
    pub points: usize,
    pub dimensions: usize,
    /// A fold for each axis, which has a cell for each turn of that axis's frequency, and a width of 2.
    pub folds: [Fold; 3],
    pub lags: [f64; 3],
    pub has_weights: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads the element's point, which `reach` asserts to be one of the `points`, on each of the
// `dimensions` axes, and among the weights if it has any.
unsafe impl<T: Float> Formula for Fringe<T> {
    type First = f64;
    type Second = T;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("fringe_f32", "fringe_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.len == self.points);
        [self.dimensions.saturating_mul(self.points), if self.has_weights { self.points } else { 0 }]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, T, [T; 2]>) -> [T; 2] {
        let mut weight = if self.has_weights { inputs.second(place.index).widen() } else { 1.0 };
        for axis in 0..3 {
            if axis < self.dimensions {
                let angle = self.folds[axis].fraction(inputs.first(axis * self.points + place.index));
                weight *= 2.0 * cis::<T>(angle - self.lags[axis])[0];
            }
        }
        [T::narrow(weight), T::ZERO]
    }

    fn work(&self) -> usize {
        1 + 8 * self.dimensions
    }
}
