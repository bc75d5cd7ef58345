"""Random transforms with their direct sums."""

import numpy as np

SHAPES = {1: (45,), 2: (20, 13), 3: (6, 9, 8)}
TARGETS = 170


class Transform:
    def __init__(self, kind, dim, dtype="complex128", batch=2, isign=1, modeord=0, points=300):
        self.kind, self.dim, self.dtype, self.batch, self.isign, self.modeord = kind, dim, dtype, batch, isign, modeord
        self.random = np.random.default_rng([kind, dim, points])
        real = np.finfo(dtype).dtype
        self.points = self.random.uniform(-7, 7, (dim, points)).astype(real)
        if kind == 3:
            shape, frequencies = (TARGETS,), self.random.uniform(2, 9, (dim, TARGETS)).astype(real)
            self.targets = dict(zip("stu", frequencies, strict=False))
        else:
            shape, self.targets = SHAPES[dim], {}
            axes = [np.arange(n) - n // 2 for n in shape]
            axes = [np.fft.ifftshift(axis) for axis in axes] if modeord else axes
            frequencies = np.reshape(np.meshgrid(*axes, indexing="ij"), (dim, -1))
        matrix = np.exp(1j * isign * (self.points.astype(float).T @ frequencies.astype(float)))
        self.matrix = matrix.T if kind == 2 else matrix
        self.input = self.noise(shape if kind == 2 else (points,))
        self.output_shape = (points,) if kind == 2 else shape
        self.exact = self.input.reshape(batch, -1) @ self.matrix

    def noise(self, shape):
        return (self.random.standard_normal((self.batch, *shape, 2)) @ [1, 1j]).astype(self.dtype)

    def plan(self, backend, eps, **options):
        shape = self.dim if self.kind == 3 else SHAPES[self.dim]
        options["modeord"] = self.modeord
        plan = backend.package.Plan(self.kind, shape, self.batch, eps, self.isign, self.dtype, **options)
        self.set_points(backend, plan)
        return plan

    def set_points(self, backend, plan):
        plan.setpts(*map(backend.put, self.points), **{name: backend.put(axis) for name, axis in self.targets.items()})

    def error_of(self, backend, plan):
        return error(backend.get(plan.execute(backend.put(self.input))), self.exact)


def error(found, exact):
    return np.linalg.norm(found.reshape(exact.shape) - exact) / np.linalg.norm(exact)
