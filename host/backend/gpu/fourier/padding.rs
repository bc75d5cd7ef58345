//! The passes round an FFT that does not reach the modes itself. They also deconvolve.

use std::marker::PhantomData;
use std::sync::Arc;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, PairArgs};
use rustnufft_shared::formula::correction::{Correct, Spectrum};
use rustnufft_shared::index::ModeAxis;
use rustnufft_shared::symmetry::Slab;

use super::factored::Factored;
use super::{Call, slowest_last};
use crate::backend::gpu::cuda::{KernelName, Memory, Stream};
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, launch_each};
use crate::backend::{Evaluate, Factors, Operands, Sink, UNUSED};
use crate::error::Result;
use crate::spec::{Spec, Storage};

#[derive(Clone)]
pub struct Padding<T> {
    corrections: [Global<T>; 3],
    _tables: Arc<Memory<T>>,
}

/// A packed array's FFT is untangled, and that is undone on the way back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Untangle,
    Tangle,
}

impl<T: Real> Padding<T> {
    /// The GPU computes the factors, since an axis may have hundreds of millions.
    pub fn new(stream: &Stream, spec: &Spec, factors: Factors) -> Result<Self> {
        let (band, series) = spec.kernel.spectrum();
        let series = if factors == Factors::Corrections { series } else { &[1.0] };
        let axes = Vec::from_iter((0..spec.grid.len()).map(|axis| spec.mode_axis(axis)));
        let len = |axis: &ModeAxis| axis.highest() as usize + 1;
        let tables = stream.alloc::<T>(axes.iter().map(len).sum())?;
        let mut corrections = Vec::new();
        let mut start = 0;
        for axis in &axes {
            let step = std::f64::consts::TAU / f64::from(axis.grid) / band;
            let formula = Correct::<T> { spectrum: Spectrum::new(series), step, element: PhantomData };
            let output = Sink::Gpu(tables.span()).into_part(start..start + len(axis));
            stream.evaluate(
                &formula,
                Operands { first: UNUSED, second: UNUSED, output, columns: usize::MAX },
            )?;
            corrections.push(tables.global().at(start));
            start += len(axis);
        }
        Ok(Self { corrections: slowest_last(&corrections, Global::NULL), _tables: Arc::new(tables) })
    }

    /// Takes the FFT of every bin, and writes the corrected modes. A slab is tangled on the cells' side of it, where
    /// they are in their own order.
    pub fn write_modes(&self, call: &Call<T>, fft: &Factored) -> Result<()> {
        if let Storage::Slab(_) = call.storage {
            let grids = call.args.grid_count as usize;
            self.pairs(call, (kernels::tangle_slab(), Step::Tangle), every_bin(call), grids)?;
        }
        fft.analyse(call)?;
        match call.storage {
            Storage::Packed => self.untangle_modes(&fft.reorder(call), every_bin(call)),
            _ => self.correct(&fft.reorder(call)).crop(),
        }
    }

    pub fn write_grids(&self, call: &Call<T>, fft: &Factored) -> Result<()> {
        let reordered = self.correct(&fft.reorder(call));
        let grids = call.args.grid_count as usize;
        if call.storage == Storage::Packed {
            self.tangle_modes(&reordered, every_bin(call))?;
        } else {
            let [x, y, z] = call.args.axes.map(|axis| axis.grid);
            let (args, threads) = reordered.over(grids, [x, y, z >> reordered.args.packed]);
            // SAFETY: each thread has one cell of the call's grids, and the tables cover every frequency.
            unsafe {
                launch_each(call.stream, call.stream.kernel(kernels::deconvolve_pad())?, threads, &args)
            }?;
        }
        fft.synthesise(call)?;
        match call.storage {
            Storage::Slab(_) => {
                self.pairs(call, (kernels::untangle_slab(), Step::Untangle), every_bin(call), grids)
            }
            _ => Ok(()),
        }
    }

    /// After the FFT of a packed grid, which has left the `stored` bins at the start of each axis.
    pub fn untangle_modes(&self, call: &Call<T>, stored: [ModeAxis; 3]) -> Result<()> {
        self.pairs(call, (kernels::untangle_modes(), Step::Untangle), stored, call.output_arrays())
    }

    pub fn tangle_modes(&self, call: &Call<T>, stored: [ModeAxis; 3]) -> Result<()> {
        self.pairs(call, (kernels::tangle_modes(), Step::Tangle), stored, call.args.grid_count as usize)
    }

    /// The same call, for kernels that deconvolve.
    fn correct<'a>(&self, call: &Call<'a, T>) -> Call<'a, T> {
        let packed = matches!(call.storage, Storage::Slab(_)).into();
        Call { args: DeconvolveArgs { corrections: self.corrections, packed, ..call.args }, ..*call }
    }

    fn pairs(
        &self,
        call: &Call<T>,
        (kernel, step): (KernelName<PairArgs<T>>, Step),
        stored: [ModeAxis; 3],
        arrays: usize,
    ) -> Result<()> {
        let sign = if call.positive_exponent == (step == Step::Untangle) { 1.0 } else { -1.0 };
        let [x, y, z] = stored.map(|axis| axis.modes);
        let (arrays, threads) = self.correct(call).over(arrays, [x, y, z / 2 + 1]);
        let args = PairArgs {
            arrays,
            stored,
            slab: if let Storage::Slab(slab) = call.storage { slab } else { Slab::NONE },
            turns: sign / f64::from(call.args.axes[2].grid),
        };
        // SAFETY: each thread has a pair of the `stored` bins of one of the call's arrays, which its grids hold.
        unsafe { launch_each(call.stream, call.stream.kernel(kernel)?, threads, &args) }
    }
}

/// The bins of a packed array's FFT.
fn every_bin<T>(call: &Call<T>) -> [ModeAxis; 3] {
    let [x, y, z] = call.args.axes.map(|axis| axis.grid);
    [x, y, z / 2].map(ModeAxis::whole)
}
