//! `nufft doctor`.

use anyhow::{Result, ensure};
use clap::Args;
use rustnufft::{Device, Error};
use serde_json::{Value, json};

use crate::files;
use crate::options::{Kind, Shape};
use crate::precision::Float;
use crate::problem::Request;
use crate::reference::Reference;
use crate::report::{JsonOption, Report};
use crate::synthetic::{self, Layout};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    json: JsonOption,
}

/// Each finding is printed at once, so that a driver which hangs or crashes leaves the earlier ones.
struct Examination {
    report: Report,
    is_sound: bool,
}

/// Fails only if a device that is there gives no answer or a wrong one. Having no GPU is no fault.
pub fn run(arguments: &Arguments) -> Result<()> {
    let mut examination = Examination { report: arguments.json.check("doctor")?, is_sound: true };
    files::review(&[examination.report.file.as_ref()])?;
    let has_gpu_support = Device::GPU_SUPPORT;
    let features = cpu_features();
    let built = if has_gpu_support { "with" } else { "without" };
    examination.report.say(&format!("nufft {}, built {built} GPU support\n", env!("CARGO_PKG_VERSION")))?;
    examination.note("CPU features", &features.join(" "))?;
    let mut devices = vec![examination.device(&Device::cpu())?];
    let mut findings = json!({"gpu_support": has_gpu_support, "cpu_features": features});

    examination.report.say("")?;
    findings["driver"] = examination.version("driver", Device::cuda_driver_version())?;
    if has_gpu_support {
        examination.note("GPUs", &Device::cuda_count().to_string())?;
    }
    for ordinal in 0..Device::cuda_count() {
        let name = format!("cuda:{ordinal}");
        devices.push(match Device::cuda(ordinal) {
            Ok(gpu) => examination.device(&gpu)?,
            Err(error) => json!({"device": name, "unusable": examination.unusable(&name, error)?}),
        });
    }
    let best = Device::best().to_string();
    let conclusion = format!("\n--device auto runs on {best}.");
    (findings["devices"], findings["auto"]) = (devices.into(), best.into());
    findings["ok"] = examination.is_sound.into();
    examination.report.deliver(&conclusion, findings, Vec::new())?;
    ensure!(examination.is_sound, "a checked transform failed");
    Ok(())
}

impl Examination {
    fn note(&self, topic: &str, text: &str) -> Result<()> {
        self.report.say(&format!("{topic:14}{text}"))
    }

    fn version(&self, topic: &str, finding: rustnufft::Result<String>) -> Result<Value> {
        match finding {
            Ok(version) => self.note(topic, &version).map(|()| json!({"version": version})),
            Err(error) => Ok(json!({"unusable": self.unusable(topic, error)?})),
        }
    }

    /// The library's reasons say what was found, what is needed, and how to get it.
    fn unusable(&self, topic: &str, error: Error) -> Result<String> {
        let reason = match error {
            Error::GpuUnavailable { reason, .. } => reason,
            error => error.to_string(),
        };
        self.note(topic, &format!("not usable: {reason}")).map(|()| reason)
    }

    fn device(&mut self, device: &Device) -> Result<Value> {
        self.note(&device.to_string(), &device.description())?;
        let checks = [self.check::<f32>(device, 1e-5)?, self.check::<f64>(device, 1e-11)?];
        Ok(json!({"device": device.to_string(), "hardware": device.description(), "checks": checks}))
    }

    fn check<T: Float>(&mut self, device: &Device, tolerance: f64) -> Result<Value> {
        let outcome = worst_error::<T>(device, tolerance).map_err(|error| format!("{error:#}"));
        let text = match &outcome {
            Ok(error) => {
                format!(
                    "ok: types 1 and 2 are within {error:.1e} of the direct sum, at a tolerance of {tolerance:e}"
                )
            }
            Err(failure) => format!("FAILED: {failure}"),
        };
        let precision = T::KIND.name();
        self.note(&format!("  {precision}"), &text)?;
        self.is_sound &= outcome.is_ok();
        let error = outcome.as_ref().ok();
        let failure = outcome.as_ref().err();
        Ok(json!({"precision": precision, "tolerance": tolerance, "error": error, "failure": failure}))
    }
}

fn worst_error<T: Float>(device: &Device, tolerance: f64) -> Result<f64> {
    let modes = Shape(vec![32, 24]);
    let mut worst = 0.0;
    for kind in [Kind::Type1, Kind::Type2] {
        let geometry = synthetic::geometry(kind, &modes, Layout::Uniform.points(&modes, 1000)?, 1)?;
        let problem = synthetic::problem::<T>(&geometry, Default::default())?;
        let output = problem.solve(&mut problem.plan(Request::new(device, tolerance))?)?;
        let error = Reference::of(&problem)?.error(&output);
        ensure!(error <= tolerance, "type {} has an error of {error:.1e}, over {tolerance:e}", kind as u8);
        worst = error.max(worst);
    }
    Ok(worst)
}

#[allow(unused_macros, unused_mut)] // Other processors have nothing to detect.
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
