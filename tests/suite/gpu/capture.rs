//! CUDA graphs: those that hold our work, and those that are captured beside it. A capture restricts the whole
//! process, so each test runs alone.

use std::ptr::null_mut;
use std::thread;
use std::time::{Duration, Instant};

use rustnufft::{Complex32, Type3Plan};

use super::driver::{self, free_bytes, handle_from, non_blocking_stream};
use super::*;

/// PyTorch's mode.
const GLOBAL: u32 = 0;
pub const THREAD_LOCAL: u32 = 1;
/// CuPy's mode.
const RELAXED: u32 = 2;

pub struct Graph {
    executable: Handle,
    stream: Handle,
}

impl Graph {
    /// Asserts that the capture survives `work`.
    pub fn capture(stream: Handle, mode: u32, work: impl FnOnce()) -> Self {
        driver!(cuStreamBeginCapture_v2(stream, mode));
        work();
        let graph = handle_from(|graph| driver!(cuStreamEndCapture(stream, graph)));
        let executable =
            handle_from(|executable| driver!(cuGraphInstantiateWithFlags(executable, graph, 0u64)));
        driver!(cuGraphDestroy(graph));
        Self { executable, stream }
    }

    pub fn run(&self) {
        driver!(cuGraphLaunch(self.executable, self.stream));
        driver!(cuStreamSynchronize(self.stream));
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        driver!(cuGraphExecDestroy(self.executable));
    }
}

fn blocking_stream() -> Handle {
    handle_from(|stream| driver!(cuStreamCreate(stream, 0u32)))
}

/// Runs `work` on what `prepare` makes, beside captures as PyTorch and as CuPy make them, and beside the strictest
/// kind. It runs on the capturing thread and on another.
fn beside_captures<P: Send>(prepare: impl Fn() -> P, work: impl Fn(P) + Sync) {
    alone(|| {
        driver::use_primary_context(0);
        let kinds =
            [(non_blocking_stream(), GLOBAL), (blocking_stream(), RELAXED), (blocking_stream(), GLOBAL)];
        for ((stream, mode), is_threaded) in kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)])
        {
            let prepared = prepare();
            Graph::capture(stream, mode, || match is_threaded {
                true => thread::scope(|scope| scope.spawn(|| work(prepared)).join().unwrap()),
                false => work(prepared),
            });
            let mut own_mode = GLOBAL;
            driver!(cuThreadExchangeStreamCaptureMode(&raw mut own_mode));
            assert_eq!(own_mode, GLOBAL);
        }
    });
}

fn small_problem() -> Problem<f32> {
    Problem::with_batch(Case::new(&[16, 15], scaled(5000, 60), Layout::Uniform), 1)
}

/// A problem whose axis is too long for the pruned FFT.
fn long_problem(modes: usize) -> Problem<f32> {
    Problem::with_batch(Case::new(&[modes], 100, Layout::Uniform), 1)
}

fn on_grid(device: &Device, problem: &Problem<f32>) -> rustnufft::Result<Plan<f32>> {
    let builder = Plan::builder(&problem.case.shape).tolerance(TOLERANCE).device(device).upsampling(2.0);
    problem.case.with_points(|points| builder.build(points))
}

#[test]
#[ignore = "needs a GPU"]
fn a_first_transform_is_captured_in_a_graph_and_replayed_on_new_data() {
    alone(|| {
        driver::use_primary_context(0);
        let stream = non_blocking_stream();
        for (problem, mut plan) in varied_plans::<f32>(&on_raw_stream(stream)) {
            let mut buffers = Buffers::unfilled(plan.device(), &problem);
            let graph = Graph::capture(stream, GLOBAL, || buffers.queue(&mut plan));
            buffers.values.copy_from(&problem.values).unwrap();
            buffers.modes.copy_from(&problem.modes).unwrap();
            for _ in 0..2 {
                graph.run();
                problem.judge(&buffers.download(), TOLERANCE, &plan);
            }
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn dropping_spoils_no_capture() {
    let problem = small_problem();
    let prepare = || {
        let (mut plans, mut buffers) = (Vec::new(), Vec::new());
        let stream = non_blocking_stream();
        for device in [gpu(), on_raw_stream(null_mut()), on_raw_stream(stream)] {
            let [plain, shared, mut captured] = [(); 3].map(|()| on_grid(&device, &problem).unwrap());
            let mut arrays = Buffers::new(&device, &problem);
            captured.set_stream(&on_raw_stream(stream)).unwrap();
            drop(Graph::capture(stream, GLOBAL, || arrays.queue(&mut captured)));
            captured.set_stream(&device).unwrap();
            plans.extend([
                plain,
                shared.share().unwrap(),
                shared,
                captured,
                on_grid(&device, &long_problem(20_000)).unwrap(),
            ]);
            buffers.push(arrays);
        }
        (plans, buffers)
    };
    beside_captures(prepare, |everything| {
        drop(everything);
        rustnufft::release_memory().unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn making_and_using_plans_spoils_no_capture() {
    let (problem, large) = (small_problem(), noise::<f32>(1 << 17, 1));
    let prepare = || {
        let default = on_raw_stream(null_mut());
        (on_grid(&default, &problem).unwrap(), Buffers::new(&default, &problem))
    };
    beside_captures(prepare, |(mut older, mut older_buffers)| {
        let device = gpu();
        let mut plan = on_grid(&device, &problem).unwrap();
        problem.case.with_points(|points| plan.set_points(points)).unwrap();
        problem.check_plan(&mut plan.share().unwrap(), TOLERANCE);
        assert_same_bits(&device.upload(&large).unwrap().to_vec().unwrap(), &large, "through pinned memory");
        let x = [0.5f32];
        let mut type3 = Type3Plan::<f32>::builder(1).device(&device).build(&[&x], &[&x]).unwrap();
        assert_close(&type3.forward_vec(&[Complex32::ONE]).unwrap(), &[Complex::cis(0.25)], 1e-6, "type 3");

        // What was made on the default stream can leave it, even while that stream can take no work.
        problem.check_plan(&mut older.share().unwrap(), TOLERANCE);
        older.set_stream(&device).unwrap();
        older_buffers.queue(&mut older);
        let outputs = older_buffers.outputs.each_ref().map(|output| {
            let mut copy = poison(output.len());
            device.copy(output, &mut copy).map(|()| copy).unwrap()
        });
        problem.judge(&outputs, TOLERANCE, &older);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn what_needs_the_default_stream_is_refused_only_beside_a_blocking_capture() {
    alone(|| {
        driver::use_primary_context(0);
        let (problem, long, default) = (small_problem(), long_problem(20_000), on_raw_stream(null_mut()));
        let (mut plan, mut buffers) =
            (on_grid(&default, &problem).unwrap(), Buffers::new(&default, &problem));
        Graph::capture(blocking_stream(), RELAXED, || {
            let words = ["blocking stream", "captur"];
            assert_refused(plan.type1(&buffers.values, &mut buffers.outputs[0]), "InvalidArgument", &words);
            assert_refused(on_grid(&default, &problem), "InvalidArgument", &words);
            assert_refused(default.zeros::<f32>(1), "InvalidArgument", &words);
            assert_refused(default.synchronize(), "InvalidArgument", &words);
        });
        Graph::capture(non_blocking_stream(), GLOBAL, || _ = problem.check_plan(&mut plan, TOLERANCE));
        Graph::capture(blocking_stream(), GLOBAL, || {
            _ = long.check_plan(&mut on_grid(&gpu(), &long).unwrap(), TOLERANCE)
        });
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_plan_that_was_shared_on_the_default_stream_is_captured_again_and_again() {
    alone(|| {
        driver::use_primary_context(0);
        let (problem, default) = (small_problem(), on_raw_stream(null_mut()));
        let mut plan = on_grid(&default, &problem).unwrap();
        drop(plan.share().unwrap());
        for (stream, mode) in
            [(blocking_stream(), RELAXED), (blocking_stream(), GLOBAL), (non_blocking_stream(), GLOBAL)]
        {
            let mut buffers = Buffers::new(&default, &problem);
            let graph = Graph::capture(stream, mode, || {
                plan.set_stream(&on_raw_stream(stream)).unwrap();
                buffers.queue(&mut plan);
                plan.set_stream(&default).unwrap();
            });
            graph.run();
            problem.judge(&buffers.download(), TOLERANCE, &plan);
            problem.check_plan(&mut plan, TOLERANCE);
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn what_a_graph_cannot_hold_is_refused_and_leaves_the_capture_whole() {
    alone(|| {
        driver::use_primary_context(0);
        let (problem, device) = (small_problem(), gpu());
        for mode in [GLOBAL, RELAXED] {
            let (mut plan, mut buffers) =
                (on_grid(&device, &problem).unwrap(), Buffers::new(&device, &problem));
            let zeros = device.zeros::<f32>(problem.case.points()).unwrap();
            let unrelated = on_grid(&device, &problem).unwrap();
            let graph = Graph::capture(device.cuda_stream().unwrap(), mode, || {
                for outcome in [
                    on_grid(&device, &problem).map(drop),
                    plan.set_points(&[&zeros, &zeros]),
                    plan.type1(&problem.values, &mut buffers.outputs[0]),
                    plan.type2(&buffers.modes, &mut problem.values.clone()),
                    zeros.to_vec().map(drop),
                    device.synchronize(),
                ] {
                    assert_refused(outcome, "InvalidArgument", &["being captured"]);
                }
                drop((unrelated, zeros));
                buffers.queue(&mut plan);
            });
            graph.run();
            problem.judge(&buffers.download(), TOLERANCE, &plan);
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_keeps_what_it_captured_until_it_is_destroyed() {
    alone(|| {
        driver::use_primary_context(0);
        let device = gpu();
        let round = |problem: &Problem<f32>| {
            let (mut plan, mut buffers) =
                (on_grid(&device, problem).unwrap(), Buffers::new(&device, problem));
            let graph = Graph::capture(device.cuda_stream().unwrap(), GLOBAL, || buffers.queue(&mut plan));
            let other = Case::seeded(&problem.case.shape, problem.case.points(), Layout::Uniform, 2);
            other.with_points(|points| plan.set_points(points)).unwrap();
            drop((plan, buffers.values, buffers.modes));
            rustnufft::release_memory().unwrap();
            // What comes after the capture is not kept, and takes the graph's memory if that has been freed.
            let free = free_bytes();
            drop(device.zeros::<f32>(scaled(64 << 20, 1 << 16)).unwrap());
            rustnufft::release_memory().unwrap();
            assert_eq!(free_bytes(), free);
            let judge = on_grid(&device, &Problem::with_batch(other, 1)).unwrap();
            graph.run();
            problem.judge(&buffers.outputs.map(|output| output.to_vec().unwrap()), TOLERANCE, &judge);
        };
        // The driver lets go of a destroyed graph on a thread of its own.
        let settles_at = |free: usize| {
            let deadline = Instant::now() + Duration::from_secs(10);
            while rustnufft::release_memory().map(|()| free_bytes()).unwrap() < free {
                assert!(Instant::now() < deadline, "{} of {free} bytes are free", free_bytes());
                thread::yield_now();
            }
        };
        let problems = [small_problem(), long_problem(20_000)];
        problems.iter().for_each(round);
        rustnufft::release_memory().unwrap();
        let (free, len) = (free_bytes(), scaled(64 << 20, 1 << 20));
        let (held, mut copy) = (device.zeros::<f32>(len).unwrap(), device.zeros::<f32>(len).unwrap());
        let graph = Graph::capture(device.cuda_stream().unwrap(), GLOBAL, || copy.copy_from(&held).unwrap());
        drop((held, copy));
        rustnufft::release_memory().unwrap();
        assert!(free_bytes() < free - 4 * len);
        drop(graph);
        settles_at(free);
    });
}
