"""JAX's arrays."""

import jax

from rustnufft._versions import require_release

# Before the imports that an older release would fail in.
require_release("JAX", jax.__version__)

from rustnufft._kinds.jax.arrays import KIND

__all__ = ["KIND"]
