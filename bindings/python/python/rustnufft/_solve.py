"""The normal operator, density weights and the least-squares inverse.

Below, A is type 2, W the weights and Q a map.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from rustnufft import _native
from rustnufft._arrays import as_coordinates, batch_of
from rustnufft._eager import eager
from rustnufft._kinds import Array, Kind, gather
from rustnufft._operator import Operator, as_lengths, is_double, maps_axis, multipliers, own, stacked_shape
from rustnufft._settings import Options, Order, as_count, as_shape, as_sign, settle


@dataclass(frozen=True)
class Report:
    """The state of `inverse`. The residual is the relative one of the normal equations, the worst of the batch."""

    iterations: int
    residual: float
    converged: bool


class NormalOperator(Operator):
    """``Qᴴ Aᴴ W A Q``, summed over the maps, at a cost that does not depend on the number of points.

    Call it with modes of shape (..., *shape). `Plan` describes the other arguments.

    Args:
        weights: W, of shape (M,), real and not negative.
        maps: Q, of shape (K, *shape) or `shape`, such as coil sensitivities.
    """

    @eager
    def __init__(
        self,
        points: Array,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        weights: Array | None = None,
        maps: Array | None = None,
        sign: int = 1,
        order: Order = "centered",
        dtype: Any = None,
        max_batch: int = 1,
        lengths: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> None:
        kind, (weights, maps, points) = gather(weights, maps, coordinates=[points])
        points, lengths = as_coordinates(kind, "points", points), as_lengths(lengths)
        shape, double = as_shape(shape, points.shape[1]), self._choose_precision(dtype, kind, points)
        if maps is not None:
            maps_axis("maps", maps, shape)
        self._settings = settle(shape, double, kind.gpu(points), tol, sign, order, options, max_batch)
        model = _model(kind, double, points, lengths, weights, maps)
        self._handle = kind.with_room(lambda: _native.Handle.normal(self._settings, kind.stream(points), model))
        self._sides = (("modes", stacked_shape(shape, lengths)),) * 2

    def __call__(self, modes: Array) -> Array:
        return self._apply(modes, False)


@eager
def density_weights(
    points: Array,
    shape: int | Sequence[int],
    *,
    iterations: int = 20,
    dtype: Any = None,
    lengths: Sequence[int] | None = None,
    device: object = None,
    threads: int | None = None,
    deterministic: bool = False,
) -> Array:
    """Weights of shape (M,) with which ``type1(points, weights * type2(points, modes), shape)`` is near `modes`.

    They come from the Pipe-Menon iteration. `Plan` and `Options` describe the other arguments.
    """
    kind, points = own(points)
    points = as_coordinates(kind, "points", points)
    shape, double = as_shape(shape, points.shape[1]), is_double(dtype, kind, points)
    options = Options(device=device, threads=threads, deterministic=deterministic)
    settings = settle(shape, double, kind.gpu(points), 1e-6, 1, "centered", options)
    geometry = (kind.constant("points", points, points.dtype), None, as_lengths(lengths))
    weights = kind.empty((points.shape[0],), kind.real[double], points)
    arguments = (kind.stream(points), geometry, as_count("iterations", iterations), kind.capsule(weights))
    kind.with_room(lambda: _native.density_weights(settings, *arguments))
    return weights


@eager
def inverse(
    points: Array,
    values: Array,
    shape: int | Sequence[int],
    tol: float = 1e-6,
    *,
    weights: Array | None = None,
    maps: Array | None = None,
    damping: float = 0.0,
    max_iterations: int = 100,
    residual: float | None = None,
    start: Array | None = None,
    callback: Callable[[Report], object] | None = None,
    sign: int = -1,
    order: Order = "centered",
    max_batch: int = 1,
    lengths: Sequence[int] | None = None,
    **options: Unpack[Options],
) -> tuple[Array, Report]:
    """Find the modes that minimise ``|sqrt(W) (A Q modes - values)|**2 + damping * |modes|**2``.

    It runs conjugate gradients on each vector of the batch. `Plan` and `NormalOperator` describe the
    other arguments.

    Args:
        values: Shape (..., M), or (..., K, M) with K maps. Their type sets the precision.
        residual: The relative residual at which to stop. The default is 10 * tol, and at most 1e-2.
        start: The first guess, which is not changed. The default is zeros.
        callback: Gets a `Report` after each iteration, and stops the solver by returning true.
        sign: Of the exponent in the type 2 that is inverted, as in `type2`.

    Returns:
        The modes, of shape (..., *shape), and a `Report` that tells whether they converged.
    """
    kind, (values, weights, maps, start, points) = gather(values, weights, maps, start, coordinates=[points])
    points, lengths = as_coordinates(kind, "points", points), as_lengths(lengths)
    shape, double = as_shape(shape, points.shape[1]), kind.is_double(values)
    per_vector = (*(() if maps is None else maps_axis("maps", maps, shape)), points.shape[0])
    modes_shape = (*batch_of("values", values, per_vector), *stacked_shape(shape, lengths))
    if start is not None and tuple(start.shape) != modes_shape:
        raise ValueError(f"start has shape {tuple(start.shape)}, but needs {modes_shape}")
    settings = settle(shape, double, kind.gpu(values), tol, -as_sign(sign), order, options, max_batch)
    dtype = kind.complex[double]
    modes = kind.empty(modes_shape, dtype, values) if start is None else kind.copy(kind.cast(start, dtype))
    iteration: dict[str, object] = {
        "damping": damping,
        "max_iterations": as_count("max_iterations", max_iterations),
        "residual": residual,
        "warm_start": start is not None,
        "callback": lambda *fields: callback is not None and callback(Report(*fields)),
    }
    model = _model(kind, double, points, lengths, weights, maps)
    data = kind.constant("values", values, dtype), kind.constant("start", modes, dtype)
    return modes, Report(*_native.inverse(settings, kind.stream(values), model, iteration, *data))


def _model(
    kind: Kind, double: bool, points: Array, lengths: list[int] | None, weights: Array | None, maps: Array | None
) -> Any:
    if weights is not None and (kind.is_complex(weights) or tuple(weights.shape) != (points.shape[0],)):
        found = f"are {weights.dtype} of shape {tuple(weights.shape)}"
        raise ValueError(f"weights {found}, but must be real, of shape {(points.shape[0],)}")
    return (
        (kind.constant("points", points, points.dtype), None, lengths),
        None if weights is None else kind.constant("weights", weights, kind.real[double]),
        None if maps is None else multipliers(kind, "maps", maps, double),
    )
