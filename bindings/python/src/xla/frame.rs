//! Reads a transform or a solve out of XLA's call frame.

use super::abi::{self, ArrayAttribute, Buffers, CallFrame};
use crate::array::{Array, Dtype, Output};
use crate::cache::Call;
use crate::error::{Error, Result};
use crate::inverse::Job;
use crate::model::{Limits, Model};
use crate::operator::Geometry;
use crate::settings::{Given, Settings};

pub struct Frame<'a> {
    frame: &'a CallFrame,
    gpu: Option<usize>,
    arguments: Vec<Array<'a>>,
    results: Vec<Output<'a>>,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// The frame comes from XLA, for this GPU.
    pub unsafe fn new(frame: &'a CallFrame, gpu: Option<usize>) -> Result<Self> {
        // SAFETY: XLA keeps the frame and its buffers alive for the call, as this function's caller vouches.
        let (arguments, results) = unsafe { (arrays(&frame.arguments, gpu)?, arrays(&frame.results, gpu)?) };
        // SAFETY: XLA lends a result to the handler alone, and no operand is aliased to it.
        let results = results.into_iter().map(|result| unsafe { Output::new(result) }).collect();
        Ok(Self { frame, gpu, arguments, results })
    }

    pub fn optional(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.list(name)?.first().copied())
    }

    pub fn settings(&self) -> Result<Settings> {
        Settings::new(Given {
            shape: self.counts("shape")?,
            double: self.number("double")? != 0.0,
            tol: self.number("tol")?,
            sign: self.number("sign")? as i64,
            fft_order: self.number("fft_order")? != 0.0,
            upsampling: self.optional("upsampling")?,
            deterministic: self.number("deterministic")? != 0.0,
            max_batch: self.count("max_batch")?,
            memory_limit: self.count("memory_limit")?,
            gpu: self.gpu,
            threads: self.count("threads")?,
            half: self.optional("half")?.is_some_and(|half| half != 0.0),
            periods: Some(self.list("periods")?.to_vec()).filter(|periods| !periods.is_empty()),
        })
    }

    /// The arguments are the input, the points, any targets of type 3, and any mask.
    pub fn transform(mut self, settings: Settings) -> Result<Call<'a>> {
        let (&[input, points, ref rest @ ..], Some(output)) = (&self.arguments[..], self.results.pop())
        else {
            return Err(malformed("operands"));
        };
        let [targets, mask] = [false, true]
            .map(|is_mask| rest.iter().copied().find(|array| (array.dtype == Dtype::Byte) == is_mask));
        // Exported programs hold this name.
        let geometry = self.geometry(points, targets, mask)?;
        let to_points = self.number("adjoint")? != 0.0;
        Ok(Call { settings, to_points, geometry, input, output })
    }

    /// The arguments are those of a type 2, and then the values.
    pub fn point_gradient(mut self, settings: Settings) -> Result<(Call<'a>, Array<'a>)> {
        let values = self.arguments.pop().ok_or_else(|| malformed("operands"))?;
        Ok((self.transform(settings)?, values))
    }

    /// The arguments are those of the Python half's `Operands` that the attribute `given` marks.
    pub fn solve(mut self) -> Result<(Job<'a>, Model<'a>)> {
        let mut arguments = self.arguments.iter().copied();
        let operands: Vec<_> = self
            .list("given")?
            .iter()
            .map(|&given| if given != 0.0 { arguments.next() } else { None })
            .collect();
        let (
            &[Some(data), prior, start, Some(damping), Some(points), mask, ref multipliers @ .., extra],
            Some(status),
            Some(output),
        ) = (&operands[..], self.results.pop(), self.results.pop())
        else {
            return Err(malformed("operands"));
        };
        let task = self.number("task")? as u8;
        let of_values = self.number("of_values")? != 0.0;
        Ok((
            Job {
                task,
                of_values,
                limits: Limits {
                    max_iterations: self.count("max_iterations")?,
                    residual: self.optional("residual")?,
                },
                data,
                prior,
                start,
                damping,
                extra,
                output,
                status,
                callback: None,
                ranks: None,
            },
            Model {
                geometry: self.geometry(points, None, mask)?,
                multipliers: multipliers.try_into().map_err(|_| malformed("operands"))?,
            },
        ))
    }

    fn geometry(
        &self,
        points: Array<'a>,
        targets: Option<Array<'a>>,
        mask: Option<Array<'a>>,
    ) -> Result<Geometry<'a>> {
        Ok(Geometry {
            points,
            targets,
            mask,
            lengths: self.counts("lengths")?,
            target_lengths: self.counts("target_lengths")?,
        })
    }

    fn list(&self, name: &str) -> Result<&'a [f64]> {
        // SAFETY: the promise of `new`'s caller.
        unsafe { attribute(self.frame, name) }
    }

    fn number(&self, name: &str) -> Result<f64> {
        self.optional(name)?.ok_or_else(|| malformed(name))
    }

    fn count(&self, name: &str) -> Result<Option<usize>> {
        Ok(self.optional(name)?.map(|count| count as usize))
    }

    fn counts(&self, name: &str) -> Result<Option<Vec<usize>>> {
        let list = self.list(name)?;
        Ok((!list.is_empty()).then(|| list.iter().map(|&count| count as usize).collect()))
    }
}

/// # Safety
/// Unless `len` is 0, that many elements at `start` last for `'a`.
unsafe fn elements<'a, E>(start: *const E, len: usize) -> &'a [E] {
    // SAFETY: XLA gives `len` elements at `start`, which stay alive for the call.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

/// # Safety
/// As for [`Frame::new`].
unsafe fn arrays(list: &Buffers, gpu: Option<usize>) -> Result<Vec<Array<'_>>> {
    // SAFETY: the lists have this length, and the call asks for row-major buffers.
    let array = |index| unsafe {
        if *list.kinds.add(index) != abi::BUFFER {
            return Err(malformed("operands"));
        }
        let buffer = &**list.buffers.add(index);
        let dtype = match buffer.dtype {
            abi::PRED => Dtype::Byte,
            abi::F32 => Dtype::Float32,
            abi::F64 => Dtype::Float64,
            abi::C64 => Dtype::Complex64,
            abi::C128 => Dtype::Complex128,
            _ => return Err(malformed("element types")),
        };
        Ok(Array::new(
            buffer.data.expose_provenance(),
            dtype,
            elements(buffer.shape, buffer.rank as usize),
            gpu,
        ))
    };
    (0..list.len as usize).map(array).collect()
}

/// Every attribute is an array of `f64`. One that is absent reads as empty.
///
/// # Safety
/// As for [`Frame::new`].
unsafe fn attribute<'a>(frame: &'a CallFrame, name: &str) -> Result<&'a [f64]> {
    let list = &frame.attributes;
    // SAFETY: the lists have this length, and each value is read as the kind and type that it declares.
    unsafe {
        let names = elements(list.names, list.len as usize);
        let is_it = |&found: &*const abi::Name| elements((*found).start, (*found).len) == name.as_bytes();
        let Some(index) = names.iter().position(is_it) else { return Ok(&[]) };
        let array = (*list.values.add(index)).cast::<ArrayAttribute>();
        if *list.kinds.add(index) != abi::ARRAY_ATTRIBUTE || (*array).dtype != abi::F64 {
            return Err(malformed(name));
        }
        Ok(elements((*array).data.cast(), (*array).len))
    }
}

fn malformed(part: &str) -> Error {
    Error::invalid(format!("a custom call has the wrong {part}: make it through rustnufft.jax"))
}
