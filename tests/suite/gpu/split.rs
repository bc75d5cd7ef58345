//! The walks that split `f32` into `f16`, whose range is small and whose sums the tensor cores truncate.

use rustnufft::Complex32;

use super::*;

const BATCH: usize = 3;

/// Plans with a narrow kernel and a wide one, and their tolerances. A card before sm_80 gets its usual walks.
fn plans(layout: Layout) -> impl Iterator<Item = (Case, Plan<f32>, f64)> {
    let settings: [(&[usize], _, _); 2] = [(&[8, 9, 10], 2.0, 1.2e-4), (&[10, 8, 11], 2.25, 1e-6)];
    settings.into_iter().map(move |(shape, upsampling, tolerance)| {
        let case = Case::new(shape, scaled(100_000, 6000), layout);
        let builder = Plan::builder(shape).device(&gpu()).upsampling(upsampling).tolerance(tolerance);
        let plan = case.plan(builder.max_batch(BATCH));
        assert!(
            plan.info().method.contains("split") || gpu().description().contains("sm_75"),
            "{}",
            plan.info()
        );
        (case, plan, tolerance)
    })
}

/// Each vector on its own, against the CPU in double precision. One that is not finite must stay so.
fn check(layout: Layout, data: impl Fn(usize, usize, Complex32) -> Complex32) {
    for (case, mut plan, tolerance) in plans(layout) {
        let mut cpu = case.plan(Plan::<f64>::builder(&case.shape).device(&Device::cpu()).tolerance(1e-10));
        let lengths = [case.points(), case.modes()];
        for (kind, sides) in [1, 2].into_iter().flat_map(|kind| [(kind, [false; 2]), (kind, REAL_VALUES)]) {
            let (from, to) = (lengths[kind - 1], lengths[2 - kind]);
            let input = noise::<f32>(BATCH * from, 7).into_iter().enumerate();
            let input: Vec<_> = input.map(|(index, z)| data(index / from, index % from, z)).collect();
            let found = transform_with(&mut plan, (kind, sides), &input, BATCH * to);
            let expected = transform_with(&mut cpu, (kind, sides), &widen(&input), BATCH * to);
            for (found, expected) in found.chunks(to).zip(expected.chunks(to)) {
                if expected.iter().all(|z| z.is_finite()) {
                    assert_close(
                        found,
                        expected,
                        tolerance,
                        &format!("type {kind}, {sides:?}, {}", plan.info()),
                    );
                } else {
                    assert!(found.iter().all(|z| !z.is_finite()), "type {kind}, {}", plan.info());
                }
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn each_vector_has_its_own_scale() {
    check(Layout::Uniform, |vector, _, z| z * [1e-32, 1e28, 1.0][vector]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_few_huge_values_or_a_nan_harm_no_others() {
    check(Layout::Uniform, |vector, index, z| match vector {
        0 => z * 2f32.powi((index % 61) as i32 - 30),
        1 if index == 100 => Complex32::new(f32::NAN, 0.0),
        _ => z * if index % 50 == 0 { 1e6 } else { 1.0 },
    });
}

/// Truncating long sums of one sign would leave 7e-6.
#[test]
#[ignore = "needs a GPU"]
fn ones_on_spokes_are_not_truncated() {
    check(Layout::Radial, |vector, _, z| if vector == 0 { Complex32::new(1.0, 1.0) } else { z });
}
