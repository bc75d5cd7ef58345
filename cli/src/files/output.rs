//! Output files that are replaced whole or not at all.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// A place that could be written when it was checked, before the work began.
pub struct Output {
    name: PathBuf,
    /// With links followed, so that a link stays a link.
    target: PathBuf,
    existing: Option<fs::Metadata>,
}

impl Output {
    pub fn check(path: &Path) -> Result<Self> {
        Self::probe(path).with_context(|| cannot_write(path))
    }

    pub fn check_optional(path: Option<&PathBuf>) -> Result<Option<Self>> {
        path.map(|path| Self::check(path)).transpose()
    }

    pub fn path(&self) -> &Path {
        &self.name
    }

    fn probe(path: &Path) -> Result<Self> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            metadata => Some(metadata?),
        };
        ensure!(!existing.as_ref().is_some_and(fs::Metadata::is_dir), "it is a folder");
        ensure!(!existing.as_ref().is_some_and(|file| file.permissions().readonly()), "it is read-only");
        let target = match &existing {
            Some(file) if file.is_file() => path.canonicalize()?,
            Some(_) => path.into(),
            None => {
                ensure!(!path.to_string_lossy().ends_with(std::path::is_separator), "it names a folder");
                let folder = std::path::absolute(path)?.with_file_name("").canonicalize();
                folder
                    .context("its folder cannot be opened")?
                    .join(path.file_name().context("it names no file")?)
            }
        };
        let output = Self { name: path.into(), target, existing };
        output.stage(&[])?;
        Ok(output)
    }

    /// A finished copy beside the target, or none for a device or a pipe, which cannot be replaced.
    fn stage(&self, bytes: &[u8]) -> Result<Option<NamedTempFile>> {
        if self.existing.as_ref().is_some_and(|file| !file.is_file()) {
            return Ok(None);
        }
        let create = |path: &Path| fs::File::create_new(path);
        let mut file =
            tempfile::Builder::new().prefix(".nufft-").make_in(self.target.with_file_name(""), create)?;
        if let Some(existing) = &self.existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.as_file_mut().write_all(bytes)?;
        if !bytes.is_empty() {
            file.as_file().sync_all()?;
        }
        Ok(Some(file))
    }
}

/// Replaces no file until all the new ones are on the disk.
pub fn write_all(files: &[(&Output, Vec<u8>)]) -> Result<()> {
    let mut staged = Vec::new();
    for (index, (output, bytes)) in files.iter().enumerate() {
        let is_repeated = files[..index].iter().any(|(earlier, _)| earlier.target == output.target);
        let file = output.stage(bytes).with_context(|| cannot_write(&output.name))?;
        ensure!(file.is_none() || !is_repeated, "{} is named for two outputs", output.name.display());
        staged.push((file, output, bytes));
    }
    // Devices and pipes can still fail, so they go first.
    staged.sort_by_key(|(file, ..)| file.is_some());
    for (file, output, bytes) in staged {
        match file {
            Some(file) => file.persist(&output.target).map(drop).map_err(|failure| failure.error),
            None => fs::write(&output.target, bytes),
        }
        .with_context(|| cannot_write(&output.name))?;
    }
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
