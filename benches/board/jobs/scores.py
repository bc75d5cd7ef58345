"""The figures that follow from measured jobs."""

import math
from collections.abc import Iterable
from statistics import geometric_mean

import figures
from figures import Record, milliseconds


def is_sound(row: Record, side: str = "ours") -> bool:
    """It ran, and within its tolerance."""
    return bool(row[side].get("error", math.inf) <= row["job"]["tolerance"])


def has_ratio(row: Record) -> bool:
    return is_sound(row) and "seconds" in row.get("peer", {})


def ratio(row: Record) -> float:
    return float(row["peer"]["seconds"] / row["ours"]["seconds"])


def mean_ratio(rows: Iterable[Record]) -> float:
    ratios = [ratio(row) for row in rows if has_ratio(row)]
    return geometric_mean(ratios) if ratios else math.nan


def peer_settings(row: Record) -> str:
    return "; ".join(dict.fromkeys(map(figures.peer_name, row["peer"]["best"])))


def describe_side(row: Record, side: str) -> str:
    record = row[side]
    if "failure" in record:
        return f"FAILED ({record['failure']})"
    return (
        f"{milliseconds(record['seconds']):>6} ms (least {milliseconds(min(record['calls']))},"
        f" first {milliseconds(record['warm_up'])}), error/tol {record['error'] / row['job']['tolerance']:.2f}"
        f"{'' if is_sound(row, side) else ' OVER'}"
    )


def describe(row: Record) -> str:
    parts = [f"{row['job']['name']:4}{describe_side(row, 'ours')}, floor {milliseconds(row['floor'])}"]
    if "rust" in row:
        parts.append(f"Rust {describe_side(row, 'rust')}")
    if "failure" in (peer := row.get("peer", {})):
        parts.append(f"peer {describe_side(row, 'peer')}")
    elif peer:
        earlier = ", earlier" if "reused" in peer else ""
        parts.append(f"peer {milliseconds(peer['seconds'])} ({peer_settings(row)}{earlier})")
    return " | ".join([*parts, f"{ratio(row):.2f}x"] if has_ratio(row) else parts)


def summarise(rows: list[Record]) -> str:
    compared = [row for row in rows if has_ratio(row)]
    text = f"{sum(map(is_sound, rows))} of {len(rows)} within tolerance"
    if not compared:
        return text
    worst = min(compared, key=ratio)
    mean = f"geometric mean of {len(compared)}: {mean_ratio(compared):.2f}x"
    return f"{text}; {mean}, worst {ratio(worst):.2f}x ({worst['job']['name']})"
