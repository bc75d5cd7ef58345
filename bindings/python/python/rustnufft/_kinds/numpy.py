"""NumPy's arrays."""

from typing import Any

import numpy as np

from rustnufft._kinds.base import Array, Kind
from rustnufft._settings import Shape

_EXPORTS_READ_ONLY = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class NumPy(Kind):
    name = "NumPy"
    real = (np.dtype(np.float32), np.dtype(np.float64))
    complex = (np.dtype(np.complex64), np.dtype(np.complex128))

    def adopt(self, array: object, like: Array | None) -> Array:
        if type(array) is np.ndarray:
            return array
        if np.ma.is_masked(array):
            raise TypeError("a masked array cannot be transformed: fill it, or drop the masked samples")
        return np.asarray(array)

    def gpu(self, array: Array) -> None:
        return None

    def cast(self, array: Array, dtype: Any) -> Array:
        return array if array.dtype == dtype else array.astype(dtype, order="C")

    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array:
        return np.empty(shape, dtype)

    def capsule(self, array: Array) -> object:
        flags = array.flags
        if not (flags.c_contiguous and flags.aligned and (flags.writeable or _EXPORTS_READ_ONLY)):
            return array.copy(order="C").__dlpack__()
        return array.__dlpack__() if flags.writeable else array.__dlpack__(max_version=(1, 0))


KIND = NumPy()
