//! A binary tree over the sources or the targets of a type 3, grown on demand. Each group is a range of one ordering of
//! the points.

use std::ops::Range;

use rustnufft_shared::formula::type3::Sample;

use super::{Cloud, Extent, SAMPLES};

/// Up to three coordinates, and then the point's index.
pub type Point = [f64; 4];

/// Gaps are looked for in this many slices of an axis.
const SLICES: u32 = u64::BITS;
/// A gap that is one slice wider is worth a cut that is this many slices further from the middle.
const WORTH_OF_A_SLICE: f64 = 8.0;
/// An axis whose phases span fewer radians has the shortest grid already.
const LEAST_USEFUL_PHASE: f64 = 4.0;

#[derive(Clone, Debug)]
pub struct Group {
    pub range: Range<usize>,
    least: [f64; 3],
    greatest: [f64; 3],
    halves: Option<[usize; 2]>,
}

pub struct Tree {
    pub points: Vec<Point>,
    /// The tree's nodes. The first are its roots, one for each set.
    pub groups: Vec<Group>,
    dimensions: usize,
    /// How many points each stored point stands for, if they are a sample.
    weight: f64,
}

impl Group {
    /// Half the group's extent on an axis, which unlike the whole extent cannot overflow.
    pub fn reach(&self, axis: usize) -> f64 {
        0.5 * self.greatest[axis] - 0.5 * self.least[axis]
    }

    /// Where a point lies in the group's extent on an axis, from 0 to 1.
    fn share(&self, point: &Point, axis: usize) -> f64 {
        (0.5 * point[axis] - 0.5 * self.least[axis]) / self.reach(axis)
    }
}

impl Tree {
    /// A tree of one or more points. `points` is storage for them, and the coordinates are `[axis][point]`.
    pub fn new(mut points: Vec<Point>, coordinates: &[f64], set_bounds: &[usize], weight: f64) -> Self {
        let len = points.len();
        let dimensions = coordinates.len() / points.len();
        for (index, point) in points.iter_mut().enumerate() {
            let along = |axis: usize| if axis < dimensions { coordinates[axis * len + index] } else { 0.0 };
            *point = [along(0), along(1), along(2), index as f64];
        }
        let mut tree = Self { points, groups: Vec::new(), dimensions, weight };
        for set in set_bounds.windows(2) {
            tree.add(set[0]..set[1]);
        }
        tree
    }

    pub fn count(&self, group: usize) -> usize {
        (self.groups[group].range.len() as f64 * self.weight).round() as usize
    }

    /// The two groups that a group is cut into. The first call settles the cut, to suit `partner`, a group of the other
    /// tree.
    pub fn halves(&mut self, index: usize, partner: &Group) -> Option<[usize; 2]> {
        let group = self.groups[index].clone();
        if group.halves.is_none() && group.range.len() > 1 {
            let middle = group.range.start + self.cut(&group, partner);
            let halves = [self.add(group.range.start..middle), self.add(middle..group.range.end)];
            self.groups[index].halves = Some(halves);
        }
        self.groups[index].halves
    }

    /// The summary of a group, which must not be empty.
    pub fn cloud(&self, group: usize) -> Cloud {
        let Group { range, least, greatest, .. } = &self.groups[group];
        let points = &self.points[range.clone()];
        let samples = SAMPLES.min(range.len());
        let extent = |axis: usize| {
            let sample = |index: usize| points[Sample { points: points.len(), samples }.point(index)][axis];
            Extent::new(least[axis], greatest[axis], &(0..samples).map(sample).collect::<Vec<_>>())
        };
        Cloud { points: points.len(), axes: (0..self.dimensions).map(extent).collect() }
    }

    fn add(&mut self, range: Range<usize>) -> usize {
        let (mut least, mut greatest) = ([f64::MAX; 3], [f64::MIN; 3]);
        for point in &self.points[range.clone()] {
            for axis in 0..3 {
                least[axis] = if point[axis] < least[axis] { point[axis] } else { least[axis] };
                greatest[axis] = if point[axis] > greatest[axis] { point[axis] } else { greatest[axis] };
            }
        }
        self.groups.push(Group { range, least, greatest, halves: None });
        self.groups.len() - 1
    }

    /// Moves the points on one side of a cut to the front, and returns their number: at least one, and not all. The cut
    /// is at a gap if there is one, and otherwise halves the axis with the longest grid.
    fn cut(&mut self, group: &Group, partner: &Group) -> usize {
        let points = &mut self.points[group.range.clone()];
        let phase = |axis: usize| 4.0 * (group.reach(axis) * partner.reach(axis));
        let axes = (0..self.dimensions).filter(|&axis| group.reach(axis) > 0.0);
        let Some(longest) = axes.clone().max_by(|&a, &b| phase(a).total_cmp(&phase(b))) else {
            return points.len() / 2;
        };
        let gaps = axes.filter(|&axis| phase(axis) > LEAST_USEFUL_PHASE).flat_map(|axis| {
            let slice =
                |point: &Point| ((group.share(point, axis) * f64::from(SLICES)) as u32).min(SLICES - 1);
            let occupied = points.iter().fold(0u64, |occupied, point| occupied | 1 << slice(point));
            gaps(occupied).map(move |(worth, share)| (worth, axis, share))
        });
        let best = gaps.filter(|gap| gap.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
        let (_, axis, share) = best.unwrap_or((0.0, longest, 0.5));
        let mut before = 0;
        for index in 0..points.len() {
            let is_before = group.share(&points[index], axis) < share;
            points.swap(before, index);
            before += usize::from(is_before);
        }
        before
    }
}

/// For each run of empty slices, what a cut there is worth and where along the axis it lies.
fn gaps(occupied: u64) -> impl Iterator<Item = (f64, f64)> {
    (1..SLICES).filter(move |start| occupied >> (start - 1) & 3 == 1).map(move |start| {
        let len = f64::from((occupied >> start).trailing_zeros());
        let middle = f64::from(start) + 0.5 * len;
        (WORTH_OF_A_SLICE * len - (middle - 0.5 * f64::from(SLICES)).abs(), middle / f64::from(SLICES))
    })
}
