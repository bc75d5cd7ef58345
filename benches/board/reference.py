"""Exact samples of one transform, and the error of an answer against them."""

import hashlib
import math
import tempfile
from pathlib import Path

import numpy as np

import exact
from machine import Array, Machine

SAMPLES = {1: 128, 2: 256, 3: 128}
# A CPU takes a minute for each 1e9 terms, so it sums fewer samples of the largest problems.
MOST_CPU_TERMS, FEWEST_SAMPLES = 1 << 28, 32


def first_and_last(batch: Array) -> Array:
    return batch[:: max(len(batch) - 1, 1)]


class Reference:
    """The sums run on a GPU if there is one. `coordinates` and `targets` are (d, M), and `data` leads with the batch."""

    def __init__(self, kind: int, modes: tuple[int, ...], coordinates: Array, targets: Array, data: Array) -> None:
        self._machine, self._kind, self._modes = Machine.fastest(), kind, modes
        points, count = coordinates.shape[1], SAMPLES[kind]
        self._shape = (len(data), *(modes if kind == 1 else [points]))
        if kind != 2 and not self._machine.on_gpu:
            count = min(count, max(FEWEST_SAMPLES, MOST_CPU_TERMS // points))
        # Stratified on each axis, as the error sits at the band's edge.
        random = np.random.default_rng(2)
        strata = [(random.permutation(count) + random.random(count)) * (n / count) for n in self._shape[1:]]
        self._indices = np.stack(strata).astype(int)
        self._flat_indices = np.ravel_multi_index(tuple(self._indices), self._shape[1:])
        arrays = [self._machine.xp.asarray(array) for array in (coordinates, targets, first_and_last(data))]
        self._exact = self._sum(*arrays).get() if self._machine.on_gpu else self._remembered_sum(arrays)

    def error(self, output: Array, real: bool = False) -> float:
        """The relative l2 error over samples of the first and last vectors, or over their real parts."""
        if output.shape != self._shape:
            raise RuntimeError(f"the result has shape {output.shape} instead of {self._shape}")
        ends, expected = first_and_last(output), self._exact.real if real else self._exact
        if isinstance(output, np.ndarray):
            found = ends[:, *self._indices]
        else:
            found = ends.reshape(len(ends), -1).take(self._machine.xp.asarray(self._flat_indices), axis=1).get()
        error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        return float(error) if np.isfinite(error) else math.inf

    def _remembered_sum(self, arrays: list[Array]) -> Array:
        """On a CPU the sum takes longer than the whole measurement, so it is kept between runs."""
        digest = hashlib.sha256(Path(exact.__file__).read_bytes() + repr((self._modes, self._kind)).encode())
        for array in (*arrays, self._flat_indices):
            digest.update(np.ascontiguousarray(array).data)
        path = Path(tempfile.gettempdir()) / f"rustnufft-board-{digest.hexdigest()[:24]}.npy"
        if not path.exists():
            np.save(path, self._sum(*arrays))
        return np.load(path)

    def _sum(self, coordinates: Array, targets: Array, data: Array) -> Array:
        xp = self._machine.xp
        if self._kind == 1:
            frequencies = (self._indices.T - np.array(self._modes) // 2).astype("f8", order="C")
            return exact.type1(xp, coordinates, data, xp.asarray(frequencies))
        flat = xp.asarray(self._flat_indices)
        if self._kind == 3:
            return exact.type1(xp, coordinates, data, targets.take(flat, axis=1).T.astype("f8"))
        return exact.type2(xp, coordinates.take(flat, axis=1), data)
