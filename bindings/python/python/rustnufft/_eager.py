"""Keeps `torch.compile` out of the Python that it cannot trace."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

_P = ParamSpec("_P")
_R = TypeVar("_R")


def constant_in_traces(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """As `torch.compiler.assume_constant_result`, but imports nothing."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@constant_in_traces
def is_imported(module: str, name: str) -> bool:
    """Tracing this, PyTorch 2.11 would walk all the modules, and trip on lazy ones."""
    return hasattr(sys.modules.get(module), name)


def _torch() -> Any:
    import torch

    return torch


def is_compiling() -> bool:
    return is_imported("torch.compiler", "is_dynamo_compiling") and bool(_torch().compiler.is_dynamo_compiling())


def eager(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """A compiled function's graph breaks at a call of `function`, which runs as it is."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if is_compiling():
            result: _R = _torch().compiler.disable(function)(*args, **kwargs)
            return result
        return function(*args, **kwargs)

    return call


def eager_unless_tensors(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """As `eager`, but a call whose arrays are tensors, and that has no callback, is traced."""
    untraced = eager(function)

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if is_compiling():
            given, tensor = [*args, *kwargs.values()], _torch().Tensor
            has_foreign = kwargs.get("callback") is not None or any(isinstance(one, np.ndarray) for one in given)
            if has_foreign or not any(isinstance(one, tensor) for one in given):
                return untraced(*args, **kwargs)
        return function(*args, **kwargs)

    return call
