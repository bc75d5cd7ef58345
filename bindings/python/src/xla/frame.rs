//! Reads a transform out of XLA's call frame.

use super::abi::{self, ArrayAttribute, Buffers, CallFrame};
use crate::array::{Array, Dtype, Output};
use crate::cache::Call;
use crate::error::{Error, Result};
use crate::settings::Settings;

/// The arguments are the input, the points and, for type 3, the targets.
///
/// # Safety
/// The frame comes from XLA, for this GPU.
pub unsafe fn read(frame: &CallFrame, gpu: Option<usize>) -> Result<Call<'_>> {
    // SAFETY: the caller's promise.
    let (arguments, results) = unsafe { (arrays(&frame.arguments, gpu)?, arrays(&frame.results, gpu)?) };
    let (&[input, points, ref targets @ ..], &[output]) = (&arguments[..], &results[..]) else {
        return Err(malformed("operands"));
    };
    // SAFETY: the caller's promise.
    let list = |name| unsafe { attribute(frame, name) };
    let optional = |name| list(name).map(|numbers| numbers.first().copied());
    let number = |name| optional(name)?.ok_or_else(|| malformed(name));
    let shape = list("shape")?.iter().map(|&len| len as usize).collect();
    let settings = Settings {
        shape: targets.is_empty().then_some(shape),
        double: input.dtype.is_double(),
        tol: number("tol")?,
        sign: number("sign")? as i64,
        fft_order: number("fft_order")? != 0.0,
        upsampling: optional("upsampling")?,
        deterministic: number("deterministic")? != 0.0,
        max_batch: None,
        memory_limit: optional("memory_limit")?.map(|bytes| bytes as usize),
        gpu,
        threads: optional("threads")?.map(|threads| threads as usize),
        half: optional("half")?.is_some_and(|half| half != 0.0),
    };
    // SAFETY: XLA lends a result to the handler alone, and no operand is aliased to it.
    let output = unsafe { Output::new(output) };
    let adjoint = number("adjoint")? != 0.0;
    Ok(Call { settings, adjoint, points, targets: targets.first().copied(), input, output })
}

/// # Safety
/// Unless `len` is 0, that many elements at `start` last for `'a`.
unsafe fn elements<'a, E>(start: *const E, len: usize) -> &'a [E] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

/// # Safety
/// As for [`read`].
unsafe fn arrays(list: &Buffers, gpu: Option<usize>) -> Result<Vec<Array<'_>>> {
    // SAFETY: the lists have this length, and the call asks for row-major buffers.
    let array = |index| unsafe {
        if *list.kinds.add(index) != abi::BUFFER {
            return Err(malformed("operands"));
        }
        let buffer = &**list.buffers.add(index);
        let dtype = match buffer.dtype {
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
/// As for [`read`].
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
