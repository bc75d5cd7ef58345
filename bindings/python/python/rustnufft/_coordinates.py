"""Converts points, targets and masks, and refuses coordinates that the conversion would move too far."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from rustnufft._kinds import Array, Kind
from rustnufft._settings import Settings, Shape

Geometry: TypeAlias = tuple[Array, Array | None, Array | None]
"""The points, the targets and the mask."""

_SHARE_OF_THE_TOLERANCE = 0.25
# An integer and its nearest float differ by at most 1024, so their lowest bits tell by how much.
_LOW_BITS = 4096


def as_geometry(kind: Kind, settings: Settings, points: Array, targets: Array | None, mask: Array | None) -> Geometry:
    """Floats of shape (M, d) and (K, d), and booleans of shape (M,)."""
    if mask is not None:
        if "bool" not in str(mask.dtype) or tuple(mask.shape) != axes_of(points):
            found = f"is of {mask.dtype} with shape {tuple(mask.shape)}"
            raise ValueError(f"mask {found}, but must be of booleans, with shape {axes_of(points)}")
        with kind.working_on(mask):
            mask = mask.reshape(-1)
    points, moved = _converted(kind, "points", points)
    if targets is None:
        if moved is not None:
            periods = settings.periods or [math.tau] * len(settings.band)
            highest = [length // 2 * math.tau / period for length, period in zip(settings.band, periods, strict=False)]
            points = _unless_moved(kind, "points", points, _kept(kind, moved, mask), highest, settings.tol)
        return points, None, mask
    targets, targets_moved = _converted(kind, "targets", targets)
    if targets.shape[1] != points.shape[1]:
        raise ValueError(f"targets have {targets.shape[1]} coordinates and points {points.shape[1]}: they must agree")
    if moved is not None and targets.shape[0]:
        points = _unless_moved(kind, "points", points, _kept(kind, moved, mask), _largest(kind, targets), settings.tol)
    if targets_moved is not None and points.shape[0]:
        largest = _largest(kind, _kept(kind, points, mask))
        targets = _unless_moved(kind, "targets", targets, targets_moved, largest, settings.tol)
    return points, targets, mask


def fitting(shape: int | Sequence[int]) -> Callable[[int, int], bool]:
    """For `gather`, where the shape of the modes is known."""
    return lambda _, dimensions: dimensions == np.size(shape)


def axes_of(coordinates: Array | None) -> Shape:
    """The shape of one value for each."""
    return () if coordinates is None else tuple(coordinates.shape[:-1] if coordinates.ndim > 1 else coordinates.shape)


def dimensions_of(array: Array, name: str = "points") -> int:
    if array.ndim != 1 and not (array.ndim and 1 <= array.shape[-1] <= 3):
        raise ValueError(f"{name} have shape {tuple(array.shape)}, but need (M, d) with d from 1 to 3, or (M,)")
    return int(array.shape[-1]) if array.ndim > 1 else 1


def _kept(kind: Kind, rows: Array, mask: Array | None) -> Array:
    with kind.on_device_of(rows):
        return rows if mask is None else kind.xp.where(mask[:, None], rows, 0)


def _converted(kind: Kind, name: str, array: Array) -> tuple[Array, Array | None]:
    """Floats of shape (M, d), and how far each was moved if any may have been. Floats of 32 or 64 bits are not read."""
    if array.dtype in kind.real and array.ndim == 2 and 1 <= array.shape[1] <= 3:
        return array, None
    if kind.is_complex(array):
        raise TypeError(f"{name} are of {array.dtype}: coordinates must be real")
    if (dimensions := dimensions_of(array, name)) and array.ndim != 2:
        with kind.working_on(array):
            array = array.reshape(-1, dimensions)
    held = kind.cast(array, kind.real_type(kind.is_double(array)))
    if held is array or array.dtype.itemsize < held.dtype.itemsize or not array.shape[0]:
        return held, None
    with kind.working_on(array):
        if not kind.is_integer(array):
            return held, abs(array - held) if array.dtype.itemsize > held.dtype.itemsize else None
        difference = kind.cast(kind.cast(array, kind.xp.int64) & (_LOW_BITS - 1), held.dtype) - held % _LOW_BITS
        return held, abs((difference + _LOW_BITS / 2) % _LOW_BITS - _LOW_BITS / 2)


def _largest(kind: Kind, coordinates: Array) -> Array:
    with kind.working_on(coordinates):
        return kind.xp.amax(abs(coordinates), 0)


def _unless_moved(kind: Kind, name: str, held: Array, moved: Array, frequencies: Array, tol: float) -> Array:
    """`frequencies` are the largest that each axis is multiplied by."""
    with kind.working_on(held):
        turn: Array = sum(moved[:, axis] * frequencies[axis] for axis in range(held.shape[1]))

        def message() -> str:
            return (
                f"{name} have more digits than {held.dtype} holds, and rounding them would turn phases by up to "
                f"{float(turn.max()):.1e}, too much for a tolerance of {tol:g}: subtract an epoch from them first"
            )

        return kind.unless(turn[:, None] > _SHARE_OF_THE_TOLERANCE * tol, held, message) if tol > 0 else held
