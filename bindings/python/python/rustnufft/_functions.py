"""The three transforms in one call each, on cached plans."""

from collections.abc import Sequence
from typing import Unpack

from rustnufft._arrays import batch_of, require
from rustnufft._coordinates import as_points, as_points_and_targets
from rustnufft._eager import eager_unless_tensors
from rustnufft._kinds import Array, gather
from rustnufft._settings import Options, Order, as_sign, settle
from rustnufft._transform import Transform


@eager_unless_tensors
def type1(
    points: Array,
    values: Array,
    shape: int | Sequence[int],
    tol: float = 1e-6,
    *,
    sign: int = 1,
    order: Order = "centered",
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """From points to modes: ``modes[k] = sum(values[j] * exp(sign * 1j * k @ points[j]) for j)``.

    Args:
        points: Shape (M, d) with d from 1 to 3, or (M,). In radians; any finite value will do.
        values: Shape (..., M), real or complex. Their type sets the precision.
        shape: The number of modes along each of the d axes.
        tol: The bound on the relative l2 error: down to 6e-8 in single precision and 1e-13 in double.
        sign: Of the exponent, +1 or -1.
        order: On an axis of N modes, "centered" starts at -(N // 2), and "fft" at 0.
        out: Receives the result, and is returned. It is contiguous, and has the result's shape, type and device.
        **options: See `rustnufft.Options`.

    Returns:
        The modes, of shape (..., *shape), complex, of the arguments' kind and on their device.
    """
    require(points=points, values=values)
    kind, (values, points) = gather(values, coordinates=[points])
    points, shape = as_points(kind, points, shape, tol)
    batch_of("values", values, (points.shape[0],))
    settings = settle(shape, kind.is_double(values), kind.home(values, options), tol, sign, order, options)
    return kind.transform(Transform(settings, adjoint=False), values, points, None, out)


@eager_unless_tensors
def type2(
    points: Array,
    modes: Array,
    tol: float = 1e-6,
    *,
    sign: int = -1,
    order: Order = "centered",
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """From modes to points: ``values[j] = sum(modes[k] * exp(sign * 1j * k @ points[j]) for k)``.

    With the default signs it is the adjoint of `type1`, which describes the other arguments.

    Args:
        modes: Real or complex. The last d axes are the modes, and any before them the batch.

    Returns:
        The values, of shape (..., M).
    """
    require(points=points, modes=modes)
    kind, (modes, points) = gather(modes, coordinates=[points])
    points, shape = as_points(kind, points, modes.shape[-(points.shape[1] if points.ndim > 1 else 1) :], tol)
    settings = settle(shape, kind.is_double(modes), kind.home(modes, options), tol, -as_sign(sign), order, options)
    return kind.transform(Transform(settings, adjoint=True), modes, points, None, out)


@eager_unless_tensors
def type3(
    points: Array,
    values: Array,
    targets: Array,
    tol: float = 1e-6,
    *,
    sign: int = 1,
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """From points to targets: ``result[k] = sum(values[j] * exp(sign * 1j * targets[k] @ points[j]) for j)``.

    `type1` describes the other arguments.

    Args:
        targets: The frequencies, of shape (K, d) or (K,).

    Returns:
        An array of shape (..., K).
    """
    require(points=points, values=values, targets=targets)
    kind, (values, points, targets) = gather(values, coordinates=[points, targets])
    points, targets = as_points_and_targets(kind, points, targets, tol)
    batch_of("values", values, (points.shape[0],))
    settings = settle(None, kind.is_double(values), kind.home(values, options), tol, sign, "centered", options)
    return kind.transform(Transform(settings, adjoint=False), values, points, targets, out)
