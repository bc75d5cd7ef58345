//! Many mixed plans from four threads, every result checked. Nothing else may use the GPU meanwhile.

use std::{fs, thread};

use super::*;

const THREADS: usize = 4;

/// One problem with one choice of settings. It runs on a device, between buffers or from the host.
type Job = Box<dyn Fn(&Device, bool) + Sync>;

fn job<T: Float>(seed: u64) -> Job {
    let mut random = random_stream(seed);
    let dimensions = random.usize(1..=3);
    let longest = scaled([5000, 100, 24], [400, 20, 7])[dimensions - 1];
    let shape: Vec<_> = (0..dimensions).map(|_| random.usize(longest / 4..=longest)).collect();
    let points = random.usize(100..scaled(8000, 200));
    let layout = random.choice(Layout::ALL).unwrap();
    let case = Case::seeded(&shape, points, layout, seed);
    let batch = if case.is_rich { random.usize(1..=5) } else { scaled(16, 4) };
    let max_batch = random.usize(1..=batch);
    let deterministic = random.usize(..4) == 0;
    let problem = Problem::<T>::with_batch(case, batch);
    let tolerance = random.choice(T::tolerances()).unwrap();
    Box::new(move |device, between_buffers| {
        let builder = Plan::builder(&shape).device(device).tolerance(tolerance);
        let mut plan = problem.case.plan(builder.max_batch(max_batch).deterministic(deterministic));
        if between_buffers {
            let mut buffers = Buffers::new(device, &problem);
            buffers.queue(&mut plan);
            problem.judge(&buffers.download(), tolerance, &plan);
        } else {
            problem.check_plan(&mut plan, tolerance);
        }
    })
}

fn on_each_thread<R: Send>(work: impl Fn(usize) -> R + Sync) -> [R; THREADS] {
    let work = &work;
    thread::scope(|scope| {
        std::array::from_fn(|thread| scope.spawn(move || work(thread))).map(|thread| thread.join().unwrap())
    })
}

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
}

#[test]
#[ignore = "needs a GPU"]
fn mixed_plans_from_four_threads_are_right_and_leave_memory_flat() {
    alone(|| {
        driver::use_primary_context(0);
        let shared = gpu();
        // Running each job once loads every kernel that it needs, and those stay loaded.
        let jobs = on_each_thread(|thread| {
            let seeds = (0..scaled(40, 2)).map(|index| (index * THREADS + thread) as u64);
            let jobs = seeds.enumerate().map(|(index, seed)| [job::<f32>, job::<f64>][index % 2](seed));
            jobs.inspect(|job| job(&shared, false)).map(|job| &*Box::leak(job)).collect::<Vec<_>>()
        })
        .concat();
        let memory_after = |plans: usize| {
            on_each_thread(|thread| {
                let mut random = random_stream((plans + thread) as u64);
                for _ in 0..plans / THREADS {
                    let device = if random.bool() { shared.clone() } else { gpu() };
                    jobs[random.usize(..jobs.len())](&device, random.bool());
                }
            });
            // The pool's idle part follows the highest peak, which depends on how the threads fell.
            let free_beside_idle = driver::free_bytes();
            let resident = resident_bytes();
            rustnufft::release_memory().unwrap();
            let free = driver::free_bytes();
            println!("after {plans} plans: {free} bytes free, and {} were idle", free - free_beside_idle);
            (free, resident)
        };
        let (free, resident) = memory_after(scaled(1000, 8));
        let (free_later, resident_later) = memory_after(scaled(10_000, 24));
        assert!(free_later >= free, "free GPU memory fell from {free} to {free_later}");
        // The allocators keep some freed memory.
        assert!(
            resident_later < resident + (64 << 20),
            "host memory rose from {resident} to {resident_later}"
        );
    });
}
