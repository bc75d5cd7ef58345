"""Checks the arguments that are arrays."""

from rustnufft._kinds import Array, Kind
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
