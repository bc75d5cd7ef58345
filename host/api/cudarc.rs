//! `cudarc`'s streams and slices. It orders a slice's uses by events, which a transform honours and records.
#![allow(unsafe_code)]

use std::sync::Arc;

use ::cudarc::driver::{
    CudaEvent, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop,
};
use num_complex::Complex;

use super::view::Origin;
use super::{Coordinate, Device, Points, Real, View, ViewMut};
use crate::backend::gpu::cuda::{ForeignEvent, Stream};
use crate::backend::{Queue, Sink, Source, Span};
use crate::error::{Error, Result};

const PER_THREAD_STREAM: usize = 2;

impl Device {
    /// The GPU of a `cudarc` stream, on that stream.
    ///
    /// `CudaSlice`s and their views are arrays as they are, ordered with their other uses on any stream. Complex
    /// numbers are `[T; 2]`, or pairs of `T` through [`View::into_complex`].
    ///
    /// ```no_run
    /// use cudarc::driver::CudaContext;
    /// use rustnufft::{Device, Plan};
    ///
    /// let stream = CudaContext::new(0)?.default_stream();
    /// let x = stream.clone_htod(&[0.0f32, 1.0, 2.0])?;
    /// let values = stream.clone_htod(&[[1.0f32, 0.0]; 3])?;
    /// let mut modes = stream.alloc_zeros::<[f32; 2]>(64)?;
    ///
    /// let device = Device::from_cudarc_stream(stream.clone())?;
    /// Plan::<f32>::builder(&[64]).device(&device).build(&[&x])?.type1(&values, &mut modes)?;
    /// println!("{:?}", stream.clone_dtoh(&modes)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_cudarc_stream(stream: Arc<CudaStream>) -> Result<Self> {
        if stream.cu_stream().addr() == PER_THREAD_STREAM {
            let remedy = "a plan may move between threads, so give it a new stream or the default one";
            return Err(Error::invalid("stream", format_args!("of each thread"), remedy));
        }
        // SAFETY: the result keeps the stream alive.
        Ok(Self::on_stream(unsafe { borrow(&stream) }?.kept_by(stream)))
    }
}

/// # Safety
/// The stream outlives the result's use.
unsafe fn borrow(stream: &CudaStream) -> Result<Stream> {
    // SAFETY: the handle is that of a live cudarc stream, which this function's caller keeps alive while the result is
    // in use.
    unsafe { Stream::foreign(Some(stream.context().ordinal()), stream.cu_stream().cast()) }
}

/// A slice's own stream, which waits for its earlier uses, and the event that must follow this one.
#[derive(Clone, Copy)]
pub(crate) struct Tracking<'a> {
    stream: &'a CudaStream,
    event: Option<&'a CudaEvent>,
}

impl<'a> Tracking<'a> {
    /// The guard would record its event now, before the work is queued.
    fn origin(stream: &'a CudaStream, mut guard: SyncOnDrop<'a>) -> Origin<'a> {
        let event = if let SyncOnDrop::Record(target) = &mut guard {
            target.take().map(|(event, _)| event)
        } else {
            None
        };
        Origin::Cudarc(Self { stream, event })
    }

    /// Both are valid until the call that has the view ends.
    pub fn handles(self) -> Result<(Queue, Option<ForeignEvent>)> {
        // SAFETY: the slice is borrowed for that long, and keeps them alive.
        unsafe {
            Ok((
                Queue::Gpu(borrow(self.stream)?),
                self.event.map(|event| ForeignEvent::new(event.cu_event().cast())),
            ))
        }
    }
}

fn view<'a, Stored, E>(slice: &'a impl DevicePtr<Stored>) -> View<'a, E> {
    let (address, guard) = slice.device_ptr(slice.stream());
    View {
        source: Source::Gpu(Span { address, len: slice.len() }),
        origin: Tracking::origin(slice.stream(), guard),
    }
}

fn view_mut<'a, Stored, E>(slice: &'a mut impl DevicePtrMut<Stored>) -> ViewMut<'a, E> {
    // SAFETY: the stream is not part of the slice, which keeps it alive while it is borrowed.
    let stream = unsafe { &*Arc::as_ptr(slice.stream()) };
    let len = slice.len();
    let (address, guard) = slice.device_ptr_mut(stream);
    ViewMut { sink: Sink::Gpu(Span { address, len }), origin: Tracking::origin(stream, guard) }
}

macro_rules! views {
    ($($stored:ty => $element:ty;)*) => {$(
        views!(View by view: &'a CudaSlice<$stored>, &'a CudaView<'_, $stored>, &'a CudaViewMut<'_, $stored> => $element);
        views!(ViewMut by view_mut: &'a mut CudaSlice<$stored>, &'a mut CudaViewMut<'_, $stored> => $element);
    )*};
    ($view:ident by $function:ident: $($slice:ty),* => $element:ty) => {$(
        impl<'a, T: Real> From<$slice> for $view<'a, $element> {
            fn from(slice: $slice) -> Self {
                $function(slice)
            }
        }
    )*};
}

views! {
    T => T;
    [T; 2] => Complex<T>;
}

impl<'a, C: Real, const D: usize> From<&[&'a CudaSlice<C>; D]> for Points<'a> {
    fn from(axes: &[&'a CudaSlice<C>; D]) -> Self {
        Self::from_axes::<C>(*axes)
    }
}

/// Each point's coordinates together.
impl<'a, C: Coordinate, const D: usize> From<&'a CudaSlice<[C; D]>> for Points<'a> {
    fn from(points: &'a CudaSlice<[C; D]>) -> Self {
        let View { source, origin } = view::<_, [C; D]>(points);
        let span = Span { address: source.address().unwrap_or(0), len: D * source.len() };
        Self::interleaved(View::<C> { source: Source::Gpu(span), origin }, D)
    }
}
