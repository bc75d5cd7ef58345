"""The ways in which Python's users call a feature."""

import importlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from cases import Sizes
from inputs import Inputs
from machine import Array, Machine
from race import Action

ARRAYS, EAGER, COMPILED, JIT = EVERY = "arrays", "PyTorch", "torch.compile", "jax.jit"


class Data:
    """The board's random data, in the arrays of NumPy or CuPy, at one size. `own` moves them to the interface."""

    def __init__(self, machine: Machine, interface: str, shrink: int) -> None:
        self.machine, self.interface, self.shrink, self.xp = machine, interface, shrink, machine.xp

    def draw(
        self, modes: tuple[int, ...], points: int, layout: str = "uniform", precision: str = "f32"
    ) -> tuple[Array, tuple[int, ...]]:
        """Points of shape (M, d), and the shape of the modes. Later noise has this precision."""
        sizes = Sizes("", "", modes, points, layout, precision, 0.0, 1, ()).shrunk(self.shrink)
        self._inputs = Inputs(self.machine, sizes)
        return self.xp.ascontiguousarray(self._inputs.coordinates().T), sizes.modes

    def noise(self, *shape: int) -> Array:
        return self._inputs.noise(math.prod(shape)).reshape(shape)

    def own(self, array: Array) -> Any:
        if self.interface == JIT:
            return importlib.import_module("jax").numpy.from_dlpack(array.copy())
        return array if self.interface == ARRAYS else importlib.import_module("torch").from_dlpack(array)

    def call(self, function: Callable[..., Any], *arrays: Array) -> Action:
        """The function of these arrays, as a user of the interface runs it."""
        arguments = [self.own(array) for array in arrays]
        if self.interface == JIT:
            jax = importlib.import_module("jax")
            compiled = jax.jit(function)
            return lambda: jax.block_until_ready(compiled(*arguments))
        if self.interface == COMPILED:
            function = importlib.import_module("torch").compile(function, fullgraph=True, dynamic=False)
        return lambda: function(*arguments)


class Row(NamedTuple):
    name: str
    title: str
    plain: str
    """What it is held against: the same work, or its core, by the fastest calls."""
    interfaces: tuple[str, ...]
    prepare: Callable[[Data], tuple[Action, Action]]
