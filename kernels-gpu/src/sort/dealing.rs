//! Moves the points to their sorted places in two steps, where they are too many for the cache.
//!
//! A write to a random place costs memory a read and a write of a whole sector. So the points are first
//! dealt to *piles*, each a range of places that fits the cache, and then placed pile by pile.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::sort::{DEALT_PER_THREAD, DealArgs, MAX_PILES, PILE_PITCH, point_bytes};
use rustnufft_shared::float::Float;

use crate::intrinsics::{atomic, global, shared, thread};
use crate::lanes::thread_in_launch;
use crate::sort::counting::{locate, refused};
use crate::sort::point::{Packed, Point};

kernels! {
    "sort_deal_f32"(DealArgs) => deal::<f32>, MAX_PILES, 2;
    "sort_deal_f64"(DealArgs) => deal::<f64>, MAX_PILES, 2;
    "sort_settle_f32"(DealArgs) => settle::<f32>, BLOCK, 1;
    "sort_settle_f64"(DealArgs) => settle::<f64>, BLOCK, 1;
}

#[inline(always)]
fn deal<T: Float>(args: &DealArgs) {
    let (sort, own, counts) = (&args.sort, thread::thread_idx_x(), shared::base::<u32>());
    if refused(sort) {
        return;
    }
    shared::store(counts.at(own), 0);
    thread::sync_threads();

    let first = thread::block_idx_x() as usize * MAX_PILES * DEALT_PER_THREAD + own as usize;
    let is_point = |turn: usize| first + turn * MAX_PILES < sort.point_count as usize;
    let nowhere = Point { cell: [0; 3], offset: [0.0; 3], index: 0, is_reflected: false };
    let mut hand = [(nowhere.pack::<T>(), 0, 0); DEALT_PER_THREAD];
    for (turn, (packed, place, _)) in hand.iter_mut().enumerate() {
        let index = (first + turn * MAX_PILES).min(sort.point_count as usize - 1);
        let rank = global::load_constant(sort.ranks.at(index));
        let (bin, point) = locate(sort, index as u32);
        (*packed, *place) = (point.pack::<T>(), global::load_constant(sort.bins.at(bin as usize)) + rank);
    }
    for (turn, (_, place, rank)) in hand.iter_mut().enumerate() {
        if is_point(turn) {
            *rank = atomic::shared_fetch_add(counts.at(*place >> args.pile_log2), 1);
        }
    }
    thread::sync_threads();

    let count = shared::load(counts.at(own));
    if count > 0 {
        let height = atomic::fetch_add(args.heights.at(own as usize * PILE_PITCH), count);
        shared::store(counts.at(own), (own << args.pile_log2) + height);
    }
    thread::sync_threads();

    for (turn, &(packed, place, rank)) in hand.iter().enumerate() {
        if is_point(turn) {
            let slot = shared::load(counts.at(place >> args.pile_log2)) + rank;
            packed.store::<T>(args.piles, sort.binning.dim as usize, slot);
            global::store(args.places.at(slot as usize), place);
        }
    }
}

#[inline(always)]
fn settle<T: Float>(args: &DealArgs) {
    let (sort, slot) = (&args.sort, thread_in_launch());
    if slot < sort.point_count as usize && !refused(sort) {
        let (dim, place) = (sort.binning.dim as usize, global::load_once(args.places.at(slot)));
        // A write to part of a sector that is not in the cache reads it from memory, which is slow at random.
        let in_next_pile = slot + (1 << args.pile_log2);
        if in_next_pile < sort.point_count as usize {
            global::prefetch(sort.points.at(in_next_pile * point_bytes(size_of::<T>(), dim)));
        }
        Packed::load::<T>(args.piles, dim, slot as u32).store::<T>(sort.points, dim, place);
    }
}
