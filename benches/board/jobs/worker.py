"""Runs a stopwatch in a process of its own, so that a crash, a hang or a GPU's fault loses one measurement."""

import faulthandler
import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Self

from figures import Record
from jobs.stopwatch import Stopwatch

Method = Callable[..., Record]

SECONDS_TO_EXIT = 5


def serve(connection: Connection, make: Callable[[], Stopwatch], environment: dict[str, str]) -> None:
    faulthandler.enable()
    os.environ.update(environment)
    stopwatch = make()
    while request := connection.recv():
        method, arguments = request
        try:
            connection.send((method(stopwatch, *arguments), True))
        except Exception as error:  # noqa: BLE001 - each library has exceptions of its own
            connection.send(({"failure": f"{type(error).__name__}: {str(error).strip()}"}, stopwatch.is_healthy()))


class Worker:
    """The process starts with the first request, and again after one that it did not survive."""

    def __init__(self, make: Callable[[], Stopwatch], environment: dict[str, str], timeout: float) -> None:
        self._arguments, self._timeout = (make, environment), timeout
        self._running: tuple[BaseProcess, Connection] | None = None

    def ask(self, method: Method, *arguments: object) -> Record:
        """The record of a method of `Stopwatch`, or one with only a `failure`."""
        process, connection = self._running = self._running or self._start()
        try:
            connection.send((method, arguments))
            if connection.poll(self._timeout):
                record, is_healthy = connection.recv()
            else:
                record, is_healthy = {"failure": f"no answer in {self._timeout:g} s"}, False
        except (EOFError, OSError):
            process.join(SECONDS_TO_EXIT)
            record, is_healthy = {"failure": f"the process ended with status {process.exitcode}"}, False
        if not is_healthy:
            self._kill()
        return dict(record)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception: object, *_: object) -> None:
        # An orderly exit lets a profiler write its report.
        if self._running and not exception and self._running[0].is_alive():
            self._running[1].send(None)
            self._running[0].join(self._timeout)
        self._kill()

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(theirs, *self._arguments))
        process.start()
        theirs.close()
        return process, ours

    def _kill(self) -> None:
        if self._running:
            self._running[0].kill()
            self._running[0].join()
        self._running = None
