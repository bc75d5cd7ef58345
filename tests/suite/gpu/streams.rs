//! The caller's own streams and memory.

use std::ptr::null_mut;
use std::sync::Arc;

use rustnufft::cust::memory::DeviceBuffer;
use rustnufft::cust::stream::{Stream, StreamFlags};

use super::capture::{Graph, THREAD_LOCAL};
use super::*;

/// Queues the arrival of the inputs behind enough work that a transform which did not wait would miss it.
fn produce_late(stream: Handle, buffers: &Buffers<f32>, from: &Buffers<f32>) {
    let delay_bytes = scaled(1usize << 28, 1 << 10);
    let scratch = driver::allocate(delay_bytes);
    for _ in 0..50 {
        driver!(cuMemsetD8Async(scratch, 0u8, delay_bytes, stream));
    }
    for (to, from) in [(&buffers.values, &from.values), (&buffers.modes, &from.modes)] {
        let [to_address, from_address] = [to, from].map(|buffer| buffer.device_address().unwrap());
        driver!(cuMemcpyDtoDAsync_v2(to_address, from_address, 8 * to.len(), stream));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn plans_follow_the_streams_that_produce_their_inputs() {
    driver::use_primary_context(0);
    let problem = problem();
    let originals = Buffers::new(&gpu(), &problem);
    let mut lanes =
        [driver::non_blocking_stream(), driver::non_blocking_stream(), null_mut()].map(|stream| {
            let device = on_raw_stream(stream);
            let builder = Plan::builder(&problem.case.shape).tolerance(TOLERANCE).device(&device);
            (stream, problem.case.plan(builder.deterministic(true)), Buffers::unfilled(&device, &problem))
        });
    lanes.iter().for_each(|(stream, _, buffers)| produce_late(*stream, buffers, &originals));
    lanes.iter_mut().for_each(|(_, plan, buffers)| buffers.queue(plan));
    let outputs = lanes.each_ref().map(|(_, _, buffers)| buffers.download());
    problem.judge(&outputs[2], TOLERANCE, &lanes[2].1);
    for own in &outputs[..2] {
        assert_same_bits(&own.concat(), &outputs[2].concat(), "against the default stream");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn buffers_and_plans_cross_between_streams() {
    driver::use_primary_context(0);
    let problem = problem();
    let streams = [(); 3].map(|()| driver::non_blocking_stream());
    let [producer, first, second] = streams.map(on_raw_stream);
    let originals = Buffers::new(&producer, &problem);
    let mut late = Buffers::unfilled(&producer, &problem);
    let mut plan = plan_on(&first, &problem);
    let mut early = Buffers::new(&second, &problem);
    produce_late(streams[0], &late, &originals);
    late.queue(&mut plan);
    plan.set_stream(&second).unwrap();
    early.queue(&mut plan);
    problem.judge(&early.download(), TOLERANCE, &plan);
    problem.judge(&late.download(), TOLERANCE, &plan);
}

#[test]
#[ignore = "needs a GPU"]
fn cust_s_buffers_and_streams_are_used_in_place() {
    driver::use_primary_context(0);
    let problem = problem();
    let stream = Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None).unwrap());
    let device = Device::from_cust_stream(stream.clone()).unwrap();
    assert_eq!(device.cuda_stream(), Some(stream.as_inner().cast()));
    let [x, y] = [0, 1].map(|axis| DeviceBuffer::from_slice(&problem.case.axes[axis]).unwrap());
    let builder = Plan::builder(&problem.case.shape).tolerance(TOLERANCE).device(&device);
    driver!(cuStreamSynchronize(null_mut::<()>()));
    let mut plan = builder.build(&[&x, &y]).unwrap();
    let arrays =
        [&problem.values, &problem.modes, &poison(problem.modes.len()), &poison(problem.values.len())];
    let [values, modes, mut first, mut second] = arrays.map(|array| DeviceBuffer::from_slice(array).unwrap());
    driver!(cuStreamSynchronize(null_mut::<()>()));
    // A capture refuses any allocation, and any copy to or from the host.
    let graph = Graph::capture(stream.as_inner().cast(), THREAD_LOCAL, || {
        plan.type1(&values, &mut first).unwrap();
        plan.type2(&modes, &mut second).unwrap();
    });
    graph.run();
    problem.judge(&[first, second].map(|output| output.as_host_vec().unwrap()), TOLERANCE, &plan);
}

#[test]
#[ignore = "needs a GPU"]
fn a_plan_may_be_dropped_after_its_stream_is_destroyed() {
    driver::use_primary_context(0);
    let problem = problem();
    let stream = driver::non_blocking_stream();
    let mut plan = plan_on(&on_raw_stream(stream), &problem);
    let mut buffers = Buffers::new(&gpu(), &problem);
    buffers.queue(&mut plan);
    driver!(cuStreamDestroy_v2(stream));
    drop(plan);
    // This one takes the same memory, if that was freed too early.
    let other = plan_on(
        &gpu(),
        &Problem::<f32>::with_batch(
            Case::seeded(&problem.case.shape, problem.case.points(), Layout::Uniform, 2),
            1,
        ),
    );
    problem.judge(&buffers.download(), TOLERANCE, &other);
}
