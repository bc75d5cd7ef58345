//! The queue of points that wait for a pass, as a ring buffer of records in shared memory.
//!
//! Points arrive in rounds of 32 and leave in passes of at most 16. The points that one round leaves over join the next
//! round's, so a pass is short only where its points would not fit one window.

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

    /// Lets each lane `write` one record, and queues the first `count` of them.
    #[inline(always)]
    pub fn add(&mut self, count: u32, write: impl FnOnce(Shared<Octet>)) {
        warp::sync_warp();
        write(
            self.slot(wrap_once(wrap_once(self.first + self.count, WAITING as u32) + lane(), WAITING as u32)),
        );
        warp::sync_warp();
        self.count += count.min(WARP as u32);
    }

    /// The record of the queue's point number `point` if that is below `count`, or else a record of zeros.
    #[inline(always)]
    pub fn record(&self, point: u32, count: u32) -> Shared<Octet> {
        self.slot(select_unpredictable(
            point < count,
            wrap_once(self.first + point, WAITING as u32),
            WAITING as u32,
        ))
    }

    /// The stored plane on which the next pass's window starts, and the number of points in that pass. With an empty
    /// queue the plane is [`NO_PLANE`].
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

    /// The address that this lane gives to [`warp::load_matrices`], in a pass of `count` points.
    #[inline(always)]
    pub fn matrix_row(&self, count: u32) -> Shared<Octet> {
        self.record(lane() % PASS as u32, count).at(lane() / PASS as u32 * self.layout.low as u32)
    }

    #[inline(always)]
    pub fn remove(&mut self, count: u32) {
        (self.first, self.count) = (wrap_once(self.first + count, WAITING as u32), self.count - count);
    }
}
