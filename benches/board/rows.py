"""Measures one row: us against every setting of the peers."""

import math
import statistics
from dataclasses import asdict
from typing import Any

import peers
from ours import Ours
from problem import Problem
from race import Clock
from side import Side

Record = dict[str, Any]

# A setting this many times behind the best in its trial run is not timed again.
GPU_CUT, CPU_CUT = 1.3, 3.0
# On a GPU, what a first run spends on loading is lost in a run this long.
LONG_RUN = 0.5


def first_run(problem: Problem, side: Side) -> Record:
    """Warms a side up, and takes its error."""
    problem.spoil_output()
    seconds = problem.machine.seconds(side.execute)
    return {"library": side.library, "setting": side.setting, "error": problem.error(), "first_run": seconds}


def try_peers(problem: Problem, threads: int) -> tuple[list[tuple[Side, Record]], list[str]]:
    """The settings that run, and the reasons of those that do not."""
    entries, refusals = [], []
    for make in peers.candidates(problem, threads):
        try:
            side = make()
            entries.append((side, first_run(problem, side)))
        except RuntimeError as refusal:
            refusals.append(f"{getattr(make, 'args', ())[1:]}: {str(refusal).strip()}")
    if not entries:
        raise RuntimeError(f"no peer ran: {refusals}")
    allowed = peers.allowed_error(problem.case.tolerance, entries[0][1]["error"])
    for _, record in entries:
        record["eligible"] = math.isfinite(record["error"]) and record["error"] <= allowed
    return entries, refusals


def time_all(clock: Clock, figure: str, us: tuple[Side, Record], others: list[tuple[Side, Record]]) -> None:
    """Adds `figure`, a method of the sides, to their records."""
    on_gpu = clock.machine.on_gpu
    others = [entry for entry in others if entry[1]["eligible"]]
    for side, record in [us, *others]:
        is_long = on_gpu and record["first_run"] > LONG_RUN and side is not us[0]
        record[figure] = record["first_run"] if is_long else clock.turn(getattr(side, figure))
    cut = min((record[figure] for _, record in others), default=0) * (GPU_CUT if on_gpu else CPU_CUT)
    finalists = [us, *(entry for entry in others if entry[1][figure] <= cut)]
    times = clock.race([getattr(side, figure) for side, _ in finalists])
    for (_, record), own in zip(finalists, times, strict=True):
        record[figure], record[f"fastest_{figure}"] = statistics.median(own), min(own)


def time_setting_points(clock: Clock, ours: Ours, record: Record, others: list[tuple[Side, Record]]) -> None:
    """Beside cuFINUFFT at its best setting for one-shot. The CPU's peers have no such step of their own."""
    entries = [(side, own) for side, own in others if own["eligible"] and isinstance(side, peers.CuFinufft)]
    rivals = sorted(entries, key=lambda entry: entry[1]["one_shot"])[:1]
    times = clock.medians([ours.set_points, *(side.set_points for side, _ in rivals)])
    for own, seconds in zip([record, *(own for _, own in rivals)], times, strict=True):
        own["set_points"] = seconds


def measure(clock: Clock, ours: Ours, threads: int, with_peers: bool) -> Record:
    problem = ours.problem
    record = first_run(problem, ours) | ours.info()
    others, refusals = try_peers(problem, threads) if with_peers else ([], [])
    for figure in ("execute", "one_shot"):
        time_all(clock, figure, (ours, record), others)
    time_setting_points(clock, ours, record, others)
    stages = zip(*(ours.stage_seconds() for _ in range(3)), strict=True)
    record["gridding"], record["fourier"] = map(statistics.median, stages)
    row = {"case": asdict(problem.case), "type": problem.kind, "threads": threads, "ours": record}
    return row | {"peers": [record for _, record in others], "refused": refusals}
