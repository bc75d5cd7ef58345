"""Writes the board's results into docs/performance.md, between markers, and draws its chart."""

import argparse
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

import chart
import figures
from figures import Record, milliseconds, scientific

STUDIES = {
    "tenfold": "Cost per point at ten times the points",
    "clump": "Cost of `clump` over the case's own layout",
    "deterministic": "Cost of the deterministic option",
    "threads": "Speed of two threads over one",
    "clump-threads": "Speed of two threads over one, on `clump`",
}


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    lines = [header.split(" | "), ["---"] * len(header.split(" | ")), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def summary(groups: dict[int, list[Record]]) -> str:
    def column(every: list[Record]) -> dict[str, str]:
        rows = figures.uniform_rows(every)
        worst = min(rows, key=figures.ratio)
        spreading = [row for row in rows if row["type"] == 1 and len(row["case"]["modes"]) == 3]
        default = geometric_mean(row["peers"][0]["execute"] / row["ours"]["execute"] for row in rows)
        peers_within = sum(figures.best_peer(row)["error"] <= row["case"]["tolerance"] for row in rows)
        return {
            "Execute, geometric mean": f"**{figures.mean_ratio(rows):.2f}×**",
            "Execute, 3D type 1": f"{figures.mean_ratio(spreading):.2f}×",
            "Execute, worst row": f"{figures.ratio(worst):.2f}× ({figures.label(worst)})",
            "One-shot, geometric mean": f"{figures.mean_ratio(rows, 'one_shot'):.2f}×",
            f"Execute, against {rows[0]['peers'][0]['library']}'s defaults": f"{default:.2f}×",
            "Rows within tolerance: ours": f"{sum(map(figures.is_within_tolerance, rows))} of {len(rows)}",
            "Rows within tolerance: the peer's best": f"{peers_within} of {len(rows)}",
        }

    columns = [column(rows) for rows in groups.values()]
    titles = [figures.thread_count(threads) if threads else "Result" for threads in groups]
    return table(" | ".join(["Figure", *titles]), ([key, *(c[key] for c in columns)] for key in columns[0]))


def case_table(rows: list[Record]) -> str:
    def cells(case: Record) -> list[object]:
        sizes = [case["name"], "×".join(map(str, case["modes"])), f"{case['points']:,}", case["layout"]]
        return [*sizes, case["precision"], scientific(case["tolerance"]), case["batch"]]

    cases = {row["case"]["name"]: row["case"] for row in rows}.values()
    return table("Case | Modes | Points | Layout | Precision | Tolerance | Batch", map(cells, cases))


def comparison(rows: list[Record]) -> str:
    def cells(row: Record) -> list[object]:
        ours, best, once = row["ours"], figures.best_peer(row), figures.best_peer(row, "one_shot")
        return [
            figures.label(row),
            milliseconds(ours["execute"]),
            f"{milliseconds(best['execute'])} ({figures.peer_name(best)})",
            f"**{figures.ratio(row):.2f}×**" if figures.is_within_tolerance(row) else "over tolerance",
            milliseconds(row["peers"][0].get("execute", math.nan)),
            scientific(ours["error"], 1),
            scientific(best["error"], 1),
            f"{milliseconds(ours['one_shot'])} / {milliseconds(once['one_shot'])}",
            f"{figures.ratio(row, 'one_shot'):.2f}×",
        ]

    default = f"{rows[0]['peers'][0]['library']}'s default"
    header = f"Row | Ours | Peer's best | Ratio | {default} | Our error | Its error | One-shot: ours / best | Ratio"
    return table(header, map(cells, rows))


def anatomy(rows: list[Record], rates: dict[str, float]) -> str:
    def cells(row: Record) -> list[object]:
        ours, (floor, bound) = row["ours"], figures.floor(row, rates)
        return [
            figures.label(row),
            ours["width"],
            "×".join(map(str, ours["grid"])),
            *(milliseconds(ours[stage]) for stage in ("set_points", "gridding", "fourier")),
            f"{milliseconds(floor)} ({bound})",
            f"{ours['execute'] / floor:.1f}×",
            f"{ours['bytes'] / 1e6:,.1f}",
        ]

    header = "Row | Width | Fine grid | Set points | Spread or interpolate | FFT | Floor | Ours over floor | MB"
    return (
        "The floor is the longer of two times: that of moving the coordinates, values and modes once and the fine\n"
        f"grid twice, at the measured copy rate of {rates['bytes'] / 1e9:,.0f} GB/s; and that of two multiply-adds for"
        f" each cell\nthat a point touches, at the peak of {rates['f32'] / 1e9:,.0f} billion a second in f32 and"
        f" {rates['f64'] / 1e9:,.0f} billion in f64.\n\n{table(header, map(cells, rows))}"
    )


def study_table(studies: list[Record]) -> str:
    rows = []
    for study, title in STUDIES.items():
        ratios: dict[str, list[str]] = {}
        for record in (record for record in studies if record["study"] == study):
            ratios.setdefault(record["case"], []).append(f"{record['variant'] / record['base']:.2f}")
        if ratios:
            rows.append([title, "; ".join(f"{case}: {' / '.join(both)}" for case, both in ratios.items())])
    for record in (record for record in studies if record["study"] == "first"):
        times = f"{record['cold']:.2f} s with a cold driver cache, {record['warm']:.2f} s with a warm one"
        rows.append(["First plan and transform, after CUDA's and cuFFT's own start", f"{record['case']}: {times}"])
    return table("Figure | Type 1 / type 2", rows)


def section(results: Record, picture: str) -> str:
    groups = figures.by_threads(results)
    peers = " and ".join(f"{name} {version}" for name, version in results["peers"].items())
    parts = [
        f"Measured on {results['date']} on {results['hardware']} ({results['description']}), against {peers}:",
        (
            f"```sh\npython benches/board --device {results['device']} --studies --json results.json\n"
            "python benches/board/report.py results.json\n```"
        ),
        summary(groups),
        f"![Each row's speed over the peer's best setting]({picture})",
        "### Cases",
        case_table(results["rows"]),
        "A type 3 case has as many targets as points, uniform over the range of its modes. It is in no mean.",
    ]
    for threads, rows in groups.items():
        parts += [f"### Milliseconds{f', {figures.thread_count(threads)}' if threads else ''}", comparison(rows)]
    most = max(groups)
    parts += [f"### Stages and floors{f', {figures.thread_count(most)}' if most else ''}"]
    parts += [anatomy(figures.uniform_rows(groups[most]), results["rates"][str(most)])]
    if results["studies"]:
        parts += ["### Scaling", study_table(results["studies"])]
    return "\n\n".join(parts)


def merge(paths: list[Path]) -> Record:
    """Later files' rows replace earlier ones. Each ratio still has both sides from one run."""
    first, *rest = (json.loads(path.read_text()) for path in paths)
    if any((run["device"], run["hardware"]) != (first["device"], first["hardware"]) for run in rest):
        raise SystemExit("the files are from different hardware")
    runs = [first, *rest]
    rows = {(figures.label(row), row["threads"]): row for run in runs for row in run["rows"] if row["peers"]}
    studies = {(s["study"], s["case"], s["type"]): s for run in runs for s in run["studies"]}
    if not rows:
        raise SystemExit("no row was measured against the peers")
    rates = {threads: own for run in runs for threads, own in run["rates"].items()}
    return dict(first, rows=list(rows.values()), studies=list(studies.values()), rates=rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON from one device")
    parser.add_argument("--page", type=Path, default=Path(__file__).parents[2] / "docs/performance.md")
    arguments = parser.parse_args()
    results, page = merge(arguments.results), arguments.page
    device = results["device"]
    page.parent.mkdir(parents=True, exist_ok=True)
    chart.draw(results, page.with_name(f"board-{device}.svg"))
    start, end = f"<!-- board:{device} -->", f"<!-- /board:{device} -->"
    text = page.read_text() if page.exists() else "# Performance\n"
    if start not in text:
        text += f"\n## {device.upper()}\n\n{start}\n{end}\n"
    body = f"{start}\n{section(results, f'board-{device}.svg')}\n{end}"
    page.write_text(re.sub(f"{start}.*{end}", lambda _: body, text, flags=re.DOTALL))


if __name__ == "__main__":
    main()
