"""The peers' programs. Each keeps its plans where the job allows, and gets its own layout of the points."""

import importlib
from typing import Any

import numpy as np

import peers
from jobs.caller import Caller
from jobs.data import Call
from jobs.table import Job
from machine import Array, Machine

Setting = tuple[str, str]


def settings(job: Job, kind: int) -> list[Setting]:
    """Each library and setting to try, the reference default first."""
    if job.device == "cpu":
        return [*(("FINUFFT", name) for name in peers.FINUFFT_SETTINGS), ("ducc0", "one call"), ("ducc0", "plan")]
    # Its third method only spreads.
    usable = (name for name, options in peers.CUFINUFFT_SETTINGS.items() if (kind, options.get("gpu_method")) != (2, 3))
    return [("cuFINUFFT", name) for name in usable]


def make(job: Job, machine: Machine, threads: int, library: str, setting: str) -> Caller:
    if library == "ducc0":
        return Ducc(job, threads, is_planned=setting == "plan")
    if library == "FINUFFT":
        return Finufft(job, machine, peers.finufft_options(setting, threads))
    return Finufft(job, machine, peers.CUFINUFFT_SETTINGS[setting])


class Finufft(Caller):
    """FINUFFT, or cuFINUFFT with CuPy's copies. Real data crosses the bus as real."""

    interleaved = False

    def __init__(self, job: Job, machine: Machine, options: dict[str, float]) -> None:
        super().__init__(job)
        self._machine, self._options = machine, options
        self._package = importlib.import_module("cufinufft" if machine.on_gpu else "finufft")
        self._plans: dict[int, Any] = {}

    def transform(self, kind: int, call: Call) -> Array:
        job, xp = self.job, self._machine.xp
        is_new = kind not in self._plans or job.reuse == "nothing"
        if is_new:
            self._plans[kind] = peers.finufft_plan(self._package, job, kind, call.modes, self._options)
        plan = self._plans[kind]
        if is_new or job.reuse == "shape":
            targets = dict(zip("stu", xp.asarray(call.targets), strict=False)) if kind == 3 else {}
            plan.setpts(*xp.asarray(call.points), **targets)
        data = xp.asarray(call.inputs[kind]).astype(job.complex_type, copy=False)
        result = self.wanted_part(kind, plan.execute(data))
        return self._machine.to_host(result) if job.arrays == "host" else result


class Ducc(Caller):
    def __init__(self, job: Job, threads: int, is_planned: bool) -> None:
        import ducc0

        super().__init__(job)
        self._nufft, self._is_planned = ducc0.nufft, is_planned
        self._options = {"epsilon": job.tolerance, "nthreads": threads}
        self._plans: dict[int, Any] = {}

    def transform(self, kind: int, call: Call) -> Array:
        data = call.inputs[kind].astype(self.job.complex_type, copy=False)
        result = np.empty((len(data), *(call.modes if kind == 1 else [self.job.points])), data.dtype)
        if kind == 3:
            self._type3(call, {"points_in": data, "points_out": result, "forward": False})
        else:
            self._uniform(kind, call, {"points" if kind == 1 else "grid": data, "out": result, "forward": kind == 2})
        return self.wanted_part(kind, result)

    def _needs_plan(self, kind: int) -> bool:
        return kind not in self._plans or self.job.reuse != "plan"

    def _uniform(self, kind: int, call: Call, arrays: dict[str, Any]) -> None:
        name, settings = "nu2u" if kind == 1 else "u2nu", {"coord": call.points, **self._options}
        if not self._is_planned:
            getattr(self._nufft, name)(**settings, **arrays)
            return
        if self._needs_plan(kind):
            self._plans[kind] = self._nufft.plan(nu2u=kind == 1, grid_shape=call.modes, **settings)
        getattr(self._plans[kind], name)(**arrays)

    def _type3(self, call: Call, arrays: dict[str, Any]) -> None:
        settings = {"coord_in": call.points, "coord_out": call.targets, **self._options}
        if not self._is_planned:
            self._nufft.experimental.nu2nu(**settings, **arrays)
            return
        if self._needs_plan(3):
            self._plans[3] = self._nufft.experimental.plan3(**settings)
        self._plans[3].exec(**arrays)
