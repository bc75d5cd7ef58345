//! The name of every kernel, with the type of its argument as `kernels-gpu` declares it.

use rustnufft_shared::device::direct::{DirectArgs, PrepareArgs};
use rustnufft_shared::device::fourier::{ConvolveArgs, DeconvolveArgs, FftArgs, PairArgs};
use rustnufft_shared::device::gridding::{DerivativeArgs, GriddingArgs, ScaleArgs};
use rustnufft_shared::device::sort::{LevelArgs, OrderArgs, PermuteArgs, RadixArgs, SampleArgs, StableArgs};
use rustnufft_shared::device::tile::{Form, Tile, Verb};
use rustnufft_shared::formula::{Formula, FormulaArgs};
use rustnufft_shared::iteration::PassArgs;

use super::cuda::KernelName;
use super::launch::Real;

macro_rules! kernels {
    ($($function:ident $(<$precision:ident>)? ($args:ty);)*) => {$(
        pub fn $function $(<$precision: Real>)? () -> KernelName<$args> {
            let name = String::from(stringify!($function)) $(+ "_" + $precision::NAME)?;
            // SAFETY: the list below pairs each name with the argument that `kernels-gpu` declares for it.
            unsafe { KernelName::new(name) }
        }
    )*};
}

kernels! {
    sort_count_first<T>(LevelArgs);
    sort_place_first<T>(LevelArgs);
    sort_count<T>(LevelArgs);
    sort_place<T>(LevelArgs);
    sort_order(OrderArgs);
    sort_sample<T>(SampleArgs);
    radix_count(RadixArgs);
    radix_scan(RadixArgs);
    radix_move(RadixArgs);
    radix_keys<T>(StableArgs);
    radix_jobs(StableArgs);
    radix_collect<T>(StableArgs);
    weights_permute<T>(PermuteArgs<T>);
    fixed_prepare<T>(ScaleArgs<T>);
    fixed_scales<T>(ScaleArgs<T>);
    fixed_to_grid<T>(GriddingArgs<T>);
    fft_to_modes<T>(FftArgs<T>);
    fft_to_grid<T>(FftArgs<T>);
    fft_to_modes_in_two<T>(FftArgs<T>);
    fft_to_grid_in_two<T>(FftArgs<T>);
    fft_to_weighted_modes<T>(FftArgs<T>);
    fft_from_weighted_modes<T>(FftArgs<T>);
    fft_factor_to_modes<T>(FftArgs<T>);
    fft_factor_to_grid<T>(FftArgs<T>);
    fft_convolve<T>(ConvolveArgs<T>);
    fft_convolve_in_two<T>(ConvolveArgs<T>);
    fft_from_fixed<T>(FftArgs<T>);
    fft_to_real_modes<T>(FftArgs<T>);
    fft_from_real_modes<T>(FftArgs<T>);
    fft_from_packed<T>(FftArgs<T>);
    fft_to_packed<T>(FftArgs<T>);
    untangle_modes<T>(PairArgs<T>);
    tangle_modes<T>(PairArgs<T>);
    untangle_slab<T>(PairArgs<T>);
    tangle_slab<T>(PairArgs<T>);
    deconvolve_pad<T>(DeconvolveArgs<T>);
    deconvolve_crop<T>(DeconvolveArgs<T>);
    direct_prepare(PrepareArgs);
    direct_type1<T>(DirectArgs<T>);
    direct_type2<T>(DirectArgs<T>);
    iterate<T>(PassArgs<T>);
}

pub fn formula<F: Formula>() -> KernelName<FormulaArgs<F>> {
    // SAFETY: a formula names its own kernel.
    unsafe { KernelName::new(F::KERNEL.into()) }
}

pub fn walk<T: Real>(tile: Tile, form: Form, verb: Verb) -> KernelName<GriddingArgs<T>> {
    assert!(!matches!(verb, Verb::Differentiate));
    // SAFETY: the walks that spread and interpolate take `GriddingArgs` of the precision in their names.
    unsafe { gridding(format!("{}_{}_{}d_{}", verb.name(), T::NAME, tile.dim, form.name()), tile) }
}

pub fn gather<T: Real>(tile: Tile) -> KernelName<GriddingArgs<T>> {
    // SAFETY: the gathers take `GriddingArgs` of the precision in their names.
    unsafe { gridding(format!("gather_{}_{}d", T::NAME, tile.dim), tile) }
}

pub fn gradient<T: Real>(tile: Tile, form: Form) -> KernelName<DerivativeArgs<T>> {
    let family = match tile.dim {
        2 => format!("gather_gradient_{}_2d", T::NAME),
        _ => format!("{}_{}_3d_{}", Verb::Differentiate.name(), T::NAME, form.name()),
    };
    // SAFETY: both families take `DerivativeArgs` of the precision in their names.
    unsafe { gridding(family, tile) }
}

/// # Safety
/// The kernels of this family take one `A`.
unsafe fn gridding<A>(family: String, tile: Tile) -> KernelName<A> {
    // SAFETY: the name is that of one of the family's kernels.
    unsafe {
        KernelName::new(format!("{family}{}_w{}", if tile.packed { "_packed" } else { "" }, tile.width))
    }
}

pub fn merge_heavy_tiles<T: Real>() -> KernelName<GriddingArgs<T>> {
    assert!(!T::IS_DOUBLE, "only `f32` has heavy tiles");
    // SAFETY: that kernel takes the `GriddingArgs` of `f32`.
    unsafe { KernelName::new("merge_heavy_tiles".into()) }
}
