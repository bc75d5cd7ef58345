"""Programs for other libraries, from the user's arrays to the result. None of them knows of rustnufft."""

import numpy as np

from machine import Array
from tasks.radio import tracks
from tasks.row import Place, Row, Run, coil_maps, noise, spokes


def mri_nufft(place: Place) -> Run:
    import mrinufft

    points, xp = spokes(400 // place.shrink, 640).reshape(-1, 2), place.xp
    maps, samples = xp.asarray(coil_maps(16, 320)), xp.asarray(noise(16, len(points)))
    operator = mrinufft.get_operator("cufinufft" if place.on_gpu else "finufft")

    def run() -> Array:
        scanner = operator(points, (320, 320), n_coils=16, smaps=maps, n_trans=16, eps=1e-4)
        return scanner.pinv_solver(samples, optim="lsqr", max_iter=10, progressbar=False)

    return run


def mrpro(place: Place) -> Run:
    import torch
    from mrpro.algorithms.optimizers import cg
    from mrpro.data import KTrajectory, SpatialDimension
    from mrpro.operators import FourierOp, SensitivityOp

    frames, matrix = max(12 // place.shrink, 1), SpatialDimension(1, 256, 256)
    k = torch.from_numpy(128 / np.pi * spokes(frames * 64, 512)).reshape(frames, 1, 1, 64, 512, 2).to(place.device)
    trajectory = KTrajectory(k.new_zeros(1, 1, 1, 1, 1), k[..., 0], k[..., 1])
    maps = torch.from_numpy(coil_maps(8, 256)[None, :, None]).to(place.device)
    samples = torch.from_numpy(noise(frames, 8, 1, 64, 512)).to(place.device)

    def run() -> Array:
        encoding = FourierOp(matrix, matrix, trajectory) @ SensitivityOp(maps)
        return cg(encoding.H @ encoding, encoding.H(samples), max_iterations=5, tolerance=0)[0].cpu().numpy()

    return run


def nifty_ls(place: Place) -> Run:
    from nifty_ls import lombscargle

    random, backend = np.random.default_rng(1), "cufinufft" if place.on_gpu else "finufft"
    times = np.sort(random.uniform(0, 1000, (max(10 // place.shrink, 1), 3000)))
    values = np.sin(7 * times) + random.normal(size=times.shape)

    def run() -> Array:
        curves = zip(times, values, strict=True)
        return np.array([lombscargle(t, y, fmin=0.01, fmax=100, backend=backend).power.max() for t, y in curves])

    return run


def jax_finufft(place: Place) -> Run:
    import jax
    from jax_finufft import nufft2

    points = jax.numpy.asarray(np.random.default_rng(1).uniform(-3, 3, (2, 500_000 // place.shrink)), "float32")
    image, samples = jax.numpy.asarray(noise(512, 512) / 512), jax.numpy.asarray(noise(points.shape[1]))

    def misfit(image: Array, points: Array) -> Array:
        return (abs(nufft2(image, *points, eps=1e-5) - samples) ** 2).mean()

    def step(image: Array, points: Array) -> tuple[Array, Array]:
        by_image, by_points = jax.grad(misfit, (0, 1))(image, points)
        return image - 0.1 * by_image.conj(), points - 0.01 * by_points

    compiled = jax.jit(step)

    def run() -> Array:
        state = image, points
        for _ in range(5):
            state = compiled(*state)
        return np.asarray(state[0])

    return run


def codex_africanus(place: Place) -> Run:
    from africanus.gridding.wgridder import dirty, residual

    pixel, bands = 5e-5, (np.array([0, 8]), np.array([8, 8]))
    uvw, hertz = tracks(125_000 // place.shrink, 16, pixel)
    vis = noise(len(uvw), len(hertz))
    given = {"weights": abs(vis), "epsilon": 1e-4, "nthreads": place.threads}

    def run() -> Array:
        model = dirty(uvw, hertz, vis, *bands, 1024, 1024, pixel, **given) / vis.size
        return residual(uvw, hertz, model, vis, *bands, pixel, **given)

    return run


BOTH = "FINUFFT", "cuFINUFFT"
ROWS = [
    Row("app-mri-nufft", "SENSE by 10 steps of LSQR, 320², 16 coils, 400 spokes", BOTH, mri_nufft, mri_nufft),
    Row("app-mrpro", "SENSE by 5 steps of CG, 12 frames of 256², 8 coils, 64 spokes", BOTH, mrpro, mrpro),
    Row("app-nifty-ls", "10 curves of 3,000 points, 500,000 frequencies", BOTH, nifty_ls, nifty_ls),
    Row("app-jax-finufft", "5 gradient steps in 512² modes and 500,000 points", ("FINUFFT",), jax_finufft, jax_finufft),
    Row(
        "app-africanus",
        "dirty and residual images, 2 bands of 1024², 2,000,000 visibilities",
        ("ducc0",),
        codex_africanus,
        codex_africanus,
    ),
]
