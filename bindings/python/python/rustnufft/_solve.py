"""The normal operator, density weights and the least-squares inverse.

Below, A is type 2, W the weights and Q a map.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

from rustnufft import _native
from rustnufft._arrays import require
from rustnufft._eager import eager, eager_unless_tensors
from rustnufft._execute import fill
from rustnufft._info import Report
from rustnufft._kinds import Array
from rustnufft._least_squares import SOLVE_OPTIONS, SolveOptions, least_squares, posed
from rustnufft._model import MULTIPLIERS, model_of
from rustnufft._operator import Operator
from rustnufft._settings import PlanOptions, as_count, as_sign


class ModelOptions(PlanOptions, total=False):
    """Keyword options of `NormalOperator` and `inverse`, beside those of `PlanOptions`.

    Attributes:
        weights: W, of shape (M,), real and not negative.
        maps, stacked_maps: Q, as for a `Plan`.
        point_maps, mode_maps: They put a `LowRankPlan`'s type 2 in the place of ``A Q``.
    """

    weights: Array | None
    maps: Array | None
    stacked_maps: Array | None
    point_maps: Array | None
    mode_maps: Array | None


class InverseOptions(ModelOptions, SolveOptions, total=False):
    """Those of `inverse`."""


def _split(points: Array, options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's arrays, and the other options."""
    arrays = {name: options[name] for name in MULTIPLIERS[1:] if name in options}
    return {"points": points} | arrays, {name: option for name, option in options.items() if name not in arrays}


class NormalOperator(Operator):
    """``Qᴴ Aᴴ W A Q``, summed over the maps: in the Toeplitz form or as both types, whichever is faster.

    Call it with modes of shape (..., *shape). `Plan` and `ModelOptions` describe the arguments.
    """

    @eager
    def __init__(
        self,
        points: Array,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        sign: int = 1,
        **options: Unpack[ModelOptions],
    ) -> None:
        given, others = _split(points, options)
        self._make("normal", given, shape, tol, sign, others)

    def __call__(self, modes: Array, *, out: Array | None = None) -> Array:
        return self._apply("modes", modes, False, out)

    @eager_unless_tensors
    def solve(self, right_side: Array, **options: Unpack[SolveOptions]) -> tuple[Array, Report]:
        """Solve ``self(modes) + damping * (modes - prior) = right_side``, as each step of ADMM does. See `inverse`."""
        require(right_side=right_side)
        problem = self._beside(right_side, options.get("prior"), options.get("start"))
        return least_squares(*posed(*problem, options, of_values=False), options)


@eager
def density_weights(
    points: Array, shape: int | Sequence[int], *, iterations: int = 20, **options: Unpack[PlanOptions]
) -> Array:
    """Weights of shape (M,) with which ``type1(points, weights * type2(points, modes), shape)`` is near `modes`.

    They come from the Pipe-Menon iteration. `Plan` describes the other arguments.
    """
    kind, model, _ = model_of("plan", {"points": points}, shape, 1e-6, 1, options)
    kind.require_constant("points", model.points)
    kind.require_precision(model.settings.double)
    call = partial(
        _native.density_weights, model.settings.native(), model.geometry(), as_count("iterations", iterations)
    )
    return fill(kind, model.settings, call, model.points, model.axes[0], real=True)


@eager_unless_tensors
def inverse(
    points: Array,
    values: Array,
    shape: int | Sequence[int],
    tol: float = 1e-6,
    *,
    sign: int = -1,
    **options: Unpack[InverseOptions],
) -> tuple[Array, Report]:
    """Find the modes that minimise ``|sqrt(W) (A Q modes - values)|**2 + damping * |modes - prior|**2``.

    It runs conjugate gradients on each vector of the batch. PyTorch and JAX differentiate it in every
    array and in the damping: a converged solution by one more solve, and a truncated one by a reverse pass
    through its iterations.

    Args:
        values: Shape (..., M), or (..., K, M) with K maps. Their type sets the precision, unless `dtype` does.
        sign: Of the exponent in the type 2 that is inverted, as in `type2`.
        **options: `ModelOptions` has `weights`, `maps` and the terms, and `SolveOptions` has `real`, `damping`,
            `prior`, `start`, `max_iterations`, `residual` and `callback`.

    Returns:
        The modes, of shape (..., *shape), and a `Report` that tells whether they converged.
    """
    require(values=values)
    given, others = _split(points, options)
    choices: Any = {name: others.pop(name) for name in SOLVE_OPTIONS if name in others}
    problem = model_of(
        "plan", given, shape, tol, -as_sign(sign), others, values, choices.get("prior"), choices.get("start")
    )
    return least_squares(*posed(*problem, choices), choices)
