//! NumPy's `.npz` archives of `.npy` files.

use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};
use zip::ZipArchive;

pub const MAGIC: &[u8] = b"PK";

/// The two parts of `FILE:MEMBER`, unless a file has that whole name.
pub fn split(path: &Path) -> Option<(&Path, &str)> {
    let (archive, member) = path.to_str()?.rsplit_once(':')?;
    (!path.exists() && Path::new(archive).is_file()).then_some((Path::new(archive), member))
}

/// The bytes of the named member. With no name, it is the only one, or else the one called `usual`.
pub fn member(file: impl Read + Seek, name: Option<&str>, usual: &str) -> Result<Vec<u8>> {
    let mut archive = ZipArchive::new(file).context("it is not a whole .npz archive")?;
    let bare = |name: &str| name.strip_suffix(".npy").unwrap_or(name).to_owned();
    let names = archive.file_names().map(|name| Ok(bare(&name?))).collect::<Result<Vec<_>>>()?;
    let wanted = bare(name.unwrap_or(usual));
    let index = match names.iter().position(|found| *found == wanted) {
        Some(index) => index,
        None if name.is_none() && names.len() == 1 => 0,
        None => bail!("it has no member {wanted}: choose one of [{}] as FILE.npz:MEMBER", names.join(", ")),
    };
    let mut bytes = Vec::new();
    let read = archive.by_index(index)?.read_to_end(&mut bytes);
    read.with_context(|| format!("its member {} cannot be unpacked", names[index]))?;
    Ok(bytes)
}
