"""Types 1 and 2, the normal operator and the inverse, with points or coils sharded over `torch.distributed` ranks.

Each rank keeps its own points, coil maps and values, and all the modes. Only modes cross between ranks.
All ranks of the group must make the same calls in the same order, and the same backward passes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import torch
from torch import Tensor

from rustnufft._autodiff.torch import solve
from rustnufft._eager import eager
from rustnufft._info import PlanInfo, Report, report_of
from rustnufft._kinds.torch import KIND
from rustnufft._least_squares import SolveOptions, for_rules, is_traced
from rustnufft._plans import Plan
from rustnufft._ranks import RankError, Ranks, described
from rustnufft._settings import PlanOptions, Shape
from rustnufft._system import Operands, System

__all__ = ["RankError", "ShardedPlan", "shared"]


def shared(tensor: Tensor, group: Any = None) -> Tensor:
    """The same tensor, whose gradient is summed over the ranks: for points or maps that all of them hold."""
    return Ranks(group, tensor).shared(tensor)


class ShardedPlan:
    """One operator, of which each rank holds some rows: those of its own points and its own coils.

    If a call fails on one rank, that one raises its own error and the others a `RankError`. A loss of the
    modes counts once, and losses of each rank's values add up. `rustnufft.Plan` describes the other arguments.

    Args:
        points: This rank's, on its device. There may be none.
        maps: This rank's coil maps, of shape (C, *shape). There may be none of those either.
        group: The ranks that take part. The default is all.
    """

    @eager
    def __init__(
        self,
        points: Tensor,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        maps: Tensor | None = None,
        group: Any = None,
        sign: int = 1,
        **options: Unpack[PlanOptions],
    ) -> None:
        self._ranks = Ranks(group, points)

        def plan() -> Plan:
            _require_tensors(points=points, **({} if maps is None else {"maps": maps}))
            if self._ranks.only_gpus and not points.is_cuda:
                raise ValueError(f"the points are on {points.device}, but NCCL needs them on this rank's GPU")
            self._device, self._own_axes = points.device, None
            own, coils = points, maps
            if maps is not None and maps.ndim > 1 and not len(maps):
                # A rank with no coils has one with no points, through which gradients still reach its arrays.
                self._own_axes = (0, *(points.shape[:-1] if points.ndim > 1 else points.shape))
                own, coils = points.reshape(-1, *points.shape[1:][-1:])[:0], maps.sum(0, keepdim=True)
            local = Plan(own, shape, tol, sign=sign, **options)
            if coils is not None:
                if coils.ndim != len(local.shape) + 1:
                    raise ValueError(f"maps have shape {tuple(coils.shape)}, but need (coils, *{local.shape})")
                local.set_mode_weights(coils)
            return local

        def describe(local: Plan) -> str:
            settings = local._state.settings
            conventions = f"sign={sign}, order={options.get('order', 'centered')!r}, periods={settings.periods}"
            return f"a plan of shape {local._state.shapes[True]} in {local.dtype}, tol={settings.tol}, {conventions}"

        self._local = self._ranks.agreed(plan, describe)

    @property
    def shape(self) -> Shape:
        """The number of modes along each axis."""
        return self._local.shape

    @property
    def info(self) -> PlanInfo:
        """This rank's choices, expected error and bytes."""
        return self._local.info

    @eager
    def type1(self, values: Tensor) -> Tensor:
        """From this rank's values, (..., M) or (..., C, M), to the modes of all ranks' values, which each gets."""
        return self._ranks.summed("type1", lambda: self._local.type1(self._as_local(values)))

    @eager
    def type2(self, modes: Tensor) -> Tensor:
        """From the modes, which are the same on all ranks, to this rank's values."""

        def work() -> Tensor:
            values: Tensor = self._local.type2(self._shared(modes))
            return values if self._own_axes is None else values.reshape(*values.shape[:-2], *self._own_axes)

        return self._ranks.agreed(work, lambda _: f"type2 {_described_input(modes)}")

    @eager
    def normal_operator(self, *, weights: Tensor | None = None) -> Callable[[Tensor], Tensor]:
        """``type1(weights * type2(modes))``. The weights are this rank's, and real."""
        local = self._ranks.agreed(
            lambda: self._local.normal_operator(weights=self._local_weights(weights)), lambda _: "normal_operator"
        )

        @eager
        def apply(modes: Tensor) -> Tensor:
            call = f"the normal operator{' of a variable' * _is_variable(modes)}"
            return self._ranks.summed(call, lambda: local(self._shared(modes)))

        return apply

    @eager
    def inverse(
        self, values: Tensor, *, weights: Tensor | None = None, **options: Unpack[SolveOptions]
    ) -> tuple[Tensor, Report]:
        """The modes whose `type2` is nearest the values of all ranks, as in `rustnufft.inverse`.

        The values and the weights are this rank's, and the other arguments are the same on all.
        The solution has first derivatives, in reverse mode.
        """
        common, damping = {"prior": options.get("prior"), "start": options.get("start")}, options.get("damping", 0.0)

        def prepare() -> tuple[System, Operands]:
            for name, modes in common.items():
                if modes is not None:
                    self._placed(name, modes)
            if options.get("callback") is not None:
                raise TypeError("a sharded inverse takes no callback")
            _, system, operands = self._local._posed(self._as_local(values), self._local_weights(weights), options)
            return replace(system, peers=self._ranks), operands

        def describe(problem: tuple[System, Operands]) -> str:
            system, operands = problem
            numbers = f"damping of sum {torch.as_tensor(damping).sum().item()}{' (learned)' * _is_variable(damping)}"
            stop = f"real={system.real}, residual={system.residual}, max_iterations={system.max_iterations}"
            given = [f", a {name} {_described_input(modes)}" for name, modes in common.items() if modes is not None]
            mode = "" if torch.is_grad_enabled() else ", without gradients"
            return f"inverse for shape {system.shapes(operands)[0]} with {numbers}, {stop}{''.join(given)}{mode}"

        system, operands = self._ranks.agreed(prepare, describe)
        if not self._ranks.any(has_variable := is_traced(KIND, operands)):
            modes, status = system.run(KIND, operands)
            return modes, report_of(KIND, status)
        operands = for_rules(KIND, system, operands)
        if not has_variable:
            # Every rank has to join the solves of the backward pass.
            operands = operands._replace(damping=operands.damping.detach().requires_grad_())
        modes, status = solve.apply(system, operands)
        return modes, report_of(KIND, status)

    def _local_weights(self, weights: Tensor | None) -> Tensor | None:
        if weights is None:
            return None
        weights = self._placed("weights", weights)
        return weights if self._own_axes is None else weights.reshape(-1)[:0]

    def _as_local(self, values: Tensor) -> Tensor:
        values = self._placed("values", values)
        if self._own_axes is None:
            return values
        if tuple(values.shape[-len(self._own_axes) :]) != self._own_axes:
            raise ValueError(f"values have shape {tuple(values.shape)}, but it must end in {self._own_axes}")
        return values.reshape(*values.shape[: -len(self._own_axes)], 1, 0)

    def _shared(self, modes: Tensor) -> Tensor:
        return self._ranks.shared(self._placed("modes", modes))

    def _placed(self, name: str, tensor: Tensor) -> Tensor:
        _require_tensors(**{name: tensor})
        if tensor.device != self._device:
            raise ValueError(f"{name} is on {tensor.device}, but this rank's points are on {self._device}")
        return tensor


def _require_tensors(**given: object) -> None:
    for name, value in given.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def _is_variable(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _described_input(tensor: Tensor) -> str:
    return described(tensor) + ", a variable" * _is_variable(tensor)
