//! Builds, checks and unpacks the kernels' PTX without building the library.

#[path = "../../../build/mod.rs"]
mod ptx;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use ptx::Result;
use ptx::pack::{Pack, SM_75, SM_90, TARGETS, Target};

const USAGE: &str = "\
usage: cargo ptx COMMAND
  build FOLDER [sm_75|sm_90]  write FOLDER/kernels.pack and FOLDER/TARGET/KERNEL.ptx;
                              RUSTNUFFT_KERNELS=a,b builds only those kernels
  refresh                     rebuild the shipped pack
  check                       fail if the shipped pack is stale or too large
  unpack FOLDER               write the shipped kernels to FOLDER/TARGET/KERNEL.ptx";
const MAX_SHIPPED_BYTES: u64 = 5_000_000;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let target_folder = env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), PathBuf::from);
    let work = std::path::absolute(target_folder.join("ptx"))?;
    let shipped = root.join(ptx::SHIPPED);
    let build = |folder: &str, targets: &[Target]| {
        let pack = ptx::build(&root, &work, targets, ptx::filter().as_deref(), 0)?;
        write(&Path::new(folder).join("kernels.pack"), &pack)?;
        unpack(&pack, folder)
    };
    match *arguments {
        ["build", folder] => build(folder, &TARGETS),
        ["build", folder, "sm_75"] => build(folder, &[SM_75]),
        ["build", folder, "sm_90"] => build(folder, &[SM_90]),
        ["refresh"] => {
            write(&shipped, &ptx::build(&root, &work, &TARGETS, None, 9)?)?;
            check(&root)
        }
        ["check"] => check(&root),
        ["unpack", folder] => unpack(&fs::read(shipped)?, folder),
        _ => Err(USAGE.into()),
    }
}

fn check(root: &Path) -> Result<()> {
    if !ptx::shipped_is_fresh(root)? {
        return Err(format!("{} is stale: run `cargo ptx refresh` and commit it", ptx::SHIPPED).into());
    }
    let bytes = fs::metadata(root.join(ptx::SHIPPED))?.len();
    if bytes > MAX_SHIPPED_BYTES {
        return Err(format!("{} has {bytes} bytes, over its {MAX_SHIPPED_BYTES}", ptx::SHIPPED).into());
    }
    println!("{} is fresh, and has {bytes} bytes", ptx::SHIPPED);
    Ok(())
}

fn unpack(bytes: &[u8], folder: &str) -> Result<()> {
    let pack = Pack::read(bytes).ok_or("the pack is damaged")?;
    let mut modules = 0;
    for group in &pack.groups {
        for name in &group.names {
            let ptx = pack.ptx(group.architecture, name).ok_or("the pack is damaged")?;
            write(&Path::new(folder).join(format!("sm_{}/{name}.ptx", group.architecture)), ptx.as_bytes())?;
            modules += 1;
        }
    }
    println!("{modules} modules in {folder}, from a pack of {} bytes", bytes.len());
    Ok(())
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(path, bytes)?)
}
