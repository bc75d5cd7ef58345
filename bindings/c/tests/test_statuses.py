"""Bad calls, made below the packages' own checks."""

import ctypes

import numpy as np
import pytest

INT, LONG, POINTER = ctypes.c_int, ctypes.c_int64, ctypes.c_void_p
PROTOTYPES = {
    "makeplan": [INT, INT, POINTER, INT, INT, ctypes.c_double, POINTER, POINTER],
    "setpts": [POINTER, LONG, *[POINTER] * 3, LONG, *[POINTER] * 3],
    "execute": [POINTER] * 3,
    "destroy": [POINTER],
    "default_opts": [POINTER],
}


class RawPlan:
    def __init__(self, backend):
        self.backend, self.handle = backend, POINTER()

    def call(self, name, *arguments):
        address = ctypes.cast(self.backend.function(name), POINTER).value
        return ctypes.CFUNCTYPE(INT, *PROTOTYPES[name])(address)(*arguments)

    def default_options(self):
        options = getattr(self.backend.declarations, "NufftOpts" if self.backend.on_gpu else "FinufftOpts")()
        self.call("default_opts", ctypes.byref(options))
        return options

    def make(self, kind=1, dim=1, modes=(32, 1, 1), ntrans=1, tol=1e-6, **changes):
        options = self.default_options()
        for name, value in changes.items():
            setattr(options, name, value)
        modes = modes and (LONG * 3)(*modes)
        return self.call("makeplan", kind, dim, modes, 1, ntrans, tol, ctypes.byref(self.handle), ctypes.byref(options))

    def set_points(self, count, x, target_count=0, s=None):
        x, s = (None if axis is None else self.backend.put(np.array(axis, float)) for axis in (x, s))
        return self.call("setpts", self.handle, count, self.at(x), None, None, target_count, self.at(s), None, None)

    def execute(self, c, f):
        return self.call("execute", self.handle, self.at(c), self.at(f))

    def at(self, array):
        return None if array is None else self.backend.address(array)


@pytest.fixture
def plan(backend):
    plan = RawPlan(backend)
    yield plan
    assert not plan.handle or plan.call("destroy", plan.handle) == 0


def test_default_options(plan):
    options = plan.default_options()
    found = {name: getattr(options, name) for name, _ in options._fields_ if getattr(options, name)}
    cpu = {"showwarn": 1, "fftw": 64, "spread_sort": 2, "spread_kerevalmeth": 1, "spread_kerpad": 1}
    gpu = {"gpu_sort": 1, "gpu_maxsubprobsize": 1024, "gpu_kerevalmeth": 1}
    assert found == (gpu if plan.backend.on_gpu else cpu | {"spread_nthr_atomic": -1})


@pytest.mark.parametrize(
    ("arguments", "code", "word"),
    [
        ({"kind": 0}, 10, "type"),
        ({"kind": 4}, 10, "type"),
        ({"dim": 4}, 12, "dim"),
        ({"dim": -1}, 12, "dim"),
        ({"ntrans": 0}, 9, "ntrans"),
        ({"modes": (-4, 1, 1)}, 14, "n_modes"),
        ({"modes": (2**62, 1, 1)}, 2, "limit"),
        ({"modes": None}, 21, "null"),
        ({"tol": np.nan}, 21, "tolerance"),
        ({"upsampfac": 1.0}, 7, "upsampfac"),
        ({"upsampfac": np.nan}, 7, "upsampfac"),
    ],
)
def test_makeplan_refuses(plan, arguments, code, word):
    plan.handle.value = 8
    assert plan.make(**arguments) == code
    assert not plan.handle
    assert word in plan.backend.last_error()


@pytest.mark.arrays("numpy")
@pytest.mark.parametrize(
    ("arguments", "in_2_5", "in_2_6"),
    [
        ({"tol": 1e-30}, 1, 26),
        ({"tol": 1e-15, "kind": 3}, 1, 26),
        ({"tol": 5e-15, "kind": 3}, 1, 0),
        ({"spread_thread": 2}, 0, 0),
        ({"spread_thread": 3}, 13, 0),
        ({"spread_kerformula": 1}, 0, 24),
        ({"spread_kerformula": 9}, 0, 0),
        ({"spread_kerformula": 99}, 24, 24),
        ({"fftw_lock_fun": 8}, 22, 22),
    ],
)
def test_each_release_has_its_own_codes(plan, arguments, in_2_5, in_2_6, monkeypatch):
    for release, code in [("", in_2_6 if plan.backend.is_2_6 else in_2_5), ("2.5", in_2_5), ("2.6.0", in_2_6)]:
        monkeypatch.setenv("RUSTNUFFT_FINUFFT_RELEASE", release)
        assert plan.make(**arguments) == code
        assert bool(plan.handle) == (code <= 1)
        plan.call("destroy", plan.handle)
    monkeypatch.setenv("RUSTNUFFT_FINUFFT_RELEASE", "2.4")
    assert plan.make() == 21


def test_a_grid_narrower_than_the_kernel(plan):
    assert plan.make(modes=(3, 1, 1), **{plan.backend.option("spreadinterponly"): 1}) == 3


def test_a_device_that_cannot_be_had(plan):
    if plan.backend.on_gpu:
        assert [plan.make(gpu_device_id=ordinal) for ordinal in (-1, 999)] == [15, 15]
    else:
        assert plan.make(nthreads=2**30) == 23


@pytest.mark.parametrize("count", [2**14, 2**28])
def test_a_problem_too_large_for_memory(plan, count):
    status = plan.make(dim=3, modes=(count,) * 3)
    axis = plan.backend.put(np.zeros(1))
    status = status or plan.call("setpts", plan.handle, 1, *[plan.at(axis)] * 3, 0, None, None, None)
    assert status in (2, 15 if plan.backend.on_gpu else 11)


def test_null_plans(plan):
    plan.call("default_opts", None)
    assert plan.call("makeplan", 3, 1, None, 1, 1, 1e-6, None, None) == 21
    assert plan.set_points(1, [0]) == plan.execute(None, None) == 16
    assert plan.call("destroy", None) == (16 if plan.backend.on_gpu else 1)


@pytest.mark.parametrize(
    ("kind", "arguments", "code"),
    [
        (1, (-1, [0]), 20),
        (1, (2**60, [0]), 20),
        (2, (1, None), 21),
        (1, (2, [0, np.nan]), 4),
        (2, (2, [np.inf, 0]), 4),
        (3, (1, [0], -1, [0]), 20),
        (3, (1, [0], 1, None), 21),
        (3, (1, [0], 1, [np.nan]), 4),
    ],
)
def test_only_a_successful_setpts_allows_execute(plan, kind, arguments, code):
    c, f = (plan.backend.put(np.ones(32, complex)) for _ in range(2))
    assert plan.make(kind) == 0
    assert plan.execute(c, f) == 16
    for _ in range(2):
        assert plan.set_points(*arguments) == code
        assert plan.execute(c, f) == 16
        assert plan.set_points(1, [0], 1, [0]) == plan.execute(c, f) == 0
    assert plan.execute(None, f) == plan.execute(c, None) == 21


def test_no_points_give_zeros(plan):
    f = plan.backend.put(np.ones(32, complex))
    assert plan.make() == plan.set_points(0, None) == plan.execute(None, f) == 0
    assert not plan.backend.get(f).any()


@pytest.mark.arrays("cupy", "torch", "driver")
def test_the_gpu_refuses_host_and_overlapping_arrays(plan):
    f, host = plan.backend.put(np.ones(32, complex)), np.ones(1, complex)
    assert plan.make() == plan.set_points(1, [0]) == 0
    assert plan.call("execute", plan.handle, host.ctypes.data, plan.at(f)) == plan.execute(f, f) == 21
