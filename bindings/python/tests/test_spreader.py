import pickle

import numpy as np
import pytest

import rustnufft
from exact import assert_within, data

SHAPE = (24, 20)
POINTS = np.random.default_rng(0).uniform(-7, 7, (60, 2))


def matrix(spreader, points, centered=False):
    """Interpolation, of shape (M, cells)."""
    axes = []
    for x, n in zip((points + np.pi * centered).T, SHAPE, strict=True):
        axes.append(spreader.kernel((np.arange(n) - n * x[:, None] / (2 * np.pi) + n / 2) % n - n / 2))
    return (axes[0][:, :, None] * axes[1][:, None, :]).reshape(len(points), -1)


@pytest.mark.parametrize("centered", [False, True])
def test_both_directions_apply_the_kernel(place, centered):
    spreader = rustnufft.Spreader(place.put(POINTS), SHAPE, 1e-9, centered=centered, **place.options)
    dense, values, grids = matrix(spreader, POINTS, centered), data(3, 60), data(3, *SHAPE).real
    spread = spreader.spread(place.put(values))
    assert place.holds(spread)
    assert_within(spread, (values @ dense).reshape(3, *SHAPE), 1e-9)
    assert_within(spreader.interpolate(place.put(grids)), grids.reshape(3, -1) @ dense.T, 1e-9)


def test_a_corrected_fft_of_the_grid_is_type_1():
    spreader, values, k = rustnufft.Spreader(POINTS[:, 0], 64, 1e-9), data(60), np.arange(-16, 16)
    modes = np.fft.ifft(spreader.spread(values), norm="forward")[k] / spreader.kernel_transform(2 * np.pi * k / 64)
    assert_within(modes, np.exp(1j * k[:, None] * POINTS[:, 0]) @ values, 1e-9)
    assert spreader.kernel(spreader.width / 2 + 0.01) == 0 < spreader.kernel(spreader.width / 2 - 0.5)


def test_points_and_weights_can_be_set_and_are_pickled():
    spreader, weights, grid = rustnufft.Spreader(POINTS[:5], SHAPE, centered=True), data(60), data(*SHAPE)
    spreader.set_points(POINTS)
    spreader.set_point_weights(weights)
    expected = weights * (matrix(spreader, POINTS, True) @ grid.ravel())
    for one in (spreader, pickle.loads(pickle.dumps(spreader))):
        assert_within(one.interpolate(grid), expected, 1e-6)


def test_stacked_sets_have_a_grid_each():
    spreader, values = rustnufft.Spreader(POINTS, SHAPE, lengths=[40, 20]), data(60)
    assert_within(spreader.spread(values)[1].ravel(), values[40:] @ matrix(spreader, POINTS[40:]), 1e-6)
    with pytest.raises(ValueError, match="lengths"):
        spreader.set_points(POINTS)


def test_pytorch_differentiates_the_data_but_refuses_the_points(device):
    torch = pytest.importorskip("torch")
    points = torch.tensor(POINTS, device=device)
    spreader, values = rustnufft.Spreader(points, SHAPE), torch.ones(60, dtype=float, device=device, requires_grad=True)
    torch.compile(lambda v: spreader.spread(v).real.sum(), fullgraph=True, backend="aot_eager")(values).backward()
    assert_within(values.grad, matrix(spreader, POINTS).sum(1), 1e-6)
    with pytest.raises(TypeError, match="points"):
        rustnufft.Spreader(points.requires_grad_(), SHAPE)


def test_jax_differentiates_the_data(device):
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices(device)[0]):
        spreader = rustnufft.Spreader(jax.numpy.asarray(POINTS), SHAPE)
        gradient = jax.jit(jax.grad(lambda v: spreader.spread(v).real.sum()))(jax.numpy.ones(60))
    assert_within(gradient, matrix(spreader, POINTS).sum(1), 1e-6)
