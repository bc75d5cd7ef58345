//! The patch of sky that an image covers.
//!
//! The number of planes follows from the range of `n` over the image. Away from the phase centre most of that range
//! is a tilt: `n ≈ n₀ + a (l - l₀) + b (m - m₀)`. Adding `a w` to `u` and `b w` to `v` accounts for the tilt exactly,
//! which leaves the planes only the curvature.

use rustnufft_shared::formula::wide_field::{SkyAxis, depth};

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub sky: [SkyAxis; 2],
    pub divides_by_n: bool,
    /// The least and the greatest `n - 1`. From the horizon on it is -1.
    pub depths: [f64; 2],
    /// The least and the greatest `n - 1`, less the tilt.
    pub curved_depths: [f64; 2],
}

impl Field {
    /// The field of an image, with its tilt taken out where that helps.
    pub fn new(pixels: [usize; 2], pixel: [f64; 2], centre: [f64; 2], divides_by_n: bool) -> Self {
        let level = [0, 1].map(|axis| SkyAxis {
            pixels: pixels[axis],
            pixel: pixel[axis],
            centre: centre[axis],
            slope: 0.0,
            is_halved: centre[axis] == 0.0,
        });
        let extreme = |pick: fn(f64, f64) -> f64| {
            let along = |axis: SkyAxis| (0..axis.entries()).map(move |entry| axis.square(entry)).reduce(pick);
            depth(level.into_iter().filter_map(along).sum())
        };
        let depths = [extreme(f64::max), extreme(f64::min)];
        let field = Self { sky: level, divides_by_n, depths, curved_depths: depths };
        if centre == [0.0; 2] || depths[0] == -1.0 {
            return field;
        }
        // The sphere lies below its tangent plane at the centre, and farthest below it in a corner.
        let highest = depth(centre[0].powi(2) + centre[1].powi(2));
        let [rows, columns] = level.map(|axis| SkyAxis { slope: -axis.centre / (1.0 + highest), ..axis });
        let in_corner = |corner: usize| {
            let row = corner / 2 * (rows.entries() - 1);
            let column = corner % 2 * (columns.entries() - 1);
            depth(rows.square(row) + columns.square(column)) - (rows.tilt(row) + columns.tilt(column))
        };
        // Rounding must not carry a pixel out of the range, which is the band of the kernel along `w`.
        let rounding = -8.0 * f64::EPSILON * depths[0] / (1.0 + depths[0]);
        let [lowest, highest] =
            [(0..4).map(in_corner).fold(highest, f64::min) - rounding, highest + rounding];
        match highest - lowest < depths[1] - depths[0] {
            true => Self { sky: [rows, columns], curved_depths: [lowest, highest], ..field },
            false => field,
        }
    }

    /// Whether any pixel lies within the horizon.
    pub fn has_sky(&self) -> bool {
        self.depths[1] > -1.0
    }

    pub fn is_tilted(&self) -> bool {
        self.sky.iter().any(|axis| axis.slope != 0.0)
    }

    /// A baseline with the tilt moved into its `u` and `v`. A `w` that is not finite stays the only such coordinate.
    pub fn shear(&self, [u, v, w]: [f64; 3]) -> [f64; 3] {
        let [a, b] = self.sky.map(|axis| axis.slope);
        if w.is_finite() { [u + a * w, v + b * w, w] } else { [u, v, w] }
    }

    pub fn middle_depth(&self) -> f64 {
        0.5 * (self.curved_depths[0] + self.curved_depths[1])
    }

    /// What a sheared baseline is multiplied by, to give its phase at the image's centre and the middle depth.
    pub fn phase_centre(&self) -> [f64; 3] {
        let [rows, columns] = self.sky;
        [
            rows.centre,
            columns.centre,
            self.middle_depth() - rows.slope * rows.centre - columns.slope * columns.centre,
        ]
    }
}
