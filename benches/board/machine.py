"""The device under test: its array module, its clock, and the rates that bound any transform on it."""

import functools
import os
import platform
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

Array = Any  # NumPy's or CuPy's

CLOCK_KILOHERTZ, MULTIPROCESSORS = 13, 16  # cudaDeviceAttr
# Multiply-adds per multiprocessor and cycle in f32 and f64, the latter on tensor cores where they help.
LANES = {"75": (64, 2), "80": (64, 64), "90": (128, 128), "100": (128, 64)}
CONSUMER_LANES = (128, 2)
TO_DEVICE, TO_HOST = 1, 2  # cudaMemcpyKind


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Machine:
    def __init__(self, device: str) -> None:
        self.on_gpu = device == "gpu"
        self.xp: Any = np
        if self.on_gpu:
            import cupy

            self.xp = cupy

    @staticmethod
    @functools.cache
    def fastest() -> "Machine":
        """For the work that is not timed."""
        try:
            gpu = Machine("gpu")
            gpu.synchronize()
        except (ImportError, RuntimeError):
            return Machine("cpu")
        return gpu

    def synchronize(self) -> None:
        if self.on_gpu:
            self.xp.cuda.runtime.deviceSynchronize()

    def seconds(self, action: Callable[[], object]) -> float:
        """Wall time with a synchronise on each side. Freeing what the action returns is not timed."""
        self.synchronize()
        start = time.perf_counter()
        kept = action()
        self.synchronize()
        elapsed = time.perf_counter() - start
        del kept
        return elapsed

    def address(self, array: Array) -> int:
        return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)

    def to_host(self, array: Array) -> Array:
        return array.get() if self.on_gpu else array

    def release_unused_memory(self) -> None:
        if self.on_gpu:
            self.xp.get_default_memory_pool().free_all_blocks()

    def name(self) -> str:
        if self.on_gpu:
            return str(self.xp.cuda.runtime.getDeviceProperties(0)["name"].decode())
        info = Path("/proc/cpuinfo")
        lines = info.read_text().splitlines() if info.exists() else []
        models = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
        return next(models, platform.machine())

    def peak_rates(self, threads: int) -> dict[str, float]:
        """Bytes read plus written by a copy, and multiply-adds in each precision, per second."""
        return {"bytes": self.copy_rate(threads), **self._multiply_add_rates(threads)}

    def pinned_rates(self) -> dict[str, float]:
        """Bytes per second between pinned host memory and the GPU, each way."""
        runtime, size = self.xp.cuda.runtime, 1 << 27
        host, device = runtime.hostAlloc(size, 0), runtime.malloc(size)
        copies = {
            "upload": lambda: runtime.memcpy(device, host, size, TO_DEVICE),
            "download": lambda: runtime.memcpy(host, device, size, TO_HOST),
        }
        rates = {way: size / min(self.seconds(copy) for _ in range(5)) for way, copy in copies.items()}
        runtime.freeHost(host)
        runtime.free(device)
        return rates

    def copy_rate(self, threads: int) -> float:
        threads = max(threads, 1)
        length = (1 << 27 if self.on_gpu else 1 << 25) // threads
        sources, targets = ([self.xp.ones(length) for _ in range(threads)] for _ in range(2))
        with ThreadPoolExecutor(threads) as pool:
            each: Callable[..., Any] = pool.map if threads > 1 else map
            best = min(self.seconds(lambda: list(each(self.xp.copyto, targets, sources))) for _ in range(5))
        return 2 * 8 * length * threads / best

    def _multiply_add_rates(self, threads: int) -> dict[str, float]:
        if self.on_gpu:
            attribute = self.xp.cuda.runtime.deviceGetAttribute
            cycles = 1e3 * attribute(CLOCK_KILOHERTZ, 0) * attribute(MULTIPROCESSORS, 0)
            single, double = LANES.get(self.xp.cuda.Device(0).compute_capability, CONSUMER_LANES)
            return {"f32": cycles * single, "f64": cycles * double}
        # A BLAS matrix product, on one thread, comes within a few percent of a core's peak.
        matrix = np.ones((512, 512))
        double_rate = threads * 512**3 / min(self.seconds(lambda: matrix @ matrix) for _ in range(20))
        return {"f32": 2 * double_rate, "f64": double_rate}
