//! What the library offers only to its own bindings.

use rustnufft::__bindings::{digest, interruptible};
use rustnufft::{Complex, Device, Error, Result, Type3Plan};

use crate::support::*;

in_both_precisions!(real_input_gives_what_its_complex_copy_does);

#[test]
fn a_digest_sees_every_change() -> Result<()> {
    let device = &device();
    let of = |numbers: &[f32]| digest(device, &[(&device.upload(numbers)?).into()], None);
    for len in [2, 255, 4096, 4097, 70_000] {
        let numbers: Vec<f32> = (0..len).map(|index| index as f32).collect();
        let original = of(&numbers)?;
        assert_eq!(of(&numbers)?, original);
        for index in [0, len / 2, len - 1] {
            let (mut changed, mut swapped) = (numbers.clone(), numbers.clone());
            changed[index] = changed[index].next_up();
            swapped.swap(index, (index + 1) % len);
            assert!(of(&changed)? != original && of(&swapped)? != original, "{index} of {len}");
        }
    }
    Ok(())
}

fn real_input_gives_what_its_complex_copy_does<T: Float>() {
    let mut case = Case {
        point_weights: Multipliers::random(300, true, 1),
        ..Case::new(&[20, 15], 300, Layout::Uniform)
    };
    // With targets about zero, type 3 would spread real values on a packed grid, which rounds otherwise.
    case.axes.iter_mut().flatten().for_each(|x| *x += 1.0);
    let real: Vec<T> = noise::<T>(3 * 300, 1).iter().map(|z| z.re).collect();
    let complex: Vec<_> = real.iter().map(|&re| Complex::new(re, T::default())).collect();
    let mut plan = case.plan(case.builder::<T>(1e-4).max_batch(2).deterministic(true));
    let builder = Type3Plan::<T>::builder(2).device(&device()).tolerance(1e-4).deterministic(true);
    let mut type3s = [builder.clone(), builder.upsampling(2.0)]
        .map(|builder| case.with_points(|points| builder.build(&points, &points)).unwrap());
    for adjoint in [false, true] {
        let (mut found, mut expected) = (poison(900), poison(900));
        let sides = if adjoint { REAL_MODES } else { REAL_VALUES };
        if adjoint { plan.type2(&complex, &mut expected) } else { plan.type1(&complex, &mut expected) }
            .unwrap();
        let plain = transform_with(&mut plan, (1 + usize::from(adjoint), sides), &complex, 900);
        assert_close(&plain, &widen(&expected), if adjoint { 1e-6 } else { 0.0 }, "types 1 and 2");
        for plan in &mut type3s {
            let transform = if adjoint { Type3Plan::adjoint_mixed } else { Type3Plan::forward_mixed };
            transform(plan, (&real).into(), (&mut found).into()).unwrap();
            if adjoint {
                plan.adjoint(&complex, &mut expected)
            } else {
                plan.forward(&complex, &mut expected)
            }
            .unwrap();
            assert_close(&found, &widen(&expected), 0.0, "type 3");
        }
    }
}

#[test]
fn a_long_direct_sum_can_be_interrupted() {
    // So wide that no grid holds it, and so long that it would take minutes.
    let count = rustnufft::limits::MAX_DIRECT_TERMS.isqrt().min(100_000);
    let x: Vec<f64> = (0..count).map(|j| 1e3 * (j as f64).powi(2)).collect();
    let mut plan = Type3Plan::<f64>::builder(1).device(&Device::cpu()).build(&[&x], &[&x]).unwrap();
    let outcome = interruptible(|| true, || plan.forward(&noise(x.len(), 1), &mut poison(x.len())));
    assert_eq!(outcome, Err(Error::Interrupted));
}
