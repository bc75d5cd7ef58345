//! How much of a fine grid is stored, when one side of a transform is real.

use rustnufft_shared::symmetry::{Slab, packed_width};

use super::{Request, Spec};
use crate::error::{Error, Result};

/// The side of a transform that is real, with its weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    None,
    RealValues,
    RealModes,
}

impl Symmetry {
    /// The symmetry to use, given whether the values are real and whether the modes are. Real values save more.
    pub fn of([values, modes]: [bool; 2]) -> Self {
        match (values, modes) {
            (true, _) => Self::RealValues,
            (_, true) => Self::RealModes,
            _ => Self::None,
        }
    }
}

/// How much of a fine grid is stored. See [`rustnufft_shared::symmetry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Whole,
    Packed,
    Slab(Slab),
}

impl Storage {
    /// The stored cells along each axis.
    pub fn shape(self, grid: &[usize]) -> Vec<usize> {
        [&[self.planes(grid[0])], &grid[1..]].concat()
    }

    /// The stored cells of one grid. The product saturates.
    pub fn cells(self, grid: &[usize]) -> usize {
        grid[1..].iter().fold(self.planes(grid[0]), |cells, &len| cells.saturating_mul(len))
    }

    /// The stored planes under a kernel.
    pub fn depth(self, width: usize) -> usize {
        if self == Self::Packed { packed_width(width) } else { width }
    }

    /// The slab that the points are sorted into, if they are reflected.
    pub fn reflecting(self) -> Option<Slab> {
        match self {
            Self::Slab(slab) if slab.reflects() => Some(slab),
            _ => None,
        }
    }

    /// The grid that the points are sorted into. Packing comes after the sort.
    pub fn sorted_shape(self, grid: &[usize]) -> Vec<usize> {
        if self == Self::Packed { grid.to_vec() } else { self.shape(grid) }
    }

    /// This storage's part of a plan's description.
    pub fn words(self) -> &'static str {
        match self {
            Self::Whole => "",
            Self::Packed => ", real values",
            Self::Slab(_) => ", real modes",
        }
    }

    fn planes(self, len: usize) -> usize {
        match self {
            Self::Whole => len,
            Self::Packed => len / 2,
            Self::Slab(slab) => slab.planes() as usize,
        }
    }
}

impl Request {
    /// Refuses a call whose values and modes, real or not, do not have the symmetry that the grids are sized for.
    pub fn check_sides(&self, [values, modes]: [bool; 2]) -> Result<()> {
        let name = match self.symmetry {
            Symmetry::RealValues if !values => "values",
            Symmetry::RealModes if !modes => "modes",
            _ => return Ok(()),
        };
        Err(Error::invalid(
            name,
            format_args!("of a complex type"),
            "the plan's grids are sized for real ones; make a complex plan",
        ))
    }

    /// The storage that the plan's grids are sized for.
    pub fn storage(&self, grid: &[usize], width: usize) -> Storage {
        self.storage_for(self.symmetry, grid[0], width)
    }

    /// The storage for a call with this symmetry. A plan that has promised none reflects no points, so it can serve a
    /// call with any.
    fn storage_for(&self, symmetry: Symmetry, planes: usize, width: usize) -> Storage {
        match symmetry {
            _ if planes % 2 == 1 => Storage::Whole,
            Symmetry::RealValues if planes / 2 >= packed_width(width) => Storage::Packed,
            Symmetry::RealModes if symmetry == self.symmetry => {
                Storage::Slab(Slab::new(planes as u32, width as u32))
            }
            Symmetry::RealModes => Storage::Slab(Slab::whole(planes as u32)),
            _ => Storage::Whole,
        }
    }
}

impl Spec {
    /// The storage that the plan's grids are sized for.
    pub fn storage(&self) -> Storage {
        self.storage_for(self.request.symmetry)
    }

    pub fn storage_for(&self, symmetry: Symmetry) -> Storage {
        self.request.storage_for(symmetry, self.grid[0], self.kernel.width)
    }

    /// The cells in one vector's grids, over all sets. The product saturates.
    pub fn cells(&self) -> usize {
        self.cells_in(self.storage())
    }

    pub fn cells_in(&self, storage: Storage) -> usize {
        storage.cells(&self.grid).saturating_mul(self.request.sets)
    }
}
