//! Streams that another library owns.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::Stream;
use super::gpu::Gpu;

/// Keeps another library's stream alive, and drops it in its own context and never in a forked child.
struct Keeper<S>(&'static Gpu, ManuallyDrop<Arc<S>>);

impl<S> Drop for Keeper<S> {
    fn drop(&mut self) {
        let _ = self.0.enter(|| {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.1) };
            Ok(())
        });
    }
}

impl Stream {
    /// Inlined so that only a program that calls it links cust's code, and the driver functions that needs.
    #[cfg(feature = "cuda")]
    #[inline]
    pub fn from_cust(stream: Arc<cust::stream::Stream>) -> crate::Result<Self> {
        // SAFETY: `stream` is alive, and the result keeps it so.
        Ok(unsafe { Self::foreign(None, stream.as_inner().cast()) }?.kept_by(stream))
    }

    /// A [`foreign`](Self::foreign) stream, with the object that owns it.
    pub fn kept_by<S: Send + Sync + 'static>(self, owner: Arc<S>) -> Self {
        Self::wrap(self.gpu, self.handle(), Some(Arc::new(Keeper(self.gpu, ManuallyDrop::new(owner)))))
    }
}
