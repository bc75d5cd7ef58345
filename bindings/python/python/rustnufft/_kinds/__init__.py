"""Finds the framework of an array. One is imported only after the caller has imported it."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from rustnufft._eager import is_compiling, is_imported
from rustnufft._kinds.base import Array, Kind
from rustnufft._kinds.numpy import KIND as NUMPY

__all__ = ["NUMPY", "Array", "Kind", "gather", "kind_of", "own"]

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
    *data: Any, coordinates: Sequence[Any] = (), move: bool = False, default: Kind = NUMPY
) -> tuple[Kind, list[Any]]:
    """Brings NumPy arrays and lists to the framework and the device of the others. `None` stays.

    With `move`, a framework's arrays follow its first one too, where the framework has that custom.
    """
    arrays = [*data, *coordinates]
    kind, like, has_numpy, has_others = default, None, False, False
    for index, array in enumerate(arrays):
        if array is None:
            continue
        if (its_kind := kind_of(array)) is NUMPY and type(array) is not np.ndarray:
            is_axes = index >= len(data) and type(array) is tuple
            arrays[index] = array = _from_axes(array) if is_axes else _from_gpu_protocols(array)
            its_kind, has_others = kind_of(array), True
        if its_kind is NUMPY:
            has_numpy = True
        elif like is None:
            kind, like = its_kind, array
        elif its_kind is not kind:
            raise TypeError(f"one array is {kind.name}'s and another {its_kind.name}'s: convert one of them")
        elif move and kind.moves_models:
            arrays[index] = kind.moved(array, like)
        elif not kind.places_work and array.device != like.device:
            raise ValueError(f"one array is on {kind.place(like)} and another on {kind.place(array)}: move one of them")
    if has_others or (has_numpy and kind is not NUMPY):
        for index, array in enumerate(arrays):
            if array is not None and kind_of(array) is NUMPY:
                arrays[index] = (kind.adopt if index < len(data) else kind.adopt_coordinates)(array, like)
    return kind, arrays


def _from_axes(axes: tuple[Any, ...]) -> Any:
    """A tuple of one array for each coordinate becomes one array. Any other is left to NumPy, as rows."""
    if not 1 <= len(axes) <= 3 or not all(getattr(axis, "ndim", 0) for axis in axes):
        return axes
    if all(axis.ndim == 1 and 1 <= axis.shape[0] <= 3 for axis in axes):
        message = "a tuple of arrays of at most three numbers is read as one point in each: stack them to shape (M, d)"
        warnings.warn(message, stacklevel=2)
        return axes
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
