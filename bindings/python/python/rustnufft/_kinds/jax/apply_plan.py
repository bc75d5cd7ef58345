"""The primitive for one direction of a native plan, which lowers to a callback on XLA's buffers and stream."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rustnufft._kinds import Array, kind_of
from rustnufft._kinds.jax import sharding
from rustnufft._kinds.jax.transform import in_native_precision
from rustnufft._prepared import Prepared

_primitive = Primitive("nufft_plan")


def bind(data: Array, *, prepared: Prepared, adjoint: bool, real: bool) -> Array:
    if sharding.may_be_split(data):
        split = sharding.split_of(jax.typeof(data).sharding, data.ndim - len(prepared.input_shapes[adjoint]))
        data = sharding.split_only(data, split)
    return _primitive.bind(data, prepared=prepared, adjoint=adjoint, real=real)


def _eagerly(data: Array, *, prepared: Prepared, adjoint: bool, real: bool) -> Array:
    data = data if isinstance(data, jax.Array) else jnp.asarray(data)
    if len(data.devices()) == 1:
        return prepared.run(kind_of(data), data, adjoint, None, real)
    return prepared.own_model().apply(data, adjoint, real)


def _lower(ctx: Any, value: Any, *, prepared: Prepared, adjoint: bool, real: bool, on_gpu: bool) -> Any:
    def callback(context: Any, output: Any, input: Any) -> None:
        prepared.apply((context.stream, None) if on_gpu else None, adjoint, input.__dlpack__(), output.__dlpack__())

    def native(data: Array) -> Array:
        result = jax.ShapeDtypeStruct(prepared.output_shape(data, adjoint), sharding.result_dtype(data.dtype, real))
        return buffer_callback(callback, result)(data)

    settings, module = prepared.model.settings, ctx.module_context
    on_one_device = getattr(module.axis_context, "num_devices", None) == 1
    if on_one_device and on_gpu == (settings.gpu is not None) and not module.lowering_parameters.for_export:
        call = functools.partial(in_native_precision, settings, native)
    else:
        # The native plan is on one device of this process. The functions run wherever XLA puts them.
        call = functools.partial(prepared.own_model().apply, adjoint=adjoint, real=real)
    return mlir.lower_fun(call, multiple_results=False)(ctx, value)


def _abstract(data: Any, *, prepared: Prepared, adjoint: bool, real: bool) -> Any:
    batch_axes = data.ndim - len(prepared.input_shapes[adjoint])
    return sharding.result_type(data, batch_axes, prepared.output_shape(data, adjoint), real)


def _transpose(cotangent: Array, data: Any, *, prepared: Prepared, adjoint: bool, real: bool) -> list[Array]:
    conjugate = jnp.conj(ad.instantiate_zeros(cotangent))
    return [jnp.conj(bind(conjugate, prepared=prepared, adjoint=not adjoint, real=data.aval.dtype.kind != "c"))]


def _batch(operands: Sequence[Array], mapped: Sequence[int], **parameters: Any) -> tuple[Array, int]:
    return bind(jnp.moveaxis(operands[0], mapped[0], 0), **parameters), 0


sharding.allow_partitioning(_primitive)
_primitive.def_impl(_eagerly)
_primitive.def_abstract_eval(_abstract)
ad.deflinear2(_primitive, _transpose)
batching.primitive_batchers[_primitive] = _batch
mlir.register_lowering(_primitive, functools.partial(_lower, on_gpu=False), platform="cpu")
mlir.register_lowering(_primitive, functools.partial(_lower, on_gpu=True), platform="cuda")
