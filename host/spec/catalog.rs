//! The kernels on offer: one for each width at each of a few upsampling factors.

use std::sync::Arc;

use rustnufft_shared::kernel::{MAX_WIDTH, MIN_WIDTH};

use super::accuracy::AxisError;
use super::kernel::Kernel;
use super::memo::Memo;
use super::table::TABLE;

pub const UPSAMPLINGS: [f64; 11] = [1.25, 1.3125, 1.40625, 1.5, 1.6, 1.6875, 1.75, 1.875, 2.0, 2.25, 2.5];
pub const WIDTHS: usize = MAX_WIDTH - MIN_WIDTH + 1;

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
        let [_, _, typical, worst_offset, bias, amplification] = TABLE[self.row][self.width - MIN_WIDTH];
        AxisError { typical, worst_offset, bias, amplification }
    }

    pub fn kernel(self) -> Arc<Kernel> {
        static FITTED: Memo<Design, Arc<Kernel>> = Memo::new();
        let [beta, exponent, ..] = TABLE[self.row][self.width - MIN_WIDTH];
        FITTED.get(self, || Arc::new(Kernel::fit(self.width, UPSAMPLINGS[self.row], beta, exponent)))
    }
}
