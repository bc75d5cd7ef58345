//! Puts the points' weights in sorted order.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::sort::PermuteArgs;
use rustnufft_shared::float::Float;

use crate::complex::load_weight;
use crate::intrinsics::global;
use crate::lanes::thread_in_launch;
use crate::sort::point::load_index;

kernels! {
    "weights_permute_f32"(PermuteArgs<f32>) => permute, BLOCK, 1;
    "weights_permute_f64"(PermuteArgs<f64>) => permute, BLOCK, 1;
}

#[inline(always)]
fn permute<T: Float>(args: &PermuteArgs<T>) {
    let place = thread_in_launch();
    if place < args.point_count as usize {
        let weight =
            load_weight(&args.source, load_index::<T>(args.points, args.dim as usize, place as u32) as usize);
        if args.source.parts == 1 {
            global::store(args.target.at(place), weight[0]);
        } else {
            global::store(args.target.cast().at(place), weight);
        }
    }
}
