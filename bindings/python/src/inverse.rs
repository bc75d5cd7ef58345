//! One call of a cached solver: a solve, the solve of a derivative, or the reverse pass through a solve.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use rustnufft::{Complex, Device, LeastSquares, Number, PlanInfo, Problem, SolveReport, ViewMut};

use crate::array::{Array, Dtype, Output, Precision, Typed};
use crate::cache::{self, with_room};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::model::{Limits, Model};
use crate::operator::Operator;
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::{self, detach};

/// The Python half's tasks, apart from a plain solve.
const DERIVATIVE: u8 = 1;
const REVERSE: u8 = 2;

/// The Python half's `System.run` describes the arrays.
pub struct Job<'a> {
    pub task: u8,
    pub of_values: bool,
    pub limits: Limits,
    pub data: Array<'a>,
    pub prior: Option<Array<'a>>,
    pub start: Option<Array<'a>>,
    pub damping: Array<'a>,
    pub extra: Option<Array<'a>>,
    pub output: Output<'a>,
    pub status: Output<'a>,
    /// Takes a report's fields, and returns whether to stop.
    pub callback: Option<Py<PyAny>>,
    pub ranks: Option<Ranks<'a>>,
}

/// Python's side of a sharded solve.
pub struct Ranks<'a> {
    /// Python cannot see the solver's vectors, so `sum` works on this.
    scratch: Output<'a>,
    greatest: Py<PyAny>,
    sum: Py<PyAny>,
}

impl Job<'_> {
    pub fn run(mut self, settings: Settings, queue: &Queue, model: &Model) -> Result<Option<String>> {
        if let (DERIVATIVE, Some(flags)) = (self.task, self.extra)
            && numbers(&queue.device, flags)?.iter().any(|&flag| flag != 0.0)
        {
            return Err(Error::invalid(
                "inverse did not converge, so its equations do not give its derivatives. Its iterations give first \
                 derivatives in reverse mode, if max_iterations is set and is at most 64. For any others, let it \
                 converge: add damping, or raise max_iterations or residual",
            ));
        }
        if self.output.array().len() == 0 {
            return Ok(None);
        }
        let is_real = self.output.array().dtype.is_real();
        let report = cache::with_solver(settings, queue, model, (self.limits, is_real), |solver| {
            // Another attempt would repeat calls that the caller has seen.
            let may_repeat = self.callback.is_none() && self.ranks.is_none();
            if may_repeat { with_room(|| solver.solve(&mut self)) } else { solver.solve(&mut self) }
        })?;
        self.write_status(&queue.device, &report).and(queue.finish())?;
        Ok(report.advice.map(|advice| advice.to_string()))
    }

    fn write_status(&mut self, device: &Device, report: &SolveReport) -> Result<()> {
        let mut status = vec![0.0; self.status.array().len()];
        for (fields, problem) in status.as_chunks_mut().0.iter_mut().zip(&report.problems) {
            *fields = [
                problem.iterations as f64,
                problem.residual,
                problem.converged.into(),
                problem.is_truncated.into(),
            ];
        }
        Ok(match self.status.array().dtype {
            Dtype::Float32 => device
                .copy(&Vec::from_iter(status.iter().map(|&field| field as f32)), self.status.view_mut()?),
            _ => device.copy(&status, self.status.view_mut()?),
        }?)
    }
}

/// A small real array, on the host.
fn numbers(device: &Device, array: Array) -> Result<Vec<f64>> {
    fn download<T: Precision + Into<f64>>(device: &Device, array: Array) -> Result<Vec<f64>> {
        let view = array.view::<T>()?;
        let mut copy = vec![T::default(); array.len()];
        match view.as_slice() {
            Some(slice) => copy.copy_from_slice(slice),
            None => device.copy(view, &mut copy)?,
        }
        Ok(copy.into_iter().map(Into::into).collect())
    }
    (if array.dtype.is_double() { download::<f64> } else { download::<f32> })(device, array)
}

impl Job<'_> {
    /// Poses the problem to a solver on this device.
    pub fn pose<T: Precision, M: Number<T> + Typed>(
        &mut self,
        device: Device,
        solve: impl FnOnce(Problem<T, Complex<T>, M>, ViewMut<M>) -> rustnufft::Result<SolveReport>,
    ) -> Result<SolveReport> {
        let mut raised = None;
        let progress = &mut |report: &SolveReport| {
            let Some(callback) = &self.callback else { return ControlFlow::Continue(()) };
            let fields = (report.iterations, report.residual, report.converged);
            match Python::attach(|py| callback.call1(py, fields)?.is_truthy(py)) {
                Ok(false) => return ControlFlow::Continue(()),
                answer => raised = answer.err(),
            }
            ControlFlow::Break(())
        };
        let mut ranks = self.ranks.as_mut().map(|ranks| Exchange { ranks, device: &device });

        let mut problem = match self.of_values {
            true => Problem::values(self.data.view::<Complex<T>>()?),
            false => Problem::right_side(self.data.view::<M>()?),
        };
        problem = match self.damping.len() {
            1 => problem.damping(numbers(&device, self.damping)?[0]),
            _ => problem.mode_damping(self.damping.view::<T>()?),
        };
        if let Some(prior) = self.prior {
            problem = problem.prior(prior.view::<M>()?);
        }
        if let Some(start) = self.start {
            problem = problem.start(start.view::<M>()?);
        }
        if let Some(ranks) = &mut ranks {
            problem = problem.across(ranks);
        }
        problem = match (self.task, self.extra) {
            (DERIVATIVE, _) => problem.derivative(),
            (REVERSE, Some(gradient)) => problem.reverse(gradient.view::<M>()?),
            _ => problem,
        };
        // With no callback to tell, a GPU need not be waited for in every iteration.
        let problem = if self.callback.is_some() { problem.progress(progress) } else { problem };
        let report = solve(problem, self.output.view_mut::<M>()?);
        Ok(raised.map_or(report, |error| Err(signals::raise(error)))?)
    }
}

impl<T: Precision, M: Number<T> + Typed> Operator for LeastSquares<T, M> {
    fn solve(&mut self, job: &mut Job) -> Result<SolveReport> {
        job.pose(self.device().clone(), |problem, modes| self.solve_problem(problem, modes))
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(LeastSquares::set_stream(self, device)?)
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(LeastSquares::info(self))
    }
}

struct Exchange<'r, 'a> {
    ranks: &'r mut Ranks<'a>,
    device: &'r Device,
}

impl<T: Precision> rustnufft::Ranks<T> for Exchange<'_, '_> {
    fn greatest(&mut self, numbers: &mut [f64]) -> rustnufft::Result<()> {
        let agreed: Vec<f64> =
            Python::attach(|py| self.ranks.greatest.call1(py, (numbers.to_vec(),))?.extract(py))
                .map_err(signals::raise)?;
        numbers.iter_mut().zip(agreed).for_each(|(number, agreed)| *number = agreed);
        Ok(())
    }

    fn sum(&mut self, vector: ViewMut<Complex<T>>) -> rustnufft::Result<()> {
        let as_raised = |error: Error| signals::raise(error.into());
        self.device.copy(vector.as_view(), self.ranks.scratch.view_mut().map_err(as_raised)?)?;
        Python::attach(|py| self.ranks.sum.call0(py).map(drop)).map_err(signals::raise)?;
        self.device.copy(self.ranks.scratch.array().view().map_err(as_raised)?, vector)
    }
}

type Arrays<'a> = (Array<'a>, Option<Array<'a>>, Option<Array<'a>>, Array<'a>, Option<Array<'a>>);
type Hooks<'a> = (Option<Py<PyAny>>, Option<(Output<'a>, Py<PyAny>, Py<PyAny>)>);

/// The solver is a model, or a kept operator to solve over. Returns the library's advice, if it has any.
#[pyfunction]
pub fn inverse(
    py: Python,
    placement: (Settings, Stream),
    solver: &Bound<PyAny>,
    request: (u8, bool, Option<usize>, Option<f64>),
    arrays: Arrays,
    results: (Output, Output),
    hooks: Hooks,
) -> PyResult<Option<String>> {
    let (settings, stream) = placement;
    let (task, of_values, max_iterations, residual) = request;
    let (data, prior, start, damping, extra) = arrays;
    let (output, status) = results;
    let (callback, ranks) = hooks;
    let ranks = ranks.map(|(scratch, greatest, sum)| Ranks { scratch, greatest, sum });
    let limits = Limits { max_iterations, residual };
    let mut job =
        Job { task, of_values, limits, data, prior, start, damping, extra, output, status, callback, ranks };
    if let Ok(handle) = solver.cast::<Handle>() {
        let mut advice = None;
        handle.get().run(py, stream, [data], |operator| {
            let report = operator.solve(&mut job)?;
            advice = report.advice.map(|advice| advice.to_string());
            job.write_status(&Device::cpu(), &report)
        })?;
        return Ok(advice);
    }
    let model: Model = solver.extract()?;
    Ok(detach(py, || {
        let queue = Queue::new(&settings, stream, model.arrays().chain([data]))?;
        job.run(settings, &queue, &model)
    })?)
}
