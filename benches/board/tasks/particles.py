"""The force step of docs/particles.md, with new positions each time, in `f32` at 1e-4."""

from typing import Any

import numpy as np

from machine import Array
from tasks.row import Place, Row, Run

TOLERANCE, SIDE, BOX, PARTICLES = 1e-4, 128, 100.0, 2_000_000


def given(place: Place, last_axis: Array) -> tuple[Array, Array, Array]:
    """Positions, masses, and the factors from the density's modes to the force's."""
    positions = np.random.default_rng(1).uniform(0, BOX, (PARTICLES // place.shrink, 3)).astype(np.float32)
    whole = np.arange(SIDE) - SIDE // 2
    k = 2 * np.pi / BOX * np.stack(np.meshgrid(whole, whole, last_axis, indexing="ij"))
    squares = (k**2).sum(0)
    factors = -1j * k * np.exp(-squares) / np.where(squares > 0, squares, 1)
    arrays = positions, np.ones(len(positions), np.float32), factors.astype(np.complex64)
    return place.xp.asarray(arrays[0]), place.xp.asarray(arrays[1]), place.xp.asarray(arrays[2])


def ours(place: Place) -> Run:
    import rustnufft

    positions, masses, factors = given(place, np.arange(SIDE // 2 + 1))
    # A half spectrum stands for its mirror image too.
    factors[..., 1:] *= 2
    plan: Any = rustnufft.Plan(positions, (SIDE,) * 3, TOLERANCE, periods=BOX, half=True, max_batch=3)

    def run() -> Array:
        plan.set_points(positions)
        return plan.type2(factors * plan.type1(masses), real=True)

    return run


def peer(place: Place) -> Run:
    positions, masses, factors = given(place, np.arange(SIDE) - SIDE // 2)
    axes, masses = positions.T.copy(), masses.astype(np.complex64)
    deposit = place.finufft().Plan(1, (SIDE,) * 3, 1, TOLERANCE, dtype="complex64")
    gather = place.finufft().Plan(2, (SIDE,) * 3, 3, TOLERANCE, dtype="complex64")

    def run() -> Array:
        angles = axes * (2 * np.pi / BOX)
        deposit.setpts(*angles)
        gather.setpts(*angles)
        return gather.execute(factors * deposit.execute(masses)).real

    return run


ROWS = [Row("particles", "forces on 2,000,000 particles from 128³ modes", ("FINUFFT", "cuFINUFFT"), ours, peer)]
