//! `nufft doctor`.

use anstream::println;
use anyhow::{Result, ensure};
use rustnufft::{Device, Error};

use crate::options::{Kind, Shape};
use crate::precision::Float;
use crate::synthetic::Recipe;

/// Fails only if a device that is there gives no answer or a wrong one. Having no GPU is no fault.
pub fn run() -> Result<()> {
    let gpu_support = if cfg!(feature = "cuda") { "with" } else { "without" };
    println!("nufft {}, built {gpu_support} GPU support\n", env!("CARGO_PKG_VERSION"));
    report("CPU features", Ok(cpu_features().join(" ")));
    let mut is_sound = examine(&Device::cpu());

    println!();
    if cfg!(feature = "cuda") {
        report("driver", Device::cuda_driver_version());
        report("cuFFT", Device::cufft_version());
        report("GPUs", Ok(Device::cuda_count().to_string()));
    } else {
        report("GPU", Ok("not built in: driver and cuFFT were not looked for".into()));
        report(
            "  to fix",
            Ok("install NVIDIA's CUDA toolkit, then build again with `--features cuda`".into()),
        );
    }
    for ordinal in 0..Device::cuda_count() {
        match Device::cuda(ordinal) {
            Ok(gpu) => is_sound &= examine(&gpu),
            Err(error) => report(&format!("cuda:{ordinal}"), Err(error)),
        }
    }
    println!("\n--device auto runs on {}.", Device::best());
    ensure!(is_sound, "a checked transform failed");
    Ok(())
}

/// The library's reasons say what was found, what is needed, and how to get it.
fn report(topic: &str, finding: rustnufft::Result<String>) {
    match finding {
        Ok(text) => println!("{topic:14}{text}"),
        Err(Error::GpuUnavailable { reason, .. }) => println!("{topic:14}not usable: {reason}"),
        Err(error) => println!("{topic:14}not usable: {error}"),
    }
}

fn examine(device: &Device) -> bool {
    report(&device.to_string(), Ok(device.description()));
    let outcomes = [("f32", check::<f32>(device, 1e-5)), ("f64", check::<f64>(device, 1e-11))];
    for (precision, outcome) in &outcomes {
        let text =
            outcome.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), |text| format!("ok: {text}"));
        report(&format!("  {precision}"), Ok(text));
    }
    outcomes.iter().all(|(_, outcome)| outcome.is_ok())
}

fn check<T: Float>(device: &Device, tolerance: f64) -> Result<String> {
    let mut worst = 0.0;
    for kind in [Kind::Type1, Kind::Type2] {
        let problem = Recipe::DEFAULT.problem::<T>(kind, &Shape(vec![32, 24]), 1000)?;
        let error = problem.reference().error(&problem.solve(&mut problem.plan(device, tolerance)?)?);
        ensure!(error <= tolerance, "type {} has an error of {error:.1e}, over {tolerance:e}", kind as u8);
        worst = error.max(worst);
    }
    Ok(format!("types 1 and 2 are within {worst:.1e} of the direct sum, at a tolerance of {tolerance:e}"))
}

fn cpu_features() -> Vec<&'static str> {
    let mut features = vec![std::env::consts::ARCH];
    macro_rules! detect {
        ($detector:ident: $($name:tt),*) => {
            $(features.extend(std::arch::$detector!($name).then_some($name));)*
        };
    }
    #[cfg(target_arch = "x86_64")]
    detect!(is_x86_feature_detected: "sse4.2", "avx", "avx2", "fma", "avx512f");
    #[cfg(target_arch = "aarch64")]
    detect!(is_aarch64_feature_detected: "neon", "sve");
    features
}
