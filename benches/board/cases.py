"""The cases of cases.tsv. Type 3 has as many targets as points, uniform over the range of the modes."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

FEWEST_MODES, FEWEST_POINTS = 16, 100


@dataclass(frozen=True)
class Sizes:
    """The columns that both boards have."""

    name: str
    device: str
    modes: tuple[int, ...]
    points: int
    layout: str
    precision: str
    tolerance: float
    batch: int
    types: tuple[int, ...]

    @property
    def real_type(self) -> str:
        return "float32" if self.precision == "f32" else "float64"

    @property
    def complex_type(self) -> str:
        return "complex64" if self.precision == "f32" else "complex128"

    def shrunk(self, factor: int) -> Self:
        """With about this many times fewer points and modes."""
        each_axis = factor ** (1 / len(self.modes))
        modes = tuple(max(round(n / each_axis), min(n, FEWEST_MODES)) for n in self.modes)
        return replace(self, modes=modes, points=max(self.points // factor, min(self.points, FEWEST_POINTS)))


@dataclass(frozen=True)
class Case(Sizes):
    studies: tuple[str, ...]


def read_table(path: Path, device: str) -> list[dict[str, Any]]:
    """A device's rows, with the columns of `Sizes` parsed."""
    with path.open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["device"] == device]
    return [
        {
            **row,
            "modes": tuple(map(int, row["modes"].split("x"))),
            "points": int(row["points"]),
            "tolerance": float(row["tolerance"]),
            "batch": int(row["batch"]),
            "types": tuple(map(int, row["types"].split(","))),
        }
        for row in rows
    ]


def load(device: str) -> list[Case]:
    rows = read_table(Path(__file__).with_name("cases.tsv"), device)
    for row in rows:
        row["studies"] = tuple(study for study in row["studies"].split(",") if study != "-")
    return [Case(**row) for row in rows]
