"""Random combinations of a model's features, against the dense matrix of each, in every framework."""

import pickle

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

SHAPE, COUNT, TOL = (4, 6), 30, 1e-11


def combination(seed):
    """The arrays and the other arguments of a plan. The points that a mask leaves out hold NaN."""
    chosen = np.random.default_rng(seed)
    half, has_terms, maps = chosen.random() < 0.3, chosen.random() < 0.3, chosen.choice(["", "maps", "stacked_maps"])
    lengths = [11, 0, 19] if maps == "stacked_maps" or chosen.random() < 0.4 else None
    periods, stored = [None, (1.0, 365.25)][seed % 2], (4, 4) if half else SHAPE
    mask = chosen.random(COUNT) < 0.7 if seed % 3 else None
    spoil = 1 if mask is None else np.where(mask, 1, np.nan)
    arrays = {"points": (spoil * exact.points(2, COUNT, seed=seed)).T * np.divide(periods or 1, 1)}
    if has_terms:
        arrays |= {"point_maps": spoil * exact.data(2, COUNT, seed=2), "mode_maps": exact.data(2, *stored, seed=3)}
    elif maps:
        arrays[str(maps)] = exact.data(2, *[3] * (maps == "stacked_maps"), *stored, seed=4)
    if not has_terms and chosen.random() < 0.5:
        arrays["point_weights"] = spoil * exact.data(COUNT, seed=5)
    return arrays, {
        "lengths": lengths,
        "periods": periods,
        "mask": mask,
        "half": half,
        "order": ["centered", "fft"][seed % 4 // 2],
    }


def plan_of(points, point_weights=None, **arguments):
    plan = (rustnufft.LowRankPlan if "point_maps" in arguments else rustnufft.Plan)(points, SHAPE, TOL, **arguments)
    if point_weights is not None:
        plan.set_point_weights(point_weights)
    return plan


def dense(points, lengths, periods, mask, half, order, point_weights=1, **maps):
    """Type 2, of shape (coils * points, sets * modes)."""
    rows, columns = (
        exact.frequencies(SHAPE[:1], order),
        np.arange(4) if half else exact.frequencies(SHAPE[1:], order).ravel(),
    )
    frequencies = (
        np.stack(np.broadcast_arrays(rows, columns), -1).reshape(-1, 2) * 2 * np.pi / np.array(periods or 2 * np.pi)
    )
    matrix = np.exp(-1j * points @ frequencies.T) * np.reshape(point_weights, (-1, 1))
    if "point_maps" in maps:
        matrix = matrix * (maps["point_maps"].T @ maps["mode_maps"].reshape(2, -1))
    sets = np.ones((COUNT, 1)) if lengths is None else np.repeat(np.eye(3), lengths, 0)
    matrix = np.where(True if mask is None else mask[:, None], matrix, 0)[None, :, None] * sets[..., None]
    if (coils := maps.get("maps", maps.get("stacked_maps"))) is not None:
        matrix = matrix * coils.reshape(2, 1, -1, len(frequencies))
    return matrix.reshape(-1, sets.shape[1] * len(frequencies))


def modes_for(plan, arguments):
    return exact.data(*[3] * (arguments["lengths"] is not None), *plan.shape, seed=6)


@pytest.mark.parametrize("seed", range(16))
def test_a_plan_its_normal_operator_and_its_inverse(place, seed):
    (arrays, arguments), put = combination(seed), place.put
    plan = plan_of(**{name: put(array) for name, array in arrays.items()}, **arguments, **place.options)
    plan = pickle.loads(pickle.dumps(plan)) if seed % 2 else plan
    matrix, modes, weights = dense(**arrays, **arguments), modes_for(plan, arguments), abs(exact.data(COUNT))
    values = plan.type2(put(modes))
    assert_within(values.reshape(-1), matrix @ modes.ravel(), 2 * TOL)
    assert_within(plan.type1(values, real=True).reshape(-1), (matrix.conj().T @ matrix @ modes.ravel()).real, 4 * TOL)
    normal = matrix.conj().T * np.resize(weights, len(matrix)) @ matrix
    assert_within(plan.normal_operator(weights=put(weights))(put(modes)).reshape(-1), normal @ modes.ravel(), 2 * TOL)
    expected = np.linalg.solve(normal + 9 * np.eye(len(normal)), normal @ modes.ravel())
    assert_within(plan.inverse(values, weights=put(weights), damping=9)[0].reshape(-1), expected, 1e-8)


@pytest.mark.parametrize("name", ["torch", "jax"])
@pytest.mark.parametrize("seed", range(1, 9))
def test_gradients_in_every_array(name, seed, device):
    framework, (arrays, arguments) = pytest.importorskip(name), combination(seed)
    modes = modes_for(plan_of(**arrays, **arguments), arguments)

    def loss(arrays):
        plan = plan_of(**arrays, **arguments)
        values = plan.type2(put(modes))
        return (values.real**2).sum() + 100 * (plan.inverse(values, damping=50.0)[0].imag ** 2).sum()

    def dense_loss(arrays):
        matrix = dense(**arrays, **arguments)
        normal = matrix.conj().T @ matrix
        solution = np.linalg.solve(normal + 50 * np.eye(len(normal)), normal @ modes.ravel())
        return ((matrix @ modes.ravel()).real ** 2).sum() + 100 * (solution.imag**2).sum()

    def put(array):
        if name == "jax":
            return framework.device_put(array, framework.devices(device)[0])
        return framework.tensor(array, device=device, requires_grad=True)

    given = {key: put(array) for key, array in arrays.items()}
    if name == "jax":
        gradients = {key: np.conj(one) for key, one in framework.jit(framework.grad(loss))(given).items()}
    else:
        gradients = dict(zip(given, framework.autograd.grad(loss(given), list(given.values())), strict=True))
    for key, array in arrays.items():
        step = 1e-6 * exact.data(*array.shape, seed=9)
        step = step if np.iscomplexobj(array) else step.real
        ends = [dense_loss(arrays | {key: array + sign * step}) for sign in (1, -1)]
        slope = (exact.to_numpy(gradients[key]).conj() * step).sum().real
        assert slope == pytest.approx((ends[0] - ends[1]) / 2, rel=1e-5), key


def test_a_trajectory_and_maps_for_each_item_share_one_solver(device):
    torch = pytest.importorskip("torch")
    arrays = exact.points(3, COUNT, 2), exact.data(3, 2, *SHAPE), exact.data(3, 2, COUNT), exact.data(3, *SHAPE)
    arrays = [torch.tensor(array, device=device, requires_grad=True) for array in arrays]

    def solve(points, maps, values, prior):
        return rustnufft.inverse(points, values, SHAPE, TOL, maps=maps, prior=prior, damping=2.0, max_iterations=4)[0]

    misses = rustnufft.cache_info().misses
    torch.vmap(solve)(*(array.detach() for array in arrays[:-1]), arrays[-1]).real.square().sum().backward()
    assert rustnufft.cache_info().misses == misses + 1
    results = torch.vmap(solve)(*arrays), torch.stack(list(map(solve, *arrays)))
    for pair in (
        results,
        *zip(
            *(torch.autograd.grad(one.real.square().sum(), arrays, retain_graph=True) for one in results), strict=True
        ),
    ):
        assert_within(*pair, 1e-8)
    each = torch.func.grad(lambda *arrays: solve(*arrays).real.square().sum(), (0, 1))
    for pair in zip(
        torch.vmap(each)(*arrays), torch.autograd.grad(results[1].real.square().sum(), arrays[:2]), strict=True
    ):
        assert_within(*pair, 1e-8)


@pytest.mark.parametrize("tol", [1e-3, 1e-5, 1e-10])
@pytest.mark.parametrize("shape", [(40,), (20, 24), (12, 10, 14)])
def test_the_native_gradient_of_autograd_meets_the_tolerance(shape, tol, device):
    torch = pytest.importorskip("torch")
    x, modes, cotangent = exact.points(500, len(shape)), exact.data(*shape), exact.data(500, seed=2)
    points = torch.tensor(x, device=device, requires_grad=True)
    rustnufft.type2(points, torch.tensor(modes, device=device), tol).backward(torch.tensor(cotangent, device=device))
    slopes = exact.type2(x, -1j * exact.frequencies(shape).T.reshape(-1, *shape) * modes)
    assert_within(points.grad, (cotangent.conj() * slopes).real.T, tol)
