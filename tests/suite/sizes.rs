//! Sizes that are tiny, odd, lopsided or zero.

use rustnufft::{Complex, Complex64, Points};

use crate::support::*;

in_both_precisions!(
    kernels_wider_than_the_modes,
    odd_and_lopsided_shapes,
    any_number_of_points,
    nothing_to_do
);

fn kernels_wider_than_the_modes<T: Float>() {
    for n in (1..=12).step_by(scaled(1, 5)) {
        for shape in [&[n][..], &[n, n], &[n, 13 - n], &[n, n, n], &[13 - n, n, 1 + n % 3]] {
            let problem = Problem::<T>::new(Case::seeded(shape, scaled(60, 20), Layout::Uniform, n as u64));
            for &tolerance in scaled(&[1e-1, 1e-3, 10.0 * T::TIGHTEST, T::TIGHTEST][..], &[T::TIGHTEST]) {
                problem.check(tolerance);
            }
        }
    }
}

fn odd_and_lopsided_shapes<T: Float>() {
    let long = scaled(500, 50);
    let shapes: [&[usize]; 9] = [
        &[1, long, 2],
        &[long, 1, 1],
        &[2, 1, long],
        &[1, long],
        &[long, 1],
        &[scaled(10_007, 211)],
        &[scaled(127, 17), scaled(251, 13)],
        &[scaled(31, 3), scaled(37, 11), scaled(41, 7)],
        &[3, 10 * long + 1],
    ];
    for shape in shapes {
        let problem = Problem::<T>::new(Case::new(shape, scaled(400, 50), Layout::Uniform));
        for tolerance in [1e-2, T::TIGHTEST] {
            problem.check(tolerance);
        }
    }
}

/// Around the sizes of vectors, warps, blocks and jobs.
fn any_number_of_points<T: Float>() {
    let counts = scaled(&[2, 4, 8, 32, 64, 128, 256, 512, 1024, 4096][..], &[2, 32, 256]);
    for points in counts.iter().flat_map(|count| [count - 1, *count, count + 1]) {
        for (shape, layout) in
            [(&[40][..], Layout::Uniform), (&[12, 9], Layout::Clump), (&[5, 6, 7], Layout::Uniform)]
        {
            let case = Case { is_rich: false, ..Case::new(shape, points, layout) };
            Problem::<T>::with_batch(case, scaled(8, 2)).check(1e-4);
        }
    }
}

fn nothing_to_do<T: Float>() {
    let none: [Complex<T>; 0] = [];
    for shape in [&[300][..], &[20, 15], &[7, 6, 8]] {
        let some = Problem::<T>::new(Case::new(shape, 200, Layout::Uniform));
        let empty = Case::new(shape, 0, Layout::Uniform);
        let modes = some.modes.len();
        let mut plan = empty.plan(empty.builder::<T>(1e-4));
        for _ in 0..2 {
            assert_eq!(widen(&type1(&mut plan, &none, 2 * modes)), vec![Complex64::ZERO; 2 * modes]);
            assert_eq!(type2(&mut plan, &some.modes, 0), none);
            some.case.with_points(|points| plan.set_points(points)).unwrap();
            assert_eq!([type1(&mut plan, &none, 0), type2(&mut plan, &none, 0)], [none, none]);
            some.check_plan(&mut plan, 1e-4);
            empty.with_points(|points| plan.set_points(points)).unwrap();
        }
        let mut buffers = [0, 0].map(|len| plan.device().zeros::<Complex<T>>(len).unwrap());
        let [input, output] = &mut buffers;
        plan.type1(&*input, &mut *output).unwrap();
        assert_eq!(output.to_vec().unwrap(), none);

        let nowhere = Points::from_axes(&empty.axes);
        assert_eq!(
            widen(&rustnufft::type1(&nowhere, &none, shape, 1e-4).unwrap()),
            vec![Complex64::ZERO; modes]
        );
        assert_eq!(rustnufft::type2(&nowhere, &some.modes, shape, 1e-4).unwrap(), none);
    }
}

#[test]
fn axes_of_one_mode_cost_nothing_but_are_still_checked() {
    let builder = |shape: &[usize]| rustnufft::Plan::<f32>::builder(shape).device(&device()).upsampling(2.0);
    let [flat, padded] =
        [&[100_000][..], &[1, 100_000, 1]].map(|shape| builder(shape).estimate(1000).unwrap());
    assert_eq!(
        (padded.bytes, padded.modes, padded.grid),
        (flat.bytes, vec![1, 100_000, 1], vec![1, flat.grid[0], 1])
    );
    for (bad, first) in [(&[7][..], (2, 1)), (&[8], (2, 2)), (&[4, 6], (1, 1)), (&[3, 7], (1, 0))] {
        let mut coordinates = [0.5f32; 9];
        bad.iter().for_each(|&at| coordinates[at] = f32::NAN);
        match builder(&[1, 20, 1]).build(rustnufft::Points::interleaved(&coordinates, 3)) {
            Err(rustnufft::Error::NonFinitePoint { index, axis, .. }) => assert_eq!((index, axis), first),
            other => panic!("{other:?}"),
        }
    }
    for shape in [&[1, 20, 1][..], &[9, 1, 8], &[1, 1], &[12, 1]] {
        Problem::<f32>::new(Case::new(shape, 200, Layout::Uniform)).check(1e-5);
    }
}
