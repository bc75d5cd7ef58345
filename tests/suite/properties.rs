//! Seeded random problems, with every option drawn at once.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rustnufft::{ModeOrder, Plan, Points, Sign};

use crate::support::*;

in_both_precisions!(any_problem_is_within_tolerance, no_input_panics);

/// Runs `test` on the same inputs every time, or on those of `PROPTEST_RNG_SEED`.
pub fn for_all<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let mut config =
        Config { cases, failure_persistence: None, max_shrink_iters: scaled(200, 0), ..Config::default() };
    if matches!(config.rng_seed, RngSeed::Random) {
        config.rng_seed = RngSeed::Fixed(suite_seed().wrapping_add(1));
    }
    let outcome = TestRunner::new(config).run(&strategy, |input| {
        test(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

pub fn shapes() -> impl Strategy<Value = Vec<usize>> {
    prop_oneof![
        vec(1..scaled(2000usize, 300), 1),
        vec(1..scaled(60usize, 24), 2),
        vec(1..scaled(18usize, 10), 3)
    ]
}

/// The points of a case.
#[derive(Clone, Debug)]
pub struct Cloud {
    sets: Vec<usize>,
    layout: Layout,
    /// The coordinates are scaled by two to this power.
    power: i32,
    is_single: bool,
    seed: u64,
}

impl Cloud {
    pub fn any() -> impl Strategy<Value = Self> {
        let sets =
            prop_oneof![3 => vec(0..scaled(900usize, 150), 1), 1 => vec(0..scaled(200usize, 40), 2..5)];
        let power = prop_oneof![4 => Just(0), 1 => 1..1020, 1 => -30..60];
        (sets, select(&Layout::ALL[..]), power, any::<bool>(), 0..1000u64)
            .prop_map(|(sets, layout, power, is_single, seed)| Self { sets, layout, power, is_single, seed })
    }

    pub fn case(&self, shape: &[usize]) -> Case {
        let mut case = Case::seeded(shape, self.sets.iter().sum(), self.layout, self.seed);
        let power = if self.is_single { self.power % 120 } else { self.power % 1015 };
        case.axes.iter_mut().flatten().for_each(|x| *x *= 2f64.powi(power));
        let case = Case { sets: self.sets.clone(), is_rich: false, ..case };
        if self.is_single { case.rounded::<f32>() } else { case }
    }
}

fn any_problem_is_within_tolerance<T: Float>() {
    let settings = (1.0..-T::TIGHTEST.log10(), any::<[bool; 3]>(), 1..10usize);
    let problems = (shapes(), Cloud::any(), settings);
    for_all(
        scaled(150, 12),
        problems,
        |(shape, cloud, (digits, [negative, fft, deterministic], max_batch))| {
            let sign = if negative { Sign::Negative } else { Sign::Positive };
            let order = if fft { ModeOrder::Fft } else { ModeOrder::Centered };
            let problem = Problem::<T>::with_batch(Case { sign, order, ..cloud.case(&shape) }, scaled(12, 4));
            problem.check_with(10f64.powf(-digits), |builder| {
                builder.max_batch(max_batch).deterministic(deterministic)
            });
        },
    );
}

/// Small, or now and then absurd.
pub fn size() -> impl Strategy<Value = usize> {
    prop_oneof![8 => 0..12usize, 1 => select([1 << 29, 1 << 32, 1 << 63, u64::MAX].map(saturated).to_vec())]
}

pub fn is_plain_shape(shape: &[usize]) -> bool {
    (1..=3).contains(&shape.len()) && shape.iter().all(|len| (1..12).contains(len))
}

/// In the usual range, or now and then any bits at all.
pub fn number(usual: std::ops::Range<f64>) -> impl Strategy<Value = f64> {
    prop_oneof![8 => usual, 1 => proptest::num::f64::ANY]
}

/// Whatever is accepted must also run and give finite numbers, and what is plainly valid must be accepted.
fn no_input_panics<T: Float>() {
    let settings = (number(1e-7..1.0), number(1.2..3.1), size(), 0..1usize << 26);
    let inputs = (vec(size(), 0..5), settings, vec(number(-9.0..9.0), 0..7), 0..3usize);
    let cases = scaled(2000, 60);
    let plain = std::cell::Cell::new(0);
    for_all(cases, inputs, |(shape, (tolerance, upsampling, max_batch, memory), x, batch)| {
        let builder =
            Plan::<T>::builder(&shape).device(&device()).tolerance(tolerance).upsampling(upsampling);
        let builder = builder.max_batch(max_batch).memory_limit(memory);
        let estimate = builder.estimate(x.len());
        let is_plain =
            is_plain_shape(&shape) && (1e-3..1.0).contains(&tolerance) && (1.5..=3.0).contains(&upsampling);
        let is_plain = is_plain && max_batch > 0 && memory >= 1 << 24;
        assert!(estimate.is_ok() || !is_plain, "{estimate:?}");
        plain.set(plain.get() + u32::from(is_plain));
        match builder.build(Points::from_axes(vec![&x; shape.len()])) {
            Ok(mut plan) => {
                assert_eq!(estimate.unwrap(), plan.info());
                let modes = type1(
                    &mut plan,
                    &noise::<T>(batch * x.len(), 1),
                    batch * shape.iter().product::<usize>(),
                );
                let values = type2(&mut plan, &modes, batch * x.len());
                assert!(widen(&[modes, values].concat()).iter().all(|z| z.is_finite()));
            }
            Err(error) => assert!(estimate.is_err() || x.iter().any(|x| !x.is_finite()), "{error}"),
        }
    });
    assert!(plain.get() >= cases / 10, "only {plain:?} were plainly valid");
}
