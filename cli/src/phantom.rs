//! The Shepp-Logan head phantom, with Toft's higher contrast, and a radial scan of it.

use std::f64::consts::{PI, TAU};

/// Intensity, half axes, centre, and tilt in degrees.
const ELLIPSES: [(f64, [f64; 2], [f64; 2], f64); 10] = [
    (1.0, [0.69, 0.92], [0.0, 0.0], 0.0),
    (-0.8, [0.6624, 0.874], [0.0, -0.0184], 0.0),
    (-0.2, [0.11, 0.31], [0.22, 0.0], -18.0),
    (-0.2, [0.16, 0.41], [-0.22, 0.0], 18.0),
    (0.1, [0.21, 0.25], [0.0, 0.35], 0.0),
    (0.1, [0.046, 0.046], [0.0, 0.1], 0.0),
    (0.1, [0.046, 0.046], [0.0, -0.1], 0.0),
    (0.1, [0.046, 0.023], [-0.08, -0.605], 0.0),
    (0.1, [0.023, 0.023], [0.0, -0.606], 0.0),
    (0.1, [0.023, 0.046], [0.06, -0.605], 0.0),
];

/// A square image, row by row from the top, with smooth edges.
pub fn image(side: usize) -> Vec<f64> {
    const SUBPIXELS: [f64; 2] = [0.25, 0.75];
    let position = |pixel: usize, within: f64| 2.0 * (pixel as f64 + within) / side as f64 - 1.0;
    let pixel = |index: usize| {
        let row = |down| {
            SUBPIXELS.map(|across| intensity(position(index % side, across), -position(index / side, down)))
        };
        SUBPIXELS.map(row).as_flattened().iter().sum::<f64>() / 4.0
    };
    (0..side * side).map(pixel).collect()
}

fn intensity(x: f64, y: f64) -> f64 {
    let inside = ELLIPSES.iter().filter(|(_, [a, b], centre, tilt)| {
        let (sine, cosine) = tilt.to_radians().sin_cos();
        let x = x - centre[0];
        let y = y - centre[1];
        ((x * cosine + y * sine) / a).powi(2) + ((y * cosine - x * sine) / b).powi(2) <= 1.0
    });
    inside.map(|ellipse| ellipse.0).sum()
}

/// The two coordinates of evenly turned spokes through the origin, spoke by spoke.
pub fn radial_points(spokes: usize, samples: usize) -> Vec<Vec<f64>> {
    let axis = |project: fn(f64) -> f64| {
        let radius = |index: usize| TAU * ((index % samples) as f64 + 0.5) / samples as f64 - PI;
        (0..spokes * samples)
            .map(|index| radius(index) * project(PI * (index / samples) as f64 / spokes as f64))
            .collect()
    };
    vec![axis(f64::sin), axis(f64::cos)]
}
