//! The functions that need no plan: `finufft2d1`, `finufft2d1many` and their like.

/// Exports every type in every dimension for one precision.
#[macro_export]
macro_rules! export_one_call_functions {
    ($prefix:literal, $real:ty, $options:ty) => {
        $crate::export_one_call_functions!($prefix, $real, $options, 1: [x] [n1] [s]);
        $crate::export_one_call_functions!($prefix, $real, $options, 2: [x y] [n1 n2] [s t]);
        $crate::export_one_call_functions!($prefix, $real, $options, 3: [x y z] [n1 n2 n3] [s t u]);
    };
    ($prefix:literal, $real:ty, $options:ty, $dimensions:literal: $axes:tt $modes:tt $targets:tt) => {
        $crate::export_one_call_type!($prefix, $real, $options, $dimensions, 1, $axes $modes []);
        $crate::export_one_call_type!($prefix, $real, $options, $dimensions, 2, $axes $modes []);
        $crate::export_one_call_type!($prefix, $real, $options, $dimensions, 3, $axes [target_count] $targets);
    };
}

/// Exports one type and its `many` form. `sizes` are the mode counts, or type 3's target count.
#[macro_export]
macro_rules! export_one_call_type {
    (
        $prefix:literal, $real:ty, $options:ty, $dimensions:literal, $kind:literal,
        [$($axes:ident)+] [$($sizes:ident)+] [$($targets:ident)*]
    ) => {
        const _: () = {
            use ::std::ffi::c_int;

            use ::rustnufft::Complex;
            use $crate::{Problem, RawPoints, calls};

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
                options: *const $options,
            ) -> c_int {
                let sizes = [$($sizes),+];
                let problem =
                    Problem { kind: $kind, dimensions: $dimensions, modes: sizes.as_ptr(), sign, batch, tolerance };
                let points = RawPoints { count, axes: &[$($axes),+] };
                let targets = RawPoints { count: sizes[0], axes: &[$($targets),*] };
                // SAFETY: the C header requires each array to have the length that the counts give it. Type 3 does not
                // read the modes, nor the other types the targets.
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
                options: *const $options,
            ) -> c_int {
                // SAFETY: the C header asks of these arguments what it asks of the `many` form's, for one vector.
                unsafe { many(1, count, $($axes,)+ c, sign, tolerance, $($sizes,)+ $($targets,)* f, options) }
            }
        };
    };
}
