"""Writes results of either board into the marked blocks of the manual, and draws the charts."""

import argparse
from pathlib import Path

import results
from figures import Record
from pages import chart, jobs, kernels
from pages.markdown import replace_block
from pages.series import collect

DOCS = Path(__file__).resolve().parents[2] / "docs"
HEADLINES, DETAILS = "performance.md", "benchmark-results.md"


def write_board(runs: list[Record], board: str, device: str, docs: Path) -> None:
    every, name = collect(runs, board, device), f"{board}:{device}"
    if not every:
        raise SystemExit(f"no row of {name} was measured against the peers")
    if board == "jobs":
        headlines, details = jobs.headlines(every), jobs.details(every)
    else:
        picture = f"board-{device}.svg"
        headlines, details = kernels.headlines(every, picture), kernels.details(every)
        chart.draw(every, docs / picture)
    replace_block(docs / HEADLINES, name, headlines)
    replace_block(docs / DETAILS, name, details)
    print(f"wrote {name}:", ", ".join(f"{len(series.rows)} rows for {series.title}" for series in every))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files; a later one's rows replace an earlier one's")
    parser.add_argument("--docs", type=Path, default=DOCS, help=f"the folder of {HEADLINES} and {DETAILS}")
    arguments = parser.parse_args()
    runs = [results.read(path) for path in arguments.results]
    if arguments.docs.resolve() == DOCS and any(run["shrink"] != 1 for run in runs):
        raise SystemExit("shrunken problems do not belong in the manual: name a copy of it with --docs")
    for board, device in dict.fromkeys((run["board"], run["device"]) for run in runs):
        write_board(runs, board, device, arguments.docs)


if __name__ == "__main__":
    main()
