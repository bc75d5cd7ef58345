"""JAX's arrays, and one primitive that lowers to XLA's foreign function interface."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rustnufft import _cufft, _native
from rustnufft._kinds.base import Array, Kind
from rustnufft._kinds.numpy import KIND as NUMPY
from rustnufft._settings import Shape
from rustnufft._transform import Derivatives, Transform

_TARGET = "rustnufft"
_primitive = Primitive("nufft")


class Jax(Kind):
    name = "JAX"
    places_work = True
    real = NUMPY.real
    complex = NUMPY.complex

    def adopt(self, array: object, like: Array | None) -> Array:
        if isinstance(array, np.ndarray):
            array = NUMPY.adopt(array, None)
        if like is None or self.is_traced(like) or len(like.devices()) != 1 or not like.committed:
            return jnp.asarray(array)
        return jnp.asarray(array, device=self._device(like))

    def adopt_coordinates(self, array: object, like: Array | None) -> Array:
        if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(array)):
            given = NUMPY.adopt(array, None)
            held = given.astype(jax.dtypes.canonicalize_dtype(given.dtype))
            held = held if self.is_complex(held) else held.astype(self.real[self.is_double(held)])
            if not np.array_equal(held, given, equal_nan=True):
                raise TypeError(
                    f"JAX would round coordinates of {given.dtype} to single precision, which can cost far more "
                    "than the tolerance: set jax_enable_x64, or convert them to float32 yourself"
                )
        return self.adopt(array, like)

    def gpu(self, array: Array) -> int | None:
        device = self._device(array)
        return None if device.platform == "cpu" else int(device.local_hardware_id)

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.astype(self._checked(dtype))

    def copy(self, array: Array) -> Array:
        return jnp.array(array, copy=True).block_until_ready()

    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array:
        return jnp.zeros(shape, self._checked(dtype), device=self._device(like))

    def arange(self, length: int, like: Array) -> Array:
        return jnp.arange(length)

    def capsule(self, array: Array) -> object:
        self._device(array)
        return array.block_until_ready().__dlpack__()

    def is_double(self, array: Array) -> bool:
        if jnp.issubdtype(array.dtype, jnp.inexact):
            return array.dtype in (np.float64, np.complex128)
        return bool(jax.dtypes.canonicalize_dtype(np.float64) == np.float64)

    def is_traced(self, array: Array) -> bool:
        return isinstance(array, jax.core.Tracer)

    def transform(self, transform: Transform, data: Array, points: Array, targets: Array | None) -> Array:
        operands = [data, points] if targets is None else [data, points, targets]
        return _primitive.bind(*_varying_alike(operands), transform=transform)

    def _device(self, array: Array) -> Any:
        if self.is_traced(array) or len(array.devices()) != 1:
            raise TypeError("plans and solvers take JAX arrays on one device, outside jit: use type1, type2 and type3")
        return next(iter(array.devices()))

    def _checked(self, dtype: Any) -> Any:
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"JAX would round {dtype} to single precision: set jax_enable_x64, or plan in single")
        return dtype


KIND = Jax()


def _varying_alike(operands: list[Array]) -> list[Array]:
    """Under `shard_map`, the gradient of an operand that the devices share is then summed over them."""

    def axes(operand: Array) -> frozenset[Any]:
        abstract = jax.typeof(operand)
        manual = getattr(abstract, "manual_axis_type", None)
        return frozenset(getattr(abstract, "vma", ()) if manual is None else manual.varying)

    varying = frozenset().union(*map(axes, operands))
    return [jax.lax.pcast(one, tuple(rest), to="varying") if (rest := varying - axes(one)) else one for one in operands]


@functools.partial(jax.jit, static_argnames="transform")
def _compiled(*operands: Array, transform: Transform) -> Array:
    return _primitive.bind(*operands, transform=transform)


def _eagerly(*operands: Array, transform: Transform) -> Array:
    with jax.disable_jit(False):
        return _compiled(*operands, transform=transform)


def _call(*operands: Array, transform: Transform) -> Array:
    settings = transform.settings._asdict() | {"adjoint": transform.adjoint}
    attributes = {name: np.array(value, np.float64, ndmin=1) for name, value in settings.items() if value is not None}
    result = jax.ShapeDtypeStruct(transform.output_shape(*operands), operands[0].dtype)
    return jax.ffi.ffi_call(_TARGET, result)(*operands, **attributes)


def _call_on_gpu(*operands: Array, transform: Transform) -> Array:
    # Code for a GPU can be exported where there is none.
    with contextlib.suppress(_native.GpuError):
        _cufft.load()
    return _call(*operands, transform=transform)


def _abstract(*operands: Any, transform: Transform) -> Any:
    data, shape = operands[0], transform.output_shape(*operands)
    whole = data.sharding.update(spec=jax.sharding.PartitionSpec(*[None] * len(shape)))
    return data.update(shape=shape, weak_type=False, sharding=whole)


def _jvp(operands: Sequence[Array], tangents: Sequence[Array], *, transform: Transform) -> tuple[Array, Array]:
    data, points, targets = (*operands, None)[:3]
    given = [None if isinstance(tangent, ad.Zero) else tangent for tangent in tangents]
    derivatives = Derivatives(KIND, transform, data, points, targets)
    return derivatives.apply(data), derivatives.tangent(*(*given, None)[:3])


def _transpose(cotangent: Array, _: Any, *coordinates: Array, transform: Transform) -> list[Array | None]:
    # The transpose is the adjoint between two conjugations, which lets it share the plan.
    conjugate = jnp.conj(ad.instantiate_zeros(cotangent))
    of_data = jnp.conj(_primitive.bind(conjugate, *coordinates, transform=transform.reversed()))
    return [of_data, *[None] * len(coordinates)]


def _batch(operands: Sequence[Array], mapped: Sequence[int | None], *, transform: Transform) -> tuple[Array, int]:
    bind = functools.partial(_primitive.bind, transform=transform)
    size = next(operand.shape[axis] for operand, axis in zip(operands, mapped, strict=True) if axis is not None)

    def in_front(index: int) -> Array:
        operand, axis = operands[index], mapped[index]
        return jnp.broadcast_to(operand, (size, *operand.shape)) if axis is None else jnp.moveaxis(operand, axis, 0)

    if all(axis is None for axis in mapped[1:]):
        return bind(in_front(0), *operands[1:]), 0
    data, points = in_front(0), in_front(1)
    if len(operands) == 2:
        axis = transform.set_axis(data.ndim - 1, points.ndim - 1)
        return bind(jnp.moveaxis(data, 0, axis), points), axis
    # Type 3 has no stacked form.
    return jax.lax.map(lambda one: bind(*one), (data, points, in_front(2))), 0


jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(gpu=False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(gpu=True), platform="CUDA")
_primitive.def_impl(_eagerly)
_primitive.def_abstract_eval(_abstract)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
mlir.register_lowering(_primitive, mlir.lower_fun(_call, multiple_results=False), platform="cpu")
mlir.register_lowering(_primitive, mlir.lower_fun(_call_on_gpu, multiple_results=False), platform="cuda")
