//! Surveys a wide field's visibilities, and sorts them into layers along `w` for either device.
#![allow(unsafe_code)]

use std::ops::Range;

use super::Threads;
use super::memory::{Array, Disjoint};
use super::simd::{Isa, vectorized};
use super::threads::chunk;
use crate::backend::Bins;
use crate::error::{Error, Result};
use crate::spec::wide_field::{Coverage, WideFieldSpec};
use crate::{host_memory, limits};

const SECONDS_PER_VISIBILITY: f64 = 3e-9;
const SURVEYED_PER_TASK: usize = 1 << 16;
/// The rank of a flagged visibility.
const NONE: u32 = u32::MAX;

/// Visibility `row * scales.len() + channel` lies at `rows[row] * scales[channel]` wavelengths.
#[derive(Clone, Copy)]
pub struct Observation<'a, T> {
    pub rows: &'a [[f64; 3]],
    /// Each channel's wavelengths per unit of the rows. There is at least one, and all are finite and positive.
    pub scales: &'a [f64],
    /// A weight of zero flags its visibility.
    pub weights: Option<&'a [T]>,
    pub flags: Option<&'a [bool]>,
}

pub struct Sorted {
    pub bins: Bins,
    pub order: Array<u32>,
    /// Each visibility's place in the sorted order. The ranks of flagged visibilities are past its end.
    pub ranks: Array<u32>,
}

impl<T: Copy + Default + PartialEq + Sync> Observation<'_, T> {
    pub fn len(&self) -> usize {
        self.rows.len() * self.scales.len()
    }

    /// Finds what the visibilities cover. Refuses a row that is not finite, unless it is flagged in every channel.
    pub fn survey(&self, threads: &Threads) -> Result<Coverage> {
        if self.scales.len() > 1 && self.flags.is_none() && self.weights.is_none() {
            let highest = [self.scales.iter().copied().fold(0.0, f64::max)];
            return Ok(Coverage {
                used: self.len(),
                ..Observation { scales: &highest, ..*self }.survey(threads)?
            });
        }
        let mut shares = vec![(Coverage::default(), None); self.len().div_ceil(SURVEYED_PER_TASK)];
        threads.for_each_piece(
            &mut shares,
            (1, SECONDS_PER_VISIBILITY * SURVEYED_PER_TASK as f64),
            &|task, share| {
                let mut found = Coverage::default();
                let mut refused = None;
                self.for_each_used(chunk(task, SURVEYED_PER_TASK, self.len()), |index, row, scale| {
                    found.used += 1;
                    for (axis, reach) in found.reach.iter_mut().enumerate() {
                        let size = (row[axis] * scale).abs();
                        if size > *reach || size.is_nan() {
                            *reach = size;
                            refused = refused.or((!size.is_finite()).then_some((index, axis)));
                        }
                    }
                });
                share[0] = (found, refused);
            },
        )?;
        shares.into_iter().try_fold(Coverage::default(), |whole, (share, refused)| match refused {
            Some((index, axis)) => Err(Error::NonFinitePoint { index: index / self.scales.len(), axis }),
            None => {
                let reach = std::array::from_fn(|axis| whole.reach[axis].max(share.reach[axis]));
                Ok(Coverage { used: whole.used + share.used, reach, ..whole })
            }
        })
    }

    /// Sorts the visibilities by bin, with a stable counting sort.
    pub fn sort(&self, threads: &Threads, spec: &WideFieldSpec) -> Result<Sorted> {
        let len = self.len();
        let bins = spec.slabs * spec.strips.count;
        limits::check("the number of bins that the visibilities are sorted into", bins, NONE as usize)?;
        let shares = (len / SURVEYED_PER_TASK.max(8 * bins)).clamp(1, threads.count());
        let of_share = |share: usize| chunk(share, len.div_ceil(shares), len);
        let pieces = (bins, SECONDS_PER_VISIBILITY * len as f64 / (shares * bins) as f64);
        let mut ranks = Array::new(len)?;
        let mut counts = Array::<u32>::zeroed(shares * bins)?;

        let keys = Disjoint::new(&mut ranks);
        // SAFETY: each thread's share has its own range of visibilities.
        let keys_of = |own: &Range<usize>| unsafe { keys.part(own.start, own.len()) };
        threads.for_each_piece(&mut counts, pieces, &|first, counts| {
            let own = of_share(first / bins);
            let keys = keys_of(&own);
            keys.fill(NONE);
            vectorized!(Isa::best(), _ => self.for_each_used(own.clone(), #[inline(always)] |index, [_, v, w], scale| {
                let strip = spec.strips.of(v * if w < 0.0 { -scale } else { scale });
                let key = spec.slab(w.abs() * scale) * spec.strips.count + strip;
                keys[index - own.start] = key as u32;
                counts[key] += 1;
            }));
        })?;

        let mut starts = host_memory::zeroed::<u32>(bins + 1)?;
        for bin in 0..bins {
            let of_bin = counts[bin..].iter_mut().step_by(bins);
            starts[bin + 1] =
                of_bin.fold(starts[bin], |start, count| start + std::mem::replace(count, start));
        }
        let mut order = Array::new(starts[bins] as usize)?;
        let places = Disjoint::new(&mut order);
        threads.for_each_piece(&mut counts, pieces, &|first, next| {
            let own = of_share(first / bins);
            for (key, index) in keys_of(&own).iter_mut().zip(own).filter(|(key, _)| **key != NONE) {
                let rank = &mut next[*key as usize];
                // SAFETY: the counts gave each share its own ranks in each bin.
                unsafe { places.write(*rank as usize, index as u32) };
                (*key, *rank) = (*rank, *rank + 1);
            }
        })?;
        Ok(Sorted { bins: Bins { starts, strips: spec.strips.count }, order, ranks })
    }

    /// Calls `visit` with the index, the row and the scale of each visibility that is not flagged.
    #[inline(always)]
    fn for_each_used(&self, indices: Range<usize>, mut visit: impl FnMut(usize, [f64; 3], f64)) {
        let channels = self.scales.len();
        let mut row = indices.start / channels;
        let mut channel = indices.start % channels;
        for index in indices {
            let is_flagged = self.flags.is_some_and(|flags| flags[index])
                || self.weights.is_some_and(|weights| weights[index] == T::default());
            if !is_flagged {
                visit(index, self.rows[row], self.scales[channel]);
            }
            (row, channel) = if channel + 1 == channels { (row + 1, 0) } else { (row, channel + 1) };
        }
    }
}
