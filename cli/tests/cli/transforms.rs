//! `type1` and `type2` on files that are fine.

use rustnufft::Complex64;
use rustnufft_oracle::{DirectSum, relative_error};

use crate::folder::{Folder, Storage, noise, npy, plain};

const TYPE1: &str = "type1 --points p.npy --values c.npy --modes 16x21 --device cpu -o f.npy";

/// Writes `p.npy`, and returns its axes.
fn write_points(folder: &Folder, shape: &[usize]) -> Vec<Vec<f64>> {
    let dimensions = shape.get(1).copied().unwrap_or(1);
    let flat = noise(shape.iter().product(), 1);
    folder.write("p.npy", &npy(shape, &flat, plain("<f8")));
    (0..dimensions).map(|axis| flat[axis..].iter().step_by(dimensions).map(|z| z.re).collect()).collect()
}

#[test]
fn both_types_equal_the_direct_sum() {
    let folder = Folder::new();
    let cases: [(&[usize], &[usize], &[usize]); 4] = [
        (&[300], &[401], &[]),
        (&[300, 1], &[400], &[1]),
        (&[300, 2], &[16, 21], &[2, 3]),
        (&[300, 3], &[7, 8, 9], &[2]),
    ];
    for (points, modes, batch) in cases {
        let axes = write_points(&folder, points);
        let shapes = [[batch, &[300]].concat(), [batch, modes].concat()];
        let sizes = modes.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        for (kind, default_sign, modes_option) in [(1, 1, format!("--modes {sizes}")), (2, -1, String::new())]
        {
            for (options, sign, dtype, size, tolerance) in [
                ("", default_sign, "<c8", 8, 1e-6),
                ("--sign +1 --order fft --tol 1e-12", 1, "<c16", 16, 1e-12),
                ("--sign -1 --order centered --threads 1", -1, "<c16", 16, 1e-6),
            ] {
                let input = noise(shapes[kind - 1].iter().product(), 2);
                folder.write("in.npy", &npy(&shapes[kind - 1], &input, plain(dtype)));
                folder.succeeds(&format!(
                    "type{kind} --points p.npy --values in.npy {modes_option} {options} -o out.npy"
                ));
                let sum =
                    DirectSum::new(&axes, modes, sign * default_sign).fft_order(options.contains("fft"));
                let vectors = input.chunks(input.len() / batch.iter().product::<usize>());
                let exact: Vec<_> =
                    vectors.flat_map(|v| if kind == 1 { sum.type1(v) } else { sum.type2(v) }).collect();
                let (shape, found_size, found) = folder.array("out.npy");
                assert_eq!((&shape, found_size), (&shapes[2 - kind], size));
                assert!(relative_error(&found, &exact) <= tolerance, "type {kind}, {sizes}, {options}");
            }
        }
    }
}

#[test]
fn every_way_to_store_the_arrays_gives_the_same_file() {
    let folder = Folder::with_inputs();
    let (points, values) = (noise(600, 1), noise(1800, 2));
    let transposed: Vec<_> = (0..600).map(|index| points[index % 300 * 2 + index / 300]).collect();
    folder.write("c.npy", &npy(&[2, 3, 300], &values, plain("<c16")));
    folder.succeeds(TYPE1);
    let first = folder.bytes("f.npy");
    for (real, complex) in [("<f8", ">c16"), (">f8", "<c16"), (">f4", ">c16")] {
        for (fortran, version) in [(false, 2), (true, 1), (true, 3)] {
            folder.write("c.npy", &npy(&[2, 3, 300], &values, Storage { dtype: complex, fortran, version }));
            for (shape, points) in [([300, 2], &points), ([2, 300], &transposed)] {
                folder.write("p.npy", &npy(&shape, points, Storage { dtype: real, fortran, version }));
                folder.succeeds(TYPE1);
                assert!(folder.bytes("f.npy") == first, "{real} {complex} {fortran} {version} {shape:?}");
            }
        }
    }
}

#[test]
fn real_values_of_any_type_give_what_complex_ones_do() {
    let folder = Folder::with_inputs();
    let bits: Vec<_> = noise(300, 2).iter().map(|z| Complex64::from(f64::from(z.re > 0.0))).collect();
    let result = |dtype| {
        folder.write("c.npy", &npy(&[300], &bits, plain(dtype)));
        folder.succeeds(TYPE1);
        folder.array("f.npy")
    };
    let (single, double) = (result("<f4"), result("<f8"));
    for (real, complex) in [(&single, result("<c8")), (&double, result("<c16"))] {
        assert!((&real.0, real.1) == (&complex.0, complex.1) && relative_error(&real.2, &complex.2) < 2e-6);
    }
    assert!(result(">f2") == single);
    assert!(["<i8", ">i4", "<u2", "|u1", "|b1"].into_iter().all(|dtype| result(dtype) == double));
}

#[test]
fn as_many_points_as_dimensions_are_read_as_rows() {
    let folder = Folder::new();
    let axes = write_points(&folder, &[2, 2]);
    let values = noise(2, 2);
    folder.write("c.npy", &npy(&[2], &values, plain("<c16")));
    folder.succeeds(TYPE1);
    assert!(
        relative_error(&folder.array("f.npy").2, &DirectSum::new(&axes, &[16, 21], 1).type1(&values)) < 1e-6
    );
}

#[test]
fn no_points_and_no_vectors() {
    let folder = Folder::with_inputs();
    folder.write("c.npy", &npy(&[0, 300], &[], plain("<c8")));
    folder.succeeds(&format!("{TYPE1} --check --png f.png"));
    assert_eq!(folder.array("f.npy"), (vec![0, 16, 21], 8, vec![]));
    folder.write("p.npy", &npy(&[0, 2], &[], plain("<f4")));
    folder.write("c.npy", &npy(&[0], &[], plain("<c8")));
    folder.succeeds(&format!("{TYPE1} --check --png f.png"));
    assert_eq!(folder.array("f.npy").2, [Complex64::ZERO; 16 * 21]);
    folder.succeeds("type2 --points p.npy --values f.npy -o c.npy --check --png c.png");
    assert_eq!(folder.array("c.npy").0, [0]);
}

#[test]
fn weights_multiply_the_values_and_the_check_counts_them() {
    let folder = Folder::with_inputs();
    let axes = write_points(&folder, &[300, 2]);
    let weights = noise(300, 3);
    let values = noise(600, 2);
    folder.write("w.npy", &npy(&[300], &weights, plain("<f4")));
    let type2 = "type2 --points p.npy --values f.npy -o back.npy";
    for command in [TYPE1, type2] {
        let text = folder.succeeds(&format!("{command} --weights w.npy --check"));
        assert!(text.contains("direct sum") && !text.contains("(over)"), "{text}");
    }
    let weighted: Vec<_> = values.iter().zip(&weights).map(|(value, weight)| value * weight.re).collect();
    let exact = DirectSum::new(&axes, &[16, 21], 1).type1(&weighted);
    assert!(relative_error(&folder.array("f.npy").2[..16 * 21], &exact) < 1e-6);
}

#[test]
fn a_picture_has_one_pixel_for_each_mode_and_is_centred_in_either_order() {
    let folder = Folder::new();
    let axes = write_points(&folder, &[300, 2]);
    let wave: Vec<_> = (0..300).map(|j| Complex64::cis(-3.0 * axes[0][j] + 5.0 * axes[1][j])).collect();
    folder.write("c.npy", &npy(&[300], &wave, plain("<c16")));
    for order in ["centered", "fft"] {
        folder.succeeds(&format!("{TYPE1} --order {order} --png f.png"));
        let (width, height, pixels) = folder.picture("f.png");
        let white: Vec<_> = (0..pixels.len()).filter(|&index| pixels[index] == 255).collect();
        assert_eq!((width, height, white), (21, 16, vec![(8 + 3) * 21 + (10 - 5)]));
    }
}

#[test]
fn every_dimension_and_type_can_be_drawn_even_from_nans() {
    let folder = Folder::new();
    for (dimensions, modes) in [(1, "50"), (2, "9x8"), (3, "5x6x7")] {
        write_points(&folder, &[40, dimensions]);
        for is_finite in [true, false] {
            let values = if is_finite { noise(40, 2) } else { vec![f64::NAN.into(); 40] };
            folder.write("c.npy", &npy(&[40], &values, plain("<c8")));
            for files in ["type1 --values c.npy -o f.npy", "type2 --values f.npy -o back.npy"] {
                let text =
                    folder.succeeds(&format!("{files} --points p.npy --modes {modes} --png out.png --quiet"));
                assert!(if is_finite { text.is_empty() } else { text.starts_with("warning: ") }, "{text}");
                let pixels = folder.picture("out.png").2;
                assert!(!is_finite || pixels.iter().any(|&sample| sample != pixels[0]));
            }
        }
    }
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_its_file_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::with_inputs();
    folder.write("real.npy", b"old");
    std::fs::set_permissions(folder.path("real.npy"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.npy", folder.path("f.npy")).unwrap();
    folder.succeeds(TYPE1);
    assert!(folder.path("f.npy").is_symlink());
    assert_eq!(folder.array("real.npy").0, [2, 16, 21]);
    assert_eq!(folder.path("real.npy").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
