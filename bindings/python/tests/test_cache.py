"""Plans are reused, within a bound, and never with old points."""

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
