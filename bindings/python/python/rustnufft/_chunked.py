"""Types 1 and 2 on any number of points, a chunk at a time."""

import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from rustnufft import _native, _stored
from rustnufft._arrays import batch_of, flattened, require, unflattened
from rustnufft._coordinates import as_geometry, axes_of, dimensions_of, fitting
from rustnufft._eager import eager
from rustnufft._execute import delivered, fill, native_data, native_geometry
from rustnufft._held import Held, Watch
from rustnufft._info import PlanInfo
from rustnufft._kinds import NUMPY, Array, Kind, gather, own
from rustnufft._settings import (
    Options,
    Order,
    Settings,
    Shape,
    as_count,
    as_shape,
    as_sign,
    full_shape,
    name_of,
    settle,
)

_POINTS_NEGATED_AT_ONCE = 1 << 22


class _InChunks:
    _handle: _native.Handle
    _settings: Settings
    _shape: Shape
    _batch: Shape
    _real: bool
    """Whether the result is only the real part."""

    @property
    def info(self) -> PlanInfo:
        """Its choices. `points` is how many it works on at a time, and `bytes` the most that it ever needs."""
        return replace(PlanInfo(**self._handle.info()), modes=self._shape)

    def __repr__(self) -> str:
        return f"<rustnufft.{type(self).__name__}: {self.info}>"

    def _state(self, array: Array, sign: int, **own: Any) -> dict[str, Any]:
        settings = self._settings
        common = {"tol": settings.tol, "sign": sign, "order": "fft" if settings.fft_order else "centered"}
        common |= {"real": self._real, "half": settings.half}
        return _stored.packed({"arguments": {**own, **common, **_stored.options_of(settings, array)}})

    def _chunk(self, points: Array, mask: Array | None, *data: Array) -> tuple[Kind, Shape, list[Array]]:
        """The axes that the points came in, and then the data, the flat points and the flat mask."""
        require(points=points)
        kind, (*arrays, mask, points) = gather(*data, mask, coordinates=[points], fits=fitting(self._shape))
        kind.require_constant("points", points)
        kind.require_precision(self._settings.double)
        as_shape(self._shape, dimensions_of(points))
        return kind, axes_of(points), [*arrays, *as_geometry(kind, self._settings, points, None, mask)[::2]]


class Accumulator(_InChunks):
    """Type 1 of points that come in chunks, with no limit on their total and one FFT at the end.

    A pickle holds the sum so far. It takes no derivatives. `rustnufft.type1` describes the other arguments.

    Args:
        batch: The leading axes of every chunk's values, and of the modes.
        dtype: The type that values are converted to. A real one takes only real values, and halves the grid.
        **options: The device is the CPU unless it is named. The memory limit covers copies of host arrays too.
    """

    @eager
    def __init__(
        self,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        batch: int | Sequence[int] = (),
        sign: int = 1,
        order: Order = "centered",
        real: bool = False,
        half: bool = False,
        dtype: Any = np.complex128,
        **options: Unpack[Options],
    ) -> None:
        self._given_shape, self._dtype, self._real = as_shape(shape, np.size(shape)), name_of(dtype), bool(real)
        self._batch = tuple(as_count("batch length", length) for length in np.ravel(batch))
        self._settings = settle(
            self._given_shape, self._dtype in ("float64", "complex128"), None, tol, sign, order, options, None, half
        )
        self._shape, sides = self._settings.shape or (), (self._dtype.startswith("float"), self._real)
        self._is_deterministic = self._settings.native().deterministic
        self._handle = _native.accumulator(self._settings.native(), as_count("batch", math.prod(self._batch)), sides)
        self._like: tuple[Kind, Array] = NUMPY, np.empty(0)
        self._restored: Array | None = None

    @eager
    def add(self, points: Array, values: Array, *, mask: Array | None = None) -> None:
        """Add points of shape (M, d) with values of shape (*batch, M), real or complex. An error changes nothing.

        M may be any number, and the arrays may be memory maps. Under a memory limit each call passes over the grid, so
        it is then best given at least as many points as there are modes.
        """
        require(values=values)
        kind, axes, (values, points, mask) = self._chunk(points, mask, values)
        kind.require_constant("values", values)
        if self._settings.lacks_determinism() and not self._is_deterministic:
            _alert_not_deterministic()
        if batch_of("values", values, axes) != self._batch:
            raise ValueError(f"values have shape {tuple(values.shape)}, but need {(*self._batch, *axes)}")
        if self._dtype.startswith("float") and kind.is_complex(values):
            raise TypeError(f"values are of {values.dtype}, but the accumulator is real: give it a complex dtype")
        values, version = flattened(kind, "values", values, axes), self._handle.version()
        like = kind.empty((0,), values.dtype, values)
        try:
            self._add(kind, points, values, mask)
        except BaseException:
            # Ctrl-C near the end of the native call is raised only after it, and the chunk is then taken out again.
            with kind.working_on(values):
                for first in range(0, len(points) * (self._handle.version() != version), _POINTS_NEGATED_AT_ONCE):
                    part = slice(first, first + _POINTS_NEGATED_AT_ONCE)
                    self._add(kind, points[part], -1.0 * values[..., part], None if mask is None else mask[part])
            raise
        self._like = kind, like

    def _add(self, kind: Kind, points: Array, values: Array, mask: Array | None) -> None:
        given = native_data(kind, values, self._settings, self._dtype.startswith("float") or not self._real)
        self._handle.add(kind.stream(values), native_geometry(kind, points, None, mask, None, None), given)

    @eager
    def modes(self, *, out: Array | None = None) -> Array:
        """Type 1 of all the points so far, of shape (*batch, *shape). More may be added afterwards.

        It is of the latest values' kind and on their device, or is NumPy's if there were none.
        """
        kind, like = self._like if out is None else own(out)
        modes = fill(
            kind, self._settings, self._handle.write_modes, like, (*self._batch, *self._shape), out, real=self._real
        )
        return modes if self._restored is None else delivered(kind, modes + kind.adopt(self._restored, modes), out)

    def __getstate__(self) -> dict[str, Any]:
        dtype = NUMPY.number_type(self._settings.double, self._real)
        modes = self.modes(out=np.empty((*self._batch, *self._shape), dtype))
        state = self._state(modes, self._settings.sign, shape=self._given_shape, batch=self._batch, dtype=self._dtype)
        return state | {"modes": modes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _stored.unpacked(state)
        Accumulator.__init__(self, **state["arguments"])
        self._restored = state["modes"]


class Evaluator(_InChunks):
    """Type 2 of fixed modes at points that come in chunks, with no limit on their total and one FFT at the start.

    It takes no derivatives. `rustnufft.type2` describes the other arguments.

    Args:
        modes: Their type sets the precision, and it runs on their device unless another is named.
        dimensions: How many of their last axes are the modes. Any before are the batch. The default is all.
        **options: The memory limit covers copies of host arrays too.
    """

    @eager
    def __init__(
        self,
        modes: Array,
        tol: float = 1e-6,
        *,
        dimensions: int | None = None,
        sign: int = -1,
        order: Order = "centered",
        real: bool = False,
        half: bool = False,
        **options: Unpack[Options],
    ) -> None:
        require(modes=modes)
        kind, modes = own(modes)
        kind.require_constant("modes", modes)
        rank = modes.ndim if dimensions is None else as_count("number of dimensions", dimensions)
        if not 1 <= rank <= min(modes.ndim, 3):
            raise ValueError(f"modes of shape {tuple(modes.shape)} need dimensions from 1 to 3, and no more than axes")
        self._shape, self._batch = as_shape(modes.shape[-rank:], rank), tuple(modes.shape[:-rank])
        band, double, self._real = full_shape(self._shape, half), kind.is_double(modes), bool(real)
        self._settings = settle(band, double, kind.gpu(modes), tol, -as_sign(sign), order, options, None, half)
        settings, given = self._settings.native(), native_data(kind, modes, self._settings)
        self._handle = _native.evaluator(settings, kind.stream(modes), given, self._real)
        self._modes = Held("modes", modes, modes, settings.threads)
        self._modes.get()
        self._watch = Watch([self._modes], settings.threads)

    @eager
    def __call__(self, points: Array, *, mask: Array | None = None, out: Array | None = None) -> Array:
        """The values at points of shape (M, d), of shape (*batch, M), of the points' kind and on their device.

        M may be any number, and the points and `out` may be memory maps. A refused point leaves `out` as it was.
        """
        if self._modes.is_variable or not self._watch.unless_changed():
            self.__setstate__(self.__getstate__())
        kind, axes, (points, mask) = self._chunk(points, mask)
        call = partial(self._handle.evaluate, native_geometry(kind, points, None, mask, None, None))
        shape = (*self._batch, points.shape[0])
        return unflattened(kind, partial(fill, kind, self._settings, call, points, shape, real=self._real), axes, out)

    def __getstate__(self) -> dict[str, Any]:
        return self._state(
            self._modes.array, -self._settings.sign, modes=self._modes.array, dimensions=len(self._shape)
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _stored.unpacked(state)
        Evaluator.__init__(self, **_stored.beside(state["arguments"], state["arguments"]["modes"]))


def _alert_not_deterministic() -> None:
    """As PyTorch's own operators do. The sum so far is on a grid of the other form, so it cannot change."""
    message = (
        "this Accumulator was made before torch.use_deterministic_algorithms(True), and is not deterministic: "
        "make it afterwards, or with deterministic=True"
    )
    if not sys.modules["torch"].is_deterministic_algorithms_warn_only_enabled():
        raise RuntimeError(message)
    warnings.warn(message, stacklevel=4)
