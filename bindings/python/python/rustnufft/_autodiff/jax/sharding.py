"""Keeps a batch sharded. Each device transforms its own vectors, and needs the whole of each."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import numpy as np
from jax._src.dispatch import prim_requires_devices_during_lowering
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from rustnufft._kinds import Array
from rustnufft._settings import Shape

Batch: TypeAlias = Sequence[int | None]
"""For each of an array's first axes, the axis of the data's batch that it is, if any."""


def _spec(split: Sequence[Any], rank: int) -> Any:
    """Only the first axes are split."""
    return PartitionSpec(*split, *[None] * (rank - len(split)))


def _split_of(sharding: Any, axes: int) -> tuple[Any, ...]:
    """How the first axes are split."""
    return (*getattr(sharding, "spec", ()), *[None] * axes)[:axes]


def _split(of_data: Any, batch: Batch) -> list[Any]:
    """How an array's first axes are split, given the data's sharding."""
    return [None if axis is None else _split_of(of_data, axis + 1)[axis] for axis in batch]


def split_alike(operands: Sequence[Array], batches: Sequence[Batch]) -> Sequence[Array]:
    """Splits each operand along the batch as the first is, which is the data, and along no other axis."""
    if not may_be_split(*operands):
        return operands
    operands = _varying_alike(operands)
    of_data = jax.typeof(operands[0]).sharding
    return [_split_only(one, _split(of_data, batch)) for one, batch in zip(operands, batches, strict=True)]


def may_be_split(*operands: Array) -> bool:
    """Whether any operand may be sharded over devices, as its type then names a mesh."""
    return any(not jax.typeof(operand).sharding.mesh.empty for operand in operands)


def _split_only(array: Array, split: Sequence[Any]) -> Array:
    """On an explicit mesh an array's type has its sharding, which must be the one that its cotangent will have."""
    sharding = jax.typeof(array).sharding
    if _split_of(sharding, array.ndim) == tuple(wanted := _spec(split, array.ndim)):
        return array
    return jax.sharding.reshard(array, wanted if sharding.mesh.empty else sharding.update(spec=wanted))


def result_dtype(of_data: Any, real: bool) -> Any:
    return np.finfo(of_data).dtype if real else np.result_type(of_data, np.complex64)


def result_type(data: Any, batch: Batch, shape: Shape, real: bool) -> Any:
    sharding = data.sharding.update(spec=_spec(_split(data.sharding, batch), len(shape)))
    return data.update(shape=shape, dtype=result_dtype(data.dtype, real), weak_type=False, sharding=sharding)


def _varying_alike(operands: Sequence[Array]) -> list[Array]:
    """Under `shard_map`, the gradient of an operand that the devices share is then summed over them."""

    def axes(operand: Array) -> frozenset[Any]:
        abstract = jax.typeof(operand)
        manual = getattr(abstract, "manual_axis_type", None)
        return frozenset(getattr(abstract, "vma", ()) if manual is None else manual.varying)

    varying = frozenset().union(*map(axes, operands))
    return [jax.lax.pcast(one, tuple(rest), to="varying") if (rest := varying - axes(one)) else one for one in operands]


def allow_partitioning(primitive: Any) -> None:
    """JAX has no public way to tell that a primitive's lowering uses `custom_partitioning`."""
    prim_requires_devices_during_lowering.add(primitive)


def _is_partitioned(ctx: Any) -> bool:
    """Whether the compiler will split what is being lowered. Under `shard_map` the caller has."""
    module = ctx.module_context
    several = getattr(module.axis_context, "num_devices", 1) > 1
    # The rule is for Shardy, and an export cannot hold its callback.
    return bool(
        several
        and jax.config.values.get("jax_use_shardy_partitioner", True)
        and not module.lowering_parameters.for_export
    )


def over_the_batch(ctx: Any, call: Callable[..., Any], batches: Sequence[Batch]) -> Any:
    """The call to lower, which the compiler may split. The batches are those of the operands, and then the results."""
    if not (batches[0] and _is_partitioned(ctx)):
        return call
    layouts = list(zip((abstract.ndim for abstract in (*ctx.avals_in, *ctx.avals_out)), batches, strict=True))
    count = len(ctx.avals_in)

    def partition(mesh: Any, operands: Any, _: Any) -> Any:
        shardings = [NamedSharding(mesh, _spec(_split(operands[0].sharding, batch), rank)) for rank, batch in layouts]
        return mesh, call, shardings[count:] if len(ctx.avals_out) > 1 else shardings[count], tuple(shardings[:count])

    def factors(index: int, rank: int, batch: Batch) -> str:
        axes = [*batch, *[None] * (rank - len(batch))]
        return " ".join(f"own{index}x{own}" if axis is None else f"batch{axis}" for own, axis in enumerate(axes))

    terms = [factors(index, *layout) for index, layout in enumerate(layouts)]
    partitioned: Any = custom_partitioning(call)
    partitioned.def_partition(partition, sharding_rule=f"{', '.join(terms[:count])} -> {', '.join(terms[count:])}")
    return partitioned
