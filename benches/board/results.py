"""The JSON file of one run of a board."""

import datetime
import json
from pathlib import Path

from figures import Record

VERSION = 1


def start(board: str, device: str, shrink: int) -> Record:
    date = datetime.datetime.now(datetime.UTC).date().isoformat()
    header = {"version": VERSION, "board": board, "device": device, "date": date, "shrink": shrink}
    return header | {"peers": {}, "rates": {}, "rows": [], "studies": []}


def write(results: Record, path: Path | None) -> None:
    """A run that is stopped leaves the last whole file."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        partial.write_text(json.dumps(results))
        partial.replace(path)


def read(path: Path) -> Record:
    try:
        results: Record = json.loads(path.read_text())
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot read {path}: {error}") from None
    if results.get("version") != VERSION:
        raise SystemExit(f"{path} is not a file of results of version {VERSION}")
    return results
