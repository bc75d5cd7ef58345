"""Types 1 and 2, the normal operator and the inverse, with points or coils sharded over `torch.distributed` ranks.

Each rank keeps its own points, coil maps and values, and all the modes. Only modes cross between ranks.
All ranks of the group must make the same calls in the same order, and the same backward passes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, Unpack

import torch
from torch import Tensor

from rustnufft._arrays import in_precision
from rustnufft._eager import eager
from rustnufft._info import PlanInfo
from rustnufft._kinds.torch import KIND, implicit
from rustnufft._kinds.torch.tensors import PyTorch
from rustnufft._least_squares import Stopping, checked_system
from rustnufft._operator import Operator
from rustnufft._plans import Plan
from rustnufft._ranks import RankError, Ranks, described
from rustnufft._report import Report
from rustnufft._settings import Options, Order, Shape
from rustnufft._system import System

__all__ = ["RankError", "ShardedPlan", "shared"]

_T = TypeVar("_T")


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
        order: Order = "centered",
        dtype: Any = None,
        max_batch: int | None = None,
        **options: Unpack[Options],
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
            local = Plan(own, shape, tol, sign=sign, order=order, dtype=dtype, max_batch=max_batch, **options)
            if coils is not None:
                if coils.ndim != len(local.shape) + 1:
                    raise ValueError(f"maps have shape {tuple(coils.shape)}, but need (coils, *{local.shape})")
                local.set_mode_weights(coils)
            return local

        def describe(local: Plan) -> str:
            return f"a plan of shape {local.shape} in {local.dtype}, tol={float(tol)}, sign={sign}, order={order!r}"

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
        """``type1(weights * type2(modes))`` in the Toeplitz form. The weights are this rank's, and real."""
        local = self._ranks.agreed(lambda: self._local_normal(weights), lambda _: "normal_operator")
        return eager(self._over_ranks(local))

    @eager
    def inverse(
        self,
        values: Tensor,
        *,
        weights: Tensor | None = None,
        damping: float | Tensor = 0.0,
        prior: Tensor | None = None,
        max_iterations: int | None = None,
        residual: float | None = None,
    ) -> tuple[Tensor, Report]:
        """The modes whose `type2` is nearest the values of all ranks, as in `rustnufft.inverse`.

        The values and the weights are this rank's, and the other arguments are the same on all.
        The solution has first derivatives, each by one more solve.
        """

        def prepare() -> tuple[System, Operator, Operator, Tensor]:
            normal, given = self._local_normal(weights), self._as_local(values)
            model = normal._current_model()
            system = checked_system(KIND, model, damping, Stopping(max_iterations, residual, None))
            self._local._require_precision(KIND, given)
            if model.weights is not None:
                factors = model.weights.reshape(model.point_axes)
                given = factors * torch.where((factors == 0) & ~given.isfinite(), 0, given)
            if not (part := self._local.type1(given)).isfinite().all():
                raise ValueError("invalid values: each must be finite, or have a weight of zero")
            if prior is not None and (self._placed("prior", prior).shape != part.shape or not prior.isfinite().all()):
                raise ValueError(f"prior has shape {tuple(prior.shape)}, but needs {tuple(part.shape)}, and no NaN")
            constant = normal if normal._is_all_native else Operator()
            if constant is not normal:
                constant._become(model.detached())
            return replace(system, model=model.detached()), constant, normal, part

        def describe(prepared: tuple[System, Operator, Operator, Tensor]) -> str:
            system, learned = prepared[0], isinstance(damping, Tensor) and damping.requires_grad
            numbers = f"damping={torch.as_tensor(damping).item()}{' (learned)' * learned}, residual={system.residual}"
            towards = "no prior" if prior is None else f"a prior {_described_input(prior)}"
            return f"inverse with {numbers}, max_iterations={system.max_iterations} and {towards}"

        system, constant, normal, part = self._ranks.agreed(prepare, describe)
        right_side = self._ranks.summed("inverse", lambda: part)
        if prior is not None:
            right_side = right_side + system.damping * in_precision(KIND, "prior", prior, system.model.settings.double)

        def damped(local: Operator) -> implicit.Operator:
            summed = self._over_ranks(local)
            return lambda modes: summed(modes) + system.damping * modes

        solution = implicit.solve(_InStep(self._ranks), system, damped(constant), damped(normal), right_side)
        return solution[0], system.report(KIND, solution)

    def _over_ranks(self, local: Operator) -> implicit.Operator:
        def apply(modes: Tensor) -> Tensor:
            call = f"the normal operator{' of a variable' * _is_variable(modes)}"
            return self._ranks.summed(call, lambda: local._apply("modes", self._shared(modes), False, None))

        return apply

    def _local_normal(self, weights: Tensor | None) -> Operator:
        if weights is not None:
            weights = self._placed("weights", weights)
            weights = weights if self._own_axes is None else weights.reshape(-1)[:0]
        return self._local.normal_operator(weights=weights)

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


class _InStep(PyTorch):
    """Rounding may differ between devices, so the ranks iterate for as long as any wants to."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks

    def repeat(self, goes_on: Callable[[_T], Any], step: Callable[[_T], _T], state: _T) -> _T:
        return super().repeat(lambda state: self._ranks.any(bool(goes_on(state))), step, state)


def _require_tensors(**given: object) -> None:
    for name, value in given.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def _is_variable(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _described_input(tensor: Tensor) -> str:
    return described(tensor) + ", a variable" * _is_variable(tensor)
