"""What the kept operators share."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rustnufft import _native, _stored
from rustnufft._arrays import batch_of, flattened, require, unflattened
from rustnufft._coordinates import dimensions_of, fitting
from rustnufft._eager import eager, eager_unless_tensors
from rustnufft._execute import delivered
from rustnufft._held import Held
from rustnufft._info import PlanInfo
from rustnufft._kinds import NUMPY, Array, Kind, gather, kind_of, own
from rustnufft._model import Model, model_of
from rustnufft._settings import Shape, as_shape
from rustnufft._state import State


class Operator:
    _state: State
    _may_round_data = False

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of complex results, as NumPy names it."""
        return np.dtype(np.complex128 if self._state.settings.double else np.complex64)

    @property
    def device(self) -> str:
        """Where it was planned: "cpu" or "cuda:N"."""
        return "cpu" if (gpu := self._state.settings.gpu) is None else f"cuda:{gpu}"

    @property
    def shape(self) -> Shape:
        """The number of modes, cells or pixels along each axis. Type 3 has none."""
        return self._state.settings.shape or ()

    @property
    def info(self) -> PlanInfo:
        """Its choices, expected error and bytes."""
        return PlanInfo(**self._handle().info())

    def __repr__(self) -> str:
        return f"<rustnufft.{type(self).__name__}: {self.info if self._state.has_handle else 'traced points'}>"

    def __getstate__(self) -> dict[str, Any]:
        return _stored.packed(_stored.fields_of(self._state.current(), self._state.held, self._may_round_data))

    def __setstate__(self, state: dict[str, Any]) -> None:
        model, given, self._may_round_data = _stored.restored(_stored.unpacked(state))
        self._become(model, given)

    def _make(self, form: str, given: dict[str, Any], shape: Any, tol: float, sign: int, options: Any) -> None:
        self._may_round_data = options.get("dtype") is not None
        self._become(model_of(form, given, shape, tol, sign, options)[1], given)

    def _become(self, model: Model, given: dict[str, Any], held: Mapping[str, Held] = {}) -> None:
        """Takes the new model wholly or, if anything is raised, not at all.

        `given` are its new arrays as the caller gave them. The others are `held`, or else are those that it has.
        """
        old = vars(self).get("_state")
        held = {name: one for name, one in (held if old is None else old.held).items() if name not in given}
        for name, array in given.items():
            if array is not None:
                held[name] = Held(name, array, getattr(model, name), model.settings.threads)
        state = State(model, held)
        try:
            if old is not None:
                old.set_retired(True)
            state.prepare(model, given, old)
            self._state = state
        except BaseException:
            if old is not None:
                self._state = old
                old.set_retired(False)
            raise

    @eager
    def _follow(self) -> None:
        """Plans again for frozen parameters that have changed. A backward pass that is under way keeps the old plan."""
        old = self._state
        model, held = old.current(), dict(old.held)
        if (gpu := kind_of(like := old.watch.parts[0]).gpu(like)) not in (None, model.settings.gpu):
            model = model.beside(like)[1].but(settings=model.settings.on(gpu))
        for name, one in old.held.items():
            held[name] = Held(name, one.source, getattr(model, name), model.settings.threads)
        state = State(model, held)
        state.prepare(model, held, None)
        self._state = state

    def _handle(self) -> _native.Handle:
        if not self._state.watch.unless_changed():
            self._follow()
        return self._state.handle

    @eager
    def _set_points(self, points: Array, targets: Array | None, mask: Array | None, *lengths: Any) -> None:
        model, given = self._state.model, {"points": points, "targets": targets, "mask": mask, "point_weights": None}
        if model.lengths is not None and lengths[0] is ...:
            raise ValueError("a stacked plan needs the lengths of the new sets, or lengths=None to have no sets")
        require(points=points)
        kind, (mask, points, targets) = gather(
            mask, coordinates=[points, targets], fits=fitting(model.points.shape[1] * [0])
        )
        if not model.has_functions:
            kind.require_constant("points", points)
        if targets is None:
            as_shape(model.shape, dimensions_of(points))
        model = model.at(kind, points, targets, mask, *(None if one is ... else one for one in lengths))
        self._become(model.with_multipliers(point_weights=None, stacked_maps=model.stacked_maps), given)

    @eager
    def _set(self, **given: Any) -> None:
        self._become(self._state.model.with_multipliers(**given), given)

    def _beside(self, *data: Array | None) -> tuple[Kind, Model, list[Array]]:
        """As `Model.beside`. A compiled function that holds these arrays fails once the operator is changed."""
        kind, model, arrays = self._state.current().beside(*data)
        self._require_precision(kind, arrays[0])
        return kind, self._state.marked(model) if kind.places_work else model, arrays

    def _require_precision(self, kind: Kind, data: Array) -> None:
        if kind.is_double(data) and not (self._state.settings.double or self._may_round_data):
            raise TypeError(
                f"the data is {data.dtype}, but the plan has its points' single precision: "
                "make it with dtype=complex128, or with dtype=complex64 to round the data"
            )

    @eager_unless_tensors
    def _apply(self, name: str, data: Array, to_points: bool, out: Array | None, real: bool = False) -> Array:
        if data is None:
            require(**{name: data})
        (kind, data), model = own(data), self._state.model
        axes = model.axes if model.form != "normal" else ((), ())
        if len(axes[0]) <= 1 and len(axes[1]) <= 1:
            return self._apply_flat(kind, name, data, to_points, out, real)
        before, after = (axes[1], axes[0]) if to_points else axes
        data = flattened(kind, name, data, before) if before else data
        return unflattened(kind, lambda out: self._apply_flat(kind, name, data, to_points, out, real), after, out)

    def _apply_flat(self, kind: Kind, name: str, data: Array, to_points: bool, out: Array | None, real: bool) -> Array:
        state = self._state
        batch_of(name, data, state.shapes[to_points])
        self._require_precision(kind, data)
        # A trace runs without this code, so it has to read even a frozen parameter itself.
        is_read = kind.is_exporting() or bool(state.watch.parts and kind.is_abstract(data))
        if not state.has_handle or (is_read and state.model.has_functions):
            result = state.current().apply(data, to_points, real)
            return delivered(kind_of(result), result, out)
        if not state.watch.parts:
            return state.transform(kind, data, to_points, out, real)
        if (result := state.watch.unless_changed(lambda: state.transform(kind, data, to_points, out, real))) is None:
            self._follow()
            return self._apply_flat(kind, name, data, to_points, out, real)
        return result

    @eager
    def norm(self) -> float:
        """The largest singular value, with the weights and maps as they are now, within about a thousandth from below.

        FISTA's step is one over the square of a plan's, or one over a normal operator's.
        """
        if not self._state.outside:
            return self._handle().norm()
        kind, model, _ = self._state.current().beside()
        model = model.but(**{name: kind.detached(getattr(model, name)) for name in self._state.held})
        kind.require_constant("the operator", model.points)
        return float(model.build().norm())

    def as_linear_operator(self) -> Any:
        """A `scipy.sparse.linalg.LinearOperator` on flat NumPy vectors. It ends at a plan's points or targets."""
        from scipy.sparse.linalg import LinearOperator

        shapes, to_points = self._state.shapes, self._state.model.targets is None

        def on_columns(to_points: bool) -> Callable[[Array], Array]:
            def apply(columns: Array) -> Array:
                count = columns.shape[1] if columns.ndim == 2 else 1
                # SciPy's solvers mix vectors of both precisions.
                vectors = np.asarray(columns).T.reshape(count, *shapes[to_points]).astype(self.dtype, copy=False)
                return self._apply_flat(NUMPY, "vectors", vectors, to_points, None, False).reshape(count, -1).T

            return apply

        there, back = on_columns(to_points), on_columns(not to_points)
        shape = math.prod(shapes[not to_points]), math.prod(shapes[to_points])
        return LinearOperator(shape, matvec=there, rmatvec=back, matmat=there, rmatmat=back, dtype=self.dtype)
