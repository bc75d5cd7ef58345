//! Hidden files that either become outputs or are removed, even after Ctrl-C.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

pub struct Staged(NamedTempFile);

impl Staged {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let mut paths = staged_paths();
        #[cfg(unix)]
        if paths.is_empty() {
            remove_on_signal()?;
        }
        let create = |path: &Path| File::create_new(path);
        let file = tempfile::Builder::new().prefix(".nufft-").make_in(target.with_file_name(""), create)?;
        paths.push(file.path().into());
        Ok(Self(file))
    }

    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    pub fn rename(self, target: &Path) -> io::Result<()> {
        let _no_removal_meanwhile = staged_paths();
        self.0.persist(target).map(drop).map_err(|failure| failure.error)
    }
}

fn staged_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The process still dies of the signal, so that a shell's loop stops too. A hang-up is left to `nohup`.
#[cfg(unix)]
fn remove_on_signal() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    let watch = move || {
        // Past the limit on a file's size, the write fails too, and is reported as any other failure.
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            let paths = staged_paths();
            paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}
