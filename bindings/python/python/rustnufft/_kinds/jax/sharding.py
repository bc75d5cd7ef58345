"""Keeps a batch sharded. Each device transforms its own vectors, and needs the whole of each."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src.dispatch import prim_requires_devices_during_lowering
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from rustnufft._kinds.base import Array
from rustnufft._settings import Shape


def spec(split: Sequence[Any], rank: int) -> Any:
    """Only the first axes are split."""
    return PartitionSpec(*split, *[None] * (rank - len(split)))


def split_of(sharding: Any, axes: int) -> tuple[Any, ...]:
    """How the first axes are split."""
    return (*getattr(sharding, "spec", ()), *[None] * axes)[:axes]


def may_be_split(*operands: Array) -> bool:
    """Whether the type of any names a mesh."""
    return any(not jax.typeof(operand).sharding.mesh.empty for operand in operands)


def split_only(array: Array, split: Sequence[Any]) -> Array:
    """On an explicit mesh an array's type has its sharding, which must be the one that its cotangent will have."""
    sharding = jax.typeof(array).sharding
    if split_of(sharding, array.ndim) == tuple(wanted := spec(split, array.ndim)):
        return array
    return jax.sharding.reshard(array, wanted if sharding.mesh.empty else sharding.update(spec=wanted))


def result_dtype(of_data: Any, real: bool) -> Any:
    return np.finfo(of_data).dtype if real else np.result_type(of_data, np.complex64)


def result_type(data: Any, batch_axes: int, shape: Shape, real: bool) -> Any:
    sharding = data.sharding.update(spec=spec(split_of(data.sharding, batch_axes), len(shape)))
    return data.update(shape=shape, dtype=result_dtype(data.dtype, real), weak_type=False, sharding=sharding)


def varying_alike(operands: Sequence[Array]) -> list[Array]:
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


def is_partitioned(ctx: Any) -> bool:
    """Whether the compiler will split what is being lowered. Under `shard_map` the caller has."""
    module = ctx.module_context
    several = getattr(module.axis_context, "num_devices", 1) > 1
    # The rule is for Shardy, and an export cannot hold its callback.
    return bool(
        several
        and jax.config.values.get("jax_use_shardy_partitioner", True)
        and not module.lowering_parameters.for_export
    )


def over_the_batch(call: Callable[..., Array], ranks: Sequence[int], shared: Sequence[range]) -> Any:
    """`ranks` are of the operands and then the result. Each starts with those axes of the data that `shared` names."""

    def partition(mesh: Any, operands: Any, _: Any) -> Any:
        split = split_of(operands[0].sharding, len(shared[0]))
        specs = [spec([split[axis] for axis in axes], rank) for rank, axes in layouts]
        *of_operands, of_result = (NamedSharding(mesh, one) for one in specs)
        return mesh, call, of_result, tuple(of_operands)

    layouts = list(zip(ranks, shared, strict=True))
    terms = [
        " ".join([*(f"batch{axis}" for axis in axes), *(f"own{index}x{axis}" for axis in range(rank - len(axes)))])
        for index, (rank, axes) in enumerate(layouts)
    ]
    partitioned: Any = custom_partitioning(call)
    partitioned.def_partition(partition, sharding_rule=f"{', '.join(terms[:-1])} -> {terms[-1]}")
    return partitioned
