//! What reads or renumbers the sorted points one by one.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::sort::{OrderArgs, PermuteArgs, SampleArgs};
use rustnufft_shared::float::Float;
use rustnufft_shared::index::{SAMPLED_POINTS, sampled_place};

use crate::complex::load_weight;
use crate::intrinsics::global;
use crate::lanes::thread_in_launch;
use crate::sort::point::{INDEX_WORD, Packed, load_index};

kernels! {
    "weights_permute_f32"(PermuteArgs<f32>) => permute, BLOCK, 1;
    "weights_permute_f64"(PermuteArgs<f64>) => permute, BLOCK, 1;
    "sort_order"(OrderArgs) => order, BLOCK, 1;
    "sort_sample_f32"(SampleArgs) => sample::<f32>, BLOCK, 1;
    "sort_sample_f64"(SampleArgs) => sample::<f64>, BLOCK, 1;
}

#[inline(always)]
fn sample<T: Float>(args: &SampleArgs) {
    let sample = thread_in_launch();
    let dim = args.dim as usize;
    if sample < SAMPLED_POINTS.min(args.point_count as usize) {
        let place = sampled_place(sample as u32, args.point_count);
        let [x, y, z] = Packed::load::<T>(args.points, dim, place).unpack::<T>().offset;
        // With fewer than three axes, the later stores overwrite the earlier.
        for (axis, offset) in [z, y, x].into_iter().enumerate() {
            global::store(args.offsets.at(sample * dim + axis.min(dim - 1)), offset.widen());
        }
    }
}

#[inline(always)]
fn order(args: &OrderArgs) {
    let place = thread_in_launch();
    if place < args.point_count as usize {
        let index = args.points.at(place * args.point_bytes as usize).cast::<u32>().at(INDEX_WORD);
        if args.order.is_null() {
            global::store(index, place as u32);
        } else {
            global::store(args.order.at(place), global::load_constant(index));
        }
    }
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
