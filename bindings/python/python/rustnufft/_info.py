"""What an operator chose, how a solve went, and what the cache holds."""

import os
from dataclasses import dataclass, field

from rustnufft import _native
from rustnufft._kinds.base import Array, Kind
from rustnufft._settings import Shape

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.forget_cache)


@dataclass(frozen=True)
class PlanInfo:
    """What a plan chose, and what it keeps in memory. The choices may differ between releases."""

    device: str
    modes: Shape
    points: int
    targets: int
    sets: int
    grid: Shape
    upsampling: float
    width: int
    method: str
    expected_error: float
    vectors_in_flight: int
    bytes: int
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Report:
    """The state of `inverse`. The residual is the relative one of the normal equations, the worst of the batch.

    While a framework maps or compiles the call, the fields are its arrays.
    """

    iterations: int
    residual: float
    converged: bool


def report_of(kind: Kind, status: Array) -> Report:
    """`System.run` describes the status."""
    if 0 in status.shape:
        return Report(0, 0.0, True)
    status = kind.detached(status)
    if kind.is_abstract(status):
        return Report(kind.cast(status[..., 0].max(), kind.xp.int32), status[..., 1].max(), status[..., 2].min() != 0)
    status = kind.to_numpy(status)
    return Report(int(status[..., 0].max()), float(status[..., 1].max()), bool(status[..., 2].all()))


@dataclass(frozen=True)
class CacheInfo:
    """The plans that the cache holds, their bytes and its limit, and the calls that found a plan or did not."""

    plans: int
    bytes: int
    limit: int
    hits: int
    misses: int


def cache_info() -> CacheInfo:
    """Tell the state of the cache behind `type1`, `type2` and `type3`."""
    return CacheInfo(*_native.cache_info())
