"""What the package needs from JAX."""

import contextlib
from typing import Any

import jax
import numpy as np

from rustnufft._kinds.base import Array, Kind
from rustnufft._kinds.numpy import KIND as NUMPY
from rustnufft._settings import Shape
from rustnufft._versions import require_release

require_release("JAX", jax.__version__)

jnp = jax.numpy


class Jax(Kind):
    name = "JAX"
    xp = jnp
    move_axis = staticmethod(jnp.moveaxis)
    places_work = True
    real = NUMPY.real
    complex = NUMPY.complex

    def adopt(self, array: object, like: Array | None) -> Array:
        if _is_foreign(array):
            given = NUMPY.adopt(array, None)
            # JAX would wrap large integers round, and turn small numbers into zeros.
            array = given if given.dtype == bool else NUMPY.narrowed("an array", given, self._nearest_type(given))
        return self._put(array, like)

    def adopt_coordinates(self, array: object, like: Array | None) -> Array:
        if _is_foreign(array):
            array = given = NUMPY.adopt(array, None)
            if (dtype := self._nearest_type(given)) != given.dtype and not NUMPY.is_complex(given):
                array = given.astype(dtype)
                if not np.array_equal(array.astype(given.dtype), given, equal_nan=True):
                    if dtype == np.float64 and NUMPY.is_integer(given):
                        return self._put(given, like)
                    raise TypeError(
                        f"JAX would round coordinates of {given.dtype} to {dtype}, which can cost far more than the "
                        f"tolerance: set jax_enable_x64, subtract an epoch, or convert them to {dtype} yourself"
                    )
        return self._put(array, like)

    def gpu(self, array: Array) -> int | None:
        device = self._device(array)
        return None if device.platform == "cpu" else int(device.local_hardware_id)

    def working_on(self, array: Array) -> Any:
        return contextlib.nullcontext() if self.is_abstract(array) else jax.ensure_compile_time_eval()

    def cast(self, array: Array, dtype: Any) -> Array:
        if array.dtype == dtype:
            return array
        with self.working_on(array), _allowing(dtype):
            return array.astype(dtype)

    def require_precision(self, double: bool) -> None:
        if double and not _has_x64():
            raise TypeError("JAX would round complex128 to single precision: set jax_enable_x64, or plan in single")

    def copy(self, array: Array) -> Array:
        with self.working_on(array), _allowing(array.dtype):
            return jnp.array(array, copy=True)

    def stored(self, array: Array) -> object:
        # JAX would round its own pickle of 64 bits, in a process without jax_enable_x64.
        if self.is_abstract(array):
            return array
        device = next(iter(array.devices()))
        return {"jax": np.asarray(array), "platform": device.platform, "id": device.id}

    def restored(self, stored: dict[str, Any]) -> Array:
        """It is on its old device if there is one, and stays NumPy's if JAX would round it."""
        array = stored["jax"]
        if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
            return array
        devices = jax.local_devices(backend="cpu" if stored["platform"] == "cpu" else None)
        device = next((device for device in devices if device.id == stored["id"]), devices[0])
        with jax.ensure_compile_time_eval():
            return jnp.asarray(array) if device == jax.local_devices()[0] else jax.device_put(array, device)

    def kept(self, array: Array) -> Array:
        # On the CPU it may share the memory of a NumPy array, and anywhere it may be donated.
        return array if self.is_abstract(array) else self.copy(array).block_until_ready()

    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array:
        with _allowing(dtype):
            return jnp.zeros(shape, dtype, device=self._device(like))

    def capsule(self, array: Array) -> object:
        self._device(array)
        return array.block_until_ready().__dlpack__()

    def is_double(self, array: Array) -> bool:
        return array.dtype in (np.float64, np.complex128) if jnp.issubdtype(array.dtype, jnp.inexact) else _has_x64()

    def require_mutable(self, out: object) -> None:
        raise TypeError("JAX's arrays cannot be written: leave out the argument out")

    def is_abstract(self, array: Array) -> bool:
        return isinstance(array, jax.core.Tracer)

    def is_recording(self) -> bool:
        return self.is_abstract(jnp.negative(0))

    def detached(self, array: Array) -> Array:
        return jax.lax.stop_gradient(array)

    def _nearest_type(self, array: Array) -> Any:
        return (self.complex if NUMPY.is_complex(array) else self.real)[NUMPY.is_double(array) and _has_x64()]

    def _put(self, array: object, like: Array | None) -> Array:
        with jax.ensure_compile_time_eval() if _is_foreign(array) else contextlib.nullcontext():
            if like is None or self.is_abstract(like) or len(like.devices()) != 1 or not like.committed:
                return jnp.asarray(array)
            return jnp.asarray(array, device=self._device(like))

    def _device(self, array: Array) -> Any:
        if self.is_abstract(array) or len(array.devices()) != 1:
            raise TypeError("this needs a JAX array that is on one device, and is not being traced")
        return next(iter(array.devices()))


KIND = Jax()


def _is_foreign(array: object) -> bool:
    return not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(array))


def _has_x64() -> bool:
    return bool(jax.dtypes.canonicalize_dtype(np.float64) == np.float64)


def _allowing(dtype: Any) -> Any:
    """The native half may compute in double precision for a result in single."""
    return contextlib.nullcontext() if jax.dtypes.canonicalize_dtype(dtype) == dtype else jax.enable_x64(True)
