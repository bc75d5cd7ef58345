"""The primitive for a wide field's transforms, which are linear over the reals. Compiled, it calls back to the host."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rustnufft._kinds import NUMPY, Array, kind_of
from rustnufft._wide_field import Imaging

primitive = Primitive("nufft_wide_field")


def _eagerly(data: Array, *, imaging: Imaging, adjoint: bool) -> Array:
    data = jnp.asarray(data)
    return imaging.run(kind_of(data), data, adjoint)


def _abstract(data: Any, *, imaging: Imaging, adjoint: bool) -> Any:
    return jax.core.ShapedArray(imaging.output_shape(data, adjoint), imaging.types(NUMPY)[not adjoint])


def _compiled(data: Array, *, imaging: Imaging, adjoint: bool) -> Array:
    result = _abstract(data, imaging=imaging, adjoint=adjoint)
    return jax.pure_callback(lambda data: imaging.run(NUMPY, np.asarray(data), adjoint), result, data)


def _transpose(cotangent: Array, _: Any, *, imaging: Imaging, adjoint: bool) -> list[Array]:
    conjugate = jnp.conj(ad.instantiate_zeros(cotangent))
    return [jnp.conj(primitive.bind(conjugate, imaging=imaging, adjoint=not adjoint))]


def _batch(operands: Sequence[Array], mapped: Sequence[int], **parameters: Any) -> tuple[Array, int]:
    return primitive.bind(jnp.moveaxis(operands[0], mapped[0], 0), **parameters), 0


primitive.def_impl(_eagerly)
primitive.def_abstract_eval(_abstract)
ad.deflinear2(primitive, _transpose)
batching.primitive_batchers[primitive] = _batch
mlir.register_lowering(primitive, mlir.lower_fun(_compiled, multiple_results=False))
