//! Where one end's points lie. A kernel's error is several times larger at the edge of its band than
//! on average, and unlike modes, points may all lie there.

use crate::spec::Kernel;
use crate::spec::accuracy::AxisError;

/// How many points are looked at.
pub const SAMPLES: usize = 512;
const BINS: usize = 20;
/// A centre nearer to zero than this share of the reach is not worth a phase factor.
const NEGLIGIBLE_CENTRE: f64 = 0.01;
/// Keeps the scales that follow from a reach finite.
const LEAST_REACH: f64 = 1e-280;

/// The sources or the targets.
pub struct Cloud {
    pub points: usize,
    pub axes: Vec<Extent>,
}

/// One axis of a cloud. Every point is within `reach` of `centre`.
pub struct Extent {
    pub centre: f64,
    pub reach: f64,
    /// How far from the centre the sampled points are, and last the farthest of all.
    distances: Vec<f64>,
    /// The same as a histogram, finer at the edge: each bin's mean and its share of the points.
    histogram: Vec<(f64, f64)>,
}

impl Extent {
    pub fn new(least: f64, greatest: f64, samples: &[f64]) -> Self {
        let (middle, half) = (0.5 * least + 0.5 * greatest, 0.5 * greatest - 0.5 * least);
        let centre = if middle.abs() <= NEGLIGIBLE_CENTRE * half { 0.0 } else { middle };
        let farthest = (greatest - centre).max(centre - least);
        let reach = farthest.max(LEAST_REACH);
        let distances: Vec<_> = samples.iter().map(|x| (x - centre).abs()).chain([farthest]).collect();
        let mut bins = [(0.0, 0.0); BINS];
        for distance in &distances {
            let bin = &mut bins[(((1.0 - distance / reach).sqrt() * BINS as f64) as usize).min(BINS - 1)];
            *bin = (bin.0 + distance / reach, bin.1 + 1.0);
        }
        let summary = |(sum, count): (f64, f64)| (sum / count * reach, count / distances.len() as f64);
        let histogram = bins.into_iter().filter(|bin| bin.1 > 0.0).map(summary).collect();
        Self { centre, reach, distances, histogram }
    }

    /// The points as frequencies for a kernel, each with its share.
    pub fn band(&self, radians_per_unit: f64) -> Vec<(f64, f64)> {
        self.histogram.iter().map(|&(distance, share)| (distance * radians_per_unit, share)).collect()
    }
}

impl Cloud {
    /// Zero past the last axis.
    pub fn centre(&self) -> [f64; 3] {
        std::array::from_fn(|axis| self.axes.get(axis).map_or(0.0, |extent| extent.centre))
    }

    /// The largest magnitude of a coordinate.
    pub fn farthest(&self) -> f64 {
        self.axes.iter().fold(0.0, |most, axis| most.max(axis.centre.abs() + axis.reach))
    }

    /// Roughly how many independent terms the error averages over. Points in a few tight clusters
    /// share their errors, however many they are, and those add up in phase across the axes.
    pub fn independent_errors(&self) -> f64 {
        let places = |axis: &Extent| 2.0 / axis.histogram.iter().map(|(_, share)| share * share).sum::<f64>();
        (self.axes.iter().map(places).product::<f64>() / 8.0).min(self.points as f64 / 2.0).max(1.0)
    }

    /// A kernel's error on each axis, where the points are its frequencies at these scales.
    pub fn errors(&self, kernel: &Kernel, radians_per_unit: &[f64]) -> Vec<AxisError> {
        let axes = || self.axes.iter().zip(radians_per_unit);
        let mut errors: Vec<_> =
            axes().map(|(axis, &scale)| AxisError::of_band(kernel, &axis.band(scale))).collect();

        // Points along a diagonal meet the largest corrections of all axes at once.
        let mut joint = vec![1.0; self.axes[0].distances.len()];
        let mean = |squares: &[f64]| squares.iter().sum::<f64>() / squares.len() as f64;
        for (axis, scale) in axes() {
            let mut squares = kernel.all_corrections(axis.distances.iter().map(|x| x * scale));
            squares.iter_mut().for_each(|correction| *correction *= *correction);
            let alone = mean(&squares);
            joint.iter_mut().zip(&squares).for_each(|(joint, square)| *joint *= square / alone);
        }
        errors[0].amplification *= mean(&joint).sqrt().max(1.0);
        errors
    }
}
