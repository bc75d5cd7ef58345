//! Hidden files that either become outputs or are removed, even after Ctrl-C.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

pub fn beside(target: &Path) -> io::Result<NamedTempFile> {
    #[cfg(unix)]
    super::signals::watch()?;
    let mut paths = hold();
    let create = |path: &Path| File::create_new(path);
    let file = tempfile::Builder::new().prefix(".nufft-").make_in(target.with_file_name(""), create)?;
    paths.push(file.path().into());
    Ok(file)
}

/// The hidden files' paths. No signal removes the files, or ends the run, while the guard lives.
pub fn hold() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the hidden files. No file is made or renamed while the returned guard lives.
#[cfg(unix)]
pub fn remove_all() -> MutexGuard<'static, Vec<PathBuf>> {
    let paths = hold();
    paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
    paths
}
