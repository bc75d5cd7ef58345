"""Real input, real results and half spectra."""

import itertools
import pickle

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within, to_numpy

SHAPE = (12, 10)
X, VALUES, MODES = exact.points(150, 2), exact.data(2, 150), exact.data(2, *SHAPE, seed=2)
FORMS = [(True, False), (False, True), (True, True)]


def part(array, real):
    return array.real.copy() if real else array


@pytest.mark.parametrize(("dtype", "tol"), [(np.complex64, 1e-5), (np.complex64, 2e-7), (np.complex128, 1e-10)])
def test_every_form(place, dtype, tol):
    plan = rustnufft.Plan(place.put(X), SHAPE, tol, dtype=dtype, **place.options)
    for real_input, real in FORMS:
        values, modes = (part(data.astype(dtype), real_input) for data in (VALUES, MODES))
        x, c, f = map(place.put, (X, values, modes))
        for found, expected in [
            (rustnufft.type1(x, c, SHAPE, tol, real=real, **place.options), exact.type1(X, values, SHAPE)),
            (rustnufft.type2(x, f, tol, real=real, **place.options), exact.type2(X, modes)),
            (plan.type1(c, real=real), exact.type1(X, values, SHAPE)),
            (plan.type2(f, real=real), exact.type2(X, modes)),
        ]:
            assert to_numpy(found).dtype == part(np.zeros(1, dtype), real).dtype
            assert_within(found, part(expected, real), tol)


@pytest.mark.parametrize("complex_side", ["neither", "points", "modes"])
def test_weights_and_maps(complex_side):
    weights = part(exact.data(150, seed=3), complex_side != "points")
    maps = part(exact.data(2, *SHAPE, seed=4), complex_side != "modes")
    plan = rustnufft.Plan(X, SHAPE, 1e-10)
    plan.set_point_weights(weights)
    plan.set_mode_weights(maps)
    for real_input, real in FORMS:
        values, modes = part(VALUES, real_input), part(MODES[0], real_input)
        expected = (maps.conj() * exact.type1(X, weights.conj() * values, SHAPE)).sum(0)
        assert_within(plan.type1(values, real=real), part(expected, real), 1e-10)
        assert_within(plan.type2(modes, real=real), part(weights * exact.type2(X, maps * modes), real), 1e-10)


def test_out_masks_and_sets():
    out, mask = np.empty((2, *SHAPE)), np.arange(150) % 3 > 0
    assert rustnufft.type1(X, VALUES, SHAPE, mask=mask, real=True, out=out) is out
    assert_within(out, exact.type1(X[mask], VALUES[:, mask], SHAPE).real, 1e-6)
    expected = np.concatenate([exact.type2(X[:50], MODES[0]), exact.type2(X[50:], MODES[1])]).real
    assert_within(rustnufft.type2(X, MODES, lengths=[50, 100], real=True), expected, 1e-6)
    with pytest.raises(TypeError, match="out is of complex128, but the result is of float64"):
        rustnufft.type1(X, VALUES, SHAPE, real=True, out=out.astype(complex))


@pytest.mark.parametrize("length", [1, 2, 15, 16])
def test_half_spectra_are_laid_out_as_rfft(length):
    image = exact.data(6, length).real
    grid = np.stack(np.meshgrid(*(2 * np.pi * np.arange(n) / n for n in image.shape), indexing="ij"), -1)
    options = {"sign": -1, "order": "fft", "half": True}
    assert_within(rustnufft.type1(grid, image, image.shape, 1e-10, **options), np.fft.rfft2(image), 1e-10)
    plan = pickle.loads(pickle.dumps(rustnufft.Plan(grid, image.shape, 1e-10, **options)))
    assert plan.shape == (6, length // 2 + 1)
    assert_within(plan.type1(image), np.fft.rfft2(image), 1e-10)

    modes = exact.data(*plan.shape, seed=5)
    expected = np.fft.ifft2(modes, image.shape, norm="forward")
    assert_within(plan.type2(modes, real=True), expected.real, 2e-10)
    assert_within(rustnufft.type2(grid, modes, 1e-10, **options | {"sign": 1}), expected, 2e-10)
    assert_within(plan.normal_operator()(modes), plan.type1(expected), 4e-10)


def test_a_spreader_finds_real_parts(place):
    spreader = rustnufft.Spreader(place.put(X), SHAPE, **place.options)
    for weights, real_input in itertools.product([None, exact.data(150)], [False, True]):
        spreader.set_point_weights(None if weights is None else place.put(weights))
        for apply, data in [(spreader.spread, VALUES), (spreader.interpolate, MODES)]:
            data = place.put(part(data, real_input))
            assert_within(apply(data, real=True), to_numpy(apply(data)).real, 1e-13)


def best_real_image(x, values, maps, damping, prior):
    columns = [exact.type2(x, maps * unit.reshape(prior.shape)) for unit in np.eye(prior.size)]
    matrix = np.stack(columns, -1)
    normal = (matrix.conj().T @ matrix).real + damping * np.eye(prior.size)
    right_side = (matrix.conj().T @ values).real + damping * prior.ravel()
    return np.linalg.solve(normal, right_side).reshape(prior.shape)


@pytest.mark.parametrize("real_maps", [False, True])
def test_the_inverse_finds_a_real_image(place, real_maps):
    maps, prior = part(exact.data(*SHAPE, seed=4), real_maps), MODES[0].real.copy()
    x, values, given_maps, given_prior = map(place.put, (X, VALUES[0], maps, prior))
    options = {"real": True, "maps": given_maps, "damping": 40.0, **place.options}
    image, report = rustnufft.inverse(x, values, SHAPE, 1e-10, prior=given_prior, start=0 * given_prior, **options)
    assert report.converged and to_numpy(image).dtype == np.float64
    assert_within(image, best_real_image(X, VALUES[0], maps, 40, prior), 1e-7)
    with pytest.raises(TypeError, match="real=True needs a real one"):
        rustnufft.inverse(x, values, SHAPE, prior=place.put(MODES[0]), **options)


def real_inverse(x, values):
    return rustnufft.inverse(x, values, (3, 2), 1e-12, real=True, damping=1.0)[0]


def test_torch_gradients_of_a_real_inverse(device):
    torch = pytest.importorskip("torch")
    arguments = [torch.tensor(array, device=device, requires_grad=True) for array in (X[:9], VALUES[0, :9])]
    assert_within(real_inverse(*arguments), best_real_image(X[:9], VALUES[0, :9], 1, 1, np.zeros((3, 2))), 1e-9)
    assert torch.autograd.gradcheck(real_inverse, arguments, fast_mode=True, nondet_tol=1e-10)


def test_jax_gradients_of_a_real_inverse(device):
    jax = pytest.importorskip("jax")
    from jax.test_util import check_grads

    arguments = [jax.device_put(array, jax.devices(device)[0]) for array in (X[:9], VALUES[0, :9])]
    check_grads(jax.jit(real_inverse), arguments, order=1, modes=["rev"], eps=1e-5, atol=1e-5, rtol=1e-5)


def differentiable(put, real_input, real, half):
    """Functions of the data and the points, and their arguments."""
    x, shape = exact.points(5, 2), (3, 4)
    plan = rustnufft.Plan(put(x), shape, 1e-12, half=half)
    values, modes = (put(part(exact.data(*one), real_input)) for one in [(5,), plan.shape])
    return [
        (lambda c, x: rustnufft.type1(x, c, shape, 1e-12, real=real, half=half), (values, put(x))),
        (lambda f, x: rustnufft.type2(x, f, 1e-12, real=real, half=half), (modes, put(x))),
        (lambda c: plan.type1(c, real=real), (values,)),
        (lambda f: plan.type2(f, real=real), (modes,)),
    ]


@pytest.mark.parametrize(
    ("real_input", "real", "half"), [(True, False, True), (False, True, False), (True, True, False)]
)
def test_torch_gradients(device, real_input, real, half):
    torch = pytest.importorskip("torch")
    for function, arguments in differentiable(lambda array: torch.tensor(array, device=device), real_input, real, half):
        arguments = [argument.clone().requires_grad_() for argument in arguments]
        options = {"fast_mode": True, "nondet_tol": 1e-12}
        assert torch.autograd.gradcheck(function, arguments, check_forward_ad=True, **options)
        assert torch.autograd.gradgradcheck(function, arguments, **options)
        traced = torch.compile(function, fullgraph=True, backend="aot_eager")(*arguments)
        assert_within(traced, function(*arguments), 1e-12)
        torch.compiler.reset()


@pytest.mark.parametrize(("real_input", "real", "half"), [(True, False, True), (False, True, False)])
def test_jax_gradients(device, real_input, real, half):
    jax = pytest.importorskip("jax")
    from jax.test_util import check_grads

    for function, arguments in differentiable(
        lambda a: jax.device_put(a, jax.devices(device)[0]), real_input, real, half
    ):
        check_grads(jax.jit(function), arguments, order=1, eps=1e-5, atol=1e-5, rtol=1e-5)


def test_a_graph_captures_real_input_with_or_without_a_first_call(cuda):
    torch = pytest.importorskip("torch")
    x, values, modes = (torch.tensor(array, device=cuda) for array in (X, VALUES.real, MODES.real))
    for warms_up in [False, True]:
        plan, graph = rustnufft.Plan(x, SHAPE, 1e-10, upsampling=2), torch.cuda.CUDAGraph()
        if warms_up:
            plan.type1(values), plan.type2(modes)
        with torch.cuda.graph(graph):
            found = plan.type1(values), plan.type2(modes)
        graph.replay()
        assert_within(found[0], exact.type1(X, VALUES.real, SHAPE), 1e-10)
        assert_within(found[1], exact.type2(X, MODES.real), 1e-10)
