//! Real values, real modes and half spectra.

use rustnufft::{Complex, Complex64, Error, ModeOrder, Plan, PlanBuilder, Sign, Spreader, Weights};

use crate::support::*;

in_both_precisions!(
    every_form_against_the_direct_sum,
    every_tolerance,
    crowded_points,
    half_spectra,
    the_same_bits_in_any_chunks,
    a_spreader_gives_the_real_parts,
);

const FORMS: [Sides; 3] = [REAL_VALUES, REAL_MODES, [true, true]];

/// Random data, and the exact transforms of it and of its real parts.
struct Data<T> {
    /// Values and modes.
    inputs: [Vec<Complex<T>>; 2],
    /// `[type][whether its input is real]`.
    exact: [[Vec<Complex64>; 2]; 2],
}

impl<T: Float> Data<T> {
    fn new(case: &Case, batch: usize) -> Self {
        let lengths: [usize; 2] = case.lengths().into();
        let inputs = [0, 1].map(|side| noise::<T>(batch * lengths[side], 5 + side as u64));
        let exact = [0, 1].map(|side| {
            let sum = [Case::exact_type1, Case::exact_type2][side];
            let all = Vec::from_iter(0..lengths[1 - side]);
            [false, true].map(|is_real| {
                widen(&held(is_real, &inputs[side]))
                    .chunks(lengths[side])
                    .flat_map(|input| sum(case, input, &all))
                    .collect()
            })
        });
        Self { inputs, exact }
    }

    fn run(&self, plan: &mut Plan<T>, sides: Sides) -> [Vec<Complex<T>>; 2] {
        [0, 1].map(|side| {
            transform_with(plan, (side + 1, sides), &self.inputs[side], self.inputs[1 - side].len())
        })
    }

    /// Each type is within the tolerance of what it returns, and the other's adjoint to within rounding.
    #[track_caller]
    fn check(&self, plan: &mut Plan<T>, sides: Sides, tolerance: f64) {
        let outputs = self.run(plan, sides);
        let what = format!("real sides {sides:?}, {}", plan.info());
        let products = [0, 1].map(|side| {
            let exact = held(sides[1 - side], &self.exact[side][usize::from(sides[side])]);
            assert_close(&outputs[side], &exact, tolerance, &format!("type {}, {what}", side + 1));
            let other = widen(&held(sides[1 - side], &self.inputs[1 - side]));
            let product: f64 = widen(&outputs[side]).iter().zip(&other).map(|(a, b)| (a * b.conj()).re).sum();
            (product, rustnufft_oracle::norm(&exact))
        });
        let rounding = tolerance.min(20.0 * T::TIGHTEST) * 4.0 * products[0].1.max(products[1].1);
        assert!((products[0].0 - products[1].0).abs() <= rounding, "not adjoint: {products:?}, {what}");
    }
}

/// Axes of either parity, and on each device long ones, which have FFTs of their own.
fn cases() -> Vec<Case> {
    let shapes: [&[usize]; 12] = [
        &[2],
        &[100],
        &[301],
        &[scaled(70_000, 20_000)],
        &[scaled(40_001, 9001)],
        &[30, 1],
        &[24, 18],
        &[3, 45],
        &[scaled(9000, 3000), 2],
        &[20, 6, 7],
        &[5, 9, 8],
        &[21, 2, 3],
    ];
    let vary = |(index, shape): (usize, &[usize])| {
        let modes = shape.iter().product::<usize>();
        let case = Case::new(shape, if modes > 1000 { 40 } else { 200 }, Layout::Uniform);
        let points = if modes > 1000 { 40 } else { 200 };
        Case {
            sign: [Sign::Positive, Sign::Negative][index % 2],
            order: [ModeOrder::Centered, ModeOrder::Fft][index / 2 % 2],
            sets: if index % 3 == 1 { vec![points / 4, 0, points - points / 4] } else { vec![points] },
            point_weights: if index % 3 == 0 {
                Multipliers::random(points, false, 1)
            } else {
                Multipliers::default()
            },
            mode_weights: if index % 5 < 2 {
                Multipliers::random((1 + index % 2) * modes, false, 2)
            } else {
                Multipliers::default()
            },
            ..case
        }
    };
    shapes.into_iter().enumerate().map(vary).collect()
}

fn every_form_against_the_direct_sum<T: Float>() {
    let tolerance = 100.0 * T::TIGHTEST;
    for (index, case) in cases().into_iter().enumerate() {
        let data = Data::<T>::new(&case, if case.modes() > 1000 { 1 } else { 3 });
        let builder = case.builder::<T>(tolerance).max_batch(2).deterministic(index % 4 == 1);
        // One plan serves every form, or each has a smaller one.
        let mut general = case.plan(builder.clone());
        for sides in FORMS {
            data.check(&mut general, sides, tolerance);
            let builder = if index % 2 == 0 { builder.clone() } else { builder.clone().upsampling(2.25) };
            data.check(&mut case.plan(promise_real(builder, sides)), sides, tolerance);
        }
    }
    // Complex weights leave no symmetry on their side.
    let weighted = Case {
        point_weights: Multipliers::random(200, true, 1),
        mode_weights: Multipliers::random(2 * 24 * 9, true, 2),
        ..Case::new(&[24, 9], 200, Layout::Uniform)
    };
    let one_sided = [
        (Case { point_weights: Multipliers::default(), ..weighted.clone() }, REAL_VALUES),
        (Case { mode_weights: Multipliers::default(), ..weighted.clone() }, REAL_MODES),
    ];
    for (case, promised) in one_sided.into_iter().chain([(weighted, [false; 2])]) {
        let data = Data::<T>::new(&case, 2);
        for deterministic in [false, true] {
            let mut plan =
                case.plan(promise_real(case.builder(tolerance).deterministic(deterministic), promised));
            let is_served = |sides: &Sides| (0..2).all(|side| sides[side] || !promised[side]);
            FORMS.into_iter().filter(is_served).for_each(|sides| data.check(&mut plan, sides, tolerance));
        }
    }
}

fn every_tolerance<T: Float>() {
    for shape in [&[600][..], &[28, 26], &[scaled(14, 10), 9, 8]] {
        let case = Case::new(shape, scaled(1500, 400), Layout::Uniform);
        let data = Data::<T>::new(&case, 1);
        for tolerance in T::tolerances().into_iter().rev().step_by(scaled(1, 6)) {
            for sides in [REAL_VALUES, REAL_MODES] {
                data.check(&mut case.plan(promise_real(case.builder(tolerance), sides)), sides, tolerance);
            }
        }
    }
}

/// Long sums are taken apart. The clumps lie where the slab wraps round, and where it reflects.
fn crowded_points<T: Float>() {
    for (shape, centre) in [(&[24][..], 0.0), (&[20, 2], 3.1), (&[16, 2, 2], -1.0)] {
        let mut case = Case::new(shape, scaled(60_000, 20_000), Layout::Uniform);
        case.axes.iter_mut().flatten().for_each(|x| *x = centre + *x / 60.0);
        let ones = vec![Complex::new(T::narrow(1.0), T::default()); case.points()];
        let exact = case.exact_type1(&widen(&ones), &Vec::from_iter(0..case.modes()));
        for sides in [REAL_VALUES, REAL_MODES].into_iter().filter(|_| T::NAME == "f32" || !is_small()) {
            let mut plan = case.plan(promise_real(case.builder::<T>(4e-6).upsampling(2.0), sides));
            let found = transform_with(&mut plan, (1, sides), &ones, case.modes());
            assert_close(&found, &held(sides[1], &exact), 4e-6, &plan.info().to_string());
        }
    }
}

fn half_spectra<T: Float>() {
    let shapes: [&[usize]; 8] =
        [&[1], &[64], &[65], &[scaled(50_000, 12_000)], &[14, 10], &[40, 1], &[6, 5, 9], &[7, 6, 2]];
    for (index, shape) in shapes.into_iter().enumerate() {
        let order = [ModeOrder::Centered, ModeOrder::Fft][index % 2];
        let case = Case { order, ..Case::new(shape, 60, Layout::Uniform) };
        let stored = shape[shape.len() - 1] / 2 + 1;
        // An odd axis has every frequency that is stored.
        let mut odd = case.clone();
        odd.shape[shape.len() - 1] = 2 * stored - 1;
        let first = if order == ModeOrder::Fft { 0 } else { stored - 1 };
        let kept: Vec<_> = (0..odd.modes())
            .filter(|mode| (first..first + stored).contains(&(mode % (2 * stored - 1))))
            .collect();

        let inputs = [noise::<T>(60, 1), noise::<T>(kept.len(), 2)];
        let exact = [false, true].map(|is_real| {
            let mut padded = vec![Complex64::ZERO; odd.modes()];
            kept.iter()
                .zip(widen(&held(is_real, &inputs[1])))
                .for_each(|(&mode, value)| padded[mode] = value);
            [
                odd.exact_type1(&widen(&held(is_real, &inputs[0])), &kept),
                odd.exact_type2(&padded, &Vec::from_iter(0..60)),
            ]
        });
        let data =
            Data { inputs, exact: [0, 1].map(|side| [exact[0][side].clone(), exact[1][side].clone()]) };
        let builder = case.builder::<T>(1e-5).half_spectrum();
        let mut general = case.plan(builder.clone());
        let mut real = case.plan(promise_real(builder, REAL_VALUES));
        FORMS.into_iter().chain([[false; 2]]).for_each(|sides| data.check(&mut general, sides, 2e-5));
        data.check(&mut real, REAL_VALUES, 2e-5);
    }
}

fn the_same_bits_in_any_chunks<T: Float>() {
    for shape in [&[300][..], &[24, 9], &[20, 4, 5], &[scaled(40_000, 9000)]] {
        let plain = Case::new(shape, 200, Layout::Radial);
        let case = Case { mode_weights: Multipliers::random(3 * plain.modes(), false, 1), ..plain };
        let (values, modes) = case.lengths();
        let data =
            Data { inputs: [noise::<T>(2 * values, 1), noise(2 * modes, 2)], exact: Default::default() };
        for sides in [REAL_VALUES, REAL_MODES] {
            let [single, batched] = [(1, 1), (4, 3)].map(|(batch, threads)| {
                let device =
                    if on_gpu() { device() } else { rustnufft::Device::cpu_with_threads(threads).unwrap() };
                let builder = case.builder::<T>(1e-4).deterministic(true).max_batch(batch).device(&device);
                data.run(&mut case.plan(promise_real(builder, sides)), sides).concat()
            });
            assert_same_bits(&batched, &single, &format!("{case}, real sides {sides:?}"));
        }
    }
}

fn a_spreader_gives_the_real_parts<T: Float>() {
    for grid in [&[38][..], &[37], &[12, 21], &[7, 20], &[10, 6, 11]] {
        let case = Case { sets: vec![30, 40], ..Case::new(grid, 70, Layout::Uniform) };
        let cells = grid.iter().product::<usize>();
        let builder = Spreader::<T>::builder(grid).device(&device()).tolerance(1e-4).max_batch(2);
        let (mut complex, mut real) = case.with_points(|points| {
            (builder.build(&points).unwrap(), builder.clone().real_values().build(&points).unwrap())
        });
        let weights = real_parts(&noise::<T>(70, 3));
        complex.set_point_weights(Weights::real(&weights)).unwrap();
        real.set_point_weights(Weights::real(&weights)).unwrap();

        let values = noise::<T>(3 * 70, 1);
        let grids = noise::<T>(3 * 2 * cells, 2);
        let mut spread = poison::<T>(grids.len());
        let mut interpolated = poison::<T>(values.len());
        let (mut real_spread, mut real_interpolated) = (real_parts(&spread), real_parts(&interpolated));
        complex.spread(&values, &mut spread).unwrap();
        complex.interpolate(&grids, &mut interpolated).unwrap();
        real.spread(&real_parts(&values), &mut real_spread).unwrap();
        real.share().unwrap().interpolate(&real_parts(&grids), &mut real_interpolated).unwrap();
        for (found, expected) in [(real_spread, spread), (real_interpolated, interpolated)] {
            assert_close(
                &promoted(&found),
                &widen(&held(true, &expected)),
                T::TIGHTEST,
                &format!("{grid:?}"),
            );
        }
    }
}

#[test]
fn the_grids_take_half_the_memory() {
    for shape in [&[1 << 20][..], &[1024, 1024], &[256, 128, 128]] {
        let builder =
            || -> PlanBuilder<f64> { Plan::builder(shape).device(&device()).upsampling(2.0).max_batch(1) };
        let whole = builder().estimate(1000).unwrap().bytes as f64;
        for half in [builder().real_values().estimate(1000), builder().real_modes().estimate(1000)] {
            assert!((half.as_ref().unwrap().bytes as f64) < 0.6 * whole, "{half:?} of {whole}");
        }
    }
}

#[test]
fn typed_plans_take_buffers_and_refuse_complex_weights() -> rustnufft::Result<()> {
    let device = device();
    let x = [0.3, -2.0];
    let builder = Plan::<f64>::builder(&[4]).device(&device).tolerance(1e-10);
    let mut both = builder.clone().real_modes().real_values().build(&[&x])?;
    let mut modes = device.zeros::<f64>(4)?;
    both.type1(&device.upload(&[1.0, 2.0])?, &mut modes)?;
    for (k, mode) in (-2..2).map(f64::from).zip(modes.to_vec()?) {
        assert!((mode - (0.3 * k).cos() - 2.0 * (2.0 * k).cos()).abs() < 1e-9);
    }
    let refusals = [
        both.set_point_weights(Weights::complex(&[Complex64::I; 2])),
        builder.real_modes().build(&[&x])?.set_mode_weights(Weights::complex(&[Complex64::I; 4])),
    ];
    for refusal in refusals {
        assert!(
            matches!(&refusal, Err(error @ Error::InvalidArgument { .. }) if error.to_string().contains("need real weights"))
        );
    }
    Ok(())
}

fn promise_real<T: Float>(
    builder: rustnufft::PlanBuilder<T>,
    [values, modes]: Sides,
) -> rustnufft::PlanBuilder<T> {
    builder.only_real(values, modes)
}
