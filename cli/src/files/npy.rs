//! NumPy's `.npy` files, of any numeric type, byte order, memory order and header version.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::half::f16;
use npyz::{DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use rustnufft::{Complex, Complex32, Complex64, Element};

use crate::precision::{Float, Precision, narrow, widen, zeros};
use crate::text::tuple;

const MAGIC: &[u8] = b"\x93NUMPY";

/// A file whose header is valid and whose data is all there.
pub struct Array {
    pub path: PathBuf,
    pub shape: Vec<usize>,
    header: NpyHeader,
    element: (TypeChar, u64),
    bytes: Vec<u8>,
    data_start: usize,
}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(anyhow::Error::from);
        bytes
            .and_then(|bytes| Self::parse(path, bytes))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let data_start = header_end(&bytes)?;
        let header = NpyHeader::from_reader(&bytes[..data_start]).map_err(|error| {
            anyhow!("its .npy header is damaged: {}", error.to_string().lines().next().unwrap_or_default())
        })?;
        let element = match header.dtype() {
            DType::Plain(plain) => (plain.type_char(), plain.size_field()),
            _ => bail!("it holds records, where an array of plain numbers is needed"),
        };
        let is_supported = matches!(
            element,
            (TypeChar::Bool, 1)
                | (TypeChar::Int | TypeChar::Uint, 1 | 2 | 4 | 8)
                | (TypeChar::Float, 2 | 4 | 8)
                | (TypeChar::Complex, 8 | 16)
        );
        let name = header.dtype().descr();
        ensure!(
            is_supported,
            "its type {name} is not supported: save it as float32, float64, complex64 or complex128"
        );

        let shape: Vec<_> = header.shape().iter().map(|&axis| axis as usize).collect();
        let needed =
            shape.iter().fold(u128::from(element.1), |size, &axis| size.saturating_mul(axis as u128));
        let found = (bytes.len() - data_start) as u128;
        let sizes = format!(
            "shape {} of type {name} needs {needed} bytes of data, and it has {found}",
            tuple(&shape)
        );
        ensure!(found >= needed, "it is truncated: {sizes}");
        ensure!(found == needed, "it is longer than its header says: {sizes}");
        Ok(Self { path: path.into(), shape, header, element, bytes, data_start })
    }

    /// Single for `float16`, `float32` and `complex64`; double for the rest, integers included.
    pub fn precision(&self) -> Precision {
        match self.element {
            (TypeChar::Float, 2 | 4) | (TypeChar::Complex, 8) => Precision::F32,
            _ => Precision::F64,
        }
    }

    pub fn is_complex(&self) -> bool {
        self.element.0 == TypeChar::Complex
    }

    /// The elements in row-major order.
    pub fn complex<T: Float>(&self) -> Result<Vec<Complex<T>>> {
        self.elements(narrow)
    }

    pub fn real<T: Float>(&self) -> Result<Vec<T>> {
        ensure!(
            !self.is_complex(),
            "{} holds complex numbers, where real ones are needed",
            self.path.display()
        );
        self.elements(|z| T::narrow(z.re))
    }

    fn elements<E: Element>(&self, convert: impl Fn(Complex64) -> E) -> Result<Vec<E>> {
        let mut elements =
            zeros(&self.shape).with_context(|| format!("cannot load {}", self.path.display()))?;
        let mut index = 0;
        self.decode(&mut |z| {
            elements[self.row_major(index)] = convert(z);
            index += 1;
        })
        .with_context(|| format!("cannot read {}", self.path.display()))?;
        Ok(elements)
    }

    /// Where the file's element of this index belongs.
    fn row_major(&self, index: usize) -> usize {
        match self.header.order() {
            Order::C => index,
            Order::Fortran => {
                self.shape.iter().fold((0, index), |(at, rest), n| (at * n + rest % n, rest / n)).0
            }
        }
    }

    fn decode(&self, take: &mut dyn FnMut(Complex64)) -> Result<()> {
        macro_rules! reals {
            ($type:ty) => {
                self.decode_as(|x: $type| (x as f64).into(), take)
            };
        }
        match self.element {
            (TypeChar::Complex, 8) => self.decode_as(|z: Complex32| widen(&z), take),
            (TypeChar::Complex, _) => self.decode_as(|z: Complex64| z, take),
            (TypeChar::Float, 2) => self.decode_as(|x: f16| x.to_f64().into(), take),
            (TypeChar::Float, 4) => reals!(f32),
            (TypeChar::Float, _) => self.decode_as(|x: f64| x.into(), take),
            (TypeChar::Int, 1) => reals!(i8),
            (TypeChar::Int, 2) => reals!(i16),
            (TypeChar::Int, 4) => reals!(i32),
            (TypeChar::Int, _) => reals!(i64),
            (TypeChar::Uint, 1) => reals!(u8),
            (TypeChar::Uint, 2) => reals!(u16),
            (TypeChar::Uint, 4) => reals!(u32),
            (TypeChar::Uint, _) => reals!(u64),
            _ => self.decode_as(|x: bool| f64::from(x).into(), take),
        }
    }

    fn decode_as<S: Deserialize>(
        &self,
        widen: fn(S) -> Complex64,
        take: &mut dyn FnMut(Complex64),
    ) -> Result<()> {
        for stored in NpyFile::with_header(self.header.clone(), &self.bytes[self.data_start..]).data::<S>()? {
            take(widen(stored?));
        }
        Ok(())
    }
}

/// The file's name and shape, for messages.
impl fmt::Display for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} of shape {}", self.path.display(), tuple(&self.shape))
    }
}

/// Tells a foreign file from a truncated one, and keeps a false length from reaching the parser.
fn header_end(bytes: &[u8]) -> Result<usize> {
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(
        !bytes.starts_with(b"PK"),
        "it is an .npz or zip archive, not an .npy file: save one array with numpy.save"
    );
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

/// The bytes of a row-major, little-endian file.
pub fn encode<T: Float>(shape: &[usize], data: &[Complex<T>]) -> Result<Vec<u8>> {
    match T::KIND {
        Precision::F32 => encode_as(shape, data.iter().map(|z| narrow::<f32>(widen(z))), "<c8"),
        Precision::F64 => encode_as(shape, data.iter().map(widen), "<c16"),
    }
}

fn encode_as<S: npyz::Serialize>(
    shape: &[usize],
    data: impl Iterator<Item = S>,
    name: &str,
) -> Result<Vec<u8>> {
    const HEADER_ROOM: usize = 1024;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(HEADER_ROOM + data.size_hint().0 * size_of::<S>())?;
    let shape: Vec<_> = shape.iter().map(|&axis| axis as u64).collect();
    let options = WriteOptions::new().dtype(DType::Plain(name.parse()?)).shape(&shape);
    let mut writer = options.writer(&mut bytes).begin_nd()?;
    writer.extend(data)?;
    writer.finish()?;
    Ok(bytes)
}
