"""Points in several axes, as a tuple of axes, in sets, and under a mask."""

import copy

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

SHAPE, TOL, AXES = (4, 3), 1e-10, (5, 8)
X, C, F, S = exact.points(40, 2), exact.data(2, 40), exact.data(2, *SHAPE), exact.points(6, 2, seed=3)
SHOTS, VALUES = X.reshape(*AXES, 2), C.reshape(2, *AXES)


def test_the_functions_take_points_in_shots(place):
    put, options = place.put, place.options
    x, c = put(SHOTS), put(VALUES)
    assert_within(rustnufft.type1(x, c, SHAPE, TOL, **options), exact.type1(X, C, SHAPE), TOL)
    assert_within(rustnufft.type2(x, put(F), TOL, **options), exact.type2(X, F).reshape(VALUES.shape), TOL)
    found = rustnufft.type3(x, c, put(S.reshape(2, 3, 2)), TOL, **options)
    assert_within(found, exact.type3(X, C, S).reshape(2, 2, 3), TOL)
    with pytest.raises(ValueError, match=r"values have shape \(2, 40\), but it must end in \(5, 8\)"):
        rustnufft.type1(x, put(C), SHAPE, **options)


def test_plans_and_solvers_take_points_in_shots(place):
    put, options = place.put, place.options
    x, c, f = put(SHOTS), put(VALUES), put(F)
    weights = rustnufft.density_weights(x, SHAPE, **options)
    flat_weights = exact.to_numpy(rustnufft.density_weights(put(X), SHAPE, **options))
    assert_within(weights, flat_weights.reshape(AXES), 1e-6)

    plan, flat = rustnufft.Plan(put(X[:7]), SHAPE, TOL, **options), rustnufft.Plan(put(X), SHAPE, TOL, **options)
    plan.set_points(x)
    assert_within(plan.point_gradient(f, c), flat.point_gradient(f, put(C)).reshape(SHOTS.shape), TOL)
    expected = exact.type1(X, exact.to_numpy(weights).ravel() * exact.type2(X, F), SHAPE)
    assert_within(plan.normal_operator(weights=weights)(f), expected, TOL)
    assert_within(rustnufft.NormalOperator(x, SHAPE, TOL, weights=weights, **options)(f), expected, TOL)
    assert_within(rustnufft.inverse(x, plan.type2(f), SHAPE, TOL, weights=weights, **options)[0], F, 1e-7)
    plan.set_point_weights(c[0])
    plan = copy.deepcopy(plan)
    assert_within(plan.type2(f), VALUES[0] * exact.type2(X, F).reshape(VALUES.shape), TOL)
    assert_within(plan.type1(c), exact.type1(X, C[0].conj() * C, SHAPE), TOL)
    assert_within(plan.inverse(plan.type2(f))[0], F, 1e-7)

    type3 = rustnufft.Type3Plan(put(S), x, TOL, **options)
    assert_within(type3.forward(put(C[:, :6])), exact.type3(S, C[:, :6], X).reshape(VALUES.shape), TOL)
    assert_within(type3.adjoint(c), exact.type3(X, C, S, -1), TOL)


def test_out_has_the_axes_of_the_points():
    plan = rustnufft.Plan(SHOTS, SHAPE, TOL)
    for call in (lambda out: rustnufft.type2(SHOTS, F, TOL, out=out), lambda out: plan.type2(F, out=out)):
        out = np.zeros_like(VALUES)
        assert call(out) is out
        assert_within(out, exact.type2(X, F).reshape(VALUES.shape), TOL)
        with pytest.raises(ValueError, match="contiguous"):
            call(np.asfortranarray(out))
        with pytest.raises(ValueError, match=r"must end in \(5, 8\)"):
            call(C.copy())


def test_a_tuple_of_axes(place):
    put, options = place.put, place.options
    x = put(X[:, 0]), put(X[:, 1])
    assert_within(rustnufft.type1(x, put(C), SHAPE, TOL, **options), exact.type1(X, C, SHAPE), TOL)
    assert_within(rustnufft.type3(S, C[:, :6], x, TOL, **options), exact.type3(S, C[:, :6], X), TOL)
    plan = rustnufft.Plan((put(SHOTS[..., 0]), SHOTS[..., 1]), SHAPE, TOL, **options)
    assert_within(plan.type1(put(VALUES)), exact.type1(X, C, SHAPE), TOL)
    with pytest.raises(ValueError, match="one type and one shape"):
        rustnufft.type2((x[0], put(X[:, 1].astype(np.float32))), F, **options)


@pytest.mark.parametrize("count", [1, 3])
def test_a_short_tuple_is_read_in_the_one_way_that_fits(place, count):
    put, options, x, c = place.put, place.options, X[:count], C[:, :count]
    axes = put(x[:, 0]), put(x[:, 1])
    expected = exact.type1(x, c, SHAPE)
    assert_within(rustnufft.type1(axes, put(c), SHAPE, TOL, **options), expected, TOL)
    assert_within(rustnufft.Plan(axes, SHAPE, TOL, **options).type1(put(c)), expected, TOL)
    assert_within(rustnufft.type3(axes, put(c), put(S), TOL, **options), exact.type3(x, c, S), TOL)
    assert_within(rustnufft.type3(put(S), put(C[:, :6]), axes, TOL, **options), exact.type3(S, C[:, :6], x), TOL)
    assert_within(rustnufft.type1(tuple(map(put, x)), put(c), SHAPE, TOL, **options), expected, TOL)


def test_a_last_chunk_of_three_points_is_read_as_axes():
    total = rustnufft.Accumulator(SHAPE, TOL, batch=2)
    for part in (slice(37), slice(37, 40)):
        total.add(tuple(X[part].T), C[:, part])
        assert_within(rustnufft.Evaluator(F[0], TOL)(tuple(X[part].T)), exact.type2(X[part], F[0]), TOL)
    assert_within(total.modes(), exact.type1(X, C, SHAPE), TOL)


def test_a_tuple_that_fits_both_ways_is_refused():
    square = X[0], X[1]
    for call in [
        lambda: rustnufft.type1(square, C[:, :2], SHAPE),
        lambda: rustnufft.type2(tuple(X[:3].T), F),
        lambda: rustnufft.type3(S, C[:, :6], square),
        lambda: rustnufft.Plan(X, SHAPE).set_points(square),
        lambda: rustnufft.Accumulator(SHAPE).add(square, C[0, :2]),
        lambda: rustnufft.WideField(tuple(np.eye(3)), 8, 0.01),
    ]:
        with pytest.raises(ValueError, match=r"np\.stack"):
            call()
    assert_within(rustnufft.type2(tuple(map(tuple, X[:2].tolist())), F), exact.type2(X[:2], F), 1e-6)


@pytest.mark.parametrize("first", [20, 7, 0])
def test_the_functions_take_sets(place, first):
    put, options = place.put, {"lengths": [first, 40 - first], **place.options}
    sets = slice(first), slice(first, 40)
    expected = np.stack([exact.type1(X[one], C[:, one], SHAPE) for one in sets], 1)
    assert_within(rustnufft.type1(put(X), put(C), SHAPE, TOL, **options), expected, TOL)
    expected = np.concatenate([exact.type2(X[one], f) for one, f in zip(sets, F, strict=True)])
    assert_within(rustnufft.type2(put(X), put(F), TOL, **options), expected, TOL)
    with pytest.raises(ValueError, match=r"must end in \(2, 4, 3\)"):
        rustnufft.type2(put(X), put(F[0]), **options)


def padded(count):
    mask = np.random.default_rng(count).permutation(40) < count
    return np.where(mask[:, None], X, [np.nan, 1e30]), np.where(mask, C, np.inf), mask


def all_types(x, c, mask, **options):
    return (
        rustnufft.type1(x, c, SHAPE, TOL, mask=mask, **options),
        rustnufft.type2(x, F, TOL, mask=mask, **options),
        rustnufft.type3(x, c, S, TOL, mask=mask, **options),
    )


def check_all_types(found, mask):
    expected = exact.type1(X, mask * C, SHAPE), mask * exact.type2(X, F), exact.type3(X, mask * C, S)
    for one, other in zip(found, expected, strict=True):
        if mask.any():
            assert_within(one, other, TOL)
        else:
            assert np.array_equal(exact.to_numpy(one), other)


@pytest.mark.parametrize("count", [0, 13, 40])
def test_a_mask_leaves_points_out_whatever_they_hold(place, count):
    x, c, mask = padded(count)
    check_all_types(all_types(place.put(x), place.put(c), mask, **place.options), mask)


def test_a_mask_that_does_not_fit_is_refused():
    for mask in (np.ones(40), np.ones(39, bool)):
        with pytest.raises(ValueError, match=r"must be of booleans, with shape \(40,\)"):
            rustnufft.type2(X, F, mask=mask)


def loss(x, c, mask):
    return sum((result.real**2).sum() for result in all_types(x, c, mask))


def test_a_traced_mask_in_jax(device):
    jax = pytest.importorskip("jax")
    counts = [0, 2, 3, 4, 10, 11, 21, 40]
    with jax.default_device(jax.devices(device)[0]):
        compiled, gradient = jax.jit(all_types), jax.jit(jax.grad(loss, (0, 1)))
        for count in counts:
            check_all_types(compiled(*padded(count)), padded(count)[2])
        x, c, mask = padded(11)
        check_all_types(jax.jit(lambda c: all_types(x, c, mask))(c), mask)
        stacked = [np.stack(arrays) for arrays in zip(*map(padded, counts[:6]), strict=True)]
        for *found, own in zip(*jax.vmap(all_types)(*stacked), stacked[2], strict=True):
            check_all_types(found, own)
        of_x, of_c = gradient(x, c, mask)
        expected = jax.grad(loss, (0, 1))(X[mask], C[:, mask], None)
    assert_within(of_x[mask], expected[0], 1e-8)
    assert_within(of_c[:, mask], expected[1], 1e-8)
    assert not of_x[~mask].any() and not of_c[:, ~mask].any()


def test_a_traced_mask_saves_the_cost_of_the_points_that_it_leaves_out():
    jax = pytest.importorskip("jax")
    x, counts = jax.device_put(exact.points(160_000, 2), jax.devices("cpu")[0]), np.array([[9_000], [160_000]])
    transform = jax.jit(lambda x, mask: rustnufft.type2(x, F[0], mask=mask))
    sizes = []
    for mask in np.arange(160_000) < counts:
        rustnufft.clear_cache()
        transform(x, mask).block_until_ready()
        sizes.append(rustnufft.cache_info().bytes)
    assert 0 < sizes[0] < sizes[1] - (160_000 - 9_000) * x[0].nbytes


def test_a_traced_mask_in_pytorch(device):
    torch = pytest.importorskip("torch")
    f, s = torch.tensor(F, device=device), torch.tensor(S, device=device)

    def transforms(x, c, mask):
        x, c, mask = (x[:, 0].reshape(AXES), x[:, 1].reshape(AXES)), c.reshape(2, *AXES), mask.reshape(AXES)
        values = rustnufft.type2(x, f, TOL, mask=mask).flatten(1)
        return rustnufft.type1(x, c, SHAPE, TOL, mask=mask), values, rustnufft.type3(x, c, s, TOL, mask=mask)

    compiled = torch.compile(transforms, fullgraph=True, backend="aot_eager")
    for count in (0, 11, 40):
        check_all_types(compiled(*(torch.tensor(array, device=device) for array in padded(count))), padded(count)[2])


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_unequal_sets_share_one_plan_and_are_mapped_and_differentiated(name, device):
    framework, parts = pytest.importorskip(name), (slice(7), slice(7, 7), slice(7, 40))
    functions = getattr(framework, "func", framework)

    def put(array):
        if name == "torch":
            return framework.tensor(array, device=device)
        return framework.device_put(array, framework.devices(device)[0])

    c, s, lengths = put(C), put(S), [7, 0, 33]

    def stacked(x):
        modes = rustnufft.type1(x, c, SHAPE, TOL, lengths=lengths)
        shared = rustnufft.type3(x, c, s, TOL, lengths=lengths)
        own = rustnufft.type3(x, c, s, TOL, lengths=lengths, target_lengths=[2, 1, 3])
        return sum((one.real**2).sum() for one in (rustnufft.type2(x, modes, TOL, lengths=lengths), shared, own))

    def in_turn(x):
        results = []
        for part, targets in zip(parts, (s[:2], s[2:3], s[3:]), strict=True):
            results.append(rustnufft.type2(x[part], rustnufft.type1(x[part], c[:, part], SHAPE, TOL), TOL))
            results += [rustnufft.type3(x[part], c[:, part], one, TOL) for one in (s, targets)]
        return sum((one.real**2).sum() for one in results)

    misses = rustnufft.cache_info().misses
    exact.to_numpy(stacked(put(X)))
    assert rustnufft.cache_info().misses == misses + 3
    points = put(np.stack([X, X / 2]))
    assert_within(*(functions.vmap(functions.grad(loss))(points) for loss in (stacked, in_turn)), 1e-8)
