"""One linear call, as plain data: a transform of given points, or one direction of a kept operator."""

import weakref
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rustnufft import _native
from rustnufft._arrays import batch_of
from rustnufft._execute import fill, native_data, native_geometry
from rustnufft._kinds.base import Array, Kind
from rustnufft._settings import Settings, Shape

STATES: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
"""Those of the kept operators, by their keys."""


@dataclass(frozen=True)
class Transform:
    """Type 1 or type 3, or with `to_points` its adjoint.

    Points and their mask may be stacked, with shape (*sets, M, d). The data then has those axes just before its own.
    """

    settings: Settings
    to_points: bool
    real: bool = False
    """Whether it gives only the real part. Type 3 never does."""
    lengths: Shape | None = None
    """Of the sets that the points are split into, each with modes or results of its own."""
    target_lengths: Shape | None = None
    serial: int | None = None
    """That of the plan whose arrays a compiled call holds, so that the call fails once the plan has changed."""

    @property
    def set_axes(self) -> Shape:
        """Those that the lengths add to the modes, or to the results at shared targets."""
        return () if self.lengths is None or self.target_lengths is not None else (len(self.lengths),)

    @property
    def has_native_gradient(self) -> bool:
        """Whether `point_gradient` serves. It takes neither type 3 nor chunks."""
        return self.settings.shape is not None and self.settings.memory_limit is None

    def batch_rank(self, data: Array) -> int:
        return int(data.ndim - (len(self.set_axes) + len(self.settings.shape or (0,)) if self.to_points else 1))

    def reversed(self, real: bool) -> "Transform":
        """The adjoint, given whether this one's input is real."""
        return replace(self, to_points=not self.to_points, real=real)

    def output_shape(self, data: Array, points: Array, targets: Array | None = None, _: object = None) -> Shape:
        own = (points.shape[-2],) if self.to_points else self._modes_shape(targets)
        return (*data.shape[: self.batch_rank(data)], *own)

    def check(self, data: Array, points: Array, targets: Array | None) -> None:
        own = self._modes_shape(targets) if self.to_points else (points.shape[-2],)
        batch_of("the modes" if self.to_points else "the values", data, (*points.shape[:-2], *own))

    def run(self, kind: Kind, data: Array, points: Array, targets: Array, mask: Array, out: Array = None) -> Array:
        """On a cached plan, or in chunks if none fits, with no derivatives."""
        settings = self.settings.native()
        geometry = native_geometry(kind, points, targets, mask, self.lengths, self.target_lengths)
        # Type 3 may need a complex copy. On a GPU only the framework can allocate that while a graph is captured.
        given = native_data(kind, data, settings, targets is None or kind.gpu(data) is None)
        call = partial(_native.transform, settings, geometry, self.to_points, given)
        return fill(kind, settings, call, data, self.output_shape(data, points, targets), out, self.real)

    def point_gradient(self, kind: Kind, modes: Array, values: Array, points: Array, mask: Array | None) -> Array:
        """As `Plan.point_gradient`, on a cached plan, and within the tolerance itself."""
        settings, geometry = self.settings.native(), native_geometry(kind, points, None, mask, self.lengths, None)
        given = native_data(kind, modes, settings), native_data(kind, values, settings)
        call = partial(_native.point_gradient, settings, geometry, given)
        return fill(kind, settings, call, values, tuple(points.shape), real=True)

    def _modes_shape(self, targets: Array | None) -> Shape:
        return (*self.set_axes, *(self.settings.shape or () if targets is None else targets.shape[:1]))


@dataclass(frozen=True)
class Kept:
    """One direction of an operator of this process. A trace has only its key."""

    key: int
    to_points: bool
    shapes: tuple[Shape, Shape]
    """Of one input and one output."""
    real: bool = False
    state: Any = None
    """It keeps the operator alive, and tells JAX's rules more."""

    def batch_rank(self, data: Array) -> int:
        return int(data.ndim - len(self.shapes[0]) + len(self.state.native.map_axes[:-1]))

    def reversed(self, real: bool) -> "Kept":
        return Kept(self.key, not self.to_points, (self.shapes[1], self.shapes[0]), real, self.state)

    def output_shape(self, data: Array, *_: object) -> Shape:
        return (*data.shape[: -len(self.shapes[0])], *self.shapes[1])

    def run(self, kind: Kind, data: Array, *_: object) -> Array:
        if (state := STATES.get(self.key)) is None:
            raise RuntimeError("a traced plan no longer exists, or was changed: keep it until the trace has run")
        batch_of("the data", data, state.native_shapes[self.to_points])
        return state.run(kind, data, self.to_points, None, self.real)
