//! A transform in one call.

use pyo3::prelude::*;

use super::identity::Key;
use super::{Cache, check_out, with_room};
use crate::array::{Array, Output};
use crate::error::Result;
use crate::operator::Geometry;
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::detach;

/// One transform. Leading axes of the points are stacked sets.
pub struct Call<'a> {
    pub settings: Settings,
    pub adjoint: bool,
    pub points: Array<'a>,
    pub targets: Option<Array<'a>>,
    pub input: Array<'a>,
    pub output: Output<'a>,
}

impl Call<'_> {
    pub fn run(mut self, queue: &Queue) -> Result<()> {
        let lengths = match self.points.shape {
            [sets @ .., len, _] if !sets.is_empty() => {
                Some(vec![*len as usize; sets.iter().product::<i64>() as usize])
            }
            _ => None,
        };
        if lengths.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let geometry = Geometry { points: self.points, targets: self.targets, lengths, target_lengths: None };
        let sides = if self.adjoint {
            [*self.output.array(), self.input]
        } else {
            [self.input, *self.output.array()]
        };
        let batch = (sides[0].len() * self.points.dimensions()).checked_div(self.points.len()).unwrap_or(0);
        let key = Key::new(
            Settings { max_batch: Some(batch.max(1)), ..self.settings },
            sides.map(|side| side.dtype.is_real()),
            &geometry,
        );
        let mut entry = check_out(key, queue, &geometry)?;
        entry.placed.move_to(queue)?;
        with_room(|| entry.placed.operator.apply(self.adjoint, self.input, &mut self.output))
            .and(queue.finish())?;
        Cache::store(Some(entry));
        Ok(())
    }
}

#[pyfunction]
pub fn transform(
    py: Python,
    settings: Settings,
    stream: Stream,
    geometry: Geometry,
    adjoint: bool,
    input: Array,
    output: Output,
) -> Result<()> {
    detach(py, || {
        let queue = Queue::new(&settings, stream, geometry.arrays().chain([input]))?;
        Call { settings, adjoint, points: geometry.points, targets: geometry.targets, input, output }
            .run(&queue)
    })
}
