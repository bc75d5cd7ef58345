"""How a solve went, and what to do if it went badly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

DEFAULT_ITERATIONS = 100


@dataclass(frozen=True)
class Report:
    """The state of `inverse`. The residual is the relative one of the normal equations, the worst of the batch.

    While a framework maps or compiles the call, the fields are its arrays.
    """

    iterations: int
    residual: float
    converged: bool


def advice(report: Report, history: Sequence[float] = ()) -> str:
    """For a solve that did not converge. `history` has the residual after each iteration."""
    found = f"inverse did not converge: the residual is {report.residual:.1e} after {report.iterations} iterations"
    if math.isnan(report.residual):
        return f"{found}. A value, a weight, a map or the prior is not finite"
    if not history:
        return f"{found}. Add damping, or set max_iterations"
    halfway = min(history[: (len(history) + 1) // 2])
    if report.residual < halfway / 10:
        return f"{found}, and still falls fast. Raise max_iterations"
    # Until the residual is a fiftieth, the iterations fit what the samples determine well.
    enough = next((index + 1 for index, residual in enumerate(history) if residual < 0.02), None)
    stop_early = f", or stop early with max_iterations={enough}" if enough else ""
    return (
        f"{found}, and falls slowly. The samples leave some modes undetermined, and more iterations fill those with "
        f"noise. Add damping, such as 0.01 with density weights{stop_early}"
    )
