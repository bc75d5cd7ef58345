//! No input is narrowed by more than the tolerance allows.

use rustnufft::Complex64;
use rustnufft_oracle::{DirectSum, relative_error};

use crate::folder::{Folder, header, noise, npy, plain};

const TYPE1: &str = "type1 --points p.npy --values c.npy --modes 40 -o f.npy";
const TYPE3: &str = "type3 --values c.npy -o f.npy --check";
const EPOCH: i64 = 1_700_000_000_123_456_789;

fn integers(numbers: &[i64]) -> Vec<u8> {
    let dictionary = format!("{{'descr': '<i8', 'fortran_order': False, 'shape': ({},)}}", numbers.len());
    header(&dictionary, 1).into_iter().chain(numbers.iter().flat_map(|x| x.to_le_bytes())).collect()
}

fn scaled(numbers: &[Complex64], factor: f64) -> Vec<Complex64> {
    numbers.iter().map(|z| z * factor).collect()
}

/// With 300 points in 1D as `p.npy`, and `complex64` values as `c.npy`.
fn folder_in_1d() -> (Folder, Vec<Vec<f64>>, Vec<Complex64>) {
    let folder = Folder::new();
    let points = noise(300, 1);
    let values = noise(300, 2);
    folder.write("p.npy", &npy(&[300], &points, plain("<f8")));
    folder.write("c.npy", &npy(&[300], &values, plain("<c8")));
    (folder, vec![points.iter().map(|z| z.re).collect()], values)
}

#[test]
fn integer_times_past_2_to_the_53_are_refused_or_met() {
    let folder = Folder::new();
    let values = noise(200, 2);
    let times: Vec<_> = (0..200).map(|j| EPOCH + 1000 * j + j * j % 97).collect();
    folder.write("t.npy", &integers(&times));
    folder.write("c.npy", &npy(&[200], &values, plain("<c16")));
    // Powers of two, by which an integer is multiplied and reduced without error.
    let frequencies = |shift: i32| (0..200).map(move |k| 2f64.powi(-shift - k % 4));
    let write_targets = |shift| {
        folder.write(
            "s.npy",
            &npy(&[200], &frequencies(shift).map(Complex64::from).collect::<Vec<_>>(), plain("<f8")),
        )
    };
    write_targets(7);
    for line in [
        format!("{TYPE3} --points t.npy --targets s.npy"),
        format!("{TYPE3} --points s.npy --targets t.npy"),
        "type1 --points t.npy --values c.npy --modes 8 -o f.npy".into(),
        "type2 --points t.npy --values c.npy -o f.npy".into(),
        "invert --points t.npy --values c.npy --modes 8 -o f.npy".into(),
        "compare --points t.npy --values c.npy --modes 8".into(),
        "bench --points t.npy --modes 8".into(),
    ] {
        folder.fails(&format!("{line} --tol 1e-9"), &["t.npy", "subtract an epoch"]);
    }

    write_targets(20);
    let text = folder.succeeds(&format!("{TYPE3} --points t.npy --targets s.npy --tol 1e-3"));
    let sum = |s: f64| {
        let terms = times.iter().zip(&values).map(|(t, c)| {
            c * Complex64::cis(s * (t % (1 << 20)) as f64) * Complex64::cis(s * (t - t % (1 << 20)) as f64)
        });
        terms.sum::<Complex64>()
    };
    let error = relative_error(&folder.array("f.npy").2, &frequencies(20).map(sum).collect::<Vec<_>>());
    assert!(error <= 1e-3 && text.ends_with(&format!(": {error:.1e}\n")), "{error:e}\n{text}");
}

#[test]
fn the_tolerances_of_single_precision_itself_are_met() {
    let (folder, axes, values) = folder_in_1d();
    let sum = DirectSum::new(&axes, &[40], 1);
    folder.write("m.npy", &npy(&[40], &values[..40], plain("<c8")));
    let targets: Vec<_> = (-20..20).map(|k| f64::from(k).into()).collect();
    folder.write("s.npy", &npy(&[40], &targets, plain("<f4")));
    for tolerance in [5e-7, 1.19e-7, 6e-8] {
        for (line, exact) in [
            (TYPE1, sum.type1(&values)),
            ("type2 --points p.npy --values m.npy -o f.npy", sum.type2(&values[..40])),
            ("type3 --points p.npy --values c.npy --targets s.npy -o f.npy", sum.type1(&values)),
        ] {
            folder.succeeds(&format!("{line} --tol {tolerance}"));
            let (_, size, found) = folder.array("f.npy");
            assert!(size == 8 && relative_error(&found, &exact) <= tolerance, "{line} at {tolerance}");
        }
        for command in ["invert -o f.npy", "compare"] {
            let text = folder
                .succeeds(&format!("{command} --points p.npy --values c.npy --modes 9 --tol {tolerance}"));
            assert!(
                text.contains("f32 via f64") && !text.contains("(over)") && !text.contains("warning"),
                "{text}"
            );
        }
    }
    folder.fails(&format!("{TYPE1} --tol 1e-8"), &["6e-8", "complex128"]);
}

#[test]
fn weights_and_values_outside_the_range_of_f32_keep_their_digits() {
    let (folder, axes, values) = folder_in_1d();
    let weights = noise(300, 3);
    let weighted: Vec<_> = values.iter().zip(&weights).map(|(value, weight)| value * weight.re).collect();
    let exact = DirectSum::new(&axes, &[40], 1).type1(&weighted);
    let write = |value_power: i32, weight_power: i32| {
        folder.write("c.npy", &npy(&[300], &scaled(&values, 2f64.powi(value_power)), plain("<c8")));
        folder.write("w.npy", &npy(&[300], &scaled(&weights, 2f64.powi(weight_power)), plain("<f8")));
    };
    let line = format!("{TYPE1} --weights w.npy --check");
    for (value_power, weight_power) in [(100, -145), (-100, 145), (-60, -60)] {
        write(value_power, weight_power);
        assert!(!folder.succeeds(&line).contains("(over)"));
        let found = scaled(&folder.array("f.npy").2, 2f64.powi(-value_power - weight_power));
        assert!(relative_error(&found, &exact) <= 1e-6, "{value_power}, {weight_power}");
    }
    for weight_power in [-145, 145] {
        write(0, weight_power);
        folder.fails(&line, &["range of complex64"]);
    }
}

#[test]
fn maps_outside_the_range_of_f32_keep_their_digits() {
    let (folder, axes, _) = folder_in_1d();
    let (modes, maps) = (noise(6, 3), noise(6, 4));
    let seen: Vec<_> = modes.iter().zip(&maps).map(|(mode, map)| mode * map).collect();
    let values = DirectSum::new(&axes, &[6], 1).type2(&seen);
    folder.write("c.npy", &npy(&[1, 300], &scaled(&values, 1e-25), plain("<c8")));
    folder.write("q.npy", &npy(&[1, 6], &scaled(&maps, 1e-44), plain("<c16")));
    folder.succeeds("invert --points p.npy --values c.npy --maps q.npy --modes 6 --residual 1e-8 -o f.npy");
    assert!(relative_error(&folder.array("f.npy").2, &scaled(&modes, 1e19)) < 1e-5);
}

#[test]
fn a_damping_outside_the_range_of_f32_keeps_its_digits() {
    let (folder, axes, values) = folder_in_1d();
    folder.write("c.npy", &npy(&[300], &scaled(&values, 2f64.powi(40)), plain("<c8")));
    folder.succeeds("invert --points p.npy --values c.npy --modes 6 --damping 1e40 -o f.npy");
    // The damping is then the whole operator.
    let exact = scaled(&DirectSum::new(&axes, &[6], 1).type1(&values), 2f64.powi(40) / 1e40);
    assert!(relative_error(&folder.array("f.npy").2, &exact) <= 1e-6);
}
