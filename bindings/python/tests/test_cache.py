"""Plans are reused, within a bound, and never with old points."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

X, C, SHAPE = exact.points(300, 2), exact.data(300), (12, 10)


def test_both_directions_and_equal_points_share_a_plan(place):
    before = rustnufft.cache_info()
    modes = rustnufft.type1(place.put(X), place.put(C), SHAPE, **place.options)
    exact.to_numpy(rustnufft.type2(place.put(X), modes, **place.options))
    after = rustnufft.cache_info()
    assert (after.plans, after.misses - before.misses, after.hits - before.hits) == (1, 1, 1)


def test_points_and_targets_changed_in_place_are_seen(place):
    x, s, c = place.put(X), place.put(X[:50]), place.put(C)
    if hasattr(x, "at"):
        pytest.skip("JAX's arrays cannot be changed")
    for step in range(7):
        # PyTorch's version counter misses a write through `data`.
        for array in [[x], [s], [x, s]][step % 3]:
            (array.data if hasattr(array, "detach") else array)[-1, -1] += 1e-3
        host_x, host_s = exact.to_numpy(x), exact.to_numpy(s)
        assert_within(rustnufft.type1(x, c, SHAPE, 1e-9, **place.options), exact.type1(host_x, C, SHAPE), 1e-9)
        assert_within(rustnufft.type3(x, c, s, 1e-9, **place.options), exact.type3(host_x, C, host_s), 1e-9)


def test_points_that_keep_changing_do_not_fill_it():
    for seed in range(20):
        rustnufft.type1(exact.points(300, 2, seed=seed), C, SHAPE)
    assert rustnufft.cache_info().plans == 4


def test_changing_counts_of_points_do_not_fill_it():
    for count in range(200, 220):
        assert_within(rustnufft.type1(X[:count], C[:count], SHAPE), exact.type1(X[:count], C[:count], SHAPE), 1e-6)
    assert rustnufft.cache_info().plans == 4


@pytest.mark.parametrize("count", [300, 40_000])
def test_many_trajectories_in_rotation_are_all_kept(count):
    c, trajectories = exact.data(count), [exact.points(count, 2, seed=seed) for seed in range(9)]
    first = [rustnufft.type1(x, c, SHAPE) for x in trajectories]
    for _ in range(2):
        before = rustnufft.cache_info()
        for x, expected in zip(trajectories, first, strict=True):
            assert np.array_equal(rustnufft.type1(x, c, SHAPE), expected)
    assert rustnufft.cache_info().misses == before.misses


def test_one_changed_coordinate_among_many_is_seen():
    x, modes = exact.points(40_000, 2), exact.data(120).reshape(SHAPE)
    for index in [1, 777, 20_001, 39_998]:
        for _ in range(3):
            assert_within(rustnufft.type2(x, modes, 1e-9)[index:][:1], exact.type2(x[index:][:1], modes), 1e-7)
        x[index + 1] += 0.5
        assert_within(rustnufft.type2(x, modes, 1e-9)[index + 1 :][:1], exact.type2(x[index + 1 :][:1], modes), 1e-7)


def test_large_results_are_ordinary_arrays_that_later_calls_leave_alone():
    first = rustnufft.type1(X, C, (300, 200))
    expected = first.copy()
    for factor in range(2, 5):
        assert_within(rustnufft.type1(X, factor * C, (300, 200)), factor * expected, 1e-12)
    rustnufft.clear_cache()
    assert first.flags.owndata and first.base is None and np.array_equal(first, expected)
    first.resize((600, 200), refcheck=False)
    assert np.array_equal(first[:300], expected) and not first[300:].any()


def test_a_signal_stops_a_long_call():
    def stop(*_):
        raise KeyboardInterrupt

    # So wide that it is summed directly, which would take minutes.
    x = 1e3 * np.arange(100_000.0) ** 2
    previous, start = signal.signal(signal.SIGALRM, stop), time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            rustnufft.type3(x, x, x)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 30


def test_the_limit_holds():
    rustnufft.type1(X, C, SHAPE)
    limit = 3 * rustnufft.cache_info().bytes
    rustnufft.set_cache_limit(limit)
    for side in range(8, 20):
        rustnufft.type1(X, C, (side, 10))
        assert 0 < rustnufft.cache_info().bytes <= limit
    rustnufft.set_cache_limit(0)
    assert_within(rustnufft.type1(X, C, SHAPE), exact.type1(X, C, SHAPE), 1e-6)
    assert (rustnufft.cache_info().plans, rustnufft.cache_info().bytes) == (0, 0)


def test_threads_share_the_cache_and_a_plan(device):
    plan = rustnufft.Plan(X, SHAPE, device=device)

    def check(seed):
        x, c = exact.points(300, 2, seed=seed % 6), exact.data(300, seed=seed)
        assert_within(rustnufft.type1(x, c, SHAPE, device=device), exact.type1(x, c, SHAPE), 1e-6)
        assert_within(plan.type1(c), exact.type1(X, c, SHAPE), 1e-6)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, np.arange(40)))


def test_every_thread_sees_a_plan_s_new_points():
    c, plan = exact.data(20_000), rustnufft.Plan(X, SHAPE)
    with ThreadPoolExecutor(4) as pool:
        for seed in range(3):
            x = exact.points(20_000, 2, seed=seed)
            plan.set_points(x)
            expected = rustnufft.Plan(x, SHAPE).type1(c)
            assert all(np.array_equal(found, expected) for found in pool.map(plan.type1, [c] * 40))


def test_a_repeated_call_is_checked_for_whatever_differs():
    x, c = X[:, 0].copy(), C.astype("complex128")
    for _ in range(2):
        assert_within(rustnufft.type1(x, c, 8), exact.type1(x[:, None], c, (8,)), 1e-6)
        assert_within(rustnufft.type1(x, c, [8], sign=-1), exact.type1(-x[:, None], c, (8,)), 1e-6)
        assert_within(rustnufft.type3(x, c, x[:5]), exact.type3(x[:, None], c, x[:5, None]), 1e-6)
        assert rustnufft.type1(x, c.astype("complex64"), 8).dtype == np.complex64
        with pytest.raises(TypeError):
            rustnufft.type1(x, c, 8.0)
        with pytest.raises(ValueError, match="must end in"):
            rustnufft.type1(x, c[1:], 8)
        with pytest.raises(TypeError, match="mask"):
            rustnufft.type1(x, np.ma.masked_array(c, c.real > 0), 8)


def test_points_that_come_back_after_many_new_ones_are_found_again(place):
    c = place.put(C)
    trajectories = [place.put(exact.points(300, 2, seed=seed)) for seed in range(20)]
    for _ in range(4):
        before = rustnufft.cache_info()
        results = [exact.to_numpy(rustnufft.type1(x, c, SHAPE, **place.options)) for x in trajectories]
    assert rustnufft.cache_info().misses == before.misses
    assert_within(results[-1], exact.type1(exact.to_numpy(trajectories[-1]), C, SHAPE), 1e-6)
