"""Checks the shapes of arguments."""

from rustnufft._kinds import Array, Kind
from rustnufft._settings import Shape


def as_coordinates(kind: Kind, name: str, array: Array) -> Array:
    """Of shape (M, d), in the precision that they came in."""
    if kind.is_complex(array):
        raise TypeError(f"{name} are of {array.dtype}: coordinates must be real")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= 3:
        raise ValueError(f"{name} have shape {tuple(array.shape)}, but need (M, d) with d from 1 to 3, or (M,)")
    return kind.cast(array, kind.real[kind.is_double(array)])


def as_targets(kind: Kind, targets: Array, points: Array) -> Array:
    targets = as_coordinates(kind, "targets", targets)
    if targets.shape[1] != points.shape[1]:
        raise ValueError(f"targets have {targets.shape[1]} coordinates and points {points.shape[1]}: they must agree")
    return targets


def batch_of(name: str, array: Array, own: Shape) -> Shape:
    """The axes before `own`, which the shape must end in."""
    shape = tuple(array.shape)
    if shape[-len(own) :] != own:
        raise ValueError(f"{name} have shape {shape}, but it must end in {own}")
    return shape[: -len(own)]
