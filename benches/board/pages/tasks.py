"""The task board's tables."""

from figures import Record, milliseconds
from pages.markdown import MISSING, table, times

HEADER = "Task | Device | Peer | Ours, ms | Peer's, ms | Speed-up | MB: ours / peer's | Difference"
DEVICES = {"cpu": "CPU", "cuda": "GPU"}


def errors(row: Record) -> list[str]:
    return [row[side]["error"] for side in ("ours", "peer") if "error" in row[side]]


def cells(row: Record) -> list[str]:
    ours, peer = row["ours"], row["peer"]
    return [
        f"`{row['name']}`: {row['title']}",
        DEVICES[row["device"]],
        row["against"],
        *(milliseconds(side["seconds"]) for side in (ours, peer)),
        times(peer["seconds"] / ours["seconds"]),
        f"{ours['bytes'] / 1e6:.0f} / {peer['bytes'] / 1e6:.0f}" if row["device"] == "cpu" else MISSING,
        MISSING if row["difference"] is None else f"{row['difference']:.0e}",
    ]


def details(runs: list[Record], of_applications: bool) -> list[str]:
    """A later run's rows replace an earlier one's. It is empty if the runs have no such rows."""
    rows = (row for run in runs for row in run["rows"] if row["name"].startswith("app-") == of_applications)
    found = {(row["name"], row["device"]): row for row in rows}
    if failed := [name for (name, _), row in found.items() if errors(row)]:
        raise SystemExit(f"these tasks failed: {', '.join(failed)}")
    by_device = {row["device"]: run for run in runs for row in run["rows"]}
    provenance = " ".join(
        f"The {DEVICES[device]}'s rows were measured on {run['date']} on {run['machine']}."
        for device, run in by_device.items()
    )
    return [provenance, table(HEADER, map(cells, found.values()))] if found else []
