"""Runs each test on every device and kind of array that this machine has. The others are reported as skipped."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest

import rustnufft

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "1")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")


def require(device):
    if device == "cuda" and not rustnufft.gpu_count():
        pytest.skip("needs a GPU")
    return device


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return require(request.param)


@pytest.fixture
def cuda():
    return require("cuda")


@dataclass
class Place:
    """How to put a NumPy array there, and the options that run a transform there."""

    put: Any
    options: dict = field(default_factory=dict)

    def holds(self, array):
        like = self.put(np.zeros(1))
        return type(array) is type(like) and getattr(array, "device", None) == getattr(like, "device", None)


@pytest.fixture(params=["numpy-cpu", "numpy-cuda", "cupy-cuda", "torch-cpu", "torch-cuda", "jax-cpu", "jax-cuda"])
def place(request):
    name, device = request.param.split("-")
    require(device)
    framework = pytest.importorskip(name)
    if name == "numpy":
        return Place(np.array, {"device": device})
    if name == "torch":
        return Place(lambda array: framework.tensor(array, device=device))
    if name == "jax":
        return Place(lambda array: framework.device_put(array, framework.devices(device)[0]))
    return Place(framework.asarray)


@pytest.fixture(autouse=True)
def fresh_cache():
    limit = rustnufft.cache_info().limit
    rustnufft.clear_cache()
    yield
    rustnufft.set_cache_limit(limit)
