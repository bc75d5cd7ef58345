//! What a plan chose.

use std::fmt;

use super::Device;
use crate::ops::squeeze;
use crate::spec::Spec;

/// A plan's choices and what they cost. The choices may differ between releases.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlanInfo {
    /// `cpu` or `cuda:N`.
    pub device: String,
    /// The modes along each axis, as the plan was given them.
    pub modes: Vec<usize>,
    /// The number of points, over all sets. In type 3 these are the sources.
    pub points: usize,
    /// The number of type 3's targets, or zero.
    pub targets: usize,
    /// The number of stacked point sets.
    pub sets: usize,
    /// The cells of the fine grid along each axis, or 1 where there is one mode. A direct sum has no axes here.
    pub grid: Vec<usize>,
    /// The smallest ratio of cells to modes, or zero in a direct sum.
    pub upsampling: f64,
    /// The cells that a point touches along each axis, or zero in a direct sum.
    pub width: usize,
    /// The algorithms, in words meant for people.
    pub method: String,
    /// The relative l2 error predicted for random data.
    pub expected_error: f64,
    /// How many vectors of a batch are transformed at once.
    pub vectors_in_flight: usize,
    /// The most device memory that the plan keeps, not counting weights.
    pub bytes: usize,
}

impl PlanInfo {
    /// `spec` lacks those of the `modes`' axes that have one mode, unless it has them all.
    pub(crate) fn new(spec: &Spec, modes: &[usize], device: &Device) -> Self {
        let gridded = !spec.footprint.is_direct;
        let mut lengths = spec.grid.iter().copied();
        let is_kept = |axis| spec.grid.len() == modes.len() || squeeze::is_kept(modes, axis);
        let grid = (0..modes.len()).map(|axis| is_kept(axis).then(|| lengths.next()).flatten().unwrap_or(1));
        Self {
            device: device.to_string(),
            modes: modes.to_vec(),
            points: spec.request.points,
            targets: 0,
            sets: spec.request.sets,
            grid: if gridded { grid.collect() } else { Vec::new() },
            upsampling: if gridded { spec.upsampling() } else { 0.0 },
            width: if gridded { spec.kernel.width } else { 0 },
            method: spec.footprint.method.clone(),
            expected_error: spec.expected_error,
            vectors_in_flight: spec.footprint.vectors_in_flight,
            bytes: spec.footprint.bytes,
        }
    }
}

impl fmt::Display for PlanInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let shape = |axes: &[usize]| axes.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let Self { device, points, targets, upsampling, width, method, expected_error, .. } = self;
        if *targets > 0 || self.modes.is_empty() {
            write!(formatter, "{points} sources, {targets} targets on {device}: ")?;
        } else {
            write!(formatter, "{} modes, {points} points on {device}: ", shape(&self.modes))?;
        }
        if *width > 0 {
            write!(formatter, "width {width}, grid {} (upsampling {upsampling:.2}), ", shape(&self.grid))?;
        }
        write!(formatter, "{method}, expected error {expected_error:.1e}, {:.1} MB", self.bytes as f64 / 1e6)
    }
}
