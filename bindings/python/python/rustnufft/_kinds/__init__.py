"""Finds the framework of an array. One is imported only after the caller has imported it."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

from rustnufft._kinds.base import Array, Kind
from rustnufft._kinds.numpy import KIND as NUMPY

__all__ = ["NUMPY", "Array", "Kind", "gather", "kind_of"]

_FRAMEWORKS = [("torch", "Tensor"), ("cupy", "ndarray"), ("jax", "Array")]
_by_type: dict[type, Kind] = {}


def kind_of(array: object) -> Kind:
    """Whatever belongs to no framework is left to NumPy."""
    if kind := _by_type.get(type(array)):
        return kind
    kind = NUMPY
    for name, array_type in _FRAMEWORKS:
        if isinstance(array, getattr(sys.modules.get(name), array_type, ())):
            kind = importlib.import_module(f"{__name__}.{name}").KIND
    _by_type[type(array)] = kind
    return kind


def gather(*data: Any, coordinates: Sequence[Any] = ()) -> tuple[Kind, list[Any]]:
    """Brings NumPy arrays and lists to the framework and the device of the others. `None` stays."""
    arrays = [*data, *coordinates]
    kinds = [kind_of(array) for array in arrays]
    kind, like = next(((k, array) for k, array in zip(kinds, arrays, strict=True) if k is not NUMPY), (NUMPY, None))
    gathered = []
    for index, (its_kind, array) in enumerate(zip(kinds, arrays, strict=True)):
        if its_kind is NUMPY:
            adopt = kind.adopt if index < len(data) else kind.adopt_coordinates
            gathered.append(None if array is None else adopt(array, like))
        elif its_kind is not kind:
            raise TypeError(f"one array is {kind.name}'s and another {its_kind.name}'s: convert one of them")
        elif not kind.places_work and kind.gpu(array) != kind.gpu(like):
            places = ["cpu" if gpu is None else f"cuda:{gpu}" for gpu in (kind.gpu(like), kind.gpu(array))]
            raise ValueError(f"one array is on {places[0]} and another on {places[1]}: move one of them")
        else:
            gathered.append(array)
    return kind, gathered
