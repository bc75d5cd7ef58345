//! The records of the points that wait for a pass, as a ring in shared memory.
//!
//! Those that one round of 32 leaves over join the next, so a pass is short only where the window cuts it.

use core::hint::select_unpredictable;

use rustnufft_shared::device::split::{PASS, Record, WAITING};
use rustnufft_shared::device::tile::{Tile, WARP};
use rustnufft_shared::index::wrap_once;

use super::numbers::Octet;
use crate::intrinsics::{Shared, shared, warp};
use crate::lanes::lane;
use crate::walk::pencil::NO_PLANE;

/// The low bits of a record's last octet hold the point's plane, before any packing.
pub const PLANE_MASK: u32 = 0xffff;

pub struct Waiting {
    layout: Record,
    first: u32,
    pub count: u32,
}

impl Waiting {
    #[inline(always)]
    pub fn new(layout: Record) -> Self {
        let waiting = Self { layout, first: 0, count: 0 };
        if lane() < layout.pitch() as u32 {
            shared::store(waiting.slot(WAITING as u32).at(lane()), [0; 4]);
        }
        waiting
    }

    #[inline(always)]
    fn slot(&self, slot: u32) -> Shared<Octet> {
        shared::base().at(slot * self.layout.pitch() as u32)
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.count < PASS as u32
    }

    /// Each lane writes a record, of which the first `count` wait.
    #[inline(always)]
    pub fn add(&mut self, count: u32, write: impl FnOnce(Shared<Octet>)) {
        warp::sync_warp();
        write(
            self.slot(wrap_once(wrap_once(self.first + self.count, WAITING as u32) + lane(), WAITING as u32)),
        );
        warp::sync_warp();
        self.count += count.min(WARP as u32);
    }

    /// The record of a point among the first `count`, or else one of zeros.
    #[inline(always)]
    pub fn record(&self, point: u32, count: u32) -> Shared<Octet> {
        self.slot(select_unpredictable(
            point < count,
            wrap_once(self.first + point, WAITING as u32),
            WAITING as u32,
        ))
    }

    /// The next pass: the stored plane that its window starts on, and its points. With none, that is [`NO_PLANE`].
    #[inline(always)]
    pub fn next_pass(&self, tile: Tile) -> (u32, u32) {
        if self.count == 0 {
            return (NO_PLANE, 0);
        }
        let most = self.count.min(PASS as u32);
        let own =
            shared::load::<u32>(self.record(lane(), most).at(self.layout.tail as u32).cast()) & PLANE_MASK;
        let start = warp::shuffle(own, 0) & !u32::from(tile.packed);
        let fits = (lane() < most) & (own - start.min(own) <= (tile.real_planes() - tile.width) as u32);
        (start >> u32::from(tile.packed), warp::ballot(fits).count_ones())
    }

    /// For [`warp::load_matrices`]: the row that this lane names in a pass of `count` points.
    #[inline(always)]
    pub fn matrix_row(&self, count: u32) -> Shared<Octet> {
        self.record(lane() % PASS as u32, count).at(lane() / PASS as u32 * self.layout.low as u32)
    }

    #[inline(always)]
    pub fn remove(&mut self, count: u32) {
        (self.first, self.count) = (wrap_once(self.first + count, WAITING as u32), self.count - count);
    }
}
