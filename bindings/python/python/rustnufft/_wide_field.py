"""Radio images of wide fields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from rustnufft import _native, _stored
from rustnufft._arrays import in_precision, require
from rustnufft._eager import eager, eager_unless_tensors
from rustnufft._execute import delivered
from rustnufft._info import Report
from rustnufft._kinds import Array, gather, kind_of, own
from rustnufft._least_squares import SolveOptions, least_squares, posed
from rustnufft._model import Model
from rustnufft._operator import Operator
from rustnufft._settings import Options, Shape, as_shape, names_double, settle


class _Sky(NamedTuple):
    pixel_size: tuple[float, ...]
    center: tuple[float, ...]
    divide_by_n: bool
    frequencies: list[float] | None


@dataclass(eq=False)
class _Field(Model):
    """Its points are the baselines, and its mask is the flags. The image is real, and the visibilities are complex."""

    sky: Any = None

    @property
    def values_shape(self) -> Shape:
        return (math.prod(self.axes[0]),)

    def takes_real(self, to_points: bool, real: bool) -> bool:
        return to_points

    def factors(self) -> Array | None:
        """The weights, with zeros for the flags."""
        kind, factors = kind_of(self.points), self.weights
        dtype = kind.real_type(self.settings.computes_in_double)
        with kind.working_on(self.points):
            factors = None if factors is None else kind.narrowed("weights", factors, dtype)
            if self.mask is not None:
                factors = self.mask == 0 if factors is None else kind.xp.where(self.mask == 0, factors, 0)
            return None if factors is None else kind.xp.broadcast_to(kind.cast(factors, dtype), self.axes[0])

    def build(self) -> _native.Handle:
        kind = kind_of(self.points)
        capsules = kind.capsule(kind.cast(self.points, kind.real_type(True))), self.capsule(self.factors())
        return _native.wide_field(self.settings, kind.stream(self.points), self.sky, *capsules)


class WideField(Operator):
    """Between a radio interferometer's visibilities and a real image of a field that may be wide, by w-gridding.

    Pixel ``[i, j]`` lies at ``l = center[0] + (i - shape[0] // 2) * pixel_size[0]``, and ``m`` likewise, and
    ``n = sqrt(1 - l**2 - m**2)``. Pixels on and beyond the horizon are zero in type 1, and ignored in type 2.
    The transforms are differentiable in their data. `Options` describes the other arguments.

    Args:
        uvw: The baselines, of shape (M, 3): in wavelengths, or in metres if there are frequencies.
        shape: The pixels along l and m, or one number for both.
        pixel_size: In radians, along l and m, or one number for both. A negative size reverses its axis.
        tol: The bound on the relative l2 error.
        frequencies: Of the C channels, in hertz. Visibilities then have shape (M, C), and not (M,).
        weights: Real factors on type 1's input and type 2's output, in the shape of the visibilities, where
            an axis may have length 1. Zero acts as a flag.
        flags: In such a shape, and true where a visibility is to be ignored by type 1 and zero from type 2.
            There the visibility and its weight may be NaN, and so may a baseline with no other channel.
        divide_by_n: Divides type 1's output and type 2's input by n.
        center: l and m of the middle pixel.
        dtype: complex64 or complex128, which data is converted to. The default is the precision of `uvw`.
    """

    @eager
    def __init__(
        self,
        uvw: Array,
        shape: int | Sequence[int],
        pixel_size: float | Sequence[float],
        tol: float = 1e-6,
        *,
        frequencies: Array | None = None,
        weights: Array | None = None,
        flags: Array | None = None,
        divide_by_n: bool = False,
        center: Sequence[float] = (0.0, 0.0),
        dtype: Any = None,
        **options: Unpack[Options],
    ) -> None:
        require(uvw=uvw)
        given = {"points": uvw, "weights": weights, "mask": flags}
        kind, (weights, flags, uvw) = gather(weights, flags, coordinates=[uvw], fits=lambda _, rank: rank == 3)
        if uvw.ndim != 2 or uvw.shape[1] != 3:
            raise ValueError(f"uvw have shape {tuple(uvw.shape)}, but need (M, 3)")
        if np.size(shape) not in (1, 2):
            raise ValueError(f"invalid shape {shape}: give the pixels along l and m, or one number for both")
        shape = as_shape(np.broadcast_to(shape, 2).tolist(), 2)
        hertz = None if frequencies is None else _numbers("frequencies", frequencies)
        sky = _Sky(_pair("pixel_size", pixel_size, (1, 2)), _pair("center", center, (2,)), bool(divide_by_n), hertz)
        double = kind.is_double(uvw) if dtype is None else names_double(dtype)
        settings = settle(None, double, kind.gpu(uvw), tol, 1, "centered", options)._replace(shape=shape)
        axes = (uvw.shape[0],) if hertz is None else (uvw.shape[0], len(hertz))
        for name, array in {"uvw": uvw, "weights": weights, "flags": flags}.items():
            if array is None:
                continue
            kind.require_constant(name, array)
            if kind.is_complex(array):
                raise TypeError(f"{name} are of {array.dtype}, but must be real")
            fits = array.ndim == len(axes) and all(
                found in (1, axis) for found, axis in zip(array.shape, axes, strict=True)
            )
            if not fits and array is not uvw:
                raise ValueError(f"{name} have shape {tuple(array.shape)}, but the visibilities have {axes}")
        self._may_round_data = dtype is not None
        self._become(_Field(settings, "wide field", uvw, mask=flags, weights=weights, axes=(axes, ()), sky=sky), given)

    @eager_unless_tensors
    def type1(
        self,
        visibilities: Array,
        *,
        weights: Array | None = None,
        flags: Array | None = None,
        real: bool = True,
        out: Array | None = None,
    ) -> Array:
        """The real image ``Re sum(visibilities * exp(+2j * pi * (u * l + v * m + w * (n - 1))))``.

        The visibilities have shape (..., M) or (..., M, C), and the image (..., *shape).

        Args:
            weights: For this call alone, on top of the operator's. They broadcast, so each polarisation may have
                its own.
            flags: Likewise. Where one is true, the visibility and its weight may be NaN.
            real: If false, the image keeps its imaginary part, as the cross-hands need. That takes twice the time.
        """
        require(visibilities=visibilities)
        # The framework multiplies, so that it can also differentiate in the weights.
        kind, (data, weights, flags) = gather(visibilities, weights, flags)
        if flags is not None:
            data = kind.xp.where(flags != 0, 0, data)
            weights = None if weights is None else kind.xp.where(flags != 0, 0, weights)
        if weights is not None:
            weights = in_precision(kind, "weights", weights, kind.is_double(data))
            data = kind.xp.where((weights == 0) & ~kind.xp.isfinite(data), 0, data) * weights
        if real:
            return self._apply("visibilities", data, False, out, True)
        re, im = (self._apply("visibilities", part, False, None, True) for part in (data, -1j * data))
        return delivered(kind_of(re), re + 1j * im, out)

    @eager_unless_tensors
    def type2(self, image: Array, *, out: Array | None = None) -> Array:
        """Its adjoint: the visibilities of an image of shape (..., *shape), real or complex, with the other sign."""
        require(image=image)
        kind, image = own(image)
        if not kind.is_complex(image):
            return self._apply("pixels", image, True, out)
        re, im = (self._apply("pixels", part, True, None) for part in (image.real, image.imag))
        return delivered(kind_of(re), re + 1j * im, out)

    @eager
    def inverse(self, visibilities: Array, **options: Unpack[SolveOptions]) -> tuple[Array, Report]:
        """Find the real image whose `type2` is nearest the visibilities, as `rustnufft.inverse` does.

        Since `type2` has the weights, so should the visibilities. The default residual is 1e-5. It takes no derivatives.
        """
        require(visibilities=visibilities)
        kind, arrays = gather(visibilities, options.get("prior"), options.get("start"))
        self._require_precision(kind, arrays[0])
        model, handle = self._state.model, self._handle()
        kind, system, operands = posed(kind, model.but(weights=None, mask=None), arrays, options | {"real": True})
        for array in operands[:4]:
            kind_of(array).require_constant("each array of a wide field's inverse", array)
        if (factors := self._state.current().factors()) is not None:  # type: ignore[attr-defined]
            # A flagged visibility may be NaN.
            _, (data, factors) = gather(operands.data, kind_of(factors).to_numpy(factors))
            operands = operands._replace(data=kind.xp.where(factors.reshape(-1) == 0, 0, data))
        return least_squares(kind, replace(system, handle=handle), operands, options)

    def as_linear_operator(self) -> Any:
        """Refused, since SciPy's operators are linear over the complex numbers."""
        raise TypeError("a WideField is linear only over the reals: use its inverse")

    def __getstate__(self) -> dict[str, Any]:
        model: Any = self._state.current()
        names = {"points": "uvw", "weights": "weights", "mask": "flags"}
        arrays = {
            names[name]: one.array if one.source is None else one.source for name, one in self._state.held.items()
        }
        given = {"shape": self.shape, "tol": model.settings.tol, "dtype": self.dtype.name, **model.sky._asdict()}
        arguments = {**given, **arrays, **_stored.options_of(model.settings, model.points)}
        return _stored.packed({"rounds_data": self._may_round_data, "arguments": arguments})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _stored.unpacked(state)
        WideField.__init__(self, **_stored.beside(state["arguments"], state["arguments"]["uvw"]))
        self._may_round_data = state["rounds_data"]


def _numbers(name: str, given: Any) -> list[float]:
    kind, array = own(given)
    if array.ndim > 1 or kind.is_complex(array):
        raise ValueError(f"{name} is {array.dtype} of shape {tuple(array.shape)}, but needs real numbers in a row")
    return [float(number) for number in array.reshape(-1).tolist()]


def _pair(name: str, given: Any, counts: tuple[int, ...]) -> tuple[float, ...]:
    if len(numbers := _numbers(name, given)) not in counts:
        raise ValueError(f"invalid {name} {numbers}: give a number for l and one for m")
    return numbers[0], numbers[-1]
