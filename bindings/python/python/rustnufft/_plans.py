"""Plans that the caller keeps."""

from collections.abc import Sequence
from functools import partial
from types import EllipsisType
from typing import Any, TypeAlias, Unpack

import numpy as np

from rustnufft._arrays import batch_of, flattened, require
from rustnufft._eager import eager, eager_unless_tensors
from rustnufft._execute import fill, native_data
from rustnufft._info import Report
from rustnufft._kinds import Array, Kind, gather
from rustnufft._least_squares import SolveOptions, least_squares, posed
from rustnufft._operator import Operator
from rustnufft._settings import PlanOptions
from rustnufft._solve import NormalOperator
from rustnufft._system import Operands, System

NewLengths: TypeAlias = Sequence[int] | None | EllipsisType


class Transforms(Operator):
    """Types 1 and 2 of a model, and what else comes from that model."""

    def type1(self, values: Array, *, real: bool = False, out: Array | None = None) -> Array:
        """From values of shape (..., M) to modes of shape (..., *shape), or with `real` to their real parts."""
        return self._apply("values", values, False, out, bool(real))

    def type2(self, modes: Array, *, real: bool = False, out: Array | None = None) -> Array:
        """From modes of shape (..., *shape) to values of shape (..., M), or with `real` to their real parts."""
        return self._apply("modes", modes, True, out, bool(real))

    @eager
    def normal_operator(self, *, weights: Array | None = None) -> NormalOperator:
        """The operator ``type1(weights * type2(modes))`` of the plan as it is now. The weights are real."""
        _, model, (array,) = self._state.current().beside(weights)
        normal = NormalOperator.__new__(NormalOperator)
        normal._may_round_data = self._may_round_data
        given = {name: one.array if one.source is None else one.source for name, one in self._state.held.items()}
        normal._become(model.with_multipliers(weights=array).but(form="normal"), given | {"weights": weights})
        return normal

    @eager_unless_tensors
    def inverse(
        self, values: Array, *, weights: Array | None = None, **options: Unpack[SolveOptions]
    ) -> tuple[Array, Report]:
        """Find the modes whose `type2` is nearest the values, as `rustnufft.inverse` does."""
        return least_squares(*self._posed(values, weights, options), options)

    def _posed(self, values: Array, weights: Array | None, options: Any) -> tuple[Kind, System, Operands]:
        require(values=values)
        kind, model, (*arrays, weights) = self._beside(values, options.get("prior"), options.get("start"), weights)
        return posed(kind, model.with_multipliers(weights=weights), arrays, options)

    @eager
    def point_gradient(self, modes: Array, values: Array) -> Array:
        """The gradient of ``vdot(values, type2(modes)).real`` in the points, of shape (M, d).

        For a loss of type 2's output, pass its input and the loss's gradient ``dL/dRe + 1j * dL/dIm``.
        For type 1, pass that gradient and the input.
        """
        require(modes=modes, values=values)
        (kind, (modes, values)), model, shapes = gather(modes, values), self._state.model, self._state.shapes
        values = flattened(kind, "values", values, model.axes[0])
        if batch_of("values", values, shapes[False]) != batch_of("modes", modes, shapes[True]):
            raise ValueError(f"modes of shape {tuple(modes.shape)} and values of {tuple(values.shape)} differ in batch")
        handle = self._handle()
        if self._state.outside:
            raise TypeError("point_gradient needs constant weights and maps: detach them")
        kind.require_precision(model.settings.double)
        for array in (modes, values):
            kind.require_constant("the data", array)
            self._require_precision(kind, array)
        given = native_data(kind, modes, model.settings), native_data(kind, values, model.settings)
        call = partial(handle.point_gradient, *given)
        return fill(kind, model.settings, call, values, (*model.axes[0], len(self.shape)), real=True)


class Movable(Operator):
    """Its points and their weights can be replaced."""

    def set_points(self, points: Array, *, lengths: NewLengths = ..., mask: Array | None = None) -> None:
        """Replace the points, their lengths and their mask, and drop their weights. An error changes nothing.

        A stacked plan needs the new lengths, or `lengths=None` to become a plain one.
        """
        self._set_points(points, None, mask, lengths)

    def set_point_weights(self, weights: Array | None) -> None:
        """Set real or complex multipliers of shape (M,), for the output at the points. The other way stays the adjoint."""
        self._set(point_weights=weights)


class Plan(Transforms, Movable):
    """Types 1 and 2 between one set of points and one shape of modes.

    A plan keeps its own copy of the points. On a GPU its transforms are queued on the framework's
    current stream, and do not wait. A parameter of PyTorch, or an array that a framework
    differentiates, is not copied but followed, so derivatives reach the points, the weights and the maps.

    Args:
        points: As in `rustnufft.type1`. The plan is on their device.
        shape: The number of modes along each axis.
        tol: The bound on the relative l2 error.
        sign: Of type 1's exponent. Type 2 has the other, and is the adjoint.
        half: As in `rustnufft.type1`. The plan's `shape` is then that of the stored modes.
        maps: Coil maps, as `set_mode_weights` takes them.
        stacked_maps: In their place, maps of shape (K, sets, *shape), which give each set of `lengths` its own.
        **options: See `rustnufft.PlanOptions`.
    """

    @eager
    def __init__(
        self,
        points: Array,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        sign: int = 1,
        half: bool = False,
        maps: Array | None = None,
        stacked_maps: Array | None = None,
        **options: Unpack[PlanOptions],
    ) -> None:
        given = {"points": points, "maps": maps, "stacked_maps": stacked_maps}
        self._make("plan", given, shape, tol, sign, {**options, "half": half})

    def set_mode_weights(self, weights: Array | None) -> None:
        """Set real or complex multipliers for type 2's input. Type 1 stays its adjoint.

        They have the modes' shape, or are K maps of shape (K, *shape). The values then have shape
        (..., K, M): type 2 makes a vector for each map, and type 1 sums over them. With shape
        (B, K, *shape), each item of modes of shape (..., B, *shape) has maps of its own.
        """
        self._set(maps=weights, stacked_maps=None)

    @eager
    def point_order(self) -> np.ndarray[Any, Any]:
        """The indices of the flattened points that a mask keeps, in the order that the plan visits them.

        Transforms are faster if you store the points and their values in that order, and set the points again.
        """
        return np.frombuffer(self._handle().point_order(), np.intp)


class Type3Plan(Operator):
    """Type 3 and its adjoint between one set of points and one of targets.

    The targets have shape (K, d) or (K,). `rustnufft.type3` describes the lengths, and `Plan` the rest.
    """

    @eager
    def __init__(
        self,
        points: Array,
        targets: Array,
        tol: float = 1e-6,
        *,
        sign: int = 1,
        target_lengths: Sequence[int] | None = None,
        **options: Unpack[PlanOptions],
    ) -> None:
        require(targets=targets)
        given = {"points": points, "targets": targets}
        self._make("plan", given, None, tol, sign, {**options, "target_lengths": target_lengths})

    def forward(self, values: Array, *, out: Array | None = None) -> Array:
        """From values of shape (..., M) to shape (..., K)."""
        return self._apply("values", values, False, out)

    def adjoint(self, values: Array, *, out: Array | None = None) -> Array:
        """From values of shape (..., K) to shape (..., M), with the other sign."""
        return self._apply("values", values, True, out)

    def set_points(
        self,
        points: Array,
        targets: Array,
        *,
        lengths: NewLengths = ...,
        target_lengths: Sequence[int] | None = None,
        mask: Array | None = None,
    ) -> None:
        """Replace the points and the targets, as `Plan.set_points` does."""
        require(targets=targets)
        self._set_points(points, targets, mask, lengths, target_lengths)
