"""The operator `rustnufft::solve`: the damped normal equations, differentiated by the implicit function theorem.

From `H x = b` follows `H dx = db - dH x`, and `H` is its own adjoint. So each derivative is one more solve.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rustnufft._kinds import kind_of
from rustnufft._kinds.torch import library
from rustnufft._model import Model
from rustnufft._settings import Settings
from rustnufft._system import System

# The right side, the damping, the points, the weights and the maps.
_TENSORS = 5


@dataclass(frozen=True)
class _Constants:
    lengths: tuple[int, ...] | None
    max_iterations: int | None
    residual: float
    settings: Settings

    @staticmethod
    def of(arguments: Sequence[Any]) -> "_Constants":
        lengths, max_iterations, residual, *settings = arguments[_TENSORS:]
        lengths = None if lengths is None else tuple(lengths)
        return _Constants(lengths, max_iterations, residual, library.as_settings(settings))

    def arguments(self) -> tuple[Any, ...]:
        return self.lengths, self.max_iterations, self.residual, *self.settings

    def model(self, points: Tensor, weights: Tensor | None, maps: Tensor | None) -> Model:
        return Model(self.settings, points, None, self.lengths, weights, maps, normal=True)


def call(system: System, right_side: Tensor) -> Any:
    model = system.model
    constants = _Constants(model.lengths, system.max_iterations, system.residual, model.settings)
    return _call(constants, right_side, system.damping, model.points, model.weights, model.maps)


def _call(constants: _Constants, *tensors: Tensor | None) -> Any:
    return _OPERATOR(*tensors, *constants.arguments())


def _run(*arguments: Any) -> Any:
    right_side, damping, *arrays = (None if tensor is None else tensor.detach() for tensor in arguments[:_TENSORS])
    constants, kind = _Constants.of(arguments), kind_of(right_side)
    system = System(constants.model(*arrays), damping, constants.max_iterations, constants.residual)  # type: ignore[arg-type]
    # Under a dispatch mode, as in a compiled function's first call, a kernel's lazy conjugates would be ignored.
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.Conjugate, False):
        return tuple(tensor.contiguous() for tensor in system.iterate(kind, system.operator(kind), right_side))


def _fake(right_side: Tensor, *rest: Any) -> Any:
    batch = right_side.shape[: -len(_Constants.of((right_side, *rest)).settings.shape or ())]
    steps, residual = (right_side.new_empty(batch, dtype=right_side.real.dtype) for _ in range(2))
    return right_side.new_empty(right_side.shape), steps, residual


def _pullback(
    constants: _Constants, modes: Tensor, arrays: Sequence[Any], wanted: Sequence[int]
) -> Callable[[Tensor], tuple[Tensor, ...]]:
    """Of the normal operator applied to the modes, in the wanted ones of its points, weights and maps."""

    def apply(*chosen: Tensor) -> Any:
        given = dict(enumerate(arrays)) | dict(zip(wanted, chosen, strict=True))
        return constants.model(*given.values()).apply(modes, False)

    pullback: Callable[[Tensor], tuple[Tensor, ...]] = torch.func.vjp(apply, *(arrays[index] for index in wanted))[1]
    return pullback


class _Rules(torch.autograd.Function):
    @staticmethod
    def forward(constants: _Constants, *tensors: Tensor | None) -> Any:
        return library.beneath_rules(_OPERATOR, *tensors, *constants.arguments())

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.constants, _, *parameters = inputs
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*output[1:])
        ctx.save_for_backward(output[0], *parameters)
        ctx.save_for_forward(output[0], *parameters)

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
        if cotangent is None:
            return (None,) * (1 + _TENSORS)
        modes, damping, *arrays = ctx.saved_tensors
        of_right_side = _call(ctx.constants, cotangent, damping, *arrays)[0]
        of_damping = -(of_right_side.conj() * modes).real.sum() if ctx.needs_input_grad[2] else None
        wanted = [index for index, needed in enumerate(ctx.needs_input_grad[3:]) if needed]
        found = _pullback(ctx.constants, modes, arrays, wanted)(-of_right_side) if wanted else ()
        of_arrays = dict(zip(wanted, found, strict=True))
        return None, of_right_side, of_damping, *(of_arrays.get(index) for index in range(len(arrays)))

    @staticmethod
    def jvp(ctx: Any, _: None, of_right_side: Tensor | None, of_damping: Tensor | None, *of_arrays: Any) -> Any:
        with library.outer_tangents():
            modes, damping, *arrays = library.saved_for_jvp(ctx)
            change = torch.zeros_like(modes) if of_right_side is None else of_right_side
            if of_damping is not None:
                change = change - of_damping * modes
            if wanted := [index for index, tangent in enumerate(of_arrays) if tangent is not None]:
                # Forward mode cannot be nested here, but the pullback of a pullback is the same map.
                pushforward = torch.func.vjp(_pullback(ctx.constants, modes, arrays, wanted), modes)[1]
                change = change - pushforward(tuple(of_arrays[index] for index in wanted))[0]
            return _call(ctx.constants, change, damping, *arrays)[0], None, None

    @staticmethod
    def vmap(info: Any, mapped: tuple[int | None, ...], constants: _Constants, *tensors: Any) -> tuple[Any, Any]:
        if all(axis is None for axis in mapped[2:]):
            return _call(constants, tensors[0].movedim(mapped[1], 0), *tensors[1:]), (0, 0, 0)
        pairs = list(zip(tensors, mapped[1:], strict=True))
        items = [
            _call(constants, *(tensor if axis is None else tensor.select(axis, index) for tensor, axis in pairs))
            for index in range(info.batch_size)
        ]
        return tuple(torch.stack(outputs) for outputs in zip(*items, strict=True)), (0, 0, 0)


_OPERATOR = library.define(
    "solve(Tensor right_side, Tensor damping, Tensor points, Tensor? weights, Tensor? maps, int[]? lengths, "
    f"int? max_iterations, float residual, {library.SETTINGS}) -> (Tensor, Tensor, Tensor)",
    _run,
    _fake,
    lambda *arguments: _Rules.apply(_Constants.of(arguments), *arguments[:_TENSORS]),
    # The host decides when to stop.
    waits=True,
)
