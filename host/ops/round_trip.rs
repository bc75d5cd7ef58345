//! `Eᴴ W E` as type 2, the weights, and type 1.

use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::pieces::Reorder;
use rustnufft_shared::formula::vector::Weigh;

use super::low_rank::Encoding;
use super::model::Model;
use super::selection::Selection;
use super::{Precise, chunks, elements};
use crate::backend::{Array, Executor, Numbers, NumbersMut, Source, UNUSED};
use crate::error::Result;

pub struct RoundTrip<T> {
    pub transform: Encoding<T>,
    weights: Option<Arc<Array<T>>>,
    selection: Option<Arc<Selection>>,
    /// The transform's order of the points. If the operator is applied often, its weights and values are kept in that
    /// order.
    order: Option<Arc<Array<u32>>>,
    /// The values of the vectors of modes in flight.
    pub values: Array<Complex<T>>,
}

impl<T: Precise> RoundTrip<T> {
    pub fn new(
        exec: &Executor<T>,
        model: Model<T>,
        mut transform: Encoding<T>,
        is_frequent: bool,
    ) -> Result<Self> {
        // A value may be NaN where `P` is zero, as where `W` is.
        let mut weights = model.powers(exec, true)?.or(model.weights);
        let order = if is_frequent { transform.renumber(exec, &mut weights)? } else { None };
        let values = exec.queue.array(transform.groups_in_flight().saturating_mul(transform.lengths()[1]))?;
        let weights = weights.map(Arc::new);
        let order = order.map(Arc::new);
        Ok(Self { transform, weights, selection: model.selection, order, values })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self {
            transform: self.transform.share(exec)?,
            weights: self.weights.clone(),
            selection: self.selection.clone(),
            order: self.order.clone(),
            values: exec.queue.array(self.values.len())?,
        })
    }

    /// The caller's points, with any that a mask leaves out.
    pub fn points(&self) -> usize {
        self.selection.as_ref().map_or(self.transform.spec().request.points, |selection| selection.all())
    }

    /// The lengths of one vector of modes, and of all the caller's values for it.
    pub fn lengths(&self) -> [usize; 2] {
        [self.transform.lengths()[0], self.transform.rows()[1].saturating_mul(self.points())]
    }

    /// Copies the caller's values of some vectors to the start of this operator's own, in its order. They may be on the
    /// host.
    pub fn load(&mut self, exec: &Executor<T>, given: Source<Complex<T>>) -> Result<()> {
        let Self { values, order, selection, .. } = self;
        let mut load = |given: Source<Complex<T>>| {
            let own = values.start_mut(given.len());
            let Some(order) = order else { return exec.queue.copy(given, own) };
            exec.queue.reading(given, |given| {
                let reorder = Reorder::<T, T>::new(order.len());
                exec.fill((own.pairs(), order.len()), reorder, (given.pairs(), order.source()))
            })
        };
        let Some(selection) = selection else { return load(given) };
        selection.weights(exec, given.into(), |kept| match kept {
            Numbers::Complex(kept) => load(kept),
            Numbers::Real(_) => unreachable!("the copy has the type of the values"),
        })
    }

    /// From an index in its own values to that in the caller's.
    pub fn callers_index(&self, exec: &Executor<T>, mut index: usize) -> Result<usize> {
        if let Some(order) = &self.order {
            let point = index % order.len();
            index = index - point + exec.queue.download(order.source().part(point..point + 1))?[0] as usize;
        }
        self.selection.as_ref().map_or(Ok(index), |selection| selection.index(exec, index))
    }

    /// Real output gets the real part.
    pub fn apply(&mut self, exec: &Executor<T>, input: Numbers<T>, mut output: NumbersMut<T>) -> Result<()> {
        let [modes, values] = self.transform.lengths();
        chunks(output.len() / modes, self.transform.groups_in_flight()).try_for_each(|chunk| {
            let len = chunk.len() * values;
            let of_modes = elements(&chunk, modes);
            self.transform.type2(
                exec,
                chunk.start,
                input.part(of_modes.clone()),
                self.values.start_mut(len).into(),
            )?;
            self.weigh(exec, len)?;
            self.transform.type1(exec, chunk.start, self.values.start(len).into(), output.part(of_modes))
        })
    }

    /// Multiplies the first `len` of its values by `W`.
    pub fn weigh(&mut self, exec: &Executor<T>, len: usize) -> Result<()> {
        let Some(weights) = &self.weights else { return Ok(()) };
        exec.fill(
            (self.values.start_mut(len).pairs(), weights.len()),
            Weigh::<T>::default(),
            (weights.source(), UNUSED),
        )
    }
}
