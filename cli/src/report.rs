//! A command's findings, as text for people or as JSON for programs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::console::{remark, say};
use crate::files::{self, Output};

/// Raised when a field changes its meaning or goes. New fields do not raise it.
pub const FORMAT_VERSION: u64 = 1;

#[derive(Args)]
pub struct JsonOption {
    /// Write JSON to this file, or with no file, print it in place of the text
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
}

pub struct Report {
    command: &'static str,
    pub file: Option<Output>,
    prints_json: bool,
}

impl JsonOption {
    pub fn check(&self, command: &'static str) -> Result<Report> {
        let prints_json = self.json.as_deref() == Some(Path::new("-"));
        let file = Output::check_optional(self.json.as_ref().filter(|_| !prints_json), "json")?;
        Ok(Report { command, file, prints_json })
    }
}

impl Report {
    /// Prints text ahead of the rest, unless JSON takes its place.
    pub fn say(&self, text: &str) -> Result<()> {
        if self.prints_json { Ok(()) } else { say!("{text}") }
    }

    /// Prints the findings and writes the files. Neither is lost because the other fails.
    pub fn deliver<'a>(
        &'a self,
        text: &str,
        findings: Value,
        mut others: Vec<(&'a Output, Vec<u8>)>,
    ) -> Result<()> {
        files::check_unchanged()?;
        let heading = json!({
            "format": format!("nufft-{}", self.command),
            "format_version": FORMAT_VERSION,
            "version": env!("CARGO_PKG_VERSION"),
            "machine": machine(),
        });
        let json = format!("{:#}", merged(heading, findings));
        let printed = say!("{}", if self.prints_json { &json } else { text });
        others.extend(self.file.as_ref().map(|file| (file, format!("{json}\n").into_bytes())));
        let outputs: Vec<_> = others.iter().map(|&(output, _)| output).collect();
        files::write_all(
            others.into_iter().map(|(output, bytes)| (output, files::fill_with(bytes))).collect(),
        )?;
        outputs.iter().for_each(|output| remark!("wrote {}", output.path().display()));
        printed
    }
}

/// The fields of two objects.
pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (first.as_object_mut(), second) {
        fields.extend(more);
    }
    first
}

fn machine() -> Value {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()));
    json!({
        "cpu": system.cpus().first().map(|cpu| cpu.brand().trim()),
        "logical_cores": system.cpus().len(),
        "memory_bytes": system.total_memory(),
        "architecture": std::env::consts::ARCH,
        "system": System::long_os_version(),
        "cuda_driver": rustnufft::Device::cuda_driver_version().ok(),
    })
}
