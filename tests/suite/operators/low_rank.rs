//! Maps on the points: the plan, the coupled Toeplitz form and its parts, least squares, and off-resonance.

use std::f64::consts::TAU;

use rustnufft::{
    Error, LeastSquares, LinearOperator, LowRankPlan, NormalOperator, OffResonance, PlanBuilder, Terms,
    Weights,
};
use rustnufft_oracle::type3_at;

use super::*;

in_both_precisions!(
    the_plan_equals_the_dense_sum,
    each_toeplitz_form_equals_the_dense_product,
    a_plain_normal_operator_runs_in_parts,
    a_complex_field_decays_within_the_tolerance_in_every_pixel,
    off_resonance_meets_the_tolerance,
);

/// A case with coil maps, and terms that both precisions hold exactly.
struct Model<T> {
    case: Case,
    count: usize,
    coils: Vec<Complex<T>>,
    point_maps: Vec<Complex<T>>,
    /// The same, if they are real.
    basis: Option<Vec<T>>,
    mode_maps: Option<Vec<Complex<T>>>,
}

impl<T: Float> Model<T> {
    fn new(case: Case, [count, coils]: [usize; 2], is_real: bool, has_mode_maps: bool) -> Self {
        let random = |len, seed| narrow::<T>(&widen(&noise::<f32>(len, seed)));
        let mut point_maps = random(count * case.points(), 6);
        if is_real {
            point_maps.iter_mut().for_each(|z| z.im = T::default());
        }
        let basis = is_real.then(|| point_maps.iter().map(|z| z.re).collect());
        let mode_maps = has_mode_maps.then(|| random(count * case.modes(), 7));
        let len = coils * case.modes();
        let case = Case { sets: vec![case.points()], ..with_everything(case, coils) };
        Self { case, count, coils: random(len, 5), point_maps, basis, mode_maps }
    }

    /// Each shape, with each kind of term.
    fn varied() -> impl Iterator<Item = Self> {
        let kinds =
            [([7, 1], false, true), ([3, 2], true, false), ([2, 1], false, false), ([1, 2], false, true)];
        let shapes = SHAPES.into_iter().chain([&[1, 9, 2][..]]);
        shapes.zip(kinds).map(|(shape, (counts, is_real, has_mode_maps))| {
            Self::new(Case::new(shape, scaled(150, 60), Layout::Uniform), counts, is_real, has_mode_maps)
        })
    }

    fn terms(&self) -> Terms<'_, T> {
        let terms = Terms::new(
            self.count,
            self.basis.as_ref().map_or(Weights::complex(&self.point_maps), Weights::real),
        );
        terms.mode_maps(self.mode_maps.as_ref().map_or(Weights::None, Weights::complex))
    }

    fn modes(&self) -> usize {
        self.case.modes() * if self.mode_maps.is_some() { 1 } else { self.count }
    }

    fn plan(&self, settings: &PlanBuilder<T>) -> rustnufft::Result<LowRankPlan<T>> {
        let builder = LowRankPlan::builder(settings, self.terms()).maps(Weights::complex(&self.coils));
        self.case.with_points(|points| builder.build(points))
    }

    /// A term's maps on the points and on the modes, and where its modes start.
    fn term(&self, term: usize) -> (Vec<Complex64>, Vec<Complex64>, usize) {
        let points = self.case.points();
        let modes = self.case.modes();
        let of_points = widen(&self.point_maps[term * points..][..points]);
        match &self.mode_maps {
            Some(maps) => (of_points, widen(&maps[term * modes..][..modes]), 0),
            None => (of_points, vec![Complex64::ONE; modes], term * modes),
        }
    }

    fn type2(&self, modes: &[Complex64]) -> Vec<Complex64> {
        let of_vector = |modes: &[Complex64]| {
            let mut sums = vec![Complex64::ZERO; self.case.lengths().0];
            for (b, c, first) in (0..self.count).map(|term| self.term(term)) {
                let image: Vec<_> = c.iter().zip(&modes[first..]).map(|(c, mode)| c * mode).collect();
                let products = dense_type2(&self.case, &image).into_iter().zip(b.iter().cycle());
                sums.iter_mut().zip(products).for_each(|(sum, (value, b))| *sum += b * value);
            }
            sums
        };
        modes.chunks(self.modes()).flat_map(of_vector).collect()
    }

    fn type1(&self, weights: &[T], values: &[Complex64]) -> Vec<Complex64> {
        let of_vector = |values: &[Complex64]| {
            let mut sums = vec![Complex64::ZERO; self.modes()];
            for (b, c, first) in (0..self.count).map(|term| self.term(term)) {
                let values: Vec<_> =
                    values.iter().zip(b.iter().cycle()).map(|(value, b)| b.conj() * value).collect();
                let products = dense_weighted_type1(&self.case, weights, &values).into_iter().zip(c);
                sums[first..].iter_mut().zip(products).for_each(|(sum, (mode, c))| *sum += c.conj() * mode);
            }
            sums
        };
        values.chunks(self.case.lengths().0).flat_map(of_vector).collect()
    }
}

fn the_plan_equals_the_dense_sum<T: Float>() {
    for (model, max_batch) in Model::<T>::varied().zip([3, 4, 1, 2]) {
        let case = &model.case;
        let tolerance = 10.0 * T::TIGHTEST;
        let mut plan = model.plan(&case.builder(tolerance).max_batch(max_batch)).unwrap().share().unwrap();
        assert_eq!(LinearOperator::shape(&plan), [case.lengths().0, model.modes()]);
        let modes = noise::<T>(2 * model.modes(), 1);
        let values = noise::<T>(2 * case.lengths().0, 2);
        let found = through_buffers(&modes, values.len(), |modes, values| plan.type2(modes, values));
        assert_close(&found, &model.type2(&widen(&modes)), tolerance, &format!("type 2, {case}"));
        let mut found = poison(modes.len());
        plan.type1(&values, &mut found).unwrap();
        let exact = model.type1(&[T::narrow(1.0)], &widen(&values));
        assert_close(&found, &exact, tolerance, &format!("type 1, {case}"));
    }
}

/// Lowers the memory limit until no form fits, checks each on the way, and returns their methods.
fn check_each_form<T: Float>(
    build: impl Fn(usize) -> rustnufft::Result<NormalOperator<T>>,
    (modes, exact): (&[Complex<T>], &[Complex64]),
    tolerance: f64,
) -> Vec<String> {
    let mut limit = usize::MAX;
    let mut methods = Vec::new();
    loop {
        let mut normal = match build(limit) {
            Err(Error::MemoryLimit { .. }) => return methods,
            normal => normal.unwrap().share().unwrap(),
        };
        let info = normal.info();
        let mut found = poison(modes.len());
        normal.apply(modes, &mut found).unwrap();
        assert_close(&found, exact, tolerance, &info.to_string());
        assert!(info.bytes <= limit);
        limit = info.bytes - 1;
        methods.push(info.method);
    }
}

fn each_toeplitz_form_equals_the_dense_product<T: Float>() {
    // A long axis has an FFT of another kind, on either device.
    let large = [(&[16_000][..], 2), (&[16, 31], 3)]
        .map(|(shape, count)| Model::new(Case::new(shape, 30, Layout::Uniform), [count, 1], false, false));
    let mut methods = Vec::new();
    for (model, tolerance) in
        Model::<T>::varied().chain(large).zip([T::TIGHTEST, 1e-3].into_iter().cycle()).skip(scaled(0, 3))
    {
        let case = &model.case;
        let weights = positive_weights::<T>(model.case.points());
        let modes = noise::<T>(scaled(2, 1) * model.modes(), 1);
        let exact = model.type1(&weights, &model.type2(&widen(&modes)));
        let build = |limit| {
            let builder = NormalOperator::builder(&case.builder(tolerance).memory_limit(limit));
            let builder = builder.weights(&weights).maps(Weights::complex(&model.coils)).terms(model.terms());
            case.with_points(|points| builder.build(points))
        };
        methods = check_each_form(build, (&modes, &exact), tolerance);
        assert!(methods[0].ends_with("Toeplitz form"));
    }
    let last =
        if on_gpu() { "3x3 Toeplitz form in 4 parts from the host" } else { "3x3 Toeplitz form in 4 parts" };
    assert_eq!(methods.last().unwrap(), last);
}

fn a_plain_normal_operator_runs_in_parts<T: Float>() {
    let cases = [
        with_everything(Case::new(&[32, 29], scaled(300, 40), Layout::Uniform), 2),
        Case::new(&[24, 21, 24], 400, Layout::Radial),
        Case::new(&[96, 96], 2000, Layout::Radial),
    ];
    for (case, tolerance) in cases.iter().zip([1e-4, 1e-3, 10.0 * T::TIGHTEST]).take(scaled(3, 1)) {
        let weights = positive_weights::<T>(case.points());
        let modes = noise::<T>(case.lengths().1, 1);
        let exact = dense_weighted_type1(case, &weights, &dense_type2(case, &widen(&modes)));
        case.mode_weights.hand_over(|maps| {
            let build = |limit| {
                let builder = NormalOperator::builder(&case.builder(tolerance).memory_limit(limit));
                case.with_points(|points| builder.weights(&weights).maps(maps).build(points))
            };
            let methods = check_each_form(build, (&modes, &exact), tolerance);
            assert!(methods.last().unwrap().contains("parts"), "{case}: {methods:?}");
            Ok(())
        });
    }
}

#[test]
fn least_squares_finds_the_images_at_any_scale_of_the_maps() {
    for (has_mode_maps, residual, scale) in [(false, 1e-4, 1e-25), (true, 5e-6, 1e20)] {
        let mut model =
            Model::<f32>::new(Case::new(&[4, 3], 3000, Layout::Uniform), [2, 2], false, has_mode_maps);
        let truth = noise::<f32>(model.modes(), 1);
        model.point_maps.iter_mut().for_each(|b| *b *= scale);
        let values = narrow::<f32>(&model.type2(&widen(&truth)));
        let builder = LeastSquares::builder(&model.case.builder(1e-6)).residual(residual);
        let builder = builder.maps(Weights::complex(&model.coils)).terms(model.terms());
        let mut solver = model.case.with_points(|points| builder.build(points)).unwrap();
        let mut found = poison(truth.len());
        assert!(on_gpu() || solver.is_toeplitz() != has_mode_maps);
        assert!(solver.solve(&values, &mut found).unwrap().converged);
        assert_close(&found, &widen(&truth), 100.0 * residual, "the solution");
    }
}

fn off_resonance_meets_the_tolerance<T: Float>() {
    let case = Case::new(&[scaled(100, 60)], scaled(200, 60), Layout::Uniform);
    let times: Vec<_> = (0..case.points()).map(|j| 0.003 + 0.02 * j as f64 / case.points() as f64).collect();
    let tightest = T::TIGHTEST.max(1e-12);
    for (range, tolerance) in
        [(150.0, 1e-3), (0.0, 1e-5), (300.0, tightest), (12_000.0, tightest)].into_iter().take(scaled(4, 2))
    {
        let field: Vec<_> = (0..case.modes()).map(|k| 440.0 + 0.5 * range * (k as f64).sin()).collect();
        let correction = OffResonance::<T>::new(&field, &times, tolerance).unwrap();
        let most = if range == 0.0 { 1.0 } else { 0.021 * range - 2.0 * tolerance.log10() + 2.0 };
        assert!(correction.count() as f64 <= most, "{correction:?} for {range} Hz at {tolerance:e}");

        let builder = LowRankPlan::builder(&case.builder(tolerance), correction.terms());
        let modes = noise::<T>(case.modes(), 1);
        let mut found = poison(case.points());
        case.with_points(|points| builder.build(points)).unwrap().type2(&modes, &mut found).unwrap();
        let sources = [(0..case.modes()).map(|k| k as f64 - (case.modes() / 2) as f64).collect(), field];
        let exact_at = |(&x, &t): (&f64, &f64)| type3_at(&sources, &widen(&modes), &[x, TAU * t], -1);
        let exact: Vec<_> = case.axes[0].iter().zip(&times).map(exact_at).collect();
        assert_close(&found, &exact, tolerance, &format!("{range} Hz"));
    }
}

fn a_complex_field_decays_within_the_tolerance_in_every_pixel<T: Float>() {
    let times: Vec<_> = (0..90).map(|j| 0.01 + 0.02 * (f64::from(j) / 89.0).powi(2)).collect();
    let tightest = T::TIGHTEST.max(1e-12);
    for (hertz, rates, tolerance) in [(150.0, 60.0, 1e-3), (0.0, 900.0, 1e-5), (2000.0, 300.0, tightest)] {
        let at =
            |k: f64| Complex64::new(440.0 + hertz * k.sin(), -(20.0 + rates * (3.7 * k).sin().powi(2)) / TAU);
        let field: Vec<_> = (0..70).map(|k| at(k.into())).collect();
        let correction = OffResonance::<T>::complex(&field, &times, tolerance).unwrap();
        assert!(correction.count() as f64 <= 0.044 * hertz - 2.0 * tolerance.log10() + 4.0, "{correction:?}");
        let [of_points, of_modes] = [correction.point_maps(), correction.mode_maps()].map(widen);
        for (k, field) in field.iter().enumerate() {
            let sum = |j: usize| {
                (0..correction.count()).map(|term| of_points[90 * term + j] * of_modes[70 * term + k]).sum()
            };
            let exact: Vec<_> = times.iter().map(|t| (Complex64::new(0.0, -TAU * t) * field).exp()).collect();
            assert_close::<f64>(
                &Vec::from_iter((0..90).map(sum)),
                &exact,
                0.5 * tolerance,
                &format!("{field}"),
            );
        }
    }
    assert_refused!(
        OffResonance::<T>::complex(&[Complex64::I * 1e3], &times, 1e-3),
        Error::InvalidArgument { .. }
    );
}

#[test]
fn no_points_give_zeros() {
    let model = Model::<f32>::new(Case::new(&[5, 4], 0, Layout::Uniform), [2, 2], false, false);
    let settings = model.case.builder(1e-4);
    let mut found = poison(model.modes());
    model.plan(&settings).unwrap().type1(&poison(0), &mut found).unwrap();
    assert_eq!(widen(&found), vec![Complex64::ZERO; 40]);
    let normal = NormalOperator::builder(&settings).terms(model.terms());
    model.case.with_points(|points| normal.build(points)).unwrap().apply(&noise(40, 1), &mut found).unwrap();
    assert_eq!(widen(&found), vec![Complex64::ZERO; 40]);
    assert_eq!(OffResonance::<f32>::new(&[1.0, 2.0], &[], 1e-4).unwrap().count(), 1);
}

#[test]
fn bad_input_is_refused() {
    let settings = rustnufft::Plan::<f32>::builder(&[4]).device(&device());
    let x = [0.1, 0.2, 0.3];
    let build = |terms| LowRankPlan::builder(&settings, terms).build(&[&x]);
    let good = Terms::new(2, Weights::real(&[1.0; 6]));
    assert_refused!(build(Terms::new(0, Weights::real(&[]))), Error::InvalidArgument { .. });
    assert_refused!(build(Terms::new(1, Weights::None)), Error::InvalidArgument { name: "point maps", .. });
    assert_refused!(build(Terms::new(usize::MAX, Weights::real(&[]))), Error::TooLarge { .. });
    assert_refused!(build(Terms::new(3, Weights::real(&[1.0; 6]))), Error::LengthMismatch { found: 6, .. });
    assert_refused!(build(good.mode_maps(Weights::real(&[1.0; 4]))), Error::LengthMismatch { found: 4, .. });
    assert_refused!(
        build(Terms::new(1, Weights::real(&[1.0, f32::NAN, 1.0]))),
        Error::InvalidWeight { index: 1, .. }
    );
    let stacked = rustnufft::Points::from_axes([&x]).stacked(&[1, 2]);
    assert_refused!(LowRankPlan::builder(&settings, good).build(stacked), Error::InvalidArgument { .. });
    assert_refused!(
        build(good).unwrap().type2(&noise(4, 1), &mut poison(3)),
        Error::LengthMismatch { found: 4, .. }
    );

    let within = |limit| LowRankPlan::builder(&settings.clone().memory_limit(limit), good).build(&[&x]);
    let Err(Error::MemoryLimit { needed, limit: 9, .. }) = within(9) else { panic!() };
    assert!(within(needed).unwrap().info().bytes <= needed);

    let segments = OffResonance::<f32>::new;
    assert_refused!(
        segments(&[0.0, f64::NAN], &[0.0], 1e-3),
        Error::InvalidArgument { name: "field map", .. }
    );
    assert_refused!(segments(&[0.0], &[f64::INFINITY], 1e-3), Error::InvalidArgument { name: "times", .. });
    assert!(
        segments(&[0.0, 100.0], &[0.0, 20.0], 1e-3).is_err_and(|error| error.to_string().contains("seconds"))
    );
    assert_refused!(segments(&[0.0], &[0.0], 1e-8), Error::UnreachableTolerance { .. });
    assert_refused!(segments(&[0.0], &[0.0], f64::NAN), Error::InvalidArgument { .. });
}
