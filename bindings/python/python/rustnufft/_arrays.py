"""Checks the arguments that are arrays."""

from typing import Any

import numpy as np

from rustnufft._kinds import Array, Kind, own
from rustnufft._settings import Settings, Shape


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
    return kind.narrowed(name, array, (kind.complex_type if kind.is_complex(array) else kind.real_type)(double))


def as_multipliers(kind: Kind, name: str, array: Array, settings: Settings) -> Array:
    """Weights or maps, which are not rounded to single precision if the arithmetic is in double."""
    return in_precision(kind, name, array, settings.double or (settings.widened and kind.is_double(array)))


def on_host(name: str, given: Array, dtype: Any) -> Array:
    """An array of any kind, of which no derivative is wanted, as NumPy's."""
    kind, array = own(given)
    kind.require_constant(name, array)
    if kind.is_complex(array) and np.dtype(dtype).kind != "c":
        raise TypeError(f"{name} is of {array.dtype}, but must be real")
    return kind.to_numpy(array).astype(dtype, casting="same_kind", copy=False)
