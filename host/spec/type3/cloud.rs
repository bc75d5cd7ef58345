//! Where the sources or the targets of a type 3 lie. The planner needs to know, since a kernel amplifies rounding most
//! at the edge of its band. Unlike modes, points may all lie there, or at one peak of the kernel's error.

use crate::spec::accuracy::AxisError;
use crate::spec::catalog::Design;

/// The size of the sample of points.
pub const SAMPLES: usize = 512;
const BINS: usize = 20;
/// A kernel's gain is evaluated at this many knots, evenly spaced in the squared distance, and interpolated linearly.
/// It is convex there, so that errs on the safe side, by about a percent.
const KNOTS: usize = 32;
/// Points that fill this many bins average over the ripples of a kernel's error. Uniform ones fill 15.
const EVENLY_FILLED_BINS: f64 = 10.0;
/// A centre nearer to zero than this share of the reach is not worth a phase factor.
const NEGLIGIBLE_CENTRE: f64 = 0.01;
/// Keeps the scales that follow from a reach finite.
const LEAST_REACH: f64 = 1e-280;

/// A summary of the sources, or of the targets.
pub struct Cloud {
    pub points: usize,
    pub axes: Vec<Extent>,
}

/// One axis of a cloud. Every point is within `reach` of `centre`.
pub struct Extent {
    pub centre: f64,
    pub reach: f64,
    /// For each sampled point, and last for the farthest of all: the knot below it, and how far it is towards the next.
    places: Vec<(usize, f64)>,
    /// The effective number of bins that the distances fill: one over the sum of the bins' squared shares. The bins
    /// are finer at the edge of the band, as the ripples of a kernel's error are.
    filled_bins: f64,
}

impl Extent {
    pub fn new(least: f64, greatest: f64, samples: &[f64]) -> Self {
        let middle = 0.5 * least + 0.5 * greatest;
        let half = 0.5 * greatest - 0.5 * least;
        let centre = if middle.abs() <= NEGLIGIBLE_CENTRE * half { 0.0 } else { middle };
        let farthest = (greatest - centre).max(centre - least);
        let reach = farthest.max(LEAST_REACH);
        let mut distances = Vec::from_iter(samples.iter().map(|x| (x - centre).abs() / reach));
        distances.push(farthest / reach);
        // Every plan runs these two loops, and casts to `f32` and `u8` are cheaper than those to `usize`.
        let mut counts = [0u32; BINS];
        for distance in &distances {
            counts[(((1.0 - *distance as f32).sqrt() * BINS as f32) as u8 as usize).min(BINS - 1)] += 1;
        }
        let place = |distance: &f64| {
            let place = distance * distance * (KNOTS - 1) as f64;
            let knot = (place as u8).min(KNOTS as u8 - 2);
            (knot.into(), place - f64::from(knot))
        };
        let places = distances.iter().map(place).collect();
        let squares: u32 = counts.iter().map(|count| count * count).sum();
        let filled_bins = distances.len().pow(2) as f64 / f64::from(squares);
        Self { centre, reach, places, filled_bins }
    }

    fn is_even(&self) -> bool {
        self.filled_bins >= EVENLY_FILLED_BINS
    }
}

impl Cloud {
    /// The centre on each axis, padded with zeros to three axes.
    pub fn centre(&self) -> [f64; 3] {
        std::array::from_fn(|axis| self.axes.get(axis).map_or(0.0, |extent| extent.centre))
    }

    /// The largest magnitude of a coordinate.
    pub fn farthest(&self) -> f64 {
        self.axes.iter().fold(0.0, |most, axis| most.max(axis.centre.abs() + axis.reach))
    }

    /// Whether the points spread over the whole extent of every axis.
    pub fn is_even(&self) -> bool {
        self.axes.iter().all(Extent::is_even)
    }

    /// Roughly how many independent terms the error averages over. Points in a few tight clusters
    /// share their errors, however many they are, and those add up in phase across the axes.
    pub fn independent_errors(&self) -> f64 {
        let places: f64 = self.axes.iter().map(|axis| 2.0 * axis.filled_bins).product();
        (places / 4.0).min(self.points as f64 / 2.0).max(1.0)
    }

    /// A kernel's error on each axis, where the points are its frequencies at these scales.
    pub fn errors(&self, design: Design, radians_per_unit: &[f64]) -> Vec<AxisError> {
        let kernel = design.kernel();
        let table = design.tabulated_error();
        // Points along a diagonal meet the largest corrections of all axes at once, so the mean is over the product.
        let mut squares = vec![1.0; self.axes[0].places.len()];
        let of_axis = |(axis, scale): (&Extent, &f64)| {
            let frequencies =
                std::array::from_fn(|knot| axis.reach * scale * (knot as f64 / (KNOTS - 1) as f64).sqrt());
            let gains: [f64; KNOTS] = kernel.amplifications(frequencies);
            for (square, &(knot, share)) in squares.iter_mut().zip(&axis.places) {
                *square *= (gains[knot] + share * (gains[knot + 1] - gains[knot])).powi(2);
            }
            let edge_amplification = gains[KNOTS - 1];
            let error = AxisError { amplification: 1.0, edge_amplification, ..table };
            if axis.is_even() { error } else { error.unaveraged() }
        };
        let mut errors: Vec<_> = self.axes.iter().zip(radians_per_unit).map(of_axis).collect();
        errors[0].amplification = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
        errors
    }
}
