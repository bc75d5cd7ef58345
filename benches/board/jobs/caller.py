"""What the job board asks of a library."""

from abc import ABC, abstractmethod

from jobs.data import Call
from jobs.table import Job
from machine import Array


class Caller(ABC):
    """A program that does one job with one library, and keeps what the job lets it keep."""

    interleaved = True

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def transform(self, kind: int, call: Call) -> Array:
        """A new array, where the job's arrays live."""

    def wanted_part(self, kind: int, result: Array) -> Array:
        return result.real if self.job.has_real_result(kind) else result
