//! Full disks and signals.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use crate::folder::Folder;

const TYPE1: &str = "type1 --points p.npy --values c.npy --modes 8x8 -o f.npy";

fn full_disk() -> File {
    File::create("/dev/full").unwrap()
}

#[test]
fn a_full_standard_output_is_an_error() {
    let folder = Folder::new();
    for line in [
        "doctor",
        "doctor --json",
        "demo",
        "--help",
        "compare --points 100 --modes 8",
        "bench --points 100 --modes 8 --json out.json",
    ] {
        let output = folder.command(line).stdout(full_disk()).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && text.contains("error: cannot write to standard output"),
            "{text}"
        );
    }
    assert!(folder.json("out.json")["rows"].is_array());
}

#[test]
fn a_full_standard_error_changes_no_status() {
    let folder = Folder::with_inputs();
    let status = |line: &str| folder.command(line).stderr(full_disk()).status().unwrap().code();
    assert_eq!([TYPE1, &TYPE1.replace("p.npy", "absent.npy"), "type1"].map(status), [0, 1, 2].map(Some));
}

#[test]
fn a_signal_during_a_write_leaves_the_folder_as_it_was() {
    let folder = Folder::with_inputs();
    folder.write("f.npy", b"an earlier result");
    // Nobody reads the pipe, so the run waits there, with its other output still hidden.
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let is_staged = || {
        let mut files = fs::read_dir(folder.path(".")).unwrap();
        files.any(|file| file.unwrap().file_name().to_string_lossy().starts_with(".nufft-"))
    };
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        let mut child = folder.command(&format!("{TYPE1} --png pipe")).spawn().unwrap();
        while !is_staged() {
            assert!(child.try_wait().unwrap().is_none());
            sleep(Duration::from_millis(5));
        }
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!((&folder.bytes("f.npy")[..], folder.file_count()), (&b"an earlier result"[..], 4));
    }
}
