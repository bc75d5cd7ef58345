//! Host arrays on a GPU give the bits that its own buffers give, however the batch is cut.

use std::time::Duration;

use rustnufft::{Complex32, Device, Plan, PlanBuilder, Points, Result, Weights};

const MODES: usize = 24;
const MAPS: usize = 2;
const GROUPS: usize = 7;

fn random(len: usize, seed: u64) -> Vec<Complex32> {
    let mut random = crate::support::random_stream(seed);
    (0..len).map(|_| Complex32::new(random.f32() - 0.5, random.f32() - 0.5)).collect()
}

fn builder(device: &Device) -> PlanBuilder<f32> {
    Plan::builder(&[MODES]).tolerance(1e-2).upsampling(2.0).deterministic(true).device(device)
}

fn plan(builder: PlanBuilder<f32>, points: usize) -> Result<Plan<f32>> {
    let x: Vec<f32> = random(points, 1).iter().map(|value| 6.0 * value.re).collect();
    let mut plan = builder.build(Points::interleaved(&x, 1))?;
    plan.set_mode_weights(Weights::complex(&random(MAPS * MODES, 2)))?;
    Ok(plan)
}

/// Runs both types with each array on the host and on the GPU, and compares with buffers alone.
fn assert_placement_is_irrelevant(plan: &mut Plan<f32>) -> Result<()> {
    let device = plan.device().clone();
    let modes = random(GROUPS * MODES, 3);
    let modes_on_gpu = device.upload(&modes)?;
    let mut values_on_gpu = device.zeros(GROUPS * MAPS * plan.info().points)?;
    let mut back_on_gpu = device.zeros(modes.len())?;
    plan.type2(&modes_on_gpu, &mut values_on_gpu)?;
    plan.type1(&values_on_gpu, &mut back_on_gpu)?;
    let values = values_on_gpu.to_vec()?;
    let back = back_on_gpu.to_vec()?;
    assert!(back.iter().all(|mode| mode.norm() > 0.0));

    let mut found = vec![Complex32::ZERO; values.len()];
    plan.type2(&modes, &mut found)?;
    assert!(found == values, "host to host");
    found.fill(Complex32::ZERO);
    plan.type2(&modes_on_gpu, &mut found)?;
    assert!(found == values, "GPU to host");
    let mut found = device.zeros(modes.len())?;
    plan.type1(&values, &mut found)?;
    assert!(found.to_vec()? == back, "host to GPU");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_memory_limit_changes_the_chunks_and_not_the_result() -> Result<()> {
    const POINTS: usize = 300;
    let builder = builder(&Device::cuda(0)?);
    let least = builder.estimate(POINTS)?.bytes;
    let group_bytes = MAPS * POINTS * size_of::<Complex32>();
    for spare_groups in [0, 3, 5, 100] {
        let limited = builder.clone().memory_limit(least + spare_groups * group_bytes);
        assert_placement_is_irrelevant(&mut plan(limited, POINTS)?)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_moved_plan_works_on_its_new_stream() -> Result<()> {
    let mut plan = plan(builder(&Device::cuda(0)?), 100)?;
    let other = Device::cuda(0)?;
    plan.set_stream(&other)?;
    assert_eq!(plan.device().cuda_stream(), other.cuda_stream());
    assert!(plan.set_stream(&Device::cpu()).is_err());
    assert_placement_is_irrelevant(&mut plan)
}

#[test]
#[ignore = "needs a GPU"]
fn only_host_arrays_take_time_to_transfer() -> Result<()> {
    let device = Device::cuda(0)?;
    let mut plan = plan(builder(&device), 100)?;
    let modes = random(MODES, 3);
    let mut values = device.zeros(MAPS * 100)?;
    let modes_on_gpu = device.upload(&modes)?;
    assert_eq!(plan.time_stages(|plan| plan.type2(&modes_on_gpu, &mut values))?.transfer, Duration::ZERO);
    assert!(plan.time_stages(|plan| plan.type2(&modes, &mut values))?.transfer > Duration::ZERO);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn copies_of_any_size_arrive_whole() -> Result<()> {
    let (device, other) = (Device::cuda(0)?, Device::cuda(0)?);
    // Around the sizes at which pinned memory is first used, and at which it is first reused.
    for len in [0, 5, 65_535, 65_536, 786_432, 786_433, 2_000_001] {
        let data: Vec<f32> = (0..len).map(|index| index as f32).collect();
        let mut copy = other.zeros(len)?;
        copy.copy_from(&device.upload(&data)?)?;
        assert!(copy.to_vec()? == data, "{len} elements");
    }
    Ok(())
}
