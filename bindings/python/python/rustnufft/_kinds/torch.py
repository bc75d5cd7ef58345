"""PyTorch's tensors, and its rules for derivatives and `vmap`."""

from typing import Any

import torch
from torch.autograd import forward_ad

from rustnufft._eager import eager
from rustnufft._kinds.base import Array, Kind, Linear, Stream
from rustnufft._kinds.numpy import KIND as NUMPY
from rustnufft._settings import Shape
from rustnufft._transform import Derivatives, Transform

Tensor = torch.Tensor

# The public way takes several microseconds longer.
_current_stream = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)


class PyTorch(Kind):
    name = "PyTorch"
    real = (torch.float32, torch.float64)
    complex = (torch.complex64, torch.complex128)

    def adopt(self, array: object, like: Array | None) -> Array:
        array = NUMPY.adopt(array, None)
        # PyTorch takes no array that is read-only, byte-swapped or reversed.
        if not (array.flags.carray and array.dtype.isnative) or min(array.strides, default=0) < 0:
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        return torch.as_tensor(array, device=None if like is None else like.device)

    def gpu(self, array: Array) -> int | None:
        if array.is_cuda:
            return int(array.get_device())
        if array.is_cpu:
            return None
        raise ValueError(f"a tensor is on {array.device}: move it to the CPU or to CUDA")

    def cast(self, array: Array, dtype: Any) -> Array:
        return array if array.dtype is dtype else array.to(dtype)

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array:
        return torch.empty(shape, dtype=dtype, device=like.device)

    def arange(self, length: int, like: Array) -> Array:
        return torch.arange(length, device=like.device)

    def capsule(self, array: Array) -> object:
        # A conjugate or a negation may be only a flag on the tensor, and zeros may have no memory.
        lazy = array.is_conj() or array.is_neg() or array._is_zerotensor()
        return torch.to_dlpack(self.copy(array) if lazy or not array.is_contiguous() else array)

    def stream(self, array: Array) -> Stream:
        return (_current_stream(array.get_device()), None) if array.is_cuda else None

    def is_complex(self, array: Array) -> bool:
        return bool(array.is_complex())

    def is_double(self, array: Array) -> bool:
        dtype = array.dtype
        return dtype in (torch.float64, torch.complex128) or not (dtype.is_floating_point or dtype.is_complex)

    def is_traced(self, array: Array) -> bool:
        return (
            (array.requires_grad and torch.is_grad_enabled())
            # Inside `torch.func.grad` even a new output would be a wrapper with no memory.
            or torch._C._are_functorch_transforms_active()
            or torch._C._functorch.is_functorch_wrapped_tensor(array)
            or forward_ad.unpack_dual(array).tangent is not None
        )

    def release_memory(self) -> bool:
        torch.cuda.empty_cache()
        return bool(torch.cuda.is_initialized())

    def linear(self, operator: Linear, data: Array, adjoint: bool) -> Array:
        return _Linear.apply(data, operator, adjoint)

    @eager
    def transform(self, transform: Transform, data: Array, points: Array, targets: Array | None) -> Array:
        if any(self.is_traced(array) for array in (data, points, targets) if array is not None):
            return _Nufft.apply(transform, data, points, targets)
        return super().transform(transform, data, points, targets)


KIND = PyTorch()


class _Nufft(torch.autograd.Function):
    @staticmethod
    def forward(transform: Transform, data: Tensor, points: Tensor, targets: Tensor | None) -> Any:
        return Kind.transform(KIND, transform, data, points, targets)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.transform, data, points, targets = inputs
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(data if any(ctx.needs_input_grad[2:]) else None, points, targets)
        ctx.save_for_forward(data, points, targets)

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor | None) -> tuple[Tensor | None, ...]:
        if cotangent is None:
            return None, None, None, None
        derivatives = Derivatives(KIND, ctx.transform, *ctx.saved_tensors)

        def gradient(of: Any, of_targets: bool) -> Tensor:
            terms = derivatives.gradient_terms(cotangent, of_targets)
            return torch.stack([term.sum_to_size(of.shape[:-1]) for term in terms], -1).to(of.dtype)

        _, of_data, of_points, of_targets = ctx.needs_input_grad
        return (
            None,
            derivatives.apply_adjoint(cotangent) if of_data else None,
            gradient(derivatives.points, False) if of_points else None,
            gradient(derivatives.targets, True) if of_targets else None,
        )

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        return Derivatives(KIND, ctx.transform, *ctx.saved_tensors).tangent(*tangents)

    @staticmethod
    def vmap(info: Any, mapped: tuple[int | None, ...], transform: Transform, *arrays: Any) -> tuple[Tensor, int]:
        def in_front(index: int) -> Any:
            array, axis = arrays[index], mapped[1 + index]
            return array.expand(info.batch_size, *array.shape) if axis is None else array.movedim(axis, 0)

        if mapped[2] is None and mapped[3] is None:
            return KIND.transform(transform, in_front(0), *arrays[1:]), 0
        data, points = in_front(0), in_front(1)
        if arrays[2] is None:
            axis = transform.set_axis(data.ndim - 1, points.ndim - 1)
            return KIND.transform(transform, data.movedim(0, axis), points, None), axis
        # Type 3 has no stacked form.
        return torch.stack([KIND.transform(transform, *one) for one in zip(data, points, in_front(2), strict=True)]), 0


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(data: Tensor, operator: Linear, adjoint: bool) -> Any:
        return operator(data, adjoint)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _, ctx.operator, ctx.adjoint = inputs

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        return KIND.linear(ctx.operator, cotangent, not ctx.adjoint), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: None) -> Any:
        return KIND.linear(ctx.operator, tangent, ctx.adjoint)

    @staticmethod
    def vmap(_: Any, mapped: tuple[Any, ...], data: Tensor, operator: Linear, adjoint: bool) -> tuple[Tensor, int]:
        return KIND.linear(operator, data.movedim(mapped[0], 0), adjoint), 0
