//! Output files that are replaced whole or not at all.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::{cfl, input, npz, staging};
use crate::console::remark;

/// Endings by which other programs choose how to read a file.
const FORMATS: [&str; 28] = [
    "bmp", "cfl", "csv", "dcm", "fits", "gif", "gz", "h5", "hdf5", "hdr", "html", "jpeg", "jpg", "json",
    "mat", "nii", "npy", "npz", "pdf", "png", "pt", "svg", "tif", "tiff", "tsv", "txt", "xlsx", "zip",
];

/// Writes the contents of one output.
pub type Fill<'a> = Box<dyn FnOnce(&mut BufWriter<&fs::File>) -> Result<()> + 'a>;

pub fn fill_with<'a>(bytes: Vec<u8>) -> Fill<'a> {
    Box::new(move |file| Ok(file.write_all(&bytes)?))
}

/// A place that could be written when it was checked, before the work began.
pub struct Output {
    name: PathBuf,
    /// The usual ending of what is written there.
    format: &'static str,
    /// The output's path with links followed, so that a link stays a link.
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
                // A new file of such a name would be read in place of the array that the name now means.
                ensure!(
                    npz::split(path).is_none(),
                    "it names a member of an archive: name a file of its own"
                );
                if let Some([_, numbers]) = cfl::pair_with_stem(path) {
                    bail!("it would hide BART's {}: add .cfl or .npy to the name", numbers.display());
                }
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

    /// Whether the output is a regular file or a new one. A device or a pipe cannot be replaced.
    fn is_replaceable(&self) -> bool {
        self.existing.as_ref().is_none_or(fs::Metadata::is_file)
    }

    /// Gives a finished copy beside the target, or nothing for a device or a pipe, which is written directly.
    fn write(&self, fill: Fill) -> Result<Option<NamedTempFile>> {
        let write_to = |file: &fs::File| {
            let mut buffered = BufWriter::with_capacity(1 << 20, file);
            fill(&mut buffered)?;
            anyhow::Ok(buffered.flush()?)
        };
        if !self.is_replaceable() {
            return write_to(&fs::File::create(&self.target)?).map(|()| None);
        }
        let staged = staging::beside(&self.target)?;
        if let Some(existing) = &self.existing {
            staged.as_file().set_permissions(existing.permissions())?;
        }
        write_to(staged.as_file())?;
        staged.as_file().sync_all()?;
        Ok(Some(staged))
    }
}

/// Refuses a file that is named twice, or that has been read as an input. Warns of a misleading name.
pub fn review(outputs: &[Option<&Output>]) -> Result<()> {
    let outputs: Vec<_> = outputs.iter().flatten().filter(|output| output.is_replaceable()).collect();
    for (index, output) in outputs.iter().enumerate() {
        let is_repeated = outputs[..index].iter().any(|earlier| earlier.target == output.target);
        ensure!(!is_repeated, "{} is named for two outputs", output.name.display());
        if let Some(input) = input::read_as(&output.target) {
            bail!(
                "{}: it is the input {}, so choose another name",
                cannot_write(&output.name),
                input.display()
            );
        }
    }
    for Output { name, format, .. } in outputs {
        let ending = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if ending != *format && FORMATS.contains(&ending.as_str()) {
            remark!("warning: {} will be in the .{format} format, not .{ending}", name.display());
        }
    }
    Ok(())
}

/// Replaces no file until all the new ones are on the disk, and none if an input has changed.
pub fn write_all(mut files: Vec<(&Output, Fill)>) -> Result<()> {
    // What a device or a pipe is given cannot be taken back, so it comes after the files that can still fail.
    files.sort_by_key(|(output, _)| !output.is_replaceable());
    let mut staged = Vec::new();
    for (output, fill) in files {
        input::check_unchanged()?;
        let blame = |error: anyhow::Error| {
            if error.is::<io::Error>() { error.context(cannot_write(&output.name)) } else { error }
        };
        staged.extend(output.write(fill).map_err(blame)?.map(|file| (file, output)));
    }
    let _no_signal_between_renamings = staging::hold();
    input::check_unchanged()?;
    staged.into_iter().try_for_each(|(file, output)| {
        let renamed = file.persist(&output.target).map(drop).map_err(|failure| failure.error);
        renamed.with_context(|| cannot_write(&output.name))
    })
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
