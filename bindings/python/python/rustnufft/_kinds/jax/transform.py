"""The primitive for the three types, which lowers to XLA's foreign function interface."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rustnufft import _cufft, _native
from rustnufft._kinds import Array, kind_of
from rustnufft._kinds.jax import sharding
from rustnufft._settings import Settings
from rustnufft._transform import Derivatives, Transform

_TARGET = "rustnufft"
_primitive = Primitive("nufft")


def bind(*operands: Array, transform: Transform) -> Array:
    """The operands are the data, the points and for type 3 the targets."""
    if not sharding.may_be_split(*operands):
        return _primitive.bind(*operands, transform=transform)
    operands = tuple(sharding.varying_alike(operands))
    shared = _batch_axes(operands, transform)
    split = sharding.split_of(jax.typeof(operands[0]).sharding, len(shared[0]))
    pairs = zip(operands, shared, strict=True)
    operands = tuple(sharding.split_only(one, [split[axis] for axis in axes]) for one, axes in pairs)
    return _primitive.bind(*operands, transform=transform)


def in_native_precision(settings: Settings, call: Callable[[Array], Array], data: Array) -> Array:
    """For a lowering, whose arithmetic nothing else sees."""
    if not settings.widened:
        return call(data)
    with jax.enable_x64(True):
        result = call(data.astype(np.result_type(data.dtype, np.float64)))
        return result.astype(sharding.result_dtype(data.dtype, not jnp.iscomplexobj(result)))


def _batch_axes(operands: Sequence[Any], transform: Transform) -> list[range]:
    """The axes of the data's batch that each operand starts with. Stacked points have its last ones."""
    batch = operands[0].ndim - transform.input_axes
    return [range(batch), *(range(batch - (coordinates.ndim - 2), batch) for coordinates in operands[1:])]


@functools.partial(jax.jit, static_argnames="transform")
def _compiled(*operands: Array, transform: Transform) -> Array:
    return _primitive.bind(*operands, transform=transform)


def _eagerly(*operands: Array, transform: Transform) -> Array:
    with jax.disable_jit(False):
        return _compiled(*operands, transform=transform)


def _lower(ctx: Any, *values: Any, transform: Transform) -> Any:
    settings = transform.settings._replace(gpu=None).native()._asdict() | {"adjoint": transform.adjoint}
    attributes = {name: np.array(value, np.float64, ndmin=1) for name, value in settings.items() if value is not None}

    def call(data: Array, *coordinates: Array) -> Array:
        def native(data: Array) -> Array:
            dtype = sharding.result_dtype(data.dtype, transform.real)
            result = jax.ShapeDtypeStruct(transform.output_shape(data, *coordinates), dtype)
            return jax.ffi.ffi_call(_TARGET, result)(data, *coordinates, **attributes)

        return in_native_precision(transform.settings, native, data)

    shared = _batch_axes(ctx.avals_in, transform)
    if shared[0] and sharding.is_partitioned(ctx):
        ranks = [abstract.ndim for abstract in (*ctx.avals_in, *ctx.avals_out)]
        call = sharding.over_the_batch(call, ranks, [*shared, shared[0]])
    return mlir.lower_fun(call, multiple_results=False)(ctx, *values)


def _lower_for_gpu(ctx: Any, *values: Any, transform: Transform) -> Any:
    # Code for a GPU can be exported where there is none.
    with contextlib.suppress(_native.GpuError):
        _cufft.load()
    return _lower(ctx, *values, transform=transform)


def _abstract(data: Any, *coordinates: Any, transform: Transform) -> Any:
    shape = transform.output_shape(data, *coordinates)
    return sharding.result_type(data, data.ndim - transform.input_axes, shape, transform.real)


def _jvp(operands: Sequence[Array], tangents: Sequence[Array], *, transform: Transform) -> tuple[Array, Array]:
    data, points, targets = (*map(jnp.asarray, operands), None)[:3]
    given = [None if isinstance(tangent, ad.Zero) else jnp.asarray(tangent) for tangent in tangents]
    derivatives = Derivatives(kind_of(data), transform, data, points, targets)
    return derivatives.apply(data), derivatives.tangent(*(*given, None)[:3])


def _transpose(cotangent: Array, data: Any, *coordinates: Array, transform: Transform) -> list[Array | None]:
    # The transpose is the adjoint between two conjugations, which lets it share the plan.
    conjugate = jnp.conj(ad.instantiate_zeros(cotangent))
    of_data = jnp.conj(bind(conjugate, *coordinates, transform=transform.reversed(data.aval.dtype.kind != "c")))
    return [of_data, *[None] * len(coordinates)]


def _batch(operands: Sequence[Array], mapped: Sequence[int | None], *, transform: Transform) -> tuple[Array, int]:
    size = next(operand.shape[axis] for operand, axis in zip(operands, mapped, strict=True) if axis is not None)

    def in_front(index: int) -> Array:
        operand, axis = operands[index], mapped[index]
        return jnp.broadcast_to(operand, (size, *operand.shape)) if axis is None else jnp.moveaxis(operand, axis, 0)

    if all(axis is None for axis in mapped[1:]):
        return bind(in_front(0), *operands[1:], transform=transform), 0
    data, points = in_front(0), in_front(1)
    if len(operands) == 2:
        axis = transform.set_axis(data.ndim - 1, points.ndim - 1)
        return bind(jnp.moveaxis(data, 0, axis), points, transform=transform), axis
    # Type 3 has no stacked form.
    return jax.lax.map(lambda one: bind(*one, transform=transform), (data, points, in_front(2))), 0


jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(gpu=False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(gpu=True), platform="CUDA")
sharding.allow_partitioning(_primitive)
_primitive.def_impl(_eagerly)
_primitive.def_abstract_eval(_abstract)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
mlir.register_lowering(_primitive, _lower, platform="cpu")
mlir.register_lowering(_primitive, _lower_for_gpu, platform="cuda")
