"""The three transforms for PyTorch, and a plan as a module.

The transforms are differentiable in the data, the points and the targets, to any order, in reverse and forward
mode, and work under `torch.vmap`. They run on the tensors' device and its current stream.
"""

from rustnufft import _functions
from rustnufft._autodiff.torch import linear, solve  # noqa: F401
from rustnufft._bind import bind
from rustnufft._kinds.torch import KIND
from rustnufft._module import Nufft

__all__ = ["Nufft", "type1", "type2", "type3"]

type1 = bind(__name__, KIND, _functions.type1)
type2 = bind(__name__, KIND, _functions.type2)
type3 = bind(__name__, KIND, _functions.type3)
