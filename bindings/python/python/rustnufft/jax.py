"""The three transforms for JAX.

They work under `jit`, `vmap`, `grad` and `jvp`, in the data, the points and the targets, to any order.
XLA calls the library on its own buffers and stream.
"""

from rustnufft import _functions
from rustnufft._autodiff.jax import linear, solve  # noqa: F401
from rustnufft._bind import bind
from rustnufft._kinds.jax import KIND

__all__ = ["type1", "type2", "type3"]

type1 = bind(__name__, KIND, _functions.type1)
type2 = bind(__name__, KIND, _functions.type2)
type3 = bind(__name__, KIND, _functions.type3)
