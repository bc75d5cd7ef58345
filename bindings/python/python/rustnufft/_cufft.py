"""Loads the cuFFT that came with PyTorch, JAX or CuPy, whose folder is not on the loader's path."""

import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

from rustnufft import _native

# Each name, newest first, with the oldest driver that it runs on and its folder in NVIDIA's wheels.
_RELEASES = [("libcufft.so.12", 13, "nvidia/cu13/lib"), ("libcufft.so.11", 12, "nvidia/cufft/lib")]


@functools.cache
def load() -> ctypes.CDLL | None:
    """The library prefers a copy that is loaded already. Failing that, it searches the system itself."""
    if "RUSTNUFFT_CUFFT" in os.environ:
        return None
    driver = int(_native.cuda_driver_version().split(".")[0])
    usable = [(name, folder) for name, oldest, folder in _RELEASES if driver >= oldest]
    candidates = [(name, os.RTLD_NOLOAD) for name, _ in usable]
    for name, folder in usable:
        files = [*(Path(entry, folder, name) for entry in sys.path), Path(sys.prefix, "lib", name)]
        candidates += [(str(file.resolve()), 0) for file in files if file.is_file()]
    for candidate, mode in candidates:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(candidate, mode)
    return None
