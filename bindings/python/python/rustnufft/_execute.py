"""The way of data into the native half, and of results out of it."""

from collections.abc import Callable
from typing import Any

from rustnufft._kinds.base import Array, Kind, Stream
from rustnufft._settings import Settings, Shape


def native_data(kind: Kind, data: Array, settings: Settings, takes_real: bool = True) -> object:
    """The capsule of values or modes, as the native half reads them."""
    dtype = kind.number_type(settings.computes_in_double, takes_real and not kind.is_complex(data))
    if data.dtype != dtype:
        # Long doubles are rounded unasked. Rounding to single is asked for, and checking it would wait for a GPU.
        data = kind.narrowed("the data", data, dtype) if settings.double else kind.cast(data, dtype)
    return kind.capsule(data)


def native_geometry(kind: Kind, points: Array, targets: Array | None, mask: Array | None, *lengths: Any) -> Any:
    """Where the samples lie. The lengths are those of the sets of points, and of those of targets."""
    of_mask = None if mask is None else kind.capsule(mask.view(kind.xp.uint8))
    return kind.capsule(points), None if targets is None else kind.capsule(targets), of_mask, *lengths


def fill(
    kind: Kind,
    settings: Settings,
    call: Callable[[Stream, object], None],
    like: Array,
    shape: Shape,
    out: Array | None = None,
    real: bool = False,
) -> Array:
    """`call` takes the stream and the capsule of the output, which has this shape and is where `like` is."""
    dtype, native_dtype = kind.number_type(settings.double, real), kind.number_type(settings.computes_in_double, real)
    if out is not None:
        _check(kind, out, shape, dtype, like)
    result = kind.empty(shape, native_dtype, like) if out is None or native_dtype is not dtype else out
    call(kind.stream(like), kind.output_capsule(result))
    if result is not out:
        return delivered(kind, result if native_dtype is dtype else kind.cast(result, dtype), out)
    kind.note_written(out)
    return out


def delivered(kind: Kind, result: Array, out: Array | None) -> Array:
    """For a result that the framework made itself."""
    if out is None:
        return result
    _check(kind, out, tuple(result.shape), result.dtype, result)
    kind.assign(out, result)
    return out


def _check(kind: Kind, out: Array, shape: Shape, dtype: Any, like: Array) -> None:
    kind.require_mutable(out)
    if out.dtype != dtype:
        raise TypeError(f"out is of {out.dtype}, but the result is of {dtype}")
    if tuple(out.shape) != shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but the result has {shape}")
    if kind.gpu(out) != kind.gpu(like):
        raise ValueError(f"out is on {kind.place(out)}, but the result is on {kind.place(like)}")
    kind.require_writable(out)
