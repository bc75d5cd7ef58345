//! The shared memory of the walks that split `f32` for the tensor cores, in *octets* of 16 bytes: eight `f16`.

use super::tile::{Tile, Verb, WARP};

/// The octets in a row of the tile.
pub const OCTETS: usize = 2;
/// The points in one product.
pub const PASS: usize = 16;
/// The most points that wait for a pass: a warp's new ones, and those left over. One more record holds zeros.
pub const WAITING: usize = WARP + PASS;
/// The planes beyond the window that are on their way to shared memory.
pub const PLANES_AHEAD: usize = 4;
/// The slowest axis is at least this long, so that the window and those planes wrap round it at most once.
pub const FEWEST_PLANES: usize = 16;

/// Where a point's kernel weights start in its record, in octets. The weights along x come first.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// The distance from the high halves of split numbers to their low halves.
    pub low: usize,
    pub y: usize,
    pub z: usize,
    /// The point's plane, and what interpolation needs to deliver its value.
    pub tail: usize,
}

impl Record {
    /// Interpolation splits only the weights along x. For a gradient, the kernel's derivatives follow its weights, in
    /// the same layout.
    pub const fn new(tile: Tile, verb: Verb) -> Self {
        if verb.spreads() {
            let y = if tile.packed { OCTETS } else { 2 * OCTETS };
            Self { low: y + 2, y, z: y + 1, tail: 2 * (y + 2) }
        } else {
            let z = 2 * OCTETS + 2;
            Self {
                low: OCTETS,
                y: 2 * OCTETS,
                z,
                tail: (z + 2) * if matches!(verb, Verb::Differentiate) { 2 } else { 1 },
            }
        }
    }

    /// The distance from one record to the next. It is odd, which puts neighbouring records on different banks.
    pub const fn pitch(self) -> usize {
        self.tail + 1
    }

    /// The first octet past the records.
    pub const fn end(self) -> usize {
        (WAITING + 1) * self.pitch()
    }
}

pub const fn shared_bytes(tile: Tile, verb: Verb) -> usize {
    let per_lane = if verb.spreads() { 1 } else { PLANES_AHEAD * OCTETS };
    16 * (Record::new(tile, verb).end() + WARP * per_lane)
}
