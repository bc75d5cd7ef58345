//! `cudarc`'s streams and slices, and parts of `cust`'s buffers.

use rustnufft::cudarc::driver::CudaContext;
use rustnufft::cust::memory::{CopyDestination, DeviceBuffer};
use rustnufft::{Complex32, Error, View, ViewMut};

use super::*;

fn expected(problem: &Problem<f32>, values: &[Complex32]) -> Vec<Complex<f64>> {
    widen(&plan_on(&Device::cpu(), problem).type1_vec(values).unwrap())
}

/// The plan, the producer and the consumer each have a stream, and nothing waits but the last copy.
#[test]
#[ignore = "needs a GPU"]
fn slices_are_ordered_across_streams() {
    let context = CudaContext::new(0).unwrap();
    let problem = problem();
    let [own, producer, consumer] = [(); 3].map(|()| context.new_stream().unwrap());
    let values = noise::<f32>(problem.case.points(), 1);
    let axes = Vec::from_iter(problem.case.axes.iter().map(|axis| producer.clone_htod(axis).unwrap()));
    let parts = producer.clone_htod(&Vec::from_iter(values.iter().flat_map(|z| [z.re, z.im]))).unwrap();
    let mut modes = producer.alloc_zeros::<[f32; 2]>(problem.case.modes()).unwrap();

    let device = Device::from_cudarc_stream(own).unwrap();
    let settings = Plan::<f32>::builder(&problem.case.shape).tolerance(TOLERANCE).device(&device);
    let mut plan = settings.build(&[&axes[0], &axes[1]]).unwrap();
    plan.type1(View::from(&parts).into_complex().unwrap(), &mut modes.as_view_mut()).unwrap();
    drop(parts);
    let found = consumer.clone_dtoh(&modes).unwrap();
    consumer.synchronize().unwrap();
    let found = Vec::from_iter(found.into_iter().map(|[re, im]| Complex32::new(re, im)));
    assert_close(&found, &expected(&problem, &values), 2.0 * TOLERANCE, "cudarc");

    assert_refused!(plan_on(&Device::cpu(), &problem).type2_vec(&modes), Error::WrongDevice { .. });
    assert_refused!(Device::from_cudarc_stream(context.per_thread_stream()), Error::InvalidArgument { .. });
}

#[test]
#[ignore = "needs a GPU"]
fn parts_of_custs_buffers_are_arrays() {
    let _context = rustnufft::cust::quick_init().unwrap();
    let problem = problem();
    let points = problem.case.points();
    let len = problem.case.modes();
    let values = noise::<f32>(2 * points, 1);
    let mut found = vec![Complex32::ZERO; 2 * len];
    let [given, mut modes] = [&values, &found].map(|array| DeviceBuffer::from_slice(array).unwrap());
    let parts =
        (View::from(&given).slice(points..).unwrap(), ViewMut::from(&mut modes).slice(len..).unwrap());
    plan_on(&gpu(), &problem).type1(parts.0, parts.1).unwrap();
    modes.copy_to(&mut found).unwrap();
    assert!(found[..len].iter().all(|mode| *mode == Complex32::ZERO));
    assert_close(&found[len..], &expected(&problem, &values[points..]), 2.0 * TOLERANCE, "cust");
}
