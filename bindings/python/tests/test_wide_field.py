"""Wide-field imaging."""

import pickle

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

SHAPE, PIXEL, HERTZ = (10, 13), (0.04, 0.03), np.array([2.1e8, 3.0e8])


def baselines(rows=60):
    return exact.points(rows, 3) * [4, 5, 2]


def matrix(uvw, shape=SHAPE, center=(0, 0)):
    """Type 1's, of shape (visibilities, pixels), and n."""
    lm = exact.frequencies(shape) * PIXEL + center
    n = np.sqrt(1 - (lm**2).sum(1))
    return np.exp(2j * np.pi * (uvw @ np.c_[lm, n - 1].T)), n


def test_polarisations_have_their_own_weights_and_a_complex_image(place):
    uvw, vis, image = baselines(), exact.data(4, 60, dtype=np.complex64), exact.data(*SHAPE, dtype=np.complex64)
    weights, flags, waves = abs(exact.points(4, 60)), exact.points(4, 60, seed=3) > 2, matrix(uvw)[0]
    weights[2, 5] = 0
    expected = (np.where(flags, 0, vis * weights) @ waves).reshape(4, *SHAPE)
    vis[flags], weights[flags], vis[2, 5] = np.nan, np.nan, np.inf
    field = rustnufft.WideField(place.put(uvw), SHAPE, PIXEL, 1e-4, dtype=np.complex64, **place.options)
    for real in True, False:
        dirty = field.type1(place.put(vis), weights=place.put(weights), flags=flags, real=real)
        assert str(dirty.dtype).endswith("float32" if real else "complex64")
        assert_within(dirty, expected.real if real else expected, 1e-4)
    assert_within(field.type2(place.put(image)), waves.conj() @ image.ravel(), 1e-4)


@pytest.mark.parametrize(("dtype", "tol"), [(np.complex64, 1e-4), (np.complex64, 2e-7), (np.complex128, 1e-11)])
def test_every_option_matches_the_direct_sum(place, dtype, tol):
    uvw, center = baselines(), (0.1, -0.2)
    vis, image = exact.data(2, 60, 2, dtype=dtype), exact.data(2, *SHAPE, dtype=dtype).real
    weights, flags = exact.points(60, 1, dtype=np.float32), exact.points(60, 2, seed=3) > 2
    waves, n = matrix((uvw[:, None] * HERTZ[:, None] / 299_792_458).reshape(-1, 3), center=center)
    waves *= (weights * ~flags).reshape(-1, 1) / n
    options = dict(frequencies=HERTZ, center=center, divide_by_n=True, dtype=dtype, **place.options)
    field = rustnufft.WideField(place.put(uvw), SHAPE, PIXEL, tol, weights=weights, flags=flags, **options)
    dirty, model = field.type1(place.put(np.where(flags, np.nan, vis))), field.type2(place.put(image))
    assert place.holds(dirty) and place.holds(model)
    assert (exact.to_numpy(dirty).dtype, exact.to_numpy(model).dtype) == (image.dtype, dtype)
    assert_within(dirty, (vis.reshape(2, -1) @ waves).real.reshape(image.shape), tol)
    assert_within(model, (image.reshape(2, -1) @ waves.conj().T).reshape(vis.shape), tol)


@pytest.mark.parametrize("center", [(0, 0), (0.1, -0.2)])
def test_the_mapping_to_ducc0(center):
    wgridder = pytest.importorskip("ducc0").wgridder
    uvw, vis, image = baselines(), exact.data(60, 2), exact.data(32, 34).real.copy()
    weights, flags = abs(exact.points(60, 2)), exact.points(60, 2, seed=3) > 2
    theirs = {
        "uvw": uvw,
        "freq": HERTZ,
        "wgt": weights,
        "mask": (~flags).astype(np.uint8),
        "pixsize_x": 0.02,
        "pixsize_y": 0.01,
    }
    theirs.update(center_x=center[0], center_y=center[1], epsilon=1e-10, do_wgridding=True)
    ours = {"frequencies": HERTZ, "weights": weights, "flags": flags, "center": center, "divide_by_n": True}
    for flip_w, signs in [(True, [1, 1, 1]), (False, [1, 1, -1])]:
        field = rustnufft.WideField(uvw * signs, image.shape, (0.02, 0.01), 1e-10, **ours)
        assert_within(
            field.type1(vis), wgridder.vis2dirty(vis=vis, npix_x=32, npix_y=34, flip_w=flip_w, **theirs), 1e-9
        )
        assert_within(field.type2(image), wgridder.dirty2vis(dirty=image, flip_w=flip_w, **theirs), 1e-9)


def test_arrays_as_users_have_them():
    uvw, vis = np.round(baselines()), exact.data(60).real
    expected = (vis @ matrix(uvw)[0]).real.reshape(SHAPE)
    vis.flags.writeable = False
    for given in (uvw.astype(int), np.asfortranarray(uvw), uvw.astype(">f8"), uvw.tolist(), tuple(uvw.T)):
        out = np.full(SHAPE, np.nan)
        assert rustnufft.WideField(given, SHAPE, PIXEL).type1(vis, out=out) is out
        assert_within(out, expected, 1e-6)
    empty = rustnufft.WideField(uvw[:0], 8, 0.01)
    assert not empty.type1([]).any() and empty.type2(np.ones((3, 8, 8))).shape == (3, 0)


def test_torch_takes_derivatives():
    torch = pytest.importorskip("torch")
    field = rustnufft.WideField(baselines(3), (2, 3), PIXEL, 1e-12)
    for transform, data in ((field.type1, exact.data(3)), (field.type2, exact.data(2, 3).real)):
        data = torch.tensor(data, requires_grad=True)
        assert torch.autograd.gradcheck(transform, data, check_forward_ad=True)
        assert_within(torch.vmap(transform)(torch.stack([data, 2 * data]))[1], 2 * transform(data), 1e-12)


def test_jax_compiles_and_takes_derivatives(device):
    jax = pytest.importorskip("jax")
    field = rustnufft.WideField(baselines(), SHAPE, PIXEL, 1e-12, device=device)
    vis, image = exact.data(60), exact.data(*SHAPE).real
    with jax.default_device(jax.devices(device)[0]):
        misfit = jax.jit(jax.grad(lambda image: (abs(field.type2(image) - vis) ** 2).sum() / 2))
        assert_within(misfit(image), field.type1(field.type2(image) - vis), 1e-10)
        overlap = jax.vmap(jax.grad(lambda vis: (field.type1(vis) * image).sum()))
        assert_within(overlap(vis[None])[0], field.type2(image).conj(), 1e-10)


def test_torch_compiles_it_whole(device):
    torch = pytest.importorskip("torch")
    field, image = rustnufft.WideField(baselines(), SHAPE, PIXEL, 1e-12, device=device), exact.data(*SHAPE).real
    given = torch.tensor(image, device=device, requires_grad=True)
    power = torch.compile(
        lambda image: field.type2(image).abs().square().sum() / 2, fullgraph=True, backend="aot_eager"
    )
    power(given).backward()
    assert_within(given.grad, field.type1(field.type2(image)), 1e-10)


def test_the_gradient_of_a_shared_image_is_summed_over_the_shards():
    jax = pytest.importorskip("jax")
    field, mesh = (
        rustnufft.WideField(np.zeros((1, 3)), 1, 0.01, 1e-12),
        jax.sharding.Mesh(jax.devices("cpu")[:2], "batch"),
    )

    def loss(image, visibilities):
        return jax.lax.psum(((image - field.type1(visibilities)) ** 2).sum(), "batch")

    sharded = jax.shard_map(loss, mesh=mesh, in_specs=(jax.P(), jax.P("batch")), out_specs=jax.P())
    of_image, of_visibilities = jax.jit(jax.grad(sharded, (0, 1)))(np.zeros((1, 1)), np.array([[1 + 0j], [3]]))
    assert_within(of_image, [[-8]], 1e-10)
    assert_within(of_visibilities, [[2], [6]], 1e-10)


def test_it_pickles_unless_its_arrays_were_changed():
    uvw, vis = baselines(20_000), exact.data(20_000, 2)
    field = rustnufft.WideField(uvw, SHAPE, PIXEL, 1e-3, frequencies=HERTZ, flags=vis.real > 1, dtype=np.complex64)
    copy = pickle.loads(pickle.dumps(field))
    assert copy.info == field.info and np.array_equal(copy.type1(vis), field.type1(vis))
    field = rustnufft.WideField(uvw, SHAPE, PIXEL, 1e-3)
    uvw[7, 0] += 1e-9
    with pytest.raises(RuntimeError, match="changed in place"):
        pickle.dumps(field)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"uvw": np.ones((5, 2))}, ValueError, r"need \(M, 3\)"),
        ({"uvw": np.ones((5, 3), complex)}, TypeError, "must be real"),
        ({"uvw": np.full((5, 3), np.nan)}, ValueError, "point 0 is NaN"),
        ({"shape": (4, 4, 4)}, ValueError, "invalid shape"),
        ({"shape": 4.5}, TypeError, "integer"),
        ({"pixel_size": (1e-3,) * 3}, ValueError, "invalid pixel_size"),
        ({"pixel_size": 0}, ValueError, "invalid pixel size"),
        ({"center": 0.1}, ValueError, "invalid center"),
        ({"frequencies": [1e9, -1]}, ValueError, "invalid frequency"),
        ({"frequencies": np.full(5, 1e9), "weights": np.ones(5)}, ValueError, "weights have shape"),
        ({"weights": np.full(5, np.inf)}, ValueError, "weight 0"),
        ({"flags": np.ones(4, bool)}, ValueError, "flags have shape"),
        ({"memory_limit": 100}, MemoryError, "memory limit"),
    ],
)
def test_bad_settings_are_refused(change, error, message):
    with pytest.raises(error, match=message):
        rustnufft.WideField(**{"uvw": baselines(5), "shape": 8, "pixel_size": 0.01} | change)


def test_bad_data_is_refused():
    field = rustnufft.WideField(baselines(5).astype(np.float32), 8, 0.01, 1e-3)
    with pytest.raises(ValueError, match="must end in"):
        field.type1(np.ones(4, np.complex64))
    with pytest.raises(TypeError, match="single precision"):
        field.type1(np.ones(5))
    with pytest.raises(TypeError, match="out is of"):
        field.type1(np.ones(5, np.complex64), out=np.ones((8, 8), np.complex64))


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_a_sharded_batch_and_its_gradient(axis_type):
    jax = pytest.importorskip("jax")
    field, images = rustnufft.WideField(baselines(), SHAPE, PIXEL, 1e-12), exact.data(2, *SHAPE).real
    mesh = jax.make_mesh((2,), ("batch",), (jax.sharding.AxisType[axis_type],), devices=jax.devices("cpu")[:2])
    gradient = jax.jit(jax.grad(lambda images: (abs(field.type2(images)) ** 2).sum() / 2))
    with jax.set_mesh(mesh):
        found = gradient(jax.device_put(images, jax.P("batch")))
    assert_within(found, field.type1(field.type2(images)), 1e-10)


def test_the_inverse_finds_the_image(place):
    uvw, image, flags = 4 * baselines(300), exact.data(2, 4, 5).real, exact.points(300, seed=2) > 2
    field = rustnufft.WideField(place.put(uvw), (4, 5), PIXEL, 1e-10, flags=place.put(flags), **place.options)
    visibilities = np.where(flags, np.nan, image.reshape(2, -1) @ matrix(uvw, (4, 5))[0].conj().T)
    found, report = field.inverse(place.put(visibilities), residual=1e-9)
    assert place.holds(found) and report.converged
    assert_within(found, image, 1e-7)
