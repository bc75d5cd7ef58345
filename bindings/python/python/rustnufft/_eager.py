"""Keeps `torch.compile` out of the package, whose Python some of its releases fail to trace."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")


def eager(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """A compiled function's graph breaks at a call of `function`, which runs as it is."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        compiler: Any = sys.modules.get("torch.compiler")
        if hasattr(compiler, "is_compiling") and compiler.is_compiling():
            result: _R = compiler.disable(function)(*args, **kwargs)
            return result
        return function(*args, **kwargs)

    return call
