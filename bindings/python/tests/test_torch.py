"""Derivatives, `vmap` and streams in PyTorch."""

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

torch = pytest.importorskip("torch")
from rustnufft.torch import type1, type2, type3

SHAPE, TOL = (3, 4), 1e-12
X, C, F, S = exact.points(5, 2), exact.data(2, 5), exact.data(2, *SHAPE), exact.points(4, 2, seed=3)
CASES = {
    "type1": (lambda x, c: type1(x, c, SHAPE, TOL), X, C),
    "type1-fft-negative-real": (lambda x, c: type1(x, c, SHAPE, TOL, sign=-1, order="fft"), X, C.real),
    "type2": (lambda x, f: type2(x, f, TOL), X, F),
    "type2-fft-positive-1d": (lambda x, f: type2(x, f, TOL, sign=1, order="fft"), X[:, 0], F[0].T),
    "type3": (lambda x, c, s: type3(x, c, s, TOL), X, C, S),
    "type3-negative": (lambda x, c, s: type3(x, c, s, TOL, sign=-1), X, C[0], S),
}


def load(name, device):
    function, *arrays = CASES[name]
    return function, [torch.tensor(array, device=device, requires_grad=True) for array in arrays]


@pytest.mark.parametrize("name", CASES)
def test_derivatives_to_second_order(name, device):
    function, inputs = load(name, device)
    options = {"nondet_tol": 1e-10, "fast_mode": device == "cuda"}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("name", ["type1", "type2", "type3"])
@pytest.mark.parametrize("mapped", [(None, 1, None), (0, None, None), (2, 0, 1)])
def test_vmap_and_its_gradient_equal_a_loop(name, mapped, device):
    function, inputs = load(name, device)
    mapped = mapped[: len(inputs)]
    pairs = list(zip(inputs, mapped, strict=True))
    rows = [[one if axis is None else one * scale for one, axis in pairs] for scale in (1.0, 0.5, -0.7)]
    stacked = [
        one if axis is None else torch.stack([row[i] for row in rows], axis) for i, (one, axis) in enumerate(pairs)
    ]
    found, expected = torch.vmap(function, mapped)(*stacked), torch.stack([function(*row) for row in rows])
    assert_within(found, expected, 1e-10)
    gradients = [torch.autograd.grad(out.imag.square().sum(), inputs, retain_graph=True) for out in (found, expected)]
    for found, expected in zip(*gradients, strict=True):
        assert_within(found, expected, 1e-9)


def test_nested_maps_and_the_hessian_match_a_dense_sum(device):
    x, f = torch.tensor(exact.points(2, 3, 5, 2), device=device), torch.tensor(F, device=device)
    k = torch.tensor(exact.frequencies(SHAPE), device=device)

    def hessians(transform):
        return torch.vmap(torch.vmap(torch.func.hessian(lambda x: transform(x).real.pow(3).sum())))(x)

    expected = hessians(lambda x: f.flatten(1) @ torch.exp(-1j * (k @ x.T)))
    assert_within(hessians(lambda x: type2(x, f, TOL)), expected, 1e-9)


def test_constant_arguments_inside_a_transformation(device):
    x, f, scales = (torch.tensor(array, device=device) for array in (X, F, np.ones(3)))
    plan = rustnufft.Plan(x, SHAPE, TOL)
    gradient = torch.func.grad(lambda scale: scale * (type2(x, f, TOL) + plan.type2(f)).real.sum())
    assert_within(torch.vmap(gradient)(scales), np.full(3, 2 * exact.type2(X, F).real.sum()), 1e-10)


def test_the_backward_pass_uses_the_forward_plan(device):
    function, inputs = load("type2", device)
    misses = rustnufft.cache_info().misses
    function(*inputs).abs().sum().backward()
    assert rustnufft.cache_info().misses == misses + 1


def test_lazy_conjugates_and_negations_are_resolved(device):
    c = torch.tensor(C[:, :1], device=device)
    assert_within(type1(X[:1], c.conj(), SHAPE, TOL), exact.type1(X[:1], C[:, :1].conj(), SHAPE), 10 * TOL)
    assert_within(type1(c[0].conj().imag, c, 5, TOL), exact.type1(-C[:1, :1].imag, C[:, :1], (5,)), 10 * TOL)


def test_forward_mode_can_be_nested(device):
    x, f, k = (torch.tensor(array, device=device) for array in (X, F, exact.frequencies(SHAPE)))
    plan = rustnufft.Plan(x, SHAPE, TOL)

    def hessian(transform):
        return torch.func.jacfwd(torch.func.jacfwd(lambda x: transform(x).real.pow(3).sum()))(x)

    def dense(x, f):
        return f.flatten(1) @ torch.exp(-1j * (k @ x.T))

    assert_within(hessian(lambda x: type2(x, f, TOL)), hessian(lambda x: dense(x, f)), 1e-9)
    assert_within(hessian(lambda y: plan.type2(f * y.sum() ** 2)), hessian(lambda y: dense(x, f * y.sum() ** 2)), 1e-9)


def test_plans_are_differentiable_in_the_data(device):
    _, (x, c) = load("type1", device)
    with pytest.raises(TypeError, match="points must be a constant"):
        rustnufft.density_weights(x, SHAPE)
    plan = rustnufft.Plan(x.detach(), SHAPE, TOL)
    normal = rustnufft.NormalOperator(x.detach(), SHAPE, TOL)
    assert torch.autograd.gradcheck(lambda c: normal(plan.type1(c)), [c], check_forward_ad=True, nondet_tol=1e-10)
    assert_within(torch.vmap(plan.type1, 1)(c.T), exact.type1(X, C, SHAPE), 10 * TOL)
    loss = plan.type1(c).abs().sum()
    plan.set_points(2 * x.detach())
    with pytest.raises(RuntimeError, match="between the forward and the backward pass"):
        loss.backward()


def test_it_runs_inside_a_compiled_function(device):
    _, (x, f) = load("type2", device)
    found = torch.compile(lambda x, f: 2 * type2(x, f + 1, TOL), backend="eager")(x, f)
    assert found.requires_grad
    assert_within(found, 2 * exact.type2(X, F + 1), 10 * TOL)


def test_plans_and_solvers_run_inside_a_compiled_function(device):
    def there_and_back(x, f):
        values = rustnufft.Plan(x, SHAPE, TOL).type2(f + 1)
        return 2 * rustnufft.inverse(x, values, SHAPE, TOL, damping=1)[0]

    x, f = (torch.tensor(array, device=device) for array in (X, F))
    found = torch.compile(there_and_back, backend="eager")(x, f)
    assert_within(found, exact.to_numpy(there_and_back(x, f)), 1e-6)


def test_numpy_arguments_give_a_tensor():
    assert isinstance(type2(X, F), torch.Tensor) and isinstance(type2(modes=F, points=X), torch.Tensor)


def test_arrays_on_two_devices_are_refused(cuda):
    with pytest.raises(ValueError, match="on cuda:0 and another on cpu"):
        type2(torch.tensor(X), torch.tensor(F, device=cuda))
    with pytest.raises(ValueError, match="on cuda:0, but the plan is on cpu"):
        rustnufft.Plan(X, SHAPE).type2(torch.tensor(F, device=cuda))
