//! What each form of spreading and interpolation costs.

use rustnufft_shared::device::split::{FEWEST_PLANES, OCTETS, PASS};
use rustnufft_shared::device::tile::{Form, Tile, Verb, has_walk};

use super::card::Card;
use super::{product, tuning};
use crate::backend::gpu::cuda::Properties;
use crate::spec::{Request, Storage};

/// How many times as much a transform rounds with split-precision products, in the part that the deconvolution
/// amplifies.
const SPLIT_ROUNDING: f64 = 1.4;
/// The tensor cores before Hopper keep one bit less, and truncate after eight terms. On the emulator, that rounds
/// sums of one sign by up to a third more.
const SPLIT_ROUNDING_BEFORE_HOPPER: f64 = 1.9;

/// Measured over counted time in 3D, for spreading and for interpolation. `benches/board/costs.py` fits them.
fn walk_factors(form: Form, real_bytes: usize) -> [f64; 2] {
    match (form, real_bytes) {
        (Form::Narrow, 4) => [1.03, 0.96],
        (Form::Narrow, _) => [1.14, 1.24],
        (Form::Wide, _) => [1.07, 1.06],
        (Form::TensorNarrow, _) => [0.97, 1.10],
        (Form::TensorWide, _) => [0.98, 1.17],
        (Form::Split, _) => [1.16, 1.33],
        (Form::Batch, _) => [1.0; 2],
    }
}

/// The same for the gather.
const GATHER_FACTOR: f64 = 0.7;

/// The kernels that spread and interpolate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    pub form: Form,
    /// Whether interpolation gives each point a thread, instead of walking the pencils.
    pub gather: bool,
}

/// The fastest method, and its cycles for spreading and for interpolating one vector.
pub fn best_method(gpu: &Properties, request: &Request, grid: &[usize], width: usize) -> (Method, [f64; 2]) {
    let load = Load::new(gpu, request, grid, width);
    let clearing = load.cells * load.cell_bytes() / load.card.memory_bytes;
    let gather = if tuning::allows("gather") { load.gather() } else { f64::INFINITY };
    let mut best = (Method { form: Form::Narrow, gather: true }, [f64::INFINITY; 2]);
    for form in Form::ALL.into_iter().filter(|&form| form != Form::Batch) {
        let Some(spreading) = load.walk(form, Verb::Spread) else { continue };
        let walk =
            load.walk(form, Verb::Interpolate).filter(|_| tuning::allows("walk")).unwrap_or(f64::INFINITY);
        let cycles = [clearing + spreading, walk.min(gather)];
        if cycles[0] + cycles[1] < best.1[0] + best.1[1] {
            best = (Method { form, gather: gather < walk }, cycles);
        }
    }
    best
}

struct Load<'a> {
    gpu: &'a Properties,
    card: Card,
    request: &'a Request,
    grid: &'a [usize],
    width: usize,
    storage: Storage,
    points: f64,
    /// The cells of the grid, as it is stored.
    cells: f64,
}

impl<'a> Load<'a> {
    fn new(gpu: &'a Properties, request: &'a Request, grid: &'a [usize], width: usize) -> Self {
        let storage = request.storage(grid, width);
        let points = request.points as f64;
        let cells = request.sets as f64 * product(&storage.shape(grid));
        Self { gpu, card: Card::new(gpu), request, grid, width, storage, points, cells }
    }

    /// The tile of this form, if the card has that walk and it suits the grid and the tolerance.
    fn tile(&self, form: Form, verb: Verb) -> Option<Tile> {
        let real_bytes = self.request.precision.bytes();
        let dim = self.grid.len();
        let gpu = self.gpu;
        let tile = has_walk(real_bytes, dim, self.width, form, verb)
            .then(|| Tile::new(real_bytes, dim, self.width, form))?;
        let fits =
            [tile, tile.packed_if(true)].iter().all(|tile| tile.shared_bytes(verb) <= gpu.shared_bytes);
        let rounding = if gpu.architecture >= 90 { SPLIT_ROUNDING } else { SPLIT_ROUNDING_BEFORE_HOPPER };
        let can_split = || {
            // A deterministic plan takes no split walk: with fixed-point sums it is no faster.
            self.card.half_product.is_some()
                && !self.request.deterministic
                && self.storage.sorted_shape(self.grid)[0] >= FEWEST_PLANES
                && self.request.affords_rounding(self.grid, self.width, rounding)
        };
        let is_usable = if tile.tensor { gpu.hopper && gpu.fast_f64 } else { !tile.split || can_split() };
        (fits && is_usable && tuning::allows(form.name()))
            .then(|| tile.packed_if(self.storage == Storage::Packed))
    }

    /// The cycles of one vector's walk.
    fn walk(&self, form: Form, verb: Verb) -> Option<f64> {
        let tile = self.tile(form, verb)?;
        let bin = tile.bin();
        let depth = tile.depth() as f64;
        let bins =
            self.cells / (bin[0] * bin[1]) as f64 * if tile.dim == 1 && tile.packed { 2.0 } else { 1.0 };
        // The expected number of runs of this many planes that have points, if the points are uniform.
        let occupied = |planes: f64| bins / planes * (1.0 - (-self.points / bins * planes).exp());
        let visited = depth * occupied(depth);
        let per_plane = if verb.spreads() && !tile.tensor { 32.0 } else { 48.0 };
        let arithmetic = if tile.split {
            let reach = (tile.real_planes() + 1 - tile.width) as f64;
            let passes = occupied(if tile.packed { 1.0 } else { reach }).hypot(self.points / PASS as f64);
            self.points * 3.3 + passes * self.split_pass(tile, verb) + visited * (14.0 + tile.x as f64)
        } else if tile.tensor {
            let group = if verb.spreads() { 4.0 } else { 8.0 };
            let padded_points =
                (self.points + occupied(1.0) * (group - 1.0) / 2.0).max(occupied(1.0) * group);
            // A block that is alone on its multiprocessor leaves it idle at each barrier.
            let idling = if tile.resident_blocks(verb) == 1 { 1.25 } else { 1.0 };
            padded_points * (1.45 * depth + if tile.packed { 4.5 } else { 3.0 }) * idling
                + visited * per_plane
        } else {
            let multiply_adds = 2.0 * tile.rows as f64 * (depth + 1.0) / tile.points_at_once() as f64;
            self.points * (self.card.multiply_add(tile.real_bytes) * multiply_adds + 5.0)
                + visited * per_plane
        };
        let tile_cells = visited * (tile.x * tile.y()) as f64;
        let cache = match verb {
            Verb::Spread => tile_cells.min(self.points * self.cells_under_point()) / self.card.atomic_bytes,
            _ => tile_cells / self.card.cache_bytes,
        };
        let factor = if tile.dim == 3 {
            walk_factors(form, tile.real_bytes)[usize::from(!verb.spreads())]
        } else {
            1.0
        };
        Some(
            factor
                * overlapped([tile.slices as f64 * arithmetic, cache * self.cell_bytes(), self.memory(verb)]),
        )
    }

    /// The cycles of one pass of a split walk: the products, and the instructions that prepare and sum them, which
    /// hardly overlap.
    fn split_pass(&self, tile: Tile, verb: Verb) -> f64 {
        let planes = tile.depth() as f64;
        let octets = OCTETS as f64;
        let (products, others) = match verb {
            Verb::Spread if !tile.packed => (3.0 * planes * octets, planes * (9.0 + 4.0 * octets)),
            Verb::Spread => (3.0 * planes * octets, planes * (18.0 + 4.0 * octets)),
            _ => (2.0 * planes * (1.0 + octets), 11.0 * planes + 20.0),
        };
        products * self.card.half_product.unwrap_or(f64::INFINITY) + 0.33 * (others + 30.0)
    }

    fn gather(&self) -> f64 {
        let dim = self.grid.len();
        let width = self.width;
        let real_bytes = self.request.precision.bytes();
        let in_pairs = real_bytes == 4 && !(dim == 1 && self.storage == Storage::Packed);
        let loads =
            self.cells_under_point() * if in_pairs { (width / 2 + 1) as f64 / width as f64 } else { 1.0 };
        // Sparse points share few cache lines with their neighbours in the warp.
        let density = self.points / self.cells;
        let conflicts = (0.2 + 0.6 / (1.0 + 4.0 * density)) * if dim == 3 { 1.5 } else { 1.0 };
        let cycles_per_load = conflicts + if real_bytes == 8 && self.card.has_slow_f64 { 1.0 } else { 0.0 };
        let factor = if dim == 3 { GATHER_FACTOR } else { 1.0 };
        factor
            * overlapped([self.points * (loads * cycles_per_load + 1.5), self.memory(Verb::Interpolate), 0.0])
    }

    /// The cycles that moving the points, the values and the grid takes.
    fn memory(&self, verb: Verb) -> f64 {
        let grid = self.cells.min(self.points * self.cells_under_point()) * self.cell_bytes();
        (self.points * 72.0 + grid * if verb.spreads() { 2.0 } else { 1.0 }) / self.card.memory_bytes
    }

    fn cells_under_point(&self) -> f64 {
        (self.width.pow(self.grid.len() as u32 - 1) * self.storage.depth(self.width)) as f64
    }

    fn cell_bytes(&self) -> f64 {
        2.0 * self.request.precision.bytes() as f64
    }
}

/// The time of work on separate units, which overlaps well but not perfectly.
fn overlapped(cycles: [f64; 3]) -> f64 {
    cycles.iter().map(|cycles| cycles * cycles).sum::<f64>().sqrt()
}
