//! Points in chunks.

use rustnufft::Complex64;
use rustnufft_oracle::relative_error;

use crate::folder::{Folder, Storage, noise, npy, plain};

/// Enough that the files are mapped.
const POINTS: usize = 70_000;
const IN_CHUNKS: &str = "--memory-limit 4e5 --device cpu";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("p.npy", &npy(&[70, 1000, 2], &noise(2 * POINTS, 1), plain("<f8")));
    folder
        .write("c.npy", &npy(&[2, POINTS], &noise(2 * POINTS, 2), Storage { fortran: true, ..plain(">c8") }));
    folder.write("w.npy", &npy(&[POINTS], &noise(POINTS, 3), plain("<f4")));
    folder.write("f.npy", &npy(&[2, 4, 5], &noise(40, 4), plain("<c16")));
    folder
}

#[test]
fn chunks_give_what_one_plan_does() {
    let folder = folder();
    for command in ["type1 --values c.npy --modes 2x3 --sign -1", "type2 --values f.npy --order fft"] {
        let line = format!("{command} --points p.npy --weights w.npy --tol 1e-5");
        folder.succeeds(&format!("{line} -o whole.npy"));
        let text = folder.succeeds(&format!("{line} {IN_CHUNKS} --check -o parts.npy"));
        assert!(text.contains("70000 points") && text.contains("chunks of"), "{text}");
        assert!(text.contains("error against a direct sum") && !text.contains("(over)"), "{text}");
        let (whole, parts) = (folder.array("whole.npy"), folder.array("parts.npy"));
        assert_eq!((&parts.0, parts.1), (&whole.0, whole.1));
        assert!(relative_error(&parts.2, &whole.2) <= 2e-5, "{command}");
    }
}

#[test]
fn a_late_refusal_names_its_place_and_leaves_no_file() {
    let folder = folder();
    let mut numbers = noise(2 * POINTS, 1);
    numbers[2 * 60_000 + 1] = Complex64::from(f64::NAN);
    folder.write("bad.npy", &npy(&[POINTS, 2], &numbers, plain("<f8")));
    folder.write("bad_w.npy", &npy(&[POINTS], &numbers[POINTS..], plain("<f8")));
    let line = format!("type2 --values f.npy -o out.npy {IN_CHUNKS}");
    folder.fails(&format!("{line} --points bad.npy"), &["bad.npy", "point 60000"]);
    folder.fails(&format!("{line} --points p.npy --weights bad_w.npy"), &["bad_w.npy", "weight 50001"]);
    folder.fails(&format!("{line} --points p.npy --weights f.npy"), &["f.npy", "does not fit"]);
    folder.fails(&format!("{line} --points p.npy --png out.png"), &["--png", "chunks"]);
    folder
        .fails("type2 --values f.npy --points p.npy -o out.npy --memory-limit 100", &["memory limit is 100"]);
    assert_eq!(folder.file_count(), 6);
}
