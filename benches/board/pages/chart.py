"""The board as a bar chart: how many times faster than the peer's best each row is."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import figures
from figures import Record
from pages.series import Series

COLOURS = {1: "#1f6fb2", 2: "#e08a1e", 3: "#3f9b57"}
BAR = 0.38


def draw_panel(axes: Axes, rows: list[Record], names: list[str], title: str) -> None:
    for kind in sorted({row["type"] for row in rows}):
        own = [row for row in rows if row["type"] == kind]
        shift = (row["case"]["types"].index(kind) - (len(row["case"]["types"]) - 1) / 2 for row in own)
        places = [names.index(figures.describe_case(row["case"])) + BAR * s for row, s in zip(own, shift, strict=True)]
        bars = axes.barh(places, list(map(figures.ratio, own)), BAR, color=COLOURS[kind], label=f"type {kind}")
        notes = ["" if figures.is_within_tolerance(row) else " (over tolerance)" for row in own]
        labels = [f"{figures.ratio(row):.1f}×{note}" for row, note in zip(own, notes, strict=True)]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.axvline(1, color="#444444", linewidth=1, linestyle="--")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.margins(x=0.1)
    axes.set_title(title, loc="left", fontsize=10)
    axes.set_xlabel("the peer's best execute time over ours")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)


def draw(panels: list[Series], path: Path) -> None:
    cases = (figures.describe_case(row["case"]) for series in panels for row in series.rows)
    names = list(dict.fromkeys(cases))
    # Text stays text, and the same results give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "board", "font.size": 9})
    height = 1.4 + 0.21 * max(len(series.rows) for series in panels)
    figure = Figure(figsize=(6 + 3 * len(panels), height), layout="constrained", facecolor="white")
    every_axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, series in zip(every_axes, panels, strict=True):
        mean = f"geometric mean {figures.mean_ratio(figures.uniform_rows(series.rows)):.2f}×"
        draw_panel(axes, series.rows, names, f"{series.title}: {mean}")
    figure.legend(*every_axes[0].get_legend_handles_labels(), loc="outside lower left", ncols=3, frameon=False)
    hardware = " and ".join(dict.fromkeys(series.hardware for series in panels))
    figure.suptitle(f"rustnufft against the best of {panels[-1].peers}, on {hardware}", fontweight="bold")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
