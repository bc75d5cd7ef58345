"""The primitives for any task of the native solver, and for the tangent of a solve that may be truncated."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rustnufft._autodiff import equations
from rustnufft._autodiff.jax import calls, sharding
from rustnufft._info import Report
from rustnufft._kinds import Array
from rustnufft._kinds.jax import KIND
from rustnufft._system import DERIVATIVE, REVERSE, Operands, System

_CONSTANTS = ("task", "of_values", "lengths", "max_iterations", "residual")

# Its operands are those of the `Operands` that the parameter `given` names.
_solve = Primitive("nufft_inverse")
_solve.multiple_results = True
# Its operands are those, then the modes and their flags, and then the tangents that the parameter `names` names.
_tangent = Primitive("nufft_inverse_tangent")


def apply(system: System, operands: Operands) -> Any:
    given = tuple(name for name, array in operands._asdict().items() if array is not None)
    arrays = sharding.split_alike([getattr(operands, name) for name in given], _batches(system, operands, given)[:-2])
    return _solve.bind(*arrays, system=system, given=given)


def _pullback(function: Callable[..., Array], arguments: Sequence[Array], gradient: Array) -> list[Array]:
    """JAX's cotangents are the conjugates of gradients."""
    return [jnp.conj(one) for one in jax.vjp(function, *arguments)[1](jnp.conj(gradient))]


_JAX = equations.Framework(KIND, apply, _pullback, calls.in_turn)


def _named(given: Sequence[str], arrays: Sequence[Any]) -> Operands:
    named: dict[str, Any] = dict.fromkeys(Operands._fields) | dict(zip(given, arrays, strict=False))
    return Operands(**named)


def _batches(system: System, operands: Operands, given: Sequence[str]) -> list[sharding.Batch]:
    """Those of the given operands, of the result and of the status. Maps have the axes of the items."""
    outer = len(system.batch(operands))
    whole = range(outer + len(system.model(operands).map_axes[:-1]))
    batched = {"data": whole, "prior": whole, "start": whole, "maps": whole[outer:]}
    if system.task == REVERSE:
        return [*((batched | {"extra": whole}).get(name, ()) for name in given), [None, *whole], whole]
    return [*(batched.get(name, ()) for name in given), whole, whole]


def _abstract(*arrays: Any, system: System, given: Sequence[str]) -> list[Any]:
    operands = _named(given, arrays)
    layouts = zip(_batches(system, operands, given)[-2:], system.shapes(operands), (system.real, True), strict=True)
    return [sharding.result_type(operands.data, *layout) for layout in layouts]


def _lower(ctx: Any, *values: Any, system: System, given: Sequence[str], on_gpu: bool) -> Any:
    constants = {name: getattr(system, name) for name in _CONSTANTS}
    constants["given"] = [name in given for name in Operands._fields]
    constants["serial"] = None if ctx.module_context.lowering_parameters.for_export else system.serial

    def native(*arrays: Array) -> Any:
        types = zip(system.shapes(_named(given, arrays)), (system.real, True), strict=True)
        results = [jax.ShapeDtypeStruct(shape, sharding.result_dtype(arrays[0].dtype, real)) for shape, real in types]
        return list(calls.handler(system.settings, results, *arrays, **constants))

    whole = calls.in_native_precision(system.settings, native)
    batches = _batches(system, _named(given, ctx.avals_in), given)
    return mlir.lower_fun(sharding.over_the_batch(ctx, whole, batches), True)(ctx, *values)


def _jvp(arrays: Sequence[Array], tangents: Sequence[Any], *, system: System, given: Sequence[str]) -> Any:
    operands = _named(given, [jnp.asarray(array) for array in arrays])
    result, status = apply(system, operands)
    changes = {
        name: jnp.asarray(one) for name, one in zip(given, tangents, strict=True) if not isinstance(one, ad.Zero)
    }
    flags = equations.truncations(system, status)
    if system.task == REVERSE:
        # It has no derivatives. But where no solve was truncated it gave constant zeros, and elsewhere this raises.
        total: Array = sum(one.real.sum() for one in changes.values())
        nothing = jnp.zeros_like(operands.extra) * total.astype(status.dtype)
        tangent = jnp.zeros_like(result) + equations.solved(_JAX, system, operands, nothing, flags)
    elif not (changes := {name: one for name, one in changes.items() if name != "extra"}):
        tangent = jnp.zeros_like(result)
    elif equations.can_be_reversed(system):
        tangent = _tangent.bind(
            *arrays, result, flags, *changes.values(), system=system, given=given, names=tuple(changes)
        )
    else:
        tangent = _implicit(system, operands, (result, flags), changes)
    return [result, status], [tangent, ad.Zero(jax.typeof(status).to_tangent_aval())]


def _implicit(system: System, operands: Operands, solution: tuple[Array, Any], changes: dict[str, Array]) -> Array:
    """The tangent by the equations. It raises an error if a solve was truncated."""
    operands, scaled = equations.balanced(KIND, system, operands)
    defect = equations.defect(KIND, system, operands, solution[0], list(changes))
    _, change = jax.jvp(
        defect, [getattr(operands, name) for name in changes], list(map(scaled, changes, changes.values()))
    )
    return equations.solved(_JAX, system, operands, change, solution[1])


def _transpose(cotangents: Sequence[Any], *arrays: Any, system: System, given: Sequence[str]) -> list[Any]:
    assert system.task == DERIVATIVE, "only the solve of a derivative is linear"
    operands, conjugate = _named(given, arrays), jnp.conj(ad.instantiate_zeros(cotangents[0]))
    return [jnp.conj(equations.solved(_JAX, system, operands, conjugate, operands.extra)), *[None] * (len(given) - 1)]


def _batch(arrays: Sequence[Array], mapped: Sequence[int | None], *, system: System, given: Sequence[str]) -> Any:
    axes = {name: axis for name, axis in zip(given, mapped, strict=True) if axis is not None}
    return equations.mapped(_JAX, system, _named(given, arrays), axes)


def _forward(*arrays: Array, system: System, given: Sequence[str], names: Sequence[str]) -> Array:
    """What the tangent's primitive does under every transformation but transposition."""
    modes, flags, *tangents = arrays[len(given) :]
    return _implicit(system, _named(given, arrays), (modes, flags), dict(zip(names, tangents, strict=True)))


def _forward_jvp(arrays: Sequence[Array], tangents: Sequence[Any], **parameters: Any) -> Any:
    tangents = [ad.instantiate_zeros(tangent) for tangent in tangents]
    return jax.jvp(functools.partial(_forward, **parameters), list(arrays), tangents)


def _forward_batch(arrays: Sequence[Array], mapped: Sequence[int | None], **parameters: Any) -> tuple[Array, int]:
    return jax.vmap(functools.partial(_forward, **parameters), tuple(mapped))(*arrays), 0


def _backward(cotangent: Any, *arrays: Any, system: System, given: Sequence[str], names: Sequence[str]) -> list[Any]:
    (modes, flags, *tangents), gradient = arrays[len(given) :], jnp.conj(ad.instantiate_zeros(cotangent))
    wanted = [name for name, tangent in zip(names, tangents, strict=True) if ad.is_undefined_primal(tangent)]
    operands = _named(given, [jnp.asarray(array) for array in arrays[: len(given)]])
    found = equations.gradients(_JAX, system, operands, (modes, flags), gradient, wanted)
    return [*[None] * (len(given) + 2), *(jnp.conj(found[name]) if name in found else None for name in names)]


jax.tree_util.register_dataclass(Report)
calls.register(_solve, _lower, ["system", "given"])
_solve.def_abstract_eval(_abstract)
ad.primitive_jvps[_solve] = _jvp
ad.primitive_transposes[_solve] = _transpose
batching.primitive_batchers[_solve] = _batch

sharding.allow_partitioning(_tangent)
_tangent.def_impl(_forward)
_tangent.def_abstract_eval(lambda *arrays, system, given, names: arrays[len(given)])
ad.primitive_jvps[_tangent] = _forward_jvp
ad.primitive_transposes[_tangent] = _backward
batching.primitive_batchers[_tangent] = _forward_batch
mlir.register_lowering(_tangent, mlir.lower_fun(_forward, multiple_results=False))
