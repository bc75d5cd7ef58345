"""A job on host arrays as a Rust program does it, through bridge/caller.rs."""

import ctypes
import math
import weakref
from dataclasses import replace

import numpy as np

from jobs.caller import Caller
from jobs.data import Call
from jobs.table import Job
from machine import Array
from ours import Bridge, RawArray, Settings

SAME_POINTS, NEW_POINTS, ONE_CALL = range(3)


class FromRust(Caller):
    def __init__(self, job: Job, bridge: Bridge, threads: int) -> None:
        super().__init__(job)
        self._bridge = bridge
        self._complex_inputs: dict[int, Array] = {}
        self._caller = bridge.c.board_caller(bridge.device(threads)[0], job.precision == "f64")
        weakref.finalize(self, bridge.c.board_free_caller, self._caller)

    def prepare(self, call: Call) -> Call:
        """The Rust functions take complex data, so that is what their caller holds."""
        for kind, data in call.inputs.items():
            if kind not in self._complex_inputs or self._complex_inputs[kind].shape != data.shape:
                self._complex_inputs[kind] = data.astype(self.job.complex_type, copy=False)
        return replace(call, inputs=self._complex_inputs)

    def transform(self, kind: int, call: Call) -> Array:
        job, c = self.job, self._bridge.c
        first_step = {"plan": SAME_POINTS, "shape": NEW_POINTS, "nothing": ONE_CALL}[job.reuse]
        step = SAME_POINTS if first_step == NEW_POINTS and kind != job.types[0] else first_step
        arrays = (call.points, call.targets if kind == 3 else call.points, call.inputs[kind])
        raw = (RawArray * 3)(*(RawArray(array.ctypes.data, array.size, False) for array in arrays))
        settings = Settings.of(job, kind, call.modes)
        output = self._bridge.checked(c.board_call(self._caller, step, ctypes.byref(settings), raw))
        shape = (job.batch, *(call.modes if kind == 1 else [job.points]))
        size = math.prod(shape) * np.dtype(job.complex_type).itemsize
        memory = (ctypes.c_char * size).from_address(ctypes.c_size_t.from_address(output).value)
        weakref.finalize(memory, c.board_free_output, output)
        return self.wanted_part(kind, np.frombuffer(memoryview(memory), job.complex_type).reshape(shape))
