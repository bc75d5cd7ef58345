"""Fits the GPU's cost model to measured times, and tells what each form of spreading and interpolation is worth.

    python benches/board/costs.py [--library FILE]

A sweep of densities and widths runs each form alone on one grid. A form's factor is the geometric mean of its measured
over its predicted time: `walk_factors` in host/backend/gpu/cost/gridding.rs is to be multiplied by it. Its worth is the
most by which a form that could replace it is slower, over both types. Then the kernel board runs with each form off.
"""

import argparse
import itertools
import json
import math
import os
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import cases
import ours
from cases import Case
from figures import Record
from machine import Machine
from problem import Problem

FORMS_3D = ["narrow", "wide", "tensor_narrow", "tensor_wide", "split"]
# "walk" is interpolation by any form's walk, in place of the gather.
SWITCHES = [*FORMS_3D, "walk"]
TOLERANCES = {"f32": [1e-2, 1e-3, 1e-4, 1e-5, 1e-6], "f64": [1e-3, 1e-6, 1e-9, 1e-12]}
MODES = (128, 128, 128)
POINTS_PER_CELL = [0.02, 0.1, 0.5, 1.0]
# Each form that another could replace on every card.
REPLACEMENTS = {"narrow": "wide", "tensor_narrow": "tensor_wide", "tensor_wide": "tensor_narrow"}
ROUNDS = 3


def measure(bridge: ours.Bridge, problem: Problem, off: Iterable[str], upsampling: float = 0) -> Record:
    """A plan's choices, its measured stages, and their predictions."""
    os.environ["RUSTNUFFT_FORMS_OFF"] = ",".join(off)
    side = ours.Ours(bridge, problem, 0, upsampling)
    gridding, fourier = map(min, zip(*(side.stage_seconds() for _ in range(ROUNDS)), strict=True))
    plan = side.info()
    plan["method"], _, predicted = plan["method"].partition("; predicted ")
    return plan | {"gridding": gridding, "fourier": fourier, "predicted": predicted}


def sweep(bridge: ours.Bridge, machine: Machine) -> Iterator[tuple[Case, dict[tuple[str, str], Record]]]:
    """For each case, each form's record under its verb and its name."""
    for precision, density in itertools.product(TOLERANCES, POINTS_PER_CELL):
        points = int(density * 8 * math.prod(MODES))
        for tolerance in TOLERANCES[precision]:
            case = Case("sweep", "gpu", MODES, points, "uniform", precision, tolerance, 1, (1, 2), ())
            type1, type2 = (Problem(machine, case, kind) for kind in case.types)
            found = {("interpolate", "gather"): measure(bridge, type2, ["walk"], 2)}
            for form in FORMS_3D:
                others = [other for other in FORMS_3D if other != form]
                for verb, problem, off in [("spread", type1, others), ("interpolate", type2, [*others, "gather"])]:
                    try:
                        record = measure(bridge, problem, off, 2)
                    except RuntimeError:
                        continue
                    if "inf" not in record["predicted"]:
                        found[verb, form] = record
            yield case, found


def fit(bridge: ours.Bridge, machine: Machine) -> dict[str, list[float]]:
    """Prints the factors, and returns how many times as long each form's replacement takes in each case."""
    ratios, worths = defaultdict(list), defaultdict(list)
    for case, found in sweep(bridge, machine):
        for (verb, form), record in found.items():
            predicted = json.loads(record["predicted"])
            ratios[case.precision, verb, form].append(record["gridding"] / predicted[verb != "spread"])
            ratios[case.precision, "FFT", "–"].append(record["fourier"] / predicted[2])
        both = {
            form: found["spread", form]["gridding"]
            + min(found.get(("interpolate", way), {}).get("gridding", math.inf) for way in (form, "gather"))
            for verb, form in found
            if verb == "spread"
        }
        for form, replacement in REPLACEMENTS.items():
            if form in both and replacement in both:
                worths[form].append(both[replacement] / both[form])
    print("| Precision | Stage | Form | Factor | Its range |\n|---|---|---|---|---|")
    for key, own in sorted(ratios.items()):
        print(f"| {' | '.join(key)} | {statistics.geometric_mean(own):.2f} | {min(own):.2f} to {max(own):.2f} |")
    return worths


def board_losses(bridge: ours.Bridge, machine: Machine) -> dict[str, list[str]]:
    """For each switch, the cases whose method changes, with their time for both types over the usual."""
    losses = defaultdict(list)
    for case in (case for case in cases.load("gpu") if case.types == (1, 2)):
        problems = [Problem(machine, case, kind) for kind in case.types]
        usual = [measure(bridge, problem, []) for problem in problems]
        # In 1D and 2D nothing can replace the narrow form.
        for switch in SWITCHES if len(case.modes) == 3 else SWITCHES[1:]:
            without = [measure(bridge, problem, [switch]) for problem in problems]
            if without[0]["method"] != usual[0]["method"]:
                slow, fast = (sum(plan["gridding"] + plan["fourier"] for plan in plans) for plans in (without, usual))
                losses[switch].append(f"{case.name} {slow / fast:.2f}")
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--library", type=Path, help="a prebuilt librustnufft_board.so (default: build it with cargo)")
    os.environ["RUSTNUFFT_FORMS_OFF"] = ""
    loaded = ours.Bridge(parser.parse_args().library or ours.build()), Machine("gpu")
    worths = fit(*loaded)
    losses = board_losses(*loaded)
    print("\n| Form | Greatest worth | The board's cases without it |\n|---|---|---|")
    for switch in SWITCHES:
        worth = f"{max(worths[switch]):.2f}" if worths.get(switch) else "–"
        print(f"| {switch} | {worth} | {', '.join(losses[switch]) or 'None changes'} |")
