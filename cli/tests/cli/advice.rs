//! Following what `invert` advises mends the result.

use std::f64::consts::{PI, TAU};

use rustnufft::Complex64;
use rustnufft_oracle::{DirectSum, relative_error};

use crate::folder::{Folder, noise, npy, plain};

const INVERT: &str = "invert --points p.npy --values c.npy --modes 48x48 -o f.npy --quiet";

/// A noisy radial scan of a smooth image, with too few spokes.
fn scan() -> (Folder, Vec<Complex64>) {
    let folder = Folder::new();
    let count = 16 * 64;
    let sample =
        |j: usize| Complex64::from_polar(TAU * (j % 64) as f64 / 64.0 - PI, PI * (j / 64) as f64 / 16.0);
    let axes = [|k: Complex64| k.re, |k: Complex64| k.im]
        .map(|part| (0..count).map(sample).map(part).collect::<Vec<_>>());
    let radius = |pixel: usize| ((pixel / 48) as f64 - 22.0).hypot((pixel % 48) as f64 - 27.0);
    let image: Vec<_> = (0..48 * 48).map(|pixel| (-(radius(pixel) / 12.0).powi(4)).exp().into()).collect();
    let clean = DirectSum::new(&axes, &[48, 48], 1).type2(&image);
    let values: Vec<_> = clean.iter().zip(noise(count, 1)).map(|(value, noise)| value + noise).collect();
    let flat: Vec<_> = axes.concat().into_iter().map(Complex64::from).collect();
    folder.write("p.npy", &npy(&[2, count], &flat, plain("<f8")));
    folder.write("c.npy", &npy(&[count], &values, plain("<c8")));
    (folder, image)
}

/// The last option of this name in the text, with its value.
fn advised(text: &str, option: &str) -> String {
    let (_, rest) = text.rsplit_once(option).unwrap_or_else(|| panic!("no {option} in {text}"));
    format!("{option} {}", rest.split_whitespace().next().unwrap().trim_end_matches([',', '.']))
}

#[test]
fn a_stalled_solve_is_told_to_stop_early_or_to_damp() {
    let (folder, image) = scan();
    let error = || relative_error(&folder.array("f.npy").2, &image);
    for given in ["", "--density"] {
        let text = folder.succeeds(&format!("{INVERT} {given}"));
        assert!(text.contains("noise") && text.contains("--density") == given.is_empty(), "{text}");
        let spoiled = error();
        folder.succeeds(&format!("{INVERT} {given} {}", advised(&text, "--max-iterations")));
        assert!(error() < 0.5 * spoiled, "{} against {spoiled}: {text}", error());
        assert_eq!(folder.succeeds(&format!("{INVERT} --density {}", advised(&text, "--damping"))), "");
        assert!(error() < 0.5 * spoiled, "{} against {spoiled}: {text}", error());
    }
}

#[test]
fn a_solve_that_was_cut_short_is_told_how_long_it_needs() {
    let (folder, _) = scan();
    let line = format!("{INVERT} --density --damping 0.01");
    let text = folder.succeeds(&format!("{line} --max-iterations 20"));
    assert!(text.contains("still falling") && !text.contains("--damping"), "{text}");
    assert_eq!(folder.succeeds(&format!("{line} {}", advised(&text, "--max-iterations"))), "");
}

#[test]
fn a_residual_below_the_transforms_error_is_told_what_can_be_had() {
    let (folder, _) = scan();
    let line = format!("{INVERT} --density --damping 0.1");
    let text = folder.succeeds(&format!("{line} --residual 0"));
    assert!(text.contains("lower --tol"), "{text}");
    assert_eq!(folder.succeeds(&format!("{line} {}", advised(&text, "--residual"))), "");
}
