"""Registers operators, through which alone a tracer of PyTorch can see a native call.

Exported programs hold the operators' names and schemas, so these may only gain arguments that have defaults.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch.autograd import forward_ad

from rustnufft._kinds.torch import is_opaque, is_recording
from rustnufft._settings import Settings

SETTINGS = (
    "SymInt[]? shape, bool is_double, float tol, int sign, bool fft_order, float? upsampling, bool deterministic, "
    "int? max_batch, int? memory_limit, int? gpu, int? threads, bool half=False"
)

_Rules = TypeVar("_Rules", bound=type[torch.autograd.Function])

_LIBRARY = torch.library.Library("rustnufft", "DEF")


def tuples(*lists: Sequence[Any] | None) -> Any:
    return tuple(None if one is None else tuple(one) for one in lists)


def as_settings(fields: Sequence[Any]) -> Settings:
    shape, periods = tuples(fields[0], fields[-1])
    return Settings._make([shape, *fields[1:-1], periods])


def define(schema: str, parse: Callable[..., Any], steps: Sequence[Callable[..., Any]], waits: bool) -> Any:
    """Each step takes what `parse` makes of the arguments: one runs the call, one fakes it, and one is its rules.

    Those are an `autograd.Function`, whose forward pass is the operator `beneath_rules`.
    `torch.library.register_autograd` has no forward mode, and does not work under `torch.func`.
    """
    run, fake, rules = (lambda *arguments, step=step: step(*parse(*arguments)) for step in steps)
    name = _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag, *([torch.Tag.cudagraph_unsafe] if waits else [])])
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"rustnufft::{name}", fake, lib=_LIBRARY)
    for key in ("Autograd", "FuncTorchDynamicLayerFrontMode"):
        _LIBRARY.impl(name, rules, key)
    return getattr(torch.ops.rustnufft, name).default


def with_known_signature(rules: _Rules) -> _Rules:
    """`Function.apply` would inspect `forward` in every call, which takes longer than a small transform."""
    forward: Any = rules.forward
    forward.__signature__ = inspect.signature(forward)
    return rules


def needs_dispatcher(*tensors: torch.Tensor | None) -> bool:
    """Otherwise a call may go round it, which is faster."""
    return is_recording() or any(tensor is not None and is_opaque(tensor) for tensor in tensors)


def is_last_derivative(*tensors: torch.Tensor | None) -> bool:
    """Whether a backward pass on these is itself neither differentiated, mapped nor traced."""
    return not (torch.is_grad_enabled() or forward_ad._current_level >= 0 or needs_dispatcher(*tensors))


def in_turn(function: Callable[..., Any], arrays: Sequence[Any]) -> Any:
    """As `jax.lax.map`, over the first axis of the arrays that are given."""
    rows = ([None] * len(arrays[0]) if array is None else array for array in arrays)
    results = list(map(function, *rows))
    return tuple(map(torch.stack, zip(*results, strict=True))) if type(results[0]) is tuple else torch.stack(results)


def beneath_rules(operator: Any, *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*arguments)


def saved_for_jvp(ctx: Any) -> list[Any]:
    """Without this level's tangents, for use in `outer_tangents`."""
    return [None if saved is None else forward_ad.unpack_dual(saved).primal for saved in ctx.saved_tensors]


def outer_tangents() -> Any:
    """PyTorch turns forward mode off in a `jvp` rule, so that a second derivative by it would be zero."""
    return forward_ad._set_fwd_grad_enabled(True)
