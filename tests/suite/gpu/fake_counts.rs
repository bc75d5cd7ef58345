//! How often a call launches, and how often it leaves the GPU idle by waiting for it.

use rustnufft::{Complex32, LeastSquares, Type3Plan};

use super::driver::figure;
use super::*;

/// The waits and the launches. A small copy to the host counts as two waits.
fn counted<R>(work: impl FnOnce() -> R) -> (R, [u64; 2]) {
    let before = [c"waits", c"launches"].map(figure);
    (work(), [figure(c"waits") - before[0], figure(c"launches") - before[1]])
}

#[test]
#[ignore = "needs the fake driver"]
fn an_iteration_takes_three_launches_beside_its_product_and_seldom_a_wait() {
    let case = Case::new(&[16, 15], 200, Layout::Radial);
    let device = gpu();
    let settings = Plan::<f32>::builder(&case.shape).tolerance(1e-4).device(&device);
    let values = device.upload(&noise::<f32>(200, 1)).unwrap();
    let mut modes = device.upload(&poison::<f32>(240)).unwrap();
    let [few, more] = [4, 24].map(|iterations| {
        let builder = LeastSquares::builder(&settings).damping(1e-3).max_iterations(iterations);
        let mut solver = case.with_points(|points| builder.build(points)).unwrap();
        let (report, counts) = counted(|| solver.solve(&values, &mut modes).unwrap());
        assert!(report.iterations == iterations && solver.is_toeplitz());
        counts
    });
    let normal = rustnufft::NormalOperator::builder(&settings);
    let mut normal = case.with_points(|points| normal.build(points)).unwrap();
    let mut image = device.upload(&poison::<f32>(240)).unwrap();
    let ((), [_, of_product]) = counted(|| normal.apply(&modes, &mut image).unwrap());
    assert_eq!(more[1] - few[1], 20 * (of_product + 3));
    assert!(few[0] <= 9 && more[0] - few[0] <= 8, "{few:?} {more:?}");
}

#[test]
#[ignore = "needs the fake driver"]
fn type_3_waits_once_more_than_its_two_sorts() {
    let device = gpu();
    let x: Vec<f32> = (0..800).map(|j| (j as f32).sin()).collect();
    let x = device.upload(&x).unwrap();
    let points = || rustnufft::Points::interleaved(&x, 2);
    let plan = Plan::<f32>::builder(&[16, 16]).upsampling(2.0).device(&device);
    let (_, of_sort) = counted(|| plan.build(points()).unwrap());
    let builder = Type3Plan::<f32>::builder(2).tolerance(1e-3).upsampling(2.0).device(&device);
    let (mut plan, counts) = counted(|| builder.build(points(), points()).unwrap());
    // Each end is copied, bounded, sampled and rescaled, and the targets get their weights.
    assert!(counts[0] <= 2 * of_sort[0] + 1 && counts[1] <= 2 * of_sort[1] + 10, "{counts:?} {of_sort:?}");
    assert!(plan.forward_vec(&[Complex32::ONE; 400]).unwrap().iter().all(|sum| sum.is_finite()));
}
