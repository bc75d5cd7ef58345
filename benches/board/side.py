"""What the benchmark asks of a library."""

from abc import ABC, abstractmethod


class Side(ABC):
    """One library at one setting, planned for one problem. Refusals raise RuntimeError."""

    library: str
    setting = "default"

    @abstractmethod
    def execute(self) -> None:
        """One transform from the problem's input to its output."""

    @abstractmethod
    def one_shot(self) -> object:
        """On a GPU, sets the points and executes. On a CPU, also plans, and returns the plan."""
