"""The derivatives of a wide field's transforms, which are linear over the reals."""

from typing import Any

import torch
from torch import Tensor

from rustnufft._kinds import kind_of
from rustnufft._kinds.torch import library
from rustnufft._wide_field import Imaging


@library.with_known_signature
class Rules(torch.autograd.Function):
    @staticmethod
    def forward(data: Tensor, imaging: Imaging, adjoint: bool) -> Any:
        if library.needs_dispatcher(data):
            raise TypeError("a WideField cannot be exported or traced: call it outside the traced function")
        return imaging.run(kind_of(data), data, adjoint)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _, ctx.imaging, ctx.adjoint = inputs

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        return Rules.apply(cotangent, ctx.imaging, not ctx.adjoint), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: None) -> Any:
        with library.outer_tangents():
            return Rules.apply(tangent, ctx.imaging, ctx.adjoint)

    @staticmethod
    def vmap(_: Any, mapped: tuple[Any, ...], data: Tensor, imaging: Imaging, adjoint: bool) -> tuple[Tensor, int]:
        return Rules.apply(data.movedim(mapped[0], 0), imaging, adjoint), 0
