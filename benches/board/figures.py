"""The figures that follow from measured rows."""

import math
from collections.abc import Iterable
from statistics import geometric_mean
from typing import Any

Record = dict[str, Any]

SIZE_HEADER = "Modes | Points | Layout | Precision | Tolerance | Batch"


def label(row: Record) -> str:
    return f"{row['case']['name']} type {row['type']}"


def is_within_tolerance(row: Record) -> bool:
    return bool(row["ours"]["error"] <= row["case"]["tolerance"])


def best_peer(row: Record, figure: str = "execute") -> Record:
    return dict(min((peer for peer in row["peers"] if peer["eligible"]), key=lambda peer: peer[figure]))


def peer_name(peer: Record) -> str:
    if peer["library"] == "cuFINUFFT":
        return str(peer["setting"])
    return str(peer["library"] + ("" if peer["setting"] == "default" else f", {peer['setting']}"))


def ratio(row: Record, figure: str = "execute") -> float:
    return float(best_peer(row, figure)[figure] / row["ours"][figure])


def mean_ratio(rows: Iterable[Record], figure: str = "execute") -> float:
    """The geometric mean over the rows that are within their tolerance."""
    ratios = [ratio(row, figure) for row in rows if is_within_tolerance(row)]
    return geometric_mean(ratios) if ratios else math.nan


def peer_set_points(row: Record) -> float:
    """NaN on a CPU."""
    return float(best_peer(row, "one_shot").get("set_points", math.nan))


def slowest_set_points(rows: Iterable[Record]) -> tuple[float, str] | None:
    """Our largest time over cuFINUFFT's for setting uniform points of types 1 and 2, and its row."""
    own = (row for row in uniform_rows(rows) if row["case"]["layout"] == "uniform")
    ratios = ((row["ours"]["set_points"] / peer_set_points(row), label(row)) for row in own)
    return max((entry for entry in ratios if math.isfinite(entry[0])), default=None)


def floor(row: Record, rates: dict[str, float]) -> tuple[float, str]:
    """The least time for our width and grid, and which rate sets it.

    Coordinates, values and modes move once, and the fine grid is written once and read once.
    A point makes two real multiply-adds for each cell that it touches.
    """
    case, ours = row["case"], row["ours"]
    dimensions, real = len(case["modes"]), 4 if case["precision"] == "f32" else 8
    elements = case["points"] + math.prod(case["modes"]) + 2 * math.prod(ours["grid"])
    moved = real * (dimensions * case["points"] + 2 * case["batch"] * elements)
    multiply_adds = 2 * case["batch"] * case["points"] * ours["width"] ** dimensions
    return max((moved / rates["bytes"], "memory"), (multiply_adds / rates[case["precision"]], "arithmetic"))


def milliseconds(seconds: float) -> str:
    value = 1e3 * seconds
    if math.isnan(value):
        return "–"
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def uniform_rows(rows: Iterable[Record]) -> list[Record]:
    """Types 1 and 2, over which the board's means are taken."""
    return [row for row in rows if row["type"] != 3]


def type3_rows(rows: Iterable[Record]) -> list[Record]:
    return [row for row in rows if row["type"] == 3]


def thread_count(threads: int) -> str:
    return f"{threads} thread{'s' if threads > 1 else ''}"


def scientific(value: float, digits: int = 0) -> str:
    return f"{value:.{digits}e}".replace("e-0", "e-")


def describe_case(case: Record) -> str:
    batch = f" × {case['batch']}" if case["batch"] > 1 else ""
    return (
        f"{case['name']}: {'×'.join(map(str, case['modes']))}, {case['points']:,} {case['layout']}{batch},"
        f" {case['precision']}, {scientific(case['tolerance'])}"
    )


def size_cells(sizes: Record) -> list[str]:
    """A case or a job, under `SIZE_HEADER`."""
    shape = ["×".join(map(str, sizes["modes"])), f"{sizes['points']:,}", sizes["layout"]]
    return [*shape, sizes["precision"], scientific(sizes["tolerance"]), str(sizes["batch"])]
