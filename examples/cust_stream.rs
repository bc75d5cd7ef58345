//! A program that owns its CUDA context, stream and buffers through `cust`, and lends them to a plan.
//!
//! `cargo run --release --features cuda --example cust_stream` draws a sunflower's seeds and their
//! diffraction pattern.

mod support;

use std::f32::consts::PI;
use std::sync::Arc;

use rustnufft::cust::{self, prelude::*};
use rustnufft::{Complex32, Device, Plan, Points};

const SIDE: usize = 384;
const SEEDS: usize = 1500;

fn main() -> support::Result<()> {
    let _context = cust::quick_init()?;
    let stream = Arc::new(Stream::new(StreamFlags::DEFAULT, None)?);

    let golden_angle = PI * (3.0 - 5f32.sqrt());
    let seed =
        |j: usize| Complex32::from_polar(1.5 * (j as f32 / SEEDS as f32).sqrt(), golden_angle * j as f32);
    let seeds: Vec<f32> = (0..SEEDS).map(seed).flat_map(|z| [z.re, z.im]).collect();
    let points = DeviceBuffer::from_slice(&seeds)?;
    let values = DeviceBuffer::from_slice(&[Complex32::ONE; SEEDS])?;
    let mut pattern = DeviceBuffer::<Complex32>::zeroed(SIDE * SIDE)?;

    let device = Device::from_cust_stream(stream.clone())?;
    let mut plan =
        Plan::<f32>::builder(&[SIDE, SIDE]).device(&device).build(Points::interleaved(&points, 2))?;
    // This only queues work on our stream, between our buffers. Kernels of our own could follow it there.
    plan.type1(&values, &mut pattern)?;
    stream.synchronize()?;

    let pattern = pattern.as_host_vec()?;
    println!(
        "{}\nthe centre is {:.3}, for {SEEDS} seeds",
        plan.info(),
        pattern[SIDE * SIDE / 2 + SIDE / 2].re
    );
    let mut flower = vec![0.0; SIDE * SIDE];
    let pixel = |x: f32| ((0.5 + x / PI) * SIDE as f32) as usize;
    seeds.chunks(2).for_each(|seed| flower[pixel(seed[0]) * SIDE + pixel(seed[1])] = 1.0);
    support::draw("cust_stream.png", SIDE, &[flower, pattern.iter().map(|z| z.norm()).collect()])
}
