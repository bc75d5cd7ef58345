//! Each kernel that the planner can pick, held against the CPU path. Widths and methods have code of
//! their own, so this asks for many estimates and runs the smallest problem that gets each choice.

use std::collections::BTreeMap;

use rustnufft::{Complex64, NormalOperator, PlanBuilder, PlanInfo};

use super::*;

in_both_precisions!(
    #[ignore = "needs a GPU"]
    every_method_at_every_width,
    #[ignore = "needs a GPU"]
    every_family,
    #[ignore = "needs a GPU"]
    every_option,
    #[ignore = "needs a GPU"]
    every_level_of_the_sort,
    #[ignore = "needs a GPU"]
    long_axes_are_split_into_factors,
    #[ignore = "needs a GPU"]
    every_large_radix,
    #[ignore = "needs a GPU"]
    rows_are_convolved_in_any_number_of_stages,
    #[ignore = "needs a GPU"]
    a_small_transform_each_way,
);

/// A larger batch is announced only to make a plan take the kernels of large problems.
const MOST_VECTORS: usize = 16;
const LARGE_BATCH: usize = 20_000;

struct Setting<T> {
    builder: PlanBuilder<T>,
    tolerance: f64,
    info: PlanInfo,
}

impl<T: Float> Setting<T> {
    /// Roughly how long it takes to emulate.
    fn cost(&self) -> usize {
        self.info.grid.iter().product::<usize>() + self.info.points * self.info.width.pow(2) / 4
    }

    fn check(&self) {
        let case = Case::new(&self.info.modes, self.info.points, Layout::Uniform);
        compare_with_the_cpu(&case, self.builder.clone(), self.tolerance);
        // Only these have kernels of their own for a gradient.
        if case.shape.len() == 2 || self.info.method.contains("split") {
            compare_gradients(&case, self.builder.clone(), self.tolerance);
        }
    }
}

/// A plan on the CPU that is much more accurate than `tolerance` if it can be, and its own tolerance.
fn reference(case: &Case, tolerance: f64) -> (Plan<f64>, f64) {
    let cpu = Plan::<f64>::builder(&case.shape).device(&Device::cpu());
    let cpu_tolerance = match cpu.clone().tolerance(f64::MIN_POSITIVE).estimate(case.points()) {
        Err(rustnufft::Error::UnreachableTolerance { best, .. }) => best.max(tolerance / 100.0),
        other => panic!("{other:?}"),
    };
    (case.plan(cpu.tolerance(cpu_tolerance)), cpu_tolerance)
}

fn compare_gradients<T: Float>(case: &Case, builder: PlanBuilder<T>, tolerance: f64) {
    fn gradient<T: Float>(plan: &mut Plan<T>, modes: &[Complex<T>], values: &[Complex<T>]) -> Vec<Complex64> {
        let mut gradient = vec![T::narrow(f64::NAN); values.len() * plan.info().modes.len()];
        plan.point_gradient(modes, values, &mut gradient).unwrap();
        gradient.into_iter().map(|slope| Complex64::new(slope.into(), 0.0)).collect()
    }
    let (mut plan, (mut cpu, cpu_tolerance)) = (case.plan(builder), reference(case, tolerance));
    let (modes, values) = (noise::<T>(case.modes(), 1), noise::<T>(case.points(), 2));
    assert_close(
        &gradient(&mut plan, &modes, &values),
        &gradient(&mut cpu, &widen(&modes), &widen(&values)),
        10.0 * (tolerance + cpu_tolerance),
        &format!("gradient, {}", plan.info()),
    );
}

fn compare_with_the_cpu<T: Float>(case: &Case, builder: PlanBuilder<T>, tolerance: f64) {
    // The same points serve the packed kernels.
    compare_sides(case, builder, tolerance, &[[false; 2], REAL_VALUES]);
}

fn compare_sides<T: Float>(case: &Case, builder: PlanBuilder<T>, tolerance: f64, all_sides: &[Sides]) {
    let (mut plan, (mut cpu, cpu_tolerance)) = (case.plan(builder), reference(case, tolerance));
    let info = plan.info();
    let vectors = if info.vectors_in_flight > MOST_VECTORS { 1 } else { info.vectors_in_flight };
    let [values, modes] = [case.points(), case.modes()].map(|len| noise::<T>(vectors * len, len as u64));
    for &sides in all_sides {
        for (kind, input, len) in
            [(1, held(sides[0], &values), modes.len()), (2, held(sides[1], &modes), values.len())]
        {
            let found = transform_with(&mut plan, (kind, sides), &input, len);
            let expected =
                held(sides[2 - kind], &transform_with(&mut cpu, (kind, [false; 2]), &widen(&input), len));
            assert_close(
                &found,
                &expected,
                tolerance + cpu_tolerance,
                &format!("type {kind}, {sides:?}, {info}"),
            );
        }
    }
}

/// The cheapest setting for each value of `choice`.
fn settings<T: Float, K: Ord>(choice: impl Fn(&PlanInfo) -> K) -> Vec<Setting<T>> {
    let shapes: [&[usize]; 8] =
        [&[220], &[9000], &[16, 15], &[90, 64], &[8, 8, 8], &[13, 12, 14], &[20, 18, 24], &[32, 30, 36]];
    let (device, mut cheapest) = (gpu(), BTreeMap::<K, Setting<T>>::new());
    for (shape, upsampling) in
        shapes.into_iter().flat_map(|shape| [1.25, 1.5, 2.0].map(|factor| (shape, factor)))
    {
        for tolerance in (2..60).map(|step| 10f64.powf(-0.25 * f64::from(step))) {
            for (points, batch) in [(200, 1), (200, 5), (700, 1), (2000, 1), (6000, 1), (20_000, 1)] {
                let builder =
                    Plan::builder(shape).device(&device).upsampling(upsampling).tolerance(tolerance);
                let builder = builder.max_batch(batch);
                let Ok(info) = builder.estimate(points) else { break };
                let setting = Setting { builder, tolerance, info };
                if cheapest.get(&choice(&setting.info)).is_none_or(|best| setting.cost() < best.cost()) {
                    cheapest.insert(choice(&setting.info), setting);
                }
            }
        }
    }
    cheapest.into_values().collect()
}

fn family(info: &PlanInfo) -> (usize, bool, String) {
    (info.modes.len(), info.modes.len() < 3 && info.vectors_in_flight > 1, info.method.clone())
}

fn every_method_at_every_width<T: Float>() {
    settings::<T, _>(|info| (family(info), info.width)).iter().for_each(Setting::check);
}

/// Small enough for `compute-sanitizer`.
fn every_family<T: Float>() {
    settings::<T, _>(family).iter().for_each(Setting::check);
}

fn every_option<T: Float>() {
    for (problem, mut plan) in varied_plans::<T>(&gpu()) {
        problem.check_plan(&mut plan, TOLERANCE);
    }
}

/// So many points lie in so few cells that single precision sums them in tiles of `f64`.
#[test]
#[ignore = "needs a GPU"]
fn heaps_are_summed_apart() {
    for shape in [&[16][..], &[16, 16], &[16, 16, 16]] {
        let mut heap = Case::new(shape, 40_000, Layout::Clump);
        heap.axes.iter_mut().flatten().for_each(|x| *x /= 100.0);
        // A heap is one output for each vector, so the error needs several. 3D is slow to emulate.
        let batch = if shape.len() == 3 { 5 } else { 16 };
        let builder = Plan::<f32>::builder(shape).device(&gpu()).tolerance(1e-6).max_batch(batch);
        compare_with_the_cpu(&heap, builder, 1e-6);
    }
}

/// The bins decide the levels, and a clump crowds a bucket on each. A memory limit takes the stable sort.
fn every_level_of_the_sort<T: Float>() {
    let shapes: [&[usize]; 4] = [&[30, 32], &[40_000], &[20, 64, 60], scaled(&[40_000_000], &[200, 300])];
    for (shape, layout) in
        shapes.into_iter().flat_map(|shape| [(shape, Layout::Uniform), (shape, Layout::Clump)])
    {
        let case = Case::new(shape, scaled(3_000_000, 25_000), layout);
        let builder = Plan::<T>::builder(shape).device(&gpu()).tolerance(1e-1).max_batch(1);
        compare_sides(&case, builder.clone(), 1e-1, &[[false; 2]]);
        if shape.len() == 2 {
            compare_sides(&case, builder.memory_limit(1 << 30), 1e-1, &[[false; 2]]);
        }
    }
}

fn long_axes_are_split_into_factors<T: Float>() {
    let shapes: [&[usize]; 6] =
        [&[30_375], &[3700, 3], &[5, 20_000], &[3, 7300, 4], &[8000, 3, 4], &[15_000_000]];
    for &shape in &shapes[..scaled(6, 2)] {
        let builder =
            Plan::<T>::builder(shape).device(&gpu()).tolerance(T::TIGHTEST).upsampling(2.0).max_batch(2);
        assert!(builder.estimate(500).unwrap().method.contains("factored"), "{shape:?}");
        compare_sides(
            &Case::new(shape, 500, Layout::Uniform),
            builder,
            T::TIGHTEST,
            &[[false; 2], REAL_VALUES, REAL_MODES],
        );
    }
}

/// Each radix comes first in one of these grids, and second in another.
fn every_large_radix<T: Float>() {
    let shapes: [&[usize]; 9] =
        [&[144], &[179], &[240], &[300], &[375], &[480], &[512], &[216, 9], &[200, 160]];
    for &shape in &shapes[..scaled(9, 8)] {
        let builder = Plan::<T>::builder(shape).device(&gpu()).tolerance(T::TIGHTEST).upsampling(2.0);
        compare_sides(
            &Case::new(shape, 200, Layout::Uniform),
            builder.max_batch(LARGE_BATCH),
            T::TIGHTEST,
            &[[false; 2]],
        );
    }
}

fn rows_are_convolved_in_any_number_of_stages<T: Float>() {
    for (len, batch) in
        [(8, 1), (50, 1), (160, 1), (128, LARGE_BATCH), (160, LARGE_BATCH), (300, LARGE_BATCH), (2500, 1)]
    {
        let case = Case::new(&[5, len], 100, Layout::Uniform);
        let modes = noise::<T>(2 * case.modes(), 1);
        let [found, expected] = [gpu(), Device::cpu()].map(|device| {
            let builder = NormalOperator::builder(&case.builder::<T>(1e-5).device(&device).max_batch(batch));
            let mut product = poison(modes.len());
            case.with_points(|points| builder.build(points)).unwrap().apply(&modes, &mut product).unwrap();
            product
        });
        assert_close(&found, &widen(&expected), 2e-5, &format!("{case}, batch {batch}"));
    }
}

/// What `tools/plant-faults` runs. The precisions take different forms of the walk.
fn a_small_transform_each_way<T: Float>() {
    let case = Case::new(&[16, 15], 300, Layout::Uniform);
    compare_with_the_cpu(
        &case,
        Plan::<T>::builder(&case.shape).device(&gpu()).tolerance(TOLERANCE),
        TOLERANCE,
    );
}
