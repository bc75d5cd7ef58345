//! What tells one call's plan from another's.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustnufft::{__bindings, Complex, Device};

use crate::array::{Array, Dtype, Typed};
use crate::error::Result;
use crate::model::Limits;
use crate::operator::{Geometry, RealSides};
use crate::settings::Settings;

/// Larger arrays on the host are only sampled at first.
const MOST_BYTES_AT_A_GLANCE: usize = 256 << 10;
const SAMPLES: usize = 64;
/// A GPU sorts so many bytes of points in a few times the wait for their digest.
const MOST_BYTES_QUICK_TO_SET: usize = 8 << 20;

/// Plans with the same key differ only in their contents.
#[derive(Clone, PartialEq)]
pub struct Key {
    pub settings: Settings,
    /// Type 3 has no use for it. With real values, real modes add nothing.
    pub real: RealSides,
    /// Only a solver has one.
    pub stop: Option<Limits>,
    dimensions: usize,
}

impl Key {
    pub fn new(
        settings: Settings,
        [values, modes]: RealSides,
        geometry: &Geometry,
        stop: Option<Limits>,
    ) -> Self {
        let real = [values, modes && !values].map(|is_real| is_real && settings.shape.is_some());
        Self { settings, real, stop, dimensions: geometry.points.dimensions() }
    }
}

/// What a plan is made from, beside its key.
pub struct Contents<'c, 'a> {
    pub geometry: &'c Geometry<'a>,
    pub multipliers: &'c [Option<Array<'a>>],
}

impl<'a> Contents<'_, 'a> {
    /// Whether little is lost if points that a plan has already are set again.
    pub fn are_quick_to_set(&self) -> bool {
        let Geometry { points, targets, .. } = self.geometry;
        points.gpu.is_some() && targets.is_none() && points.bytes() <= MOST_BYTES_QUICK_TO_SET
    }

    fn arrays(&self) -> impl Iterator<Item = Option<Array<'a>>> {
        [Some(self.geometry.points), self.geometry.targets, self.geometry.mask]
            .into_iter()
            .chain(self.multipliers.iter().copied())
    }
}

/// A cheap first look at the points. Points that look different are different.
pub struct Glance {
    pub bits: u128,
    /// Whether it is their digest.
    pub is_whole: bool,
}

impl Glance {
    pub fn at(device: &Device, contents: &Contents) -> Result<Self> {
        let is_whole = contents.arrays().flatten().all(|array| !is_sampled(&array));
        Ok(Self { bits: combine(device, contents, is_sampled)?, is_whole })
    }

    pub fn digest(&self, device: &Device, contents: &Contents) -> Result<u128> {
        if self.is_whole { Ok(self.bits) } else { combine(device, contents, |_| false) }
    }
}

fn is_sampled(array: &Array) -> bool {
    array.gpu.is_none() && array.bytes() > MOST_BYTES_AT_A_GLANCE
}

/// The arrays that are not sampled are digested together, so a GPU is waited for once.
fn combine(device: &Device, contents: &Contents, samples: fn(&Array) -> bool) -> Result<u128> {
    let split = |bits: u128| [bits as u64, (bits >> 64) as u64];
    let mut words = Vec::new();
    let mut together = Vec::new();
    let mut mask = None;
    for array in contents.arrays() {
        words.push(array.is_some().into());
        if let Some(array) = array {
            match array.dtype {
                _ if samples(&array) => words.extend(split(sample(array)?)),
                Dtype::Byte => mask = Some(array.view()?),
                _ => together.push(array.words()?),
            }
            words.extend([array.dtype as u64, array.shape.len() as u64]);
            words.extend(array.shape.iter().map(|&len| len as u64));
        }
    }
    words.extend(split(__bindings::digest(device, &together, mask)?));
    for lengths in [&contents.geometry.lengths, &contents.geometry.target_lengths] {
        let lengths = lengths.as_deref().unwrap_or_default();
        words.extend([lengths.len()].iter().chain(lengths).map(|&len| len as u64));
    }
    let halves: Vec<_> =
        words.into_iter().flat_map(|word| [word as u32, (word >> 32) as u32].map(f32::from_bits)).collect();
    Ok(__bindings::digest(&Device::cpu(), &[(&halves).into()], None)?)
}

fn sample(array: Array) -> Result<u128> {
    fn hash<E: Typed>(array: Array, part: fn(&E) -> f64) -> Result<u128> {
        let numbers = array.view::<E>()?.as_slice().unwrap_or_default();
        let mut hasher = DefaultHasher::new();
        numbers
            .iter()
            .step_by((numbers.len() / SAMPLES) | 1)
            .for_each(|x| part(x).to_bits().hash(&mut hasher));
        Ok(hasher.finish().into())
    }
    match array.dtype {
        Dtype::Byte => hash::<u8>(array, |&byte| byte.into()),
        Dtype::Float32 => hash::<f32>(array, |&x| x.into()),
        Dtype::Float64 => hash::<f64>(array, |&x| x),
        Dtype::Complex64 => hash::<Complex<f32>>(array, |z| z.re.into()),
        Dtype::Complex128 => hash::<Complex<f64>>(array, |z| z.re),
    }
}
