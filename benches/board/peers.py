"""The peers' sides: cuFINUFFT on a GPU; FINUFFT and ducc0 on a CPU."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from problem import Problem
from side import Side


def versions(on_gpu: bool) -> dict[str, str]:
    names = ["cuFINUFFT"] if on_gpu else ["ducc0", "FINUFFT"]
    return {name: importlib.import_module(name.lower()).__version__ for name in names}


def candidates(problem: Problem, threads: int) -> list[Callable[[], Side]]:
    """Every setting to try, the reference default first."""
    if problem.machine.on_gpu:
        options = [{"gpu_method": m, "upsampfac": factor} for m in (1, 2, 3) for factor in (2.0, 1.25)]
        return [functools.partial(CuFinufft, problem, option) for option in [{}, *options]]
    if problem.kind == 3:
        return [functools.partial(Finufft, problem, threads, factor) for factor in (0, 2.0, 1.25)]
    return [functools.partial(side, problem, threads) for side in (Finufft, Ducc, DuccInOneCall)]


def plan_arguments(problem: Problem) -> dict[str, Any]:
    """FINUFFT's default signs and order are ours."""
    return {"n_trans": problem.case.batch, "eps": problem.case.tolerance, "dtype": np.dtype(problem.complex).name}


def plan_shape(problem: Problem) -> tuple[int, tuple[int, ...] | int]:
    """The type, and the modes or type 3's dimension."""
    return problem.kind, len(problem.case.modes) if problem.kind == 3 else problem.case.modes


def target_arguments(problem: Problem) -> dict[str, Any]:
    return dict(zip("stu", problem.targets, strict=False))


class CuFinufft(Side):
    library = "cuFINUFFT"

    def __init__(self, problem: Problem, options: dict[str, float]) -> None:
        import cufinufft

        if options:
            self.setting = f"m{options['gpu_method']}, σ {options['upsampfac']:g}"
        self._plan = plan = cufinufft.Plan.__new__(cufinufft.Plan)
        try:
            plan.__init__(*plan_shape(problem), **plan_arguments(problem), **options)
        except RuntimeError:
            plan._plan = None  # Its destructor would free the plan that was never made.
            raise
        plan.setpts(*problem.coordinates, **target_arguments(problem))
        # Timed calls go straight to C, as ours do: its Python checks would count on the smallest case.
        self._points = [
            argument
            for axes in (problem.coordinates, problem.targets)
            for argument in (len(axes) and problem.case.points, *[*(a.data.ptr for a in axes[::-1]), *[None] * 3][:3])
        ]
        arrays = (problem.input.data.ptr, problem.output.data.ptr)
        self._arrays = arrays[::-1] if problem.kind == 2 else arrays

    def execute(self) -> None:
        if status := self._plan._exec_plan(self._plan._plan, *self._arrays):
            raise RuntimeError(f"execute returned {status}")

    def one_shot(self) -> None:
        if status := self._plan._setpts(self._plan._plan, *self._points):
            raise RuntimeError(f"setpts returned {status}")
        self.execute()


class PlannedOnCpu(Side):
    def __init__(self, problem: Problem, threads: int) -> None:
        self.problem, self.threads = problem, threads
        self._run = self.plan()

    def plan(self) -> Callable[[], object]:
        """Plans, sets the points, and returns the call that executes."""
        raise NotImplementedError

    def execute(self) -> None:
        self._run()

    def one_shot(self) -> object:
        run = self.plan()
        run()
        return run


class Finufft(PlannedOnCpu):
    library = "FINUFFT"

    def __init__(self, problem: Problem, threads: int, upsampling: float = 0) -> None:
        self.options = {"nthreads": threads, "upsampfac": upsampling, **plan_arguments(problem)}
        if upsampling:
            self.setting = f"σ {upsampling:g}"
        super().__init__(problem, threads)

    def plan(self) -> Callable[[], object]:
        import finufft

        problem = self.problem
        plan = finufft.Plan(*plan_shape(problem), **self.options)
        plan.setpts(*problem.coordinates, **target_arguments(problem))
        return functools.partial(plan.execute, problem.input, problem.output)


class Ducc(PlannedOnCpu):
    library = "ducc0"

    def __init__(self, problem: Problem, threads: int) -> None:
        import ducc0

        self.nufft, self.is_type1 = ducc0.nufft, problem.kind == 1
        interleaved = np.ascontiguousarray(problem.coordinates.T)
        self.settings = {"coord": interleaved, "epsilon": problem.case.tolerance, "nthreads": threads}
        source, target = (a[0] if problem.case.batch == 1 else a for a in (problem.input, problem.output))
        self.arrays = {"points" if self.is_type1 else "grid": source, "out": target, "forward": not self.is_type1}
        super().__init__(problem, threads)

    def plan(self) -> Callable[[], object]:
        plan = self.nufft.plan(nu2u=self.is_type1, grid_shape=self.problem.case.modes, **self.settings)
        return functools.partial(plan.nu2u if self.is_type1 else plan.u2nu, **self.arrays)


class DuccInOneCall(Ducc):
    """Without a plan it skips a sorted copy of the points, which can win a one-shot."""

    setting = "one call"

    def plan(self) -> Callable[[], object]:
        function = self.nufft.nu2u if self.is_type1 else self.nufft.u2nu
        return functools.partial(function, **self.settings, **self.arrays)
