"""Checks the arguments of a solve, and runs it at once or through a framework's rules."""

import math
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np

from rustnufft._arrays import batch_of, flattened, in_precision
from rustnufft._info import Report, report_of
from rustnufft._kinds import NUMPY, Array, Kind, gather, kind_of
from rustnufft._model import ARRAYS, Model
from rustnufft._settings import as_count
from rustnufft._system import Operands, System


class SolveOptions(TypedDict, total=False):
    """Keyword options of every solve.

    Attributes:
        real: Find the best real modes, such as an image, on half the grid. `prior` and `start` must then be real.
        damping: One number, or one for each mode in a shape that broadcasts to theirs. The default is 0.
        prior: What the damping pulls towards, of the result's shape. The default is zeros.
        max_iterations: The default is 100, and then not converging gives a warning.
        residual: The relative residual at which to stop. The default is 10 * tol, and at most 1e-2,
            or at most 1e-5 if `max_iterations` is given.
        start: The first guess, which is not changed. The default is the prior.
        callback: Gets a `Report` after each iteration, and stops the solver by returning true.
    """

    real: bool
    damping: Any
    prior: Array | None
    max_iterations: int | None
    residual: float | None
    start: Array | None
    callback: Callable[[Report], object] | None


SOLVE_OPTIONS = sorted(SolveOptions.__optional_keys__)


def least_squares(kind: Kind, system: System, operands: Operands, options: SolveOptions) -> tuple[Array, Report]:
    if not is_traced(kind, operands):
        with kind.working_on(operands.data):
            modes, status = system.run(kind, operands, options.get("callback"), NUMPY)
        return modes, report_of(NUMPY, status)
    if options.get("callback") is not None:
        raise TypeError("inverse takes no callback while it is traced or differentiated")
    # A framework is imported only after the caller has imported it.
    if kind.name == "PyTorch":
        from rustnufft._autodiff.torch.solve import apply
    else:
        from rustnufft._autodiff.jax.solve import apply
    modes, status = apply(system, for_rules(kind, system, operands))
    return modes, report_of(kind, status)


def posed(
    kind: Kind, model: Model, arrays: list[Array], options: Any, of_values: bool = True
) -> tuple[Kind, System, Operands]:
    """The arrays are the data, the prior and the start. The native half checks the numbers, traced or not."""
    for name in options:
        if name not in SOLVE_OPTIONS:
            raise TypeError(f"unknown option {name!r}: the options of a solve are {SOLVE_OPTIONS}")
    settings, (data, prior, start), real = model.settings, arrays, bool(options.get("real"))
    kind.require_precision(settings.double)
    data = flattened(kind, "values", data, model.axes[0]) if of_values else data
    batch = batch_of(*(("values", data, model.values_shape) if of_values else ("modes", data, model.modes_shape)))
    shape, dtype = (*batch, *model.modes_shape), kind.number_type(settings.double, real)

    def as_modes(name: str, modes: Array | None) -> Array:
        if modes is None:
            return None
        if tuple(modes.shape) != shape:
            raise ValueError(f"{name} has shape {tuple(modes.shape)}, but needs {shape}")
        if real and kind.is_complex(modes):
            raise TypeError(f"{name} is {modes.dtype}, but real=True needs a real one")
        return kind.cast(in_precision(kind, name, modes, settings.double), dtype)

    if not of_values:
        data = as_modes("the right side", data)
    elif settings.double:
        data = in_precision(kind, "the data", data, True)
    limit, residual = options.get("max_iterations"), options.get("residual")
    stop = None if limit is None else as_count("max_iterations", limit), None if residual is None else float(residual)
    system = System(settings, model.lengths, *stop, real, of_values, serial=model.serial)
    damping = _as_damping(kind, model, options.get("damping", 0.0), data)
    of_model = (getattr(model, name) for name in ARRAYS if name != "targets")
    return kind, system, Operands(data, as_modes("prior", prior), as_modes("start", start), damping, *of_model)


def is_traced(kind: Kind, operands: Operands) -> bool:
    return kind.is_recording() or any(kind_of(array).is_traced(array) for array in operands)


def for_rules(kind: Kind, system: System, operands: Operands) -> Operands:
    """With every array the framework's, and of the type that its gradient will have."""
    double, data, damping = system.settings.double, operands.data, operands.damping
    if isinstance(damping, float):
        damping = kind.full((1,), damping, kind.real_type(double), data)
    return operands._replace(data=kind.in_precision(data, double, not system.of_values), damping=damping)


def _as_damping(kind: Kind, model: Model, damping: Any, like: Array) -> Array:
    """A constant number stays Python's."""
    if isinstance(damping, int | float):
        return float(damping)
    if math.prod(np.shape(damping)) == 1 and not kind_of(damping).is_traced(damping):
        return float(np.ravel(damping)[0] if kind_of(damping) is NUMPY else damping.reshape(()))
    found, (_, damping) = gather(like, damping, move=True)
    if found is not kind or kind.is_complex(damping):
        raise TypeError(f"damping must be a real number, or a real array of {kind.name} as the values are")
    damping = in_precision(kind, "damping", damping, model.settings.double)
    if math.prod(damping.shape) == 1:
        return damping.reshape(1)
    own, given = (*model.inner_axes, *model.shape), tuple(damping.shape)
    if len(given) > len(own) or any(
        length not in (1, axis) for length, axis in zip(given[::-1], own[::-1], strict=False)
    ):
        raise ValueError(f"damping has shape {given}, but must be one number, or broadcast to the modes' {own}")
    return kind.xp.broadcast_to(damping, own)
