"""Timing that stands up to a noisy machine: the sides take turns, so they all meet the same noise."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from machine import Machine

Action = Callable[[], object]

GPU_TURN, CPU_TURN = 0.002, 0.02
# Idle OpenMP and rayon threads spin for a while, on the cores that the next side needs.
CPU_PAUSE = 0.005


@dataclass
class Clock:
    machine: Machine
    rounds: int

    def turn(self, action: Action) -> float:
        """The median of as many runs as fill one turn, and of at least one."""
        if not self.machine.on_gpu:
            time.sleep(CPU_PAUSE)
        times = [self.machine.seconds(action)]
        while sum(times) < (GPU_TURN if self.machine.on_gpu else CPU_TURN):
            times.append(self.machine.seconds(action))
        return statistics.median(times)

    def race(self, actions: Sequence[Action]) -> list[list[float]]:
        """Each warmed-up action's time in each round. Every round starts with another action."""
        times: list[list[float]] = [[] for _ in actions]
        for first in range(self.rounds):
            for offset in range(len(actions)):
                index = (first + offset) % len(actions)
                times[index].append(self.turn(actions[index]))
        return times

    def medians(self, actions: Sequence[Action]) -> list[float]:
        return [statistics.median(times) for times in self.race(actions)]
