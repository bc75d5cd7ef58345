"""A job on host arrays as a Rust program does it, through bridge/caller.rs."""

import ctypes
import math
import weakref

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
        settings = Settings.of(job, job.types[0], job.modes, job.real)
        self._caller = bridge.c.board_caller(bridge.device(threads)[0], ctypes.byref(settings))
        weakref.finalize(self, bridge.c.board_free_caller, self._caller)

    def transform(self, kind: int, call: Call) -> Array:
        job, c = self.job, self._bridge.c
        first_step = {"plan": SAME_POINTS, "shape": NEW_POINTS, "nothing": ONE_CALL}[job.reuse]
        step = SAME_POINTS if first_step == NEW_POINTS and kind != job.types[0] else first_step
        arrays = (call.points, call.targets if kind == 3 else call.points, call.inputs[kind].view(job.real_type))
        raw = (RawArray * 3)(*(RawArray(array.ctypes.data, array.size, False) for array in arrays))
        settings = Settings.of(job, kind, call.modes, job.real)
        output = self._bridge.checked(c.board_call(self._caller, step, ctypes.byref(settings), raw))
        shape = (job.batch, *(call.modes if kind == 1 else [job.points]))
        dtype = np.dtype(job.real_type if job.has_real_result(kind) else job.complex_type)
        size = math.prod(shape) * dtype.itemsize
        memory = (ctypes.c_char * size).from_address(ctypes.c_size_t.from_address(output).value)
        weakref.finalize(memory, c.board_free_output, output)
        return np.frombuffer(memoryview(memory), dtype).reshape(shape)
