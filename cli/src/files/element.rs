//! The types of number that a file may hold, under each of NumPy's names for them.

use std::ffi::c_long;

use anyhow::{Result, bail};
use npyz::half::f16;
use rustnufft::Complex64;

use crate::precision::Precision;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Bool,
    Signed,
    Unsigned,
    Real,
    Complex,
}

#[derive(Clone, Copy)]
pub struct ElementType {
    class: Class,
    pub size: usize,
    is_big_endian: bool,
}

const NAMES: [(Class, usize, &[&str]); 18] = [
    (Class::Bool, 1, &["b1", "?", "bool", "bool_"]),
    (Class::Signed, 1, &["i1", "b", "int8", "byte"]),
    (Class::Signed, 2, &["i2", "h", "int16", "short"]),
    (Class::Signed, 4, &["i4", "i", "int32", "intc"]),
    (Class::Signed, 8, &["i8", "q", "int64", "longlong"]),
    (Class::Signed, size_of::<c_long>(), &["l", "long"]),
    (Class::Signed, size_of::<isize>(), &["n", "p", "int", "int_", "intp"]),
    (Class::Unsigned, 1, &["u1", "B", "uint8", "ubyte"]),
    (Class::Unsigned, 2, &["u2", "H", "uint16", "ushort"]),
    (Class::Unsigned, 4, &["u4", "I", "uint32", "uintc"]),
    (Class::Unsigned, 8, &["u8", "Q", "uint64", "ulonglong"]),
    (Class::Unsigned, size_of::<c_long>(), &["L", "ulong"]),
    (Class::Unsigned, size_of::<usize>(), &["N", "P", "uint", "uintp"]),
    (Class::Real, 2, &["f2", "e", "float16", "half"]),
    (Class::Real, 4, &["f4", "f", "float32", "single"]),
    (Class::Real, 8, &["f8", "d", "float64", "double", "float"]),
    (Class::Complex, 8, &["c8", "F", "complex64", "csingle"]),
    (Class::Complex, 16, &["c16", "D", "complex128", "cdouble", "complex"]),
];

impl ElementType {
    pub fn named(name: &str) -> Result<Self> {
        let bare = name.strip_prefix(['<', '>', '=', '|']).unwrap_or(name);
        let is_big_endian = name.starts_with('>') || (!name.starts_with('<') && cfg!(target_endian = "big"));
        if let Some(&(class, size, _)) = NAMES.iter().find(|(.., names)| names.contains(&bare)) {
            return Ok(Self { class, size, is_big_endian });
        }
        let remedy = match bare {
            "f12" | "f16" | "g" | "c24" | "c32" | "G" => {
                "a long double would lose digits: subtract any epoch, and save it as float64 or complex128"
            }
            _ if bare.starts_with(['M', 'm']) && bare[1..].starts_with('8') => {
                "it carries a unit of time: subtract an epoch, divide by a unit, and save it as float64"
            }
            _ => "save it as float32, float64, complex64 or complex128",
        };
        bail!("its type '{name}' is not supported: {remedy}")
    }

    /// Single for `float16`, `float32` and `complex64`; double for the rest, integers included.
    pub fn precision(self) -> Precision {
        match (self.class, self.size) {
            (Class::Real, 2 | 4) | (Class::Complex, 8) => Precision::F32,
            _ => Precision::F64,
        }
    }

    pub fn is_complex(self) -> bool {
        self.class == Class::Complex
    }

    /// Whether [`Self::decode`] may round.
    pub fn is_wider_than_f64(self) -> bool {
        matches!(self.class, Class::Signed | Class::Unsigned) && self.size == 8
    }

    pub fn decode(self, bytes: &[u8]) -> Complex64 {
        match self.class {
            Class::Bool => f64::from(bytes[0] != 0).into(),
            Class::Signed | Class::Unsigned => (self.integer(bytes) as f64).into(),
            Class::Real => self.real(bytes).into(),
            Class::Complex => {
                let (re, im) = bytes.split_at(self.size / 2);
                Complex64::new(self.real(re), self.real(im))
            }
        }
    }

    /// What [`Self::decode`] rounds away from an integer.
    pub fn remainder(self, bytes: &[u8]) -> f64 {
        let exact = self.integer(bytes);
        (exact - exact as f64 as i128) as f64
    }

    fn integer(self, bytes: &[u8]) -> i128 {
        let bits = self.bits(bytes);
        let unused = 64 - 8 * bytes.len();
        if self.class == Class::Signed { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
    }

    fn real(self, bytes: &[u8]) -> f64 {
        match (bytes.len(), self.bits(bytes)) {
            (2, bits) => f16::from_bits(bits as u16).to_f64(),
            (4, bits) => f32::from_bits(bits as u32).into(),
            (_, bits) => f64::from_bits(bits),
        }
    }

    fn bits(self, bytes: &[u8]) -> u64 {
        let little = match *bytes {
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        if self.is_big_endian { little.swap_bytes() >> (64 - 8 * bytes.len()) } else { little }
    }
}
