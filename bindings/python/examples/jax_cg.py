"""Reconstructs a multi-coil scan by JAX's conjugate gradients on the Toeplitz normal operator, under `jax.jit`."""

import jax
import jax.numpy as jnp

import rustnufft

SIZE, SPOKES, COILS, DAMPING = 128, 96, 8, 0.01


def main() -> None:
    axis = jnp.linspace(-1, 1, SIZE)
    plane = axis[:, None] + 1j * axis
    image = jnp.exp(-((abs(plane) / 0.8) ** 16)) - 0.5 * jnp.exp(-((abs(plane - 0.2j) / 0.3) ** 8))
    ring = jnp.exp(2j * jnp.pi * jnp.arange(COILS) / COILS)[:, None, None]
    maps = ring * jnp.exp(-(abs(plane - ring) ** 2))
    angles = jnp.pi * jnp.arange(SPOKES)[:, None] / SPOKES
    radii = jnp.linspace(-jnp.pi, jnp.pi, 2 * SIZE)
    points = radii * jnp.cos(angles), radii * jnp.sin(angles)

    plan = rustnufft.Plan(points, image.shape, tol=1e-5)
    plan.set_mode_weights(maps / jnp.linalg.norm(maps, axis=0))
    weights = rustnufft.density_weights(points, image.shape)
    normal = plan.normal_operator(weights=weights)

    @jax.jit
    def reconstruct(samples: jax.Array) -> jax.Array:
        right_side = plan.type1(weights * samples)
        return jax.scipy.sparse.linalg.cg(lambda modes: normal(modes) + DAMPING * modes, right_side, tol=1e-4)[0]

    found = reconstruct(plan.type2(image))
    print(f"error: {jnp.linalg.norm(found - image) / jnp.linalg.norm(image):.3f}")


if __name__ == "__main__":
    main()
