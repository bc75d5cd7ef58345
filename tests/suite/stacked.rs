//! Many point sets in one plan.

use crate::support::*;

in_both_precisions!(each_set_is_its_own_transform, many_sets, empty_sets_give_zeros);

fn stack(shape: &[usize], sets: Vec<usize>, layout: Layout) -> Case {
    Case { sets: sets.clone(), ..Case::new(shape, sets.iter().sum(), layout) }
}

fn each_set_is_its_own_transform<T: Float>() {
    for shape in [&[300][..], &[20, 15], &[7, 6, 8]] {
        for sets in [vec![0, 100, 1, 37, 0, 64, 99, 0], vec![scaled(9000, 600), 3, scaled(700, 40)]] {
            let problem = Problem::<T>::with_batch(stack(shape, sets, Layout::Uniform), scaled(16, 3));
            problem.check(T::TIGHTEST);
            problem.check_with(1e-3, |builder| builder.max_batch(2));
        }
    }
}

fn many_sets<T: Float>() {
    let mut random = random_stream(1);
    for (shape, sets) in [(&[8][..], scaled(70_000, 70)), (&[10, 12], scaled(1000, 20))] {
        let lengths = (0..sets).map(|_| random.usize(..12)).collect();
        Problem::<T>::with_batch(Case { is_rich: true, ..stack(shape, lengths, Layout::Uniform) }, 2)
            .check(1e-4);
    }
}

fn empty_sets_give_zeros<T: Float>() {
    let case = stack(&[9, 8], vec![0, 50, 0], Layout::Clump);
    let modes = widen(&type1(&mut case.plan(case.builder(1e-4)), &noise::<T>(50, 1), 3 * 72));
    let is_zero: Vec<_> = modes.chunks(72).map(|set| set.iter().all(|z| z.norm() == 0.0)).collect();
    assert_eq!(is_zero, [true, false, true]);
}
