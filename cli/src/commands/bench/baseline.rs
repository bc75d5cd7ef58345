//! The JSON of an earlier run.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::row::Row;
use crate::console::remark;
use crate::files::Contents;
use crate::report::{FORMAT_VERSION, merged};

pub struct Baseline {
    name: String,
    rows: Vec<Value>,
}

/// A row's seconds for one transform in the earlier run.
#[derive(Clone, Copy)]
pub struct Earlier {
    pub median: f64,
    /// The least and the most, which the oldest files lack.
    pub spread: Option<[f64; 2]>,
}

impl Earlier {
    fn of(row: &Value) -> Option<Self> {
        let [least, most] = ["least", "most"].map(|end| row["spread"]["execute"][end].as_f64());
        Some(Self { median: row["seconds"]["execute"].as_f64()?, spread: least.zip(most).map(Into::into) })
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let rows = rows(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, rows })
    }

    /// Gives each row the time of the earlier one with the same settings.
    pub fn fill_in(&self, rows: &mut [Row]) {
        for row in rows.iter_mut() {
            let settings = row.settings();
            let is_same = |earlier: &&Value| {
                settings.as_object().into_iter().flatten().all(|(name, value)| earlier[name] == *value)
            };
            row.baseline = self.rows.iter().find(is_same).and_then(Earlier::of);
        }
        if rows.iter().all(|row| row.baseline.is_none()) {
            remark!("warning: no row of {} has the settings of a row of this run", self.name);
        }
    }
}

fn rows(path: &Path) -> Result<Vec<Value>> {
    let run: Value = serde_json::from_slice(&Contents::of(path)?).context("it is not JSON")?;
    let rows = run["rows"].as_array().filter(|_| run["layout"].is_string());
    let rows = rows.context("it is not what `nufft bench --json` writes")?;
    let version = run["format_version"].as_u64().unwrap_or(0);
    ensure!(version <= FORMAT_VERSION, "its format, version {version}, needs a newer nufft");
    // Older files state these once for all their rows, or not at all.
    let shared =
        json!({"device": run["device"], "layout": run["layout"], "deterministic": false, "real": "none"});
    Ok(rows.iter().map(|row| merged(shared.clone(), row.clone())).collect())
}
