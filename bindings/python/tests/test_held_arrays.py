"""An operator takes an array's numbers when it is given them, follows parameters, and changes wholly or not at all."""

import copy
import pickle

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

X, SHAPE, TOL = exact.points(40, 2), (3, 4), 1e-10
C, F, MAPS, WEIGHTS = exact.data(40), exact.data(*SHAPE), exact.data(2, *SHAPE), abs(exact.data(40, seed=5))


def test_large_maps_for_each_item_may_be_overwritten():
    maps, modes = exact.data(2, 4, 64, 64), exact.data(2, 64, 64)
    values = exact.type2(X, maps * modes[:, None])
    plan, normal = rustnufft.Plan(X, (64, 64), TOL), rustnufft.NormalOperator(X, (64, 64), TOL, maps=maps)
    low_rank = rustnufft.LowRankPlan(X, (64, 64), TOL, maps=maps, point_maps=np.ones((1, 40)))
    plan.set_mode_weights(maps)
    image = (maps.conj() * exact.type1(X, values, (64, 64))).sum(1)
    maps[...] = 0
    assert_within(plan.type2(modes), values, TOL)
    assert_within(low_rank.type2(modes[:, None]), values, TOL)
    assert_within(normal(modes), image, TOL)


@pytest.mark.parametrize("name", ["points", "weights"])
def test_the_least_change_of_a_borrowed_array_is_found(name):
    arrays = {"points": exact.points(40_000, 1), "weights": np.ones(40_000)}
    plan = rustnufft.Plan(arrays["points"], 4, 1e-2)
    plan.set_point_weights(arrays["weights"])
    arrays[name][7] = np.nextafter(arrays[name][7], 9)
    plan.set_mode_weights(np.ones(4))
    with pytest.raises(RuntimeError, match=f"{name} that .* changed in place"):
        pickle.dumps(plan)
    plan.set_points(arrays["points"])
    assert_within(copy.copy(plan).type2(F[0]), exact.type2(arrays["points"], F[0]), 1e-2)


def test_a_compiled_inverse_refuses_a_changed_plan(device):
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices(device)[0]):
        plan = rustnufft.Plan(X, SHAPE, TOL)
        compiled = jax.jit(plan.inverse)
        assert_within(compiled(exact.type2(X, F))[0], F, 1e-7)
        plan.set_points(X / 2)
        with pytest.raises(Exception, match="after a function that uses it was traced"):
            jax.block_until_ready(compiled(exact.type2(X, F)))


def test_a_plan_compiled_for_several_devices_refuses_a_change():
    jax = pytest.importorskip("jax")
    mesh = jax.make_mesh((2,), ("batch",), (jax.sharding.AxisType.Auto,), devices=jax.devices("cpu")[:2])
    plan, modes = rustnufft.Plan(X, SHAPE, TOL), jax.device_put(MAPS, jax.NamedSharding(mesh, jax.P("batch")))
    compiled = jax.jit(plan.type2)
    assert_within(compiled(modes), exact.type2(X, MAPS), TOL)
    plan.set_point_weights(WEIGHTS)
    with pytest.raises(Exception, match="after a function that uses it was traced"):
        jax.block_until_ready(compiled(modes))


CHANGES = {
    "set_points": lambda plan: plan.set_points(X[:30] / 2),
    "set_weights": lambda plan: plan.set_point_weights(WEIGHTS),
    "set_maps": lambda plan: plan.set_mode_weights(F),
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_interrupt_after_the_native_change_undoes_it(name, monkeypatch, device):
    change = rustnufft._state.State._update

    def interrupted(*arguments):
        change(*arguments)
        raise KeyboardInterrupt

    plan = rustnufft.Plan(X, SHAPE, TOL, device=device)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rustnufft._state.State, "_update", interrupted)
        CHANGES[name](plan)
    for one in (plan, copy.copy(plan)):
        assert_within(one.type2(F), exact.type2(X, F), TOL)
        assert_within(one.inverse(exact.type2(X, F))[0], F, 1e-7)
    CHANGES[name](plan)
    assert_within(plan.type2(F), copy.copy(plan).type2(F), 2 * TOL)


def test_an_interrupt_after_a_chunk_was_added_takes_it_out(monkeypatch, device):
    total, add = rustnufft.Accumulator(SHAPE, TOL, device=device), rustnufft.Accumulator._add

    def interrupted(*arguments):
        monkeypatch.undo()
        add(*arguments)
        raise KeyboardInterrupt

    total.add(X[:9], C[:9])
    monkeypatch.setattr(rustnufft.Accumulator, "_add", interrupted)
    with pytest.raises(KeyboardInterrupt):
        total.add(X[9:], C[9:])
    assert_within(total.modes(), exact.type1(X[:9], C[:9], SHAPE), TOL)


def test_numpy_memory_that_jax_shares_may_be_overwritten():
    jax = pytest.importorskip("jax")
    room = np.zeros(X.size + 8)
    x = room[-room.ctypes.data % 64 // 8 :][: X.size].reshape(X.shape)
    x[...] = X
    plan = rustnufft.Plan(jax.device_put(x, jax.devices("cpu")[0]), SHAPE, TOL)
    x[...] = 0
    assert_within(copy.copy(plan).type2(F), exact.type2(X, F), TOL)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def holder(torch, device, requires_grad):
    """A module whose operators follow its parameters."""
    module = torch.nn.Module()
    for name, array in {"x": X[:, 0], "y": X[:, 1], "maps": MAPS, "weights": WEIGHTS}.items():
        setattr(module, name, torch.nn.Parameter(torch.tensor(array, device=device), requires_grad))
    module.plan = rustnufft.Plan((module.x, module.y), SHAPE, TOL)
    module.plan.set_point_weights(module.weights)
    module.plan.set_mode_weights(module.maps)
    module.normal = module.plan.normal_operator()
    module.type3 = rustnufft.Type3Plan((module.x, X[:, 1]), X[:5], TOL)
    return module


def check_scaled(torch, module, scale, call=lambda function: function):
    f, c = (torch.tensor(array, device=module.x.device) for array in (F, C))
    x, maps, weights = scale * X, scale * MAPS, scale * WEIGHTS
    values = weights * exact.type2(x, maps * F)
    assert_within(call(module.plan.type2)(f), values, TOL)
    assert_within(call(module.normal)(f), (maps.conj() * exact.type1(x, weights * values, SHAPE)).sum(0), TOL)
    assert_within(call(module.type3.forward)(c), exact.type3(X * [scale, 1], C, X[:5]), TOL)
    assert_within(module.plan.inverse(torch.tensor(values, device=f.device))[0], F, 1e-6)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("mode", ["enable_grad", "no_grad", "inference_mode"])
def test_a_parameter_is_always_followed(torch, device, mode, requires_grad):
    with getattr(torch, mode)():
        original = holder(torch, device, requires_grad)
        for module in (copy.deepcopy(original), pickle.loads(pickle.dumps(original)), original):
            check_scaled(torch, module, 1)
            module.load_state_dict({name: 0.9 * array for name, array in module.state_dict().items()})
            check_scaled(torch, module, 0.9)


def test_a_frozen_parameter_keeps_its_native_plan_until_it_changes_or_thaws(torch, device):
    module, misses = holder(torch, "cpu", False).to(device), rustnufft.cache_info().misses
    f = torch.tensor(F, device=device)
    module.plan.type2(f)
    assert rustnufft.cache_info().misses == misses and module.plan.info.device.startswith(device)
    for parameter in module.parameters():
        parameter.data = 0.9 * parameter.data
    check_scaled(torch, module, 0.9)
    module.requires_grad_(True)
    module.plan.type2(f).real.sum().backward()
    assert all(parameter.grad.any() for parameter in module.parameters())


def test_a_write_through_data_is_seen(torch, device):
    module = holder(torch, device, False)
    for scale in (0.9, 0.81):
        for parameter in module.parameters():
            parameter.data.mul_(0.9)
        check_scaled(torch, module, scale)
    module.x.data[7] = torch.nan
    with pytest.raises(ValueError, match="point 7"):
        module.plan.type2(torch.tensor(F, device=device))


def test_a_compiled_function_follows_a_frozen_parameter(torch, device):
    torch.compiler.reset()
    module, compiled = holder(torch, device, False), {}

    def call(function):
        return compiled.setdefault(function, torch.compile(function, fullgraph=True, backend="aot_eager"))

    check_scaled(torch, module, 1, call)
    module.load_state_dict({name: 0.9 * array for name, array in module.state_dict().items()})
    check_scaled(torch, module, 0.9, call)


def test_a_detached_parameter_is_copied(torch, device):
    points = torch.nn.Parameter(torch.tensor(X, device=device))
    plan = rustnufft.Plan(points.detach(), SHAPE, TOL)
    with torch.no_grad():
        points *= 2
    assert_within(plan.type2(torch.tensor(F, device=device)), exact.type2(X, F), TOL)


def test_the_other_operators_follow_frozen_parameters(torch, device):
    def operators(points, uvw, modes):
        return (
            rustnufft.Spreader(points, (32, 32)).spread,
            rustnufft.WideField(uvw, 8, 0.01).type1,
            lambda _, series=rustnufft.Evaluator(modes): series(X),  # noqa: B008
        )

    arrays = [torch.nn.Parameter(torch.tensor(one, device=device), False) for one in (X, exact.points(40, 3), F)]
    followers, c = operators(*arrays), torch.tensor(C, device=device)
    for array in arrays:
        array.mul_(0.5)
    for found, expected in zip(followers, operators(*(array.detach() for array in arrays)), strict=True):
        assert_within(found(c), expected(c), 2e-6)


def test_a_plan_of_frozen_parameters_can_be_captured(torch, cuda):
    module, f = holder(torch, cuda, False), torch.zeros(SHAPE, dtype=torch.cdouble, device=cuda)
    module.plan.type2(f)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        values = module.plan.type2(f)
    f.copy_(torch.tensor(F))
    graph.replay()
    assert_within(values, WEIGHTS * exact.type2(X, MAPS * F), TOL)


def test_the_module_has_its_arrays_in_its_state(torch, device):
    from rustnufft.torch import Nufft

    def module(scale):
        return Nufft(torch.tensor(scale * X), SHAPE, TOL, maps=torch.tensor(scale * MAPS)).to(device)

    f, state, expected = torch.tensor(F, device=device), module(0.5).state_dict(), exact.type2(X / 2, MAPS * F / 2)
    assert list(state) == ["points", "maps"]
    assert_within(torch.func.functional_call(nufft := module(1), state, f), expected, TOL)
    assert_within(nufft(f), exact.type2(X, MAPS * F), TOL)
    for assign in (False, True):
        (nufft := copy.deepcopy(module(1))).load_state_dict(state, assign=assign)
        assert_within(nufft(f), expected, TOL)
        assert_within(nufft.plan.inverse(nufft(f))[0], F, 1e-7)
