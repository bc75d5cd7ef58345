//! From the kernels' Rust source to a pack of PTX. Used by `build.rs` and by `tools/ptx`.

mod compile;
#[allow(dead_code, reason = "the library reads what the build writes")]
pub mod pack;
mod split;

use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use pack::{Pack, Target};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The pack that is committed and published, from the repository's root.
pub const SHIPPED: &str = "ptx/kernels.pack";
/// Everything that decides the PTX, but for the compiler's version.
pub const SOURCE_FOLDERS: [&str; 3] = ["kernels-gpu/src", "shared/src", "build"];
pub const FILTER_VARIABLE: &str = "RUSTNUFFT_KERNELS";

/// The only kernels to build, or `None` for all.
pub fn filter() -> Option<Vec<String>> {
    let names = env::var(FILTER_VARIABLE).ok()?;
    Some(names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
}

/// Compiles the kernels for each target at once, under the folder `work`, and packs them at this
/// level of compression.
pub fn build(
    root: &Path,
    work: &Path,
    targets: &[Target],
    filter: Option<&[String]>,
    level: u32,
) -> Result<Vec<u8>> {
    let is_whole = filter.is_none() && targets == pack::TARGETS;
    let hash = if is_whole { source_hash(root)? } else { "partial".into() };
    let groups_for = |target: Target| -> Result<Vec<pack::Group>> {
        if filter.is_some_and(<[_]>::is_empty) {
            return Ok(Vec::new());
        }
        let modules = split::modules(&compile::ptx(root, work, target, filter)?, target)?;
        Ok(pack::compress(target, &Vec::from_iter(modules), level)?)
    };
    let groups = thread::scope(|scope| {
        let jobs: Vec<_> = targets.iter().map(|&target| scope.spawn(move || groups_for(target))).collect();
        jobs.into_iter().map(|job| job.join().map_err(|_| "packing panicked")?).collect::<Result<Vec<_>>>()
    })?;
    let groups: Vec<_> = groups.into_iter().flatten().collect();
    let is_absent =
        |name: &&String| groups.iter().all(|group| !group.names.iter().any(|full| full.starts_with(*name)));
    if let Some(name) = filter.unwrap_or_default().iter().find(is_absent) {
        return Err(format!("{FILTER_VARIABLE} names `{name}`, but there is no such kernel").into());
    }
    Ok(pack::write(&hash, &groups))
}

pub fn shipped_is_fresh(root: &Path) -> Result<bool> {
    let bytes = fs::read(root.join(SHIPPED)).unwrap_or_default();
    let hash = source_hash(root)?;
    Ok(Pack::read(&bytes).is_some_and(|pack| pack.source_hash == hash))
}

fn source_hash(root: &Path) -> Result<String> {
    let mut files = Vec::new();
    for folder in SOURCE_FOLDERS {
        list_sources(&root.join(folder), &mut files)?;
    }
    files.sort();
    let mut hasher = fnv::FnvHasher::default();
    for file in files {
        // Git may have changed the line endings.
        hasher.write(fs::read_to_string(file)?.replace('\r', "").as_bytes());
    }
    Ok(format!("{:016x}", hasher.finish()))
}

fn list_sources(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with("emulat") {
            // The emulated intrinsics never reach a GPU.
        } else if path.is_dir() {
            list_sources(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(())
}
