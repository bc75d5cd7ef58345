"""Work on the points that a traced mask keeps. Shapes are static, so it is compiled for a few sizes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from rustnufft._kinds.base import Array

_HALVINGS = 4


def in_fewest(mask: Array, compute: Callable[[Array], Array]) -> Array:
    """`compute` gets the indices at which the mask is true, padded to the least size that holds them."""
    length = mask.shape[0]
    sizes = sorted({-(-length // 2**halvings) for halvings in range(_HALVINGS + 1)})
    places = jnp.where(mask, mask.cumsum() - 1, length)
    indices = jnp.zeros_like(places).at[places].set(jnp.arange(length), mode="drop")
    branch = (_most(mask.sum()) > jnp.array(sizes)).sum()
    return jax.lax.switch(branch, [lambda size=size: compute(indices[:size]) for size in sizes])


@jax.custom_batching.custom_vmap
def _most(count: Array) -> Array:
    """Under `vmap` all items take one branch. Otherwise JAX would run every branch."""
    return count


@_most.def_vmap
def _most_of_the_batch(_: int, __: Any, counts: Array) -> tuple[Array, bool]:
    return _most(counts.max(0, initial=0)), False
