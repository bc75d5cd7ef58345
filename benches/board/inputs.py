"""Random points and data, drawn on the machine that will hold them."""

import math

import numpy as np

from cases import Sizes
from machine import Array, Machine

SPOKE = 500


class Inputs:
    """The same draws in the same order give the same arrays. Coordinates and targets are (d, M)."""

    def __init__(self, machine: Machine, sizes: Sizes) -> None:
        self._xp, self._sizes = machine.xp, sizes
        self._shape = (len(sizes.modes), sizes.points)
        self._random = machine.xp.random.RandomState(1)

    def coordinates(self) -> Array:
        return self._layout().astype(self._sizes.real_type, copy=False)

    def targets(self) -> Array:
        """Uniform over the range of the modes."""
        unit = self._random.random_sample(self._shape) - 0.5
        return (unit * self._for_each_axis(self._sizes.modes)).astype(self._sizes.real_type, copy=False)

    def noise(self, length: int, real: bool = False) -> Array:
        noise = self._random.standard_normal(length if real else 2 * length).astype(self._sizes.real_type, copy=False)
        return noise if real else noise.view(self._sizes.complex_type)

    def _for_each_axis(self, factors: tuple[float, ...]) -> Array:
        return self._xp.asarray(np.array(factors, "f8")[:, None])

    def _layout(self) -> Array:
        xp, sizes, random, shape = self._xp, self._sizes, self._random, self._shape
        match sizes.layout:
            case "uniform":
                return random.random_sample(shape) * math.tau - math.pi
            case "gaussian":
                return xp.clip(random.standard_normal(shape) * (math.pi / 6), -math.pi, math.pi)
            case "clump":
                return random.random_sample(shape) * self._for_each_axis(tuple(8 * math.pi / n for n in sizes.modes))
            case "radial":
                spokes = np.random.default_rng(1).standard_normal((shape[0], -(-sizes.points // SPOKE), 1))
                directions = xp.asarray(spokes / np.linalg.norm(spokes, axis=0))
                radii = xp.asarray(np.linspace(-math.pi, math.pi, SPOKE))
                return (directions * radii).reshape(shape[0], -1)[:, : sizes.points].copy()
        raise ValueError(f"unknown layout {sizes.layout}")
