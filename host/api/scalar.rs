//! The number types that the API accepts.

use std::fmt::Debug;

use num_complex::Complex;

use super::points::AxisViews;
use super::workbench::{Toolkit, Tools};
use super::{Device, View};
use crate::engine::Engine;
use crate::error::Result;
use crate::spec::{Precision, Spec};

/// What a [`Buffer`](super::Buffer) or a [`View`] can hold: `f32`, `f64`, or a [`Complex`] of either.
pub trait Element: Copy + Default + Debug + PartialEq + Send + Sync + 'static + sealed::Element {}

/// The precision of a transform: `f32` or `f64`.
pub trait Real: Element + PartialOrd + sealed::Real {}

/// The type of the points' coordinates: `f32` or `f64`, whatever the transform's precision.
pub trait Coordinate: Element + sealed::Coordinate {}

impl<T: Real> sealed::Element for Complex<T> {}
impl<T: Real> Element for Complex<T> {}

pub(crate) mod sealed {
    use super::*;

    pub trait Element: bytemuck::Pod {}

    /// The functions here are not generic, so the engines are compiled once, in this crate.
    pub trait Real: Sized {
        #[doc(hidden)]
        const PRECISION: Precision;

        #[doc(hidden)]
        fn engine(device: &Device, spec: &Spec) -> Result<Box<dyn Engine<Self>>>;

        #[doc(hidden)]
        fn toolkit(device: &Device) -> Box<dyn Toolkit<Self>>;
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

            #[inline(never)]
            fn toolkit(device: &Device) -> Box<dyn Toolkit<Self>> {
                Box::new(Tools(device.clone()))
            }

            #[inline(never)]
            fn engine(device: &Device, spec: &Spec) -> Result<Box<dyn Engine<Self>>> {
                match &device.backend {
                    super::device::Backend::Cpu(threads) => crate::cpu::engine::<Self>(threads, spec),
                    #[cfg(feature = "cuda")]
                    super::device::Backend::Cuda(stream) => {
                        crate::gpu::staging::wrap(stream, spec, crate::gpu::engine::<Self>)
                    }
                }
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
