"""The derivatives of a solve, in any framework. The native solver does all the iterating.

A solution makes the defect ``F = type1(weights * (values - type2(modes))) + damping * (prior - modes)`` zero. So with
``H`` the damped normal operator, which is its own adjoint, ``H dmodes = dF`` gives its derivatives of any order.

A truncated solve leaves a defect, and its result depends on each iteration. Those start from the defect of the first
guess, and each applies ``H`` to one direction. The native reverse pass gives the gradients of that defect and of those
products, and the framework carries them on to the arrays.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rustnufft._autodiff.derivatives import in_front
from rustnufft._kinds import Array, Kind
from rustnufft._model import MULTIPLIERS
from rustnufft._system import DERIVATIVE, REVERSE, SOLVE, Operands, System

# A trace makes room for every iteration, and over many more their rounding would swamp the gradient.
_MOST_REVERSED = 64
# Weights or maps further than this factor from one could take a derivative out of single precision's range.
_MODERATE = 1e8
_OF_THE_OPERATOR = ("points", *MULTIPLIERS)
_OF_THE_POINTS = ("points", "mask", "point_weights", "weights")


class Framework(NamedTuple):
    kind: Kind
    solve: Callable[[System, Operands], Any]
    """Its rule for `System.run`."""
    pullback: Callable[[Callable[..., Array], Sequence[Array], Array], Sequence[Array]]
    """Takes a function, its arguments and its result's gradient, dL/dRe + 1j * dL/dIm, to the arguments' gradients."""
    in_turn: Callable[..., Any]


def can_be_reversed(system: System) -> bool:
    return system.task == SOLVE and system.max_iterations is not None and system.max_iterations <= _MOST_REVERSED


def truncations(system: System, status: Array) -> Array | None:
    """A flag for each vector and set. The solve of a derivative has none, since it raises an error instead."""
    return None if system.task == DERIVATIVE else status[..., 3]


def solved(of: Framework, system: System, operands: Operands, change: Array, refused: Array | None) -> Array:
    """``H⁻¹ change``. It raises an error if that does not converge, or if one of the flags is set."""
    operands = operands._replace(data=change, prior=None, start=None, extra=refused)
    return of.solve(replace(system, task=DERIVATIVE, of_values=False), operands)[0]


def balanced(kind: Kind, system: System, operands: Operands) -> tuple[Operands, Callable[[str, Array], Array]]:
    """The same problem with weights and maps of extreme sizes near to one, and what scales an array of each name so.

    The native half needs none of this, but the framework multiplies by them for the derivatives.
    """
    xp, steps = kind.xp, list[tuple[str, Array]]()

    def scaled(name: str, array: Array) -> Array:
        for scale in (scale for own, scale in steps if own == name):
            array = scale * array
        return array

    def peak(name: str) -> Array:
        return kind.cast(scaled(name, abs(kind.detached(getattr(operands, name))).max()), operands.damping.dtype)

    def towards_one(size: Array, *names: str) -> None:
        is_extreme = ((size < 1 / _MODERATE) | (size > _MODERATE)) & xp.isfinite(size) & xp.isfinite(1 / size)
        scale = xp.where(is_extreme, 1 / size, 1)
        steps.extend((name, scale) for name in (*names, *["data"] * (not system.of_values)))

    if system.peers is None and 0 not in (*operands.points.shape, *operands.data.shape):
        heaviest = 1.0 if operands.weights is None else peak("weights")
        for name in ("maps", "stacked_maps", "point_weights"):
            if getattr(operands, name) is not None:
                size = xp.maximum(peak(name), peak("damping") ** 0.5 / heaviest**0.5)
                towards_one(size, name, "data", "damping", "damping")
        if operands.weights is not None:
            towards_one(xp.maximum(heaviest, peak("damping")), "weights", "damping")
    return operands._replace(**{name: scaled(name, getattr(operands, name)) for name in dict(steps)}), scaled


def defect(kind: Kind, system: System, operands: Operands, modes: Array, names: Sequence[str]) -> Callable[..., Array]:
    """``F`` at these modes as a function of the named arrays, without the terms that are constant in those."""

    def at(*arrays: Array) -> Array:
        given = operands._replace(**dict(zip(names, arrays, strict=True)))
        terms = [0 * given.start] if "start" in names else []
        if "prior" in names or "damping" in names:
            terms.append(kind.multiply(given.damping, -modes if given.prior is None else given.prior - modes))
        if "data" in names and not system.of_values:
            terms.append(given.data)
        moves = any(name in _OF_THE_OPERATOR for name in names)
        if moves or ("data" in names and system.of_values):
            model = system.model(given)
            misfit = -model.apply(modes, True) if moves else 0
            if system.of_values and given.data is not None:
                # A value may be NaN where its weight is zero.
                misfit = misfit + kind.xp.where(kind.xp.isfinite(given.data), given.data, 0)
            terms.append(model.apply(model.weighted(kind, misfit), False, system.real))
        return kind.cast(sum(terms[1:], terms[0]), modes.dtype)

    return at


def gradients(
    of: Framework,
    system: System,
    operands: Operands,
    solution: tuple[Array, Array | None],
    gradient: Array,
    names: Sequence[str],
) -> dict[str, Array]:
    """Of the named arrays, given the modes with their flags of truncation, and the gradient of the modes."""

    def through_defect(operands: Operands, modes: Array, gradient: Array, names: Sequence[str]) -> dict[str, Array]:
        function = defect(of.kind, system, operands, modes, names)
        found = of.pullback(function, [getattr(operands, name) for name in names], gradient)
        return {name: scaled(name, part) for name, part in zip(names, found, strict=True)}

    kind, (modes, flags), (operands, scaled) = of.kind, solution, balanced(of.kind, system, operands)
    if flags is None or not can_be_reversed(system) or not (kind.is_abstract(flags) or flags.any()):
        return through_defect(operands, modes, solved(of, system, operands, gradient, flags), names)

    where, is_truncated = kind.xp.where, flags[(..., *[None] * (modes.ndim - flags.ndim))] != 0
    passed = of.solve(replace(system, task=REVERSE), operands._replace(extra=where(is_truncated, gradient, 0)))[0]
    of_defect = passed[0]
    if kind.is_abstract(flags) or not flags.all():
        of_defect = of_defect + solved(of, system, operands, where(is_truncated, 0, gradient), None)
    origin = "prior" if operands.start is None else "start"
    first_guess = 0 if (given := getattr(operands, origin)) is None else given
    found = through_defect(operands, where(is_truncated, first_guess, modes), of_defect, names)
    if origin in names:
        found[origin] = found[origin] + passed[1]
    if inner := [name for name in names if name == "damping" or name in _OF_THE_OPERATOR]:
        # With no values and no prior, the defect of a direction is minus its product with H.
        middle, bare = 1 + passed.shape[0] // 2, operands._replace(data=None, prior=None)
        for name, part in through_defect(bare, passed[2:middle], -passed[middle:], inner).items():
            found[name] = found[name] + part
    return found


def mapped(of: Framework, system: System, operands: Operands, axes: Mapping[str, int]) -> tuple[Any, tuple[int, int]]:
    """The rule for `vmap` over these axes of these arrays: the result and the status, and their mapped axes.

    Mapped data is a larger batch, mapped maps are more items, and mapped points are stacked sets with maps of their
    own. Any other array needs a solver for each of its values.
    """
    move, rank, is_reverse = of.kind.move_axis, len(system.settings.shape or ()), system.task == REVERSE

    def moved(names: Sequence[str], place: Callable[[Array], Array] = lambda array: array) -> dict[str, Array]:
        """Those of these arrays that are given, with the mapped axis where `place` puts it from the front."""
        every = [*names, next(iter(axes))]
        arrays = in_front(of.kind, [getattr(operands, name) for name in every], [axes.get(name) for name in every])
        return {name: place(array) for name, array in zip(names, arrays, strict=False) if array is not None}

    def one(*arrays: Array) -> Any:
        return of.solve(system, operands._replace(**dict(zip(axes, arrays, strict=True))))

    batched = ["data", "prior", "start", *(["extra"] if is_reverse else [])]
    others, map_axes = set(axes) - {*batched, "extra"}, system.model(operands).map_axes[("maps" in axes) :]
    if not others:
        return of.solve(system, operands._replace(**moved(batched))), (int(is_reverse), 0)
    if others == {"maps"} and map_axes:
        whole = operands._replace(**moved([*batched, "maps"]))
        axis = len(system.batch(whole))
        whole = whole._replace(**moved(batched, lambda array: move(array, 0, axis)))
        return of.solve(system, whole), (axis + is_reverse, axis)
    has_sets = system.lengths is not None or operands.point_maps is not None or len(map_axes) > 1
    if has_sets or others - {"damping", "maps", *_OF_THE_POINTS} or others == {"damping"}:
        return of.in_turn(one, list(moved(list(axes)).values())), (0, 0)

    size, count, _ = moved(["points"])["points"].shape
    arrays = moved(batched[system.of_values :], lambda array: move(array, 0, -1 - rank))
    arrays |= moved(_OF_THE_POINTS, lambda array: array.reshape(size * count, *array.shape[2:]))
    if system.of_values:
        arrays |= moved(["data"], lambda array: move(array, 0, -2).reshape(*array.shape[1:-1], size * count))
    if "damping" in axes:
        each = moved(["damping"])["damping"]
        each = each if each.ndim == 1 + rank else each.reshape(size, *[1] * rank)
        arrays["damping"] = of.kind.xp.broadcast_to(each, (size, *system.model(operands).shape))
    if "maps" in axes:
        arrays |= {"maps": None, "stacked_maps": move(operands.maps, axes["maps"], -1 - rank)}
    result, status = of.solve(replace(system, lengths=(count,) * size), operands._replace(**arrays))
    return (result, status), (result.ndim - 1 - rank, status.ndim - 2)
