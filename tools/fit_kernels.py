"""Fits every spreading kernel of the catalogue, and writes host/spec/catalog/kernels.bin. It takes a few minutes.

A kernel is one polynomial for each cell under a point, and a spectrum that the deconvolution divides by. Through
both, the wave of frequency ξ at a point with the offset t comes out multiplied by

    1 + error(ξ, t) = Σ weight[cell](t) exp(i ξ distance(cell, t)) / spectrum(ξ).

The fit makes the largest |error| over the band and the offsets as small as it can, so that no mode and no layout of
points is worse than another. It starts from an exponential of a semicircle, and takes Gauss-Newton steps in the
polynomials and the spectrum together. Between steps each sample's weight is multiplied by its error (Lawson's
algorithm), which turns least squares into the least maximum.

host/spec/catalog/mod.rs describes the file, and its tests measure each kernel again.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray

Array = NDArray[Any]
# The widest kernels err by less than a double's rounding, so errors are found in extended precision.
Wide = np.longdouble

UPSAMPLINGS = [80, 81, 84, 90, 96, 100, 102.4, 108, 112, 120, 125, 128, 135, 144, 150, 160]  # in 64ths
WIDTHS = range(2, 17)
DERIVATIVE_STEPS = 32
ITERATIONS = 60
# A step is held back where it would change the error by less than this, which keeps it near its start.
DAMPING = 1e-16


def terms(width: int) -> int:
    """The coefficients of each polynomial, as in shared/src/kernel.rs."""
    return width + 1 - (width > 7) - (width > 11) - (width > 14)


def toward_one(steps: int) -> Array:
    """Samples of [0, 1] that crowd at 1, as the error's ripples do."""
    return np.sin(np.linspace(0, np.pi / 2, steps + 1)).astype(Wide)


def spectrum_basis(width: int, shares: Array) -> Array:
    """The even Chebyshev polynomials, at shares of the band."""
    return chebyshev.chebvander(2 * shares**2 - 1, width + 5)


def cell_basis(width: int, offsets: Array) -> Array:
    """[offset, cell, unknown]. The unknowns are [cell][order] of the first half; the second half mirrors it."""
    count, halves = terms(width), (width + 1) // 2
    basis = np.zeros((len(offsets), width, halves, count), Wide)
    for cell in range(halves):
        basis[:, cell, cell] += chebyshev.chebvander(offsets, count - 1)
        basis[:, width - 1 - cell, cell] += chebyshev.chebvander(-offsets, count - 1)
    if width % 2:
        basis[:, width // 2] /= 2
    return basis.reshape(len(offsets), width, -1)


def distances(width: int, offsets: Array) -> Array:
    return np.asarray(np.arange(width) - (width - 1 - offsets[:, None]) / 2)


def waves(width: int, frequencies: Array, offsets: Array) -> Array:
    """[frequency, offset, cell]."""
    return np.asarray(np.exp(1j * frequencies[:, None, None] * distances(width, offsets)))


def errors(width: int, unknowns: Array, frequencies: Array, spectrum: Array, offsets: Array) -> Array:
    """[frequency, offset]."""
    sums = (waves(width, frequencies, offsets) * (cell_basis(width, offsets) @ unknowns)).sum(-1)
    return np.asarray(sums / spectrum[:, None] - 1)


def solve(matrix: Array, misfit: Array) -> Array:
    """The real, damped least-squares solution of complex equations."""
    damping = DAMPING * np.eye(matrix.shape[1], matrix.shape[1] + 1)
    rows = np.column_stack([matrix, misfit.astype(complex)])
    triangle = np.asarray(np.linalg.qr(np.vstack([rows.real, rows.imag, damping]), mode="r"))[:-1]
    return np.linalg.solve(triangle[:, :-1], triangle[:, -1])


def start(width: int, upsampling: float) -> tuple[Array, Array]:
    """The unknowns and the spectrum's series of an exponential of a semicircle."""
    beta = 0.97 * np.pi * width * (1 - 0.5 / upsampling)

    def shape(distance: Array) -> Array:
        return np.asarray(np.exp(beta * (np.sqrt(np.maximum(1 - (2 * distance / width) ** 2, 0)) - 1)), float)

    offsets, (nodes, weights), shares = (toward_one(40), legendre.leggauss(400), toward_one(80).astype(float))
    basis = cell_basis(width, offsets).astype(float).reshape(len(offsets) * width, -1)
    unknowns = np.linalg.lstsq(basis, shape(distances(width, offsets)).ravel(), rcond=None)[0]
    nodes, weights = nodes * width / 2, weights * width / 2
    spectrum = np.cos(np.outer(shares * np.pi / upsampling, nodes)) @ (weights * shape(nodes))
    series = np.linalg.lstsq(spectrum_basis(width, shares), spectrum, rcond=None)[0]
    return unknowns.astype(Wide), series.astype(Wide)


def fit(width: int, band: float, unknowns: Array, series: Array, differences: bool) -> tuple[Array, Array]:
    """The best unknowns and series. A kernel for `differences` is one cell narrower, and leaves the series alone."""
    shares, offsets = toward_one(5 * width), toward_one(2 * terms(width))
    orders = spectrum_basis(width, shares)
    factor = difference_factor(band * shares) if differences else np.ones_like(shares)
    width -= differences
    cells, phases = cell_basis(width, offsets), waves(width, band * shares, offsets)
    by_unknown = np.einsum("foc,ocu->fou", phases.astype(complex), cells.astype(float))
    emphasis, best = np.ones(phases.shape[:2]), (np.inf, unknowns, series)
    for iteration in range(ITERATIONS // (1 + 2 * differences)):
        spectrum = factor * (orders @ series)
        error = (phases * (cells @ unknowns)).sum(-1) / spectrum[:, None] - 1
        size = abs(error).astype(float)
        # Each offset of a derivative has its own best, since a gradient's error is predicted from the points' offsets.
        merit = float(np.linalg.norm(size.max(0)) if differences else size.max())
        best = min(best, (merit, unknowns, series), key=lambda trial: trial[0])
        if iteration > 3:
            emphasis = emphasis * size
            emphasis = emphasis / emphasis.mean(0 if differences else None) + 1e-5
        matrix = by_unknown / spectrum.astype(float)[:, None, None]
        if iteration > 0 and not differences:
            # Relative changes that vanish at zero frequency, since the scale of the whole is free.
            changes = (orders[:, 1:] - orders[0, 1:]) / spectrum[:, None]
            matrix = np.concatenate(
                [matrix, -(1 + error).astype(complex)[..., None] * changes.astype(float)[:, None]], -1
            )
        root = np.sqrt(emphasis / emphasis.sum())
        step = solve((matrix * root[..., None]).reshape(root.size, -1), -(error * root).ravel())
        unknowns, change = unknowns + step[: len(unknowns)], step[len(unknowns) :]
        if len(change):
            series = series + np.concatenate([[-orders[0, 1:] @ change], change])
    return best[1], best[2]


def difference_factor(frequencies: Array) -> Array:
    """A derivative's response over that of a difference between neighbouring cells."""
    return np.asarray(1 / np.sinc(frequencies / (2 * np.arccos(Wide(-1)))))


def powers(width: int, unknowns: Array) -> Array:
    """The coefficients as [power][cell]. The middle cell of an odd width is even."""
    count = terms(width)
    conversion = np.array([np.pad(chebyshev.cheb2poly(row), (0, count))[:count] for row in np.eye(count)])
    table = unknowns.reshape(-1, count) @ conversion
    if width % 2:
        table[-1, 1::2] = 0
    return np.asarray(table.T.ravel())


def record(width: int, upsampling: float) -> Array:
    band = np.pi / upsampling
    unknowns, series = fit(width, band, *start(width, upsampling), differences=False)
    # No weight exceeds one, which the GPU's fixed-point and split numbers rely on.
    peak = (cell_basis(width, np.linspace(0, 1, 257).astype(Wide)) @ unknowns).max()
    unknowns, series = unknowns / peak, series / peak
    narrower, _ = fit(width, band, start(width - 1, upsampling)[0], series, differences=True)

    shares, offsets = (toward_one(16 * width), np.linspace(0, 1, 8 * DERIVATIVE_STEPS + 1).astype(Wide))
    frequencies, spectrum = band * shares, spectrum_basis(width, shares) @ series
    error = errors(width, unknowns, frequencies, spectrum, offsets)
    squares = np.trapezoid(abs(error) ** 2, shares, axis=0)
    energy = np.trapezoid(((cell_basis(width, offsets) @ unknowns) ** 2).sum(1), offsets)
    summary = [
        abs(error).max(),
        np.sqrt(np.trapezoid(squares, offsets)),
        np.sqrt(squares.max()),
        abs(np.trapezoid(error.real, shares, axis=0)).max(),
        np.sqrt(energy * np.trapezoid(spectrum**-2, shares)),
        np.sqrt(energy) / spectrum[-1],
    ]
    derivatives = abs(errors(width - 1, narrower, frequencies, spectrum * difference_factor(frequencies), offsets)).max(
        0
    )
    by_step = [derivatives[8 * step : 8 * step + 9].max() for step in range(DERIVATIVE_STEPS)]
    print(f"{upsampling:.3f} {width:2}", *(f"{value:.2e}" for value in (*summary, np.mean(by_step), max(by_step))))
    return np.concatenate([summary, series, powers(width, unknowns), by_step, powers(width - 1, narrower)])


if __name__ == "__main__":
    records = [record(width, sixty_fourths / 64) for sixty_fourths in UPSAMPLINGS for width in WIDTHS]
    np.concatenate(records).astype("<f8").tofile(Path(__file__).resolve().parents[1] / "host/spec/catalog/kernels.bin")
