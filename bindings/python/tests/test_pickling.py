"""Plans and operators that are saved, copied and moved."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

X, SHAPE, TOL = exact.points(20, 2), (3, 4), 1e-9
C, F, MAPS, WEIGHTS = exact.data(20), exact.data(*SHAPE), exact.data(2, *SHAPE), abs(exact.data(20, seed=5))


def operators(put, **options):
    plan = rustnufft.Plan(put(X), SHAPE, TOL, sign=-1, order="fft", lengths=[5, 15], max_batch=2, **options)
    plan.set_point_weights(put(C))
    plan.set_mode_weights(put(MAPS))
    type3 = rustnufft.Type3Plan(put(X), put(X[:7]), 1e-5, dtype=np.complex64, **options)
    return plan, type3, rustnufft.NormalOperator(put(X), SHAPE, TOL, weights=put(WEIGHTS), maps=put(MAPS), **options)


def check(plan, type3, normal, put):
    parts = [exact.type2(X[part], MAPS * f, 1, "fft") for part, f in ((slice(5), F), (slice(5, 20), 2 * F))]
    assert_within(plan.type2(put(np.stack([F, 2 * F]))), C * np.concatenate(parts, -1), TOL)
    assert_within(type3.forward(put(C)), exact.type3(X, C, X[:7]), 1e-5)
    assert type3.dtype == np.complex64
    expected = (MAPS.conj() * exact.type1(X, WEIGHTS * exact.type2(X, MAPS * F), SHAPE)).sum(0)
    assert_within(normal(put(F)), expected, TOL)


@pytest.mark.parametrize("clone", [lambda one: pickle.loads(pickle.dumps(one)), copy.deepcopy, copy.copy])
def test_a_copy_acts_alike_and_on_its_own(place, clone):
    originals = operators(place.put, **place.options)
    copies = [clone(one) for one in originals]

    # JAX unpickles an array onto its default device, and a plan follows its arrays.
    def put(array):
        return clone(place.put(array))

    assert [one.device for one in copies] == [one.device for one in operators(put, **place.options)]
    originals[0].set_points(place.put(X[:3]), lengths=None)
    check(*copies, put)


def test_a_file_of_format_1_opens():
    """It holds `operators(np.array)`, and must never be written again."""
    check(*pickle.loads((Path(__file__).parent / "saved/format-1.pickle").read_bytes()), np.array)


@pytest.mark.parametrize(("version", "count"), [(2, 7), (3, 6), (4, 4)])
def test_a_file_of_a_later_format_opens(version, count):
    """Each has several kinds of operator, with a method, its arguments and what it gave when it was written."""
    saved = pickle.loads((Path(__file__).parent / f"saved/format-{version}.pickle").read_bytes())
    assert len(saved) == count
    for operator, method, arguments, result in saved:
        assert_within(getattr(operator, method)(*arguments), result, 2 * TOL)


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="format 99, by a newer rustnufft"):
        rustnufft.Plan.__new__(rustnufft.Plan).__setstate__({"format": 99})


def test_points_changed_in_place_are_never_saved_as_the_plans():
    small, large = X.copy(), exact.points(30_000, 2)
    expected = exact.type2(large, F)
    plans = [rustnufft.Plan(x, SHAPE, TOL) for x in (small, large, large)]
    pickle.dumps(plans[1])
    small[0], large[0] = 0, 0
    assert_within(copy.deepcopy(plans[0]).type2(F), exact.type2(X, F), TOL)
    assert_within(copy.deepcopy(plans[1]).type2(F), expected, TOL)
    assert_within(plans[2].type2(F), expected, TOL)
    for call in (lambda: pickle.dumps(plans[2]), plans[2].normal_operator, lambda: plans[2].inverse(expected)):
        with pytest.raises(RuntimeError, match="changed in place"):
            call()


def test_a_module_that_holds_a_plan_is_saved_averaged_and_moved(device):
    torch = pytest.importorskip("torch")
    module = torch.nn.Module()
    module.maps = torch.nn.Parameter(torch.tensor(MAPS))
    module.plan = rustnufft.Plan(torch.tensor(X), SHAPE, TOL)
    module.plan.set_mode_weights(module.maps)
    averaged = torch.optim.swa_utils.AveragedModel(module.to(device)).module
    assert_within(module.plan.type2(torch.tensor(F, device=device)), exact.type2(X, MAPS * F), TOL)
    torch.save(averaged, file := io.BytesIO())
    file.seek(0)
    loaded = torch.load(file, map_location="cpu", weights_only=False)
    for one in (averaged, loaded):
        with torch.no_grad():
            one.maps *= 2
        found = one.plan.type2(torch.tensor(F, device=one.maps.device))
        assert found.device == one.maps.device and found.requires_grad
        assert_within(found, exact.type2(X, 2 * MAPS * F), TOL)


def test_a_plan_follows_parameters_that_it_must_convert(device):
    torch = pytest.importorskip("torch")
    module = torch.nn.Module()
    module.points = torch.nn.Parameter(torch.tensor(X.reshape(4, 5, 2)))
    module.weights = torch.nn.Parameter(torch.tensor(WEIGHTS.reshape(4, 5)))
    module.plan = rustnufft.Plan(module.points, SHAPE, dtype=torch.complex64)
    module.normal = module.plan.normal_operator(weights=module.weights)
    module.plan.set_point_weights(module.weights)
    module = copy.deepcopy(module).to(device)
    for parameter in module.parameters():
        parameter.data = 2 * parameter.data
    f, expected = torch.tensor(F, device=device), 2 * WEIGHTS * exact.type2(2 * X, F)
    assert_within(module.normal(f), exact.type1(2 * X, expected, SHAPE), 1e-6)
    assert_within(found := module.plan.type2(f), expected.reshape(4, 5), 1e-6)
    found.real.sum().backward()
    assert_within(module.weights.grad, exact.type2(2 * X, F).real.reshape(4, 5), 1e-6)


def test_loading_without_x64_does_not_round_jax_arrays():
    jax = pytest.importorskip("jax")
    x, uvw = jax.numpy.asarray(X), exact.points(20, 3)
    field = rustnufft.WideField(jax.numpy.asarray(1e4 * uvw), 4, 0.01, 1e-12)
    saved = pickle.dumps(
        [
            rustnufft.Plan(x, SHAPE, 1e-12),
            rustnufft.Plan(1e4 * x, SHAPE, dtype="complex64"),
            rustnufft.Evaluator(jax.numpy.asarray(F), 1e-12),
            field,
        ]
    )
    in_format_2 = pickle.dumps(rustnufft.Plan(X, SHAPE, 1e-12).__getstate__() | {"format": 2, "points": x})
    image = field.type1(C)
    with jax.enable_x64(False):
        double, single, series, field = pickle.loads(saved)
        assert_within(double.type2(F), exact.type2(X, F), 1e-12)
        assert_within(single.type2(jax.numpy.asarray(F)), exact.type2(1e4 * X, F), 1e-6)
        assert_within(series(X), exact.type2(X, F), 1e-12)
        assert_within(field.type1(C), image, 2e-12)
        with pytest.raises(TypeError, match="jax_enable_x64"):
            double.type2(jax.numpy.asarray(F))
        with pytest.raises(TypeError, match="jax_enable_x64"):
            rustnufft.Plan.__new__(rustnufft.Plan).__setstate__(pickle.loads(in_format_2))


def test_a_plan_made_in_inference_mode_can_be_differentiated_later(device):
    torch = pytest.importorskip("torch")
    with torch.inference_mode():
        plan = rustnufft.Plan(torch.tensor(X, device=device), SHAPE, TOL)
        plan.set_mode_weights(torch.tensor(MAPS[:1], device=device)[None])
        plans = plan, pickle.loads(pickle.dumps(plan))
    matrix = exact.type2(X, np.eye(12).reshape(12, *SHAPE)).T * MAPS[0].ravel()
    expected = matrix @ np.linalg.solve(matrix.conj().T @ matrix + 9 * np.eye(12), np.ones(12))
    for plan in plans:
        values = torch.tensor(C[None, None], device=device, requires_grad=True)
        plan.inverse(values, damping=9.0)[0].real.sum().backward()
        assert_within(values.grad[0, 0], expected, 1e-6)
