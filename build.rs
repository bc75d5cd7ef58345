//! Decides whether this build has the GPU, as `cfg(gpu)`, and if so provides the kernels as a pack of PTX.
//! See docs/contributing/kernels.md.

#[cfg(feature = "gpu")]
#[path = "build/mod.rs"]
mod ptx;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(gpu)");
    #[cfg(feature = "gpu")]
    if target_has_gpu() {
        println!("cargo::rustc-cfg=gpu");
        if let Err(error) = provide_pack() {
            error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
        }
    }
}

/// The feature `gpu` is a default, so on other platforms it must build, and add nothing.
#[cfg(feature = "gpu")]
fn target_has_gpu() -> bool {
    let is = |key: &str, value: &str| std::env::var(key).is_ok_and(|found| found == value);
    // These two features name the GPU's types, and cannot do without it.
    cfg!(any(feature = "cuda", feature = "cudarc"))
        || (is("CARGO_CFG_TARGET_OS", "linux") || is("CARGO_CFG_TARGET_OS", "windows"))
            && is("CARGO_CFG_TARGET_POINTER_WIDTH", "64")
}

#[cfg(feature = "gpu")]
fn provide_pack() -> ptx::Result<()> {
    use std::path::PathBuf;
    use std::{env, fs};

    let watch = |path: &PathBuf| println!("cargo::rerun-if-changed={}", path.display());
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=RUSTNUFFT_PTX_PACK");
    println!("cargo::rerun-if-env-changed={}", ptx::FILTER_VARIABLE);

    let ready_made = match (env::var_os("RUSTNUFFT_PTX_PACK"), ptx::filter()) {
        (Some(path), _) => Some(root.join(path)),
        // A published crate has no kernel source.
        (None, _) if !root.join("kernels-gpu").exists() => Some(root.join(ptx::SHIPPED)),
        (None, Some(names)) if names.is_empty() => None,
        (None, filter) => {
            ptx::SOURCE_FOLDERS.iter().for_each(|folder| watch(&root.join(folder)));
            (filter.is_none() && ptx::shipped_is_fresh(&root)?).then(|| root.join(ptx::SHIPPED))
        }
    };
    let pack = match ready_made {
        Some(path) => {
            watch(&path);
            let bytes =
                fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            ptx::pack::Pack::read(&bytes)
                .ok_or_else(|| format!("{} is not a pack of kernels; rebuild it", path.display()))?;
            bytes
        }
        None => {
            // `out` is TARGET/PROFILE/build/PACKAGE/out. Every profile and feature set shares one build.
            let work = out.ancestors().nth(4).unwrap_or(&out).join("ptx");
            ptx::build(&root, &work, &ptx::pack::TARGETS, ptx::filter().as_deref(), 0)?
        }
    };
    Ok(fs::write(out.join("kernels.pack"), pack)?)
}
