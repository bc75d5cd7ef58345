"""Writes results of any board into the marked blocks of the manual, and draws the charts."""

import argparse
from pathlib import Path

import results
from figures import Record
from pages import chart, features, jobs, kernels, tasks
from pages.markdown import replace_block
from pages.series import collect

CHECKOUT = Path(__file__).resolve().parents[2]
HEADLINES = "docs/performance.md"
DETAILS = "benches/results/README.md"
APPLICATIONS = "docs/switching.md"


def write_board(runs: list[Record], board: str, device: str, root: Path) -> None:
    name = f"{board}:{device}"
    if board == "features":
        own = [run for run in runs if (run["board"], run["device"]) == (board, device)]
        return replace_block(root / DETAILS, name, features.details(own))
    if board == "tasks":
        for page in HEADLINES, APPLICATIONS:
            if paragraphs := tasks.details([run for run in runs if run["board"] == board], page == APPLICATIONS):
                replace_block(root / page, board, paragraphs)
        return None
    every = collect(runs, board, device)
    if not every:
        raise SystemExit(f"no row of {name} was measured against the peers")
    if board == "jobs":
        headlines, details = jobs.headlines(every), jobs.details(every)
    else:
        picture = f"benches/results/board-{device}.svg"
        headlines, details = kernels.headlines(every, f"../{picture}"), kernels.details(every)
        chart.draw(every, root / picture)
    replace_block(root / HEADLINES, name, headlines)
    replace_block(root / DETAILS, name, details)
    print(f"wrote {name}:", ", ".join(f"{len(series.rows)} rows for {series.title}" for series in every))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files; a later one's rows replace an earlier one's")
    parser.add_argument("--root", type=Path, default=CHECKOUT, help=f"the folder that holds {HEADLINES} and {DETAILS}")
    arguments = parser.parse_args()
    runs = [results.read(path) for path in arguments.results]
    if arguments.root.resolve() == CHECKOUT and any(run["shrink"] != 1 for run in runs):
        raise SystemExit("shrunken problems do not belong in the manual: name a copy of it with --root")
    for board, device in dict.fromkeys((run["board"], run["device"]) for run in runs):
        write_board(runs, board, device, arguments.root)


if __name__ == "__main__":
    main()
