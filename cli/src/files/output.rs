//! Output files that are replaced whole or not at all.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::staging::Staged;
use crate::console::remark;

/// Endings by which other programs choose how to read a file.
const FORMATS: [&str; 28] = [
    "bmp", "cfl", "csv", "dcm", "fits", "gif", "gz", "h5", "hdf5", "hdr", "html", "jpeg", "jpg", "json",
    "mat", "nii", "npy", "npz", "pdf", "png", "pt", "svg", "tif", "tiff", "tsv", "txt", "xlsx", "zip",
];

/// A place that could be written when it was checked, before the work began.
pub struct Output {
    name: PathBuf,
    /// The usual ending of what is written there.
    format: &'static str,
    /// With links followed, so that a link stays a link.
    target: PathBuf,
    existing: Option<fs::Metadata>,
}

impl Output {
    pub fn check(path: &Path, format: &'static str) -> Result<Self> {
        Self::probe(path, format).with_context(|| cannot_write(path))
    }

    pub fn check_optional(path: Option<&PathBuf>, format: &'static str) -> Result<Option<Self>> {
        path.map(|path| Self::check(path, format)).transpose()
    }

    pub fn path(&self) -> &Path {
        &self.name
    }

    fn probe(path: &Path, format: &'static str) -> Result<Self> {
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
        let output = Self { name: path.into(), format, target, existing };
        if output.is_replaceable() {
            tempfile::tempfile_in(output.target.with_file_name(""))?;
        }
        Ok(output)
    }

    /// A device or a pipe is not.
    fn is_replaceable(&self) -> bool {
        self.existing.as_ref().is_none_or(fs::Metadata::is_file)
    }

    /// Writes it as `produce` goes along.
    pub fn stream(&self, produce: impl FnOnce(&mut BufWriter<&fs::File>) -> Result<()>) -> Result<()> {
        let fill = |file: &fs::File| {
            let mut buffered = BufWriter::with_capacity(1 << 20, file);
            produce(&mut buffered)?;
            Ok(buffered.flush()?)
        };
        let outcome = match self.is_replaceable() {
            true => self.stage(fill).and_then(|staged| Ok(staged.rename(&self.target)?)),
            false => fs::File::create(&self.target).map_err(Into::into).and_then(|file| fill(&file)),
        };
        outcome.map_err(
            |error| if error.is::<io::Error>() { error.context(cannot_write(&self.name)) } else { error },
        )
    }

    /// A finished copy beside the target.
    fn stage(&self, fill: impl FnOnce(&fs::File) -> Result<()>) -> Result<Staged> {
        let staged = Staged::beside(&self.target)?;
        if let Some(existing) = &self.existing {
            staged.file().set_permissions(existing.permissions())?;
        }
        fill(staged.file())?;
        staged.file().sync_all()?;
        Ok(staged)
    }
}

/// Refuses a file that is named twice. Warns of a misleading name, and of one that is an input's.
pub fn review(outputs: &[Option<&Output>], inputs: &[PathBuf]) -> Result<()> {
    let outputs: Vec<_> = outputs.iter().flatten().filter(|output| output.is_replaceable()).collect();
    for (index, output) in outputs.iter().enumerate() {
        let is_repeated = outputs[..index].iter().any(|earlier| earlier.target == output.target);
        ensure!(!is_repeated, "{} is named for two outputs", output.name.display());
    }
    for Output { name, format, target, .. } in outputs {
        let ending = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if ending != *format && FORMATS.contains(&ending.as_str()) {
            remark!("warning: {} will be in the .{format} format, not .{ending}", name.display());
        }
        if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == *target)) {
            remark!("warning: {} is an input, and will be overwritten", name.display());
        }
    }
    Ok(())
}

/// Replaces no file until all the new ones are on the disk.
pub fn write_all(files: &[(&Output, Vec<u8>)]) -> Result<()> {
    let mut staged = Vec::new();
    for (output, bytes) in files.iter().filter(|(output, _)| output.is_replaceable()) {
        let copy = output.stage(|mut file| Ok(file.write_all(bytes)?));
        staged.push((copy.with_context(|| cannot_write(&output.name))?, output));
    }
    // Devices and pipes can still fail, so they go before any renaming.
    for (output, bytes) in files.iter().filter(|(output, _)| !output.is_replaceable()) {
        fs::write(&output.target, bytes).with_context(|| cannot_write(&output.name))?;
    }
    staged.into_iter().try_for_each(|(file, output)| {
        file.rename(&output.target).with_context(|| cannot_write(&output.name))
    })
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
