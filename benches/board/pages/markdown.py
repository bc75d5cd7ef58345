"""Tables, and the marked blocks of a page that hold generated text."""

import math
from collections.abc import Iterable
from pathlib import Path

MISSING = "–"


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    lines = [header.split(" | "), ["---"] * len(header.split(" | ")), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def side_by_side(columns: dict[str, dict[str, str]]) -> str:
    """A table with a row for each figure that any column has."""
    names = dict.fromkeys(name for column in sorted(columns.values(), key=len, reverse=True) for name in column)
    rows = ([name, *(column.get(name, MISSING) for column in columns.values())] for name in names)
    return table(" | ".join(["Figure", *columns]), rows)


def times(ratio: float) -> str:
    return MISSING if math.isnan(ratio) else f"{ratio:.2f}×"


def replace_block(page: Path, name: str, paragraphs: list[str]) -> None:
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text().partition(start)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"{page} lacks the markers {start} and {end}")
    body = "\n\n".join(paragraphs)
    page.write_text(f"{before}{start}\n{body}\n{end}{after}")
