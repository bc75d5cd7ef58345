//! What needs the fake driver: a second GPU, other cards and drivers, and a record of the calls made.

use std::{env, fs, process};

use rustnufft::{Complex32, Error, View};

use super::driver::{self, figure};
use super::*;

#[test]
#[ignore = "needs the fake driver"]
fn only_the_chosen_gpu_is_touched() {
    alone(|| {
        check_on(&Device::cuda(1).unwrap(), &problem());
        assert_eq!((figure(c"touched devices"), figure(c"problems")), (0b10, 0));
        assert!(driver::current_context().is_null());
    });
}

#[test]
#[ignore = "needs the fake driver"]
fn two_gpus_take_turns_and_refuse_what_is_the_other_s() {
    let (problem, devices) = (problem(), [0, 1].map(|ordinal| Device::cuda(ordinal).unwrap()));
    let mut plans = devices.each_ref().map(|device| plan_on(device, &problem));
    let mut buffers = devices.each_ref().map(|device| Buffers::new(device, &problem));
    for (own, other) in [(0, 1), (1, 0)] {
        let (plan, theirs) = (&mut plans[own], &mut buffers[other]);
        let x = devices[other].upload(&[0.5f32; 4]).unwrap();
        // SAFETY: the buffer and the stream are alive.
        let (raw_values, raw_stream) = unsafe {
            let values =
                View::from_device_address(theirs.values.device_address().unwrap(), theirs.values.len());
            (values, Device::from_raw_stream(own, devices[other].cuda_stream().unwrap()))
        };
        for outcome in [
            plan.type1(&theirs.values, &mut problem.modes.clone()),
            plan.type1(raw_values, &mut problem.modes.clone()),
            plan.type2(&problem.modes, &mut theirs.outputs[1]),
            plan.set_points(&[&x, &x]),
            plan.set_stream(&devices[other]),
            raw_stream.map(drop),
        ] {
            assert_refused(outcome, "WrongDevice", &["cuda:0", "cuda:1"]);
        }
        buffers[own].queue(plan);
    }
    for (plan, buffers) in plans.iter().zip(&buffers) {
        problem.judge(&buffers.download(), TOLERANCE, plan);
    }
}

#[test]
#[ignore = "needs the fake driver"]
fn loading_the_library_and_using_the_cpu_start_no_driver() {
    alone(|| {
        check_on(&Device::cpu(), &problem());
        assert_eq!((figure(c"inits"), figure(c"touched devices")), (0, 0));
    });
}

#[test]
#[ignore = "needs the fake driver"]
fn every_card_from_turing_on_works() {
    let machines = [("75", "12000"), ("86", "12040"), ("90", "12000"), ("120", "13000"), ("150", "15000")];
    let machines =
        machines.map(|(card, driver)| [("FAKE_CUDA_CAPABILITY", card), ("FAKE_CUDA_DRIVER_VERSION", driver)]);
    alone_with_each(&machines, || {
        let x: Vec<_> = (0..12).map(|j| f64::from(j) * std::f64::consts::TAU / 12.0).collect();
        let builder = Plan::<f32>::builder(&[12]).order(rustnufft::ModeOrder::Fft).device(&gpu());
        let mut twelve = [0.0.into(); 12];
        twelve[0] = 12.0.into();
        assert_close(
            &type1(&mut builder.build(&[&x]).unwrap(), &[Complex32::ONE; 12], 12),
            &twelve,
            1e-6,
            "ones",
        );
        check_on(&gpu(), &Problem::<f64>::new(Case::new(&[8, 7, 6], 200, Layout::Uniform)));
    });
}

fn assert_falls_back_to_the_cpu(setting: (&str, &str), words: &[&str]) {
    alone_with_each(&[[setting]], || {
        assert_refused(Device::cuda(0), "GpuUnavailable", words);
        assert_eq!(Device::best().cuda_ordinal(), None);
        check_on(&Device::best(), &problem());
    });
}

#[test]
#[ignore = "needs the fake driver"]
fn an_old_card_is_refused() {
    assert_falls_back_to_the_cpu(("FAKE_CUDA_CAPABILITY", "70"), &["sm_70", "sm_75"]);
}

#[test]
#[ignore = "needs the fake driver"]
fn an_old_driver_is_refused() {
    assert_falls_back_to_the_cpu(("FAKE_CUDA_DRIVER_VERSION", "11080"), &["CUDA 11.8", "CUDA 12.0"]);
}

#[test]
#[ignore = "needs the fake driver"]
fn a_driver_with_no_gpu_is_refused() {
    assert_falls_back_to_the_cpu(("FAKE_CUDA_DEVICES", "0"), &["no GPU", "CUDA_VISIBLE_DEVICES"]);
}

#[test]
#[cfg(feature = "dlopen")]
#[ignore = "needs the fake driver"]
fn a_driver_that_cannot_be_loaded_is_refused() {
    // An empty file ends the loader's search, even on a machine that has a driver.
    let folder = env::temp_dir().join(format!("rustnufft-no-driver-{}", process::id()));
    fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("libcuda.so.1"), "")).unwrap();
    assert_falls_back_to_the_cpu(("LD_LIBRARY_PATH", folder.to_str().unwrap()), &["no NVIDIA driver", "525"]);
    fs::remove_dir_all(folder).unwrap();
}

#[test]
#[ignore = "needs the fake driver"]
fn a_lost_context_is_reported_and_spares_the_other_gpu() {
    alone(|| {
        let (problem, device) = (problem(), gpu());
        let (mut plan, mut buffers) = (plan_on(&device, &problem), Buffers::new(&device, &problem));
        buffers.queue(&mut plan);
        driver::use_primary_context(0);
        driver!(fake_cuda_lose_context());
        for outcome in
            [buffers.outputs[0].to_vec().map(drop), plan.type2(&buffers.modes, &mut buffers.values)]
        {
            assert!(matches!(outcome, Err(Error::Gpu { poisoned: true, .. })), "{outcome:?}");
        }
        drop((plan, buffers, device));
        check_on(&Device::cuda(1).unwrap(), &problem);
    });
}

#[test]
#[ignore = "needs the fake driver"]
fn a_transform_between_buffers_neither_allocates_nor_waits() {
    for (problem, mut plan) in varied_plans::<f32>(&gpu()) {
        let mut buffers = Buffers::new(plan.device(), &problem);
        let before = [c"allocations", c"waits", c"launches"].map(figure);
        buffers.queue(&mut plan);
        assert_eq!([c"allocations", c"waits"].map(figure), before[..2], "{}", plan.info());
        assert!(figure(c"launches") > before[2]);
        problem.judge(&buffers.download(), TOLERANCE, &plan);
    }
}

#[test]
#[ignore = "needs the fake driver"]
fn dropping_waits_for_nothing_and_spares_queued_work() {
    alone(|| {
        driver::use_primary_context(0);
        let (problem, stream) = (problem(), driver::non_blocking_stream());
        // SAFETY: the stream is never destroyed.
        for device in [gpu(), unsafe { Device::from_raw_stream(0, stream) }.unwrap()] {
            let judge = plan_on(&device, &problem);
            for is_shared in [false, true] {
                let (first, mut buffers) = (plan_on(&device, &problem), Buffers::new(&gpu(), &problem));
                let mut plans =
                    Vec::from_iter(is_shared.then(|| first.share().unwrap()).into_iter().chain([first]));
                buffers.queue(&mut plans[0]);
                let waits = figure(c"waits");
                drop((plans.pop(), plans, buffers.values, buffers.modes));
                assert_eq!(figure(c"waits"), waits);
                problem.judge(&buffers.outputs.map(|output| output.to_vec().unwrap()), TOLERANCE, &judge);
            }
        }
        assert_eq!(figure(c"problems"), 0);
    });
}

#[test]
#[ignore = "needs the fake driver"]
fn a_card_without_pools_works() {
    alone_with_each(&[[("FAKE_CUDA_POOLS", "0")]], || {
        let problem = problem();
        problem.check_plan(&mut plan_on(&gpu(), &problem).share().unwrap(), TOLERANCE);
        rustnufft::release_memory().unwrap();
        assert_eq!((figure(c"problems"), figure(c"live bytes")), (0, 0));
    });
}

#[test]
#[ignore = "needs the fake driver"]
fn an_integrated_gpu_may_take_the_page_cache() {
    alone_with_each(
        &[[("FAKE_CUDA_MEMORY_BYTES", "200000000"), ("FAKE_CUDA_CACHED_BYTES", "190000000")]],
        || {
            let plan = |modes| {
                Plan::<f32>::builder(&[modes; 3]).device(&gpu()).upsampling(2.0).build(&[&[0.5f32]; 3])
            };
            assert!(plan(108).unwrap().info().bytes > 80_000_000);
            assert_refused(plan(160), "OutOfMemory", &["GPU"]);
        },
    );
}

#[test]
#[ignore = "needs the fake driver"]
fn a_plan_keeps_no_more_than_it_reports_and_gives_everything_back() {
    alone(|| {
        let held = || [c"live handles", c"live bytes"].map(figure);
        let use_plans = || {
            for (problem, mut plan) in varied_plans::<f32>(&gpu()) {
                problem.check_plan(&mut plan, TOLERANCE);
                problem.check_plan(&mut plan.share().unwrap(), TOLERANCE);
            }
            rustnufft::release_memory().unwrap();
        };
        use_plans();
        let before = held();
        use_plans();
        assert_eq!(held(), before);
        // The bytes reported leave out weights.
        for (_, plan) in varied_plans::<f32>(&gpu()).filter(|(problem, _)| problem.case.maps() == 1) {
            rustnufft::release_memory().unwrap();
            assert!(held()[1] - before[1] <= plan.info().bytes as u64, "{:?}: {:?}", held(), plan.info());
        }
    });
}

/// Without this, the tests of the deterministic option would prove nothing on the emulator.
#[test]
#[ignore = "needs the fake driver"]
fn ordinary_sums_change_their_order_between_runs() {
    let problem = Problem::<f32>::with_batch(Case::new(&[20, 30], 700, Layout::Radial), 1);
    let run = || type1(&mut plan_on(&gpu(), &problem), &problem.values, problem.modes.len());
    let first = run();
    assert!((0..8).any(|_| run() != first));
}

/// The tests of captures rely on these rules. Each answer is that of an H200.
#[test]
#[ignore = "needs the fake driver"]
fn what_spoils_a_capture_is_noticed() {
    alone_with_each(&[[("FAKE_CUDA_LOG", "/dev/null")]], || {
        silence_complaints();
        driver::use_primary_context(0);
        let (address, legacy) = (driver::allocate(64), std::ptr::null_mut::<()>());
        let allocate = || driver!(@status cuMemAlloc_v2(&mut 0u64, 64usize));
        let clear = || driver!(@status cuMemsetD8Async(address, 0u8, 64usize, legacy));
        let synchronize = || driver!(@status cuCtxSynchronize());
        // The capturing stream's flags, the capture's mode and the thread's, and the statuses of the three calls.
        for (flags, mode, mut own_mode, statuses) in
            [(1u32, 0u32, 0u32, [900, 0, 900]), (1, 2, 0, [0, 0, 900]), (0, 0, 2, [0, 906, 900])]
        {
            driver!(cuThreadExchangeStreamCaptureMode(&raw mut own_mode));
            let stream = driver::handle_from(|stream| driver!(cuStreamCreate(stream, flags)));
            for (call, status) in
                [&allocate as &dyn Fn() -> i32, &clear, &synchronize].into_iter().zip(statuses)
            {
                driver!(cuStreamBeginCapture_v2(stream, mode));
                assert_eq!(call(), status);
                assert_eq!(
                    driver!(@status cuStreamEndCapture(stream, &mut 0usize)),
                    if status == 0 { 0 } else { 901 }
                );
            }
        }
    });
}

fn silence_complaints() {
    // SAFETY: only one test runs in this process, and the driver's complaints are what it expects.
    unsafe { libc::dup2(libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY), libc::STDERR_FILENO) };
}

/// The other tests rely on this to show that the library orders its streams.
#[test]
#[ignore = "needs the fake driver"]
fn memory_used_before_its_allocation_is_noticed() {
    alone_with_each(&[[("FAKE_CUDA_LOG", "/dev/null")]], || {
        silence_complaints();
        driver::use_primary_context(0);
        let [own, other, third] = [(); 3].map(|()| driver::non_blocking_stream());
        let mut address = 0u64;
        driver!(cuMemAllocAsync(&raw mut address, 64usize, own));
        let clears = |stream| driver!(@status cuMemsetD8Async(address, 0u8, 64usize, stream)) == 0;
        assert_eq!([own, other, third].map(clears), [true, false, false]);
        let event = driver::handle_from(|event| driver!(cuEventCreate(event, 0u32)));
        driver!(cuEventRecord(event, own));
        driver!(cuStreamWaitEvent(other, event, 0u32));
        assert_eq!([other, third].map(clears), [true, false]);
        driver!(cuStreamSynchronize(other));
        assert!(clears(third));
    });
}
