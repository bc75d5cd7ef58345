"""What the package needs from PyTorch."""

from collections.abc import Callable
from typing import Any

import torch

from rustnufft import _native
from rustnufft._eager import constant_in_traces, eager
from rustnufft._kinds.base import Array, Kind, Stream
from rustnufft._kinds.numpy import KIND as NUMPY
from rustnufft._settings import Shape
from rustnufft._versions import require_release

require_release("PyTorch", torch.__version__)

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# Later releases of PyTorch have no TorchScript tracer.
_is_jit_tracing: Callable[[], bool] = getattr(getattr(torch, "jit", None), "is_tracing", lambda: False)
# The public way takes several microseconds longer.
_current_stream = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)


class PyTorch(Kind):
    name = "PyTorch"
    xp = torch
    move_axis = staticmethod(torch.movedim)
    real = (torch.float32, torch.float64)
    complex = (torch.complex64, torch.complex128)
    moves_models = True

    @eager
    def adopt(self, array: object, like: Array | None) -> Array:
        array = NUMPY.adopt(array, None)
        # PyTorch takes no array that is read-only, byte-swapped or reversed.
        if not (array.flags.carray and array.dtype.isnative) or min(array.strides, default=0) < 0:
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        return torch.as_tensor(array, device=None if like is None else like.device)

    def gpu(self, array: Array) -> int | None:
        if array.is_cuda:
            return int(array.device.index)
        if array.is_cpu or array.is_meta:
            return None
        raise ValueError(f"a tensor is on {array.device}: move it to the CPU or to CUDA")

    def place(self, array: Array) -> str:
        return "meta" if array.is_meta else super().place(array)

    def cast(self, array: Array, dtype: Any) -> Array:
        return array if array.dtype == dtype else array.to(dtype, memory_format=torch.contiguous_format)

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def kept(self, array: Array) -> Array:
        if self.is_traced(array):
            return array
        if not torch.is_inference_mode_enabled():
            return self.copy(array.detach())
        # Autograd could never save a copy that was made in inference mode.
        with torch.inference_mode(False):
            return self.copy(array.detach())

    def stamp(self, array: Array) -> object:
        if not (isinstance(array, torch.nn.Parameter) or _is_differentiated(array)) or self.is_abstract(array):
            return None
        return array.requires_grad, array.data_ptr(), array.is_inference() or array._version

    def conj(self, array: Array) -> Array:
        return torch.complex(array.real, -array.imag) if array.is_complex() and is_recording() else array.conj()

    def multiply(self, first: Array, second: Array) -> Array:
        """Inductor loses the flag of a lazy conjugate when it changes that tensor's layout to suit a convolution.

        The backward pass of a complex product makes such tensors, so a trace gets products of the parts instead.
        """
        if not (is_recording() and (first.is_complex() or second.is_complex())):
            return first * second
        if not (first.is_complex() and second.is_complex()):
            whole, real = (first, second) if first.is_complex() else (second, first)
            return torch.complex(whole.real * real, whole.imag * real)
        real = first.real * second.real - first.imag * second.imag
        return torch.complex(real, first.real * second.imag + first.imag * second.real)

    def full(self, shape: Shape, number: float, dtype: Any, like: Array) -> Array:
        return torch.full(shape, number, dtype=dtype, device=like.device)

    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array:
        return torch.empty(shape, dtype=dtype, device=like.device)

    def arange(self, length: int, like: Array) -> Array:
        return torch.arange(length, device=like.device)

    def capsule(self, array: Array) -> object:
        return torch.to_dlpack(array if _is_plain(array) else self.copy(array))

    def output_capsule(self, array: Array) -> object:
        return torch.to_dlpack(array)

    def stream(self, array: Array) -> Stream:
        return (_current_stream(array.get_device()), None) if array.is_cuda else None

    def is_complex(self, array: Array) -> bool:
        return bool(array.dtype.is_complex)

    def is_integer(self, array: Array) -> bool:
        return not (array.dtype.is_floating_point or array.dtype.is_complex)

    def is_double(self, array: Array) -> bool:
        return array.dtype in (torch.float64, torch.complex128) or self.is_integer(array)

    def require_mutable(self, out: object) -> None:
        if not isinstance(out, torch.Tensor):
            raise TypeError(f"out is a {type(out).__name__}, but the result is a tensor of PyTorch")

    def is_writable(self, array: Array) -> bool:
        return bool(array.is_contiguous()) if torch.compiler.is_dynamo_compiling() else _is_plain(array)

    def to_numpy(self, array: Array) -> Array:
        return (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)

    def assign(self, out: Array, array: Array) -> None:
        out.copy_(array)

    def note_written(self, out: Array) -> None:
        torch.autograd.graph.increment_version(out)

    def is_abstract(self, array: Array) -> bool:
        return is_recording() or is_opaque(array)

    def is_traced(self, array: Array) -> bool:
        return self.needs_rules(array)

    def is_variable(self, array: Array) -> bool:
        return array.requires_grad or self.is_traced(array)

    def needs_rules(self, *arrays: object) -> bool:
        """Otherwise a call goes round the dispatcher, which would take longer than a small transform."""
        if is_recording():
            return True
        for array in arrays:
            if isinstance(array, torch.Tensor) and (is_opaque(array) or _is_differentiated(array)):
                return True
        return False

    def is_exporting(self) -> bool:
        return bool(_is_exporting() or _is_jit_tracing())

    def detached(self, array: Array) -> Array:
        return array.detach()


KIND = PyTorch()
_native.add_pool(torch.cuda.empty_cache)


def is_recording() -> bool:
    return bool(
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or _is_jit_tracing()
        or torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch)
    )


def is_opaque(tensor: torch.Tensor) -> bool:
    """Whether it has no memory of its own to read."""
    return bool(
        tensor.is_meta
        # Inside `torch.func.grad` even a new output would be a wrapper with no memory.
        or torch._C._are_functorch_transforms_active()
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        # As `torch.autograd.functional` makes them, with `vectorize=True`.
        or torch._C._functorch.is_legacy_batchedtensor(tensor)
        or (type(tensor) not in _PLAIN_TYPES and torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python))
    )


@constant_in_traces
def _is_exporting() -> bool:
    """Traced, it would be true in any compiled function in PyTorch 2.11."""
    return bool(torch.compiler.is_exporting())


def _is_plain(array: Array) -> bool:
    """A conjugate or a negation may be only a flag on the tensor, and zeros may have no memory."""
    return array.is_contiguous() and not (array.is_conj() or array.is_neg() or array._is_zerotensor())


def _is_differentiated(array: Array) -> bool:
    return (array.requires_grad and torch.is_grad_enabled()) or (
        torch.autograd.forward_ad._current_level >= 0
        and torch.autograd.forward_ad.unpack_dual(array).tangent is not None
    )
