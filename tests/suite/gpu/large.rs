//! Arrays whose offsets pass 32 bits. They need a real GPU with 64 GB, and are checked in places.

use std::ops::Range;

use rustnufft::{Complex32, Complex64, View, ViewMut, limits};
use rustnufft_oracle::{DirectSum, sample_indices, type3_at};

use super::*;

fn read(buffer: &Buffer<Complex32>, range: Range<usize>) -> Vec<Complex32> {
    let address = buffer.device_address().unwrap() + 8 * range.start as u64;
    let mut part = buffer.device().zeros(range.len()).unwrap();
    // SAFETY: the range is within the buffer, which is on the same stream.
    part.copy_from(unsafe { View::from_device_address(address, range.len()) }).unwrap();
    part.to_vec().unwrap()
}

fn write(buffer: &mut Buffer<Complex32>, start: usize, part: &Buffer<Complex32>) {
    let address = buffer.device_address().unwrap() + 8 * start as u64;
    // SAFETY: the part fits within the buffer, which is on the same stream.
    part.copy_to(unsafe { ViewMut::from_device_address(address, part.len()) }).unwrap();
}

#[test]
#[ignore = "needs a real GPU"]
fn batches_of_more_than_two_and_four_billion_values() {
    const POINTS: usize = 1 << 24;
    const MODES: usize = 256 * 256;
    let case = Case::new(&[256, 256], POINTS, Layout::Uniform);
    let device = gpu();
    let last_points: Vec<_> = case.axes.iter().map(|axis| &axis[POINTS - 300..]).collect();
    let direct = DirectSum::new(&last_points, &case.shape, 1);
    // Three kinds of vector in turn: an offset that wrapped by 128 or 256 vectors finds another kind.
    let kinds = [1, 2, 3].map(|seed| noise::<f32>(POINTS, seed));
    let mut cpu =
        case.plan(Plan::<f32>::builder(&case.shape).tolerance(TOLERANCE / 100.0).device(&Device::cpu()));
    let expected = kinds.each_ref().map(|values| widen(&type1(&mut cpu, values, MODES)));
    let kinds = kinds.map(|values| device.upload(&values).unwrap());
    for (batch, deterministic) in [(130, false), (130, true), (260, false)] {
        let builder = Plan::builder(&case.shape).tolerance(TOLERANCE).device(&device);
        let mut plan = case.plan::<f32>(builder.max_batch(batch).deterministic(deterministic));
        let mut values = device.zeros(batch * POINTS).unwrap();
        (0..batch).for_each(|vector| write(&mut values, vector * POINTS, &kinds[vector % 3]));
        for (vector, found) in type1_from(&mut plan, &values, batch * MODES).chunks(MODES).enumerate() {
            assert_close(
                found,
                &expected[vector % 3],
                TOLERANCE,
                &format!("type 1, vector {vector} of {batch}"),
            );
        }
        let modes = noise::<f32>(batch * MODES, 4);
        plan.type2(&modes, &mut values).unwrap();
        for vector in [0, 127, 128, batch - 1] {
            let found = read(&values, (vector + 1) * POINTS - 300..(vector + 1) * POINTS);
            let exact = direct.type2(&widen(&modes[vector * MODES..][..MODES]));
            assert_close(&found, &exact, TOLERANCE, &format!("type 2, vector {vector} of {batch}"));
        }
    }
}

fn type1_from(plan: &mut Plan<f32>, values: &Buffer<Complex32>, len: usize) -> Vec<Complex32> {
    let mut modes = poison(len);
    plan.type1(values, &mut modes).unwrap();
    modes
}

#[test]
#[ignore = "needs a real GPU"]
fn grids_of_more_than_two_billion_cells_and_the_longest_axis() {
    let cube = &[650, 650, 650][..];
    let line = &[limits::MAX_MODES_PER_AXIS][..];
    for (shape, deterministic) in
        [(cube, false), (cube, true), (&[24_000, 24_000], false), (line, false), (line, true)]
    {
        let mut case = Case::new(shape, 2000, Layout::Uniform);
        let device = gpu();
        // Wherever the grid starts, one of these lies in its last cell.
        case.axes
            .iter_mut()
            .for_each(|axis| axis[..2].copy_from_slice(&[-1e-12, std::f64::consts::PI - 1e-12]));
        let builder = Plan::builder(shape).tolerance(TOLERANCE).upsampling(2.0).device(&device);
        let mut plan = case.plan::<f32>(builder.deterministic(deterministic));
        let mut indices = sample_indices(case.modes(), 300);
        indices.extend([0, case.modes() - 1]);
        indices.sort_unstable();

        let values = noise::<f32>(case.points(), 1);
        let mut modes = device.zeros(case.modes()).unwrap();
        plan.type1(&values, &mut modes).unwrap();
        let found: Vec<_> = indices.iter().flat_map(|&index| read(&modes, index..index + 1)).collect();
        assert_close(
            &found,
            &case.exact_type1(&widen(&values), &indices),
            TOLERANCE,
            &format!("type 1, {case}"),
        );

        let amplitudes = noise::<f32>(indices.len(), 2);
        let mut modes = device.zeros(case.modes()).unwrap();
        for (&index, &amplitude) in indices.iter().zip(&amplitudes) {
            write(&mut modes, index, &device.upload(&[amplitude]).unwrap());
        }
        let mut found = poison::<f32>(case.points());
        plan.type2(&modes, &mut found).unwrap();
        assert_close(
            &found,
            &sparse_type2(&case, &indices, &widen(&amplitudes)),
            TOLERANCE,
            &format!("type 2, {case}"),
        );
    }
}

/// Type 2 of modes that are zero but at these indices.
fn sparse_type2(case: &Case, indices: &[usize], amplitudes: &[Complex64]) -> Vec<Complex64> {
    let along = |(axis, &modes): (usize, &usize)| {
        let stride: usize = case.shape[axis + 1..].iter().product();
        indices.iter().map(|index| (index / stride % modes) as f64 - (modes / 2) as f64).collect()
    };
    let frequencies: Vec<Vec<f64>> = case.shape.iter().enumerate().map(along).collect();
    let point = |j: usize| case.axes.iter().map(|axis| axis[j]).collect::<Vec<_>>();
    (0..case.points()).map(|j| type3_at(&frequencies, amplitudes, &point(j), -1)).collect()
}
