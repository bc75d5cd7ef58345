"""The three transforms in one call each, on cached plans."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from rustnufft._arrays import flattened, require, unflattened
from rustnufft._autodiff.linear import transform
from rustnufft._coordinates import Geometry, as_geometry, axes_of, dimensions_of, fitting
from rustnufft._eager import eager_unless_tensors
from rustnufft._kinds import Array, Kind, gather
from rustnufft._repeats import remember, repeat
from rustnufft._settings import Options, Order, Settings, as_sets, as_shape, as_sign, full_shape, settle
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
    real: bool = False,
    half: bool = False,
    lengths: Sequence[int] | None = None,
    mask: Array | None = None,
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """From points to modes: ``modes[k] = sum(values[j] * exp(sign * 1j * k @ points[j]) for j)``.

    Args:
        points: Shape (M, d) with d from 1 to 3, or (M,). In radians; any finite value will do.
            M may be several axes, as in (shots, samples, d), and a tuple of d arrays gives one coordinate in each.
        values: Shape (..., M), real or complex. Their type sets the precision. Real ones cost about half.
        shape: The number of modes along each of the d axes.
        tol: The bound on the relative l2 error: down to 6e-8 in single precision and 1e-13 in double.
        sign: Of the exponent, +1 or -1.
        order: On an axis of N modes, "centered" starts at -(N // 2), and "fft" at 0.
        real: Returns only the real part, as a real array, which is faster.
        half: Returns only the frequencies 0 to N // 2 of the last axis, as `rfft` does. Of real values, the modes
            at -k are the conjugates of those at k.
        lengths: Splits the points into consecutive sets of these lengths, each with modes of its own.
            The modes then have shape (..., sets, *shape).
        mask: Booleans of shape (M,). A point at which it is false is left out, whatever its coordinates and value.
        out: Receives the result, and is returned. It is contiguous, and has the result's shape, type and device.
        **options: See `rustnufft.Options`.

    Returns:
        The modes, of shape (..., *shape), of the arguments' kind and on their device.
    """
    arguments = (1, shape, tol, sign, order, real, half, options) if lengths is None else None
    result, plain = repeat(arguments, values, (points, None, mask), out)
    if result is not None:
        return result
    require(points=points, values=values)
    kind, (values, mask, points) = gather(values, mask, coordinates=[points], fits=fitting(shape))
    shape, home = as_shape(shape, dimensions_of(points)), kind.home(values, options)
    settings = settle(shape, kind.is_double(values), home, tol, sign, order, options, None, half)
    return _run(kind, (settings, False, bool(real)), values, (points, None, mask), (lengths, None), out, plain)


@eager_unless_tensors
def type2(
    points: Array,
    modes: Array,
    tol: float = 1e-6,
    *,
    sign: int = -1,
    order: Order = "centered",
    real: bool = False,
    half: bool = False,
    lengths: Sequence[int] | None = None,
    mask: Array | None = None,
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """From modes to points: ``values[j] = sum(modes[k] * exp(sign * 1j * k @ points[j]) for k)``.

    With the default signs it is the adjoint of `type1`, which describes the other arguments.

    Args:
        modes: Real or complex. The last d axes are the modes, and any before them the batch.
        half: The modes' last axis has the frequencies from 0 up. Unlike in `irfft`, none of them counts twice.

    Returns:
        The values, of shape (..., M), with zeros where the mask is false.
    """
    arguments = (2, tol, sign, order, real, half, options) if lengths is None else None
    result, plain = repeat(arguments, modes, (points, None, mask), out)
    if result is not None:
        return result
    require(points=points, modes=modes)
    kind, (modes, mask, points) = gather(
        modes, mask, coordinates=[points], fits=lambda _, rank: rank + (lengths is not None) <= np.ndim(modes)
    )
    shape = as_shape(full_shape(tuple(modes.shape[-dimensions_of(points) :]), half), dimensions_of(points))
    settings = settle(
        shape, kind.is_double(modes), kind.home(modes, options), tol, -as_sign(sign), order, options, None, half
    )
    return _run(kind, (settings, True, bool(real)), modes, (points, None, mask), (lengths, None), out, plain)


@eager_unless_tensors
def type3(
    points: Array,
    values: Array,
    targets: Array,
    tol: float = 1e-6,
    *,
    sign: int = 1,
    lengths: Sequence[int] | None = None,
    target_lengths: Sequence[int] | None = None,
    mask: Array | None = None,
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """From points to targets: ``result[k] = sum(values[j] * exp(sign * 1j * targets[k] @ points[j]) for j)``.

    `type1` describes the other arguments.

    Args:
        targets: The frequencies, of shape (K, d) or (K,).
        lengths: Splits the points into consecutive sets. Each goes to all the targets, so that the result has
            shape (..., sets, K), unless `target_lengths` gives each its own set of them.

    Returns:
        An array of shape (..., K).
    """
    arguments = (3, tol, sign, options) if lengths is target_lengths is None else None
    result, plain = repeat(arguments, values, (points, targets, mask), out)
    if result is not None:
        return result
    require(points=points, values=values, targets=targets)
    kind, (values, mask, points, targets) = gather(
        values, mask, coordinates=[points, targets], fits=lambda count, _: np.shape(values)[-1:] == (count,)
    )
    settings = settle(None, kind.is_double(values), kind.home(values, options), tol, sign, "centered", options)
    return _run(kind, (settings, False, False), values, (points, targets, mask), (lengths, target_lengths), out, plain)


def _run(
    kind: Kind,
    way: tuple[Settings, bool, bool],
    data: Array,
    given: Geometry,
    lengths: Any,
    out: Array,
    plain: bytes | None,
) -> Array:
    """`way` has the first fields of a `Transform`, and the lengths are those of the points and of the targets."""
    points, targets, _ = geometry = as_geometry(kind, way[0], *given)
    call = Transform(
        *way, *as_sets(lengths[0], points.shape[0], lengths[1], 0 if targets is None else targets.shape[0])
    )
    if call.to_points:
        call.check(data, points, targets)
    else:
        data = flattened(kind, "values", data, axes_of(given[0]))
    if plain is not None and not kind.needs_rules(data, *geometry):
        remember(kind, plain, data, geometry, call)
    axes = axes_of(given[0] if call.to_points else given[1])
    return unflattened(kind, lambda out: transform(kind, call, data, geometry, out), axes, out)
