//! Every width, dimension and instruction set against a plain loop over each point's cells.

use num_complex::{Complex, Complex64};
use rustnufft_shared::fold::Fold;

use super::*;
use crate::backend::cpu::memory::Disjoint;
use crate::backend::{Axes, Axis};

/// Evenly spread numbers in [-1, 1).
fn noise(seed: usize, len: usize) -> impl Iterator<Item = f64> {
    let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    std::iter::successors(Some(seed as u64), step)
        .skip(2)
        .take(len)
        .map(|state| state as i64 as f64 / 2f64.powi(63))
}

fn complex_noise<T: Scalar>(seed: usize, len: usize) -> Vec<Complex<T>> {
    let parts = noise(seed, len).zip(noise(seed + 1, len));
    parts.map(|(re, im)| Complex::new(T::narrow(re), T::narrow(im))).collect()
}

fn widen<T: Scalar>(value: Complex<T>) -> Complex64 {
    Complex::new(value.re.widen(), value.im.widen())
}

fn footprint(kernel: &Kernel, grid: &[usize], point: &[f64]) -> Vec<(usize, f64)> {
    grid.iter().zip(point).fold(vec![(0, 1.0)], |cells, (&len, &x)| {
        let folded = Fold::new(len as u32, kernel.width as u32).fold(x);
        let along: Vec<_> = (folded.cell as usize..).zip(kernel.weights(folded.offset)).collect();
        let extend = |&(cell, outer): &(usize, f64)| {
            along.iter().map(move |(next, weight)| (cell * len + next % len, outer * weight))
        };
        cells.iter().flat_map(extend).collect()
    })
}

/// The field's real parts, as a packed grid.
fn pack<T: Copy>(field: &[Complex<T>], grid: &[usize]) -> Vec<Complex<T>> {
    let plane = field.len() / grid[0];
    let pairs = field.chunks(2 * plane).flat_map(|two| two[..plane].iter().zip(&two[plane..]));
    pairs.map(|(even, odd)| Complex::new(even.re, odd.re)).collect()
}

fn assert_close<T: Scalar>(found: &[Complex<T>], expected: &[Complex64], case: &str) {
    let error: f64 =
        found.iter().zip(expected).map(|(&found, right)| (widen(found) - right).norm_sqr()).sum();
    let error = (error / expected.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt();
    assert!(error < if T::IS_DOUBLE { 2e-15 } else { 1e-6 }, "{case}: {error:e}");
}

fn check<T: Scalar>(grid: &[usize], width: usize, points: usize, spread: f64) {
    let kernel = Kernel::of_width(width);
    let coordinates: Vec<f64> = noise(width, points * grid.len()).map(|x| spread * x).collect();
    let cells = grid.iter().product();
    let values = complex_noise::<T>(1, points);
    let field = complex_noise::<T>(3, cells);
    let mut right_field = vec![Complex64::ZERO; cells];
    let mut right_values = vec![Complex64::ZERO; points];
    for (index, point) in coordinates.chunks(grid.len()).enumerate() {
        let footprint = footprint(&kernel, grid, point);
        footprint.iter().for_each(|&(cell, weight)| right_field[cell] += widen(values[index]) * weight);
        // One long sum would round more than the gridder does.
        let short_sum = |cells: &[(usize, f64)]| {
            cells.iter().map(|&(cell, weight)| widen(field[cell]) * weight).sum::<Complex64>()
        };
        right_values[index] = footprint.chunks(4 * width).map(short_sum).sum();
    }
    let axis = |first| Axis { data: Source::Host(&coordinates), first, stride: grid.len() };
    let given =
        Coordinates { axes: Axes::Double((0..grid.len()).map(axis).collect()), set_bounds: vec![0, points] };
    for isa in Isa::available() {
        let case = format!("{}, grid {grid:?}, width {width}", isa.name());
        let results = [1, 3].map(|threads| {
            let mut gridder =
                Tiles::with_isa(isa, &Threads::exactly(threads), (grid, Storage::Whole), &kernel);
            gridder
                .sort(&given, crate::spec::LongestSums { of_random_terms: 100, of_equal_terms: 32 })
                .unwrap();
            let mut found_field = field.clone();
            let mut found_values = values.clone();
            let whole = &gridder.whole;
            let packed = &gridder.packed;
            gridder.spread_slices(whole, Slice::Complex(&values), None, &mut found_field).unwrap();
            let target = Target::Complex(Disjoint::new(&mut found_values));
            gridder.interpolate_slices(whole, (&field, 1), None, target).unwrap();
            if grid[0].is_multiple_of(2) && grid[0] >= width + 2 {
                let mut reals = Vec::from_iter(values.iter().map(|value| value.re));
                let mut found = pack(&field, grid);
                gridder.spread_slices(packed, Slice::Real(&reals), None, &mut found).unwrap();
                assert_close(&found, &pack(&right_field, grid), &case);
                let target = Target::Real(Disjoint::new(&mut reals));
                gridder.interpolate_slices(packed, (&pack(&field, grid), 1), None, target).unwrap();
                let right: Vec<_> = right_values.iter().map(|value| value.re.into()).collect();
                assert_close(&Vec::from_iter(reals.into_iter().map(Complex::from)), &right, &case);
            }
            (found_field, found_values)
        });
        assert_close(&results[0].0, &right_field, &case);
        assert_close(&results[0].1, &right_values, &case);
        assert!(results[0] == results[1], "{case}: the bits depend on the threads");
    }
}

#[test]
fn every_width_on_tight_and_odd_grids() {
    for width in 2..=16 {
        let grids: [&[usize]; 10] = [
            &[width],
            &[width / 2 * 2 + 2],
            &[5003],
            &[13_002],
            &[width, width + 1],
            &[67, 131],
            &[134, 40],
            &[width + 1, width, width],
            &[33, 35, 67],
            &[70, 18, 20],
        ];
        for grid in grids {
            check::<f64>(grid, width, 150, 4.0);
            check::<f32>(grid, width, 150, 4.0);
        }
    }
}

#[test]
fn crowded_tiles() {
    let grids: [&[usize]; 3] = [&[9000], &[96, 200], &[64, 32, 64]];
    for grid in grids {
        check::<f32>(grid, 4, 70_000, 0.2);
    }
}
