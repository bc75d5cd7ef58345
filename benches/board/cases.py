"""The cases of cases.tsv. Type 3 has as many targets as points, uniform over the range of the modes."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    name: str
    device: str
    modes: tuple[int, ...]
    points: int
    layout: str
    precision: str
    tolerance: float
    batch: int
    types: tuple[int, ...]
    studies: tuple[str, ...]


def load(device: str) -> list[Case]:
    with Path(__file__).with_name("cases.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["device"] == device]
    return [
        Case(
            name=row["name"],
            device=device,
            modes=tuple(map(int, row["modes"].split("x"))),
            points=int(row["points"]),
            layout=row["layout"],
            precision=row["precision"],
            tolerance=float(row["tolerance"]),
            batch=int(row["batch"]),
            types=tuple(map(int, row["types"].split(","))),
            studies=tuple(study for study in row["studies"].split(",") if study != "-"),
        )
        for row in rows
    ]
