"""The linear operators: `transform`, of any type on a cached plan, and `apply_plan`, of a kept operator."""

from typing import Any

import torch
from torch import Tensor

from rustnufft._autodiff.derivatives import Derivatives, mapped
from rustnufft._autodiff.torch import library
from rustnufft._kinds.torch import KIND, is_recording
from rustnufft._transform import STATES, Kept, Transform


def apply(call: Transform | Kept, data: Tensor, *geometry: Tensor | None) -> Any:
    if not is_recording():
        return _Rules.apply(call, data, *geometry)
    operator, arguments = _as_operator(call, data, *geometry)
    return operator(*arguments)


def _as_operator(call: Any, data: Tensor, points: Any, targets: Any, mask: Any) -> tuple[Any, tuple[Any, ...]]:
    if isinstance(call, Kept):
        return _APPLY_PLAN, (data, call.key, call.to_points, *call.shapes, call.real)
    added = call.real, call.lengths, call.target_lengths, mask, call.settings.periods
    return _TRANSFORM, (data, points, targets, call.to_points, *call.settings[:-1], *added)


def _as_transform(data: Tensor, points: Tensor, targets: Tensor | None, to_points: bool, *rest: Any) -> Any:
    """The dispatcher leaves out the last arguments if they have their defaults."""
    defaults: list[Any] = [False, False, None, None, None, None]
    *settings, real, lengths, target_lengths, mask, periods = [*rest, *defaults[len(rest) - 11 :]]
    call = Transform(
        library.as_settings([*settings, periods]), to_points, real, *library.tuples(lengths, target_lengths)
    )
    # A trace may be run with other shapes than it was made with.
    call.check(data, points, targets)
    return call, data, points, targets, mask


def _as_kept(data: Tensor, key: int, to_points: bool, input_shape: Any, output_shape: Any, real: bool = False) -> Any:
    return Kept(key, to_points, library.tuples(input_shape, output_shape), real), data, None, None, None


def _run(call: Any, data: Tensor, *geometry: Any) -> Any:
    return call.run(KIND, data, *geometry)


def _fake(call: Any, data: Tensor, *geometry: Any) -> Tensor:
    return data.new_empty(call.output_shape(data, *geometry), dtype=KIND.number_type(KIND.is_double(data), call.real))


@library.with_known_signature
class _Rules(torch.autograd.Function):
    @staticmethod
    def forward(call: Any, data: Tensor, points: Any, targets: Any, mask: Any) -> Any:
        if not library.needs_dispatcher(data, points, targets, mask):
            return call.run(KIND, data, points, targets, mask)
        operator, arguments = _as_operator(call, data, points, targets, mask)
        return library.beneath_rules(operator, *arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.call, data, *geometry = inputs
        ctx.takes_real = not data.is_complex()
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(data if any(ctx.needs_input_grad[2:]) else None, *geometry)
        ctx.save_for_forward(data, *geometry)
        if isinstance(ctx.call, Kept) and not is_recording():
            # The caller may drop the plan before the backward pass.
            ctx.state = STATES.get(ctx.call.key)

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor | None) -> tuple[Tensor | None, ...]:
        if cotangent is None:
            return (None,) * 5
        call, (data, points, targets, mask) = ctx.call, ctx.saved_tensors
        is_last = library.is_last_derivative(cotangent, data, points, targets, mask)

        def gradient(of: Tensor, of_targets: bool) -> Any:
            if call.has_native_gradient and is_last:
                modes, values = (data, cotangent) if call.to_points else (cotangent, data)
                return call.point_gradient(KIND, modes, values, points, mask).to(of.dtype)
            terms = Derivatives(KIND, apply, call, data, (points, targets, mask)).gradient_terms(cotangent, of_targets)
            return torch.stack([term.sum_to_size(of.shape[:-1]) for term in terms], -1).to(of.dtype)

        _, of_data, of_points, of_targets, _ = ctx.needs_input_grad
        run = _run if is_last else apply
        back = run(call.reversed(ctx.takes_real), cotangent, points, targets, mask) if of_data else None
        return (
            None,
            back,
            gradient(points, False) if of_points else None,
            gradient(targets, True) if of_targets else None,
            None,
        )

    @staticmethod
    def jvp(ctx: Any, _: None, of_data: Any, of_points: Any, of_targets: Any, __: None) -> Any:
        with library.outer_tangents():
            data, points, targets, mask = library.saved_for_jvp(ctx)
            if points is None:
                return apply(ctx.call, of_data, None, None, None)
            return Derivatives(KIND, apply, ctx.call, data, (points, targets, mask)).tangent(
                of_data, of_points, of_targets
            )

    @staticmethod
    def vmap(_: Any, axes: tuple[int | None, ...], call: Any, *arrays: Any) -> Any:
        return mapped(KIND, apply, call, arrays, axes[1:], library.in_turn)


_TRANSFORM = library.define(
    f"transform(Tensor data, Tensor points, Tensor? targets, bool adjoint, {library.SETTINGS}, bool real=False, "
    "SymInt[]? lengths=None, SymInt[]? target_lengths=None, Tensor? mask=None, float[]? periods=None) -> Tensor",
    _as_transform,
    (_run, _fake, _Rules.apply),
    # It compares the points with those of the cached plans.
    waits=True,
)
_APPLY_PLAN = library.define(
    "apply_plan(Tensor data, SymInt key, bool to_points, SymInt[] input_shape, SymInt[] output_shape, "
    "bool real=False) -> Tensor",
    _as_kept,
    (_run, _fake, _Rules.apply),
    waits=False,
)
