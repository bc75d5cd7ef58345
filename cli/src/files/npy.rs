//! NumPy's `.npy` files, of any numeric type, byte order, memory order and header version.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, WriteOptions, WriterBuilder};
use py_literal::Value;
use rustnufft::Complex;

use super::array::Data;
use super::input::Contents;
use crate::precision::{Float, Precision, narrow, widen};

const MAGIC: &[u8] = b"\x93NUMPY";

pub fn is_file(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC
}

pub fn parse(bytes: Contents) -> Result<Data> {
    const DAMAGED: &str = "its .npy header is damaged";
    let end = header_end(&bytes)?;
    let start = if bytes[MAGIC.len()] == 1 { 10 } else { 12 };
    let text = in_python_3(&String::from_utf8_lossy(&bytes[start..end]));
    let Ok(Value::Dict(entries)) = text.trim().parse() else {
        bail!("{DAMAGED}: it is no Python dictionary")
    };
    let entry = |key: &str| {
        let found = entries.iter().find(|(name, _)| name.as_string().is_some_and(|name| name == key));
        found.map(|(_, value)| value).with_context(|| format!("{DAMAGED}: it lacks '{key}'"))
    };
    let type_name =
        entry("descr")?.as_string().context("it holds records, where an array of plain numbers is needed")?;
    let is_column_major = entry("fortran_order")?.as_boolean();
    let is_column_major =
        is_column_major.with_context(|| format!("{DAMAGED}: its order is not True or False"))?;
    let axes = entry("shape")?;
    let size = |axis: &Value| usize::try_from(axis.as_integer()?).ok();
    let shape: Option<Vec<_>> =
        axes.as_tuple().or(axes.as_list()).and_then(|axes| axes.iter().map(size).collect());
    let shape = shape.with_context(|| format!("{DAMAGED}: its shape is {axes}"))?;
    Data::new(type_name, &shape, !is_column_major, bytes, end)
}

/// A header on one line, and without the marks that Python 2 put on long integers and text: `200L` and `u'<f8'`.
fn in_python_3(header: &str) -> String {
    let mut is_quoted = false;
    let keep = |(index, character): (usize, char)| match character {
        '\'' | '"' => {
            is_quoted = !is_quoted;
            Some(character)
        }
        'L' if !is_quoted => None,
        'u' if !is_quoted && header[index + 1..].starts_with(['\'', '"']) => None,
        _ => Some(if character.is_whitespace() { ' ' } else { character }),
    };
    header.char_indices().filter_map(keep).collect()
}

/// Tells a foreign file from a truncated one, and keeps a false length from reaching the parser.
fn header_end(bytes: &[u8]) -> Result<usize> {
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(
        bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes),
        "it is not an .npy file: write it with numpy.save"
    );
    let end = match *bytes.get(MAGIC.len()..).unwrap_or_default() {
        [1, 0, a, b, ..] => 10 + usize::from(u16::from_le_bytes([a, b])),
        [2 | 3, 0, a, b, c, d, ..] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        [major, minor, _, _, _, _, ..] => {
            bail!("its .npy version is {major}.{minor}, and only 1.0, 2.0 and 3.0 are known")
        }
        _ => usize::MAX,
    };
    ensure!(end <= bytes.len(), "it is truncated: it ends within its header, after {} bytes", bytes.len());
    Ok(end)
}

/// The type of a written file's elements.
#[derive(Clone, Copy)]
pub struct Stored {
    pub precision: Precision,
    pub is_real: bool,
}

/// Takes the next elements of a file.
pub type Deliver<'a, T> = &'a mut dyn FnMut(&[Complex<T>]) -> Result<()>;

/// Writes a row-major, little-endian file, whose elements `produce` delivers a few at a time.
pub fn write<T: Float>(
    file: impl Write,
    shape: &[usize],
    stored: Stored,
    produce: impl FnOnce(Deliver<T>) -> Result<()>,
) -> Result<()> {
    match (stored.precision, stored.is_real) {
        (Precision::F32, false) => write_as(file, shape, ("<c8", |z| narrow::<f32>(widen(z))), produce),
        (Precision::F64, false) => write_as(file, shape, ("<c16", widen), produce),
        (Precision::F32, true) => write_as(file, shape, ("<f4", |z| widen(z).re as f32), produce),
        (Precision::F64, true) => write_as(file, shape, ("<f8", |z| widen(z).re), produce),
    }
}

fn write_as<T, S: npyz::Serialize>(
    file: impl Write,
    shape: &[usize],
    (name, convert): (&str, impl Fn(&Complex<T>) -> S),
    produce: impl FnOnce(Deliver<T>) -> Result<()>,
) -> Result<()> {
    let shape: Vec<_> = shape.iter().map(|&axis| axis as u64).collect();
    let options = WriteOptions::new().dtype(DType::Plain(name.parse()?)).shape(&shape);
    let mut writer = options.writer(file).begin_nd()?;
    produce(&mut |data| Ok(writer.extend(data.iter().map(&convert))?))?;
    Ok(writer.finish()?)
}
