"""What a row of the task board is made of."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from machine import Array


class Place(NamedTuple):
    on_gpu: bool
    threads: int
    shrink: int
    # It answers cuFINUFFT's query of the device from a cache.
    bridge: Path | None

    @property
    def device(self) -> str:
        return "cuda" if self.on_gpu else "cpu"

    @property
    def xp(self) -> Any:
        return importlib.import_module("cupy" if self.on_gpu else "numpy")

    def finufft(self) -> Any:
        return importlib.import_module("cufinufft" if self.on_gpu else "finufft")


# One whole task, whose result the two sides should agree on. An empty result is not compared.
Run = Callable[[], Array]


class Row(NamedTuple):
    name: str
    title: str
    # On the CPU, and on a GPU if the peer runs there.
    peer_names: tuple[str, ...]
    # Each prepares a side. Where they are the same, our side runs under `rustnufft.dropin`.
    ours: Callable[[Place], Run]
    peer: Callable[[Place], Run]

    @property
    def has_gpu_peer(self) -> bool:
        return len(self.peer_names) > 1


def noise(*shape: int) -> Array:
    return np.random.default_rng(1).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def spokes(count: int, samples: int) -> Array:
    """Radial k-space at the golden angle, in radians, of shape (count, samples, 2)."""
    angles = np.pi * (5**0.5 - 1) / 2 * np.arange(count)
    directions = np.stack([np.cos(angles), np.sin(angles)], -1)
    return (directions[:, None] * np.linspace(-np.pi, np.pi, samples, endpoint=False)[:, None]).astype(np.float32)


def coil_maps(count: int, side: int) -> Array:
    y, x = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    maps = 1 / (1.6 - (x + 1j * y) * np.exp(2j * np.pi * np.arange(count) / count)[:, None, None])
    return (maps / np.linalg.norm(maps, axis=0)).astype(np.complex64)
