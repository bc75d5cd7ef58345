"""Makes a function's result a framework's own, whatever kind its arguments are."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

from rustnufft._eager import eager
from rustnufft._kinds import NUMPY, Kind, kind_of

_P = ParamSpec("_P")


def bind(module: str, kind: Kind, function: Callable[_P, Any]) -> Callable[_P, Any]:
    names = list(inspect.signature(function).parameters)
    array_names = {"points", "values", "modes", "targets"}

    @eager
    @functools.wraps(function)
    def bound(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        arguments = dict(zip(names, args, strict=False)) | kwargs
        kinds = {kind_of(arguments[name]) for name in array_names & arguments.keys()}
        if foreign := kinds - {kind, NUMPY}:
            raise TypeError(f"an array is {foreign.pop().name}'s, but needs to be {kind.name}'s: convert it")
        if kinds != {NUMPY} or "points" not in arguments:
            return function(*args, **kwargs)
        # The other arrays follow the points.
        points = kind.adopt_coordinates(arguments["points"], None)
        call: Callable[..., Any] = function
        return call(points, *args[1:], **kwargs) if args else call(**kwargs | {"points": points})

    # Where pickle looks for it.
    bound.__module__ = module
    return bound
