"""The random data of one row, and the error of an answer to it."""

import functools
import hashlib
import math
import tempfile
from pathlib import Path

import numpy as np

import exact
from cases import Case
from machine import Array, Machine

SAMPLES = {1: 128, 2: 256, 3: 128}
SPOKE = 500


class Problem:
    """One case as one type. `coordinates` and type 3's `targets` are (d, M); `input` and `output` lead with the batch."""

    def __init__(self, machine: Machine, case: Case, kind: int) -> None:
        self.machine, self.case, self.kind = machine, case, kind
        self.real, self.complex = ("f4", "c8") if case.precision == "f32" else ("f8", "c16")
        self._random = machine.xp.random.RandomState(1)
        self.coordinates = self._layout().astype(self.real)
        self.targets = self._targets().astype(self.real) if kind == 3 else self.coordinates[:0]
        values, modes = (case.batch, case.points), (case.batch, *case.modes)
        source, target = {1: (values, modes), 2: (modes, values), 3: (values, values)}[kind]
        noise = self._random.standard_normal(2 * math.prod(source))
        self.input = noise.astype(self.real).view(self.complex).reshape(source)
        self.output = machine.xp.zeros(target, self.complex)
        machine.synchronize()

    def _layout(self) -> Array:
        xp, case, random = self.machine.xp, self.case, self._random
        shape = (len(case.modes), case.points)
        match case.layout:
            case "uniform":
                return random.random_sample(shape) * math.tau - math.pi
            case "gaussian":
                return xp.clip(random.standard_normal(shape) * (math.pi / 6), -math.pi, math.pi)
            case "clump":
                return random.random_sample(shape) * xp.asarray([[8 * math.pi / n] for n in case.modes])
            case "radial":
                spokes = np.random.default_rng(1).standard_normal((shape[0], -(-case.points // SPOKE), 1))
                directions = xp.asarray(spokes / np.linalg.norm(spokes, axis=0))
                radii = xp.asarray(np.linspace(-math.pi, math.pi, SPOKE))
                return (directions * radii).reshape(shape[0], -1)[:, : case.points].copy()
        raise ValueError(f"unknown layout {case.layout}")

    def _targets(self) -> Array:
        unit = self._random.random_sample(self.coordinates.shape) - 0.5
        return unit * self.machine.xp.asarray([[n] for n in self.case.modes])

    def spoil_output(self) -> None:
        """So that a side which writes nothing does not inherit the last one's answer."""
        self.output.view("u1").fill(0xFF)

    def error(self) -> float:
        """The relative l2 error of `output`, over samples of its first and last vectors."""
        found = self._ends(self.output).reshape(-1, self.output[0].size).take(self._samples[0], axis=1)
        error = np.linalg.norm(self.machine.to_host(found) - self._exact) / np.linalg.norm(self._exact)
        return float(error) if np.isfinite(error) else math.inf

    def _ends(self, batch: Array) -> Array:
        return batch[:: max(len(batch) - 1, 1)]

    @functools.cached_property
    def _samples(self) -> tuple[Array, Array]:
        """Flat and per-axis indices. Stratified on each axis, as the error sits at the band's edge."""
        count, shape, random = SAMPLES[self.kind], self.output.shape[1:], np.random.default_rng(2)
        axes = [((random.permutation(count) + random.random(count)) * (n / count)).astype(int) for n in shape]
        return self.machine.xp.asarray(np.ravel_multi_index(axes, shape)), np.stack(axes, axis=1)

    @functools.cached_property
    def _exact(self) -> Array:
        if self.machine.on_gpu:
            return self._direct_sum().get()
        # On a CPU the sum takes longer than the whole measurement, so it is kept between runs.
        digest = hashlib.sha256(Path(exact.__file__).read_bytes() + repr((self.case.modes, self.kind)).encode())
        for array in (self.coordinates, self.input, self._samples[0]):
            digest.update(array)
        path = Path(tempfile.gettempdir()) / f"rustnufft-board-{digest.hexdigest()[:24]}.npy"
        if not path.exists():
            np.save(path, self._direct_sum())
        return np.load(path)

    def _direct_sum(self) -> Array:
        xp, (flat, indices) = self.machine.xp, self._samples
        if self.kind == 1:
            frequencies = (indices - np.array(self.case.modes) // 2).astype("f8")
            return exact.type1(xp, self.coordinates, self._ends(self.input), xp.asarray(frequencies))
        if self.kind == 3:
            frequencies = self.targets.take(flat, axis=1).T.astype("f8")
            return exact.type1(xp, self.coordinates, self._ends(self.input), frequencies)
        return exact.type2(xp, self.coordinates.take(flat, axis=1), self._ends(self.input))
