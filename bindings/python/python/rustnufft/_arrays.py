"""Checks the arguments that are arrays. Points may come in several axes, which the native half sees flattened."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rustnufft._kinds import Array, Kind, own
from rustnufft._settings import Shape


def require(**arrays: object) -> None:
    for name, array in arrays.items():
        if array is None:
            raise TypeError(f"{name} must be an array, not None")


def batch_of(name: str, array: Array, own: Shape) -> Shape:
    """The axes before `own`, which the shape must end in."""
    shape = tuple(array.shape)
    if shape[-len(own) :] != own:
        raise ValueError(f"{name} have shape {shape}, but it must end in {own}")
    return shape[: -len(own)]


def in_precision(kind: Kind, name: str, array: Array, double: bool) -> Array:
    """Real or complex as it came."""
    return kind.narrowed(name, array, kind.number_type(double, not kind.is_complex(array)))


def on_host(name: str, given: Array, dtype: Any) -> Array:
    """An array of any kind, of which no derivative is wanted, as NumPy's."""
    kind, array = own(given)
    kind.require_constant(name, array)
    if kind.is_complex(array) and np.dtype(dtype).kind != "c":
        raise TypeError(f"{name} is of {array.dtype}, but must be real")
    return kind.to_numpy(array).astype(dtype, casting="same_kind", copy=False)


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
