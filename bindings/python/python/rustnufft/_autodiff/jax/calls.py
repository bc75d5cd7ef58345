"""Lowers a primitive to the native half's handler in XLA's foreign function interface."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from rustnufft import _native
from rustnufft._autodiff.jax import sharding
from rustnufft._kinds import Array
from rustnufft._kinds.jax import KIND
from rustnufft._settings import Settings

_TARGET = "rustnufft"


def handler(settings: Settings, results: Any, *operands: Array, **constants: Any) -> Any:
    """The handler reads every constant as an array of doubles, and one that is `None` as empty."""
    constants |= settings._replace(gpu=None)._asdict()
    attributes = {name: np.array(value, np.float64, ndmin=1) for name, value in constants.items() if value is not None}
    return jax.ffi.ffi_call(_TARGET, results)(*operands, **attributes)


def in_native_precision(settings: Settings, call: Callable[..., Any]) -> Callable[..., Any]:
    """For a lowering, whose arithmetic nothing else sees. The results have the precision of the settings."""

    def widened(*arrays: Array) -> Any:
        with jax.enable_x64(True):
            results = call(*(one if one.dtype == bool else KIND.in_precision(one, True) for one in arrays))
            return jax.tree.map(lambda one: KIND.in_precision(one, False), results)

    return call if settings.double == settings.computes_in_double else widened


def in_turn(function: Callable[..., Any], arrays: Sequence[Array | None]) -> Any:
    return jax.lax.map(lambda one: function(*one), arrays)


def register(primitive: Primitive, lower: Callable[..., Sequence[Any]], static: Sequence[str]) -> Callable[..., Any]:
    """Outside a compiled function the primitive is compiled alone, with these of its parameters static."""
    compiled = jax.jit(primitive.bind, static_argnames=static)

    def eagerly(*operands: Array, **parameters: Any) -> Any:
        with jax.disable_jit(False):
            return compiled(*operands, **parameters)

    sharding.allow_partitioning(primitive)
    primitive.def_impl(eagerly)
    mlir.register_lowering(primitive, functools.partial(lower, on_gpu=False), platform="cpu")
    mlir.register_lowering(primitive, functools.partial(lower, on_gpu=True), platform="cuda")
    return eagerly


jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(gpu=False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(gpu=True), platform="CUDA")
