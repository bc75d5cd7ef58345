"""Direct f64 sums of sampled outputs, with phases that stay exact for large frequencies."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from machine import Array

SCALE = 2.0**24
TAU_HEAD = round(math.tau * SCALE) / SCALE
TAU_TAIL = float(Decimal("6.283185307179586476925286766559005768394") - Decimal(TAU_HEAD))


def waves(xp: Any, frequencies: Array, coordinates: Array) -> Array:
    """exp(i k·x) for integer k of shape (K, d) and x of shape (d, X), both f64.

    Heads are multiples of 2^-24, so their products and sums are exact below 2^29.
    For any other k the phase is as good as plain f64 makes it.
    """
    head = xp.rint(coordinates * SCALE) * (1 / SCALE)
    phase = frequencies @ head
    turns = xp.rint(phase * (1 / math.tau))
    phase = (phase - turns * TAU_HEAD) + (frequencies @ (coordinates - head) - turns * TAU_TAIL)
    return xp.exp(phase * 1j)


def type1(xp: Any, coordinates: Array, values: Array, frequencies: Array) -> Array:
    """The modes (vectors, K) at frequencies (K, d), of values (vectors, M)."""
    step = (1 << 16 if xp is np else 1 << 25) // len(frequencies)
    total = xp.zeros((len(frequencies), len(values)), "c16")
    for start in range(0, coordinates.shape[1], step):
        part = slice(start, start + step)
        total += waves(xp, frequencies, coordinates[:, part].astype("f8")) @ values[:, part].astype("c16").T
    return total.T


def type2(xp: Any, coordinates: Array, modes: Array) -> Array:
    """The values (vectors, X) at coordinates (d, X), of centred modes (vectors, N1, ...)."""
    rest = modes.astype("c16")
    axes = [(np.arange(n) - n // 2, x) for n, x in zip(modes.shape[1:], coordinates, strict=True)]
    if len(axes) == 1:
        # As a square, one long axis needs 2√N waves for each point instead of N.
        length = modes.shape[1]
        side = math.isqrt(length - 1) + 1
        square = xp.zeros((len(modes), side * side), "c16")
        square[:, :length] = rest
        rest = square.reshape(-1, side, side)
        axes = [(np.arange(side) * side - length // 2, coordinates[0]), (np.arange(side), coordinates[0])]
    *slow, fastest = (waves(xp, xp.asarray(-k[:, None].astype("f8")), x[None].astype("f8")) for k, x in axes)
    rest = (rest.reshape(-1, rest.shape[-1]) @ fastest).reshape(*rest.shape[:-1], -1)
    for wave in reversed(slow):
        rest = (rest * wave).sum(axis=-2)
    return rest
