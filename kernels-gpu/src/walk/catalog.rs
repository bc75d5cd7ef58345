//! The entry points of the spreading and interpolation kernels: one for each precision, dimension, form and width that
//! the planner may pick.

use rustnufft_shared::device::gridding::{DerivativeArgs, GriddingArgs};
use rustnufft_shared::device::tile::{Form, Tile, Verb, WARP, has_walk};
use rustnufft_shared::kernel::{MAX_SINGLE_WIDTH, MAX_WIDTH, MIN_WIDTH};

use crate::walk::gather::gather;
use crate::walk::gather_gradient::gather_gradient;
use crate::walk::interpolate::interpolate;
use crate::walk::split;
use crate::walk::spread::spread;

macro_rules! walks {
    ($($name:literal => $walk:ident::<$real:ty, $dim:literal, $form:ident> for [$($width:literal)*];)*) => {$(
        const _: () = check_widths(size_of::<$real>(), $dim, Form::$form, verb(stringify!($walk)), &[$($width),*]);
        $(const _: () = {
            const TILE: Tile = Tile::new(size_of::<$real>(), $dim, $width, Form::$form);
            kernels! {
                $name[$width](GriddingArgs<$real>) => $walk::<$real, $dim, $width, { Form::$form as usize }, false>,
                TILE.threads(), walk_blocks(TILE, verb(stringify!($walk)));
                $name + "_packed"[$width](GriddingArgs<$real>) => $walk::<$real, $dim, $width, { Form::$form as usize }, true>,
                TILE.threads(), walk_blocks(TILE.packed_if(true), verb(stringify!($walk)));
            }
        };)*
    )*};
}

macro_rules! gathers {
    ($($name:literal => <$real:ty, $dim:literal> for [$($width:literal)*];)*) => {$($(
        kernels! {
            $name[$width](GriddingArgs<$real>) => gather::<$real, $dim, $width, false>,
            WARP, gather_blocks(size_of::<$real>(), $dim, $width);
            $name + "_packed"[$width](GriddingArgs<$real>) => gather::<$real, $dim, $width, true>,
            WARP, gather_blocks(size_of::<$real>(), $dim, $width);
        }
    )*)*};
}

macro_rules! gradient_gathers {
    ($($name:literal => $real:ty: [$($width:literal)*];)*) => {$($(
        kernels! {
            $name[$width](DerivativeArgs<$real>) => gather_gradient::<$real, $width>,
            WARP, gather_blocks(size_of::<$real>(), 3, $width);
        }
    )*)*};
}

macro_rules! split_walks {
    ($($width:literal)*) => {
        const _: () = check_widths(4, 3, Form::Split, Verb::Spread, &[$($width),*]);
        $(const _: () = {
            const TILE: Tile = Tile::new(4, 3, $width, Form::Split);
            kernels! {
                "spread_f32_3d_split"[$width](GriddingArgs<f32>) => split::spread::<$width, false>,
                WARP, TILE.resident_blocks(Verb::Spread);
                "spread_f32_3d_split" + "_packed"[$width](GriddingArgs<f32>) => split::spread::<$width, true>,
                WARP, TILE.packed_if(true).resident_blocks(Verb::Spread);
                "interpolate_f32_3d_split"[$width](GriddingArgs<f32>) => split::interpolate::<$width, false>,
                WARP, TILE.resident_blocks(Verb::Interpolate);
                "interpolate_f32_3d_split" + "_packed"[$width](GriddingArgs<f32>) => split::interpolate::<$width, true>,
                WARP, TILE.packed_if(true).resident_blocks(Verb::Interpolate);
                "differentiate_f32_3d_split"[$width](DerivativeArgs<f32>) => split::differentiate::<$width>,
                WARP, TILE.resident_blocks(Verb::Differentiate);
            }
        };)*
    };
}

const fn verb(walk: &str) -> Verb {
    if matches!(walk.as_bytes(), b"spread") { Verb::Spread } else { Verb::Interpolate }
}

/// A kernel's name needs its width as a literal, so this checks at compile time that a list below agrees with
/// [`has_walk`].
const fn check_widths(real_bytes: usize, dim: usize, form: Form, verb: Verb, listed: &[usize]) {
    let mut width = MIN_WIDTH;
    let mut count = 0;
    while width <= if real_bytes == 8 { MAX_WIDTH } else { MAX_SINGLE_WIDTH } {
        if has_walk(real_bytes, dim, width, form, verb) {
            assert!(listed[count] == width);
            count += 1;
        }
        width += 1;
    }
    assert!(count == listed.len());
}

/// The blocks of a walk that should fit one multiprocessor. Before sm_90 each part of a cell takes an atomic of its
/// own, and so a few more registers.
const fn walk_blocks(tile: Tile, verb: Verb) -> usize {
    let is_tight = !cfg!(hopper) && verb.spreads() && tile.dim == 3;
    tile.blocks_with(tile.registers(verb) + if is_tight { 9 } else { 0 })
}

/// The blocks of a gather that should fit one multiprocessor, with registers for a point's kernel weights and a few
/// rows of loads in flight.
const fn gather_blocks(real_bytes: usize, dim: usize, width: usize) -> usize {
    let per_cell = if width < 8 { 2 * dim + 2 } else { 2 * dim + 5 };
    let registers = (64 + per_cell * width * real_bytes / 4).next_multiple_of(8);
    if registers > 256 { 8 } else { 4 * (512 / registers) }
}

walks! {
    "spread_f32_1d_narrow" => spread::<f32, 1, Narrow> for [2 3 4 5 6 7 8 9 10];
    "spread_f32_1d_batch" => spread::<f32, 1, Batch> for [2 3 4 5 6 7 8 9 10];
    "spread_f32_2d_narrow" => spread::<f32, 2, Narrow> for [2 3 4 5 6 7 8 9 10];
    "spread_f32_2d_batch" => spread::<f32, 2, Batch> for [2 3 4 5 6 7 8 9 10];
    "spread_f32_3d_narrow" => spread::<f32, 3, Narrow> for [2 3 4 5 6 7 8];
    "spread_f32_3d_wide" => spread::<f32, 3, Wide> for [2 3 4 5 6 7 8 9 10];
    "spread_f64_1d_narrow" => spread::<f64, 1, Narrow> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
    "spread_f64_1d_batch" => spread::<f64, 1, Batch> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
    "spread_f64_2d_narrow" => spread::<f64, 2, Narrow> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
    "spread_f64_2d_batch" => spread::<f64, 2, Batch> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
    "spread_f64_3d_narrow" => spread::<f64, 3, Narrow> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
    "interpolate_f32_3d_narrow" => interpolate::<f32, 3, Narrow> for [2 3 4 5 6 7 8];
    "interpolate_f32_3d_wide" => interpolate::<f32, 3, Wide> for [2 3 4 5 6 7 8 9 10];
    "interpolate_f64_2d_narrow" => interpolate::<f64, 2, Narrow> for [6 7 8 9 10 11 12];
    "interpolate_f64_3d_narrow" => interpolate::<f64, 3, Narrow> for [2 3 4 5];
}

gathers! {
    "gather_f32_1d" => <f32, 1> for [2 3 4 5 6 7 8 9 10];
    "gather_f32_2d" => <f32, 2> for [2 3 4 5 6 7 8 9 10];
    "gather_f32_3d" => <f32, 3> for [2 3 4 5 6 7 8 9 10];
    "gather_f64_1d" => <f64, 1> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
    "gather_f64_2d" => <f64, 2> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
    "gather_f64_3d" => <f64, 3> for [2 3 4 5 6 7 8 9 10 11 12 13 14 15 16];
}

gradient_gathers! {
    "gather_gradient_f32_2d" => f32: [3 4 5 6 7 8 9 10];
    "gather_gradient_f64_2d" => f64: [3 4 5 6 7 8 9 10 11 12 13 14 15 16];
}

split_walks!(4 5 6 7);

#[cfg(any(hopper, not(target_arch = "nvptx64")))]
mod tensor_cores {
    use super::*;
    use crate::walk::tensor::{interpolate, spread};

    walks! {
        "spread_f64_3d_tensor_narrow" => spread::<f64, 3, TensorNarrow> for [6 7 8 9 10 11 12 13 14 15];
        "spread_f64_3d_tensor_wide" => spread::<f64, 3, TensorWide> for [6 7 8 9 10 11 12 13 14 15];
        "interpolate_f64_3d_tensor_narrow" => interpolate::<f64, 3, TensorNarrow> for [6 7 8 9 10 11 12 13 14 15];
        "interpolate_f64_3d_tensor_wide" => interpolate::<f64, 3, TensorWide> for [6 7 8 9 10 11 12 13 14 15];
    }
}
