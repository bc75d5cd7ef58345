"""One call of the native solver, as plain data."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rustnufft import _native
from rustnufft._arrays import batch_of
from rustnufft._info import Report, report_of
from rustnufft._kinds import NUMPY, Array, Kind
from rustnufft._model import Model
from rustnufft._settings import Settings, Shape

SOLVE, DERIVATIVE, REVERSE = range(3)
"""The tasks: a caller's solve; one for a derivative, which must converge; and the pass back through the iterations."""


class Operands(NamedTuple):
    """The arrays are flat, and those that are not given are `None`."""

    data: Array
    """The values, or the right side."""
    prior: Array
    start: Array
    damping: Array
    """One number, as a `float` or with shape (1,), or one for each mode."""
    points: Array
    mask: Array
    point_weights: Array
    weights: Array
    maps: Array
    stacked_maps: Array
    point_maps: Array
    mode_maps: Array
    extra: Array = None
    """For a derivative, flags of which any that is set refuses it. For the reverse pass, the solution's gradient."""


@dataclass(frozen=True)
class System:
    """``(normal operator + damping) modes = type1(weights * values) + damping * prior``, or with a given right side."""

    settings: Settings
    lengths: Shape | None
    max_iterations: int | None
    residual: float | None
    real: bool
    of_values: bool
    task: int = SOLVE
    serial: int | None = None
    """See `Transform`."""
    peers: Any = None
    """The `Ranks` that share the solve."""
    handle: _native.Handle | None = None
    """A kept operator to solve over, in the place of the cached solver of the arrays."""

    def model(self, operands: Operands) -> Model:
        return Model(self.settings, "plan", operands.points, None, *operands[5:-1], self.lengths)

    def batch(self, operands: Operands) -> Shape:
        """The data's axes before those of one input, which has any axes of the items."""
        model = self.model(operands)
        return tuple(operands.data.shape[: -len(model.values_shape if self.of_values else model.modes_shape)])

    def shapes(self, operands: Operands) -> tuple[Shape, Shape]:
        """Of the result and of the status."""
        model = self.model(operands)
        modes = (*self.batch(operands), *model.modes_shape)
        slots = (2 + 2 * (self.max_iterations or 0),) if self.task == REVERSE else ()
        return (*slots, *modes), (*modes[: -len(model.term_axes) - len(model.shape)], 4)

    def run(
        self, kind: Kind, operands: Operands, callback: Callable[[Report], object] | None = None, of_status: Any = None
    ) -> tuple[Array, Array]:
        """On a cached solver, with no derivatives.

        The result is the modes. That of the reverse pass stacks the gradients of the first residual and of the first
        guess, the direction of each iteration, and the gradient of the damped operator's product with each of those.
        The status has, for each vector and set, its iterations, its residual, and whether it converged or was truncated.
        """
        settings, like = self.settings, operands.data
        double, (shape, status_shape) = settings.computes_in_double, self.shapes(operands)
        dtype = kind.number_type(double, self.real)

        def capsule(array: Array, dtype: Any) -> object:
            return None if array is None else kind.capsule(kind.cast(array, dtype))

        model, damping = self.model(operands), operands.damping
        if self.handle is None:
            # A trace may be run with other shapes than it was made with.
            batch_of("the data", like, model.values_shape if self.of_values else model.modes_shape)
        arrays = (
            capsule(operands.data, kind.complex_type(double) if self.of_values else dtype),
            capsule(operands.prior, dtype),
            capsule(operands.start, dtype),
            NUMPY.capsule(np.array([damping])) if isinstance(damping, float) else model.capsule(damping),
            capsule(operands.extra, dtype if self.task == REVERSE else kind.real_type(double)),
        )
        result, of_status = kind.empty(shape, dtype, like), of_status or kind
        status = of_status.empty(status_shape, of_status.real_type(settings.double or of_status is NUMPY), like)
        peers, ranks = self.peers, None
        if peers is not None:
            scratch = kind.empty(shape[self.task == REVERSE :], kind.complex_type(double), like)
            ranks = kind.output_capsule(scratch), peers.greatest, lambda: peers.add_up(scratch)
        hooks = None if callback is None else lambda *fields: callback(Report(*fields)), ranks

        def call() -> str | None:
            request = self.task, self.of_values, self.max_iterations, self.residual
            results = kind.output_capsule(result), of_status.output_capsule(status)
            solver = self.handle or model.capsules()
            return _native.inverse((settings.native(), kind.stream(like)), solver, request, arrays, results, hooks)

        advice = call() if peers is None else peers.together(call)
        if advice is not None and self.max_iterations is None and self.task == SOLVE:
            report = report_of(of_status, status)
            found = f"the residual is {report.residual:.1e} after {report.iterations} iterations"
            warnings.warn(f"inverse did not converge: {found}. {advice}", RuntimeWarning, stacklevel=_callers_level())
        return kind.cast(result, kind.number_type(settings.double, self.real)), status


def _callers_level() -> int:
    """The `stacklevel` of the nearest frame outside this package and PyTorch, through whose rules a call may come."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ("rustnufft", "torch"):
        level, frame = level + 1, frame.f_back
    return level
