"""CuPy's arrays. Each step is taken on the array's device, which need not be the current one."""

from typing import Any

import cupy

from rustnufft import _native
from rustnufft._kinds.base import Array, Kind, Stream
from rustnufft._kinds.numpy import KIND as NUMPY
from rustnufft._settings import Shape
from rustnufft._versions import require_release

require_release("CuPy", cupy.__version__)

_NO_SYNCHRONISATION = -1


class CuPy(Kind):
    name = "CuPy"
    xp = cupy
    # A GPU copies so many in less time than the host would wait for their digest.
    most_bytes_copied = 1 << 24
    real = NUMPY.real
    complex = NUMPY.complex

    def adopt(self, array: object, like: Array | None) -> Array:
        with cupy.cuda.Device() if like is None else like.device:
            return cupy.asarray(NUMPY.adopt(array, None))

    def gpu(self, array: Array) -> int:
        return int(array.data.device_id)

    def to_numpy(self, array: Array) -> Array:
        return array.get()

    def cast(self, array: Array, dtype: Any) -> Array:
        if array.dtype == dtype:
            return array
        with array.device:
            return array.astype(dtype, order="C")

    def copy(self, array: Array) -> Array:
        with array.device:
            return array.copy(order="C")

    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array:
        if _is_on_current_device(like):
            return cupy.empty(shape, dtype)
        with like.device:
            return cupy.empty(shape, dtype)

    def assign(self, out: Array, array: Array) -> None:
        with out.device:
            out[...] = array

    def is_writable(self, array: Array) -> bool:
        return bool(array.flags.c_contiguous)

    def on_device_of(self, array: Array) -> Any:
        return array.device

    def capsule(self, array: Array) -> object:
        if array.flags.c_contiguous and _is_on_current_device(array):
            return array.__dlpack__(stream=_NO_SYNCHRONISATION)
        with array.device:
            return (array if array.flags.c_contiguous else self.copy(array)).__dlpack__(stream=_NO_SYNCHRONISATION)

    def stream(self, array: Array) -> Stream:
        stream = cupy.cuda.get_current_stream(array.data.device_id)
        return stream.ptr, stream


def _is_on_current_device(array: Array) -> bool:
    """Entering a device takes a good part of a small transform's time."""
    return bool(array.data.device_id == cupy.cuda.runtime.getDevice())


KIND = CuPy()
_native.add_pool(cupy.get_default_memory_pool().free_all_blocks)
