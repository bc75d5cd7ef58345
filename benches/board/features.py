"""Times each feature through each of Python's interfaces, small and large, against our fastest way to do the same.

A row's figure is the first time over the second.
"""

import argparse
import os
import sys
import traceback
from pathlib import Path

import rustnufft

import results
from feature.interfaces import EVERY, Data
from feature.rows import ROWS
from machine import Machine, core_count
from pages.features import SIZES, details
from race import Clock

SMALL = 64
"""A small input has so many times fewer points and modes."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("device", choices=["cpu", "gpu"])
    add("rows", nargs="*", help=f"default: all of {', '.join(row.name for row in ROWS)}")
    add("--interfaces", nargs="+", choices=EVERY, default=EVERY)
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--rounds", type=int, default=5)
    add("--shrink", type=int, default=1, metavar="N", help="N times less data, to test the benchmark")
    add("--json", type=Path, help="write everything here, for report.py")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - {row.name for row in ROWS}:
        parser.error(f"there is no row {', '.join(unknown)}")
    machine, has_failed = Machine(arguments.device), False
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_PLATFORMS="cuda" if machine.on_gpu else "cpu")
    run = results.start("features", arguments.device, arguments.shrink)
    run["machine"] = machine.name() + ("" if machine.on_gpu else f", {core_count()} threads")
    cases = (
        (row, interface, size)
        for row in ROWS
        if row.name in arguments.rows or not arguments.rows
        for interface in row.interfaces
        if interface in arguments.interfaces
        for size in arguments.sizes
    )
    for row, interface, size in cases:
        try:
            actions = row.prepare(Data(machine, interface, arguments.shrink * (SMALL if size == "small" else 1)))
            # The cache knows a set of points from their second coming.
            for action in 2 * actions:
                action()
            ours, plain = Clock(machine, arguments.rounds).medians(actions)
        except Exception:  # noqa: BLE001
            has_failed = True
            print(f"{row.name} failed through {interface}: {traceback.format_exc()}", file=sys.stderr)
            continue
        labels = {"name": row.name, "title": row.title, "against": row.plain, "interface": interface, "size": size}
        run["rows"].append(labels | {"ours": ours, "plain": plain})
        results.write(run, arguments.json)
        rustnufft.clear_cache()
    print(*details([run]), sep="\n\n")
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
