//! The part of XLA's C interface that the handler uses. It is the same in versions 0.1 to 0.5; a
//! structure that grew meanwhile is declared only as far as it is read.

use std::ffi::{c_char, c_void};

pub const MAJOR_VERSION: i32 = 0;
pub const OLDEST_MINOR_VERSION: i32 = 1;
pub const NEWEST_MINOR_VERSION: i32 = 5;

pub const METADATA_EXTENSION: u32 = 1;
pub const EXECUTE_STAGE: u32 = 3;
pub const BUFFER: u32 = 1;
pub const ARRAY_ATTRIBUTE: u32 = 1;

pub const INVALID_ARGUMENT: u32 = 3;
pub const RESOURCE_EXHAUSTED: u32 = 8;
pub const INTERNAL: u32 = 13;

pub const PRED: u32 = 1;
pub const F32: u32 = 11;
pub const F64: u32 = 12;
pub const C64: u32 = 15;
pub const C128: u32 = 18;

/// An error of XLA's, or null for success.
pub type Status = *mut c_void;

/// How most structures start.
#[repr(C)]
pub struct Header {
    size: usize,
    pub extension: *mut Extension,
}

impl Header {
    pub fn of<T>() -> Self {
        Self { size: size_of::<T>(), extension: std::ptr::null_mut() }
    }
}

#[repr(C)]
pub struct Extension {
    size: usize,
    pub kind: u32,
    next: *mut Extension,
}

#[repr(C)]
pub struct MetadataExtension {
    base: Extension,
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Metadata {
    size: usize,
    pub version: Version,
    pub traits: u32,
}

#[repr(C)]
pub struct Version {
    pub header: Header,
    pub major: i32,
    pub minor: i32,
}

#[repr(C)]
pub struct Api {
    header: Header,
    pub version: Version,
    internal: *const c_void,
    pub create_error: unsafe extern "C" fn(*mut CreateError) -> Status,
    unused_functions: [*const c_void; 3],
    pub get_stream: unsafe extern "C" fn(*mut GetStream) -> Status,
}

#[repr(C)]
pub struct CreateError {
    pub header: Header,
    pub message: *const c_char,
    pub code: u32,
}

#[repr(C)]
pub struct GetStream {
    pub header: Header,
    pub context: *mut c_void,
    pub stream: *mut c_void,
}

#[repr(C)]
pub struct CallFrame {
    pub header: Header,
    pub api: *const Api,
    pub context: *mut c_void,
    pub stage: u32,
    pub arguments: Buffers,
    pub results: Buffers,
    pub attributes: Attributes,
}

#[repr(C)]
pub struct Buffers {
    header: Header,
    pub len: i64,
    pub kinds: *const u32,
    pub buffers: *const *const Buffer,
}

#[repr(C)]
pub struct Buffer {
    header: Header,
    pub dtype: u32,
    pub data: *mut c_void,
    pub rank: i64,
    pub shape: *const i64,
}

#[repr(C)]
pub struct Attributes {
    header: Header,
    pub len: i64,
    pub kinds: *const u32,
    pub names: *const *const Name,
    pub values: *const *const c_void,
}

#[repr(C)]
pub struct Name {
    pub start: *const u8,
    pub len: usize,
}

#[repr(C)]
pub struct ArrayAttribute {
    pub dtype: u32,
    pub len: usize,
    pub data: *const c_void,
}
