//! The commands that need no files.

use serde_json::Value;

use crate::folder::Folder;

#[test]
fn the_demo_draws_a_reconstruction_that_looks_like_its_phantom() {
    let folder = Folder::new();
    let text = folder.succeeds("demo");
    assert!(text.contains(" ms, error ") && !text.contains("(over)"), "{text}");
    let (width, side, pixels) = folder.picture("nufft-demo.png");
    let rows =
        || pixels.chunks(width as usize).map(|row| (&row[..side as usize], &row[(width - side) as usize..]));
    let brightness: u32 = rows().flat_map(|(phantom, _)| phantom).map(|&pixel| u32::from(pixel)).sum();
    let difference: u32 =
        rows().flat_map(|(a, b)| a.iter().zip(b)).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
    assert!(10 * difference < brightness, "{difference} against {brightness}");
}

#[test]
fn the_doctor_checks_the_cpu_and_speaks_of_the_gpu() {
    let text = Folder::new().succeeds("doctor");
    assert!(text.contains(std::env::consts::ARCH) && text.matches("ok: ").count() >= 2, "{text}");
    assert!(text.contains(if cfg!(feature = "cuda") { "cuFFT" } else { "--features cuda" }), "{text}");
}

#[test]
fn compare_takes_files_or_makes_random_data() {
    let folder = Folder::with_inputs();
    for (options, description) in [
        ("--points p.npy --values c.npy --modes 20x30 --tol 1e-9", "20x30 modes, 300 points, batch 2, f64"),
        ("--points p.npy --values c.npy --type 2 --sign +1 --order fft", "type 2, 2x300 modes"),
        ("--points 2e3 --modes 9x10x11 --layout radial --batch 3", "2000 points, batch 3, f32"),
    ] {
        let text = folder.succeeds(&format!("compare {options}"));
        assert!(text.contains(description) && text.contains("\ncpu  ") && !text.contains("(over)"), "{text}");
        assert!(
            text.contains("difference between the devices") != text.contains("Only the CPU ran"),
            "{text}"
        );
    }
    folder.fails("compare --points p.npy", &["--values"]);
    folder.fails("compare --values c.npy", &["--points"]);
    folder.fails("compare --points p.npy --values c.npy --modes 8x8 --batch 2", &["--batch"]);
    folder.fails("compare --points 1e15", &["bytes"]);
    folder.fails("compare --points 10 --device cuda:99", &["GPU"]);
}

#[test]
fn bench_gives_a_table_json_and_plots() {
    const BENCH: &str = "bench --modes 500,20x30 --points 1e3 --tol 1e-3,1e-9 --repeats 1";
    let folder = Folder::new();
    let table = folder.succeeds(&format!("{BENCH} --json out.json --plot"));
    assert_eq!(table.lines().filter(|line| line.starts_with("20x30 ")).count(), 4, "{table}");
    assert_eq!(folder.picture("nufft-bench.png").0, 1000);
    for json in [folder.bytes("out.json"), folder.succeeds(&format!("{BENCH} --json")).into_bytes()] {
        let json: Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(json["rows"].as_array().unwrap().len(), 8);
        for row in json["rows"].as_array().unwrap() {
            let number = |pointer: &str| row.pointer(pointer).unwrap().as_f64().unwrap();
            assert!(0.0 < number("/error") && number("/error") <= number("/tolerance"), "{row}");
            assert!(
                (number("/points_per_second") * number("/seconds/execute") - 1000.0).abs() < 1e-6,
                "{row}"
            );
        }
    }
    folder.succeeds("bench --modes 64 --points 100 --tol 1e-3 --type 1 --plot one.svg");
    assert!(folder.bytes("one.svg").starts_with(b"<svg"));
    folder.fails("bench --points 100 --tol 1e-9 --precision f32", &["cannot be met"]);
}
