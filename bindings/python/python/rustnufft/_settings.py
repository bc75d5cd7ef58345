"""The options that callers give, and the checked form that the native half takes."""

import operator
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias, TypedDict

from rustnufft import _cufft

Shape: TypeAlias = tuple[int, ...]
Order: TypeAlias = Literal["centered", "fft"]


class Options(TypedDict, total=False):
    """Keyword options of every transform and operator.

    Attributes:
        device: "cpu", "cuda" or "cuda:N". The default is where the arrays are. Arrays on the host can
            be transformed on a GPU, and are then copied there and back.
        threads: How many threads the CPU uses. The default is all cores.
        deterministic: Makes a GPU give the same bits on every run. The CPU always does.
        upsampling: Forces the ratio of fine cells to modes, from 1.25 to 3.
        memory_limit: The most bytes that one plan may keep.
    """

    device: object
    threads: int | None
    deterministic: bool
    upsampling: float | None
    memory_limit: int | None


class Settings(NamedTuple):
    shape: Shape | None
    double: bool
    tol: float
    sign: int
    fft_order: bool
    upsampling: float | None
    deterministic: bool
    max_batch: int
    memory_limit: int | None
    gpu: int | None
    threads: int | None


def settle(
    shape: Shape | None,
    double: bool,
    gpu: int | None,
    tol: float,
    sign: int,
    order: Order,
    options: Options,
    max_batch: int = 1,
) -> Settings:
    """`gpu` is where the arrays are, and `sign` is that of type 1 or 3."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"unknown option {min(unknown)!r}: the options are {sorted(Options.__optional_keys__)}")
    if order not in ("centered", "fft"):
        raise ValueError(f"invalid order {order!r}: use 'centered' or 'fft'")
    if (device := options.get("device")) is not None:
        gpu = _ordinal(str(device), gpu)
    threads, memory_limit, upsampling = options.get("threads"), options.get("memory_limit"), options.get("upsampling")
    if gpu is not None:
        if threads is not None:
            raise ValueError(f"threads applies to the CPU, but the plan is on cuda:{gpu}: leave it out")
        _cufft.load()
    return Settings(
        shape=shape,
        double=double,
        tol=float(tol),
        sign=as_sign(sign),
        fft_order=order == "fft",
        upsampling=None if upsampling is None else float(upsampling),
        deterministic=bool(options.get("deterministic", False)),
        max_batch=as_count("max_batch", max_batch),
        memory_limit=None if memory_limit is None else as_count("memory_limit", memory_limit),
        gpu=gpu,
        threads=None if threads is None else as_count("threads", threads),
    )


def as_sign(sign: int) -> int:
    if sign not in (1, -1):
        raise ValueError(f"invalid sign {sign!r}: use +1 or -1")
    return int(sign)


def as_count(name: str, value: int) -> int:
    count = operator.index(value)
    if not 0 <= count < 2**63:
        raise ValueError(f"invalid {name} {count}: it cannot be negative, or 2**63 or more")
    return count


def as_shape(shape: int | Sequence[int], dimensions: int) -> Shape:
    lengths = tuple(as_count("number of modes", n) for n in (shape if isinstance(shape, Iterable) else [shape]))
    if len(lengths) != dimensions:
        raise ValueError(f"shape {lengths} does not fit points of {dimensions} coordinates: give one length for each")
    if 0 in lengths:
        raise ValueError(f"invalid modes {lengths}: every axis needs at least one mode")
    return lengths


def _ordinal(device: str, of_arrays: int | None) -> int | None:
    if device == "cpu":
        return None
    if match := re.fullmatch(r"cuda(?::(\d{1,9}))?", device):
        return int(match[1] or of_arrays or 0)
    raise ValueError(f"invalid device {device!r}: use 'cpu', 'cuda' or 'cuda:N'")
