//! No result depends on the batch size, on the chunks that it runs in, or on earlier calls.

use rustnufft::{Complex64, Error, Plan, Type3Plan};

use crate::support::*;

in_both_precisions!(one_point_at_the_origin_gives_its_strength_everywhere, chunks_of_any_size);

fn one_point_at_the_origin_gives_its_strength_everywhere<T: Float>() {
    const BATCHES: [usize; 6] = [1, 15, 16, 17, 32, 33];
    let sides = scaled(if T::NAME == "f32" { 60..=65 } else { 32..=32 }, 6..=6);
    let tolerances = T::tolerances();
    let every = sides.flat_map(|side| tolerances.iter().map(move |&tolerance| (side, tolerance)));
    // On a CPU the batch sizes take turns, shifted from side to side.
    let batches_each = if on_gpu() && !is_small() && T::NAME == "f64" { BATCHES.len() } else { 1 };
    for (turn, (side, tolerance)) in every.enumerate() {
        if T::NAME == "f32" && side != 64 && !is_small() && !on_gpu() && (turn + side) % 3 != 0 {
            continue;
        }
        let case = Case::at("origin", &[side; 3], vec![vec![0.0]; 3]);
        for &batch in BATCHES.iter().cycle().skip(turn + side).take(batches_each) {
            let mut plan = case.plan(case.builder::<T>(tolerance).max_batch(batch));
            for strengths in [narrow(&vec![Complex64::ONE; batch]), noise::<T>(batch, 7)] {
                let found = type1(&mut plan, &strengths, batch * case.modes());
                for (modes, strength) in found.chunks(case.modes()).zip(widen(&strengths)) {
                    let what = format!("batch {batch}, {}", plan.info());
                    assert_close(modes, &vec![strength; case.modes()], tolerance, &what);
                }
            }
        }
    }
}

fn chunks_of_any_size<T: Float>() {
    for shape in [&[300][..], &[20, 15], &[7, 6, 8]] {
        let case = Case::new(shape, scaled(1500, 200), Layout::Uniform);
        let problems = scaled(&[33, 1, 17, 2, 16][..], &[5, 1]).iter();
        let problems: Vec<_> = problems.map(|&batch| Problem::<T>::with_batch(case.clone(), batch)).collect();
        for &max_batch in scaled(&[1, 2, 3, 8, 16, 40][..], &[2, 8]) {
            let mut plan = case.plan(case.builder::<T>(1e-4).max_batch(max_batch));
            assert!((1..=max_batch).contains(&plan.info().vectors_in_flight));
            problems.iter().for_each(|problem| _ = problem.check_plan(&mut plan, 1e-4));
        }
    }
}

/// More vectors than a GPU launch has blocks along y or z.
#[test]
fn a_batch_of_seventy_thousand_is_right_to_the_last_element() {
    let batch = scaled(70_000, 70);
    let case = Case::new(&[6], 5, Layout::Uniform);
    let problem = Problem::<f64>::with_batch(case.clone(), batch);
    let mut plan = case.plan(case.builder(1e-9).max_batch(batch));
    let outputs = problem.run(&mut plan);
    problem.judge(&outputs, 1e-9, &plan);
    let last = case.exact_type2(&problem.modes[6 * (batch - 1)..], &[4]);
    assert!((outputs[1][5 * batch - 1] - last[0]).norm() < 1e-7);
}

#[test]
fn a_memory_limit_is_kept_or_refused() {
    let case = Case::new(&[scaled(200, 30); 2], 300, Layout::Uniform);
    let problem = Problem::<f32>::with_batch(case.clone(), 6);
    let builder = case.builder::<f32>(1e-3).max_batch(6);
    let refusal = builder.clone().memory_limit(1000).estimate(300);
    let Err(Error::MemoryLimit { needed, limit: 1000, .. }) = refusal else { panic!("{refusal:?}") };
    assert!(builder.clone().memory_limit(needed - 1).estimate(300).is_err());
    for limit in [needed, needed.midpoint(builder.estimate(300).unwrap().bytes)] {
        let mut plan = case.plan(builder.clone().memory_limit(limit));
        assert!(plan.info().bytes <= limit);
        problem.check_plan(&mut plan, 1e-3);
    }
}

#[test]
fn allocated_results_have_the_batch_of_the_input() {
    let x = [0.5, -1.0, 2.0];
    let s = [3.0, 0.25];
    let device = device();
    let mut plan = Plan::<f64>::builder(&[4]).deterministic(true).device(&device).build(&[&x]).unwrap();
    let (values, modes) = (noise::<f64>(6, 1), noise::<f64>(8, 2));
    assert_eq!(plan.type1_vec(&values).unwrap(), type1(&mut plan, &values, 8));
    assert_eq!(plan.type2_vec(&device.upload(&modes).unwrap()).unwrap(), type2(&mut plan, &modes, 6));
    assert!(matches!(plan.type1_vec(&values[..4]), Err(Error::LengthMismatch { found: 4, .. })));

    let mut type3 = Type3Plan::<f64>::builder(1).device(&device).build(&[&x], &[&s]).unwrap();
    let first = |len| (0..len).map(|index| Complex64::from(f64::from(index == 0))).collect::<Vec<_>>();
    let forward = type3.forward_vec(&first(3)).unwrap();
    let adjoint = type3.adjoint_vec(&first(2)).unwrap();
    assert_close(&forward, &s.map(|s| Complex64::cis(s * x[0])), 1e-6, "forward");
    assert_close(&adjoint, &x.map(|x| Complex64::cis(-s[0] * x)), 1e-6, "adjoint");
}
