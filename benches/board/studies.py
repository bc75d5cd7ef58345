"""Us against ourselves: what real data, more points, clumps, a second thread and repeatable bits cost."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import cases
from cases import Case
from machine import Machine
from ours import Bridge, Ours
from problem import Problem
from race import Clock


def measure(clock: Clock, bridge: Bridge, problem: Problem, study: str, threads: int) -> dict[str, Any]:
    """Two times, `base` and `variant`, whose ratio is the study's figure."""
    record = {"study": study, "case": problem.case.name, "type": problem.kind}
    if study == "first":
        return record | first_transforms(bridge, problem)
    if study.startswith("real-"):
        return record | real_side(clock, bridge, problem, study.removeprefix("real-"), threads)

    def changed(**changes: Any) -> Problem:
        return Problem(problem.machine, replace(problem.case, **changes), problem.kind)

    match study:
        case "tenfold":
            more = changed(points=10 * problem.case.points)
            sides = Ours(bridge, problem, threads), Ours(bridge, more, threads)
        case "clump":
            sides = Ours(bridge, problem, threads), Ours(bridge, changed(layout="clump"), threads)
        case "deterministic":
            sides = Ours(bridge, problem, threads), Ours(bridge, problem, threads, deterministic=True)
        case "threads" | "clump-threads":
            problem = problem if study == "threads" else changed(layout="clump")
            sides = Ours(bridge, problem, 2), Ours(bridge, problem, 1)
        case _:
            raise ValueError(f"unknown study {study}")
    for side in sides:
        side.execute()
    base, variant = clock.medians([side.execute for side in sides])
    return record | {"base": base, "variant": variant / 10 if study == "tenfold" else variant}


def real_side(clock: Clock, bridge: Bridge, problem: Problem, side: str, threads: int) -> dict[str, Any]:
    """Here `base` is the real transform, so the ratio is its gain."""
    real = Problem(problem.machine, problem.case, problem.kind, side)
    sides = Ours(bridge, real, threads), Ours(bridge, problem, threads)
    real.spoil_output()
    for one in sides:
        one.execute()
    if not real.error() <= problem.case.tolerance:
        raise RuntimeError(f"with real {side} the error is {real.error():.1e}")
    base, variant = clock.medians([one.execute for one in sides])
    stages = [list(map(statistics.median, zip(*(one.stage_seconds() for _ in range(3)), strict=True))) for one in sides]
    plans = [one.info() | {"gridding": own[0], "fourier": own[1]} for one, own in zip(sides, stages, strict=True)]
    return {"base": base, "variant": variant, "plans": plans}


def first_transforms(bridge: Bridge, problem: Problem) -> dict[str, float]:
    """Runs this file twice, with a driver cache that starts empty."""
    command = [sys.executable, __file__, str(bridge.path), problem.case.name, str(problem.kind)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"CUDA_CACHE_PATH": cache, "CUDA_CACHE_DISABLE": "0"}
        return {state: json.loads(subprocess.check_output(command, env=environment)) for state in ("cold", "warm")}


def first_transform(library: Path, case: Case, kind: int) -> float:
    """From loading the library to the first result, once CUDA has started."""
    machine = Machine("gpu")
    problem = Problem(machine, case, kind)

    def run() -> Ours:
        ours = Ours(Bridge(library), problem, 0)
        ours.execute()
        return ours

    return machine.seconds(run)


if __name__ == "__main__":
    library, name, kind = sys.argv[1:]
    print(first_transform(Path(library), next(c for c in cases.load("gpu") if c.name == name), int(kind)))
