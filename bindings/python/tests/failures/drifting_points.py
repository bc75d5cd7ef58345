"""Points that drift far out of the period in a loop under `jax.vmap`, then huge ones, then NaN."""

import sys

import jax
import numpy as np

import exact
from rustnufft.jax import type1, type2

jax.config.update("jax_default_device", jax.devices(sys.argv[1])[0])
SHAPE, TOL = (64, 64), 1e-5


@jax.jit
@jax.vmap
def step(x, c):
    modes = type1(x, c, SHAPE, TOL)
    values = type2(x, modes, TOL)
    return modes, values, x + values.real[:, None]


def check(x, c):
    modes, values, moved = map(np.asarray, step(x, c))
    for index in range(2):
        folded = np.angle(np.exp(1j * x[index].astype(np.float64)))
        rows, columns = np.exp(1j * folded.T[..., None] * np.arange(-32, 32))
        exact.assert_within(modes[index], (c[index] * rows.T) @ columns, TOL)
        exact.assert_within(values[index], (rows.conj() @ modes[index] * columns.conj()).sum(1), TOL)
    return moved, values / np.abs(values).max()


x, c = np.random.default_rng(0).normal(size=(2, 1000, 2)).astype(np.float32), exact.data(2, 1000, dtype=np.complex64)
for _ in range(10):
    x, c = check(x, c)
assert np.abs(x).max() > 3 * np.pi

x, c = x.copy(), exact.data(2, 1000, dtype=np.complex64)
largest = np.finfo(np.float32).max
x[0, :3] = [[1e6, -1e6], [1e30, -1e30], [largest, -largest]]
check(x, c)

bad = x.copy()
bad[0, 5, 1] = np.nan
try:
    jax.block_until_ready(step(bad, c))
except (ValueError, RuntimeError) as error:
    assert "point 5 is NaN or infinite on axis 1" in str(error), error
else:
    raise AssertionError("NaN was accepted")
check(x, c)
