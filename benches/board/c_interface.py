"""Times the board's rows through libfinufft or libcufinufft against the Rust API, in one process."""

import argparse
import ctypes
import statistics
from ctypes import c_double, c_float, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

import cases
import ours
from machine import Machine
from problem import Problem
from race import Clock
from side import Side

# finufft_opts as integers, and the place of its `nthreads`.
CpuOptions, NTHREADS = c_int * 24, 5


class ThroughC(Side):
    library = "C"

    def __init__(self, c: ctypes.CDLL, problem: Problem, threads: int) -> None:
        self.c, self.problem, self.threads, self.plan = c, problem, threads, c_void_p()
        case, machine = problem.case, problem.machine
        self.name = "cufinufft" if machine.on_gpu else "finufft"
        self.prefix = self.name + ("f" if case.precision == "f32" else "")
        options = None
        if not machine.on_gpu:
            c.finufft_default_opts(options := CpuOptions())
            options[NTHREADS] = threads
        shape = (len(case.modes), (c_int64 * 3)(*case.modes[::-1]))
        tolerance = (c_float if case.precision == "f32" else c_double)(case.tolerance)
        sign = -1 if problem.kind == 2 else 1
        self.call("makeplan", problem.kind, *shape, sign, case.batch, tolerance, ctypes.byref(self.plan), options)
        axes = [c_void_p(machine.address(axis)) for axis in problem.coordinates[::-1]]
        self.points = (c_int64(case.points), *[*axes, None, None][:3], c_int64(0), None, None, None)
        arrays = [c_void_p(machine.address(array)) for array in (problem.input, problem.output)]
        self.arrays = arrays[::-1] if problem.kind == 2 else arrays
        self.call("setpts", self.plan, *self.points)

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self.c, f"{self.prefix}_{function}")(*arguments):
            raise RuntimeError(f"{function} returned {status}")

    def execute(self) -> None:
        self.call("execute", self.plan, *self.arrays)

    def one_shot(self) -> object:
        side = self
        if self.problem.machine.on_gpu:
            self.call("setpts", self.plan, *self.points)
        else:
            side = ThroughC(self.c, self.problem, self.threads)
        side.execute()
        return side

    def __del__(self) -> None:
        if self.plan:
            self.call("destroy", self.plan)


def compare(clock: Clock, sides: list[Side], figure: str) -> tuple[float, float]:
    """Rust's time, and the median over the rounds of C's time over Rust's."""
    rust, c = clock.race([getattr(side, figure) for side in sides])
    return statistics.median(rust), statistics.median(b / a for a, b in zip(rust, c, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="such as c1 (default: all)")
    parser.add_argument("--device", choices=["gpu", "cpu"], required=True)
    parser.add_argument("--libraries", type=Path, default="target/release", help="holds ours and the board's bridge")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    machine = Machine(arguments.device)
    clock, threads = Clock(machine, arguments.rounds), 0 if machine.on_gpu else arguments.threads
    bridge = ours.Bridge(arguments.libraries / "librustnufft_board.so")
    c = ctypes.CDLL(str(arguments.libraries.resolve() / ("libcufinufft.so" if machine.on_gpu else "libfinufft.so")))
    print(machine.name())
    ratios: dict[str, list[float]] = {"execute": [], "one_shot": []}
    for case in cases.load(arguments.device):
        for kind in sorted({1, 2} & set(case.types)) if case.name in (arguments.cases or [case.name]) else []:
            problem = Problem(machine, case, kind)
            sides = [ours.Ours(bridge, problem, threads), ThroughC(c, problem, threads)]
            for side in sides:
                side.execute()
            line = f"{case.name}:{kind}".ljust(6)
            for figure, over_a_millisecond in ratios.items():
                seconds, ratio = compare(clock, sides, figure)
                over_a_millisecond += [ratio] if seconds > 1e-3 else []
                line += f"  {figure} {seconds * 1e3:8.3f} ms {ratio - 1:+6.1%}"
            print(line, flush=True)
            del problem, sides, side
            machine.release_unused_memory()
    for figure, found in ratios.items():
        if found:
            mean, worst = statistics.geometric_mean(found) - 1, max(found) - 1
            print(f"{figure}, {len(found)} rows over 1 ms: mean {mean:+.1%}, worst {worst:+.1%}")


if __name__ == "__main__":
    main()
