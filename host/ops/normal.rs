//! The normal operator, in the fastest form that fits.

use super::low_rank::coupled::{Coupled, Design, Form};
use super::low_rank::{Encoding, Layout};
use super::model::Model;
use super::round_trip::RoundTrip;
use super::toeplitz::{self, Toeplitz};
use super::weights::{ItemMaps, as_complex, numbers, through_complex};
use super::{Precise, elements};
use crate::backend::{Executor, Numbers, NumbersMut};
use crate::error::{Error, Result};
use crate::spec::{Request, Spec, Symmetry};

pub enum Product<T> {
    Toeplitz(Normal<T>),
    Transforms(Box<RoundTrip<T>>),
}

impl<T: Precise> Product<T> {
    /// The Toeplitz form, with its description.
    pub fn toeplitz(exec: &Executor<T>, model: Model<T>) -> Result<(Self, Spec)> {
        Self::described(exec, Normal::new(exec, &model)?, &model)
    }

    /// Whichever form the cost model finds faster, of those that fit, with its description.
    pub fn fastest(exec: &Executor<T>, mut model: Model<T>) -> Result<(Self, Spec)> {
        // The two transforms share the tolerance, and their values take memory too.
        let request = model.request.clone();
        let is_half = model.request.half_spectrum;
        let coils = model.coils();
        let values =
            (2 * request.precision.bytes() * request.batch().max(coils)).saturating_mul(request.points);
        (model.request.tolerance, model.request.memory_limit) =
            (0.5 * request.tolerance, request.memory_left(values));
        let layout = Layout::new(exec, &model);
        model.request = request;
        let layout = match layout {
            Err(error) if !is_half && Normal::<T>::is_out_of_reach(&error) => {
                return Self::toeplitz(exec, model);
            }
            outcome => outcome.map_err(|error| error.beside(values, model.request.memory_limit))?,
        };
        let Spec { request, grid, kernel, .. } = &layout.spec;
        let seconds = exec.queue.cost_model().seconds(request, grid, kernel.width);
        match (!is_half).then(|| Normal::faster_than(exec, &model, &model.request, seconds)) {
            Some(Ok(Some(normal))) => return Self::described(exec, normal, &model),
            Some(Err(error)) if !Normal::<T>::is_out_of_reach(&error) => return Err(error),
            _ => {}
        }
        let mut spec = layout.spec.clone();
        let transform = Encoding::new(exec, &model, layout)?;
        spec.footprint.bytes = transform.bytes().saturating_add(values);
        spec.footprint.method = format!("both types, by {}", spec.footprint.method);
        Ok((Self::Transforms(RoundTrip::new(exec, model, transform, true)?.into()), spec))
    }

    fn described(exec: &Executor<T>, normal: Normal<T>, model: &Model<T>) -> Result<(Self, Spec)> {
        normal.description(exec, model).map(|spec| (Self::Toeplitz(normal), spec))
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        match self {
            Self::Toeplitz(normal) => normal.share(exec).map(Self::Toeplitz),
            Self::Transforms(both) => Ok(Self::Transforms(both.share(exec)?.into())),
        }
    }

    /// The modes in one vector for each item.
    pub fn modes(&self) -> usize {
        match self {
            Self::Toeplitz(normal) => normal.modes(),
            Self::Transforms(both) => both.lengths()[0] * both.transform.items(),
        }
    }

    /// Real output gets the real part.
    pub fn apply(&mut self, exec: &Executor<T>, input: Numbers<T>, output: NumbersMut<T>) -> Result<()> {
        match self {
            Self::Toeplitz(normal) => normal.apply(exec, input, output),
            Self::Transforms(both) => both.apply(exec, input, output),
        }
    }
}

/// The Toeplitz form, with the maps round it.
pub struct Normal<T> {
    convolution: Convolution<T>,
    maps: ItemMaps<T>,
}

enum Convolution<T> {
    Plain(Box<Toeplitz<T>>),
    Coupled(Box<Coupled<T>>),
}

impl<T: Precise> Normal<T> {
    pub fn new(exec: &Executor<T>, model: &Model<T>) -> Result<Self> {
        let built = Self::faster_than(exec, model, &model.request, f64::INFINITY)?;
        Ok(built.expect("every form takes a finite time"))
    }

    /// The Toeplitz form within the memory limit of `request`. It is `None` unless it takes less than `seconds` for
    /// each term and coil, averaged over the two directions.
    pub fn faster_than(
        exec: &Executor<T>,
        model: &Model<T>,
        request: &Request,
        seconds: f64,
    ) -> Result<Option<Self>> {
        let device = exec.queue.cost_model();
        let weighed = model.without_point_weights(exec)?;
        let model = weighed.as_ref().unwrap_or(model);
        let build = |form| {
            if form == Form::Whole && model.terms.is_none() {
                let spec = toeplitz::plan(request, device)?;
                let is_faster = device.seconds(&spec.request, &spec.grid, spec.kernel.width) < seconds;
                return is_faster
                    .then(|| Toeplitz::new(exec, model, spec).map(Box::new).map(Convolution::Plain))
                    .transpose();
            }
            let complex = Request { symmetry: Symmetry::None, ..request.clone() };
            let design = Design::new(&complex, model.terms.as_ref(), form, device)?;
            let is_faster = design.seconds(device) < seconds;
            is_faster
                .then(|| Coupled::new(exec, model, design).map(Box::new).map(Convolution::Coupled))
                .transpose()
        };
        let mut outcome = build(Form::Whole);
        for form in [Form::Parts].into_iter().chain(exec.queue.ordinal().map(|_| Form::PartsFromHost)) {
            outcome = match outcome {
                Err(Error::MemoryLimit { needed: fewest, .. }) => build(form).map_err(|error| match error {
                    Error::MemoryLimit { needed, limit } => {
                        Error::MemoryLimit { needed: needed.min(fewest), limit }
                    }
                    other => other,
                }),
                Err(Error::OutOfMemory { .. }) => build(form),
                _ => break,
            };
        }
        Ok(outcome?.map(|convolution| Self { convolution, maps: model.maps.clone() }))
    }

    /// Whether the other form may succeed where one form failed with this error.
    pub fn is_out_of_reach(error: &Error) -> bool {
        error.is_about_size() || matches!(error, Error::UnreachableTolerance { .. })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        let convolution = match &self.convolution {
            Convolution::Plain(plain) => Convolution::Plain(plain.share(exec)?.into()),
            Convolution::Coupled(coupled) => Convolution::Coupled(coupled.share(exec)?.into()),
        };
        Ok(Self { convolution, maps: self.maps.clone() })
    }

    /// The modes in one vector for each item.
    pub fn modes(&self) -> usize {
        self.maps.items()
            * match &self.convolution {
                Convolution::Plain(plain) => plain.modes(),
                Convolution::Coupled(coupled) => coupled.modes(),
            }
    }

    /// The operator's memory, without the maps.
    pub fn bytes(&self) -> usize {
        match &self.convolution {
            Convolution::Plain(plain) => plain.spec.footprint.bytes,
            Convolution::Coupled(coupled) => coupled.design.spec.footprint.bytes,
        }
    }

    /// Real output gets the real part.
    pub fn apply(&mut self, exec: &Executor<T>, input: Numbers<T>, mut output: NumbersMut<T>) -> Result<()> {
        let len = self.modes() / self.maps.items();
        self.maps.runs(0, input.len() / len).try_for_each(|(run, maps)| {
            let input = input.part(elements(&run, len));
            let output = output.part(elements(&run, len));
            match &mut self.convolution {
                Convolution::Plain(plain) => plain.apply(exec, numbers(maps), input, output),
                Convolution::Coupled(coupled) => as_complex(exec, input, |input| {
                    through_complex(exec, output, |output| coupled.apply(exec, maps, input, output))
                }),
            }
        })
    }

    /// The spec of its FFTs, with its points, its method, and the error of the type 1 that built it.
    pub fn description(&self, exec: &Executor<T>, model: &Model<T>) -> Result<Spec> {
        let request = &model.request;
        let device = exec.queue.cost_model();
        let (mut spec, kernel, form) = match &self.convolution {
            Convolution::Plain(plain) => (
                plain.spec.clone(),
                toeplitz::plan_kernel(&toeplitz::differences(request)?, device)?,
                String::new(),
            ),
            Convolution::Coupled(coupled) => {
                let design = &coupled.design;
                let form = match design.form {
                    Form::Whole => String::new(),
                    Form::Parts => format!(" in {} parts", design.parts()),
                    Form::PartsFromHost => format!(" in {} parts from the host", design.parts()),
                };
                (design.spec.clone(), design.plan_kernel(request, device)?, form)
            }
        };
        let order = model.terms.as_ref().map_or(String::new(), |terms| format!("{0}x{0} ", terms.count));
        spec.footprint.bytes = self.bytes();
        (spec.request.points, spec.expected_error) = (request.points, kernel.expected_error);
        (spec.footprint.method, spec.footprint.is_direct) = (format!("{order}Toeplitz form{form}"), false);
        Ok(spec)
    }
}
