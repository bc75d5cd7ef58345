//! BART's files: its own results, which `bart/make.sh` made, and direct sums for the roles of its dimensions.

use std::f64::consts::{PI, TAU};
use std::fs;

use itertools::iproduct;
use rustnufft::Complex64;
use rustnufft_oracle::{DirectSum, relative_error};

use crate::folder::{Folder, noise, npy, plain};

const TIME: usize = 10;
const SLICES: usize = 13;
const WHOLE_AND_IN_CHUNKS: [&str; 2] = ["--check", "--check --memory-limit 1e6 --device cpu"];

/// Sixteen sizes: the first ones, and later ones that each follow their dimension.
fn sizes(first: &[usize], later: &[(usize, usize)]) -> Vec<usize> {
    let mut sizes = first.to_vec();
    sizes.resize(16, 1);
    later.iter().for_each(|&(dimension, size)| sizes[dimension] = size);
    sizes
}

fn folder_of_bart() -> Folder {
    let folder = Folder::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/bart")).unwrap() {
        let file = file.unwrap();
        folder.write(file.file_name().to_str().unwrap(), &fs::read(file.path()).unwrap());
    }
    folder
}

/// Runs a command that writes `out.cfl`, and holds that against these sizes and column-major numbers.
#[track_caller]
fn assert_gives(folder: &Folder, line: &str, (sizes, exact): (Vec<usize>, &[Complex64]), tolerance: f64) {
    let text = folder.succeeds(&format!("{line} -o out.cfl"));
    assert!(!text.contains("(over)") && !text.contains("warning"), "{line}\n{text}");
    let (found_sizes, found) = folder.pair("out");
    assert_eq!(found_sizes, sizes, "{line}");
    let error = relative_error(&found, exact);
    assert!(error <= tolerance, "{line}: {error:e}");
}

/// A trajectory of 10 samples on each of 4 spokes, in each frame.
struct Trajectory(Vec<Complex64>);

const POINTS: usize = 40;

impl Trajectory {
    /// Writes it as `traj`. The coordinates that are not in use are zero.
    fn write(folder: &Folder, used: &[usize], later: &[(usize, usize)]) -> Self {
        let sizes = sizes(&[3, 10, 4], later);
        let random = noise(sizes.iter().product(), 7).into_iter().enumerate();
        let cycles = random.map(|(index, z)| if used.contains(&(index % 3)) { z.re } else { 0.0 }.into());
        let cycles: Vec<_> = cycles.collect();
        folder.write_pair("traj", &sizes, &cycles);
        Self(cycles)
    }

    /// With its axes reversed, the sum's row-major modes are BART's column-major image.
    fn sum(&self, frame: usize, image: [usize; 3]) -> DirectSum {
        let points = self.0[3 * POINTS * frame..][..3 * POINTS].chunks(3);
        let axis = |axis: usize| points.clone().map(|k| k[axis].re * TAU / image[axis] as f64).collect();
        let axes: [Vec<f64>; 3] = [2, 1, 0].map(axis);
        DirectSum::new(&axes, &[image[2], image[1], image[0]], 1)
    }
}

fn times(a: &[Complex64], b: &[Complex64]) -> Vec<Complex64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// The sum over the coils of each one's type 1 times the conjugate of its map.
fn combined(sum: &DirectSum, values: &[Complex64], maps: &[Complex64]) -> Vec<Complex64> {
    let images: Vec<_> = values.chunks(POINTS).map(|coil| sum.type1(coil)).collect();
    let len = images[0].len();
    let pixel =
        |k: usize| images.iter().zip(maps.chunks(len)).map(|(image, map)| image[k] * map[k].conj()).sum();
    (0..len).map(pixel).collect()
}

#[test]
fn results_are_those_of_bart_times_the_root_of_the_pixels() {
    // BART's gridding is itself 1.3e-3 too large in two dimensions.
    const ERROR_OF_BART: f64 = 2e-3;
    let folder = folder_of_bart();
    for (line, result) in [
        ("type2 --values image", "kspace"),
        ("type1 --values kspace --modes 1:12:12 --maps maps", "combined"),
    ] {
        let (sizes, numbers) = folder.pair(result);
        let scaled: Vec<_> = numbers.iter().map(|z| z * 12.0).collect();
        assert_gives(&folder, &format!("{line} --points traj"), (sizes, &scaled), ERROR_OF_BART);
    }
}

#[test]
fn the_direct_sum_of_bart_is_centred_half_a_pixel_later_on_odd_axes() {
    let folder = folder_of_bart();
    let ((sizes, values), (_, cycles)) = (folder.pair("odd_kspace"), folder.pair("odd_traj"));
    let shifts: Vec<_> =
        cycles.chunks(3).map(|k| Complex64::cis(-PI * (k[1].re / 5.0 + k[2].re / 7.0))).collect();
    assert_gives(
        &folder,
        "type2 --points odd_traj --values odd_image",
        (sizes, &times(&values, &shifts)),
        2e-6,
    );
}

#[test]
fn an_image_keeps_its_axes_and_its_coils_whichever_are_short() {
    let folder = Folder::new();
    for (image, used) in [
        ([1, 6, 5], &[1, 2][..]),
        ([6, 1, 5], &[0, 2]),
        ([6, 5, 1], &[0, 1]),
        ([1, 1, 7], &[2]),
        ([4, 6, 5], &[0, 1, 2]),
        ([4, 6, 5], &[0, 1]),
    ] {
        let sum = Trajectory::write(&folder, used, &[]).sum(0, image);
        let len = image.iter().product::<usize>();
        let [x, y, z] = image;
        for later in [&[][..], &[(3, 4)], &[(TIME, 2)], &[(3, 2), (4, 2), (15, 3)]] {
            let vectors: usize = later.iter().map(|&(_, size)| size).product();
            let (pixels, values) = (noise(len * vectors, 1), noise(POINTS * vectors, 2));
            folder.write_pair("image", &sizes(&image, later), &pixels);
            folder.write_pair("ksp", &sizes(&[1, 10, 4], later), &values);
            let exact: Vec<_> = pixels.chunks(len).flat_map(|image| sum.type2(image)).collect();
            assert_gives(
                &folder,
                "type2 --points traj --values image",
                (sizes(&[1, 10, 4], later), &exact),
                1e-6,
            );
            let exact: Vec<_> = values.chunks(POINTS).flat_map(|coil| sum.type1(coil)).collect();
            let line = format!("type1 --points traj --values ksp --modes {x}x{y}x{z}");
            assert_gives(&folder, &line, (sizes(&image, later), &exact), 1e-6);
        }
    }
}

#[test]
fn every_command_takes_modes_with_or_without_their_ones() {
    let folder = Folder::new();
    for (image, used, all) in [([6, 5, 1], [0, 1], "6x5x1"), ([1, 6, 5], [1, 2], "1x6x5")] {
        let trajectory = Trajectory::write(&folder, &used, &[]);
        let radians = trajectory.0.chunks(3).flat_map(|k| [k[used[0]] * TAU / 6.0, k[used[1]] * TAU / 5.0]);
        folder.write("p.npy", &npy(&[4, 10, 2], &radians.collect::<Vec<_>>(), plain("<f8")));
        let sum = trajectory.sum(0, image);
        let pixels = noise(30, 1);
        let maps = noise(120, 2);
        let coils: Vec<_> = maps.chunks(30).flat_map(|map| times(map, &pixels)).collect();
        let values: Vec<_> = coils.chunks(30).flat_map(|coil| sum.type2(coil)).collect();
        let of_coils = sizes(&image, &[(3, 4)]);
        let of_values = sizes(&[1, 10, 4, 4], &[]);
        folder.write_pair("maps", &of_coils, &maps);
        folder.write_pair("coils", &of_coils, &coils);
        folder.write_pair("ksp", &of_values, &values);
        for (points, modes) in [("traj", all), ("traj", "6x5"), ("p.npy", all)] {
            let files = format!("--points {points} --modes {modes}");
            assert_gives(
                &folder,
                &format!("type2 {files} --values coils"),
                (of_values.clone(), &values),
                1e-6,
            );
            let line = format!("invert {files} --values ksp --maps maps --density --tol 1e-7 --png out.png");
            assert_gives(&folder, &line, (sizes(&image, &[]), &pixels), 1e-4);
            assert!(matches!(folder.picture("out.png"), (5, 6, _)));

            // An .npy file between two commands keeps its coils too.
            folder.succeeds(&format!("type1 {files} --values ksp -o f.npy"));
            let exact: Vec<_> = values.chunks(POINTS).flat_map(|coil| sum.type2(&sum.type1(coil))).collect();
            for files in [&files, &format!("--points {points}")] {
                assert_gives(
                    &folder,
                    &format!("type2 {files} --values f.npy"),
                    (of_values.clone(), &exact),
                    2e-6,
                );
            }
        }
        let text = folder.succeeds(&format!("compare --type 2 --points traj --values coils --modes {all}"));
        assert!(text.contains(&format!("{all} modes, 40 points, batch 4")), "{text}");
    }
    folder.succeeds("bench --points traj --modes 1x6x5 --type 1 --tol 1e-3 --json out.json");
    let row = &folder.json("out.json")["rows"][0];
    assert!(row["points"] == POINTS && row["error"].as_f64().unwrap() <= 1e-3, "{row}");
}

#[test]
fn each_frame_has_its_trajectory_and_its_weights() {
    let folder = Folder::new();
    let image = [6, 5, 1];
    let trajectory = Trajectory::write(&folder, &[0, 1], &[(TIME, 3)]);
    // Two coils and two echoes in each of three frames, in each of two slices.
    let later = [(3, 2), (5, 2), (TIME, 3), (SLICES, 2)];
    let sum_of = |vector: usize| trajectory.sum(vector / 4 % 3, image);
    let (pixels, values) = (noise(24 * 30, 1), noise(24 * POINTS, 2));
    let ramps: Vec<_> = noise(20, 3).iter().map(|z| Complex64::from(z.re)).collect();
    let weights_of = |vector: usize| ramps[vector / 12 * 10..][..10].repeat(4);
    folder.write_pair("image", &sizes(&image, &later), &pixels);
    folder.write_pair("still", &image, &pixels[..30]);
    folder.write_pair("ksp", &sizes(&[1, 10, 4], &later), &values);
    folder.write_pair("ramps", &sizes(&[1, 10], &[(SLICES, 2)]), &ramps);
    for options in WHOLE_AND_IN_CHUNKS {
        let exact: Vec<_> =
            pixels.chunks(30).enumerate().flat_map(|(v, image)| sum_of(v).type2(image)).collect();
        let line = format!("type2 --points traj --values image {options}");
        assert_gives(&folder, &line, (sizes(&[1, 10, 4], &later), &exact), 1e-6);

        let exact: Vec<_> =
            (0..3).flat_map(|frame| trajectory.sum(frame, image).type2(&pixels[..30])).collect();
        assert_gives(
            &folder,
            &line.replace("image", "still"),
            (sizes(&[1, 10, 4], &[(TIME, 3)]), &exact),
            1e-6,
        );

        let weighted = |(v, coil): (usize, &[Complex64])| sum_of(v).type1(&times(coil, &weights_of(v)));
        let exact: Vec<_> = values.chunks(POINTS).enumerate().flat_map(weighted).collect();
        let line = format!("type1 --points traj --values ksp --weights ramps --modes 6x5x1 {options}");
        assert_gives(&folder, &line, (sizes(&image, &later), &exact), 1e-6);
    }
    folder.succeeds("type2 --points traj --values image -o c.npy --png c.png");
    assert_eq!(folder.array("c.npy").0, [2, 3, 2, 2, 4, 10]);

    // An .npy file begins with the frames.
    folder.write("c.npy", &npy(&[3, 4, POINTS], &values[..12 * POINTS], plain("<c16")));
    let exact: Vec<_> =
        values.chunks(POINTS).take(12).enumerate().flat_map(|(v, c)| sum_of(v).type1(c)).collect();
    let line = "type1 --points traj --values c.npy --modes 6x5";
    assert_gives(&folder, line, (sizes(&image, &[(3, 4), (TIME, 3)]), &exact), 1e-6);
    folder.write("c.npy", &npy(&[3, 3, POINTS], &values[..9 * POINTS], plain("<c16")));
    folder.refuses(&format!("{line} -o f.npy"), &["c.npy", "more than one place", ".cfl"]);
}

#[test]
fn each_slice_has_its_maps() {
    let folder = Folder::new();
    let image = [4, 3, 1];
    let trajectory = Trajectory::write(&folder, &[0, 1], &[(TIME, 2)]);
    // Two frames of each of two slices, seen by three coils.
    let pixels = noise(4 * 12, 1);
    let maps = noise(2 * 3 * 12, 2);
    let sum_of = |v: usize| trajectory.sum(v % 2, image);
    let maps_of = |v: usize| &maps[v / 2 * 36..][..36];
    let scan = |(v, coil): (usize, usize)| {
        sum_of(v).type2(&times(&pixels[v * 12..][..12], &maps_of(v)[coil * 12..]))
    };
    let values: Vec<_> = iproduct!(0..4, 0..3).flat_map(scan).collect();
    let of_images = sizes(&image, &[(TIME, 2), (SLICES, 2)]);
    folder.write_pair("maps", &sizes(&image, &[(3, 3), (SLICES, 2)]), &maps);
    folder.write_pair("ksp", &sizes(&[1, 10, 4, 3], &[(TIME, 2), (SLICES, 2)]), &values);
    let files = "--points traj --values ksp --maps maps --modes 4x3x1";
    assert_gives(&folder, &format!("invert {files} --tol 1e-7"), (of_images.clone(), &pixels), 1e-5);

    let scans = || values.chunks(3 * POINTS).enumerate();
    let exact: Vec<_> = scans().flat_map(|(v, coils)| combined(&sum_of(v), coils, maps_of(v))).collect();
    let real_parts: Vec<_> = exact.iter().map(|z| Complex64::from(z.re)).collect();
    for options in WHOLE_AND_IN_CHUNKS {
        assert_gives(&folder, &format!("type1 {files} {options}"), (of_images.clone(), &exact), 1e-6);
        assert_gives(
            &folder,
            &format!("type1 {files} {options} --real"),
            (of_images.clone(), &real_parts),
            1e-6,
        );
    }

    // The same maps as two sets give two images of each scan, which a solve cannot take apart.
    folder.write_pair("maps", &sizes(&image, &[(3, 3), (4, 2)]), &maps);
    let exact =
        iproduct!(scans(), maps.chunks(36)).flat_map(|((v, coils), set)| combined(&sum_of(v), coils, set));
    let of_sets = sizes(&image, &[(4, 2), (TIME, 2), (SLICES, 2)]);
    assert_gives(&folder, &format!("type1 {files}"), (of_sets, &exact.collect::<Vec<_>>()), 1e-6);
    folder.refuses(&format!("invert {files} -o f.npy"), &["several sets of maps", "ecalib -m1"]);
}

#[test]
fn each_frame_has_its_density_weights() {
    // The second frame's points crowd where the first frame's are a full grid.
    let folder = Folder::new();
    let image = [8, 5, 1];
    let grid =
        iproduct!([1.0, 0.5], -2..3, -4..4).flat_map(|(step, y, x)| [f64::from(x) * step, y.into(), 0.0]);
    let trajectory = Trajectory(grid.map(Complex64::from).collect());
    folder.write_pair("traj", &sizes(&[3, 8, 5], &[(TIME, 2)]), &trajectory.0);
    folder.write_pair("second", &[3, 8, 5], &trajectory.0[3 * POINTS..]);
    let pixels = noise(POINTS, 1);
    let values = trajectory.sum(0, image).type2(&pixels);
    folder.write_pair("ksp", &sizes(&[1, 8, 5], &[(TIME, 2)]), &values.repeat(2));
    folder.write_pair("one", &[1, 8, 5], &values);
    folder.succeeds("type1 --points second --values one --modes 8x5x1 --density -o alone.cfl");
    folder.succeeds("type1 --points traj --values ksp --modes 8x5x1 --density -o out.cfl");
    assert!(relative_error(&folder.pair("out").1[POINTS..], &folder.pair("alone").1) <= 2e-6);
}

#[test]
fn dimensions_are_not_taken_for_one_another() {
    let folder = Folder::new();
    let write =
        |name: &str, sizes: &[usize]| folder.write_pair(name, sizes, &noise(sizes.iter().product(), 1));
    Trajectory::write(&folder, &[0, 1], &[(TIME, 2)]);
    let type1 = "type1 --points traj --values ksp --modes 4x4x1 -o out.cfl";
    for (sizes, words) in [
        (sizes(&[1, 10, 1, 4], &[(TIME, 2)]), "dimensions 1x10x4"),
        (sizes(&[1, 4, 10], &[(TIME, 2)]), "dimensions 1x10x4"),
        (sizes(&[1, 10, 4, 2], &[]), "2 along dimension 10"),
        (sizes(&[1, 10, 4], &[(TIME, 3)]), "2 along dimension 10"),
        ([sizes(&[1, 10, 4], &[]), vec![2]].concat(), "more than 16 dimensions"),
        (vec![1, 0], "positive whole numbers"),
    ] {
        write("ksp", &sizes);
        folder.refuses(type1, &["ksp", words]);
    }
    write("ksp", &sizes(&[1, 10, 4, 4], &[(TIME, 2)]));
    for (sizes, words) in [
        (vec![4, 4, 4], "dimensions 4x4x1"),
        (vec![1, 4, 4, 4], "dimensions 4x4x1"),
        (vec![4, 4, 1, 2], "coils is 2"),
        (sizes(&[4, 4, 1], &[(TIME, 2)]), "coils is 1"),
        (sizes(&[4, 4, 1, 4], &[(SLICES, 2)]), "2 along dimension 13"),
    ] {
        write("maps", &sizes);
        folder.refuses(&format!("{type1} --maps maps"), &["maps", words]);
    }
    write("image", &[1, 4, 4, 4]);
    let type2 = "type2 --points traj --values image -o out.cfl";
    folder.refuses(type2, &["one pixel", "--modes 1x4x4"]);
    folder.refuses(&format!("{type2} --modes 4x4x4"), &["its image is 1x4x4"]);
    folder.refuses("bench --points traj --modes 4x4", &["several trajectories", "bart slice"]);
    folder.refuses("compare --points traj --values ksp --modes 4x4", &["several trajectories"]);
    write("traj", &[1, 10, 4]);
    folder.refuses(type1, &["traj", "kx + i·ky"]);
}

#[test]
fn numpy_arrays_can_be_written_as_a_pair() {
    let folder = Folder::with_inputs();
    folder.write("f.npy", &npy(&[3, 2, 4, 5], &noise(120, 1), plain("<c16")));
    let type2 = "type2 --points p.npy --values f.npy";
    folder.succeeds(&format!("{type2} --tol 1e-12 -o exact.npy"));
    let exact = folder.array("exact.npy").2;
    assert_gives(&folder, &format!("{type2} --tol 1e-7"), (sizes(&[1, 300, 1, 2], &[(15, 3)]), &exact), 1e-7);
    folder.refuses(&format!("{type2} --tol 1e-9 -o out.hdr"), &["single precision", ".npy"]);
    folder.write("f.npy", &npy(&[0, 4, 5], &[], plain("<c16")));
    folder.refuses(&format!("{type2} -o out.cfl"), &["out.cfl", "empty"]);
}

#[test]
fn a_plain_array_in_a_pair_has_its_axes_of_length_one_dropped() {
    let folder = Folder::with_inputs();
    folder.write_pair("plain", &[300, 2], &noise(600, 2));
    folder.write("c.npy", &npy(&[2, 300], &noise(600, 2), plain("<c8")));
    for (values, result) in [("plain", "first.npy"), ("c.npy", "second.npy")] {
        folder.succeeds(&format!(
            "type1 --points p.npy --values {values} --modes 4x5 --device cpu -o {result}"
        ));
    }
    assert!(folder.bytes("first.npy") == folder.bytes("second.npy"));
}
