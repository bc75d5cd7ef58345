"""The feature board's table."""

from figures import Record, milliseconds
from pages.markdown import MISSING, table, times

SIZES = ("small", "large")


def details(runs: list[Record]) -> list[str]:
    """A later run's rows replace an earlier one's."""
    found = {(row["name"], row["interface"], row["size"]): row for run in runs for row in run["rows"]}
    lines = []
    for name, interface in dict.fromkeys(key[:2] for key in found):
        rows = [found.get((name, interface, size)) for size in SIZES]
        first = next(filter(None, rows))
        figures = (
            cell
            for row in rows
            for cell in ((milliseconds(row["ours"]), times(row["ours"] / row["plain"])) if row else (MISSING,) * 2)
        )
        lines.append([f"`{name}`: {first['title']}", interface, first["against"], *figures])
    header = "Feature | Interface | Against | Small, ms | Ratio | Large, ms | Ratio"
    return [f"{runs[-1]['machine']}, on {runs[-1]['date']}.", table(header, lines)]
