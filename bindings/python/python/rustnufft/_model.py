"""The arguments of the library's `Model`, with the shapes that they give the data.

The library applies the weights, the maps and the terms. A framework does so only for their derivatives.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rustnufft import _native
from rustnufft._arrays import batch_of, flattened, in_precision, require
from rustnufft._autodiff.linear import transform
from rustnufft._coordinates import as_geometry, axes_of, dimensions_of, fitting
from rustnufft._execute import native_geometry
from rustnufft._kinds import Array, Kind, gather, kind_of, own
from rustnufft._settings import Settings, Shape, as_sets, as_shape, names_double, settle
from rustnufft._transform import Transform

MULTIPLIERS = ("point_weights", "weights", "maps", "stacked_maps", "point_maps", "mode_maps")
ARRAYS = ("points", "targets", "mask", *MULTIPLIERS)


# Not frozen, which would double the time that making one takes. None is ever changed.
@dataclass(eq=False)
class Model:
    """To the points, a "plan" is `E = P A Q`: point weights, type 2 or type 3's adjoint, and maps.

    With `point_maps` `b`, `A` is the sum of `b[k] A c[k]`, and without `mode_maps` `c`, each `k` has its own modes.
    The "normal" form is `Eᴴ W E` in both directions. In a "spreader" `A` only interpolates. The arrays are flat.
    """

    settings: Settings
    form: str = "plan"
    points: Array = None
    targets: Array = None
    mask: Array = None
    point_weights: Array = None
    weights: Array = None
    maps: Array = None
    stacked_maps: Array = None
    point_maps: Array = None
    mode_maps: Array = None
    lengths: Shape | None = None
    target_lengths: Shape | None = None
    axes: tuple[Shape, Shape] = (), ()
    """Those that the caller's points and targets came in."""
    serial: int | None = None
    """See `Transform`."""

    def but(self, **changes: Any) -> Any:
        """As `dataclasses.replace`, which would take a good part of the time that setting a few points does."""
        return type(self)(*[changes[name] if name in changes else getattr(self, name) for name in self.__match_args__])

    def at(self, kind: Kind, points: Array, targets: Array, mask: Array, lengths: Any, of_targets: Any = None) -> Any:
        """With the caller's geometry."""
        axes = axes_of(points), axes_of(targets)
        points, targets, mask = as_geometry(kind, self.settings, points, targets, mask)
        lengths, of_targets = as_sets(lengths, points.shape[0], of_targets, 0 if targets is None else targets.shape[0])
        return self.but(
            points=points, targets=targets, mask=mask, lengths=lengths, target_lengths=of_targets, axes=axes
        )

    def with_multipliers(self, **given: Any) -> Any:
        """With these of the caller's weights and maps."""
        model = self.but(
            **{name: one if one is None else self._checked(name, *own(one)) for name, one in given.items()}
        )
        if model.maps is not None and model.stacked_maps is not None:
            raise TypeError("maps and stacked_maps cannot be combined: multiply them")
        if model.mode_maps is not None and model.point_maps is None:
            raise TypeError("mode_maps are those of low-rank terms, and need point_maps: coils go in maps")
        if model.mode_maps is not None and model.mode_maps.shape[: -len(self.shape)] != model.point_maps.shape[:1]:
            needed = (model.point_maps.shape[0], *self.shape)
            raise ValueError(f"mode_maps have shape {tuple(model.mode_maps.shape)}, but need {needed}")
        if model.term_axes and model.lengths is not None:
            raise ValueError("a subspace and lengths cannot be combined: give each point the basis of its frame")
        return model

    def _checked(self, name: str, kind: Kind, array: Array) -> Array:
        shape, axes, words = tuple(array.shape), self.axes[0], name.replace("_", " ")
        if name == "point_maps" and (shape[1:] != axes or not shape[0]):
            raise ValueError(f"point_maps have shape {shape}, but need one or more terms, each of {axes}")
        if name.endswith("weights") and (shape != axes or (name == "weights" and kind.is_complex(array))):
            real = "be real, and " * (name == "weights")
            raise ValueError(f"{words} are {array.dtype} of shape {shape}, but must {real}have shape {axes}")
        if name == "stacked_maps" and len(batch_of(name, array, (len(self.lengths or ()), *self.shape))) > 1:
            raise ValueError(f"stacked_maps have shape {shape}, but need one axis of maps before that of the sets")
        if name in ("maps", "mode_maps"):
            batch_of(name, array, self.shape)
        elif name != "stacked_maps":
            array = flattened(kind, name, array, axes)
        # They are not rounded to single precision if the arithmetic is in double.
        is_double = self.settings.double or (self.settings.computes_in_double and kind.is_double(array))
        return in_precision(kind, words, array, is_double)

    @property
    def shape(self) -> Shape:
        return self.settings.shape or ()

    @property
    def has_functions(self) -> bool:
        """Whether the three functions can stand in for its native operator."""
        return self.form in ("plan", "normal")

    @property
    def map_axes(self) -> Shape:
        """Any of the items, and that of the maps."""
        if self.stacked_maps is not None:
            return tuple(self.stacked_maps.shape[: -1 - len(self.shape)])
        return () if self.maps is None else tuple(self.maps.shape[: -len(self.shape)])

    @property
    def term_axes(self) -> Shape:
        """Of the modes."""
        return () if self.point_maps is None or self.mode_maps is not None else (self.point_maps.shape[0],)

    @property
    def inner_axes(self) -> Shape:
        """Of the sets or the terms, just before the modes' or the targets' own."""
        return self.term_axes if self.lengths is None or self.target_lengths is not None else (len(self.lengths),)

    @property
    def values_shape(self) -> Shape:
        return (*self.map_axes, self.points.shape[0])

    @property
    def modes_shape(self) -> Shape:
        own = self.shape if self.targets is None else self.targets.shape[:1]
        return (*self.map_axes[:-1], *self.inner_axes, *own)

    def input_shapes(self) -> dict[bool, Shape]:
        """Of one input, by whether it goes to the points."""
        return {False: self.modes_shape if self.form == "normal" else self.values_shape, True: self.modes_shape}

    def takes_real(self, to_points: bool, real: bool) -> bool:
        """Whether the native operator takes real data as it is, given whether the result is real."""
        return real or (self.form == "plan" and self.targets is None and self.point_maps is None)

    def geometry(self) -> Any:
        kind = kind_of(self.points)
        return native_geometry(kind, self.points, self.targets, self.mask, self.lengths, self.target_lengths)

    def capsules(self) -> Any:
        """The whole model, as the native half takes it."""
        return self.geometry(), tuple(self.capsule(getattr(self, name)) for name in MULTIPLIERS)

    def capsule(self, multipliers: Array | None) -> object:
        kind = kind_of(multipliers)
        return (
            None
            if multipliers is None
            else kind.capsule(kind.in_precision(multipliers, self.settings.computes_in_double))
        )

    def build(self) -> _native.Handle:
        return _native.operator(self.settings, kind_of(self.points).stream(self.points), self.form, self.capsules())

    def beside(self, *data: Array | None) -> tuple[Kind, Model, list[Array]]:
        """Brings the model and the data to one framework, and the model to the data's device."""
        names = (*ARRAYS[2:], "points", "targets")
        multipliers = (getattr(self, name) for name in names[:-2])
        kind, arrays = gather(*data, *multipliers, coordinates=[self.points, self.targets], move=True)
        changes: dict[str, Any] = dict(zip(names, arrays[len(data) :], strict=True))
        if kind_of(self.points).moves_models and (gpu := kind.gpu(changes["points"])) is not None:
            changes["settings"] = self.settings.on(gpu)
        return kind, self.but(**changes), arrays[: len(data)]

    def apply(self, data: Array, to_points: bool, real: bool = False) -> Array:
        """By the functions, so that the framework can take derivatives in every array."""
        if not self.has_functions:
            raise TypeError(f"a {self.form} has constant points and settings: detach the arrays that it is made of")
        kind, model, (data,) = self.beside(data)
        if self.form == "normal":
            plan = model.but(form="plan")
            values = plan.apply(kind.in_precision(data, self.settings.double, real), True)
            return plan.apply(model.weighted(kind, values), False, real)
        return model.around(kind, lambda *arguments: model._over_terms(kind, *arguments), data, to_points, real)

    def weighted(self, kind: Kind, values: Array) -> Array:
        return values if self.weights is None else self._times(kind, self.weights, values)

    def around(self, kind: Kind, inner: Callable[..., Array], data: Array, to_points: bool, real: bool) -> Array:
        """Applies `inner`, with the framework multiplying by the point weights and the maps."""
        kind.require_precision(self.settings.double)
        data, is_normal = kind.in_precision(data, self.settings.double), self.form == "normal"
        weights, maps, axis = self.point_weights, self.maps, -len(self.shape) - 1 - len(self.inner_axes)
        if self.stacked_maps is not None:
            maps = self.stacked_maps
        elif self.map_axes and self.inner_axes:
            maps = _with_axis(maps, axis + 1)
        if maps is not None and (to_points or is_normal):
            data = kind.multiply(maps, _with_axis(data, axis) if self.map_axes else data)
        if weights is not None and not to_points:
            data = self._times(kind, kind.conj(weights), data)
        after = weights if to_points else maps
        data = inner(data, to_points, real and (after is None or not kind.is_complex(after)))
        if weights is not None and to_points:
            data = self._times(kind, weights, data)
        if maps is not None and (is_normal or not to_points):
            data = kind.multiply(kind.conj(maps), data)
            data = data.sum(axis) if self.map_axes else data
        return kind.cast(data.real if real else data, kind.number_type(self.settings.double, real))

    def _over_terms(self, kind: Kind, data: Array, to_points: bool, real: bool) -> Array:
        of_points, of_modes, axis = self.point_maps, self.mode_maps, -1 - len(self.shape)
        call = Transform(
            self.settings, to_points, real and of_points is None, self.lengths, self.target_lengths, self.serial
        )
        geometry, dtype = (self.points, self.targets, self.mask), kind.complex_type(self.settings.double)
        if of_points is None:
            return transform(kind, call, data, geometry)
        if self.lengths is not None:
            of_modes, axis = _with_axis(of_modes, axis), axis - 1
        if to_points:
            images = data if of_modes is None else kind.multiply(of_modes, _with_axis(data, axis))
            return self._times(kind, of_points, transform(kind, call, kind.cast(images, dtype), geometry)).sum(-2)
        values = self._times(kind, kind.conj(of_points), _with_axis(data, -2))
        images = transform(kind, call, kind.cast(values, dtype), geometry)
        return images if of_modes is None else kind.multiply(kind.conj(of_modes), images).sum(axis)

    def _times(self, kind: Kind, *factors: Array) -> Array:
        """The product of two arrays at the points, into which no NaN spreads from those that the mask leaves out."""
        return kind.multiply(*(one if self.mask is None else kind.xp.where(self.mask, one, 0) for one in factors))


def model_of(
    form: str, given: dict[str, Any], shape: int | Sequence[int] | None, tol: float, sign: int, options: Any, *data: Any
) -> tuple[Kind, Model, list[Array]]:
    """From the caller's arrays by name, and `PlanOptions`. Any data comes along, and its first array leads.

    A model without a shape is of type 3. The mask moves from the options to the arrays.
    """
    options, names = dict(options), [name for name in MULTIPLIERS if name in given]
    mask = given["mask"] = options.pop("mask", None)
    require(points=given["points"])
    kind, (*arrays, mask, points, targets) = gather(
        *data,
        *(given[name] for name in names),
        mask,
        coordinates=[given["points"], given.get("targets")],
        fits=None if shape is None else fitting(shape),
    )
    leader, dtype, order = arrays[0] if data else points, options.pop("dtype", None), options.pop("order", "centered")
    double = kind.is_double(leader) if dtype is None else names_double(dtype)
    home = kind.home(leader, options) if kind.is_abstract(leader) else kind.gpu(leader)
    *lengths, max_batch, half = (options.pop(name, None) for name in ("lengths", "target_lengths", "max_batch", "half"))
    shape = None if "targets" in given else as_shape(shape, dimensions_of(points))
    model = Model(settle(shape, double, home, tol, sign, order, options, max_batch, bool(half)), form)
    model = model.at(kind, points, targets, mask, *lengths)
    multipliers = dict(zip(names, arrays[len(data) :], strict=True))
    return kind, model.with_multipliers(**multipliers) if names else model, arrays[: len(data)]


def _with_axis(array: Array, axis: int) -> Array:
    """With a new axis of length 1, which is counted from the end."""
    return array[(..., None, *[slice(None)] * (-axis - 1))]
