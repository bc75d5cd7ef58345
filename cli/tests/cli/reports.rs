//! `demo`, `doctor` and `compare`.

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
    assert!(text.contains(if rustnufft::Device::GPU_SUPPORT { "GPUs" } else { "no GPU support" }), "{text}");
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
fn the_doctor_and_compare_give_json() {
    let folder = Folder::with_inputs();
    let doctor: Value = serde_json::from_str(&folder.succeeds("doctor --json")).unwrap();
    assert!(doctor["ok"] == true && doctor["version"] == env!("CARGO_PKG_VERSION"), "{doctor}");
    assert!(doctor["devices"][0]["checks"][1]["error"].as_f64().unwrap() <= 1e-11, "{doctor}");

    let text =
        folder.succeeds("compare --type 3 --points p.npy --values c.npy --targets p.npy --json out.json");
    assert!(text.contains("type 3, 300 targets"), "{text}");
    let compare = folder.json("out.json");
    assert!(compare["targets"] == 300 && compare["rows"][0]["device"] == "cpu", "{compare}");
    assert!(compare["rows"][0]["error"].as_f64().unwrap() <= 1e-6, "{compare}");
}
