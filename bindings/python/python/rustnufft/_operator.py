"""What plans and the normal operator share: a native handle, and the way that data passes through it."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from rustnufft import _native
from rustnufft._arrays import batch_of
from rustnufft._eager import eager
from rustnufft._kinds import NUMPY, Array, Kind, kind_of
from rustnufft._settings import Settings, Shape, as_count


class Operator:
    _handle: _native.Handle
    _settings: Settings
    _sides: tuple[tuple[str, Shape], tuple[str, Shape]]
    """The name and the shape of one input of the forward direction, and of the adjoint."""
    _changes = 0
    _may_round_data = False

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied: make one in each process")

    def _choose_precision(self, dtype: Any, kind: Kind, points: Array) -> bool:
        self._may_round_data = dtype is not None
        return is_double(dtype, kind, points)

    def _converted(self, kind: Kind, data: Array) -> Array:
        if kind.is_double(data) and not (self._settings.double or self._may_round_data):
            raise TypeError(
                f"the data is {data.dtype}, but the plan has its points' single precision: "
                "make it with dtype=complex128, or with dtype=complex64 to round the data"
            )
        return kind.cast(data, kind.complex[self._settings.double])

    @eager
    def _apply(self, data: Array, adjoint: bool) -> Array:
        kind, data = own(data)
        batch_of(self._sides[adjoint][0], data, self._sides[adjoint][1])
        data = self._converted(kind, data)
        if not kind.is_traced(data):
            return self._run(kind, data, adjoint)
        changes = self._changes

        def unchanged(data: Array, adjoint: bool) -> Array:
            if self._changes != changes:
                raise RuntimeError("the plan's points or weights were set between the forward and the backward pass")
            return self._run(kind, data, adjoint)

        return kind.linear(unchanged, data, adjoint)

    def _run(self, kind: Kind, data: Array, adjoint: bool) -> Array:
        shape = (*data.shape[: -len(self._sides[adjoint][1])], *self._sides[not adjoint][1])
        output = kind.empty(shape, data.dtype, data)
        self._handle.apply(kind.stream(data), adjoint, kind.capsule(data), kind.capsule(output))
        return output


def own(array: object) -> tuple[Kind, Array]:
    kind = kind_of(array)
    return kind, NUMPY.adopt(array, None) if kind is NUMPY else array


def is_double(dtype: Any, kind: Kind, points: Array) -> bool:
    """The precision that `dtype` names, in any framework's way, or else that of the points."""
    if dtype is None:
        return kind.is_double(points)
    name = str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else np.dtype(dtype).name
    if name not in ("float32", "complex64", "float64", "complex128"):
        raise ValueError(f"invalid dtype {name}: use complex64 or complex128")
    return name in ("float64", "complex128")


def as_lengths(lengths: Sequence[int] | None) -> list[int] | None:
    return None if lengths is None else [as_count("set length", length) for length in lengths]


def stacked_shape(shape: Shape, lengths: list[int] | None) -> Shape:
    return shape if lengths is None else (len(lengths), *shape)


def multipliers(kind: Kind, name: str, weights: Array, double: bool) -> object:
    return kind.constant(name, weights, (kind.complex if kind.is_complex(weights) else kind.real)[double])


def maps_axis(name: str, maps: Array, shape: Shape) -> Shape:
    """The axis that a stack of arrays of mode weights adds to the values."""
    if len(axis := batch_of(name, maps, shape)) > 1:
        raise ValueError(f"{name} have shape {tuple(maps.shape)}, but need {shape}, with at most one axis before it")
    return axis
