"""The one-call functions, on every kind of array."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

X, C = exact.points(200, 2), exact.data(200)


@pytest.mark.parametrize("shape, sign, order", [((31,), 1, "centered"), ((8, 9), -1, "fft"), ((5, 6, 7), 1, "fft")])
@pytest.mark.parametrize("dtype, tol", [(np.complex64, 1e-5), (np.complex128, 1e-11)])
def test_the_three_types_match_direct_sums(place, shape, sign, order, dtype, tol):
    x, s = exact.points(150, len(shape), dtype=dtype(0).real.dtype), 4 * exact.points(70, len(shape), seed=2)
    c, f = exact.data(2, 3, 150, dtype=dtype), exact.data(2, 3, *shape, dtype=dtype)
    put, options = place.put, {"sign": sign, **place.options}
    pairs = [
        (rustnufft.type1(put(x), put(c), shape, tol, order=order, **options), exact.type1(x, c, shape, sign, order)),
        (rustnufft.type2(put(x), put(f), tol, order=order, **options), exact.type2(x, f, sign, order)),
        (rustnufft.type3(put(x), put(c), put(s), tol, **options), exact.type3(x, c, s, sign)),
    ]
    for found, expected in pairs:
        assert place.holds(found) and exact.to_numpy(found).dtype == dtype
        assert_within(found, expected, tol)


def test_strided_real_and_host_input_is_converted(place):
    x, c = exact.points(2, 400), exact.data(400, 3).real
    found = rustnufft.type1(place.put(x).T[::2], place.put(c)[::2].T, (8, 9), **place.options)
    assert_within(found, exact.type1(x.T[::2], c[::2].T, (8, 9)), 1e-6)
    found = rustnufft.type2(X[::-1, 0], place.put(np.arange(12)), **place.options)
    assert place.holds(found)
    assert_within(found, exact.type2(X[::-1, :1], np.arange(12)), 1e-6)


def test_numpy_arrays_of_any_layout_give_the_same_bits():
    unaligned = np.frombuffer(b"." + C.tobytes(), C.dtype, offset=1)
    expected = rustnufft.type1(X, C, (8, 9))
    for values in [C.astype(">c16"), np.frombuffer(C.tobytes(), C.dtype), unaligned, C.tolist()]:
        assert np.array_equal(rustnufft.type1(np.asfortranarray(X).astype(">f8"), values, (8, 9)), expected)


def test_nothing_to_do(place):
    def run(function, *arrays, **options):
        return exact.to_numpy(function(*map(place.put, arrays), **options, **place.options))

    assert np.array_equal(run(rustnufft.type1, X[:0], C[:0], shape=(4, 5)), np.zeros((4, 5)))
    assert run(rustnufft.type2, X[:0], exact.data(3, 4, 5)).shape == (3, 0)
    assert run(rustnufft.type1, X, exact.data(0, 200), shape=(4, 5)).shape == (0, 4, 5)
    assert run(rustnufft.type3, X, C, X[:0]).shape == (0,)
    assert np.array_equal(run(rustnufft.type3, X[:0], C[:0], X), np.zeros(200))


def test_a_bad_point_is_named_and_the_next_call_works(place):
    bad = X.copy()
    bad[17, 1] = np.nan
    with pytest.raises((ValueError, RuntimeError), match="point 17 is NaN or infinite on axis 1"):
        exact.to_numpy(rustnufft.type1(place.put(bad), place.put(C), (8, 9), **place.options))
    assert_within(rustnufft.type1(place.put(X), place.put(C), (8, 9), **place.options), exact.type1(X, C, (8, 9)), 1e-6)


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"points": X.T}, ValueError, r"need \(M, d\)"),
        ({"points": X + 0j}, TypeError, "must be real"),
        ({"values": C[1:]}, ValueError, r"must end in \(200,\)"),
        ({"values": ["a"] * 200}, TypeError, "needs numbers"),
        ({"values": np.ma.masked_greater(C.real, 0)}, TypeError, "masked"),
        ({"shape": 8}, ValueError, "one length for each"),
        ({"shape": (8, -1)}, ValueError, "cannot be negative"),
        ({"shape": (8, 0)}, ValueError, "at least one mode"),
        ({"shape": (8, 2.5)}, TypeError, "integer"),
        ({"tol": float("nan")}, ValueError, "invalid tolerance"),
        ({"tol": 1e-20}, ValueError, "cannot be met"),
        ({"sign": 0}, ValueError, "invalid sign"),
        ({"order": "F"}, ValueError, "invalid order"),
        ({"threads": 0}, ValueError, "invalid thread count 0.*threads=None"),
        ({"values": None}, TypeError, "values must be an array, not None"),
        ({"points": None}, TypeError, "points must be an array, not None"),
        ({"shape": None}, TypeError, "invalid number of modes None"),
        ({"values": C.astype(np.complex64), "tol": 1e-8}, ValueError, "cannot be met in single precision"),
        ({"memory_limit": 10}, MemoryError, "memory limit"),
        ({"device": "tpu"}, ValueError, "invalid device"),
        ({"device": "cuda:99"}, rustnufft.GpuError, "the GPU cannot be used"),
        ({"eps": 1e-3}, TypeError, "unknown option 'eps'"),
    ],
)
def test_bad_arguments_are_explained(change, error, message):
    with pytest.raises(error, match=message):
        rustnufft.type1(**{"points": X, "values": C, "shape": (8, 9)} | change)


def test_other_threads_run_during_a_transform():
    plan, values = rustnufft.Plan(exact.points(100_000, 3), (16, 16, 16), 1e-9, threads=1), exact.data(100_000)
    started, finished = threading.Event(), threading.Event()
    worker = threading.Thread(target=lambda: (started.set(), plan.type1(values), finished.set()))
    interval = sys.getswitchinterval()
    # Now a thread loses the GIL only by releasing it.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        while not started.is_set():
            time.sleep(0)
        assert not finished.is_set()
    finally:
        sys.setswitchinterval(interval)
        worker.join()


def test_importing_loads_no_framework_and_no_driver():
    check = "import sys, rustnufft; rustnufft.type2([0.0], [1.0]); print(*sys.modules, open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True)
    assert not {"torch", "jax", "cupy"} & set(loaded.split()) and "libcuda" not in loaded
