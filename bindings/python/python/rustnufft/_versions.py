"""The oldest release of each framework that the package works with."""

import re

OLDEST = {"NumPy": (1, 23), "CuPy": (13, 0), "PyTorch": (2, 8), "JAX": (0, 8, 2)}


def require_release(name: str, version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < OLDEST[name]:
        oldest = ".".join(map(str, OLDEST[name]))
        raise ImportError(f"rustnufft needs {name} {oldest} or newer, but this is {version}: upgrade it")
