"""The job board's headlines and tables."""

import math

import figures
from figures import Record, milliseconds, scientific
from jobs import scores
from pages.markdown import MISSING, side_by_side, table, times
from pages.series import Series, provenance

SETS = {"main": "Main set", "other": "Other shapes"}


def headlines(every: list[Series]) -> list[str]:
    return [provenance(every), side_by_side({series.title: summary(series) for series in every})]


def details(every: list[Series]) -> list[str]:
    parts = [provenance(every), f"```sh\n{command(every)}\npython benches/board/report.py results.json\n```"]
    parts += ["### Jobs", job_table([row for series in every for row in series.rows])]
    for series in every:
        parts += [f"### Milliseconds for one call, {series.title}", floor_rule(series.rates), comparison(series.rows)]
    return parts


def command(every: list[Series]) -> str:
    words = ["python benches/board/whole_jobs.py --device", every[0].device]
    rows = [row for series in every for row in series.rows]
    if every[0].threads:
        words += ["--threads", ",".join(str(series.threads) for series in every)]
    if any(row["job"]["group"] != "main" for row in rows):
        words += ["--set all"]
    if any("rust" in row for row in rows):
        words += ["--rust"]
    if first := dict.fromkeys(study["case"] for series in every for study in series.studies):
        words += ["--first", ",".join(first)]
    return " ".join([*words, "--json results.json"])


def rows_of(series: Series, group: str) -> list[Record]:
    return [row for row in series.rows if row["job"]["group"] == group]


def summary(series: Series) -> dict[str, str]:
    column = {}
    for group, title in SETS.items():
        if rows := [row for row in rows_of(series, group) if scores.has_ratio(row)]:
            worst = min(rows, key=scores.ratio)
            column[f"{title}, geometric mean"] = f"**{times(scores.mean_ratio(rows))}** ({len(rows)} jobs)"
            column[f"{title}, worst job"] = f"{times(scores.ratio(worst))} ({worst['job']['name']})"
    column["Jobs within tolerance: ours"] = f"{sum(map(scores.is_sound, series.rows))} of {len(series.rows)}"
    for study in series.studies:
        cold, warm = f"{study['cold']:.2f} s", f"{study['warm']:.2f} s"
        seconds = warm if series.threads else f"{cold} with an empty driver cache, {warm} with a full one"
        column[f"First call of a new process, {study['case']}"] = seconds
    return column


def time_cell(record: Record) -> str:
    return "failed" if "failure" in record else milliseconds(record.get("seconds", math.nan))


def time_cells(row: Record) -> list[str]:
    if scores.has_ratio(row):
        ratio = f"**{times(scores.ratio(row))}**"
    else:
        ratio = "over tolerance" if "error" in row["ours"] and not scores.is_sound(row) else MISSING
    return [time_cell(row["ours"]), time_cell(row["peer"]), ratio, milliseconds(row["floor"])]


def job_table(rows: list[Record]) -> str:
    def cells(row: Record) -> list[str]:
        job = row["job"]
        use = [job["arrays"], job["real"].replace("-", MISSING), job["reuse"]]
        types = ", ".join(map(str, job["types"]))
        return [job["name"], job["work"], job["group"], types, *figures.size_cells(job), *use]

    header = f"Job | Work | Set | Types | {figures.SIZE_HEADER} | Arrays | Real | Reuse"
    return table(header, map(cells, {row["job"]["name"]: row for row in rows}.values()))


def floor_rule(rates: dict[str, float]) -> str:
    gigabytes = {name: f"{rate / 1e9:,.0f} GB/s" for name, rate in rates.items()}
    text = f"The floors are at the measured copy rate of {gigabytes['bytes']}"
    if "upload" not in rates:
        return f"{text}."
    pinned = f"{gigabytes['upload']} to the GPU and {gigabytes['download']} from it"
    return f"{text}, and for host arrays at the pinned rates of {pinned}."


def comparison(rows: list[Record]) -> str:
    def cells(row: Record) -> list[str]:
        rust = time_cell(row.get("rust", {}))
        if "error" in row.get("rust", {}) and not scores.is_sound(row, "rust"):
            rust += ", over tolerance"
        errors = (scientific(row[side]["error"], 1) if "error" in row[side] else MISSING for side in ("ours", "peer"))
        settings = scores.peer_settings(row) if "best" in row["peer"] else MISSING
        return [row["job"]["name"], *time_cells(row), rust, settings, *errors]

    header = "Job | Ours | Peer's best | Ratio | Floor | Ours from Rust | Peer's setting | Our error | Its error"
    return table(header, map(cells, rows))
