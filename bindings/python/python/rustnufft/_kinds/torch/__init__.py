"""PyTorch's tensors."""

import torch

from rustnufft._versions import require_release

# Before the imports that an older release would fail in.
require_release("PyTorch", torch.__version__)

from rustnufft._kinds.torch.tensors import KIND

__all__ = ["KIND"]
