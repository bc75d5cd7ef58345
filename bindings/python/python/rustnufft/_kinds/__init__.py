"""Finds the framework of an array. One is imported only after the caller has imported it."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from rustnufft._kinds.base import Array, Kind
from rustnufft._kinds.numpy import KIND as NUMPY

__all__ = ["NUMPY", "Array", "Kind", "gather", "kind_of", "own"]

_DLPACK_CUDA = (2, 13)


def kind_of(array: object) -> Kind:
    """Whatever belongs to no framework is left to NumPy."""
    if array is None or type(array) is np.ndarray:
        return NUMPY
    # `torch.compile` can trace an import statement, but not `importlib`.
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        from rustnufft._kinds.torch import KIND as PYTORCH

        return PYTORCH
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        from rustnufft._kinds.cupy import KIND as CUPY

        return CUPY
    if isinstance(array, getattr(sys.modules.get("jax"), "Array", ())):
        from rustnufft._kinds.jax import KIND as JAX

        return JAX
    return NUMPY


def own(array: object) -> tuple[Kind, Array]:
    """For an array that need not agree with any other."""
    if (kind := kind_of(array)) is not NUMPY:
        return kind, array
    array = _from_gpu_protocols(array)
    return (kind := kind_of(array)), NUMPY.adopt(array, None) if kind is NUMPY else array


def gather(
    *data: Any, coordinates: Sequence[Any] = (), move: bool = False, default: Kind = NUMPY
) -> tuple[Kind, list[Any]]:
    """Brings NumPy arrays and lists to the framework and the device of the others. `None` stays.

    With `move`, a framework's arrays follow its first one too, where the framework has that custom.
    """
    arrays = [*data, *(_from_axes(one) if type(one) is tuple else one for one in coordinates)]
    kinds = [kind_of(array) for array in arrays]
    kind, like = default, None
    for index in reversed(range(len(arrays))):
        if kinds[index] is NUMPY and (on_gpu := _from_gpu_protocols(arrays[index])) is not arrays[index]:
            arrays[index], kinds[index] = on_gpu, kind_of(on_gpu)
        if kinds[index] is not NUMPY:
            kind, like = kinds[index], arrays[index]
    gathered = []
    for index, (its_kind, array) in enumerate(zip(kinds, arrays, strict=True)):
        if its_kind is NUMPY:
            adopt = kind.adopt if index < len(data) else kind.adopt_coordinates
            gathered.append(None if array is None else adopt(array, like))
        elif its_kind is not kind:
            raise TypeError(f"one array is {kind.name}'s and another {its_kind.name}'s: convert one of them")
        elif move and kind.moves_models:
            gathered.append(kind.moved(array, like))
        elif not kind.places_work and kind.place(array) != kind.place(like):
            raise ValueError(f"one array is on {kind.place(like)} and another on {kind.place(array)}: move one of them")
        else:
            gathered.append(array)
    return kind, gathered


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
