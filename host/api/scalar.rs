//! The number types that the API accepts.

use std::fmt::{Debug, Display, LowerExp};
use std::iter::Sum;

use num_complex::Complex;
use num_traits::{Float, FloatConst, FromPrimitive, NumAssign};

use super::View;
use super::points::AxisViews;
use crate::backend::{Executor, Numbers, NumbersMut, Queue, Sink, Source};
use crate::spec::Precision;

/// What a [`Buffer`](super::Buffer) or a [`View`] can hold: `f32`, `f64`, a [`Complex`] of either, or a mask's `u8`.
pub trait Element: Copy + Default + Debug + PartialEq + Send + Sync + 'static + sealed::Element {}

/// The precision of a transform: `f32` or `f64`. Generic code that also computes with it wants [`Scalar`].
pub trait Real: Element + Coordinate + PartialOrd + sealed::Real {}

/// [`Real`] with its arithmetic: the one bound for code that is generic over precision.
///
/// ```
/// use rustnufft::{Complex, Scalar};
///
/// fn peak<T: Scalar>(times: &[T], frequency: T) -> rustnufft::Result<T> {
///     let samples: Vec<_> = times.iter().map(|&t| Complex::cis(-frequency * t)).collect();
///     let spectrum = rustnufft::type1(times, &samples, &[64], 1e-5)?;
///     Ok(spectrum.iter().map(|mode| mode.norm()).fold(T::zero(), T::max))
/// }
///
/// assert!((peak(&[0.1f32, 0.9], 7.0)? - 2.0).abs() < 1e-3 && (peak(&[0.1f64], 7.0)? - 1.0).abs() < 1e-3);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub trait Scalar:
    Real + Float + FloatConst + FromPrimitive + NumAssign + Sum + Display + LowerExp + Into<f64>
{
}

impl Scalar for f32 {}
impl Scalar for f64 {}

/// The type of the points' coordinates: `f32` or `f64`, whatever the transform's precision.
pub trait Coordinate: Element + sealed::Coordinate {}

/// The type of a plan's values, or of its modes: `T` or `Complex<T>`.
pub trait Number<T>: Element + sealed::Number<T> {}

impl<T: Real> Number<T> for T {}
impl<T: Real> Number<T> for Complex<T> {}

macro_rules! impl_number {
    ($number:ty, $variant:ident) => {
        impl<T: Real> sealed::Number<T> for $number {
            fn numbers(source: Source<Self>) -> Numbers<T> {
                Numbers::$variant(source)
            }

            fn numbers_mut(sink: Sink<Self>) -> NumbersMut<T> {
                NumbersMut::$variant(sink)
            }

            fn source(numbers: Numbers<T>) -> Source<Self> {
                let Numbers::$variant(source) = numbers else { unreachable!("the numbers are of this type") };
                source
            }

            fn sink(numbers: NumbersMut<T>) -> Sink<Self> {
                let NumbersMut::$variant(sink) = numbers else {
                    unreachable!("the numbers are of this type")
                };
                sink
            }
        }
    };
}

impl_number!(T, Real);
impl_number!(Complex<T>, Complex);

impl sealed::Element for u8 {}
impl Element for u8 {}

impl<T: Real> sealed::Element for Complex<T> {}
impl<T: Real> Element for Complex<T> {}

pub(crate) mod sealed {
    use super::*;

    pub trait Element: bytemuck::Pod {}

    /// `executor` is not generic, so the backends are compiled once, in this crate.
    pub trait Real: Sized {
        #[doc(hidden)]
        const PRECISION: Precision;

        #[doc(hidden)]
        const UNITY: Self;

        #[doc(hidden)]
        fn executor(queue: Queue) -> Executor<Self>;

        #[doc(hidden)]
        fn is_finite_number(number: Self) -> bool;

        #[doc(hidden)]
        fn nearest_to_double(value: f64) -> Self;
    }

    pub trait Number<T>: Sized {
        #[doc(hidden)]
        const IS_REAL: bool = size_of::<Self>() == size_of::<T>();

        #[doc(hidden)]
        fn numbers(source: Source<Self>) -> Numbers<T>;

        #[doc(hidden)]
        fn numbers_mut(sink: Sink<Self>) -> NumbersMut<T>;

        #[doc(hidden)]
        fn source(numbers: Numbers<T>) -> Source<Self>;

        #[doc(hidden)]
        fn sink(numbers: NumbersMut<T>) -> Sink<Self>;
    }

    pub trait Coordinate: Sized {
        #[doc(hidden)]
        fn axis_views(views: Vec<View<'_, Self>>) -> AxisViews<'_>;
    }
}

macro_rules! impl_real {
    ($float:ty, $variant:ident) => {
        impl Element for $float {}
        impl Real for $float {}
        impl Coordinate for $float {}
        impl sealed::Element for $float {}

        impl sealed::Real for $float {
            const PRECISION: Precision = Precision::$variant;
            const UNITY: Self = 1.0;

            #[inline(never)]
            fn executor(queue: Queue) -> Executor<Self> {
                Executor::new(queue)
            }

            fn nearest_to_double(value: f64) -> Self {
                value as Self
            }

            #[inline]
            fn is_finite_number(number: Self) -> bool {
                number.is_finite()
            }
        }

        impl sealed::Coordinate for $float {
            fn axis_views(views: Vec<View<'_, Self>>) -> AxisViews<'_> {
                AxisViews::$variant(views)
            }
        }
    };
}

impl_real!(f32, Single);
impl_real!(f64, Double);
