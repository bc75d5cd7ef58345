//! BART's pairs of files: the sizes in `NAME.hdr`, and column-major `complex64` in `NAME.cfl`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::array::{Data, Role};
use super::contents::Contents;

/// BART's first axes are an image's, or the coordinate, the readout and the spoke. Coils and frames follow.
const OWN_AXES: usize = 3;

/// The header and the data, given either's name or, as BART takes it, their common stem.
pub fn pair(path: &Path) -> Option<[PathBuf; 2]> {
    let endings = ["hdr", "cfl"];
    if path.extension().is_some_and(|given| endings.iter().any(|ending| given == *ending)) {
        // An output of ours holds .npy bytes under any name.
        let pair = endings.map(|ending| path.with_extension(ending));
        return (pair[0].exists() || !super::npy::is_file(path)).then_some(pair);
    }
    let pair = endings.map(|ending| {
        let mut name = path.as_os_str().to_owned();
        name.push(format!(".{ending}"));
        PathBuf::from(name)
    });
    (!path.is_file() && pair[1].exists()).then_some(pair)
}

/// Axes of length one are dropped, and the rest are put slowest first. An image's own axes keep their
/// order, so that they pair with the coordinates as in BART.
pub fn read([header, numbers]: &[PathBuf; 2], role: Role) -> Result<Data> {
    let text = fs::read_to_string(header).with_context(|| format!("its header {}", header.display()))?;
    let sizes = sizes(&text).with_context(|| {
        format!("its header {} lacks the line `# Dimensions` with whole numbers below it", header.display())
    })?;
    let mut data = Data::new("<c8", &sizes, false, Contents::of(numbers)?, 0)?;
    let own = OWN_AXES.min(sizes.len());
    match role {
        Role::Modes | Role::Maps => data.axes[..own].reverse(),
        Role::Points | Role::Targets => ensure!(
            sizes[own..].iter().all(|&size| size == 1),
            "it holds several trajectories, along an axis after the third: take one out with `bart slice`"
        ),
        Role::Values | Role::Weights => {}
    }
    data.axes.reverse();
    data.axes.retain(|&(len, _)| len != 1);
    Ok(data)
}

fn sizes(header: &str) -> Option<Vec<usize>> {
    let mut lines = header.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.find(|line| line.ends_with("Dimensions"))?;
    lines.next()?.split_whitespace().map(|size| size.parse().ok()).collect()
}
