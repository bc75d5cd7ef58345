//! Wide-field imaging.

use std::f64::consts::TAU;

use rustnufft::{Device, Error, WideField, WideFieldBuilder};

use super::*;

in_both_precisions!(
    fields_meet_the_tolerance_and_are_adjoint,
    a_source_at_the_phase_centre_meets_the_tolerance,
    a_source_in_a_corner_meets_the_tolerance,
    a_clump_meets_the_tolerance_over_draws,
    channels_weights_flags_and_batches,
    a_cube_and_planes_take_polarisations_with_their_own_weights,
    crowded_baselines_do_not_add_up_rounding,
    the_bits_ignore_the_threads,
    empty_planes_cost_nothing,
    a_facet_needs_few_planes_at_any_offset,
    a_facet_whose_middle_is_beyond_the_horizon,
    bad_input_is_refused,
);

/// The fewest outputs of type 1 that a relative error is taken over.
const FEWEST_PIXELS: usize = 32;

#[derive(Clone, Debug)]
struct Sky {
    shape: [usize; 2],
    pixel: [f64; 2],
    center: [f64; 2],
    divides: bool,
}

impl Sky {
    fn new(shape: [usize; 2], width: f64) -> Self {
        Self { shape, pixel: shape.map(|pixels| width / pixels as f64), center: [0.0; 2], divides: false }
    }

    fn pixels(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    fn builder<'a, T: Float>(&self, tolerance: f64) -> WideFieldBuilder<'a, T> {
        let builder = WideField::builder(self.shape, self.pixel).tolerance(tolerance).device(&device());
        builder.center(self.center).divide_by_n(self.divides)
    }

    /// `u` and `v` reach `turns` of a turn for each pixel, and `w` lies between these bounds.
    fn baselines(&self, rows: usize, turns: f64, [low, high]: [f64; 2]) -> Vec<f64> {
        let mut random = random_stream(rows as u64);
        let row = |_| {
            let [u, v] = self.pixel.map(|pixel| turns * (2.0 * random.f64() - 1.0) / pixel);
            [u, v, low + (high - low) * random.f64()]
        };
        (0..rows).flat_map(row).collect()
    }

    /// One entry of type 1's matrix.
    fn wave(&self, pixel: usize, uvw: &[f64]) -> Complex64 {
        let steps = [pixel / self.shape[1], pixel % self.shape[1]];
        let [l, m] = [0, 1]
            .map(|at| self.center[at] + (steps[at] as f64 - (self.shape[at] / 2) as f64) * self.pixel[at]);
        let n = (1.0 - l * l - m * m).sqrt();
        let turns = uvw[0] * l + uvw[1] * m - uvw[2] * (l * l + m * m) / (1.0 + n);
        match n > 0.0 {
            true => Complex64::cis(TAU * turns.fract()) / if self.divides { n } else { 1.0 },
            false => Complex64::ZERO,
        }
    }

    fn type1(&self, uvw: &[f64], values: &[Complex64]) -> Vec<Complex64> {
        let sum = |pixel| {
            uvw.chunks(3).zip(values).map(|(uvw, value)| (self.wave(pixel, uvw) * value).re).sum::<f64>()
        };
        (0..self.pixels()).map(|pixel| sum(pixel).into()).collect()
    }

    fn type2<T: Float>(&self, uvw: &[f64], image: &[T]) -> Vec<Complex64> {
        let sum =
            |uvw| (0..).zip(image).map(|(pixel, &value)| self.wave(pixel, uvw).conj() * value.into()).sum();
        uvw.chunks(3).map(sum).collect()
    }

    fn check<T: Float>(&self, builder: WideFieldBuilder<T>, uvw: &[f64], tolerance: f64) -> WideField<T> {
        let mut field = builder.build(uvw).unwrap();
        // The exact value of one pixel is a single normal number, which now and then all but cancels while its error
        // does not. So a tiny image is judged over a batch of draws.
        let draws = FEWEST_PIXELS.div_ceil(self.pixels());
        let values = noise::<T>(draws * uvw.len() / 3, 1);
        let image = real_noise::<T>(draws * self.pixels());
        let dirty = imaged(&mut field, &values, image.len());
        let predicted = predicted(&mut field, &image, values.len());
        let exact: Vec<_> =
            widen(&values).chunks(uvw.len() / 3).flat_map(|one| self.type1(uvw, one)).collect();
        assert_close(&dirty, &exact, tolerance, &format!("type 1, {self:?}, {field:?}"));
        let exact: Vec<_> = image.chunks(self.pixels()).flat_map(|one| self.type2(uvw, one)).collect();
        assert_close(&predicted, &exact, tolerance, &format!("type 2, {self:?}, {field:?}"));
        // The image is real, so only the real parts of the inner products agree.
        let dot = |a: &[Complex<T>], b: &[Complex<T>]| {
            widen(a).iter().zip(widen(b)).map(|(a, b)| (a.conj() * b).re).sum::<f64>()
        };
        let gap = dot(&values, &predicted) - dot(&dirty, &complex(&image));
        assert!(
            gap.abs() <= tolerance * (dot(&values, &values) * dot(&predicted, &predicted)).sqrt(),
            "{self:?}"
        );
        field
    }
}

fn real_noise<T: Float>(len: usize) -> Vec<T> {
    noise::<T>(len, 2).iter().map(|z| z.re).collect()
}

fn complex<T: Float>(reals: &[T]) -> Vec<Complex<T>> {
    reals.iter().map(|&re| Complex::new(re, T::default())).collect()
}

fn imaged<T: Float>(field: &mut WideField<T>, values: &[Complex<T>], len: usize) -> Vec<Complex<T>> {
    let mut image = vec![T::narrow(f64::NAN); len];
    field.type1(values, &mut image).unwrap();
    complex(&image)
}

fn predicted<T: Float>(field: &mut WideField<T>, image: &[T], len: usize) -> Vec<Complex<T>> {
    let mut values = poison(len);
    field.type2(image, &mut values).unwrap();
    values
}

fn fields_meet_the_tolerance_and_are_adjoint<T: Float>() {
    let shifted =
        Sky { center: [0.2, -0.35], pixel: [-0.01, 0.02], divides: true, ..Sky::new([13, 20], 0.0) };
    let cases = [
        (shifted, 0.5, [-5.0, 5.0]),
        (Sky::new([16, 11], 0.5), 2.3, [0.0, 0.0]),
        (Sky::new([40, 33], 0.5), 0.5, [-60.0, 60.0]),
        (Sky::new([24, 64], 0.25), 0.1, [-400.0, -300.0]),
        (Sky::new([31, 32], 0.01), 0.5, [-20.0, 20.0]),
        (Sky { center: [0.0, 0.3], ..Sky::new([8, 17], 0.4) }, 1.7, [3.0, 3.0]),
        (Sky { divides: true, ..Sky::new([25, 27], 2.1) }, 0.5, [-4.0, 4.0]),
        (Sky::new([1, 60], 0.5), 0.5, [-30.0, 30.0]),
        (Sky::new([61, 1], 0.5), 0.5, [-30.0, 30.0]),
        (Sky { center: [0.5, 0.1], ..Sky::new([1, 1], 0.1) }, 0.5, [-30.0, 30.0]),
    ];
    for (index, (sky, turns, w)) in cases.into_iter().take(scaled(10, 2)).enumerate() {
        let uvw = sky.baselines(scaled(300, 100), turns, w);
        for tolerance in [T::TIGHTEST.max(1e-12), 1e-2, 1e-5].into_iter().take(scaled(3, 1)) {
            let field = sky.check(sky.builder::<T>(tolerance).deterministic(index == 1), &uvw, tolerance);
            assert!(w != [0.0; 2] || field.info().method.starts_with("one plane"), "{field:?}");
        }
    }
}

/// It lies at the edge of the band along `w`, and a coplanar array gives every visibility the same offset there.
fn a_source_at_the_phase_centre_meets_the_tolerance<T: Float>() {
    let sky = Sky::new([16, 16], 0.5);
    let mut image = vec![T::default(); 256];
    let mut uvw = sky.baselines(200, 0.5, [0.0; 2]);
    (image[8 * 16 + 8], uvw[2]) = (T::narrow(1.0), 10.0);
    for tolerance in [1e-3, 1e-1, 1e-2, 1e-4, 1e-5, 1e-6].into_iter().take(scaled(6, 1)) {
        let found = predicted(&mut sky.builder::<T>(tolerance).build(&uvw).unwrap(), &image, 200);
        assert_close(&found, &[Complex64::ONE; 200], tolerance, "a central source");
    }
}

/// It lies at the edge of all three bands. Its own visibilities are a tone, and are imaged too.
fn a_source_in_a_corner_meets_the_tolerance<T: Float>() {
    for &(sky, rows) in scaled(&[([64, 60], 300), ([24, 32], 3000)][..], &[([16, 16], 100)]) {
        let sky = Sky::new(sky, 0.3);
        let uvw = sky.baselines(rows, 0.5, [-60.0, 60.0]);
        let mut image = vec![T::default(); sky.pixels()];
        image[0] = T::narrow(1.0);
        let exact: Vec<_> = uvw.chunks(3).map(|uvw| sky.wave(0, uvw).conj()).collect();
        let dirty = sky.type1(&uvw, &widen(&narrow::<T>(&exact)));
        for tolerance in T::tolerances().into_iter().take(12).rev().step_by(scaled(1, 12)) {
            let mut field = sky.builder::<T>(tolerance).build(&uvw).unwrap();
            let what = format!("a source in a corner, {field:?}");
            assert_close(&predicted(&mut field, &image, rows), &exact, tolerance, &what);
            assert_close(&imaged(&mut field, &narrow(&exact), image.len()), &dirty, tolerance, &what);
        }
    }
}

/// Without the tilt taken out, the last would need over a thousand planes.
fn a_facet_needs_few_planes_at_any_offset<T: Float>() {
    for center in [[0.17, 0.0], [0.0, -0.4], [-0.5, 0.6]].into_iter().rev().take(scaled(3, 1)) {
        let sky = Sky { center, pixel: [2e-4, -3e-4], divides: true, ..Sky::new([40, 27], 0.0) };
        let uvw = sky.baselines(scaled(2000, 300), 0.5, [-5e4, 5e4]);
        for tolerance in [1e-4, T::TIGHTEST.max(1e-9)].into_iter().take(scaled(2, 1)) {
            let method = sky.check(sky.builder::<T>(tolerance), &uvw, tolerance).info().method;
            let planes: usize = method.split(' ').find_map(|word| word.parse().ok()).unwrap();
            assert!(planes <= 20, "{center:?}: {method}");
        }
    }
}

fn a_facet_whose_middle_is_beyond_the_horizon<T: Float>() {
    let sky = Sky { center: [0.75, 0.75], ..Sky::new([32, 32], 0.5) };
    sky.check(sky.builder::<T>(1e-5), &sky.baselines(scaled(300, 100), 0.5, [-4.0, 4.0]), 1e-5);
}

/// Its visibilities are nearly equal, so one draw's exact sum can be small by chance.
fn a_clump_meets_the_tolerance_over_draws<T: Float>() {
    let sky = Sky::new([14, 18], 0.4);
    let rows = 20;
    let draws = scaled(32, 8);
    let offsets = sky.baselines(rows, 1e-4, [-1e-3, 1e-3]);
    let places = sky.baselines(7, 0.5, [-40.0, 40.0]);
    let values = noise::<T>(draws * rows, 1);
    let images = real_noise::<T>(draws * sky.pixels());
    for place in [0.0; 3].chunks(3).chain(places.chunks(3)).take(scaled(8, 2)) {
        let uvw: Vec<_> = offsets.iter().zip(place.iter().cycle()).map(|(offset, at)| at + offset).collect();
        let dirty: Vec<_> = widen(&values).chunks(rows).flat_map(|one| sky.type1(&uvw, one)).collect();
        let model: Vec<_> = images.chunks(sky.pixels()).flat_map(|one| sky.type2(&uvw, one)).collect();
        for tolerance in [1e-3, 1e-1, 1e-2, 1e-4, 1e-5].into_iter().take(scaled(5, 1)) {
            let mut field = sky.builder::<T>(tolerance).build(&uvw).unwrap();
            let context = format!("a clump at {place:?}, {field:?}");
            assert_close(&imaged(&mut field, &values, images.len()), &dirty, tolerance, &context);
            assert_close(&predicted(&mut field, &images, values.len()), &model, tolerance, &context);
        }
    }
}

fn channels_weights_flags_and_batches<T: Float>() {
    let sky = Sky::new([9, 12], 2.0);
    let hertz = [1.5e8, 2.9e8, 2.2e8];
    let tolerance = 1e-3;
    let mut metres = sky.baselines(40, 0.5, [-0.5, 0.5]);
    let in_channels =
        |row: &[f64]| hertz.map(|hertz| [0, 1, 2].map(|axis| row[axis] * hertz / 299_792_458.0));
    let uvw: Vec<f64> = metres.chunks(3).flat_map(in_channels).flatten().collect();
    let flags: Vec<_> = (0..120).map(|index| index % 7 == 1 || index / 3 == 5).collect();
    let mut weights = positive_weights::<T>(120);
    let mut values = noise::<T>(240, 1);
    let factors: Vec<f64> =
        (0..120).map(|index| if flags[index] { 0.0 } else { weights[index].into() }).collect();
    let weighted =
        |values: &[Complex64]| values.iter().zip(&factors).map(|(z, factor)| z * factor).collect::<Vec<_>>();
    let mut images = real_noise::<T>(2 * sky.pixels());
    let dirty: Vec<_> = widen(&values).chunks(120).flat_map(|one| sky.type1(&uvw, &weighted(one))).collect();
    let model: Vec<_> = images.chunks(sky.pixels()).flat_map(|one| weighted(&sky.type2(&uvw, one))).collect();

    // None of these may count: flagged, of no weight, and beyond the horizon.
    let nan = T::narrow(f64::NAN);
    (metres[16], weights[8], values[1].re, values[120].im, images[0]) = (f64::NAN, nan, nan, nan, nan);
    let (metres, weights) = (device().upload(&metres).unwrap(), device().upload(&weights).unwrap());
    let builder = sky.builder::<T>(tolerance).frequencies(&hertz).weights(&weights).flags(&flags);
    let mut field = builder.build(&metres).unwrap();
    assert_close(&imaged(&mut field, &values, images.len()), &dirty, tolerance, "type 1");
    let mut found = device().upload(&poison::<T>(240)).unwrap();
    field.type2(&device().upload(&images).unwrap(), &mut found).unwrap();
    assert_close(&found.to_vec().unwrap(), &model, tolerance, "type 2");
    assert_eq!((found.to_vec().unwrap()[15], field.info().points), (Complex::default(), 120));

    for rows in [0, 2] {
        let mut field =
            sky.builder::<T>(tolerance).flags(&[true; 2][..rows]).build(&uvw[..3 * rows]).unwrap();
        assert_eq!(widen(&imaged(&mut field, &poison(rows), 108)), [Complex64::ZERO; 108]);
        assert_eq!(widen(&predicted(&mut field, &images[..108], rows)), vec![Complex64::ZERO; rows]);
    }
}

/// Many visibilities on few planes make a cube, and one stray baseline makes planes.
fn a_cube_and_planes_take_polarisations_with_their_own_weights<T: Float>() {
    let sky = Sky { center: [0.1, -0.2], ..Sky::new([10, 13], 0.2) };
    let rows = scaled(3000, 400);
    let tight = T::TIGHTEST.max(1e-10);
    let cases =
        [(20.0, 0.0, 1e-4), (20.0, 3e4, 1e-4), (0.0, 0.0, 1e-4), (60.0, 0.0, tight), (60.0, 3e4, tight)];
    for (w, stray, tolerance) in cases.into_iter().take(scaled(5, 3)) {
        let mut uvw = sky.baselines(rows, 0.5, [-w, w]);
        let mut values = noise::<T>(4 * rows, 1);
        uvw[2] = stray;
        let weights = positive_weights::<T>(2 * rows + 1)[1..].to_vec();
        let image = noise::<T>(sky.pixels(), 2);
        let flags: Vec<_> = (0..rows).map(|row| row % 9 == 4).collect();
        let waves: Vec<Vec<_>> = (0..sky.pixels())
            .map(|pixel| {
                uvw.chunks(3)
                    .zip(&flags)
                    .map(|(uvw, &flag)| sky.wave(pixel, uvw) * f64::from(!flag))
                    .collect()
            })
            .collect();
        let weighted: Vec<_> =
            widen(&values).iter().zip(weights.iter().cycle()).map(|(z, &w)| z * w.into()).collect();
        let sums = |one| waves.iter().map(move |wave| wave.iter().zip(one).map(|(a, b)| a * b).sum());
        let dirty: Vec<Complex64> = weighted.chunks(rows).flat_map(sums).collect();
        let sum =
            |row: usize| waves.iter().zip(widen(&image)).map(|(wave, pixel)| wave[row].conj() * pixel).sum();
        let model: Vec<_> = (0..rows).map(sum).collect();

        let nan = T::narrow(f64::NAN);
        (uvw[3 * 4], uvw[3 * 13 + 2], values[4].re, values[2 * rows + 63].im) = (f64::NAN, 1e300, nan, nan);
        let mut field = sky.builder::<T>(tolerance).flags(&flags).build(&uvw).unwrap();
        let what = format!("{field:?}");
        let mut found = poison::<T>(dirty.len());
        let mut real = vec![nan; dirty.len()];
        field.type1_with(&values, Some((&weights).into()), &mut found).unwrap();
        assert_close(&found, &dirty, tolerance, &what);
        field.type1_with(&values, Some((&device().upload(&weights).unwrap()).into()), &mut real).unwrap();
        assert_close(&complex(&real), &Vec::from_iter(dirty.iter().map(|z| z.re.into())), tolerance, &what);
        assert_refused!(
            field.type1_with(&values, Some(weights[1..].into()), &mut real),
            Error::LengthMismatch { .. }
        );
        let mut found = poison(rows);
        field.type2_complex(&image, &mut found).unwrap();
        assert_close(&found, &model, tolerance, &what);
        assert!(w == 0.0 || what.contains("cube") == (stray == 0.0), "{what}");
    }
}

/// Equal terms are the worst case for a running sum.
fn crowded_baselines_do_not_add_up_rounding<T: Float>() {
    let sky = Sky::new([12, 12], 0.5);
    let repeats = scaled(50_000, 500);
    // On a cube, and on planes.
    for w in [-5.0, -5e3] {
        let uvw = [3.3, -7.1, 2.0, -1.2, 0.4, w];
        let mut field = sky.builder::<T>(1e-5).build(&uvw.repeat(repeats)).unwrap();
        let found = imaged(&mut field, &narrow(&vec![Complex64::ONE; 2 * repeats]), 144);
        assert_close(&found, &sky.type1(&uvw, &[(repeats as f64).into(); 2]), 1e-5, &format!("{field:?}"));
    }
}

fn the_bits_ignore_the_threads<T: Float>() {
    let sky = Sky::new([150, 130], 0.3);
    let mut uvw = sky.baselines(scaled(140_000, 1000), 0.4, [-90.0, 90.0]);
    let count = scaled(140_000, 1000);
    // On a cube, and on planes.
    for stray in [0.0, 2e4] {
        uvw[2] = stray;
        let [one, many] = [1, 5].map(|threads| {
            let builder = sky.builder::<T>(1e-5).device(&Device::cpu_with_threads(threads).unwrap());
            let mut field = builder.build(&uvw).unwrap();
            let dirty = imaged(&mut field, &noise(count, 1), sky.pixels());
            [dirty, predicted(&mut field, &real_noise(sky.pixels()), count)].concat()
        });
        assert_same_bits(&many, &one, "five threads");
    }
}

fn empty_planes_cost_nothing<T: Float>() {
    let sky = Sky::new([12, 12], 0.5);
    let mut uvw = sky.baselines(100, 0.5, [-1.0, 1.0]);
    uvw[2] = 1e5;
    let info = sky.check(sky.builder::<T>(1e-2), &uvw, 1e-2).info();
    assert!(info.method.split(' ').next().unwrap().parse::<usize>().unwrap() < 20, "{info}");
}

fn bad_input_is_refused<T: Float>() {
    let sky = Sky::new([40, 40], 0.5);
    let uvw = sky.baselines(10, 0.5, [-9.0, 9.0]);
    let good = || sky.builder::<T>(1e-3);
    let with = |index: usize, value: f64| [&uvw[..index], &[value], &uvw[index + 1..]].concat();
    for sky in [
        Sky { shape: [0, 4], ..sky.clone() },
        Sky { pixel: [0.01, 0.0], ..sky.clone() },
        Sky { pixel: [f64::NAN, 0.01], ..sky.clone() },
        Sky { center: [1.1, 1.1], ..sky.clone() },
        Sky { center: [f64::NAN, 0.0], ..sky.clone() },
    ] {
        assert_refused!(sky.builder::<T>(1e-3).build(&uvw), Error::InvalidArgument { .. });
    }
    for hertz in [&[][..], &[1e9, 0.0], &[f64::INFINITY]] {
        assert_refused!(good().frequencies(hertz).build(&uvw), Error::InvalidArgument { .. });
    }
    let channels = good().frequencies(&[1e8, 2e8]);
    assert_refused!(channels.build(&with(13, f64::NAN)), Error::NonFinitePoint { index: 4, axis: 1, .. });
    assert_refused!(good().build(&with(5, f64::INFINITY)), Error::NonFinitePoint { index: 1, axis: 2, .. });
    assert_refused!(good().build(&with(0, 1e300)), Error::InvalidArgument { name: "reach of uvw", .. });
    assert_refused!(good().build(&with(2, 1e9)), Error::TooLarge { .. });
    assert_refused!(good().build(&uvw[1..]), Error::LengthMismatch { found: 29, .. });
    assert_refused!(channels.flags(&[false; 10]).build(&uvw), Error::LengthMismatch { found: 10, .. });
    let mut weights = positive_weights::<T>(10);
    assert_refused!(good().weights(&weights[1..]).build(&uvw), Error::LengthMismatch { found: 9, .. });
    weights[3] = T::narrow(f64::NAN);
    assert_refused!(good().weights(&weights).build(&uvw), Error::InvalidWeight { index: 3, .. });

    let Err(Error::UnreachableTolerance { best, .. }) = good().tolerance(1e-17).build(&uvw) else { panic!() };
    good().tolerance(best).build(&uvw).unwrap();
    let Err(Error::MemoryLimit { needed, .. }) = good().memory_limit(1).build(&uvw) else { panic!() };
    let mut field = good().memory_limit(needed).build(&uvw).unwrap();
    assert!(field.info().bytes <= needed);
    assert_refused!(field.type1(&poison(9), &mut real_noise(1600)), Error::LengthMismatch { found: 9, .. });
    assert_refused!(field.type2(&real_noise(1600), &mut poison(20)), Error::LengthMismatch { found: 20, .. });
}
