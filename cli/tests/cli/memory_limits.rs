//! Under `ulimit -v` a run is refused or finishes, and never aborts.

use std::process::Command;

use rustnufft::Complex64;

use crate::folder::{Folder, noise, npy, plain};

/// The limit grows in steps that are smaller than the arrays, from one at which the program can start.
#[track_caller]
fn is_refused_until_it_fits(folder: &Folder, line: &str) {
    let run = |megabytes: usize, line: &str| {
        let script = format!("ulimit -v {} && exec \"$0\" {line}", megabytes << 10);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_nufft")]).current_dir(folder.path("."));
        shell.env("RAYON_NUM_THREADS", "1").output().unwrap()
    };
    let limits = (1..200).map(|step| 4 * step);
    let limits = limits.skip_while(|&megabytes| !run(megabytes, "--version").status.success()).skip(1);
    for (refusals, megabytes) in limits.enumerate() {
        let output = run(megabytes, &format!("{line} --tol 1e-2 --device cpu"));
        if output.status.success() {
            return assert!(refusals > 0, "nufft {line} needs too little to test");
        }
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && text.contains("error: "), "in {megabytes} MiB: {text}");
    }
    panic!("nufft {line} never fits");
}

#[test]
fn pictures() {
    let folder = Folder::with_inputs();
    folder.write("c.npy", &npy(&[300], &noise(300, 1), plain("<c8")));
    folder.write("x.npy", &npy(&[300], &noise(300, 2), plain("<f8")));
    for options in ["--points p.npy --modes 1000x1000", "--points x.npy --modes 1e6"] {
        is_refused_until_it_fits(&folder, &format!("type1 {options} --values c.npy -o f.npy --png f.png"));
    }
}

#[test]
fn direct_sums() {
    const POINTS: usize = 300_000;
    let folder = Folder::new();
    folder.write("p.npy", &npy(&[POINTS, 2], &noise(2 * POINTS, 1), plain("<f4")));
    folder.write("c.npy", &npy(&[POINTS], &vec![Complex64::ONE; POINTS], plain("<c8")));
    is_refused_until_it_fits(&folder, "type1 --points p.npy --values c.npy --modes 2x2 -o f.npy --check");
    is_refused_until_it_fits(&folder, "compare --type 2 --points 2 --modes 5e5");
}
