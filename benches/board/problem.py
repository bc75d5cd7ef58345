"""The random data of one row, and the error of an answer to it."""

import functools
import math

from cases import Case
from inputs import Inputs
from machine import Machine
from reference import Reference


class Problem:
    """One case as one type. `coordinates` and type 3's `targets` are (d, M); `input` and `output` lead with the batch."""

    def __init__(self, machine: Machine, case: Case, kind: int, real: str = "-") -> None:
        """`real` is "values" or "modes", if either side is."""
        self.machine, self.case, self.kind, self.real = machine, case, kind, real
        real_input, self._real_output = ((real == side) for side in ("values", "modes")[:: -1 if kind == 2 else 1])
        inputs = Inputs(machine, case)
        self.coordinates = inputs.coordinates()
        self.targets = inputs.targets() if kind == 3 else self.coordinates[:0]
        values, modes = (case.batch, case.points), (case.batch, *case.modes)
        source, target = {1: (values, modes), 2: (modes, values), 3: (values, values)}[kind]
        self.input = inputs.noise(math.prod(source), real_input).reshape(source)
        self.output = machine.xp.zeros(target, case.real_type if self._real_output else case.complex_type)
        machine.synchronize()

    def spoil_output(self) -> None:
        """So that a side which writes nothing does not inherit the last one's answer."""
        self.output.view("u1").fill(0xFF)

    def error(self) -> float:
        return self._reference.error(self.output, self._real_output)

    @functools.cached_property
    def _reference(self) -> Reference:
        return Reference(self.kind, self.case.modes, self.coordinates, self.targets, self.input)
