//! Writing a command's result and its picture, and saying what was done.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anstream::eprintln;
use anyhow::Result;
use clap::Args;
use rustnufft::{Complex, PlanInfo};

use crate::files::{self, Output};
use crate::precision::{Float, widen};
use crate::text::{milliseconds, tuple};

#[derive(Args)]
pub struct Delivery {
    /// Where to write the result
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,

    /// Also draw its magnitude, as the root sum of squares over the batch
    #[arg(long, value_name = "OUT.png")]
    png: Option<PathBuf>,

    /// Print only warnings and errors
    #[arg(short, long)]
    pub quiet: bool,
}

/// Places that could be written before the work began.
pub struct Destination {
    output: Output,
    png: Option<Output>,
    quiet: bool,
}

impl Delivery {
    pub fn check(&self) -> Result<Destination> {
        let (output, png) = (Output::check(&self.output)?, Output::check_optional(self.png.as_ref())?);
        Ok(Destination { output, png, quiet: self.quiet })
    }
}

impl Destination {
    /// `values` is the file to blame for a result that is not finite.
    pub fn deliver<T: Float>(
        &self,
        (shape, result): (&[usize], &[Complex<T>]),
        picture: impl FnOnce() -> Result<Vec<u8>>,
        (plan, elapsed): (&PlanInfo, Duration),
        values: &Path,
    ) -> Result<()> {
        let mut written = vec![(&self.output, files::encode(shape, result)?)];
        if let Some(png) = &self.png {
            written.push((png, picture()?));
        }
        files::write_all(&written)?;

        // Standard output stays free for the result itself.
        if result.iter().any(|z| !widen(z).is_finite()) {
            let cause = "holds NaN or infinity, or numbers so large that their sum overflows";
            eprintln!("warning: the result is not finite: {} {cause}", values.display());
        }
        if !self.quiet {
            eprintln!("{plan}");
            let (name, precision, time) =
                (self.output.path().display(), T::KIND.name(), milliseconds(elapsed));
            eprintln!(
                "wrote {name}: shape {}, complex {precision}, planned and computed in {time} ms",
                tuple(shape)
            );
            self.png.iter().for_each(|png| eprintln!("wrote {}", png.path().display()));
        }
        Ok(())
    }
}
