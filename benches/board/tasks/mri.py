"""The recipes of docs/mri.md, in `f32` at 1e-4, with their set-up."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from machine import Array
from tasks.row import Place, Row, Run, coil_maps, noise, spokes

TOLERANCE, SIDE, COILS = 1e-4, 256, 12
OUTER, INNER, PENALTY, WEIGHT = 10, 5, 2000.0, 0.3


def scan(place: Place) -> tuple[Array, Array, Array]:
    points = spokes(100 // place.shrink, 2 * SIDE).reshape(-1, 2)
    return (
        place.xp.asarray(points),
        place.xp.asarray(coil_maps(COILS, SIDE)),
        place.xp.asarray(noise(COILS, len(points))),
    )


def admm(xp: Any, back: Array, solve: Callable[[Array, Array], Array]) -> Array:
    """Total variation. `solve` takes a right side and a start."""
    image, dual = xp.zeros_like(back), xp.zeros((2, *back.shape), back.dtype)
    for _ in range(OUTER):
        edges = xp.stack([xp.roll(image, -1, axis) - image for axis in (0, 1)])
        shrunk = (edges + dual) * (1 - WEIGHT / xp.maximum(abs(edges + dual), WEIGHT))
        dual += edges - shrunk
        pull = sum(xp.roll(part, 1, axis) - part for axis, part in enumerate(shrunk - dual - edges))
        image = solve(back + PENALTY * (8 * image + pull), image)
    return image


def our_admm(place: Place) -> Run:
    import rustnufft

    points, maps, samples = scan(place)

    def run() -> Array:
        back = (maps.conj() * rustnufft.type1(points, samples, (SIDE, SIDE), TOLERANCE)).sum(0)
        normal = rustnufft.NormalOperator(points, (SIDE, SIDE), TOLERANCE, maps=maps)
        given: Any = {"damping": 8 * PENALTY, "max_iterations": INNER, "residual": 0}
        return admm(place.xp, back, lambda right, start: normal.solve(right, start=start, **given)[0])

    return run


def peer_admm(place: Place) -> Run:
    xp, library, (points, maps, samples) = place.xp, place.finufft(), scan(place)
    axes, conjugates = points.T.copy(), maps.conj()

    def run() -> Array:
        adjoint, forward = (library.Plan(kind, (SIDE, SIDE), COILS, TOLERANCE, dtype="complex64") for kind in (1, 2))
        adjoint.setpts(*axes)
        forward.setpts(*axes)

        def damped(image: Array) -> Array:
            return (conjugates * adjoint.execute(forward.execute(maps * image))).sum(0) + 8 * PENALTY * image

        def solve(right: Array, image: Array) -> Array:
            direction = residual = right - damped(image)
            size = xp.vdot(residual, residual).real
            for _ in range(INNER):
                product, last = damped(direction), size
                step = size / xp.vdot(direction, product).real
                image, residual = image + step * direction, residual - step * product
                size = xp.vdot(residual, residual).real
                direction = residual + size / last * direction
            return image

        return admm(xp, (conjugates * adjoint.execute(samples)).sum(0), solve)

    return run


def stack_of_stars(is_3d: bool) -> Callable[[Place], Run]:
    def prepare(place: Place) -> Run:
        import rustnufft
        import scipy.fft

        xp, star, depth = place.xp, spokes(200 // place.shrink, 2 * SIDE).reshape(-1, 2), 64
        samples = xp.asarray(noise(depth, len(star)))
        if is_3d:
            along = np.repeat(2 * np.pi * np.fft.fftfreq(depth).astype(np.float32), len(star))
            points = xp.asarray(np.column_stack([along, np.tile(star, (depth, 1))]))
            volume = rustnufft.Plan(points, (depth, SIDE, SIDE), TOLERANCE, order="fft")
            return lambda: volume.type1(samples.ravel())
        plan = rustnufft.Plan(xp.asarray(star), (SIDE, SIDE), TOLERANCE, order="fft", max_batch=depth)
        inverse = xp.fft.ifft if place.on_gpu else partial(scipy.fft.ifft, overwrite_x=True, workers=place.threads)
        return lambda: inverse(plan.type1(samples), axis=0, norm="forward")

    return prepare


ROWS = [
    Row("mri-admm", "total variation, 256², 12 coils, 100 spokes", ("FINUFFT", "cuFINUFFT"), our_admm, peer_admm),
    Row(
        "mri-stars",
        "64 stars of 200 spokes as a 2D batch",
        ("our 3D plan",) * 2,
        stack_of_stars(False),
        stack_of_stars(True),
    ),
]
