"""The damped normal equations, solved for any right side.

The native solver takes only values. Derivatives need other right sides, and this loop also runs in JAX's traces.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from rustnufft._kinds import Array, Kind
from rustnufft._model import Model
from rustnufft._operator import Operator
from rustnufft._report import DEFAULT_ITERATIONS, Report, advice

Solution: TypeAlias = tuple[Array, Array, Array]
"""The modes, and the iterations and the relative residual of each problem in the batch."""


@dataclass(frozen=True, eq=False)
class System:
    """The normal operator of the model, plus the damping."""

    model: Model
    damping: Array
    max_iterations: int | None
    residual: float
    real: bool = False
    """Whether the modes are, so that only the real part of the equations counts."""

    def operator(self, kind: Kind) -> Callable[[Array], Array]:
        normal = Operator()
        normal._become(self.model)
        return lambda modes: self.damped(normal._apply("modes", modes, False, None), modes)

    def damped(self, image: Array, modes: Array) -> Array:
        """The system's operator, given what the normal operator makes of the modes."""
        return (image.real if self.real else image) + self.damping * modes

    def iterate(self, kind: Kind, operator: Callable[[Array], Array], right_side: Array) -> Solution:
        """Conjugate gradients, in which each problem of the batch stops on its own."""
        where, axes = kind.xp.where, tuple(range(-len(self.model.shape) - len(self.model.term_axes), 0))
        limit = DEFAULT_ITERATIONS if self.max_iterations is None else self.max_iterations

        def dot(first: Array, second: Array) -> Array:
            return (first.conj() * second).real.sum(axes, keepdims=True)

        def ratio(top: Array, bottom: Array, wanted: Array) -> Array:
            return where(wanted, top / where(wanted, bottom, 1), 0)

        peak = kind.xp.amax(abs(right_side), axes, keepdims=True)
        right_side = right_side * ratio(1, peak, peak != 0)
        first = dot(right_side, right_side)
        # The margin covers the drift of the recurrence. Below the tolerance only the operator's error is fitted.
        goal = max(0.9 * self.residual, self.model.settings.tol) ** 2 * first

        def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
            modes, rest, direction, size, steps, active = state
            change = operator(direction)
            curvature = dot(direction, change)
            active = active & (curvature > 0)
            length = ratio(size, curvature, active)
            modes, rest, steps = modes + length * direction, rest - length * change, steps + active
            new_size = dot(rest, rest)
            direction = rest + ratio(new_size, size, active) * direction
            return modes, rest, direction, new_size, steps, active & (new_size > goal) & (steps < limit)

        # Multiplying keeps a NaN of the right side in the solution.
        start = (0 * right_side, right_side, right_side, first, kind.xp.zeros_like(first), first > goal)
        modes, *_, steps, _ = kind.repeat(lambda state: state[-1].any(), step, start)
        rest = right_side - operator(modes)
        residual = ratio(dot(rest, rest), first, first != 0) ** 0.5
        solution = modes * peak, steps.sum(axes), residual.sum(axes)
        warns = self.max_iterations is None and not kind.is_abstract(residual)
        if warns and not (report := self.report(kind, solution)).converged:
            warnings.warn(advice(report), RuntimeWarning, stacklevel=1)
        return solution

    def report(self, kind: Kind, solution: Solution) -> Report:
        if 0 in solution[1].shape:
            return Report(0, 0.0, True)
        iterations, residual = (kind.detached(array).max() for array in solution[1:])
        if kind.is_abstract(residual):
            return Report(kind.cast(iterations, kind.xp.int32), residual, residual <= self.residual)
        return Report(int(iterations), float(residual), float(residual) <= self.residual)
