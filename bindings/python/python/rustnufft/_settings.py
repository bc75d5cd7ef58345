"""The options that callers give, and the checked form that the native half takes."""

import operator
import re
import sys
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np

from rustnufft import _native
from rustnufft._eager import is_imported

Shape: TypeAlias = tuple[int, ...]
Order: TypeAlias = Literal["centered", "fft"]

_LEAST_WIDENED, _LEAST_IN_SINGLE = _native.WIDENED


class Options(TypedDict, total=False):
    """Keyword options of every transform and operator.

    Attributes:
        device: "cpu", "cuda" or "cuda:N". The default is where the arrays are. Arrays on the host can
            be transformed on a GPU, and are then copied there and back.
        threads: How many threads the CPU uses. The default is all cores.
        deterministic: Makes a GPU give the same bits on every run. The CPU always does.
            `torch.use_deterministic_algorithms(True)` turns it on too.
        upsampling: Forces the ratio of fine cells to modes, from 1.25 to 3.
        memory_limit: The most bytes that one plan may keep.
        periods: The period of the points along each axis, or one for all, in the place of 2π. Type 3 has none.
    """

    device: object
    threads: int | None
    deterministic: bool
    upsampling: float | None
    memory_limit: int | None
    periods: float | Sequence[float] | None


class PlanOptions(Options, total=False):
    """Keyword options of plans, normal operators and `inverse`, beside those of `Options`.

    Attributes:
        order, lengths, mask: As in `rustnufft.type1`.
        dtype: complex64 or complex128, which data is converted to. The default is the precision of the points, and
            then data of a higher precision is an error. In `inverse` it is that of the values.
        max_batch: How many vectors are transformed at once. A larger batch runs in chunks. By default it is chosen.
    """

    order: Order
    lengths: Sequence[int] | None
    mask: Any
    dtype: Any
    max_batch: int | None


class Settings(NamedTuple):
    shape: Shape | None
    double: bool
    tol: float
    sign: int
    fft_order: bool
    upsampling: float | None
    deterministic: bool
    max_batch: int | None
    memory_limit: int | None
    gpu: int | None
    threads: int | None
    half: bool = False
    """Whether the frequencies of the shape's last axis start at zero."""
    periods: tuple[float, ...] | None = None

    @property
    def band(self) -> Shape:
        """The shape of the full spectrum that has the same highest frequencies."""
        return full_shape(self.shape or (), self.half)

    @property
    def computes_in_double(self) -> bool:
        """Whether the native half takes doubles, as it does for the least tolerances of single precision too."""
        return self.double or _LEAST_WIDENED <= self.tol < _LEAST_IN_SINGLE

    def on(self, gpu: int) -> "Settings":
        """For a model that has moved to a GPU. `torch.compile` cannot trace `_replace` in PyTorch 2.11."""
        return Settings(*self[:9], gpu, None, *self[11:])

    def lacks_determinism(self) -> bool:
        """Whether PyTorch has been told to use deterministic algorithms, and these settings do not."""
        if self.gpu is None or self.deterministic or not is_imported("torch", "are_deterministic_algorithms_enabled"):
            return False
        return bool(sys.modules["torch"].are_deterministic_algorithms_enabled())

    def native(self) -> "Settings":
        """For work that starts now. A kept plan outlives PyTorch's deterministic mode, and asks about that in each call."""
        return self._replace(deterministic=True) if self.lacks_determinism() else self


_OPTIONS = sorted(Options.__optional_keys__)


def settle(
    shape: Shape | None,
    double: bool,
    gpu: int | None,
    tol: float,
    sign: int,
    order: Order,
    options: Options,
    max_batch: int | None = None,
    half: bool = False,
) -> Settings:
    """`gpu` is where the arrays are, and `sign` is that of type 1 or 3. With `half`, `shape` is the full one."""
    for name in options:
        if name not in _OPTIONS:
            raise TypeError(f"unknown option {name!r}: the options are {_OPTIONS}")
    if order not in ("centered", "fft"):
        raise ValueError(f"invalid order {order!r}: use 'centered' or 'fft'")
    if (device := options.get("device")) is not None:
        gpu = _ordinal(str(device), gpu)
    threads, memory_limit, upsampling = options.get("threads"), options.get("memory_limit"), options.get("upsampling")
    if gpu is not None and threads is not None:
        raise ValueError(f"threads applies to the CPU, but the plan is on cuda:{gpu}: leave it out")
    if threads is not None and not 1 <= operator.index(threads) <= 4096:
        raise ValueError(f"invalid thread count {threads}: use 1 to 4096, or threads=None for all cores")
    if (periods := options.get("periods")) is not None and shape is None:
        raise ValueError("periods apply to types 1 and 2: nothing is periodic here")
    return Settings(
        shape=(*shape[:-1], shape[-1] // 2 + 1) if half and shape else shape,
        double=double,
        tol=float(tol),
        sign=as_sign(sign),
        fft_order=order == "fft",
        upsampling=None if upsampling is None else float(upsampling),
        deterministic=bool(options.get("deterministic", False)),
        max_batch=None if max_batch is None else as_count("max_batch", max_batch),
        memory_limit=None if memory_limit is None else as_count("memory_limit", memory_limit),
        gpu=gpu,
        threads=None if threads is None else operator.index(threads),
        half=bool(half),
        periods=None if periods is None else _as_periods(periods, len(shape or ())),
    )


def full_shape(stored: Shape, half: bool) -> Shape:
    return (*stored[:-1], 2 * stored[-1] - 2) if half and stored and stored[-1] > 1 else stored


def as_sign(sign: int) -> int:
    if sign not in (1, -1):
        raise ValueError(f"invalid sign {sign!r}: use +1 or -1")
    return int(sign)


def as_count(name: str, value: int) -> int:
    try:
        # `operator.index` would make a compiled function specific to this number.
        count = value if isinstance(value, int) else operator.index(value)
    except TypeError:
        raise TypeError(f"invalid {name} {value!r}: it must be an integer") from None
    if not 0 <= count < 2**63:
        raise ValueError(f"invalid {name} {count}: it cannot be negative, or 2**63 or more")
    return count


def as_shape(shape: Any, dimensions: int) -> Shape:
    is_one = isinstance(shape, int) or not hasattr(shape, "__iter__") or getattr(shape, "ndim", None) == 0
    lengths = tuple([as_count("number of modes", n) for n in ([shape] if is_one else shape)])
    if len(lengths) != dimensions:
        raise ValueError(f"shape {lengths} does not fit points of {dimensions} coordinates: give one length for each")
    if 0 in lengths:
        raise ValueError(f"invalid modes {lengths}: every axis needs at least one mode")
    return lengths


def _as_lengths(lengths: Sequence[int] | None, points: int) -> tuple[int, ...] | None:
    if lengths is None:
        return None
    counts = tuple(as_count("set length", length) for length in lengths)
    if not counts:
        raise ValueError("invalid set lengths (): there must be at least one set")
    if sum(counts) != points:
        raise ValueError(f"the lengths of the sets add up to {sum(counts)}, but there are {points} points")
    return counts


def as_sets(lengths: Any, points: int, target_lengths: Any, targets: int) -> tuple[Shape | None, Shape | None]:
    """The lengths of the sets of points, and of those of targets."""
    sets, of_targets = _as_lengths(lengths, points), _as_lengths(target_lengths, targets)
    if of_targets is not None and len(of_targets) != len(sets or ()):
        raise ValueError(f"target_lengths has {len(of_targets)} sets, so lengths needs as many")
    return sets, of_targets


def names_double(dtype: Any) -> bool:
    return name_of(dtype) in ("float64", "complex128")


def name_of(dtype: Any) -> str:
    """Takes any framework's way to name a type."""
    name = str(dtype).removeprefix("torch.") if str(dtype).startswith("torch.") else np.dtype(dtype).name
    if name not in ("float32", "complex64", "float64", "complex128"):
        raise ValueError(f"invalid dtype {name}: use complex64 or complex128")
    return name


def _as_periods(given: Any, dimensions: int) -> tuple[float, ...]:
    return tuple(float(period) for period in (given if hasattr(given, "__len__") else [given] * dimensions))


def _ordinal(device: str, of_arrays: int | None) -> int | None:
    if device == "cpu":
        return None
    if device == "cuda":
        return of_arrays or 0
    if match := re.fullmatch(r"cuda:(\d{1,9})", device):
        return int(match[1])
    raise ValueError(f"invalid device {device!r}: use 'cpu', 'cuda' or 'cuda:N'")
