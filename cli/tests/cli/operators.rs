//! `type3`, `invert`, and `type1` with density weights and maps.

use rustnufft::{Complex64, DensityCompensation, Device, Points};
use rustnufft_oracle::{DirectSum, relative_error, type3_at};

use crate::folder::{Folder, noise, npy, plain};

const TYPE3: &str = "type3 --points p.npy --values c.npy --targets s.npy -o f.npy";
const INVERT: &str = "invert --points p.npy --values c.npy --modes 5x4 -o f.npy";

/// Writes a (count, 2) file, and returns its axes.
fn write_cloud(folder: &Folder, name: &str, count: usize) -> Vec<Vec<f64>> {
    let flat = noise(2 * count, count as u64);
    folder.write(name, &npy(&[count, 2], &flat, plain("<f4")));
    (0..2).map(|axis| flat[axis..].iter().step_by(2).map(|z| z.re).collect()).collect()
}

#[test]
fn type3_equals_the_direct_sum() {
    let folder = Folder::new();
    let (sources, targets) = (write_cloud(&folder, "p.npy", 300), write_cloud(&folder, "s.npy", 410));
    let values = noise(600, 2);
    for (options, sign, dtype, tolerance) in
        [("", 1, "<c8", 1e-6), ("--sign -1 --tol 1e-12", -1, "<c16", 1e-12)]
    {
        folder.write("c.npy", &npy(&[2, 300], &values, plain(dtype)));
        let text = folder.succeeds(&format!("{TYPE3} {options} --check --png f.png"));
        assert!(text.contains("error against") && !text.contains("(over)"), "{text}");
        let exact = |index: usize| {
            let target = [targets[0][index % 410], targets[1][index % 410]];
            type3_at(&sources, &values[index / 410 * 300..][..300], &target, sign)
        };
        let (shape, _, found) = folder.array("f.npy");
        assert_eq!(shape, [2, 410]);
        assert!(relative_error(&found, &(0..820).map(exact).collect::<Vec<_>>()) <= tolerance);
        assert!(folder.picture("f.png").0 > 100);
    }
    folder.write("s.npy", &npy(&[7, 3], &noise(21, 1), plain("<f8")));
    folder.fails(TYPE3, &["s.npy", "(K, 2)"]);
    folder.write("s.npy", &npy(&[1, 2], &[Complex64::from(f64::NAN); 2], plain("<f8")));
    folder.fails(TYPE3, &["s.npy", "target 0"]);
}

#[test]
fn invert_recovers_the_modes() {
    let folder = Folder::new();
    let axes = write_cloud(&folder, "p.npy", 300);
    let modes = noise(40, 1);
    let maps = noise(60, 2);
    folder.write("q.npy", &npy(&[3, 5, 4], &maps, plain("<c8")));
    folder.write("w.npy", &npy(&[300], &[Complex64::from(2.0); 300], plain("<f4")));
    let ones = [Complex64::ONE; 20];
    for (options, maps, shape, sum) in [
        ("--density", &ones[..], &[2, 300][..], DirectSum::new(&axes, &[5, 4], 1)),
        (
            "--maps q.npy --weights w.npy --sign +1 --order fft",
            &maps,
            &[2, 3, 300],
            DirectSum::new(&axes, &[5, 4], -1).fft_order(true),
        ),
    ] {
        let scan = |index: usize| {
            let image = &modes[index / (maps.len() / 20) * 20..][..20];
            let map = &maps[index * 20 % maps.len()..];
            sum.type2(&image.iter().zip(map).map(|(a, b)| a * b).collect::<Vec<_>>())
        };
        let values: Vec<_> = (0..maps.len() / 10).flat_map(scan).collect();
        folder.write("c.npy", &npy(shape, &values, plain("<c16")));
        let text = folder.succeeds(&format!("{INVERT} --tol 1e-10 --png f.png {options}"));
        let (shape, _, found) = folder.array("f.npy");
        assert!(shape == [2, 5, 4] && relative_error(&found, &modes) < 1e-7, "{options}: {text}");
        assert!(text.contains("\nconverged"), "{text}");
    }
    assert!(
        folder.succeeds(&format!("{INVERT} --max-iterations 1 --quiet")).contains("warning: not converged")
    );

    folder.fails(&format!("{INVERT} --density --weights w.npy"), &["--density", "--weights"]);
    folder.fails(&format!("{INVERT} --damping -1"), &["damping"]);
    folder.fails(&format!("{INVERT} --maps w.npy"), &["w.npy", "(5, 4)"]);
    folder.write("q.npy", &npy(&[2, 5, 4], &maps[..40], plain("<c8")));
    folder.fails(&format!("{INVERT} --maps q.npy"), &["q.npy", "coils is 2", "is 3"]);
    let mut spoiled = maps.clone();
    spoiled[33].im = f64::NAN;
    folder.write("q.npy", &npy(&[3, 5, 4], &spoiled, plain("<c8")));
    folder.fails(&format!("{INVERT} --maps q.npy"), &["q.npy", "NaN or infinity at (1, 3, 1)"]);
    folder.write("w.npy", &npy(&[300], &[Complex64::from(-2.0); 300], plain("<f4")));
    folder.fails(&format!("{INVERT} --weights w.npy"), &["w.npy", "weight 0"]);
}

#[test]
fn type1_weighs_by_density_and_sums_over_the_maps_of_each_slice() {
    let folder = Folder::new();
    let axes = write_cloud(&folder, "p.npy", 300);
    let maps = noise(120, 1);
    let values = noise(1800, 2);
    folder.write("q.npy", &npy(&[2, 3, 5, 4], &maps, plain("<c16")));
    let sum = DirectSum::new(&axes, &[5, 4], 1);
    let mut weights = [0.0f64; 300];
    let density = DensityCompensation::new(&[5, 4]).device(&Device::cpu());
    density.compute(Points::from_axes(&axes), &mut weights).unwrap();
    let line =
        "type1 --points p.npy --values c.npy --modes 5x4x1 --density --maps q.npy --device cpu -o f.npy";
    for dtype in ["<c16", "<f8"] {
        folder.write("c.npy", &npy(&[2, 3, 300], &values, plain(dtype)));
        let mut exact = [Complex64::ZERO; 40];
        for (index, (coil, map)) in values.chunks(300).zip(maps.chunks(20)).enumerate() {
            let stored = coil.iter().map(|&z| if dtype == "<f8" { z.re.into() } else { z });
            let image = sum.type1(&stored.zip(weights).map(|(z, weight)| z * weight).collect::<Vec<_>>());
            (0..20).for_each(|k| exact[index / 3 * 20 + k] += image[k] * map[k].conj());
        }
        let text = folder.succeeds(&format!("{line} --check"));
        let (shape, _, found) = folder.array("f.npy");
        assert!(
            shape == [2, 5, 4] && relative_error(&found, &exact) <= 1e-6 && !text.contains("(over)"),
            "{text}"
        );
    }
    folder.refuses(&format!("{line} --memory-limit 1e6"), &["--density", "--memory-limit"]);
}
