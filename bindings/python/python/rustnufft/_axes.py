"""Points that come in several axes, such as (shots, samples, d). Transforms see them, and their values, flattened."""

import math
from collections.abc import Callable

from rustnufft._arrays import batch_of
from rustnufft._kinds import Array, Kind
from rustnufft._settings import Shape


def axes_of(coordinates: Array) -> Shape:
    """The shape of one value for each."""
    return tuple(coordinates.shape[:-1] if coordinates.ndim > 1 else coordinates.shape)


def flattened(kind: Kind, name: str, array: Array, axes: Shape) -> Array:
    batch = batch_of(name, array, axes)
    if len(axes) == 1:
        return array
    with kind.working_on(array):
        return array.reshape(*batch, math.prod(axes))


def unflattened(kind: Kind, compute: Callable[[Array | None], Array], axes: Shape, out: Array | None) -> Array:
    """`compute` takes a flat `out`, and gives a flat result."""
    if len(axes) <= 1:
        return compute(out)
    if out is None:
        result = compute(None)
        return result.reshape(*result.shape[:-1], *axes)
    kind.require_mutable(out)
    kind.require_writable(out)
    compute(flattened(kind, "the elements of out", out, axes))
    return out
