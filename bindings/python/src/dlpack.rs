//! Reads DLPack capsules. They are borrowed, not consumed, so each frees itself after the call.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::slice;

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::array::{Array, Dtype, Output};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED: i32 = 3;
const CUDA_MANAGED: i32 = 13;
const UNSIGNED: u8 = 1;
const FLOAT: u8 = 2;
const COMPLEX: u8 = 5;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    rank: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// Only this form can describe a read-only array.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    manager: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Tensor,
}

impl<'a, 'py> FromPyObject<'a, 'py> for Array<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let capsule = object.cast::<PyCapsule>()?;
        // SAFETY: a capsule with one of these names holds this structure for as long as it lives.
        unsafe {
            if capsule.is_valid_checked(Some(c"dltensor")) {
                return read(capsule.pointer_checked(Some(c"dltensor"))?.cast().as_ref());
            }
            let versioned = capsule.pointer_checked(Some(c"dltensor_versioned"))?.cast::<Versioned>();
            match versioned.cast::<u32>().read() {
                1 => read(&versioned.as_ref().tensor),
                major => Err(PyBufferError::new_err(format!("DLPack {major} is not supported, only 1"))),
            }
        }
    }
}

impl<'a, 'py> FromPyObject<'a, 'py> for Output<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        // SAFETY: the Python half allocates each output for the one call, or the call checks it against its inputs.
        object.extract().map(|array| unsafe { Self::new(array) })
    }
}

/// # Safety
/// The tensor is a valid one.
unsafe fn read(tensor: &Tensor) -> PyResult<Array<'_>> {
    let gpu = match tensor.device_type {
        CPU | CUDA_PINNED => None,
        CUDA | CUDA_MANAGED => Some(tensor.device_id as usize),
        other => {
            let message =
                format!("an array is on a device of DLPack's type {other}: move it to the CPU or CUDA");
            return Err(PyBufferError::new_err(message));
        }
    };
    let dtype = match (tensor.type_code, tensor.bits, tensor.lanes) {
        (UNSIGNED, 8, 1) => Dtype::Byte,
        (FLOAT, 32, 1) => Dtype::Float32,
        (FLOAT, 64, 1) => Dtype::Float64,
        (COMPLEX, 64, 1) => Dtype::Complex64,
        (COMPLEX, 128, 1) => Dtype::Complex128,
        _ => return Err(PyBufferError::new_err("an array is not of 32-bit or 64-bit floats")),
    };
    // SAFETY: the shape and the strides each have `rank` elements, unless they are null.
    let per_axis = |start: *const i64| {
        if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start, tensor.rank as usize) } }
    };
    let shape = per_axis(tensor.shape);
    if !is_row_major(shape, per_axis(tensor.strides)) {
        return Err(PyBufferError::new_err("an array is not contiguous"));
    }
    let address = tensor.data.expose_provenance() + tensor.byte_offset as usize;
    // SAFETY: the tensor keeps its memory alive, and the Python half passes the stream that it is used on.
    Ok(unsafe { Array::new(address, dtype, shape, gpu) })
}

fn is_row_major(shape: &[i64], strides: &[i64]) -> bool {
    let mut axes = shape.iter().zip(strides).rev();
    let step = |expected: i64, (&len, &stride): (&i64, &i64)| {
        (len == 1 || stride == expected).then(|| expected * len)
    };
    shape.contains(&0) || axes.try_fold(1, step).is_some()
}
