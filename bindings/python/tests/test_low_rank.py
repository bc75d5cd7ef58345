"""Maps on the points, off-resonance, and type 3's stacked sets."""

import pickle

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

SHAPE, TOL = (3, 4), 1e-10
X, B, C, COILS = exact.points(70, 2), exact.data(2, 70, seed=2), exact.data(2, *SHAPE, seed=3), exact.data(3, *SHAPE)
VALUES, WEIGHTS = exact.data(3, 70, seed=4), abs(exact.data(70, seed=5))


def matrix(point_maps, mode_maps):
    """Of shape (coils * points, modes)."""
    waves = np.exp(-1j * X @ exact.frequencies(SHAPE).T) * COILS.reshape(3, 1, -1)
    terms = point_maps.T[:, :, None] * waves[:, :, None]
    return (terms if mode_maps is None else (terms * mode_maps.reshape(2, -1)).sum(2)).reshape(3 * 70, -1)


@pytest.mark.parametrize("terms", [{"point_maps": B.real}, {"point_maps": B, "mode_maps": C}], ids=len)
def test_each_operator_equals_its_matrix(place, terms):
    put, dense = place.put, matrix(terms["point_maps"], terms.get("mode_maps"))
    modes, adjoint = exact.data(*(() if "mode_maps" in terms else (2,)), *SHAPE, seed=6), dense.conj().T
    given = {name: put(array) for name, array in terms.items()} | {"maps": put(COILS)} | place.options
    plan = rustnufft.LowRankPlan(put(X), SHAPE, TOL, **given)
    values = plan.type2(put(modes))
    assert place.holds(values) and plan.info.method.startswith("2 terms")
    assert_within(values, (dense @ modes.ravel()).reshape(3, 70), TOL)
    assert_within(plan.type1(put(VALUES.real)), (adjoint @ VALUES.real.ravel()).reshape(modes.shape), TOL)

    gram = adjoint * np.tile(WEIGHTS, 3) @ dense
    normal = rustnufft.NormalOperator(put(X), SHAPE, TOL, weights=put(WEIGHTS), **given)
    assert_within(normal(put(modes)), (gram @ modes.ravel()).reshape(modes.shape), TOL)
    assert normal.info.method == "2x2 Toeplitz form"
    solution, report = rustnufft.inverse(put(X), values, SHAPE, TOL, weights=put(WEIGHTS), **given)
    assert report.converged
    assert_within(solution, modes, 1e-7)


def test_pickles_keep_the_terms_and_the_sets():
    shots = {"point_maps": B.reshape(2, 7, 10), "mode_maps": C, "maps": COILS}
    plan, modes = rustnufft.LowRankPlan(X.reshape(7, 10, 2), SHAPE, TOL, **shots), C[0]
    assert_within(pickle.loads(pickle.dumps(plan)).type2(modes), (matrix(B, C) @ modes.ravel()).reshape(3, 7, 10), TOL)
    stacked = rustnufft.Type3Plan(X, X, TOL, lengths=[30, 40], target_lengths=[5, 65])
    assert_within(pickle.loads(pickle.dumps(stacked)).forward(B), stacked.forward(B), TOL)


def losses(points, point_maps, mode_maps, values):
    terms = {"point_maps": point_maps, "maps": COILS}
    solution = rustnufft.inverse(points, values, SHAPE, 1e-12, damping=0.5, **terms)[0]
    image = rustnufft.LowRankPlan(points, SHAPE, 1e-12, mode_maps=mode_maps, **terms).type1(values)
    return (solution.real**3).sum() + 1e-3 * (abs(image) ** 2).sum()


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_gradients_reach_every_array(name, device):
    framework, arrays = pytest.importorskip(name), [X, B, C, VALUES]
    if name == "torch":
        leaves = [framework.tensor(array, device=device, requires_grad=True) for array in arrays]
        gradients = [exact.to_numpy(one).conj() for one in framework.autograd.grad(losses(*leaves), leaves)]
    else:
        leaves = framework.device_put(arrays, framework.devices(device)[0])
        gradients = framework.jit(framework.grad(losses, (0, 1, 2, 3)))(*leaves)
    for index, gradient in enumerate(gradients):
        step = exact.data(*gradient.shape, seed=9)
        step = 1e-5 * (step if index else step.real)
        ends = [losses(*arrays[:index], arrays[index] + way * step, *arrays[index + 1 :]) for way in (1, -1)]
        assert (gradient * step).sum().real == pytest.approx((ends[0] - ends[1]) / 2, rel=1e-4)


@pytest.mark.parametrize("decay", [0, 0.1j])
def test_off_resonance_meets_the_tolerance(place, decay):
    field, times = np.asfortranarray(40 * exact.points(*SHAPE, dtype=np.float32)), np.linspace(0.002, 0.02, 70)
    field = field - decay * abs(field[::-1])
    point_maps, mode_maps = rustnufft.off_resonance(place.put(field), times, 1e-4)
    assert place.holds(point_maps) and "complex64" in str(mode_maps.dtype) and len(mode_maps) < 14
    terms = {"point_maps": point_maps, "mode_maps": mode_maps}
    plan = rustnufft.LowRankPlan(place.put(X), SHAPE, 1e-4, dtype=np.complex64, **terms, **place.options)
    phases = X @ exact.frequencies(SHAPE).T + 2 * np.pi * np.outer(times, field.ravel())
    assert_within(plan.type2(place.put(C[0])), np.exp(-1j * phases) @ C[0].ravel(), 1e-4)


def test_bad_maps_are_refused():
    for error, message, arguments in [
        (ValueError, "point_maps have shape", {"point_maps": B[0]}),
        (ValueError, "point_maps have shape", {"point_maps": B[:0]}),
        (ValueError, "mode_maps have shape", {"point_maps": B, "mode_maps": COILS}),
        (ValueError, "point maps is invalid", {"point_maps": B * np.nan}),
        (ValueError, "cannot be combined", {"point_maps": B, "lengths": [70]}),
        (TypeError, "need point_maps", {"mode_maps": C}),
    ]:
        with pytest.raises(error, match=message):
            rustnufft.NormalOperator(X, SHAPE, **arguments)
    with pytest.raises(TypeError, match="must be real"):
        rustnufft.off_resonance([0.0], C)
    with pytest.raises(ValueError, match="give hertz and seconds"):
        rustnufft.off_resonance([0, 100], [0, 20])
    with pytest.raises(ValueError, match="field map at index 1"):
        rustnufft.off_resonance([0, np.nan], [0.0])


@pytest.mark.parametrize("target_lengths", [None, [4, 2, 3]])
def test_type3_takes_stacked_sets(place, target_lengths):
    put, targets, sets = place.put, 3 * X[:9], [slice(0, 30), slice(0, 0), slice(30, 70)]
    own = [slice(0, 4), slice(4, 6), slice(6, 9)] if target_lengths else [slice(None)] * 3
    parts = [exact.type3(X[part], VALUES[:, part], targets[to]) for part, to in zip(sets, own, strict=True)]
    expected = np.concatenate(parts, -1) if target_lengths else np.stack(parts, 1)
    given = {"lengths": [30, 0, 40], "target_lengths": target_lengths} | place.options
    plan = rustnufft.Type3Plan(put(X), put(targets), TOL, **given)
    assert_within(plan.forward(put(VALUES)), expected, TOL)
    assert_within(rustnufft.type3(put(X), put(VALUES), put(targets), TOL, **given), expected, TOL)
    back = [exact.type3(targets[to], found, X[part], -1) for part, to, found in zip(sets, own, parts, strict=True)]
    assert_within(plan.adjoint(put(expected)), np.concatenate(back, -1), TOL)
    assert_within(plan._state.model.apply(put(expected), True), np.concatenate(back, -1), TOL)
    with pytest.raises(ValueError, match="lengths needs as many"):
        plan.set_points(put(X), put(targets), lengths=[30, 40], target_lengths=[9])


def test_stacked_sets_share_the_maps_on_the_modes(place):
    put, parts, modes = place.put, (slice(30), slice(30, 70)), exact.data(2, *SHAPE, seed=8)
    terms = {"point_maps": put(B), "mode_maps": put(C), "maps": put(COILS), "lengths": [30, 40], **place.options}
    blocks = [matrix(B, C).reshape(3, 70, -1)[:, part] for part in parts]
    values = [block @ one.ravel() for block, one in zip(blocks, modes, strict=True)]
    image = [np.einsum("cjk,cj->k", block.conj(), one) for block, one in zip(blocks, values, strict=True)]
    plan, image = rustnufft.LowRankPlan(put(X), SHAPE, TOL, **terms), np.reshape(image, modes.shape)
    assert_within(plan.type2(put(modes)), np.concatenate(values, -1), TOL)
    assert_within(plan.type1(put(np.concatenate(values, -1))), image, TOL)
    assert_within(rustnufft.NormalOperator(put(X), SHAPE, TOL, **terms)(put(modes)), image, TOL)
