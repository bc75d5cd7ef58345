"""JAX's transformations, against the same ones applied to a dense sum."""

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

jax = pytest.importorskip("jax")
import jax.numpy as jnp
from jax.test_util import check_grads

from rustnufft.jax import type1, type2, type3

SHAPE, TOL = (3, 4), 1e-12
X, C, F, S = exact.points(6, 2), exact.data(2, 6), exact.data(2, *SHAPE), exact.points(4, 2, seed=3)
K, K_FFT = exact.frequencies(SHAPE), exact.frequencies(SHAPE, "fft")


def dense(x, c, s, sign=1):
    return c @ jnp.exp(sign * 1j * (x @ s.T))


CASES = {
    "type1": (
        lambda x, c: type1(x, c, SHAPE, TOL, sign=-1, order="fft"),
        lambda x, c: dense(x, c, K_FFT, -1).reshape(2, *SHAPE),
        (X, C),
    ),
    "type2": (lambda x, f: type2(x, f, TOL), lambda x, f: dense(K, f.reshape(2, -1), x, -1), (X, F.real)),
    "type3": (lambda x, c, s: type3(x, c, s, TOL), dense, (X, C, S)),
}


@pytest.fixture(autouse=True)
def on_device(device):
    with jax.default_device(jax.devices(device)[0]):
        yield


@pytest.mark.parametrize("name", CASES)
def test_derivatives_to_second_order(name):
    function, _, inputs = CASES[name]
    check_grads(jax.jit(function), inputs, order=2, modes=["fwd", "rev"], eps=1e-5)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("mapped", [(None, 1, None), (0, None, None), (2, 0, 1)])
def test_nested_vmap_and_its_gradient(name, mapped):
    function, reference, inputs = CASES[name]
    mapped = mapped[: len(inputs)]
    stacked = [
        np.stack([one, -0.3 * one]) if axis is None else np.stack([np.stack([one, one / 2, -one], axis)] * 2)
        for one, axis in zip(inputs, mapped, strict=True)
    ]

    def run(function):
        twice = jax.vmap(jax.vmap(function, mapped))
        gradient = jax.grad(lambda arrays: (twice(*arrays).imag ** 2).sum())
        return jax.jit(lambda arrays: [twice(*arrays), *gradient(arrays)])(stacked)

    for found, expected in zip(run(function), run(reference), strict=True):
        assert_within(found, expected, 1e-9)


def test_the_backward_pass_uses_the_forward_plan():
    misses = rustnufft.cache_info().misses
    jax.block_until_ready(jax.grad(lambda x, f: abs(type2(x, f)).sum(), (0, 1))(X, F))
    assert rustnufft.cache_info().misses == misses + 1


@pytest.mark.parametrize("to_points", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"real": True, "half": True}, {"lengths": [2, 4], "periods": (3, 5, 7), "mask": np.arange(6) != 1}],
    ids=["plain", "real", "model"],
)
def test_a_point_gradient_is_one_call_and_the_transpose_of_the_tangent(to_points, options):
    x = exact.points(6, 3)
    modes = type1(x, C, (3, 4, 6), TOL, **options)

    def function(x):
        return type2(x, modes, TOL, **options) if to_points else type1(x, C, (3, 4, 6), TOL, **options)

    result, pullback = jax.vjp(function, x)
    cotangent = result * (1 if "real" in options else 0.3 + 1j)
    expected = jnp.tensordot(cotangent, jax.jacfwd(function)(x), cotangent.ndim).real
    assert_within(pullback(cotangent)[0], expected, 1e-10)
    assert jax.jit(lambda one: pullback(one)).lower(cotangent).as_text().count("custom_call @rustnufft") == 1
    (tangent,) = jax.linear_transpose(pullback, cotangent)((x,))
    assert_within(tangent, jax.jvp(function, [x], [x])[1], 1e-10)


def test_xla_calls_the_library_with_no_python_callback():
    text = jax.jit(type2).lower(X, F).as_text()
    assert "custom_call @rustnufft" in text and "callback" not in text


def test_new_points_in_a_loop_are_seen():
    x = exact.points(9, 6, 2)
    found = jax.lax.map(lambda x: type2(x, F, TOL), x)
    assert_within(found, np.stack([exact.type2(one, F) for one in x]), 10 * TOL)


def test_points_sharded_over_devices(device):
    mesh = jax.sharding.Mesh(jax.devices(device)[:2], "points")
    split, whole = jax.sharding.PartitionSpec("points"), jax.sharding.PartitionSpec()

    def local(x, f):
        return jax.lax.psum(type1(x, type2(x, f, TOL), SHAPE, TOL), "points")

    def run(normal):
        return jax.jit(jax.grad(lambda x, f: abs(normal(x, f)).sum(), (0, 1)))(X, F)

    found = run(jax.shard_map(local, mesh=mesh, in_specs=(split, whole), out_specs=whole))
    expected = run(lambda x, f: dense(x, dense(K, f.reshape(2, -1), x, -1), K))
    for pair in zip(found, expected, strict=True):
        assert_within(*pair, 1e-9)


@pytest.mark.parametrize("mesh_type", ["Explicit", "Auto"])
@pytest.mark.parametrize("name", ["function", "plan", "stacked"])
def test_a_sharded_batch_stays_sharded(mesh_type, name, device):
    if len(jax.devices(device)) < 4:
        pytest.skip("needs four devices")
    mesh = jax.make_mesh((4,), ("batch",), (getattr(jax.sharding.AxisType, mesh_type),), devices=jax.devices(device))
    split = jax.NamedSharding(mesh, jax.P("batch"))
    f, x = exact.data(8, *SHAPE), exact.points(8, 6, 2) if name == "stacked" else X
    function = {
        "function": lambda x, f: type2(x, f, TOL),
        "plan": lambda _, f: rustnufft.Plan(X, SHAPE, TOL).type2(f),
        "stacked": jax.vmap(lambda x, f: type2(x, f, TOL)),
    }[name]

    def gradient(function):
        return jax.grad(lambda x, f: abs(function(x, f)).sum(), (0, 1))

    def reference(x, f):
        return (f.reshape(8, 1, -1) * jnp.exp(-1j * (x @ K.T))).sum(-1)

    expected, expected_gradients = reference(x, f), gradient(reference)(x, f)
    x, f = jax.device_put(x, split) if name == "stacked" else x, jax.device_put(f, split)
    with jax.set_mesh(mesh):
        assert "all-gather" not in jax.jit(function).lower(x, f).compile().as_text()
        found, (of_x, of_f) = function(x, f), jax.jit(gradient(function))(x, f)
    assert found.sharding.is_equivalent_to(split, 2) and of_f.sharding.is_equivalent_to(split, 3)
    assert_within(found, expected, 1e-10)
    assert_within(of_f, expected_gradients[1], 1e-10)
    if name != "plan":
        assert_within(of_x, expected_gradients[0], 1e-10)


def test_sharded_modes_are_gathered_and_get_a_sharded_gradient(device):
    if len(jax.devices(device)) < 4:
        pytest.skip("needs four devices")
    mesh = jax.make_mesh((4,), ("modes",), (jax.sharding.AxisType.Explicit,), devices=jax.devices(device))
    f = jax.device_put(F, jax.NamedSharding(mesh, jax.P(None, None, "modes")))
    with jax.set_mesh(mesh):
        found = jax.grad(lambda f: abs(type2(X, f, TOL)).sum())(f)
    assert found.sharding.is_equivalent_to(f.sharding, 3)
    assert_within(found, jax.grad(lambda f: abs(dense(K, f.reshape(2, -1), X, -1)).sum())(F), 1e-10)


def test_without_x64_no_integer_wraps_and_the_least_tolerance_is_met():
    x, c = X.astype(np.float32), C.astype(np.complex64)
    with jax.enable_x64(False):
        assert_within(type1(x, np.full(6, 2**40), SHAPE), exact.type1(x, np.full(6, 2.0**40), SHAPE), 1e-6)
        with pytest.raises(ValueError, match="outside the range of complex64"):
            type1(x, 1e-60 * C, SHAPE)
        with pytest.raises(ValueError, match="subtract an epoch"):
            type1(jnp.full((6, 2), 2**24 + 1), c, SHAPE)
        with pytest.raises(jax.errors.JaxRuntimeError, match="point 0 is NaN"):
            jax.jit(lambda x: type1(x, c, SHAPE))(jnp.full((6, 2), 2**24 + 1)).block_until_ready()
        plan = rustnufft.Plan(jnp.asarray(x), SHAPE, 6e-8)
        plan.set_point_weights(jnp.ones(6))
        for function in (lambda c: type1(x, c, SHAPE, 6e-8), plan.type1, jax.jit(plan.type1)):
            found = function(jnp.asarray(c))
            assert found.dtype == np.complex64
            assert_within(found, exact.type1(x, c, SHAPE), 6e-8)


def test_coordinates_are_never_rounded_silently():
    with jax.enable_x64(False):
        values = jnp.asarray(C)
        for call in (
            lambda: type1(X, C, SHAPE),
            lambda: type1(X.tolist(), values, SHAPE),
            lambda: type3(X.astype(np.float32), values, S),
            lambda: type1(np.full((6, 2), 2**24 + 1), values, SHAPE),
        ):
            with pytest.raises(TypeError, match="JAX would round coordinates"):
                call()
        exactly_held = X.astype(np.float32).astype(np.float64)
        assert_within(type1(exactly_held, values, SHAPE, 1e-4), exact.type1(exactly_held, C, SHAPE), 1e-4)
    with pytest.raises(TypeError, match="masked"):
        type1(jnp.asarray(X), np.ma.masked_greater(C.real, 0), SHAPE)


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_items_with_maps_of_their_own_stay_sharded(axis_type):
    x, maps, modes = exact.points(30, 2), exact.data(2, 3, 4, 5), exact.data(2, 4, 5, seed=2)
    plan, values = rustnufft.Plan(x, (4, 5), 1e-10, maps=maps), exact.type2(x, maps * modes[:, None])
    mesh = jax.make_mesh((2,), ("items",), (jax.sharding.AxisType[axis_type],), devices=jax.devices("cpu")[:2])
    with jax.set_mesh(mesh):
        given = jax.device_put(modes, jax.P("items"))
        found = jax.jit(lambda modes: (plan.type2(modes), plan.inverse(plan.type2(modes))[0]))(given)
    for array, expected in zip(found, (values, modes), strict=True):
        assert array.sharding.spec[0] == "items"
        assert_within(array, expected, 1e-7)
