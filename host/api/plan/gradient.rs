//! Gradients with respect to the points.

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::gradient::{Contract, Differentiate};
use rustnufft_shared::formula::vector::Pick;

use super::{MODES, Plan, VALUES};
use crate::api::workbench::{Array, NONE, Workbench};
use crate::api::{Real, View, ViewMut};
use crate::engine::{Sink, Source};
use crate::error::{Error, Result};
use crate::spec::Sign;
use crate::stages::{chunks, elements};

/// For the vectors in flight: the modes and the values of the derivative along each axis.
pub struct Workspace<T> {
    modes: Array<Complex<T>>,
    values: Array<Complex<T>>,
    sums: Array<f64>,
}

impl<T: Real> Plan<T> {
    /// The vector-Jacobian product with respect to the points, for either type: `gradient[j][axis]` is
    /// the derivative of `Re Σ conj(values) · type2(modes)` by that coordinate, summed over the batch.
    ///
    /// Let a real loss `L` have the cotangent `∂L/∂Re + i ∂L/∂Im` at a transform's output.
    /// - For type 2, pass its input as `modes` and the cotangent as `values`.
    /// - For type 1, pass the cotangent as `modes` and its input as `values`.
    ///
    /// Weights, maps and stacked sets count. It costs one type 2 for each axis, and is within ten times
    /// the tolerance. The first call allocates arrays for those, outside any memory limit.
    ///
    /// ```
    /// use rustnufft::{Complex64, Plan};
    ///
    /// // With only the mode k = 1, type 2 is exp(-ix), whose real part has the slope -sin(x).
    /// let mut plan = Plan::<f64>::builder(&[4]).tolerance(1e-10).build(&[&[0.5]])?;
    /// let mut gradient = [0.0];
    /// plan.point_gradient(&[0.0, 0.0, 0.0, 1.0].map(Complex64::from), &[Complex64::ONE], &mut gradient)?;
    /// assert!((gradient[0] + 0.5f64.sin()).abs() < 1e-9);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn point_gradient<'a>(
        &mut self,
        modes: impl Into<View<'a, Complex<T>>>,
        values: impl Into<View<'a, Complex<T>>>,
        gradient: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        const GRADIENT: &str = "the gradient";
        let (modes, values, gradient) = (modes.into(), values.into(), gradient.into());
        let vectors = self.count_vectors(values.len(), modes.len())? / self.maps;
        let (points, dimensions) = (self.spec.request.points, self.spec.grid.len());
        if gradient.len() != points * dimensions {
            let needed = format!("{}: {points} points times {dimensions} axes", points * dimensions);
            return Err(Error::LengthMismatch { name: GRADIENT, found: gradient.len(), needed });
        }
        let (bench, admitted) = (Workbench::new(&self.device)?, self.device.admit(MODES, modes)?);
        bench.device.run((VALUES, values), (GRADIENT, gradient), |values, gradient| match points {
            0 => Ok(()),
            _ => self.differentiate(&bench, [admitted, values], gradient, vectors),
        })?;
        self.device.release(modes.owner)
    }

    /// `vectors` counts those of modes.
    fn differentiate(
        &mut self,
        bench: &Workbench<T>,
        [modes, values]: [Source<Complex<T>>; 2],
        gradient: Sink<T>,
        vectors: usize,
    ) -> Result<()> {
        let (request, in_flight) =
            (&self.spec.request, self.spec.footprint.vectors_in_flight.div_ceil(self.maps));
        let (points, dimensions) = (request.points, request.modes.len());
        let (modes_each, values_each) =
            (request.sets * request.modes.iter().product::<usize>(), self.maps * points);
        let lens = [modes_each, values_each].map(|each| each.saturating_mul(dimensions * in_flight));
        let fits = |old: &Workspace<T>| {
            [old.modes.len(), old.values.len()] == lens && old.sums.len() == gradient.len()
        };
        let workspace = match self.gradient.take().filter(fits) {
            Some(workspace) => workspace,
            None => Workspace {
                modes: bench.array(lens[0])?,
                values: bench.array(lens[1])?,
                sums: bench.array(gradient.len())?,
            },
        };
        let workspace = self.gradient.insert(workspace);

        // An empty batch still has to write its zeros.
        for chunk in chunks(vectors, in_flight).chain((vectors == 0).then_some(0..0)) {
            let (len, value_vectors) = (chunk.len() * modes_each, chunk.len() * self.maps);
            bench.reading(modes.part(elements(&chunk, modes_each)), |modes| {
                (0..dimensions).try_for_each(|axis| {
                    let formula = Differentiate::<T> {
                        rows_apart: request.modes[axis + 1..]
                            .split_last()
                            .map_or(0, |(_, between)| between.iter().product()),
                        axis: self.spec.mode_axis(axis),
                        sign: if request.sign == Sign::Positive { -1 } else { 1 },
                        element: PhantomData,
                    };
                    let mut all = workspace.modes.sink();
                    bench.fill(
                        (all.part(axis * len..(axis + 1) * len), request.modes[dimensions - 1]),
                        formula,
                        (modes, NONE),
                    )
                })
            })?;
            let slopes = workspace.values.start_mut(dimensions * value_vectors * points);
            if vectors > 0 {
                self.engine.type2(
                    workspace.modes.start(dimensions * len),
                    slopes,
                    dimensions * value_vectors,
                    None,
                )?;
            }
            let contract = Contract::<T> {
                points,
                vectors: value_vectors,
                continues: chunk.start > 0,
                element: PhantomData,
            };
            bench.reading(values.part(elements(&chunk, values_each)), |values| {
                bench.fill((workspace.sums.sink(), dimensions), contract, (values, workspace.values.source()))
            })?;
        }
        bench.writing(gradient, |gradient| {
            bench.map(gradient, Pick::<f64, T>::new(0, 1, 1.0), workspace.sums.source())
        })
    }
}
