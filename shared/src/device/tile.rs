//! How the GPU's spreading and interpolation kernels lay their lanes over the fine grid.
//!
//! A kernel *walks* along a *pencil*: a column of the grid along z. The pencil's cross-section is a [`Tile`], and the
//! kernel keeps a window of the tile's planes in registers. The host sizes bins, launches and shared memory from the
//! same shapes.
//!
//! Axes are named x (fastest), y and z (slowest). 2D grids have x and z; 1D grids have x alone.

use super::split;
use crate::symmetry::packed_width;

/// How a walk uses its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The least arithmetic for each point. In 1D and 2D, for one vector.
    Narrow,
    /// 3D: fewer visits to each cell, for sparse points.
    Wide,
    /// 1D and 2D: vectors of a batch take the place of the rows along y.
    Batch,
    /// 3D in `f64` on sm_90's tensor cores.
    TensorNarrow,
    TensorWide,
    /// 3D in `f32` on the tensor cores of sm_80 and later, with each number split into two `f16`.
    Split,
}

impl Form {
    pub const ALL: [Self; 6] =
        [Self::Narrow, Self::Wide, Self::Batch, Self::TensorNarrow, Self::TensorWide, Self::Split];

    /// This part of a kernel's name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Narrow => "narrow",
            Self::Wide => "wide",
            Self::Batch => "batch",
            Self::TensorNarrow => "tensor_narrow",
            Self::TensorWide => "tensor_wide",
            Self::Split => "split",
        }
    }
}

/// The operation that a walk carries out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Spread,
    Interpolate,
    /// Interpolates the derivative along each axis.
    Differentiate,
}

impl Verb {
    pub const fn spreads(self) -> bool {
        matches!(self, Self::Spread)
    }

    /// This part of a kernel's name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Spread => "spread",
            Self::Interpolate => "interpolate",
            Self::Differentiate => "differentiate",
        }
    }
}

pub const WARP: usize = 32;
/// The most cells of one plane that a lane holds.
pub const MAX_ROWS: usize = 6;
/// The most vectors that share one walk.
pub const MAX_VECTORS: usize = 8;
/// The bytes of the widest load.
const QUAD: usize = 16;

/// Whether a kernel exists for this precision, dimension, width, form and operation.
pub const fn has_walk(real_bytes: usize, dim: usize, width: usize, form: Form, verb: Verb) -> bool {
    let spread = verb.spreads();
    match (real_bytes, dim, form) {
        (4, 3, Form::Split) => matches!(width, 4..=7),
        _ if matches!(verb, Verb::Differentiate) => false,
        (4, 3, Form::Narrow) => width <= 8,
        (4, 3, Form::Wide) => true,
        (8, 3, Form::Narrow) => spread || width <= 5,
        (8, 3, Form::TensorNarrow | Form::TensorWide) => matches!(width, 6..=15),
        (8, 2, Form::Narrow) => spread || matches!(width, 6..=12),
        (_, 1 | 2, Form::Narrow | Form::Batch) => spread,
        _ => false,
    }
}

/// The cross-section of a pencil that a block keeps in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub dim: usize,
    pub width: usize,
    /// The bytes of one real number.
    pub real_bytes: usize,
    /// Cells along x.
    pub x: usize,
    /// Groups of lanes along y.
    pub lanes_y: usize,
    /// Rows that each lane holds.
    pub rows: usize,
    /// The warps that share the tile. In the tensor forms they make up one block; otherwise each is a block of its own.
    pub slices: usize,
    /// Whether the walk multiplies `f64` on the tensor cores.
    pub tensor: bool,
    /// Whether the walk multiplies split `f32` on the tensor cores, with shared memory as in [`super::split`]. Then
    /// only `x` and `lanes_y` describe its lanes.
    pub split: bool,
    /// Whether the values are real, and the grid [packed](crate::symmetry).
    pub packed: bool,
}

impl Tile {
    pub const fn new(real_bytes: usize, dim: usize, width: usize, form: Form) -> Self {
        let double = real_bytes == 8;
        let span = if width <= 12 { 16 } else { 32 };
        let (x, lanes_y, rows, slices) = match (dim, form) {
            (3, Form::TensorNarrow) => (16, 4, 1, 4),
            (3, Form::TensorWide) => (16, 4, 1, 6),
            (_, Form::Split) => (8 * split::OCTETS, 8, 1, 1),
            (3, Form::Narrow) if width <= 5 => (8, 4, 2, 1),
            (3, _) if double && width <= 12 => (16, 2, 2, (width + 3).div_ceil(4)),
            (3, _) if double => (32, 1, 1, width + 3),
            (3, Form::Narrow) if width <= 7 => (10, 3, 3, 1),
            (3, Form::Narrow) if width == 8 => (10, 3, 4, 1),
            (3, _) if width <= 5 => (16, 2, 4, 1),
            (3, _) if width <= 7 => (10, 3, 4, 1),
            (3, _) => (16, 2, 6, 1),
            (_, Form::Batch) => (span, WARP / span, if double { 2 } else { 4 }, 1),
            _ => (span, 1, 1, 1),
        };
        Self {
            dim,
            width,
            real_bytes,
            x,
            lanes_y,
            rows,
            slices,
            tensor: matches!(form, Form::TensorNarrow | Form::TensorWide),
            split: matches!(form, Form::Split),
            packed: false,
        }
    }

    /// This tile, for a packed grid or a plain one. Packing leaves the bins as they are, so one sort serves both.
    pub const fn packed_if(self, packed: bool) -> Self {
        Self { packed, ..self }
    }

    /// In a spreading record, the distance in real numbers from one lane's rows to the next lane's.
    pub const fn row_pitch(self) -> usize {
        if self.packed { self.rows.next_power_of_two() } else { 2 * self.rows }
    }

    /// Rows that one warp holds: cells along y in 3D, vectors otherwise.
    pub const fn warp_rows(self) -> usize {
        self.lanes_y * self.rows
    }

    /// Cells along y.
    pub const fn y(self) -> usize {
        if self.dim == 3 { self.warp_rows() * self.slices } else { 1 }
    }

    /// Stored planes in the window.
    pub const fn depth(self) -> usize {
        match (self.dim, self.packed) {
            (1, _) => 1,
            (_, true) => packed_width(self.width),
            (_, false) if self.split => self.real_planes(),
            (_, false) => self.width,
        }
    }

    /// Planes in the window, before any packing.
    pub const fn real_planes(self) -> usize {
        if self.split || self.packed { 2 * packed_width(self.width) } else { self.width }
    }

    /// Vectors that share one walk.
    pub const fn vectors(self) -> usize {
        if self.dim == 3 { 1 } else { self.warp_rows() }
    }

    /// Points that a warp spreads at once, on lanes that would otherwise idle.
    pub const fn points_at_once(self) -> usize {
        if self.tensor { 4 } else { WARP / (self.x * self.lanes_y) }
    }

    /// The size of a bin along x and y: the number of cells on which a kernel can start and still lie inside the tile.
    pub const fn bin(self) -> [usize; 2] {
        // Tiles that start on even cells move two cells at a time.
        let x = if self.split { (self.x + 1 - self.width) & !1 } else { self.x + 1 - self.width };
        [x, if self.dim == 3 { self.y() + 1 - self.width } else { 1 }]
    }

    pub const fn threads(self) -> usize {
        if self.tensor { WARP * self.slices } else { WARP }
    }

    /// The blocks that should fit one multiprocessor.
    pub const fn resident_blocks(self, verb: Verb) -> usize {
        self.blocks_with(self.registers(verb))
    }

    /// The blocks that fit one multiprocessor if each thread has this many registers.
    pub const fn blocks_with(self, registers: usize) -> usize {
        let blocks = 4 * (512 / registers.next_multiple_of(8)) * WARP / self.threads();
        if blocks == 0 { 1 } else { blocks }
    }

    /// The registers that a thread needs: for its part of the window, and an allowance for everything else.
    pub const fn registers(self, verb: Verb) -> usize {
        if self.split {
            return self.depth() * self.x / 2 + if matches!(verb, Verb::Differentiate) { 136 } else { 96 };
        }
        let cells = if self.tensor { 2 } else { self.rows } * self.depth();
        let prefetched = 2 * (self.vectors() - 1);
        let others = match (self.real_bytes, self.width) {
            (4, ..=7) => 64,
            (4, _) => 80,
            (_, ..=12) if !self.tensor => 80,
            (_, ..=12) => 88,
            _ => 120,
        };
        // A packed window is half as large, but its points have as many weights along z.
        let along_z = if self.packed
            && self.dim == 3
            && !self.tensor
            && verb.spreads()
            && cells * self.real_bytes >= 64
        {
            16
        } else {
            0
        };
        (cells + prefetched) * self.real_bytes / 2 + others + along_z
    }

    /// How a point's weights are laid out in shared memory for spreading or for interpolating.
    pub const fn record(self, verb: Verb) -> Record {
        let quad = QUAD / self.real_bytes;
        let spread = verb.spreads();
        let x_len = if self.dim == 1 && self.packed {
            // One more pair of weights for a bin that starts on an odd cell, and one pair of zeros for the idle lanes.
            self.x + 4
        } else if spread || self.tensor {
            self.x
        } else {
            0
        };
        let y_len = if spread && !self.tensor {
            self.lanes_y * self.row_pitch()
        } else if self.dim == 3 {
            self.y()
        } else {
            0
        };
        let y = x_len.next_multiple_of(quad);
        let z = y + y_len.next_multiple_of(quad);
        let z_len = self.real_planes();
        let value = z + if self.dim == 1 { 0 } else { z_len.next_multiple_of(quad) };
        // Either pitch puts the records that neighbouring lanes touch together on different banks.
        let pitch = if self.tensor { ((value + 2).div_ceil(4) | 1) * 4 } else { ((value / quad) | 1) * quad };
        Record { y, z, value, pitch }
    }

    /// Partial sums that interpolation keeps for each point, with padding.
    pub const fn partial_sums(self) -> usize {
        if self.tensor { self.slices } else { WARP / self.points_at_once() + 1 }
    }

    pub const fn shared_bytes(self, verb: Verb) -> usize {
        if self.split {
            return split::shared_bytes(self, verb);
        }
        let parts = if self.packed && !self.tensor { 1 } else { 2 };
        let sums = if verb.spreads() { 0 } else { parts * self.partial_sums() };
        let plane = if self.tensor { 4 } else { 0 };
        self.threads() * ((self.record(verb).pitch + sums) * self.real_bytes + plane)
    }
}

/// The layout of a point's record in shared memory: where its kernel weights along each axis start, in real numbers.
/// The weights along x come first.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub y: usize,
    pub z: usize,
    /// Where the point's strength is, in the tensor forms.
    pub value: usize,
    /// The distance from one record to the next.
    pub pitch: usize,
}
