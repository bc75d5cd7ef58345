//! Times each stage of a transform alone, on the CPU. `RAYON_NUM_THREADS` sets the thread count.

use std::f64::consts::PI;
use std::fmt;

use divan::Bencher;
use divan::counter::ItemsCount;
use rustnufft::{Complex, Device, Plan, PlanBuilder, PlanInfo, Real, Spreader};

const POINTS: usize = 1_000_000;
const SHAPES: [Shape; 3] = [Shape(&[1_000_000]), Shape(&[512, 512]), Shape(&[64, 64, 64])];

fn main() {
    divan::Divan::default().sample_count(20).config_with_args().main();
}

#[derive(Clone, Copy)]
struct Shape(&'static [usize]);

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(usize::to_string).collect::<Vec<_>>().join("x"))
    }
}

trait Precision: Real + From<f32> {
    const TOLERANCE: f64;

    fn array(shape: &[usize]) -> Vec<Complex<Self>> {
        let noise = || Self::from(fastrand::f32() - 0.5);
        (0..shape.iter().product()).map(|_| Complex::new(noise(), noise())).collect()
    }
}

impl Precision for f32 {
    const TOLERANCE: f64 = 1e-5;
}

impl Precision for f64 {
    const TOLERANCE: f64 = 1e-9;
}

impl Shape {
    fn builder<T: Precision>(self) -> PlanBuilder<T> {
        Plan::builder(self.0).tolerance(T::TOLERANCE).device(&Device::cpu())
    }

    fn choices<T: Precision>(self) -> PlanInfo {
        self.builder::<T>().estimate(POINTS).unwrap()
    }

    fn with_points<R>(self, count: usize, use_them: impl FnOnce(&[&Vec<f64>]) -> R) -> R {
        let axis = |_| (0..count).map(|_| PI * (2.0 * fastrand::f64() - 1.0)).collect();
        let axes: Vec<Vec<f64>> = self.0.iter().map(axis).collect();
        use_them(&axes.iter().collect::<Vec<_>>())
    }

    /// The gridding of the plan for this shape, with a grid for it.
    fn spreader<T: Precision>(self) -> (Spreader<T>, Vec<Complex<T>>) {
        let PlanInfo { grid, upsampling, .. } = self.choices::<T>();
        let builder = Spreader::builder(&grid).tolerance(T::TOLERANCE).upsampling(upsampling);
        let spreader = self.with_points(POINTS, |points| builder.device(&Device::cpu()).build(points));
        (spreader.unwrap(), T::array(&grid))
    }

    /// A plan with the same upsampling and no points, which leaves only the FFT to do.
    fn empty_plan<T: Precision>(self) -> Plan<T> {
        let builder = self.builder().upsampling(self.choices::<T>().upsampling);
        self.with_points(0, |points| builder.build(points)).unwrap()
    }
}

#[divan::bench(types = [f32, f64], args = SHAPES)]
fn plan<T: Precision>(shape: Shape) -> PlanInfo {
    shape.choices::<T>()
}

#[divan::bench(types = [f32, f64], args = SHAPES)]
fn sort<T: Precision>(bencher: Bencher, shape: Shape) {
    shape.with_points(POINTS, |points| {
        let mut plan = shape.builder::<T>().build(points).unwrap();
        bencher.counter(ItemsCount::new(POINTS)).bench_local(|| plan.set_points(points).unwrap());
    });
}

#[divan::bench(types = [f32, f64], args = SHAPES)]
fn spread<T: Precision>(bencher: Bencher, shape: Shape) {
    let ((mut spreader, mut grid), values) = (shape.spreader::<T>(), T::array(&[POINTS]));
    bencher.counter(ItemsCount::new(POINTS)).bench_local(|| spreader.spread(&values, &mut grid).unwrap());
}

#[divan::bench(types = [f32, f64], args = SHAPES)]
fn interpolate<T: Precision>(bencher: Bencher, shape: Shape) {
    let ((mut spreader, grid), mut values) = (shape.spreader::<T>(), T::array(&[POINTS]));
    let interpolate = || spreader.interpolate(&grid, &mut values).unwrap();
    bencher.counter(ItemsCount::new(POINTS)).bench_local(interpolate);
}

/// This includes writing zeros to the grid.
#[divan::bench(types = [f32, f64], args = SHAPES)]
fn fft_to_modes<T: Precision>(bencher: Bencher, shape: Shape) {
    let (mut plan, mut modes, values) = (shape.empty_plan::<T>(), T::array(shape.0), T::array(&[0]));
    bencher.bench_local(|| plan.type1(&values, &mut modes).unwrap());
}

#[divan::bench(types = [f32, f64], args = SHAPES)]
fn fft_to_grid<T: Precision>(bencher: Bencher, shape: Shape) {
    let (mut plan, modes, mut values) = (shape.empty_plan::<T>(), T::array(shape.0), T::array(&[0]));
    bencher.bench_local(|| plan.type2(&modes, &mut values).unwrap());
}
