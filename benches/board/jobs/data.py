"""A job's arrays for each call, and the error of a result."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from inputs import Inputs
from jobs.table import Job
from machine import Array, Machine, core_count
from reference import Reference

# Call 0 warms up. The next is checked, so that a side which misses the change of points is caught.
CHECKED_CALL, LAST_CALL = 1, 24
ELEMENTS_FOR_A_THREAD = 1 << 21


@dataclass(frozen=True)
class Call:
    """The arguments of one call, where the job's arrays live. The targets are empty but for type 3."""

    points: Array
    targets: Array
    modes: tuple[int, ...]
    inputs: dict[int, Array]


def scaled(array: Array, factor: Array) -> Array:
    """A new array. Threads share a large one on the host, whose new pages would take longer than the job."""
    threads = min(core_count(), array.size // ELEMENTS_FOR_A_THREAD)
    if threads < 2 or not isinstance(array, np.ndarray):
        return array * factor
    result = np.empty(array.shape, array.dtype)
    sources, parts = (np.array_split(whole.reshape(-1), threads) for whole in (array, result))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.multiply, sources, [factor] * threads, parts))
    return result


class JobData:
    """Drawn once, on a GPU if there is one. Each call scales the points a little, so no two are the same."""

    def __init__(self, job: Job) -> None:
        self.job, self._maker = job, Machine.fastest()
        inputs = Inputs(self._maker, job)
        no_targets = self._maker.xp.empty((0, 0), job.real_type)
        self._axes = [inputs.coordinates(), inputs.targets() if 3 in job.types else no_targets]
        lengths = {1: job.points, 2: math.prod(self._modes(LAST_CALL)), 3: job.points}
        noise = {kind: inputs.noise(job.batch * lengths[kind], job.has_real_input(kind)) for kind in job.types}
        self._noise = {kind: self._place(flat) for kind, flat in noise.items()}
        self._placed_points: dict[bool, list[Array]] = {}
        points, targets = (axes * self._scale(CHECKED_CALL) for axes in self._axes)
        geometry = (self._modes(CHECKED_CALL), points, targets)
        self._references = {
            kind: Reference(kind, *geometry, self._shaped(flat, kind, CHECKED_CALL)) for kind, flat in noise.items()
        }

    def call(self, index: int, interleaved: bool) -> Call:
        """With points of shape (M, d) if interleaved, and otherwise (d, M)."""
        if interleaved not in self._placed_points:
            arranged = (axes.T.copy(order="C") if interleaved else axes for axes in self._axes)
            self._placed_points[interleaved] = list(map(self._place, arranged))
        points, targets = self._placed_points[interleaved]
        if self.job.reuse != "plan":
            points, targets = (scaled(array, self._scale(index)) for array in (points, targets))
        inputs = {kind: self._shaped(noise, kind, index) for kind, noise in self._noise.items()}
        return Call(points, targets, self._modes(index), inputs)

    def error(self, kind: int, result: Array) -> float:
        """Of the result of `CHECKED_CALL`."""
        if isinstance(result, np.ndarray) != (self.job.arrays == "host"):
            raise RuntimeError(f"the result is not on the {self.job.arrays}")
        return self._references[kind].error(result, self.job.has_real_result(kind))

    def _place(self, array: Array) -> Array:
        return self._maker.to_host(array) if self.job.arrays == "host" else array

    def _scale(self, index: int) -> Array:
        return np.dtype(self.job.real_type).type(1 if self.job.reuse == "plan" else 1 - index / 512)

    def _modes(self, index: int) -> tuple[int, ...]:
        growth = 2 * index if self.job.reuse == "nothing" else 0
        return tuple(n + growth if n > 1 else n for n in self.job.modes)

    def _shaped(self, noise: Array, kind: int, index: int) -> Array:
        shape = (self.job.batch, *(self._modes(index) if kind == 2 else [self.job.points]))
        return noise[: math.prod(shape)].reshape(shape)
