"""Finds the framework of an array. One is imported only after the caller has imported it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rustnufft._eager import is_compiling, is_imported
from rustnufft._kinds.base import Array, Kind
from rustnufft._kinds.numpy import KIND as NUMPY

__all__ = ["NUMPY", "Array", "Kind", "gather", "is_axes", "kind_of", "own"]

_DLPACK_CUDA = (2, 13)
_by_type: dict[type, Kind] = {np.ndarray: NUMPY, type(None): NUMPY}


def kind_of(array: object) -> Kind:
    """Whatever belongs to no framework is left to NumPy."""
    if (kind := _by_type.get(type(array))) is None:
        kind = _find_kind(array)
        if not is_compiling():
            _by_type[type(array)] = kind
    return kind


def _find_kind(array: object) -> Kind:
    # `torch.compile` can trace an import statement, but not `importlib`.
    if is_imported("torch", "Tensor"):
        import torch

        if isinstance(array, torch.Tensor):
            from rustnufft._kinds.torch import KIND as PYTORCH

            return PYTORCH
    if is_imported("cupy", "ndarray"):
        import cupy

        if isinstance(array, cupy.ndarray):
            from rustnufft._kinds.cupy import KIND as CUPY

            return CUPY
    if is_imported("jax", "Array"):
        import jax

        if isinstance(array, jax.Array):
            from rustnufft._kinds.jax import KIND as JAX

            return JAX
    return NUMPY


def own(array: object) -> tuple[Kind, Array]:
    """For an array that need not agree with any other."""
    if (kind := kind_of(array)) is not NUMPY or type(array) is np.ndarray:
        return kind, array
    array = _from_gpu_protocols(array)
    return (kind := kind_of(array)), NUMPY.adopt(array, None) if kind is NUMPY else array


def gather(
    *data: Any,
    coordinates: Sequence[Any] = (),
    fits: Callable[[int, int], bool] | None = None,
    move: bool = False,
    default: Kind = NUMPY,
) -> tuple[Kind, list[Any]]:
    """Brings NumPy arrays and lists to the framework and the device of the others. `None` stays.

    With `move`, a framework's arrays follow its first one too, where the framework has that custom.
    `fits` tells whether the rest of the call allows so many points of so many dimensions.
    """
    if any(type(given) is tuple for given in coordinates):
        coordinates = _without_tuples(coordinates, fits)
    arrays = [*data, *coordinates]
    kind, like, has_numpy, has_others = default, None, False, False
    for index, array in enumerate(arrays):
        if array is None:
            continue
        if (its_kind := kind_of(array)) is NUMPY and type(array) is not np.ndarray:
            arrays[index] = array = _from_gpu_protocols(array)
            its_kind, has_others = kind_of(array), True
        if its_kind is NUMPY:
            has_numpy = True
        elif like is None:
            kind, like = its_kind, array
        elif its_kind is not kind:
            raise TypeError(f"one array is {kind.name}'s and another {its_kind.name}'s: convert one of them")
        elif move and kind.moves_models:
            arrays[index] = array.to(like.device)
        elif not kind.places_work and array.device != like.device:
            raise ValueError(f"one array is on {kind.place(like)} and another on {kind.place(array)}: move one of them")
    if has_others or (has_numpy and kind is not NUMPY):
        for index, array in enumerate(arrays):
            if array is not None and kind_of(array) is NUMPY:
                arrays[index] = (kind.adopt if index < len(data) else kind.adopt_coordinates)(array, like)
    return kind, arrays


def is_axes(given: object) -> bool:
    """Whether it has the form of one array for each coordinate. Any other tuple is left to NumPy, as rows."""
    return type(given) is tuple and 1 <= len(given) <= 3 and all(getattr(axis, "ndim", 0) for axis in given)


def _without_tuples(coordinates: Sequence[Any], fits: Callable[[int, int], bool] | None) -> list[Any]:
    """Vectors of at most three numbers could be axes or points, so the rest of the call has to tell which."""
    as_axes = [_stacked(given) if is_axes(given) else given for given in coordinates]
    is_short = [
        is_axes(given) and axes.ndim == 2 and 1 <= axes.shape[0] <= 3 and tuple(axes.shape) != (1, 1)
        for given, axes in zip(coordinates, as_axes, strict=True)
    ]
    if not any(is_short):
        return as_axes
    as_rows = [axes.T if short else axes for axes, short in zip(as_axes, is_short, strict=True)]

    def is_possible(reading: list[Any]) -> bool:
        shapes = [np.shape(array) for array in reading if array is not None]
        dimensions = [shape[-1] if len(shape) > 1 else 1 for shape in shapes]
        return len(set(dimensions)) == 1 and (fits is None or not is_short[0] or fits(*shapes[0]))

    if not is_possible(as_rows):
        return as_axes
    if is_possible(as_axes):
        raise ValueError(
            "a tuple of vectors of at most three numbers could hold one axis in each, or one point in each: "
            "give np.stack(axes, -1) or np.stack(points), of shape (M, d)"
        )
    return as_rows


def _stacked(axes: tuple[Any, ...]) -> Any:
    kind, arrays = gather(coordinates=axes)
    if any((axis.shape, axis.dtype) != (arrays[0].shape, arrays[0].dtype) for axis in arrays):
        found = ", ".join(f"{axis.dtype} of shape {tuple(axis.shape)}" for axis in arrays)
        raise ValueError(f"the axes of the coordinates are {found}: they need one type and one shape")
    with kind.on_device_of(arrays[0]) if any(map(kind.is_abstract, arrays)) else kind.working_on(arrays[0]):
        return kind.xp.stack(arrays, -1)


def _from_gpu_protocols(array: Any) -> Any:
    """CuPy's view of an array on a GPU that belongs to no framework. Anything else is returned as it is."""
    if array is None or isinstance(array, np.ndarray):
        return array
    has_dlpack = hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA
    if not (has_dlpack or hasattr(array, "__cuda_array_interface__")):
        return array
    import cupy

    return cupy.from_dlpack(array) if has_dlpack else cupy.asarray(array)
