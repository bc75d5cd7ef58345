//! A transform's times, with its arrays already on the device.

use std::time::{Duration, Instant};

use anyhow::Result;
use rustnufft::{Complex, Device, PlanInfo, Points, StageTimes};
use serde_json::{Value, json};

use crate::files::Cloud;
use crate::geometry::Transform;
use crate::held::Held;
use crate::memory::{collected, zeros};
use crate::precision::Float;
use crate::problem::{Operator, Problem, Request};

pub struct Timing {
    pub info: PlanInfo,
    pub set_points: Times,
    pub execute: Times,
    pub stages: StageTimes,
}

/// The times of repeated runs. Every benchmark's figure comes from [`Times::of`].
#[derive(Clone, Copy)]
pub struct Times {
    pub median: Duration,
    pub least: Duration,
    pub most: Duration,
}

impl Timing {
    /// Times a problem, and returns its output too.
    pub fn of<T: Float>(
        problem: &Problem<T>,
        request: Request,
        repeats: usize,
    ) -> Result<(Self, Vec<Complex<T>>)> {
        let is_type3 = matches!(problem.geometry.transform, Transform::Type3(_));
        let (timing, mut output) = match (problem.real.input, problem.real.output && !is_type3) {
            (false, false) => Self::between::<T, Complex<T>, Complex<T>>(problem, request, repeats),
            (false, true) => Self::between::<T, Complex<T>, T>(problem, request, repeats),
            (true, false) => Self::between::<T, T, Complex<T>>(problem, request, repeats),
            (true, true) => Self::between::<T, T, T>(problem, request, repeats),
        }?;
        problem.real.trim(&mut output);
        Ok((timing, output))
    }

    fn between<T: Float, I: Held<T>, O: Held<T>>(
        problem: &Problem<T>,
        request: Request,
        repeats: usize,
    ) -> Result<(Self, Vec<Complex<T>>)> {
        let device = request.device;
        let geometry = problem.geometry;
        let mut operator = problem.plan(request)?;
        let upload =
            |cloud: &Cloud| cloud.axes.iter().map(|axis| device.upload(axis)).collect::<Result<Vec<_>, _>>();
        let points = upload(&geometry.cloud)?;
        let targets =
            if let Transform::Type3(targets) = &geometry.transform { upload(targets)? } else { Vec::new() };
        let set_points = Times::of(device, repeats, || match &mut operator {
            Operator::Type1(plan) | Operator::Type2(plan) => plan.set_points(Points::from_axes(&points)),
            Operator::Type3(plan) => plan.set_points(Points::from_axes(&points), Points::from_axes(&targets)),
        })?;

        let input = device.upload(&I::hand_over(collected(problem.input.iter().copied())?)?)?;
        let mut output = device.upload(&zeros::<O>(&geometry.output_shape())?)?;
        let execute = Times::of(device, repeats, || operator.execute((&input).into(), (&mut output).into()))?;
        let time_stages = |_| operator.time_stages((&input).into(), (&mut output).into());
        let mut stages = (0..repeats).map(time_stages).collect::<Result<Vec<_>, _>>()?;
        stages.sort_by_key(|times| times.gridding + times.fourier);
        Ok((
            Self { info: operator.info(), set_points, execute, stages: stages[repeats / 2] },
            O::hold(output.to_vec()?)?,
        ))
    }

    /// The plan's choices, and the times in seconds.
    pub fn json(&self) -> Value {
        let spread =
            |times: Times| json!({"least": times.least.as_secs_f64(), "most": times.most.as_secs_f64()});
        json!({
            "width": self.info.width,
            "grid": self.info.grid,
            "method": self.info.method,
            "bytes": self.info.bytes,
            "seconds": {
                "set_points": self.set_points.median.as_secs_f64(),
                "gridding": self.stages.gridding.as_secs_f64(),
                "fourier": self.stages.fourier.as_secs_f64(),
                "execute": self.execute.median.as_secs_f64(),
            },
            "spread": {"set_points": spread(self.set_points), "execute": spread(self.execute)},
        })
    }
}

impl Times {
    /// Times `repeats` runs of `work`, after one to warm up.
    pub fn of(
        device: &Device,
        repeats: usize,
        mut work: impl FnMut() -> rustnufft::Result<()>,
    ) -> Result<Self> {
        let once = |_| {
            let start = Instant::now();
            work().and_then(|()| device.synchronize()).map(|()| start.elapsed())
        };
        let mut times = (0..=repeats).map(once).collect::<Result<Vec<_>, _>>()?.split_off(1);
        times.sort();
        Ok(Self { median: times[repeats / 2], least: times[0], most: times[repeats - 1] })
    }
}
