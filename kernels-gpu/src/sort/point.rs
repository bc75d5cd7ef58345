//! The stored form of a sorted point.
//!
//! In `f32` it is four words: for each of x, y and z nine bits of cell over 23 bits of offset, and
//! the index. In `f64` it is the offset along x, the three cells in one word and the index, and,
//! beyond 1D, the other two offsets. In both, the third word's top bit marks a reflected point.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::point_bytes;
use rustnufft_shared::float::Float;

use crate::intrinsics::global;

pub const INDEX_WORD: usize = 3;
const REFLECTED: u32 = 1 << 31;
const OFFSET_BITS: u32 = 23;
const OFFSET_MASK: u32 = (1 << OFFSET_BITS) - 1;

#[derive(Clone, Copy)]
pub struct Point<T> {
    /// The first cell under the kernel along x, y and z, from the corner of the point's group.
    pub cell: [u32; 3],
    pub offset: [T; 3],
    /// The point's place in the user's order.
    pub index: u32,
    /// Whether it stands for the point at `-x`, whose value is the conjugate.
    pub is_reflected: bool,
}

/// A point as loaded. Unpacking it later lets the load finish behind other work.
#[derive(Clone, Copy)]
pub struct Packed {
    words: [u32; 4],
    far_offsets: [f64; 2],
}

impl Packed {
    #[inline(always)]
    pub fn load<T: Float>(points: Global<u8>, dim: usize, place: u32) -> Self {
        let at = address::<T>(points, dim, place);
        let far_offsets = if T::IS_DOUBLE && dim > 1 { global::load_once(at.at(1).cast()) } else { [0.0; 2] };
        Self { words: global::load_once(at), far_offsets }
    }

    #[inline(always)]
    pub fn store<T: Float>(self, points: Global<u8>, dim: usize, place: u32) {
        let at = address::<T>(points, dim, place);
        global::store(at, self.words);
        if T::IS_DOUBLE && dim > 1 {
            global::store(at.at(1).cast(), self.far_offsets);
        }
    }

    /// The second four words are stored only in `f64` beyond 1D.
    #[inline(always)]
    pub fn quads(self) -> [[u32; 4]; 2] {
        let [y, z] = self.far_offsets.map(f64::to_bits);
        [self.words, [y as u32, (y >> 32) as u32, z as u32, (z >> 32) as u32]]
    }

    #[inline(always)]
    pub fn unpack<T: Float>(self) -> Point<T> {
        let [first, second, third, index] = self.words;
        let (third, is_reflected) = (third & !REFLECTED, third & REFLECTED != 0);
        if T::IS_DOUBLE {
            let x = f64::from_bits(u64::from(second) << 32 | u64::from(first));
            let offset = [T::narrow(x), T::narrow(self.far_offsets[0]), T::narrow(self.far_offsets[1])];
            Point { cell: [third & 0xff, third >> 8 & 0xff, third >> 16], offset, index, is_reflected }
        } else {
            // As the mantissa of a number in [2, 4), the offset needs no conversion.
            let offset =
                |word: u32| T::narrow((f32::from_bits(2f32.to_bits() | word & OFFSET_MASK) - 3.0).into());
            let cell = [first >> OFFSET_BITS, second >> OFFSET_BITS, third >> OFFSET_BITS];
            Point { cell, offset: [offset(first), offset(second), offset(third)], index, is_reflected }
        }
    }
}

/// While it is sorted, a point keeps a key of [`KEY_BITS`](rustnufft_shared::device::sort::KEY_BITS). The low bits
/// take the place of its plane, and the rest lie above its other cells, which are below 16 in `f32` and 32 in `f64`.
#[inline(always)]
pub fn key<T: Float>([x, y, z, _]: [u32; 4]) -> u32 {
    match T::IS_DOUBLE {
        true => (z >> 5 & 7) << 15 | z >> 16 & 0x7fff,
        false => (y >> 27) << 13 | (x >> 27) << 8 | z >> OFFSET_BITS & 0xff,
    }
}

#[inline(always)]
pub fn with_key<T: Float>([x, y, z, index]: [u32; 4], key: u32) -> [u32; 4] {
    let insert =
        |word: u32, field: u32, shift: u32, mask: u32| word & !(mask << shift) | (field & mask) << shift;
    match T::IS_DOUBLE {
        true => [x, y, insert(insert(z, key, 16, 0x7fff), key >> 15, 5, 7), index],
        false => [
            insert(x, key >> 8, 27, 31),
            insert(y, key >> 13, 27, 31),
            insert(z, key, OFFSET_BITS, 0xff),
            index,
        ],
    }
}

/// The place in the user's order of the sorted point at `place`.
#[inline(always)]
pub fn load_index<T: Float>(points: Global<u8>, dim: usize, place: u32) -> u32 {
    global::load_constant(address::<T>(points, dim, place).cast().at(INDEX_WORD))
}

impl Point<f64> {
    /// The point as it is stored for a transform of precision `T`.
    #[inline(always)]
    pub fn pack<T: Float>(self) -> Packed {
        let Self { cell, offset, index, is_reflected } = self;
        let mark = u32::from(is_reflected) * REFLECTED;
        if T::IS_DOUBLE {
            let x = offset[0].to_bits();
            let words = [x as u32, (x >> 32) as u32, cell[0] | cell[1] << 8 | cell[2] << 16 | mark, index];
            Packed { words, far_offsets: [offset[1], offset[2]] }
        } else {
            let mantissa = |offset: f64| {
                ((offset + 3.0) as f32).to_bits().clamp(2f32.to_bits(), 4f32.to_bits() - 1) & OFFSET_MASK
            };
            let word = |axis: usize| cell[axis] << OFFSET_BITS | mantissa(offset[axis]);
            Packed { words: [word(0), word(1), word(2) | mark, index], far_offsets: [0.0; 2] }
        }
    }
}

#[inline(always)]
fn address<T: Float>(points: Global<u8>, dim: usize, place: u32) -> Global<[u32; 4]> {
    points.at(place as usize * point_bytes(size_of::<T>(), dim)).cast()
}
