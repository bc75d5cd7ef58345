"""The operator `rustnufft::inverse`: any task of the native solver, on a cached one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rustnufft._autodiff import equations
from rustnufft._autodiff.torch import library
from rustnufft._kinds.torch import KIND, is_recording
from rustnufft._system import REVERSE, Operands, System

_TENSORS = len(Operands._fields)


def apply(system: System, operands: Operands) -> Any:
    if is_recording() and system.peers is None:
        return _OPERATOR(*operands, *_constants(system))
    return _Rules.apply(system, *operands)


def _constants(system: System) -> tuple[Any, ...]:
    stop = system.max_iterations, system.residual
    return system.lengths, *stop, system.real, system.of_values, system.task, *system.settings


def _parse(*arguments: Any) -> Any:
    lengths, *choices = arguments[_TENSORS : _TENSORS + 6]
    return System(library.as_settings(arguments[_TENSORS + 6 :]), *library.tuples(lengths), *choices), *arguments[
        :_TENSORS
    ]


def _run(system: System, *tensors: Any) -> Any:
    return system.run(KIND, Operands(*tensors))


def _fake(system: System, *tensors: Any) -> Any:
    (shape, of_status), double, data = system.shapes(Operands(*tensors)), system.settings.double, tensors[0]
    result = data.new_empty(shape, dtype=KIND.number_type(double, system.real))
    return result, data.new_empty(of_status, dtype=KIND.real_type(double))


def _pullback(function: Callable[..., Tensor], arguments: Sequence[Tensor], gradient: Tensor) -> Any:
    return torch.func.vjp(function, *arguments)[1](gradient)


_TORCH = equations.Framework(KIND, apply, _pullback, library.in_turn)


def _refuse_if_truncated(system: System, operands: Operands, status: Tensor) -> None:
    """The reverse pass has no derivatives, but where no solve was truncated it gave constant zeros."""
    equations.solved(_TORCH, system, operands, torch.zeros_like(operands.extra), status[..., 3])


@library.with_known_signature
class _Rules(torch.autograd.Function):
    @staticmethod
    def forward(system: System, *tensors: Tensor | None) -> Any:
        if system.peers is not None or not library.needs_dispatcher(*tensors):
            return system.run(KIND, Operands(*tensors))
        return library.beneath_rules(_OPERATOR, *tensors, *_constants(system))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.system, *tensors = inputs
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(output[1])
        ctx.save_for_backward(*output, *tensors)
        ctx.save_for_forward(*output, *tensors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        (modes, status, *tensors), system, found = ctx.saved_tensors, ctx.system, {}
        if system.peers is not None and torch.is_grad_enabled():
            raise RuntimeError("a sharded inverse has only first derivatives: call backward without create_graph")
        operands = Operands(*tensors)
        names = [name for name, needed in zip(Operands._fields[:-1], ctx.needs_input_grad[1:], strict=False) if needed]
        if gradient is not None and system.task == REVERSE:
            _refuse_if_truncated(system, operands, status)
        elif gradient is not None:
            solution = modes, equations.truncations(system, status)
            found = equations.gradients(_TORCH, system, operands, solution, gradient, names)
        return None, *(found.get(name) for name in Operands._fields)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        if (system := ctx.system).peers is not None:
            raise RuntimeError("a sharded inverse has derivatives only in reverse mode")
        with library.outer_tangents():
            modes, status, *tensors = library.saved_for_jvp(ctx)
            operands = Operands(*tensors)
            if system.task == REVERSE:
                _refuse_if_truncated(system, operands, status)
                return torch.zeros_like(modes), None
            (operands, scaled), named = (
                equations.balanced(KIND, system, operands),
                zip(Operands._fields[:-1], tangents[:-1], strict=True),
            )
            changes = {name: scaled(name, one) for name, one in named if one is not None}
            defect = equations.defect(KIND, system, operands, modes, list(changes))
            # Forward mode cannot be nested here, but the pullback of a pullback is the same map.
            pullback = torch.func.vjp(defect, *(getattr(operands, name) for name in changes))[1]
            (change,) = torch.func.vjp(pullback, modes)[1](tuple(changes.values()))
            return equations.solved(_TORCH, system, operands, change, equations.truncations(system, status)), None

    @staticmethod
    def vmap(_: Any, mapped: tuple[Any, ...], system: System, *tensors: Any) -> tuple[Any, Any]:
        axes = {name: axis for name, axis in zip(Operands._fields, mapped[1:], strict=True) if axis is not None}
        return equations.mapped(_TORCH, system, Operands(*tensors), axes)


_OPERATOR = library.define(
    f"inverse({', '.join(f'Tensor? {name}' for name in Operands._fields)}, SymInt[]? lengths, int? max_iterations, "
    f"float? residual, bool real, bool of_values, int task, {library.SETTINGS.removesuffix('=False')}, "
    "float[]? periods) -> (Tensor, Tensor)",
    _parse,
    (_run, _fake, _Rules.apply),
    # The host decides when to stop.
    waits=True,
)
