"""The kernel board's headlines and tables."""

import math
from statistics import geometric_mean

import figures
from figures import Record, milliseconds, scientific
from pages.markdown import MISSING, side_by_side, table, times
from pages.series import Series, provenance

# About what a GPU takes for one launch and one synchronise. A floor below it bounds nothing.
LAUNCH_SECONDS = 1e-5
STUDIES = {
    "tenfold": "Cost per point at ten times the points",
    "clump": "Cost of `clump` over the case's own layout",
    "deterministic": "Cost of the deterministic option",
    "real-values": "Speed of real values over complex ones",
    "real-modes": "Speed of real modes over complex ones",
    "threads": "Speed of two threads over one",
    "clump-threads": "Speed of two threads over one, on `clump`",
}


def headlines(every: list[Series], picture: str) -> list[str]:
    summaries = side_by_side({series.title: summary(series.rows) | real_gains(series.studies) for series in every})
    return [provenance(every), summaries, f"![Each row's speed over the peer's best setting]({picture})"]


def details(every: list[Series]) -> list[str]:
    device, last = every[0].device, every[-1]
    threads = f" --threads {','.join(str(series.threads) for series in every)}" if last.threads else ""
    studies = [study for series in every for study in series.studies]
    command = f"python benches/board --device {device}{threads}{' --studies' if studies else ''} --json results.json"
    parts = [provenance(every), f"```sh\n{command}\npython benches/board/report.py results.json\n```"]
    parts += ["### Cases", case_table([row for series in every for row in series.rows])]
    for series in every:
        parts += [f"### Milliseconds, {series.title}", comparison(series.rows)]
    parts += [f"### Stages and floors, {last.title}", floor_rule(last.rates), anatomy(last)]
    return parts + ([f"### Scaling on the {device.upper()}", study_table(studies)] if studies else [])


def summary(every: list[Record]) -> dict[str, str]:
    column: dict[str, str] = {}
    if rows := figures.uniform_rows(every):
        worst = min(rows, key=figures.ratio)
        spreading = [row for row in rows if row["type"] == 1 and len(row["case"]["modes"]) == 3]
        default = geometric_mean(row["peers"][0].get("execute", math.nan) / row["ours"]["execute"] for row in rows)
        column |= {
            "Execute, geometric mean": f"**{times(figures.mean_ratio(rows))}**",
            "Execute, 3D type 1": times(figures.mean_ratio(spreading)),
            "Execute, worst row": f"{times(figures.ratio(worst))} ({figures.label(worst)})",
            "One-shot, geometric mean": times(figures.mean_ratio(rows, "one_shot")),
            f"Execute, against {rows[0]['peers'][0]['library']}'s defaults": times(default),
        }
    if slowest := figures.slowest_set_points(every):
        column["Setting uniform points: our time over cuFINUFFT's, at most"] = f"{times(slowest[0])} ({slowest[1]})"
    if rows := figures.type3_rows(every):
        column["Type 3, execute"] = times(figures.mean_ratio(rows))
        column["Type 3, one-shot"] = times(figures.mean_ratio(rows, "one_shot"))
    peers_within = sum(figures.best_peer(row)["error"] <= row["case"]["tolerance"] for row in every)
    return column | {
        "Rows within tolerance: ours": f"{sum(map(figures.is_within_tolerance, every))} of {len(every)}",
        "Rows within tolerance: the peer's best": f"{peers_within} of {len(every)}",
    }


def real_gains(studies: list[Record]) -> dict[str, str]:
    def is_fft_heavy(record: Record) -> bool:
        complex_plan = record["plans"][1]
        return bool(2 * complex_plan["fourier"] >= complex_plan["gridding"])

    values, modes = (
        [record for record in studies if record["study"] == f"real-{side}"] for side in ("values", "modes")
    )
    column = {}
    for title, records in [
        ("values", values),
        ("modes, where the FFT is a third or more", filter(is_fft_heavy, modes)),
    ]:
        if gains := [record["variant"] / record["base"] for record in records]:
            column[f"Gain from real {title}: mean / least"] = f"{times(geometric_mean(gains))} / {times(min(gains))}"
    return column


def case_table(rows: list[Record]) -> str:
    cases = {row["case"]["name"]: row["case"] for row in rows}
    cells = ([name, *figures.size_cells(case)] for name, case in cases.items())
    return table(f"Case | {figures.SIZE_HEADER}", cells)


def comparison(rows: list[Record]) -> str:
    def cells(row: Record) -> list[object]:
        ours, best, once = row["ours"], figures.best_peer(row), figures.best_peer(row, "one_shot")
        return [
            figures.label(row),
            milliseconds(ours["execute"]),
            f"{milliseconds(best['execute'])} ({figures.peer_name(best)})",
            f"**{times(figures.ratio(row))}**" if figures.is_within_tolerance(row) else "over tolerance",
            milliseconds(row["peers"][0].get("execute", math.nan)),
            scientific(ours["error"], 1),
            scientific(best["error"], 1),
            f"{milliseconds(ours['one_shot'])} / {milliseconds(once['one_shot'])}",
            times(figures.ratio(row, "one_shot")),
        ]

    default = f"{rows[0]['peers'][0]['library']}'s default"
    header = f"Row | Ours | Peer's best | Ratio | {default} | Our error | Its error | One-shot: ours / best | Ratio"
    return table(header, map(cells, rows))


def floor_rule(rates: dict[str, float]) -> str:
    return (
        "The floor is the longer of two times: that of moving the coordinates, values and modes once and the fine\n"
        f"grid twice, at the measured copy rate of {rates['bytes'] / 1e9:,.0f} GB/s; and that of two multiply-adds for"
        f" each cell\nthat a point touches, at the peak of {rates['f32'] / 1e9:,.0f} billion a second in f32 and"
        f" {rates['f64'] / 1e9:,.0f} billion in f64."
    )


def anatomy(series: Series) -> str:
    on_gpu = series.device == "gpu"

    def floor_cells(row: Record) -> list[str]:
        floor, bound = figures.floor(row, series.rates)
        if row["type"] == 3:
            return [MISSING, MISSING]
        if on_gpu and floor < LAUNCH_SECONDS:
            return ["launch latency", MISSING]
        return [f"{milliseconds(floor)} ({bound})", f"{row['ours']['execute'] / floor:.1f}×"]

    def cells(row: Record) -> list[object]:
        ours = row["ours"]
        points = [ours["set_points"], *([figures.peer_set_points(row)] if on_gpu else [])]
        return [
            figures.label(row),
            ours["width"] or MISSING,
            "×".join(map(str, ours["grid"])) or MISSING,
            " / ".join(map(milliseconds, points)),
            milliseconds(ours["gridding"]),
            milliseconds(ours["fourier"]),
            *floor_cells(row),
            f"{ours['bytes'] / 1e6:,.1f}",
        ]

    points = "Set points: ours / cuFINUFFT" if on_gpu else "Set points"
    header = f"Row | Width | Fine grid | {points} | Spread or interpolate | FFT | Floor | Ours over floor | MB"
    return table(header, map(cells, series.rows))


def study_table(studies: list[Record]) -> str:
    rows = []
    for study, title in STUDIES.items():
        ratios: dict[str, list[str]] = {}
        for record in (record for record in studies if record["study"] == study):
            ratios.setdefault(record["case"], []).append(f"{record['variant'] / record['base']:.2f}")
        if ratios:
            rows.append([title, "; ".join(f"{case}: {' / '.join(both)}" for case, both in ratios.items())])
    for record in (record for record in studies if record["study"] == "first"):
        seconds = f"{record['cold']:.2f} s with a cold driver cache, {record['warm']:.2f} s with a warm one"
        rows.append(["First plan and transform, after CUDA's own start", f"{record['case']}: {seconds}"])
    return table("Figure | Type 1 / type 2", rows)
