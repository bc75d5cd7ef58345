"""The jobs of table.tsv. benches/README.md explains the columns."""

import math
from dataclasses import dataclass
from pathlib import Path

import cases


@dataclass(frozen=True)
class Job(cases.Sizes):
    group: str
    work: str
    arrays: str
    real: str
    reuse: str

    def has_real_input(self, kind: int) -> bool:
        return self.real == ("modes" if kind == 2 else "values")

    def has_real_result(self, kind: int) -> bool:
        return self.real == {1: "modes", 2: "values"}.get(kind)

    def floor(self, rates: dict[str, float]) -> float:
        """Seconds to move a call's arrays once: over the bus from and to a GPU's host, and otherwise in memory."""
        point_sets = 0 if self.reuse == "plan" else 2 if 3 in self.types else 1
        read, written, modes = point_sets * self.points * len(self.modes), 0, math.prod(self.modes)
        for kind in self.types:
            read += self.batch * (modes if kind == 2 else self.points) * (1 if self.has_real_input(kind) else 2)
            written += self.batch * (modes if kind == 1 else self.points) * (1 if self.has_real_result(kind) else 2)
        size = 4 if self.precision == "f32" else 8
        if self.device == "gpu" and self.arrays == "host":
            return size * (read / rates["upload"] + written / rates["download"])
        return size * (read + written) / rates["bytes"]


def load(device: str) -> list[Job]:
    return [Job(**row) for row in cases.read_table(Path(__file__).with_name("table.tsv"), device)]
