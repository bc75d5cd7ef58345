//! The leading axes of the arrays, matched by BART's dimensions.
//!
//! Points, weights and maps may differ along some of them, such as time or slices. Those axes, and all
//! slower ones, count the *frames*. Each frame is a transform of its own, and the results follow each other.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use crate::files::cfl::{COILS, DIMENSIONS, MAP_SETS};
use crate::files::{Array, Role};
use crate::inputs::Inputs;
use crate::shapes::count;
use crate::text::tuple;

pub struct Batch {
    /// The dimension and the length of each leading axis of the result, slowest first.
    pub axes: Vec<(usize, usize)>,
    /// How many of the slowest axes count the frames.
    frame_axes: usize,
}

impl Batch {
    /// `leading` counts the leading axes of the values, and those of the maps if there are any.
    pub fn fit(inputs: &mut Inputs, leading: (usize, Option<usize>)) -> Result<Self> {
        if !inputs.values.has_roles() {
            inputs.values.dimensions = name_axes(inputs, leading.0)?;
        }
        if let (Some(maps), Some(leading)) =
            (inputs.maps.as_mut().filter(|maps| !maps.has_roles()), leading.1)
        {
            // The maps' last leading axis is the coils, and any others are the values' axes before the coils.
            let mut dimensions: Vec<_> =
                inputs.values.dimensions.iter().copied().filter(|&d| d != COILS).collect();
            dimensions.push(COILS);
            ensure!(
                leading <= dimensions.len(),
                "{maps} does not fit: it has more axes than {}",
                inputs.values
            );
            maps.dimensions = dimensions.split_off(dimensions.len() - leading);
        }
        let values = &inputs.values;
        let mut axes = BTreeMap::from_iter(values.leading());
        let mut fastest = usize::MAX;
        for array in inputs.settings() {
            for (dimension, len) in array.leading().filter(|&(_, len)| len != 1) {
                if (array.role, dimension) == (Role::Maps, COILS) {
                    continue;
                }
                ensure!(
                    dimension != COILS || inputs.maps.is_none(),
                    "{array} differs between coils, which --maps does not allow"
                );
                // One image may be sampled in every frame, and one scan may meet several sets of maps.
                let may_repeat =
                    values.role == Role::Modes || (array.role, dimension) == (Role::Maps, MAP_SETS);
                let found = axes.insert(dimension, len).unwrap_or(1);
                ensure!(
                    found == len || (found == 1 && may_repeat),
                    "{array} does not fit {values}: it has {len} {}, where {found} would fit",
                    along(array, dimension)
                );
                fastest = fastest.min(dimension);
            }
        }
        if let Some(maps) = &inputs.maps {
            let given = maps.len_along(COILS);
            let needed = axes.remove(&COILS).unwrap_or(1);
            ensure!(
                given == needed && given > 0,
                "{maps} does not fit: its number of coils is {given}, and that of {values} is {needed}"
            );
        }
        let frame_axes = axes.range(fastest..).count();
        let batch = Self { axes: axes.into_iter().rev().collect(), frame_axes };
        ensure!(batch.frame_count() > 0, "{values} has no frames");
        Ok(batch)
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|&(_, len)| len).collect()
    }

    /// The leading axes of one frame's result.
    pub fn shape_in_frame(&self) -> Vec<usize> {
        self.shape().split_off(self.frame_axes)
    }

    pub fn frame_count(&self) -> usize {
        count(&self.shape()[..self.frame_axes])
    }

    /// The last frame takes the inputs with it, so that a single frame's files can be freed once it is read.
    pub fn frames(&self, inputs: Inputs) -> impl Iterator<Item = Inputs> {
        std::iter::repeat_n(inputs, self.frame_count()).enumerate().map(|(mut rest, inputs)| {
            let mut place = self.axes[..self.frame_axes].to_vec();
            for (_, len) in place.iter_mut().rev() {
                (rest, *len) = (rest / *len, rest % *len);
            }
            inputs.at(&place)
        })
    }
}

/// Assigns BART's dimensions to the leading axes of values that have none. The axes begin with the dimensions along
/// which BART's files differ. Of the rest, the last is the coils, and the others take the slowest dimensions that keep
/// the order.
fn name_axes(inputs: &Inputs, leading: usize) -> Result<Vec<usize>> {
    let values = &inputs.values;
    let differing = inputs.settings().flat_map(|array| {
        array.leading().filter(|&(dimension, _)| array.role != Role::Maps || dimension > MAP_SETS)
    });
    let (mut dimensions, lens): (Vec<_>, Vec<_>) = BTreeMap::from_iter(differing).into_iter().rev().unzip();
    if leading == 0 {
        return Ok(Vec::new());
    }
    let Some(rest) = leading.checked_sub(lens.len()) else {
        bail!("{values} does not fit: it must begin with the frames' axes, {}", tuple(&lens))
    };
    // A result has the slices ahead of the frames, so an .npy file of ours need not begin with the frames.
    ensure!(
        lens.is_empty() || !values.shape[1..leading].windows(lens.len()).any(|axes| axes == lens),
        "{values} has the frames' axes, {}, in more than one place or not first: give it as a .cfl file",
        tuple(&lens)
    );
    let end = dimensions.last().copied().unwrap_or(DIMENSIONS.max(MAP_SETS + rest));
    let free = (MAP_SETS + 1..end).rev().take(rest.saturating_sub(1));
    dimensions.extend(free.chain((rest > 0 && end > COILS).then_some(COILS)));
    ensure!(dimensions.len() == leading, "{values} has too many axes after its frames for BART's dimensions");
    Ok(dimensions)
}

fn along(array: &Array, dimension: usize) -> String {
    match array.has_roles() {
        true => format!("along dimension {dimension}"),
        false => "on a leading axis".into(),
    }
}
