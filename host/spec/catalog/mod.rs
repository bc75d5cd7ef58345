//! The kernels on offer: one for each width at each of a few upsampling factors. Each starts from the exponential of a
//! semicircle (Barnett, Magland and af Klinteberg 2019), and is then fitted for the least largest error.
//!
//! `tools/fit_kernels.py` fits them, and writes `kernels.bin`: little-endian doubles, with a record for each width
//! at each upsampling in turn. [`Part`] lists what a record holds.

#[cfg(test)]
mod tests;

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::Arc;

use rustnufft_shared::kernel::{MAX_TERMS, MAX_WIDTH, MIN_WIDTH, Polynomials, terms};

use super::accuracy::AxisError;
use super::kernel::Kernel;
use super::memo::Memo;
use super::numerics::Chebyshev;

/// The upsampling factors. Most are the ratio of a length that FFTs are good at to a power of two.
pub const UPSAMPLINGS: [f64; 16] = [
    1.25, 1.265625, 1.3125, 1.40625, 1.5, 1.5625, 1.6, 1.6875, 1.75, 1.875, 1.953125, 2.0, 2.109375, 2.25,
    2.34375, 2.5,
];
/// The error of a kernel's derivative is listed for this many equal ranges of offsets, from a cell's middle to its edge.
pub const DERIVATIVE_STEPS: usize = 32;

static RECORDS: &[u8; 8 * UPSAMPLINGS.len() * STARTS[MAX_WIDTH + 1]] = include_bytes!("kernels.bin");

#[derive(Clone, Copy)]
enum Part {
    /// The fields of [`AxisError`], in order, for very many modes that fill the band.
    Errors,
    Spectrum,
    /// The polynomials of the first half of the cells, as `[power][cell]`.
    Weights,
    /// The largest relative error of the derivative over the band, at each of the [`DERIVATIVE_STEPS`].
    DerivativeErrors,
    /// The polynomials of the kernel, one cell narrower, whose differences give the derivative.
    Narrower,
}

/// Where each part starts in a record, and where the last one ends.
const fn part_starts(width: usize) -> [usize; 6] {
    let lengths =
        [6, width + 6, terms(width) * width.div_ceil(2), DERIVATIVE_STEPS, terms(width - 1) * (width / 2)];
    let mut starts = [0; 6];
    let mut part = 0;
    while part < lengths.len() {
        starts[part + 1] = starts[part] + lengths[part];
        part += 1;
    }
    starts
}

/// Where the record of each width starts among those of one upsampling, and where the last one ends.
const STARTS: [usize; MAX_WIDTH + 2] = {
    let mut starts = [0; MAX_WIDTH + 2];
    let mut width = MIN_WIDTH;
    while width <= MAX_WIDTH {
        starts[width + 1] = starts[width] + part_starts(width)[5];
        width += 1;
    }
    starts
};

/// Names one kernel of the catalogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Design {
    row: usize,
    pub width: usize,
}

impl Design {
    /// The kernel of this width whose band is the narrowest that still holds `1 / upsampling`.
    pub fn new(upsampling: f64, width: usize) -> Self {
        Self { row: UPSAMPLINGS.iter().rposition(|&listed| listed <= upsampling).unwrap_or(0), width }
    }

    /// The error on an axis of very many modes that fill the band.
    pub fn tabulated_error(self) -> AxisError {
        let [worst, typical, worst_offset, bias, amplification, edge_amplification] =
            from_fn(|index| self.number(Part::Errors, index));
        AxisError { worst, typical, worst_offset, bias, amplification, edge_amplification }
    }

    pub fn kernel(self) -> Arc<Kernel> {
        static READ: Memo<Design, Arc<Kernel>> = Memo::new();
        READ.get(self, || {
            let spectrum =
                Chebyshev((0..self.width + 6).map(|term| self.number(Part::Spectrum, term)).collect());
            let polynomials = self.polynomials(Part::Weights, self.width);
            Arc::new(Kernel::new(self, polynomials, PI / UPSAMPLINGS[self.row], spectrum))
        })
    }

    /// The polynomials of the kernel's derivative with respect to a point's position, in cells.
    ///
    /// They are the differences between neighbouring cells of a narrower kernel. With differences, a constant grid has
    /// a gradient of zero, and each frequency's error stays in proportion to its own derivative.
    pub fn derivatives(self) -> Polynomials<f64> {
        let width = self.width - 1;
        let narrower = self.polynomials(Part::Narrower, self.width - 1);
        let own = |power, cell| if cell < width { narrower.coefficient(width, power, cell) } else { 0.0 };
        let difference = |power, cell: usize| own(power, cell.wrapping_sub(1)) - own(power, cell);
        Polynomials { coefficients: from_fn(|power| from_fn(|cell| difference(power, cell))) }
    }

    /// The largest relative error of the [`derivatives`](Self::derivatives) over the band, for a point at offset `t`.
    pub fn derivative_error(self, t: f64) -> f64 {
        self.number(
            Part::DerivativeErrors,
            ((t.abs() * DERIVATIVE_STEPS as f64) as usize).min(DERIVATIVE_STEPS - 1),
        )
    }

    fn polynomials(self, part: Part, width: usize) -> Polynomials<f64> {
        let mut coefficients = [[0.0; MAX_WIDTH / 2]; MAX_TERMS];
        let cells = width.div_ceil(2);
        for index in 0..terms(width) * cells {
            coefficients[index / cells][index % cells] = self.number(part, index);
        }
        Polynomials { coefficients }
    }

    fn number(self, part: Part, index: usize) -> f64 {
        let record = self.row * STARTS[MAX_WIDTH + 1] + STARTS[self.width];
        f64::from_le_bytes(RECORDS.as_chunks().0[record + part_starts(self.width)[part as usize] + index])
    }
}
