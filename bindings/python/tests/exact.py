"""Random problems and direct sums, sharing nothing with the library."""

import numpy as np


def points(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).uniform(-np.pi, np.pi, shape).astype(dtype)


def data(*shape, seed=1, dtype=np.complex128):
    return np.random.default_rng(seed).normal(size=(*shape, 2)).view(np.complex128)[..., 0].astype(dtype)


def frequencies(shape, order="centered"):
    axes = [np.arange(n) - n // 2 for n in shape]
    axes = [np.fft.ifftshift(axis) for axis in axes] if order == "fft" else axes
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(shape)).astype(float)


def type3(x, c, s, sign=1):
    return c @ np.exp(sign * 1j * (x.astype(float) @ s.astype(float).T))


def type1(x, c, shape, sign=1, order="centered"):
    return type3(x, c, frequencies(shape, order), sign).reshape(*c.shape[:-1], *shape)


def type2(x, f, sign=-1, order="centered"):
    dimensions = x.shape[1]
    return type3(frequencies(f.shape[-dimensions:], order), f.reshape(*f.shape[:-dimensions], -1), x, sign)


def to_numpy(array):
    if hasattr(array, "detach"):
        return array.numpy(force=True)
    return array.get() if hasattr(array, "get") else np.asarray(array)


def assert_within(found, expected, tol):
    found, expected = to_numpy(found), to_numpy(expected)
    assert found.shape == expected.shape, (found.shape, expected.shape)
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert error <= tol, f"the error is {error:.2e}, over {tol:.2e}"
