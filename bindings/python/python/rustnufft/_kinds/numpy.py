"""NumPy's arrays, and whatever NumPy can convert."""

import importlib
import math
from typing import Any

import numpy as np

from rustnufft import _native
from rustnufft._kinds.base import Array, Kind
from rustnufft._settings import Shape
from rustnufft._versions import require_release

require_release("NumPy", np.__version__)

_EXPORTS_READ_ONLY = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
_CORE = "_core" if np.lib.NumpyVersion(np.__version__).major >= 2 else "core"
_FUNCTIONS = importlib.import_module(f"numpy.{_CORE}._multiarray_umath")._ARRAY_API
# The system's allocator reuses the memory of fewer elements by itself.
_LEAST_RECYCLED = 1 << 14
_PURE_NUMBERS = ("", "dimensionless", "rad", "radian")


class NumPy(Kind):
    name = "NumPy"
    xp = np
    most_bytes_copied = 1 << 18
    real = (np.dtype(np.float32), np.dtype(np.float64))
    complex = (np.dtype(np.complex64), np.dtype(np.complex128))

    def adopt(self, array: Any, like: Array | None) -> Array:
        if type(array) is np.ndarray:
            return array
        _require_bare_numbers(array)
        if hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
            return np.from_dlpack(array)
        converted = np.asarray(array)
        # NumPy rounds the large integers of a list that also holds a float.
        if isinstance(array, list | tuple) and converted.dtype == np.float64 and (abs(converted) >= 2**53).any():
            exact = np.array(array, np.longdouble)
            return converted if np.array_equal(exact, converted, equal_nan=True) else exact
        return converted

    def gpu(self, array: Array) -> None:
        return None

    def cast(self, array: Array, dtype: Any) -> Array:
        return array if array.dtype == dtype else array.astype(dtype, order="C")

    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array:
        if math.prod(shape) < _LEAST_RECYCLED:
            return np.empty(shape, dtype)
        return _native.recycled(_FUNCTIONS, np.empty, shape, dtype)

    def require_mutable(self, out: object) -> None:
        super().require_mutable(out)
        if type(out) is not np.ndarray:
            _require_bare_numbers(out)

    def output_capsule(self, array: Array) -> object:
        return array.__dlpack__()

    def capsule(self, array: Array) -> object:
        flags = array.flags
        if not (flags.c_contiguous and flags.aligned and (flags.writeable or _EXPORTS_READ_ONLY)):
            return array.copy(order="C").__dlpack__()
        return array.__dlpack__() if flags.writeable else array.__dlpack__(max_version=(1, 0))


KIND = NumPy()


def _require_bare_numbers(array: object) -> None:
    """Converting would drop a mask or a unit, as NumPy, Astropy, Pint and unyt attach them."""
    if isinstance(array, list | tuple):
        if not all(issubclass(one, int | float | complex | np.generic) for one in set(map(type, array))):
            for element in array:
                _require_bare_numbers(element)
        return
    mask = getattr(array, "mask", None)
    if isinstance(mask, np.ndarray | np.bool_) and mask.any():
        raise TypeError("a masked array cannot be transformed: fill it, or drop the masked samples")
    for unit in (getattr(array, "unit", None), getattr(array, "units", None)):
        # A string is a label, such as a file's, with which no arithmetic is done.
        if unit is not None and not isinstance(unit, str) and str(unit) not in _PURE_NUMBERS:
            raise TypeError(
                f"an array has the unit {unit}, which a transform would drop: "
                "pass bare numbers, scaled so that a point times a frequency is in radians"
            )
