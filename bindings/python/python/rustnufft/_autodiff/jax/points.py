"""The derivative of type 1 or 2 in its points, as two primitives that are each other's transposes.

JAX finds a gradient by transposing a tangent, which takes a transform for each axis. The library's gradient may take
only one. To every other transformation, each primitive is the plain function that it stands for.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rustnufft._autodiff.derivatives import Derivatives
from rustnufft._autodiff.jax import calls
from rustnufft._kinds import Array
from rustnufft._kinds.jax import KIND


def _tangent(change: Array, data: Array, points: Array, mask: Array = None, *, call: Any, apply: Any) -> Array:
    return Derivatives(KIND, apply, call, data, (points, None, mask)).tangent(None, change, None)


def _gradient(cotangent: Array, data: Array, points: Array, *mask: Array, **parameters: Any) -> Array:
    return jax.linear_transpose(lambda x: _tangent(x, data, points, *mask, **parameters), points)(cotangent)[0]


def _native_gradient(cotangent: Array, data: Array, points: Array, *mask: Array, call: Any, apply: Any) -> Array:
    def run(modes: Array, values: Array, points: Array, *mask: Array) -> Array:
        result = jax.ShapeDtypeStruct(points.shape, KIND.real_type(call.settings.computes_in_double))
        constants = {"lengths": call.lengths, "serial": call.serial, "adjoint": True, "point_gradient": True}
        return calls.handler(call.settings, result, modes, points, *mask, values, **constants)

    # JAX's cotangents are the conjugates of the library's.
    given = (data, jnp.conj(cotangent)) if call.to_points else (jnp.conj(cotangent), data)
    return calls.in_native_precision(call.settings, run)(*given, points, *mask).astype(points.dtype)


def _standing_for(name: str, plain: Callable[..., Array], on_one_device: Callable[..., Array]) -> Primitive:
    def lower(ctx: Any, *values: Any, on_gpu: bool, **parameters: Any) -> Any:
        function = on_one_device if getattr(ctx.module_context.axis_context, "num_devices", None) == 1 else plain
        return mlir.lower_fun(partial(function, **parameters), multiple_results=False)(ctx, *values)

    def jvp(operands: Sequence[Array], tangents: Sequence[Array], **parameters: Any) -> Any:
        changes = [ad.instantiate_zeros(tangent) for tangent in tangents[:3]]
        return jax.jvp(lambda *first: plain(*first, *operands[3:], **parameters), list(operands[:3]), changes)

    primitive = Primitive(name)
    calls.register(primitive, lower, ["call", "apply"])
    primitive.def_abstract_eval(lambda *operands, **own: jax.make_jaxpr(partial(plain, **own))(*operands).out_avals[0])
    ad.primitive_jvps[primitive] = jvp
    batching.primitive_batchers[primitive] = lambda operands, axes, **own: (
        jax.vmap(partial(plain, **own), tuple(axes))(*operands),
        0,
    )
    return primitive


def _transposed(other: Primitive, cotangent: Array, _: Any, *rest: Array, **parameters: Any) -> list[Array | None]:
    return [other.bind(ad.instantiate_zeros(cotangent), *rest, **parameters), *[None] * len(rest)]


# The operands are the change of the points or the result's cotangent, then the data, the points, and any mask.
TANGENT = _standing_for("nufft_point_tangent", _tangent, _tangent)
_GRADIENT = _standing_for("nufft_point_gradient", _gradient, _native_gradient)
ad.primitive_transposes[TANGENT] = partial(_transposed, _GRADIENT)
ad.primitive_transposes[_GRADIENT] = partial(_transposed, TANGENT)
