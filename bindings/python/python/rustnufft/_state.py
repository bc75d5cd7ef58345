"""One state of an operator: its model, the arrays that it holds, and the native operator of its constant ones."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from functools import partial

from rustnufft import _native
from rustnufft._autodiff.linear import through_rules
from rustnufft._execute import delivered, fill, native_data
from rustnufft._held import Held, Watch
from rustnufft._kinds import Array, Kind, gather, kind_of
from rustnufft._kinds.base import Stream
from rustnufft._model import Model
from rustnufft._settings import Settings
from rustnufft._transform import STATES, Kept


class State:
    """A change makes a new one, so that a trace of an earlier state cannot run with later points."""

    def __init__(self, model: Model, held: Mapping[str, Held]) -> None:
        self.settings, self.held, self.is_on_gpu = model.settings, held, model.settings.gpu is not None
        self.model = self.native = model.but(**{name: one.array for name, one in held.items()})
        self.outside = {name for name, one in held.items() if one.is_variable}
        """The arrays that each call reads. A framework can multiply by some of those, round the native operator."""
        self.has_handle = self.outside <= {"maps", "stacked_maps", *(["point_weights"] * (model.form != "normal"))}
        if self.outside and self.has_handle:
            self.native = self.model.but(**dict.fromkeys(self.outside))
        self.shapes, self.native_shapes = self.model.input_shapes(), self.native.input_shapes()
        self.watch = Watch(held.values() if self.has_handle else (), self.settings.threads)
        # Random, so that a graph from another process finds no operator here. A double holds it exactly.
        self.key = int.from_bytes(os.urandom(6))
        STATES[self.key] = self
        self._handle: _native.Handle | None = None
        self._is_retired = self._is_compiled = False
        self._twins: dict[Settings, State] = {}

    def prepare(self, model: Model, given: Collection[str], old: State | None) -> None:
        """Makes the native operator, or takes over the old state's if only the `given` arrays have to be set in it."""
        if not self.has_handle:
            self.current()
        elif old is None or old._handle is None or old.outside - {*given, *self.outside} or not old._can_change(self):
            fresh = {name: getattr(model, name) for name in given if name not in self.outside}
            self._handle = self.native.but(**fresh, **self._numbers(set(self.held) - {*given, *self.outside})).build()
        else:
            handle, old._handle = old._handle, None
            version = handle.version()
            try:
                self._update(handle, model.but(**dict.fromkeys(self.outside)), given)
            except BaseException:
                old._handle = handle if handle.version() == version else None
                raise
            self._handle = handle

    def _can_change(self, new: State) -> bool:
        models = self.native, new.native
        return all(one.point_maps is one.stacked_maps is None for one in models) and self.watch.unless_changed()

    def _update(self, handle: _native.Handle, model: Model, given: Collection[str]) -> None:
        if "points" in given:
            return handle.set_points(kind_of(model.points).stream(model.points), model.geometry())
        array = model.maps if "maps" in given else model.point_weights
        handle.set_weights(kind_of(array).stream(array), "maps" in given, model.capsule(array))

    @property
    def handle(self) -> _native.Handle:
        """It is made again if a change that was then interrupted has used up the first."""
        if not self.has_handle:
            raise TypeError("this needs constant points, but those of the operator are traced: it plans in each call")
        if self._handle is None:
            self._handle = self.native.but(**self._numbers(set(self.held) - self.outside)).build()
        return self._handle

    def _numbers(self, names: Collection[str]) -> dict[str, Array]:
        return {name: one.get() for name, one in self.held.items() if name in names}

    def current(self) -> Model:
        """With the followed arrays as they are now, and nobody else can change the others."""
        model: Model = self.model.but(**self._numbers(self.held))
        return model

    def constants(self, is_exported: bool) -> Model:
        """The native operator's model, for compiled code that has to fail once this state is retired."""
        self._require_current()
        model: Model = self.native.but(**self._numbers(set(self.held) - self.outside))
        return model if is_exported else self.marked(model)

    def marked(self, model: Model) -> Model:
        self._is_compiled = True
        marked: Model = model.but(serial=self.key)
        return marked

    def set_retired(self, is_retired: bool) -> None:
        """A trace of a retired state raises an error when it runs."""
        self._is_retired = is_retired
        if self._is_compiled:
            _native.set_retired(self.key, is_retired)

    def transform(self, kind: Kind, data: Array, to_points: bool, out: Array | None, real: bool) -> Array:
        """By the native operator, with any derivatives."""
        if not self.outside:
            return self._linear(kind, data, to_points, out, real)
        arrays = self._numbers({*self.outside, "mask"})
        kind, (data, *moved) = gather(data, *arrays.values(), move=True)
        outer = self.model.but(
            **dict.fromkeys(("point_weights", "maps", "stacked_maps")) | dict(zip(arrays, moved, strict=True))
        )
        result = outer.around(
            kind, lambda data, way, real: self._linear(kind, data, way, None, real), data, to_points, real
        )
        return delivered(kind, result, out)

    def _linear(self, kind: Kind, data: Array, to_points: bool, out: Array | None, real: bool) -> Array:
        if not kind.needs_rules(data, out):
            return self.run(kind, data, to_points, out, real)
        call = Kept(self.key, to_points, (self.native_shapes[to_points], self.native_shapes[not to_points]), real, self)
        operand = data, self.settings.double, self.native.takes_real(to_points, real)
        return through_rules(kind, call, operand, (None, None, None), out)

    def run(self, kind: Kind, data: Array, to_points: bool, out: Array | None, real: bool) -> Array:
        """With no derivatives."""
        settings, model = self.settings, self.native
        gpu = kind.gpu(data) if kind.moves_models and kind_of(model.points) is kind else None
        if gpu is not None and gpu != settings.gpu:
            return self._twin(settings.on(gpu)).run(kind, data, to_points, out, real)
        if settings.lacks_determinism():
            return self._twin(settings._replace(deterministic=True)).run(kind, data, to_points, out, real)
        takes_real = model.takes_real(to_points, real) or (model.targets is not None and kind.gpu(data) is None)
        given, shapes = native_data(kind, data, settings, takes_real), self.native_shapes
        shape = (*data.shape[: -len(shapes[to_points])], *shapes[not to_points])
        return fill(kind, settings, partial(self.apply, to_points, given), data, shape, out, real)

    def apply(self, to_points: bool, input: object, stream: Stream, output: object) -> None:
        """On the capsules of arrays that have the native types, on its own device or the host."""
        self._require_current()
        self.handle.apply(to_points, input, stream, output)
        # JAX runs this on a thread of its own, so a change may have overtaken it.
        self._require_current()

    def _twin(self, settings: Settings) -> State:
        """The same operator on another GPU, or with the deterministic option.

        It is made from arrays on the host. A tensor on the GPU that outlived the call would break a CUDA graph's pool.
        """
        self._require_current()
        if settings not in self._twins:
            arrays = {
                name: kind_of(one).to_numpy(one) for name, one in self._numbers(set(self.held) - self.outside).items()
            }
            twin = State(self.native.but(**arrays, settings=settings), {})
            twin.prepare(twin.model, (), None)
            self._twins[settings] = twin
        return self._twins[settings]

    def _require_current(self) -> None:
        if self._is_retired:
            raise RuntimeError(
                "the plan's points or weights were set between the forward and the backward pass, "
                "or after a function that uses it was traced"
            )
