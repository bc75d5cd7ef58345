//! An array of numbers, from a file of any format that we read.

use std::fmt;
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustnufft::{Complex, Element};

use super::element::ElementType;
use super::input::Contents;
use super::{cfl, input, npy, npz};
use crate::memory::zeros;
use crate::options::Shape;
use crate::precision::{Float, Precision, narrow};
use crate::shapes::count;
use crate::text::tuple;

/// What an array is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Points,
    Targets,
    Values,
    /// The values of a type 2.
    Modes,
    Weights,
    Maps,
}

impl Role {
    /// The name of the option that gives such an array.
    fn name(self) -> &'static str {
        match self {
            Self::Points => "points",
            Self::Targets => "targets",
            Self::Values | Self::Modes => "values",
            Self::Weights => "weights",
            Self::Maps => "maps",
        }
    }
}

/// An array's elements, whose bytes have been checked to be all there.
#[derive(Clone)]
pub struct Data {
    element: ElementType,
    /// Each axis's length, and the elements between neighbours along it.
    pub axes: Vec<(usize, usize)>,
    bytes: Arc<Contents>,
    start: usize,
}

impl Data {
    /// The elements begin at `bytes[start]`.
    pub fn new(
        type_name: &str,
        shape: &[usize],
        is_row_major: bool,
        bytes: Contents,
        start: usize,
    ) -> Result<Self> {
        let element = ElementType::named(type_name)?;
        let needed = shape.iter().fold(element.size as u128, |size, &axis| size.saturating_mul(axis as u128));
        let found = (bytes.len() - start) as u128;
        let sizes = format!(
            "shape {} of type '{type_name}' needs {needed} bytes of data, and it has {found}",
            tuple(shape)
        );
        ensure!(found >= needed, "it is truncated: {sizes}");
        ensure!(found == needed, "it is longer than its header says: {sizes}");
        let stride = |axis: usize| count(if is_row_major { &shape[axis + 1..] } else { &shape[..axis] });
        let axes = (0..shape.len()).map(|axis| (shape[axis], stride(axis))).collect();
        Ok(Self { element, axes, bytes: bytes.into(), start })
    }
}

/// Evenly spaced elements of an array, counted in row-major order.
#[derive(Clone, Copy)]
pub struct Selection {
    pub first: usize,
    pub step: usize,
    pub len: usize,
}

impl From<Range<usize>> for Selection {
    fn from(range: Range<usize>) -> Self {
        Self { first: range.start, step: 1, len: range.len() }
    }
}

#[derive(Clone)]
pub struct Array {
    /// The file's name as the user wrote it, and for a part of BART's file, which part it is.
    pub name: String,
    pub role: Role,
    pub shape: Vec<usize>,
    /// BART's dimension of each leading axis. Other formats have none until the arrays have been fitted.
    pub dimensions: Vec<usize>,
    /// BART has only complex numbers, and its own unit for trajectories.
    pub is_from_bart: bool,
    /// The sizes in BART's header, if its dimensions have their roles.
    header: Option<cfl::Sizes>,
    data: Data,
}

impl Array {
    /// Reads `FILE.npy`, `FILE.npz`, `FILE.npz:MEMBER`, or BART's pair of files.
    pub fn read(path: &Path, role: Role) -> Result<Self> {
        let name = path.display().to_string();
        let pair = cfl::pair(path);
        let read = || -> Result<_> {
            if let Some(pair) = &pair {
                return cfl::read(pair, role);
            }
            if let Some((archive, member)) = npz::split(path) {
                let bytes = npz::member(input::open(archive)?, Some(member), role.name())?;
                return Ok((npy::parse(Contents::Read(bytes))?, None));
            }
            let mut bytes = Contents::of(path)?;
            if bytes.starts_with(npz::MAGIC) {
                bytes = Contents::Read(npz::member(Cursor::new(&*bytes), None, role.name())?);
            }
            Ok((npy::parse(bytes)?, None))
        };
        let (data, header) = read().with_context(|| format!("cannot read {name}"))?;
        let shape = data.axes.iter().map(|&(len, _)| len).collect();
        let is_long = |&dimension: &usize| header.is_some_and(|sizes| sizes[dimension] > 1);
        let dimensions = (cfl::COILS..cfl::DIMENSIONS).rev().filter(is_long).collect();
        Ok(Self { name, role, shape, dimensions, is_from_bart: pair.is_some(), header, data })
    }

    /// Whether the file says what each axis means. Its own axes are then BART's first three dimensions.
    pub fn has_roles(&self) -> bool {
        self.header.is_some()
    }

    /// The dimension and the length of each leading axis.
    pub fn leading(&self) -> impl Iterator<Item = (usize, usize)> {
        self.dimensions.iter().copied().zip(self.shape.iter().copied())
    }

    pub fn len_along(&self, dimension: usize) -> usize {
        self.leading().find(|axis| axis.0 == dimension).map_or(1, |(_, len)| len)
    }

    /// The axes after the leading ones.
    pub fn own_shape(&self) -> &[usize] {
        &self.shape[self.dimensions.len()..]
    }

    /// The part at these indices, each given after its dimension. A single element serves for every index.
    pub fn at(mut self, place: &[(usize, usize)]) -> Self {
        for &(dimension, index) in place {
            let Some(axis) = self.dimensions.iter().position(|&own| own == dimension) else { continue };
            self.dimensions.remove(axis);
            self.shape.remove(axis);
            let (len, stride) = self.data.axes.remove(axis);
            self.data.start += index % len * stride * self.data.element.size;
            if self.has_roles() {
                self.name += &format!(" at index {index} of dimension {dimension}");
            }
        }
        self
    }

    /// Refuses points that differ between frames, for a command that times a single transform.
    pub fn check_single(&self) -> Result<()> {
        let remedy = "but one transform is timed: take one out with `bart slice`";
        ensure!(self.dimensions.is_empty(), "{self} holds several trajectories, {remedy}");
        Ok(())
    }

    /// Whether this array is less than the whole of BART's file.
    pub fn is_part(&self) -> bool {
        self.header.is_some_and(|sizes| count(&sizes) > self.all().len)
    }

    /// Repeats its own axes of length one, if that gives it this shape.
    pub fn repeat_to(&mut self, shape: &[usize]) {
        if self.own_shape().iter().zip(shape).all(|(&len, &wanted)| len == 1 || len == wanted) {
            for (axis, &wanted) in (self.dimensions.len()..).zip(shape) {
                if self.shape[axis] != wanted {
                    (self.shape[axis], self.data.axes[axis]) = (wanted, (wanted, 0));
                }
            }
        }
    }

    pub fn precision(&self) -> Precision {
        self.data.element.precision()
    }

    pub fn is_real(&self) -> bool {
        !self.data.element.is_complex()
    }

    /// BART's complex numbers count as real where they have no imaginary part.
    pub fn is_real_at(&self, selection: Selection) -> bool {
        self.is_real() || (self.is_from_bart && self.numbers_at(selection).all(|z| z.im == 0.0))
    }

    /// Refuses a whole file that holds NaN or infinity, and says where.
    pub fn check_finite(&self) -> Result<()> {
        let Some(index) = self.numbers().position(|z| !z.is_finite()) else { return Ok(()) };
        let place: Vec<_> = match self.listed_sizes() {
            Some(sizes) => (0..sizes.len()).map(|axis| index / count(&sizes[..axis]) % sizes[axis]).collect(),
            None => self.data.axes.iter().map(|&(len, stride)| index / stride % len).collect(),
        };
        bail!("{self} holds NaN or infinity at {}", tuple(&place))
    }

    /// The least and the greatest size of its real and imaginary parts, of those that are finite and not zero.
    pub fn magnitudes(&self) -> Option<(f64, f64)> {
        let parts = self.numbers().flat_map(|z| [z.re.abs(), z.im.abs()]);
        let sizes = parts.filter(|&size| size > 0.0 && size.is_finite()).map(|size| (size, size));
        sizes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    pub fn all(&self) -> Selection {
        (0..count(&self.shape)).into()
    }

    /// The elements in row-major order.
    pub fn complex<T: Float>(&self) -> Result<Vec<Complex<T>>> {
        self.complex_at(self.all())
    }

    pub fn complex_at<T: Float>(&self, selection: Selection) -> Result<Vec<Complex<T>>> {
        self.converted(selection, |bytes| narrow(self.data.element.decode(bytes)))
    }

    pub fn real_at(&self, selection: Selection) -> Result<Vec<f64>> {
        ensure!(
            self.is_real_at(selection),
            "{} holds complex numbers, where real ones are needed",
            self.name
        );
        self.converted(selection, |bytes| self.data.element.decode(bytes).re)
    }

    pub fn numbers_at(&self, selection: Selection) -> impl Iterator<Item = Complex<f64>> {
        self.selected(selection).map(|bytes| self.data.element.decode(bytes))
    }

    /// Whether reading the elements into `f64` could round them.
    pub fn may_round(&self) -> bool {
        self.data.element.is_wider_than_f64()
    }

    /// What [`Self::real_at`] rounds away, if it may round.
    pub fn remainders_at(&self, selection: Selection) -> Result<Vec<f64>> {
        self.converted(selection, |bytes| self.data.element.remainder(bytes))
    }

    /// The sizes in BART's header, up to the last that matters.
    fn listed_sizes(&self) -> Option<&[usize]> {
        let sizes = self.header.as_ref()?;
        Some(&sizes[..sizes.iter().rposition(|&size| size > 1).map_or(0, |last| last + 1).max(cfl::COILS)])
    }

    /// The elements of a whole file, in the order in which they are stored.
    fn numbers(&self) -> impl Iterator<Item = Complex<f64>> {
        let Data { element, bytes, start, .. } = &self.data;
        bytes[*start..].chunks_exact(element.size).map(|bytes| element.decode(bytes))
    }

    fn selected(&self, Selection { first, step, len }: Selection) -> impl Iterator<Item = &[u8]> {
        let Data { element, axes, bytes, start } = &self.data;
        let follows = |faster: usize, &(len, stride): &(usize, usize)| {
            (stride == faster || len == 1).then(|| faster.saturating_mul(len))
        };
        let is_row_major = axes.iter().rev().try_fold(1, follows).is_some();
        let bytes = &bytes[*start..];
        (0..len).map(move |index| {
            let place = |(at, rest), &(len, stride): &(usize, usize)| (at + rest % len * stride, rest / len);
            let index = first + index * step;
            let at = if is_row_major { index } else { axes.iter().rev().fold((0, index), place).0 };
            &bytes[at * element.size..][..element.size]
        })
    }

    fn converted<E: Element>(&self, selection: Selection, convert: impl Fn(&[u8]) -> E) -> Result<Vec<E>> {
        let mut elements = zeros(&[selection.len]).with_context(|| format!("cannot load {}", self.name))?;
        elements.iter_mut().zip(self.selected(selection)).for_each(|(slot, bytes)| *slot = convert(bytes));
        Ok(elements)
    }
}

/// The file's name and shape, for messages.
impl fmt::Display for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.listed_sizes() {
            Some(sizes) => write!(formatter, "{} of dimensions {}", self.name, Shape(sizes.to_vec())),
            None => write!(formatter, "{} of shape {}", self.name, tuple(&self.shape)),
        }
    }
}
