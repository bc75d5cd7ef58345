//! Type 3 in blocks: clusters, outliers, memory limits and stacked sets.

use rustnufft::{Device, Error, Points, Type3Plan, Type3PlanBuilder};
use rustnufft_oracle::type3_at;

use super::type3::{Axes, Spread, build, builder, check, cloud};
use super::*;

in_both_precisions!(clusters_get_grids_of_their_own, what_exceeds_the_limit_is_split, stacked_sets);

fn uniform(dimensions: usize, count: usize, centre: f64, reach: f64, seed: u64) -> Axes {
    cloud(dimensions, count, centre, reach, Spread::Uniform, seed)
}

/// Of unit size, with their points mixed.
fn clusters(dimensions: usize, count: usize, centres: &[f64]) -> Axes {
    let mut axes = uniform(dimensions, count, 0.0, 0.5, 1);
    for (axis, row) in axes.iter_mut().enumerate() {
        row.iter_mut().enumerate().for_each(|(point, x)| *x += centres[(point + axis) % centres.len()]);
    }
    axes
}

fn blocks<T: Float>(plan: &Type3Plan<T>) -> usize {
    plan.info().method.split_once(" blocks").map_or(1, |(count, _)| count.parse().unwrap())
}

fn clusters_get_grids_of_their_own<T: Float>() {
    let count = scaled(2400, 150);
    for (dimensions, tolerance) in [(2, T::TIGHTEST), (1, 1e-3), (3, 1e-2)].into_iter().take(scaled(3, 1)) {
        let ends = [clusters(dimensions, count, &[-3e9, 0.0, 3e9]), uniform(dimensions, count, 1.0, 8.0, 2)];
        // So few points are summed faster than they are gridded, most of all on a GPU.
        let builder = builder::<T>(dimensions, tolerance).max_batch(2);
        let builder = if on_gpu() || is_small() { builder.upsampling(2.5) } else { builder };
        for ends in [ends.clone(), [ends[1].clone(), ends[0].clone()]].iter().take(if dimensions == 1 {
            2
        } else {
            1
        }) {
            let plan = build(&builder, ends);
            assert!(plan.info().method.starts_with("3 blocks: 3 on grids"), "{}", plan.info());
            check(&mut plan.share().unwrap(), ends, 1, tolerance, "clusters");
        }
    }
}

#[test]
fn outliers_at_both_ends_are_summed_directly() {
    // The emulator is too slow for as many points as make a GPU prefer grids.
    let (count, device) = if on_gpu() && !is_small() { (200_000, device()) } else { (4000, Device::cpu()) };
    let mut ends = [1, 2].map(|seed| uniform(2, count, 0.0, 4.0, seed));
    (ends[0][0][0], ends[0][1][777], ends[1][1][count - 1]) = (1e12, -1e100, 3e7);
    let mut plan = build(&builder::<f64>(2, 1e-9).device(&device).sign(Sign::Negative), &ends);
    let info = plan.info();
    assert!(info.method.contains(": 1 on grids") && info.grid.iter().all(|&cells| cells < 200), "{info}");
    check(&mut plan, &ends, -1, 1e-9, "outliers");
}

#[test]
fn many_clusters_at_both_ends_cost_their_pairs() {
    let count = scaled(6000, 60);
    let centres: Vec<_> = (0..scaled(6, 2)).map(|index| f64::from(index) * 1e5).collect();
    let ends = [clusters(1, count, &centres), clusters(1, count, &centres)];
    let builder = builder::<f32>(1, 1e-6);
    let mut plan = build(&if on_gpu() { builder.upsampling(2.5) } else { builder }, &ends);
    assert!(blocks(&plan) <= centres.len().pow(2) && plan.info().bytes < 100 << 20, "{}", plan.info());
    check(&mut plan, &ends, 1, 1e-6, "pairs of clusters");
}

/// On the CPU, since a GPU sums so few points directly, and keeps more.
fn on_cpu(dimensions: usize) -> Type3PlanBuilder<f64> {
    builder::<f64>(dimensions, 1e-6).device(&Device::cpu())
}

#[test]
fn many_clusters_cost_one_block_each() {
    let centres = uniform(1, scaled(300, 40), 0.0, 1e5, 3).remove(0);
    let ends = [clusters(2, 100 * centres.len(), &centres), uniform(2, scaled(20_000, 5000), 0.0, 10.0, 2)];
    let mut plan = build(&on_cpu(2), &ends);
    assert!((centres.len() / 2..=centres.len()).contains(&blocks(&plan)), "{}", plan.info());
    check(&mut plan, &ends, 1, 1e-6, "many clusters");
}

#[test]
fn heavy_tails_take_memory_in_proportion_to_the_points() {
    let count = scaled(200_000, 50_000);
    let mut ends = [uniform(2, count, 0.0, std::f64::consts::FRAC_PI_2, 1), uniform(2, count, 0.0, 20.0, 2)];
    ends[0].iter_mut().flatten().for_each(|angle| *angle = angle.tan());
    let info = build(&on_cpu(2), &ends).info();
    assert!(info.bytes < 250_000_000, "{info}");
}

/// The transform would take thousands of blocks and many minutes.
#[test]
fn a_hopeless_limit_is_refused_without_planning_its_blocks() {
    let ends = [1, 2].map(|seed| uniform(3, 200_000, 0.0, 60.0, seed));
    let start = std::time::Instant::now();
    let refusal = on_cpu(3).memory_limit(10_000_000).build(&ends[0], &ends[1]);
    let Err(Error::MemoryLimit { needed, .. }) = refusal else { panic!("{refusal:?}") };
    assert!(
        needed < 1_000_000_000 && start.elapsed().as_secs() < 20,
        "{needed} bytes, after {:?}",
        start.elapsed()
    );
}

#[test]
fn points_that_fill_their_range_stay_whole() {
    let ends = [1, 2].map(|seed| uniform(2, scaled(30_000, 100), 0.0, 30.0, seed));
    assert_eq!(blocks(&build(&builder::<f32>(2, 1e-4), &ends)), 1);
}

fn what_exceeds_the_limit_is_split<T: Float>() {
    let ends = [1, 2].map(|seed| uniform(2, scaled(2000, 100), 0.0, scaled(18.0, 7.5), seed));
    let builder = builder::<T>(2, 1e-4).upsampling(2.0).max_batch(1);
    let limit = build(&builder, &ends).info().bytes * 3 / 5;
    let mut plan = build(&builder.clone().memory_limit(limit), &ends);
    assert!(plan.info().bytes <= limit && plan.info().method.contains("in each call"), "{}", plan.info());
    check(&mut plan, &ends, 1, 1e-4, "under a limit");

    let refusal =
        builder.clone().memory_limit(100).build(Points::from_axes(&ends[0]), Points::from_axes(&ends[1]));
    let Err(Error::MemoryLimit { needed, .. }) = refusal else { panic!("{refusal:?}") };
    assert!(needed <= limit && build(&builder.memory_limit(needed), &ends).info().bytes <= needed);
}

fn stacked_sets<T: Float>() {
    let count = scaled(1500, 40);
    let tolerance = 10.0 * T::TIGHTEST;
    let source_lengths = [count, 0, 3, 2 * count, 5];
    let total = source_lengths.iter().sum();
    let forced = builder::<T>(2, tolerance).upsampling(2.0);
    let near = uniform(2, total, 1.0, 2.0, 1);
    let mut far = near.clone();
    far[0][..count].iter_mut().for_each(|x| *x += 1e10);
    for (sources, builder, is_split) in [(near, forced, false), (far, builder(2, tolerance), true)] {
        for target_lengths in [&[count, 4, 1, count + 7, 0][..], &[count]] {
            let targets = uniform(2, target_lengths.iter().sum(), -1.0, 3.0, 2);
            let given = [(&sources, &source_lengths[..]), (&targets, target_lengths)]
                .map(|(axes, lengths)| Points::from_axes(axes).stacked(lengths));
            let mut plan = builder.build(&given[0], &given[1]).unwrap();
            assert_eq!((plan.info().sets, blocks(&plan) > 1), (5, is_split), "{}", plan.info());

            let sets = [sets_of(&sources, &source_lengths), sets_of(&targets, target_lengths)];
            let pairs = || sets[0].iter().zip(sets[1].iter().cycle());
            let values = noise::<T>(total, 3);
            let found = plan.forward_vec(&values).unwrap();
            assert_sets(&values, &found, pairs(), 1, tolerance);
            let values = noise::<T>(found.len(), 4);
            assert_sets(
                &values,
                &plan.adjoint_vec(&values).unwrap(),
                pairs().map(|(x, s)| (s, x)),
                -1,
                tolerance,
            );
        }
    }
}

fn sets_of(axes: &Axes, lengths: &[usize]) -> Vec<Axes> {
    let mut end = 0;
    let set = |length: &usize| {
        end += length;
        axes.iter().map(|axis| axis[end - length..end].to_vec()).collect()
    };
    lengths.iter().map(set).collect()
}

/// Compares the first outputs of each set with its direct sum.
fn assert_sets<'a, T: Float>(
    input: &[Complex<T>],
    output: &[Complex<T>],
    pairs: impl Iterator<Item = (&'a Axes, &'a Axes)>,
    sign: i64,
    tolerance: f64,
) {
    let input = widen(input);
    let mut found = Vec::new();
    let mut exact = Vec::new();
    let [mut read, mut written] = [0; 2];
    for (from, to) in pairs {
        for target in 0..to[0].len().min(30) {
            found.push(output[written + target]);
            exact.push(type3_at(
                from,
                &input[read..][..from[0].len()],
                &[to[0][target], to[1][target]],
                sign,
            ));
        }
        (read, written) = (read + from[0].len(), written + to[0].len());
    }
    assert_eq!(written, output.len());
    assert_close(&found, &exact, tolerance, "stacked sets");
}
