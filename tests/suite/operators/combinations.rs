//! Random combinations of a model's features, against the dense matrix of each.

use std::f64::consts::TAU;

use fastrand::Rng;
use rustnufft::{Model, Plan, PlanBuilder, Points, Problem, Stop, Terms, Weights};

use super::*;

in_both_precisions!(every_combination_is_its_dense_matrix);

const TOLERANCE: f64 = 1e-5;

/// Numbers that both precisions hold exactly, which are handed over as real or as complex. There may be none.
struct Factors<T> {
    exact: Vec<Complex64>,
    complex: Vec<Complex<T>>,
    real: Option<Vec<T>>,
}

impl<T: Float> Factors<T> {
    /// Those of the points that are not `kept`, in each row, are handed over as NaN.
    fn new(len: usize, is_real: bool, kept: &[bool], random: &mut Rng) -> Self {
        let exact = held(is_real, &widen(&noise::<f32>(len, random.u64(..))));
        let spoil = |(z, &is_kept): (&Complex64, &bool)| if is_kept { *z } else { f64::NAN.into() };
        let complex = narrow(&exact.iter().zip(kept.iter().cycle()).map(spoil).collect::<Vec<_>>());
        Self { exact, real: is_real.then(|| real_parts(&complex)), complex }
    }

    fn weights(&self) -> Weights<'_, T> {
        match &self.real {
            _ if self.exact.is_empty() => Weights::None,
            Some(real) => Weights::real(real),
            None => Weights::complex(&self.complex),
        }
    }

    fn at(&self, index: usize) -> Complex64 {
        if self.exact.is_empty() { Complex64::ONE } else { self.exact[index] }
    }
}

/// One entry of the matrix, with its derivative by each coordinate of its point.
struct Entry {
    row: usize,
    column: usize,
    number: Complex64,
    slopes: Vec<f64>,
}

fn product(
    entries: &[Entry],
    [rows, columns]: [usize; 2],
    is_adjoint: bool,
    input: &[Complex64],
) -> Vec<Complex64> {
    let [from, to] = if is_adjoint { [rows, columns] } else { [columns, rows] };
    let mut output = vec![Complex64::ZERO; input.len() / from * to];
    for (input, output) in input.chunks(from).zip(output.chunks_mut(to)) {
        for &Entry { row, column, number, .. } in entries {
            match is_adjoint {
                true => output[column] += number.conj() * input[row],
                false => output[row] += number * input[column],
            }
        }
    }
    output
}

fn every_combination_is_its_dense_matrix<T: Float>() {
    (0..scaled(150, 14)).for_each(|seed| check::<T>(seed + if T::NAME == "f32" { 0 } else { 1000 }));
}

fn check<T: Float>(seed: u64) {
    let random = &mut random_stream(seed).fork();
    let shape = [&[23][..], &[8, 7], &[4, 5, 3], &[6, 1]][random.usize(..4)];
    let periods: Vec<_> = shape.iter().map(|_| [TAU, TAU, 1.0, 365.25][random.usize(..4)]).collect();
    let lengths: Vec<_> = (0..[1, 1, 3][random.usize(..3)]).map(|_| random.usize(40..90)).collect();
    let sets = lengths.len();
    let count = lengths.iter().sum::<usize>();
    let dimensions = shape.len();
    let is_masked = random.bool();
    let is_half = random.u8(..4) == 0;
    let is_fft = random.bool();
    let is_positive = random.bool();
    let [real_values, real_modes] = [random.u8(..4) == 0, random.u8(..3) == 0];
    let kept: Vec<_> = (0..count).map(|_| !is_masked || random.u8(..4) > 0).collect();
    let coordinates: Vec<_> = (0..count * dimensions)
        .map(|at| {
            if kept[at / dimensions] {
                periods[at % dimensions] * (6.0 * random.f64() - 3.0)
            } else {
                f64::NAN
            }
        })
        .collect();
    let stored: Vec<_> = (0..dimensions)
        .map(|axis| if is_half && axis + 1 == dimensions { shape[axis] / 2 + 1 } else { shape[axis] })
        .collect();
    let modes: usize = stored.iter().product();
    // No maps, shared ones, those of two items, or those of the sets.
    let (kind, coils) = (random.usize(..4), random.usize(1..3));
    let (coils, items) = (if kind == 0 { 1 } else { coils }, if kind == 2 { 2 } else { 1 });
    let terms = [0, 0, 2][random.usize(..3)];
    let is_subspace = terms > 0 && sets == 1 && random.bool();
    let mut factors = |len, kept: &[bool]| Factors::<T>::new(len, random.bool(), kept, random);
    let maps = factors([0, 1, items, sets][kind] * coils * modes, &[true]);
    let of_points = factors(terms * count, &kept);
    let of_modes = factors(if is_subspace { 0 } else { terms * modes }, &[true]);
    let point_weights = factors(seed as usize % 2 * count, &kept);
    let weights: Vec<_> = positive_weights::<T>(count)
        .iter()
        .zip(&kept)
        .map(|(&w, &is_kept)| if is_kept { w } else { T::narrow(f64::NAN) })
        .collect();
    let what = format!(
        "seed {seed}: {shape:?}, {sets} sets, maps of kind {kind}, {terms} terms, real {real_values} and {real_modes}"
    );

    let images = if is_subspace { terms } else { sets };
    let size = [items * coils * count, items * images * modes];
    let mut entries = Vec::new();
    for (row, mode) in
        (0..size[0]).filter(|row| kept[row % count]).flat_map(|row| (0..modes).map(move |mode| (row, mode)))
    {
        let item = row / count / coils;
        let coil = row / count % coils;
        let point = row % count;
        let set = (1..=sets).position(|end| lengths[..end].iter().sum::<usize>() > point).unwrap();
        let slope = |axis: usize| {
            let place = mode / stored[axis + 1..].iter().product::<usize>() % stored[axis];
            let len = shape[axis];
            let frequency = match is_half && axis + 1 == dimensions {
                true => place as f64,
                false => (if is_fft { (place + len / 2) % len } else { place }) as f64 - (len / 2) as f64,
            };
            frequency * TAU / periods[axis] * if is_positive { -1.0 } else { 1.0 }
        };
        let slopes: Vec<_> = (0..dimensions).map(slope).collect();
        let phase = slopes.iter().zip(&coordinates[point * dimensions..]).map(|(slope, x)| slope * x).sum();
        let map = maps.at(if kind == 3 { coil * sets + set } else { item * coils + coil } * modes + mode);
        for term in 0..terms.max(1) {
            let of_term = of_points.at(term * count + point) * of_modes.at(term * modes + mode);
            let column = (item * images + if is_subspace { term } else { set }) * modes + mode;
            let number = Complex64::cis(phase) * map * of_term * point_weights.at(point);
            entries.push(Entry { row, column, number, slopes: slopes.clone() });
        }
    }

    let settings = Plan::<T>::builder(shape).periods(&periods).tolerance(TOLERANCE).device(&device());
    let settings = settings.sign(if is_positive { Sign::Positive } else { Sign::Negative });
    let settings = settings.order(if is_fft { ModeOrder::Fft } else { ModeOrder::Centered });
    let settings = if is_half { settings.half_spectrum() } else { settings };
    let model = |settings: &PlanBuilder<T>| {
        let points = Points::interleaved(&coordinates, dimensions).stacked(&lengths);
        let model = Model::new(settings, if is_masked { points.mask(&kept) } else { points });
        let model = if kind == 3 {
            model.stacked_maps(maps.weights())
        } else {
            model.maps(maps.weights()).items(items)
        };
        let model = model.point_weights(point_weights.weights()).weights(&weights);
        if terms > 0 {
            model.terms(Terms::new(terms, of_points.weights()).mode_maps(of_modes.weights()))
        } else {
            model
        }
    };

    // Both types. Each output is a sum of many entries, so it has about the error of one transform.
    let values = Factors::<T>::new(2 * size[0], real_values, &kept, random);
    let image = Factors::<T>::new(2 * size[1], real_modes, &[true], random);
    let sides = [real_values, real_modes];
    let bound = 2.0 * TOLERANCE;
    let mut plan = model(&settings.clone().only_real(real_values, real_modes)).plan().expect(&what);
    let forth = product(&entries, size, false, &image.exact);
    let back = product(&entries, size, true, &values.exact);
    assert_close(
        &transform_with(&mut plan, (2, sides), &image.complex, forth.len()),
        &held(real_values, &forth),
        bound,
        &what,
    );
    assert_close(
        &transform_with(&mut plan.share().unwrap(), (1, sides), &values.complex, back.len()),
        &held(real_modes, &back),
        bound,
        &what,
    );

    let mut exact = vec![Complex64::ZERO; coordinates.len()];
    let mut gradient = real_parts(&poison::<T>(coordinates.len()));
    for (vector, Entry { row, column, number, slopes }) in
        (0..2).flat_map(|vector| entries.iter().map(move |entry| (vector, entry)))
    {
        let term =
            values.exact[vector * size[0] + row].conj() * number * image.exact[vector * size[1] + column];
        exact[row % count * dimensions..]
            .iter_mut()
            .zip(slopes)
            .for_each(|(sum, slope)| *sum -= slope * term.im);
    }
    let output = (&mut gradient).into();
    match (&image.real, &values.real) {
        (Some(modes), Some(values)) => plan.point_gradient_mixed(modes.into(), values.into(), output),
        (Some(modes), None) => plan.point_gradient_mixed(modes.into(), (&values.complex).into(), output),
        (None, Some(values)) => plan.point_gradient_mixed((&image.complex).into(), values.into(), output),
        (None, None) => plan.point_gradient(&image.complex, &values.complex, output),
    }
    .expect(&what);
    assert_close(&promoted(&gradient), &exact, 10.0 * TOLERANCE, &format!("the gradient of {what}"));

    let weigh = |values: &[Complex64]| -> Vec<_> {
        values
            .iter()
            .zip(positive_weights::<f64>(count).iter().cycle())
            .map(|(value, weight)| value * weight)
            .collect()
    };
    let normal =
        |modes: &[Complex64]| product(&entries, size, true, &weigh(&product(&entries, size, false, modes)));
    let mut found = poison(image.complex.len());
    model(&settings).normal_operator().expect(&what).apply(&image.complex, &mut found).unwrap();
    assert_close(&found, &normal(&image.exact), bound, &format!("the normal operator of {what}"));

    // The solution of a well damped problem meets its dense equations.
    let damping = count as f64;
    let mut solver = model(&settings).solver(Stop::default()).expect(&what);
    let report =
        solver.solve_problem(Problem::values(&values.complex).damping(damping), &mut found).expect(&what);
    let left: Vec<_> = normal(&widen(&found))
        .iter()
        .zip(widen(&found))
        .map(|(product, own)| product + damping * own)
        .collect();
    assert!(report.converged, "{what}");
    assert_close(
        &left,
        &product(&entries, size, true, &weigh(&values.exact)),
        20.0 * TOLERANCE,
        &format!("the solver of {what}"),
    );
}
