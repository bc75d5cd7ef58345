"""The Python side of the plan cache."""

import os
from dataclasses import dataclass

from rustnufft import _native

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.forget_cache)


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
