"""The three transforms in one call each, on cached plans."""

from collections.abc import Sequence
from typing import Unpack

from rustnufft._arrays import as_coordinates, as_targets, batch_of
from rustnufft._eager import eager
from rustnufft._kinds import Array, Kind, gather
from rustnufft._settings import Options, Order, Settings, Shape, as_shape, as_sign, settle
from rustnufft._transform import Transform


@eager
def type1(
    points: Array,
    values: Array,
    shape: int | Sequence[int],
    tol: float = 1e-6,
    *,
    sign: int = 1,
    order: Order = "centered",
    **options: Unpack[Options],
) -> Array:
    """From points to modes: ``modes[k] = sum(values[j] * exp(sign * 1j * k @ points[j]) for j)``.

    Args:
        points: Shape (M, d) with d from 1 to 3, or (M,). In radians; any finite value will do.
        values: Shape (..., M), real or complex. Their type sets the precision.
        shape: The number of modes along each of the d axes.
        tol: The bound on the relative l2 error: down to 1e-6 in single precision and 1e-13 in double.
        sign: Of the exponent, +1 or -1.
        order: On an axis of N modes, "centered" starts at -(N // 2), and "fft" at 0.
        **options: See `rustnufft.Options`.

    Returns:
        The modes, of shape (..., *shape), complex, of the arguments' kind and on their device.
    """
    kind, (values, points) = gather(values, coordinates=[points])
    points = as_coordinates(kind, "points", points)
    batch_of("values", values, (points.shape[0],))
    settings = _settle(kind, values, as_shape(shape, points.shape[1]), tol, sign, order, options)
    return _run(kind, Transform(settings, adjoint=False), values, points)


@eager
def type2(
    points: Array,
    modes: Array,
    tol: float = 1e-6,
    *,
    sign: int = -1,
    order: Order = "centered",
    **options: Unpack[Options],
) -> Array:
    """From modes to points: ``values[j] = sum(modes[k] * exp(sign * 1j * k @ points[j]) for k)``.

    With the default signs it is the adjoint of `type1`, which describes the other arguments.

    Args:
        modes: Real or complex. The last d axes are the modes, and any before them the batch.

    Returns:
        The values, of shape (..., M).
    """
    kind, (modes, points) = gather(modes, coordinates=[points])
    points = as_coordinates(kind, "points", points)
    shape = as_shape(modes.shape[-points.shape[1] :], points.shape[1])
    settings = _settle(kind, modes, shape, tol, -as_sign(sign), order, options)
    return _run(kind, Transform(settings, adjoint=True), modes, points)


@eager
def type3(
    points: Array, values: Array, targets: Array, tol: float = 1e-6, *, sign: int = 1, **options: Unpack[Options]
) -> Array:
    """From points to targets: ``result[k] = sum(values[j] * exp(sign * 1j * targets[k] @ points[j]) for j)``.

    `type1` describes the other arguments.

    Args:
        targets: The frequencies, of shape (K, d) or (K,).

    Returns:
        An array of shape (..., K).
    """
    kind, (values, points, targets) = gather(values, coordinates=[points, targets])
    points = as_coordinates(kind, "points", points)
    batch_of("values", values, (points.shape[0],))
    settings = _settle(kind, values, None, tol, sign, "centered", options)
    return _run(kind, Transform(settings, adjoint=False), values, points, as_targets(kind, targets, points))


def _settle(
    kind: Kind, data: Array, shape: Shape | None, tol: float, sign: int, order: Order, options: Options
) -> Settings:
    if kind.places_work and options.get("device") is not None:
        raise ValueError(f"{kind.name} chooses the device: put the arrays there, and leave the option out")
    return settle(shape, kind.is_double(data), None if kind.places_work else kind.gpu(data), tol, sign, order, options)


def _run(kind: Kind, transform: Transform, data: Array, points: Array, targets: Array | None = None) -> Array:
    return kind.transform(transform, kind.cast(data, kind.complex[transform.settings.double]), points, targets)
