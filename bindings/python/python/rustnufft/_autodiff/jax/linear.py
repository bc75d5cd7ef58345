"""The primitive of a linear call. A kept operator lowers to a callback on XLA's buffers and stream."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rustnufft._autodiff.derivatives import Derivatives, mapped
from rustnufft._autodiff.jax import calls, sharding
from rustnufft._autodiff.jax.points import TANGENT
from rustnufft._kinds import NUMPY, Array
from rustnufft._kinds.jax import KIND
from rustnufft._transform import Kept, Transform

# Its operands are the data, and those of the points, the targets and the mask that the parameter `given` marks.
_primitive = Primitive("nufft")
# The library's gradient cannot take chunks, and its workspace lies in what little of a GPU JAX's pool leaves free.
_MOST_VALUES_FOR_GRADIENT = 1 << 24


def apply(call: Transform | Kept, data: Array, *geometry: Array | None) -> Array:
    given = tuple(array is not None for array in (data, *geometry))
    operands = [array for array in (data, *geometry) if array is not None]
    return _primitive.bind(*sharding.split_alike(operands, _batch_axes(operands, call)), call=call, given=given)


def _spread(given: Sequence[bool], operands: Sequence[Any]) -> list[Any]:
    """With `None` in the places of those that are not given."""
    rest = iter(operands)
    return [next(rest) if is_given else None for is_given in given]


def _batch_axes(operands: Sequence[Any], call: Any) -> list[range]:
    """The axes of the data's batch that each operand starts with. Stacked points and their mask have its last ones."""
    batch = call.batch_rank(operands[0])
    return [range(batch), *(range(batch - (operands[1].ndim - 2), batch) for _ in operands[1:])]


def _eagerly(data: Array, *geometry: Array, call: Any, given: Sequence[bool]) -> Array:
    if isinstance(call, Kept) and len((data := jnp.asarray(data)).devices()) == 1:
        return call.run(KIND, data)
    return _compiled(data, *geometry, call=call, given=given)


def _lower(ctx: Any, *values: Any, call: Any, given: Sequence[bool], on_gpu: bool) -> Any:
    module, batches = ctx.module_context, _batch_axes(ctx.avals_in, call)
    is_exported = module.lowering_parameters.for_export

    def result(data: Array, *geometry: Array) -> Any:
        shape = call.output_shape(*_spread(given, [data, *geometry]))
        return jax.ShapeDtypeStruct(shape, sharding.result_dtype(data.dtype, call.real))

    def cached(data: Array, *geometry: Array) -> Array:
        constants = {name: getattr(call, name) for name in ("lengths", "target_lengths", "serial")}
        constants["adjoint"] = call.to_points
        return calls.handler(call.settings, result(data, *geometry), data, *geometry, **constants)

    def callback(context: Any, output: Any, input: Any) -> None:
        stream = (context.stream, None) if on_gpu else None
        call.state.apply(call.to_points, input.__dlpack__(), stream, output.__dlpack__())

    def elsewhere(data: Array) -> Array:
        """The kept operator is not on the devices that XLA runs on."""
        if call.state.model.has_functions:
            return call.state.constants(is_exported).apply(data, call.to_points, call.real)
        return jax.pure_callback(lambda data: call.run(NUMPY, np.asarray(data)), result(data), data)

    if isinstance(call, Transform):
        function = sharding.over_the_batch(
            ctx, calls.in_native_precision(call.settings, cached), [*batches, batches[0]]
        )
    elif getattr(module.axis_context, "num_devices", None) != 1 or is_exported or on_gpu != call.state.is_on_gpu:
        function = elsewhere
    else:
        function = calls.in_native_precision(
            call.state.settings, lambda data: buffer_callback(callback, result(data))(data)
        )
    return mlir.lower_fun(function, multiple_results=False)(ctx, *values)


def _abstract(*operands: Any, call: Any, given: Sequence[bool]) -> Any:
    shape = call.output_shape(*_spread(given, operands))
    return sharding.result_type(operands[0], range(call.batch_rank(operands[0])), shape, call.real)


def _jvp(operands: Sequence[Array], tangents: Sequence[Array], *, call: Any, given: Sequence[bool]) -> Any:
    data, points, targets, mask = _spread(given, [jnp.asarray(operand) for operand in operands])
    changes = _spread(given, [None if isinstance(one, ad.Zero) else jnp.asarray(one) for one in tangents])
    result = apply(call, data, points, targets, mask)
    if points is None:
        return result, apply(call, changes[0], None, None, None)
    values = result if call.to_points else data
    fits_native_gradient = call.has_native_gradient and values.size <= _MOST_VALUES_FOR_GRADIENT
    if changes[1] is None or not fits_native_gradient or sharding.may_be_split(*operands, changes[1]):
        return result, Derivatives(KIND, apply, call, data, (points, targets, mask)).tangent(*changes[:3])
    tangent = TANGENT.bind(changes[1], *operands, call=call, apply=apply)
    return result, tangent if changes[0] is None else tangent + apply(call, changes[0], points, None, mask)


def _transpose(cotangent: Array, data: Any, *geometry: Array, call: Any, given: Sequence[bool]) -> list[Array | None]:
    # The transpose is the adjoint between two conjugations, which lets it share the plan.
    operands = _spread(given, [jnp.conj(ad.instantiate_zeros(cotangent)), *geometry])
    return [jnp.conj(apply(call.reversed(data.aval.dtype.kind != "c"), *operands)), *[None] * len(geometry)]


def _batch(operands: Sequence[Array], axes: Sequence[int | None], *, call: Any, given: Sequence[bool]) -> Any:
    return mapped(KIND, apply, call, _spread(given, operands), _spread(given, axes), calls.in_turn)


_compiled = calls.register(_primitive, _lower, ["call", "given"])
_primitive.def_impl(_eagerly)
_primitive.def_abstract_eval(_abstract)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
