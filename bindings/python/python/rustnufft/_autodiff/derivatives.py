"""The derivatives of one transform, in any framework.

Each is ``output[k] = sum(input[j] * exp(1j * exponent * u[j] @ v[k]) for j)``, where ``u`` and ``v``
are the points, the targets or the modes' frequencies. So its derivatives, of any order, are transforms
by the same plan of the data times a coordinate.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from rustnufft._coordinates import Geometry
from rustnufft._kinds import Array, Kind
from rustnufft._transform import Transform


class Derivatives:
    """Of one call, by the framework's rule `apply`. Tangents of points and targets that are zero are `None`."""

    def __init__(self, kind: Kind, apply: Callable[..., Array], call: Transform, data: Array, geometry: Geometry):
        self.kind, self.call, self.data, (self.points, self.targets, self.mask) = kind, call, data, geometry
        self.apply = lambda call, data: apply(call, kind.in_precision(data, call.settings.double), *geometry)
        self.axes = range(self.points.shape[-1])
        self.exponent = -call.settings.sign if call.to_points else call.settings.sign

    def tangent(self, of_data: Array | None, of_points: Array | None, of_targets: Array | None) -> Array:
        call, factor, (u, v) = self.call, 1j * self.exponent, self._coordinates()
        terms, data = [] if of_data is None else [self.apply(call, of_data)], self._kept(self.data, not call.to_points)
        du, dv = self._sides(of_points, of_targets)

        def turned(data: Array) -> Array:
            return self.apply(call, factor * data) if call.real else factor * self.apply(call, data)

        for axis in self.axes:
            if du is not None:
                terms.append(v(axis) * turned(self._column(du, axis) * data))
            if dv is not None:
                terms.append(self._column(dv, axis) * turned(u(axis) * data))
        return sum(terms[1:], terms[0])

    def gradient_terms(self, cotangent: Array, of_targets: bool) -> list[Array]:
        """For each axis, with the batch not yet summed. A cotangent is dL/dRe + 1j * dL/dIm."""
        call, (u, v) = self.call, self._coordinates()
        data, cotangent = self._kept(self.data, not call.to_points), self._kept(cotangent, call.to_points)
        if of_targets == call.to_points:
            back = call.reversed(not self.kind.is_complex(data))
            return [self._paired(data, back, v(axis) * cotangent, self.exponent) for axis in self.axes]
        return [self._paired(cotangent, call, u(axis) * data, -self.exponent) for axis in self.axes]

    def _paired(self, other: Array, call: Transform, data: Array, sign: int) -> Array:
        """``sign * (other.conj() * call(data)).imag``, as if the call were not real where `other` is."""
        if call.real:
            return other * self.apply(call, -1j * sign * data)
        return sign * (self.kind.conj(other) * self.apply(call, data)).imag

    def _sides(self, of_points: Any, of_targets: Any) -> tuple[Any, Any]:
        """Puts first what belongs to the input."""
        return (of_targets, of_points) if self.call.to_points else (of_points, of_targets)

    def _kept(self, array: Array, is_at_points: bool = True) -> Array:
        """With zeros for the points that the mask leaves out, whose NaN would spread through a product."""
        return array if self.mask is None or not is_at_points else self.kind.xp.where(self.mask, array, 0)

    def _coordinates(self) -> tuple[Callable[[int], Array], Callable[[int], Array]]:
        def of_targets(axis: int) -> Array:
            return self._frequencies(axis) if self.targets is None else self._column(self.targets, axis)

        return self._sides(lambda axis: self._kept(self._column(self.points, axis)), of_targets)

    def _column(self, coordinates: Array, axis: int) -> Array:
        return self.kind.cast(coordinates[..., axis], self.kind.real_type(self.call.settings.double))

    def _frequencies(self, axis: int) -> Array:
        shape = (settings := self.call.settings).shape or ()
        index = self.kind.arange(length := shape[axis], self.data)
        if not (settings.half and axis == len(shape) - 1):
            index = ((index + length // 2) % length if settings.fft_order else index) - length // 2
        index = self.kind.cast(index, self.kind.real_type(settings.double)).reshape(-1, *[1] * (len(shape) - axis - 1))
        return index if settings.periods is None else index * (math.tau / settings.periods[axis])


def in_front(kind: Kind, arrays: Sequence[Array | None], axes: Sequence[int | None]) -> list[Array]:
    """The arrays with the mapped axis first, or repeated along a new first axis if they have none."""
    pairs, xp = list(zip(arrays, axes, strict=True)), kind.xp
    size = next(array.shape[axis] for array, axis in pairs if array is not None and axis is not None)

    def one(array: Array, axis: int | None) -> Array:
        return xp.broadcast_to(array, (size, *array.shape)) if axis is None else kind.move_axis(array, axis, 0)

    return [None if array is None else one(array, axis) for array, axis in pairs]


def mapped(kind: Kind, apply: Any, call: Any, arrays: Sequence[Any], axes: Sequence[int | None], in_turn: Any) -> Any:
    """The rule for `vmap` over these axes of the data and the geometry: the result, and its mapped axis."""
    if all(axis is None for axis in axes[1:]):
        return apply(call, kind.move_axis(arrays[0], axes[0], 0), *arrays[1:]), 0
    data, points, targets, mask = in_front(kind, arrays, axes)
    if targets is not None:
        # The points of type 3 have no leading axes.
        return in_turn(lambda *one: apply(call, *one), [data, points, targets, mask]), 0
    axis = call.batch_rank(data) - (points.ndim - 2)
    return apply(call, kind.move_axis(data, 0, axis), points, None, mask), axis
