"""rustnufft as the manual shows it: a plan where the points stay, the functions otherwise, and no setting."""

from typing import Any

from jobs.caller import Caller
from jobs.data import Call
from jobs.table import Job
from machine import Array


class FromPython(Caller):
    def __init__(self, job: Job) -> None:
        import rustnufft

        super().__init__(job)
        self._package: Any = rustnufft
        self._plan: Any = None
        self._device = {"device": "cuda"} if job.device == "gpu" and job.arrays == "host" else {}
        self._real = {kind: {"real": True} if job.has_real_result(kind) else {} for kind in job.types}

    def transform(self, kind: int, call: Call) -> Array:
        run = self._on_plan if self.job.reuse == "plan" else self._in_one_call
        return run(kind, call)

    def _in_one_call(self, kind: int, call: Call) -> Array:
        function = getattr(self._package, f"type{kind}")
        outputs = {1: [call.modes], 2: [], 3: [call.targets]}[kind]
        return function(
            call.points, call.inputs[kind], *outputs, self.job.tolerance, **self._real[kind], **self._device
        )

    def _on_plan(self, kind: int, call: Call) -> Array:
        if self._plan is None:
            plan, outputs = (self._package.Type3Plan, call.targets) if kind == 3 else (self._package.Plan, call.modes)
            self._plan = plan(call.points, outputs, self.job.tolerance, **self._device)
        return getattr(self._plan, "forward" if kind == 3 else f"type{kind}")(call.inputs[kind], **self._real[kind])
