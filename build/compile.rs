//! Runs rustc's NVPTX back end on `kernels-gpu`.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::Result;
use super::pack::Target;

/// The variables that an outer cargo sets for the host's build, and that must not reach this build.
const INHERITED: [&str; 5] = [
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTFLAGS",
    "CARGO_BUILD_TARGET",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_INCREMENTAL",
];

/// All the kernels, or those of `filter`, as one PTX file.
pub fn ptx(root: &Path, work: &Path, target: Target, filter: Option<&[String]>) -> Result<String> {
    let folder = work.join(format!("sm_{}", target.architecture));
    fs::create_dir_all(&folder)?;
    let flags = [
        &format!("-Ctarget-cpu=sm_{}", target.architecture),
        &format!("-Ctarget-feature=+ptx{}", target.isa),
        "-Zunstable-options",
        "-Cpanic=immediate-abort",
        // Arrays stay in registers only if every loop over them is unrolled.
        "-Cllvm-args=-unroll-threshold=100000",
        // Under that threshold, loops of unknown length would be copied too, and spill.
        "-Cllvm-args=-unroll-runtime=false -unroll-peel-max-count=0",
        // LLVM does not know that a warp must run a tensor-core product together, so it may not copy
        // code into the arms of a branch.
        "-Cllvm-args=-jump-threading-threshold=0 -unswitch-threshold=0 -disable-early-taildup",
    ];
    // Cargo skips a build that it has done before, so each set of options keeps its own output.
    let mut hasher = fnv::FnvHasher::default();
    (root, filter, flags).hash(&mut hasher);
    let output = folder.join(format!("{:016x}.ptx", hasher.finish()));

    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for variable in INHERITED {
        cargo.env_remove(variable);
    }
    cargo
        .current_dir(root.join("kernels-gpu"))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3")
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
        .args(["rustc", "--lib", "--release", "--target=nvptx64-nvidia-cuda", "-Zbuild-std=core"])
        .args(["--crate-type=staticlib", "--target-dir"])
        .arg(&folder)
        .args(["--", &format!("--emit=asm={}", output.display())]);
    if let Some(library) = env::var_os("RUSTNUFFT_RUST_SRC") {
        cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    }
    if target == super::pack::SM_90 {
        cargo.arg("--cfg=hopper");
    }
    if let Some(names) = filter {
        cargo.arg("--cfg=one_kernel").args(names.iter().map(|name| format!("--cfg=kernel=\"{name}\"")));
    }

    let outcome = cargo.output()?;
    if !outcome.status.success() {
        return Err(format!(
            "{}\nThe kernels did not compile for sm_{}. Compiling them needs rust-src, which `tools/setup` installs.",
            String::from_utf8_lossy(&outcome.stderr).trim_end(),
            target.architecture,
        )
        .into());
    }
    Ok(fs::read_to_string(output)?)
}
