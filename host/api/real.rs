//! Plans with a real side.

use std::marker::PhantomData;

use num_complex::Complex;

use super::{Number, PlanBuilder, Real, Weights};
use crate::error::{Error, Result};
use crate::spec::{Request, Symmetry};

impl<T: Real, M: Number<T>> PlanBuilder<T, Complex<T>, M> {
    /// Makes the values real, which halves the fine grid and most of the work. Type 1 takes real values, and type 2
    /// gives the real part of its sums. Point weights must then be real.
    ///
    /// ```
    /// use rustnufft::Plan;
    ///
    /// let times: Vec<f64> = (0..200).map(|j| f64::from(j).sqrt()).collect();
    /// let brightness: Vec<f64> = times.iter().map(|t| (7.0 * t).cos()).collect();
    ///
    /// let mut plan = Plan::<f64>::builder(&[64]).real_values().half_spectrum().build(&[&times])?;
    /// let spectrum = plan.type1_vec(&brightness)?; // k = 0 to 32
    /// assert!(spectrum.len() == 33 && spectrum[7].re > 90.0);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    ///
    /// Complex values are a compile error:
    ///
    /// ```compile_fail,E0277
    /// # use rustnufft::{Complex64, Plan};
    /// Plan::<f64>::builder(&[64]).real_values().build(&[&[0.5]])?.type1_vec(&[Complex64::ONE])?;
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn real_values(mut self) -> PlanBuilder<T, T, M> {
        self.request.symmetry = Symmetry::RealValues;
        self.retyped()
    }
}

impl<T: Real, V: Number<T>> PlanBuilder<T, V, Complex<T>> {
    /// Makes the modes real, as an image's are, which halves the fine grid and most of the FFT. Type 2 takes real
    /// modes, and type 1 gives the real part of its sums. Mode weights must then be real, unless the values are too.
    ///
    /// ```
    /// use rustnufft::{Complex32, Plan};
    ///
    /// let mut plan = Plan::<f32>::builder(&[64, 64]).real_modes().build(&[&[0.1], &[0.2]])?;
    /// let image: Vec<f32> = plan.type1_vec(&[Complex32::new(2.0, 5.0)])?;
    /// assert!((image[32 * 64 + 32] - 2.0).abs() < 1e-4);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn real_modes(mut self) -> PlanBuilder<T, V, T> {
        if self.request.symmetry == Symmetry::None {
            self.request.symmetry = Symmetry::RealModes;
        }
        self.retyped()
    }
}

impl<T: Real, V: Number<T>, M: Number<T>> PlanBuilder<T, V, M> {
    /// Stores only the frequencies from 0 to `N / 2` of the last axis, as `rfft` does. The modes of real values at `-k`
    /// are the conjugates of those at `k`, so nothing is lost.
    ///
    /// Type 2 stays the adjoint: it sums over the stored modes, and unlike `irfft` counts none of them twice.
    pub fn half_spectrum(mut self) -> Self {
        self.request.half_spectrum = true;
        self
    }
}

impl<T: Real> PlanBuilder<T> {
    /// For a program that learns only at run time which sides are real: sizes the grids as
    /// [`real_values`](Self::real_values) and [`real_modes`](Self::real_modes) do, but keeps the type. Call
    /// [`type1_mixed`](crate::Plan::type1_mixed) and its like, which refuse a complex array where the grids need a real one.
    pub fn only_real(mut self, values: bool, modes: bool) -> Self {
        self.request.symmetry = Symmetry::of([values, modes]);
        self
    }
}

impl<T, V, M> PlanBuilder<T, V, M> {
    pub(super) fn for_numbers<Value, Mode>(mut self) -> PlanBuilder<T, Value, Mode> {
        self.request.symmetry =
            Symmetry::of([size_of::<Value>(), size_of::<Mode>()].map(|size| size == size_of::<T>()));
        self.retyped()
    }

    pub(super) fn retyped<Value, Mode>(self) -> PlanBuilder<T, Value, Mode> {
        PlanBuilder { request: self.request, device: self.device, numbers: PhantomData }
    }
}

/// Complex weights would undo the symmetry of their `side`, for which the grids are too small.
pub(super) fn check_weights<T>(request: &Request, side: Symmetry, weights: &Weights<T>) -> Result<()> {
    if request.symmetry != side || !matches!(weights, Weights::Complex(_)) {
        return Ok(());
    }
    let (name, data) =
        if side == Symmetry::RealValues { ("point weights", "values") } else { ("mode weights", "modes") };
    Err(Error::invalid(
        name,
        format_args!("of a complex type"),
        format!("real {data} need real weights; plan for complex {data}"),
    ))
}
