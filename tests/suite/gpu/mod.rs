//! What only a GPU can get wrong. These tests are ignored unless asked for: `tools/test-gpu` runs them
//! on a real GPU, and `.ci/run emulator` on the fake driver. Each skips the module that needs the other.
#![allow(unsafe_code, reason = "acting as a program with contexts, streams and memory of its own")]

#[macro_use]
mod driver;

mod capture;
mod contexts;
#[cfg(feature = "cudarc")]
mod cudarc;
mod fake;
mod fake_counts;
mod fork;
mod kernels;
mod large;
mod memory;
mod soak;
mod split;
mod staging;
mod streams;

use std::fmt::Debug;

use rustnufft::{Buffer, Complex, Device, Plan};

use self::driver::Handle;
use crate::support::*;

const TOLERANCE: f64 = 1e-4;

fn gpu() -> Device {
    Device::cuda(0).unwrap()
}

fn on_raw_stream(stream: Handle) -> Device {
    // SAFETY: no test uses a device after destroying its stream.
    unsafe { Device::from_raw_stream(0, stream) }.unwrap()
}

fn problem() -> Problem<f32> {
    Problem::with_batch(Case::new(&[scaled(96, 16), scaled(80, 15)], scaled(20_000, 300), Layout::Uniform), 2)
}

fn plan_on<T: Float>(device: &Device, problem: &Problem<T>) -> Plan<T> {
    problem.case.plan(Plan::builder(&problem.case.shape).tolerance(TOLERANCE).device(device))
}

fn check_on<T: Float>(device: &Device, problem: &Problem<T>) {
    problem.check_plan(&mut plan_on(device, problem), TOLERANCE);
}

/// Each dimension, a long axis, weights, stacked sets and the deterministic option, all in chunks.
/// The last is left to the planner, which on a large GPU sums it directly.
fn varied_plans<T: Float>(device: &Device) -> impl Iterator<Item = (Problem<T>, Plan<T>)> + use<T> {
    let uniform = |shape: &[usize]| Case::new(shape, 300, Layout::Uniform);
    let weighted = Case {
        sets: vec![100, 200],
        point_weights: Multipliers::random(300, false, 1),
        mode_weights: Multipliers::random(2 * 16 * 15, true, 2),
        is_rich: false,
        ..uniform(&[16, 15])
    };
    let clump = Case::new(&[16, 15], scaled(100_000, 3000), Layout::Clump);
    let plain = [uniform(&[20_000]), uniform(&[7, 6, 8]), clump, weighted.clone()];
    let deterministic = [uniform(&[20_000]), Case::new(&[7, 6, 8], 5000, Layout::Uniform), weighted.clone()];
    let cases =
        plain.map(|case| (case, Some(false))).into_iter().chain(deterministic.map(|case| (case, Some(true))));
    let device = device.clone();
    cases.chain([(weighted, None)]).map(move |(case, deterministic)| {
        let builder = Plan::builder(&case.shape).tolerance(TOLERANCE).device(&device);
        let builder = match deterministic {
            Some(deterministic) => builder.upsampling(2.0).deterministic(deterministic),
            None => builder,
        };
        let plan = case.plan(builder.max_batch(2));
        (Problem::with_batch(case, 3), plan)
    })
}

/// The inputs and the outputs of both types, on a device.
struct Buffers<T> {
    values: Buffer<Complex<T>>,
    modes: Buffer<Complex<T>>,
    outputs: [Buffer<Complex<T>>; 2],
}

impl<T: Float> Buffers<T> {
    fn new(device: &Device, problem: &Problem<T>) -> Self {
        let [values, modes] = [&problem.values, &problem.modes].map(|array| device.upload(array).unwrap());
        let outputs = [modes.len(), values.len()].map(|len| device.upload(&poison(len)).unwrap());
        Self { values, modes, outputs }
    }

    /// With inputs of zeros.
    fn unfilled(device: &Device, problem: &Problem<T>) -> Self {
        let [values, modes] =
            [&problem.values, &problem.modes].map(|array| device.zeros(array.len()).unwrap());
        Self { values, modes, ..Self::new(device, problem) }
    }

    fn queue(&mut self, plan: &mut Plan<T>) {
        plan.type1(&self.values, &mut self.outputs[0]).unwrap();
        plan.type2(&self.modes, &mut self.outputs[1]).unwrap();
    }

    fn download(&self) -> [Vec<Complex<T>>; 2] {
        self.outputs.each_ref().map(|output| output.to_vec().unwrap())
    }
}

/// Asserts an error of this variant, whose message has all these words.
#[track_caller]
fn assert_refused<T: Debug>(outcome: rustnufft::Result<T>, variant: &str, words: &[&str]) {
    let error = outcome.unwrap_err();
    let message = error.to_string();
    assert!(format!("{error:?}").starts_with(variant), "{error:?}");
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
