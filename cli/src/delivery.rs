//! Writing a command's result and its picture, and saying what was done.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use rustnufft::{Complex, PlanInfo};

use crate::arithmetic::Arithmetic;
use crate::console::remark;
use crate::files::{self, Array, Deliver, Fill, Output, Stored, cfl, npy};
use crate::outline::Form;
use crate::precision::{Float, Precision, widen};
use crate::text::{milliseconds, tuple};

#[derive(Args)]
pub struct Delivery {
    /// Where to write the result. A name in .cfl gives BART's pair of files
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,

    /// Also draw its magnitude, as the root sum of squares over the batch
    #[arg(long, value_name = "OUT.png")]
    png: Option<PathBuf>,

    /// Print only warnings and errors
    #[arg(short, long)]
    pub quiet: bool,
}

/// The output files, which were found to be writable before the work began.
pub struct Destination {
    output: Output,
    /// The place and the bytes of the header, if the output is BART's pair.
    header: Option<(Output, Vec<u8>)>,
    png: Option<Output>,
    form: Form,
    pub stored: Stored,
    quiet: bool,
    /// The file to blame for a result that is not finite.
    values: String,
}

impl Delivery {
    /// All the inputs must have been read, so that an output that is one of them is refused.
    pub fn check(&self, values: &Array, form: Form) -> Result<Destination> {
        let (output, header, precision) = match cfl::pair_with_member(&self.output) {
            Some([header, numbers]) => {
                let bytes = cfl::header(form.first, &form.later)
                    .with_context(|| format!("cannot write {}", numbers.display()))?;
                (
                    Output::check(&numbers, "cfl")?,
                    Some((Output::check(&header, "hdr")?, bytes)),
                    Precision::F32,
                )
            }
            None => (Output::check(&self.output, "npy")?, None, values.precision()),
        };
        let png = Output::check_optional(self.png.as_ref(), "png")?;
        files::review(&[Some(&output), header.as_ref().map(|(header, _)| header), png.as_ref()])?;
        let stored = Stored { precision, is_real: false };
        Ok(Destination { output, header, png, form, stored, quiet: self.quiet, values: values.name.clone() })
    }
}

impl Destination {
    pub fn has_picture(&self) -> bool {
        self.png.is_some()
    }

    pub fn deliver<T: Float>(
        &self,
        result: &[Complex<T>],
        arithmetic: Arithmetic,
        picture: impl FnOnce() -> Result<Vec<u8>>,
        account: (PlanInfo, Duration),
    ) -> Result<()> {
        let picture = self.png.as_ref().map(|_| picture()).transpose()?;
        self.write(arithmetic, picture, |deliver| deliver(result).map(|()| account))
    }

    /// Delivers a result that is never whole in memory. `produce` hands over its parts in order, and returns the plan
    /// and the time to report.
    pub fn deliver_in_parts<T: Float>(
        &self,
        arithmetic: Arithmetic,
        produce: impl FnOnce(Deliver<T>) -> Result<(PlanInfo, Duration)>,
    ) -> Result<()> {
        ensure!(
            self.png.is_none(),
            "--png needs all the points at once, but they go in chunks: leave it out"
        );
        self.write(arithmetic, None, produce)
    }

    fn write<T: Float>(
        &self,
        arithmetic: Arithmetic,
        picture: Option<Vec<u8>>,
        produce: impl FnOnce(Deliver<T>) -> Result<(PlanInfo, Duration)>,
    ) -> Result<()> {
        let mut all_finite = true;
        let mut account = None;
        let observed = |write: Deliver<T>| {
            account = Some(produce(&mut |part| {
                all_finite &= is_finite(part);
                write(part)
            })?);
            Ok(())
        };
        let fill: Fill = Box::new(|file| match self.header {
            Some(_) => cfl::write(file, self.form.is_image.then_some(self.form.first), observed),
            None => npy::write(file, &self.form.shape, self.stored, observed),
        });
        let mut written = vec![(&self.output, fill)];
        written.extend(self.header.as_ref().map(|(header, bytes)| (header, files::fill_with(bytes.clone()))));
        written.extend(self.png.as_ref().zip(picture.map(files::fill_with)));
        files::write_all(written)?;
        account.inspect(|(plan, elapsed)| self.report(all_finite, arithmetic, (plan, *elapsed)));
        Ok(())
    }

    /// Reports on standard error, so that standard output stays free for the result itself.
    fn report(&self, is_finite: bool, arithmetic: Arithmetic, (plan, elapsed): (&PlanInfo, Duration)) {
        if !is_finite {
            let cause = "holds NaN or infinity, or numbers so large that their sum overflows";
            remark!("warning: the result is not finite: {} {cause}", self.values);
        }
        if !self.quiet {
            remark!("{plan}");
            let name = self.output.path().display();
            let precision = arithmetic.name();
            let time = milliseconds(elapsed);
            remark!(
                "wrote {name}: shape {}, {} {precision}, planned and computed in {time} ms",
                tuple(&self.form.shape),
                if self.stored.is_real { "real" } else { "complex" }
            );
            let others = self.header.iter().map(|(header, _)| header).chain(&self.png);
            others.for_each(|other| remark!("wrote {}", other.path().display()));
        }
    }
}

fn is_finite<T: Float>(result: &[Complex<T>]) -> bool {
    result.iter().all(|z| widen(z).is_finite())
}
