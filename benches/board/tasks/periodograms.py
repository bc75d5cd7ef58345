"""A survey: the five highest peaks of each of many unequal light curves, in `f64` at 1e-9."""

import multiprocessing
from collections.abc import Iterator

import numpy as np

from machine import Array
from tasks.row import Place, Row, Run

CURVES, PEAKS, TOLERANCE = 2000, 5, 1e-9
# Times, values, errors, the step of the frequencies, which is also twice the first, and their count.
Curve = tuple[Array, Array, Array, float, int]


def curves(place: Place) -> Iterator[Curve]:
    random = np.random.default_rng(1)
    for _ in range(CURVES // place.shrink):
        points, frequencies = np.exp(random.uniform(np.log([20, 5000]), np.log([3000, 150_000]))).astype(int)
        span = frequencies / 120
        t, dy = np.sort(random.uniform(0, span, points)), random.uniform(0.1, 0.3, points)
        yield t, 15 + np.sin(random.uniform(1, 100) * t) + dy * random.normal(size=points), dy, 0.2 / span, frequencies


def ours(place: Place) -> Run:
    import rustnufft

    t, y, dy, steps, counts = zip(*curves(place), strict=True)
    grid = np.divide(steps, 2), steps, counts
    return lambda: rustnufft.lomb_scargle(t, y, dy, TOLERANCE, peaks=PEAKS, grid=grid, device=place.device)[1]


def by_nifty_ls(curve: Curve) -> Array:
    import nifty_ls

    t, y, dy, step, count = curve
    band = {"fmin": step / 2, "fmax": (count - 0.5) * step, "Nf": count}
    power = nifty_ls.lombscargle(t, y, dy, **band, nthreads=1, finufft_kwargs={"eps": TOLERANCE}).power
    tops = power[1:-1][(power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])]
    return np.sort(np.partition(tops, -PEAKS)[-PEAKS:])[::-1]


def peer(place: Place) -> Run:
    """On the CPU, nifty-ls with a process for each core. On a GPU, nothing but the transforms that it makes."""
    given = list(curves(place))
    if not place.on_gpu:
        pool = multiprocessing.get_context("fork").Pool(place.threads)
        return lambda: np.array(pool.map(by_nifty_ls, given, 8))
    xp, transform = place.xp, place.finufft().nufft1d1
    angles = [xp.asarray(np.outer([1, 2], 2 * np.pi * step * t)) for t, _, _, step, _ in given]
    values = [xp.asarray(np.array([y, dy], complex)) for _, y, dy, _, _ in given]

    def run() -> Array:
        for (single, double), own, (*_, count) in zip(angles, values, given, strict=True):
            transform(single, own, (int(count),), eps=TOLERANCE)
            transform(double, own[1], (int(count),), eps=TOLERANCE)
        return np.empty(0)

    return run


ROWS = [
    Row("survey", "five peaks of each of 2,000 light curves", ("nifty-ls", "cuFINUFFT's transforms alone"), ours, peer)
]
