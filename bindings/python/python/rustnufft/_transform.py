"""One transform as plain data, and its derivatives, for any kind of array.

Each is ``output[k] = sum(input[j] * exp(1j * exponent * u[j] @ v[k]) for j)``, where ``u`` and ``v``
are the points, the targets or the modes' frequencies. So its derivatives, of any order, are transforms
by the same plan of the data times a coordinate.

Points may be stacked, with shape (*sets, M, d). The data then has those axes just before its own.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rustnufft import _native
from rustnufft._execute import execute
from rustnufft._settings import Settings, Shape

if TYPE_CHECKING:
    from rustnufft._kinds.base import Array, Kind, Stream

_MOST_POINTS_IN_A_PLAN = 4_000_000_000


def _may_fit(points: Array, settings: Settings) -> bool:
    """A plan keeps at least half the points' bytes. If it cannot, the cache need not read them all to look for one."""
    is_over = settings.memory_limit is not None and points.nbytes > max(2 * settings.memory_limit, 1 << 20)
    return not is_over and math.prod(points.shape[:-1]) <= _MOST_POINTS_IN_A_PLAN


@dataclass(frozen=True)
class Transform:
    """Type 1 or type 3, or with `adjoint` the way back to the points."""

    settings: Settings
    adjoint: bool
    real: bool = False
    """Whether it gives only the real part. Type 3 never does."""

    @property
    def exponent(self) -> int:
        return -self.settings.sign if self.adjoint else self.settings.sign

    @property
    def input_axes(self) -> int:
        return len(self.settings.shape) if self.adjoint and self.settings.shape else 1

    @property
    def takes_real(self) -> bool:
        """Whether a framework's rules leave real data real."""
        return self.settings.shape is not None

    def reversed(self, real: bool) -> Transform:
        """The adjoint, given whether this one's input is real."""
        return Transform(self.settings, not self.adjoint, real)

    def output_shape(self, data: Array, points: Array, targets: Array | None = None) -> Shape:
        leading = tuple(data.shape[: data.ndim - self.input_axes])
        if self.adjoint:
            return (*leading, points.shape[-2])
        return (*leading, *(self.settings.shape or ())) if targets is None else (*leading, targets.shape[0])

    def run(self, kind: Kind, data: Array, points: Array, targets: Array | None, out: Array | None = None) -> Array:
        """On a cached plan, or in chunks if none fits, with no derivatives."""
        settings = self.settings.native()
        geometry = (kind.capsule(points), None if targets is None else kind.capsule(targets), None)

        def call(stream: Stream, input: object, output: object) -> None:
            if targets is not None or _may_fit(points, settings):
                try:
                    return kind.with_room(
                        lambda: _native.transform(settings, stream, geometry, self.adjoint, input, output)
                    )
                except MemoryError:
                    if targets is not None:
                        raise
            _native.in_chunks(settings, stream, geometry[0], self.adjoint, input, output)

        shape = self.output_shape(data, points, targets)
        return execute(kind, self.settings, call, data, shape, out, coordinates=(points, targets), real=self.real)

    def set_axis(self, data_rank: int, points_rank: int) -> int:
        """Where the axes of the sets start, in the input and in the output."""
        return data_rank - self.input_axes - (points_rank - 2)

    def sides(self, of_points: Any, of_targets: Any) -> tuple[Any, Any]:
        """Puts first what belongs to the input. Applied again, it undoes that."""
        return (of_targets, of_points) if self.adjoint else (of_points, of_targets)


class Derivatives:
    """Of one call. Tangents of points and targets that are zero are `None`."""

    def __init__(self, kind: Kind, transform: Transform, data: Array, points: Array, targets: Array | None) -> None:
        self.kind, self.transform, self.data, self.points, self.targets = kind, transform, data, points, targets
        self.axes = range(points.shape[-1])

    def apply(self, data: Array) -> Array:
        return self.kind.transform(self.transform, data, self.points, self.targets)

    def apply_adjoint(self, data: Array, real: bool) -> Array:
        return self.kind.transform(self.transform.reversed(real), data, self.points, self.targets)

    def tangent(self, of_data: Array | None, of_points: Array | None, of_targets: Array | None) -> Array:
        terms = [] if of_data is None else [self.apply(of_data)]
        u, v = self._coordinates()
        du, dv = self.transform.sides(of_points, of_targets)
        factor = 1j * self.transform.exponent

        def turned(data: Array) -> Array:
            return self.apply(factor * data) if self.transform.real else factor * self.apply(data)

        for axis in self.axes:
            if du is not None:
                terms.append(v(axis) * turned(self._column(du, axis) * self.data))
            if dv is not None:
                terms.append(self._column(dv, axis) * turned(u(axis) * self.data))
        return sum(terms[1:], terms[0])

    def gradient_terms(self, cotangent: Array, of_targets: bool) -> list[Array]:
        """For each axis, with the batch not yet summed. A cotangent is dL/dRe + 1j * dL/dIm."""
        u, v = self._coordinates()
        exponent = self.transform.exponent
        if of_targets == self.transform.adjoint:
            back = self.transform.reversed(not self.kind.is_complex(self.data))
            return [self._paired(self.data, back, v(axis) * cotangent, exponent) for axis in self.axes]
        return [self._paired(cotangent, self.transform, u(axis) * self.data, -exponent) for axis in self.axes]

    def _paired(self, other: Array, transform: Transform, data: Array, sign: int) -> Array:
        """``sign * (other.conj() * transform(data)).imag``, as if the transform were not real where `other` is."""
        if transform.real:
            return other * self.kind.transform(transform, -1j * sign * data, self.points, self.targets)
        return sign * (other.conj() * self.kind.transform(transform, data, self.points, self.targets)).imag

    def _coordinates(self) -> tuple[Callable[[int], Array], Callable[[int], Array]]:
        def of_targets(axis: int) -> Array:
            return self._frequencies(axis) if self.targets is None else self._column(self.targets, axis)

        return self.transform.sides(lambda axis: self._column(self.points, axis), of_targets)

    def _column(self, coordinates: Array, axis: int) -> Array:
        return self.kind.cast(coordinates[..., axis], self.kind.real_type(self.transform.settings.double))

    def _frequencies(self, axis: int) -> Array:
        settings = self.transform.settings
        shape = settings.shape or ()
        length = shape[axis]
        index = self.kind.arange(length, self.data)
        if not (settings.half and axis == len(shape) - 1):
            index = ((index + length // 2) % length if settings.fft_order else index) - length // 2
        return self.kind.cast(index, self.kind.real_type(settings.double)).reshape(-1, *[1] * (len(shape) - axis - 1))
