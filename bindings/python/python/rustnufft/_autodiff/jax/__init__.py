"""JAX's primitives. Importing a module registers its own."""

# An older release would fail in the modules' own imports, so its check comes first.
import rustnufft._kinds.jax  # noqa: F401
