"""The least-squares inverse of a model: by the native solver, or where that cannot serve by the framework."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

from rustnufft import _native
from rustnufft._arrays import batch_of, in_precision
from rustnufft._execute import native_data, new_result
from rustnufft._kinds import Array, Kind, kind_of
from rustnufft._model import Model
from rustnufft._prepared import capsules
from rustnufft._report import DEFAULT_ITERATIONS, Report, advice
from rustnufft._settings import as_count
from rustnufft._system import System


@dataclass(frozen=True)
class Stopping:
    max_iterations: int | None
    residual: float | None
    callback: Callable[[Report], object] | None


def least_squares(
    kind: Kind,
    model: Model,
    values: Array,
    damping: Array,
    prior: Array | None,
    start: Array | None,
    stop: Stopping,
    real: bool,
) -> tuple[Array, Report]:
    """The model is that of a normal operator, and all arrays are of this kind."""
    settings = model.settings
    kind.require_precision(settings.double)
    shape = (*batch_of("values", values, model.values_shape), *model.modes_shape)
    for name, modes in (("start", start), ("prior", prior)):
        if modes is not None and tuple(modes.shape) != shape:
            raise ValueError(f"{name} has shape {tuple(modes.shape)}, but needs {shape}")
        if real and modes is not None and kind.is_complex(modes):
            raise TypeError(f"{name} is {modes.dtype}, but real=True needs a real one")
    prior = None if prior is None else in_precision(kind, "prior", prior, settings.double)
    system = replace(checked_system(kind, model, damping, stop), real=real)

    arrays = [values, system.damping, prior, start, *model.arrays().values()]
    traced = kind.is_recording() or any(kind_of(array).is_traced(array) for array in arrays)
    with kind.working_on(values):
        if not traced and len(model.map_axes) <= 1:
            return _natively(kind, system, values, prior, start, stop.callback)
    if stop.callback is not None:
        raise TypeError("inverse takes no callback while it is traced or differentiated, or with maps for each item")
    return _implicitly(kind, system, values, prior, start)


def checked_system(kind: Kind, model: Model, damping: Array, stop: Stopping) -> System:
    settings = model.settings
    residual = min(10 * settings.tol, 1e-2) if stop.residual is None else float(stop.residual)
    if not 0 <= residual < 1:
        raise ValueError(f"invalid residual {residual}: use a number from 0 to below 1, such as 1e-4")
    limit = None if stop.max_iterations is None else as_count("max_iterations", stop.max_iterations)
    if limit == 0:
        raise ValueError("invalid max_iterations 0: use at least 1")
    if kind_of(damping).is_traced(damping):
        if kind_of(damping) is not kind or kind.is_complex(damping) or math.prod(damping.shape) != 1:
            raise TypeError(f"damping must be one real number, or a scalar of {kind.name} as the values are")
        damping = kind.cast(damping, kind.real_type(settings.double)).reshape(())
    elif not 0 <= (damping := float(damping)) < math.inf:
        raise ValueError(f"invalid damping {damping}: use a finite number, zero or more")
    return System(model, damping, limit, residual)


def _natively(
    kind: Kind,
    system: System,
    values: Array,
    prior: Array | None,
    start: Array | None,
    callback: Callable[[Report], object] | None,
) -> tuple[Array, Report]:
    model, settings, history, stopped = system.model, system.model.settings, [], False
    if prior is not None:
        values, start = _unexplained(model, values, prior), None if start is None else start - prior

    def after_iteration(iterations: int, residual: float, converged: bool) -> bool:
        nonlocal stopped
        history.append(residual)
        stopped = callback is not None and bool(callback(Report(iterations, residual, converged)))
        return stopped

    iteration: dict[str, object] = {
        "damping": system.damping,
        "max_iterations": system.max_iterations or DEFAULT_ITERATIONS,
        "residual": system.residual,
        "warm_start": start is not None,
        "callback": after_iteration,
    }
    shape = (*values.shape[: -len(model.values_shape)], *model.modes_shape)
    dtype = kind.number_type(settings.computes_in_double, system.real)
    modes = new_result(kind, shape, dtype, values) if start is None else kind.copy(kind.cast(start, dtype))
    arrays, data = capsules(model), kind.capsule(native_data(kind, values, settings))
    report = Report(
        *_native.inverse(settings.native(), kind.stream(values), arrays, iteration, data, kind.capsule(modes))
    )
    if not (report.converged or stopped) and system.max_iterations is None:
        warnings.warn(advice(report, history), RuntimeWarning, stacklevel=5)
    modes = kind.cast(modes, kind.number_type(settings.double, system.real))
    return modes if prior is None else prior + modes, report


def _implicitly(
    kind: Kind, system: System, values: Array, prior: Array | None, start: Array | None
) -> tuple[Array, Report]:
    """The framework differentiates the equations, not the iterations."""
    model, dtype = system.model, kind.number_type(system.model.settings.double, system.real)
    values = kind.cast(values, kind.complex_type(model.settings.double))
    weights, maps = (
        None if array is None else in_precision(kind, name, array, model.settings.double)
        for name, array in (("weights", model.weights), ("maps", model.maps))
    )
    damping = system.damping + kind.xp.zeros_like(values.real.sum())
    # These scales leave the solution as it is, but keep products of small numbers from vanishing.
    if weights is not None:
        values = kind.xp.where((weights == 0) & ~kind.xp.isfinite(values), 0, values)
        with kind.working_on(weights):
            scale = _scale_to_one(kind, weights)
            weights = scale * weights
        damping = scale * damping
    if maps is not None:
        scale = _scale_to_one(kind, maps)
        maps, values, damping = scale * maps, scale * values, scale * (scale * damping)
    model = replace(model, weights=weights, maps=maps)
    system = replace(system, model=model, damping=damping)

    base: Array = prior if start is None else kind.cast(kind.detached(start), dtype)
    if base is not None:
        values = _unexplained(model, values, base)
    right_side = replace(model, normal=False).apply(values, False, system.real)
    if start is not None:
        right_side = right_side + damping * ((0 if prior is None else prior) - base)
    solution = kind.solve(system, right_side)
    return solution[0] if base is None else base + solution[0], system.report(kind, solution)


def _unexplained(model: Model, values: Array, modes: Array) -> Array:
    return values - replace(model, weights=None, normal=False).apply(modes, True)


def _scale_to_one(kind: Kind, array: Array) -> Array:
    if 0 in array.shape:
        return 1.0
    peak = abs(kind.detached(array)).max()
    return 1 / kind.xp.where(peak > 0, peak, 1)
