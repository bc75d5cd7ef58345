//! The functions that need no plan: `finufft2d1`, `finufft2d1many` and their like.

/// Exports the three types in one dimension, given the names of its axes, mode counts and targets.
macro_rules! export_dimension {
    ($prefix:literal, $real:ty, $dimensions:literal: $axes:tt [$($modes:ident)+] [$($targets:ident)+]) => {
        one_call::export_type!($prefix, $real, $dimensions, 1, $axes [$($modes)+] []);
        one_call::export_type!($prefix, $real, $dimensions, 2, $axes [$($modes)+] []);
        one_call::export_type!($prefix, $real, $dimensions, 3, $axes [target_count] [$($targets)+]);
    };
}

/// Exports one type and its `many` form. `sizes` are the mode counts, or type 3's target count.
macro_rules! export_type {
    (
        $prefix:literal, $real:ty, $dimensions:literal, $kind:literal,
        [$($axes:ident)+] [$($sizes:ident)+] [$($targets:ident)*]
    ) => {
        const _: () = {
            use rustnufft_c::{Problem, RawPoints};

            #[unsafe(export_name = concat!($prefix, $dimensions, "d", $kind, "many"))]
            unsafe extern "C" fn many(
                batch: c_int,
                count: i64,
                $($axes: *const $real,)+
                c: *mut Complex<$real>,
                sign: c_int,
                tolerance: $real,
                $($sizes: i64,)+
                $($targets: *const $real,)*
                f: *mut Complex<$real>,
                options: *const CpuOptions,
            ) -> c_int {
                let sizes = [$($sizes),+];
                let problem =
                    Problem { kind: $kind, dimensions: $dimensions, modes: sizes.as_ptr(), sign, batch, tolerance };
                let points = RawPoints { count, axes: &[$($axes),+] };
                let targets = RawPoints { count: sizes[0], axes: &[$($targets),*] };
                // SAFETY: the caller's promise. Type 3 does not read the modes, nor the others the targets.
                unsafe { calls::transform_once(problem, (points, c), (targets, f), options) }
            }

            #[unsafe(export_name = concat!($prefix, $dimensions, "d", $kind))]
            unsafe extern "C" fn single(
                count: i64,
                $($axes: *const $real,)+
                c: *mut Complex<$real>,
                sign: c_int,
                tolerance: $real,
                $($sizes: i64,)+
                $($targets: *const $real,)*
                f: *mut Complex<$real>,
                options: *const CpuOptions,
            ) -> c_int {
                // SAFETY: the caller's promise.
                unsafe { many(1, count, $($axes,)+ c, sign, tolerance, $($sizes,)+ $($targets,)* f, options) }
            }
        };
    };
}

pub(crate) use {export_dimension, export_type};
