"""A plan or a normal operator as plain data: its settings and its arrays."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rustnufft._kinds import Array, Kind, gather, kind_of
from rustnufft._settings import Settings, Shape, as_lengths
from rustnufft._transform import Transform

ARRAYS = ("points", "targets", "weights", "maps", "point_maps", "mode_maps")


# Not frozen, which would double the time that making one takes. None is ever changed.
@dataclass(eq=False)
class Model:
    """Forward is type 1 or type 3. The adjoint is `W A Q`, for type 2 `A`, weights `W` and maps `Q`.

    With `normal`, both directions are `Qᴴ Aᴴ W A Q`. Maps have shape (*items, K, *shape), or `shape`.
    With `point_maps` `b`, `A` stands for the sum of `b[k] A c[k]`. Without `mode_maps` `c`, each `k` has its own modes.
    """

    settings: Settings
    points: Array
    targets: Array | None = None
    lengths: tuple[int, ...] | None = None
    weights: Array | None = None
    maps: Array | None = None
    normal: bool = False
    point_axes: Shape = ()
    """The axes that the caller's points came in. The arrays here are flat."""
    target_axes: Shape = ()
    spreads: bool = False
    """Whether `A` only interpolates, from a grid of the modes' shape."""
    target_lengths: tuple[int, ...] | None = None
    """Without them, each set of points goes to all the targets."""
    point_maps: Array | None = None
    mode_maps: Array | None = None

    def arrays(self) -> dict[str, Array]:
        return {name: array for name in ARRAYS if (array := getattr(self, name)) is not None}

    def kept(self) -> Model:
        """With the arrays as a plan holds on to them."""
        return replace(self, **{name: kind_of(array).kept(array) for name, array in self.arrays().items()})

    def stacked(self, lengths: Sequence[int] | None, target_lengths: Sequence[int] | None = None) -> Model:
        """With sets of these lengths, once they are checked."""
        sets = as_lengths(lengths, self.points.shape[0])
        of_targets = None if self.targets is None else as_lengths(target_lengths, self.targets.shape[0])
        if of_targets is not None and len(of_targets) != len(sets or ()):
            raise ValueError(f"target_lengths has {len(of_targets)} sets, so lengths needs as many")
        if sets == ():
            raise ValueError("invalid set lengths (): there must be at least one set")
        return replace(self, lengths=sets, target_lengths=of_targets)

    def detached(self) -> Model:
        return replace(self, **{name: kind_of(array).detached(array) for name, array in self.arrays().items()})

    @property
    def shape(self) -> Shape:
        return self.settings.shape or ()

    @property
    def map_axes(self) -> Shape:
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
        if self.targets is not None:
            return (*self.inner_axes, self.targets.shape[0])
        return (*self.map_axes[:-1], *self.inner_axes, *self.shape)

    def input_shapes(self) -> dict[bool, Shape]:
        """Of one input, by whether the direction is the adjoint."""
        modes_shape = self.modes_shape
        return {False: modes_shape if self.normal else self.values_shape, True: modes_shape}

    def beside(self, *data: Array | None) -> tuple[Kind, Model, list[Array]]:
        """Brings the model and the data to one framework, and the model to the data's device."""
        multipliers = self.weights, self.maps, self.point_maps, self.mode_maps
        kind, (*given, weights, maps, point_maps, mode_maps, points, targets) = gather(
            *data, *multipliers, coordinates=[self.points, self.targets], move=True
        )
        settings = self.settings
        if kind_of(self.points).moves_models and (gpu := kind.gpu(points)) is not None:
            settings = Settings(*settings[:9], gpu, None, settings.half)
        arrays = dict(zip(ARRAYS, (points, targets, weights, maps, point_maps, mode_maps), strict=True))
        return kind, replace(self, settings=settings, **arrays), given

    def apply(self, data: Array, adjoint: bool, real: bool = False) -> Array:
        """By the functions, so that the framework can take derivatives in every array."""
        if self.spreads:
            raise TypeError("a Spreader runs on one device: call it on arrays that are not sharded")
        kind, model, (data,) = self.beside(data)

        def transform(data: Array, adjoint: bool, real: bool) -> Array:
            if model.point_maps is None:
                return model._transform(kind, data, adjoint, real)
            return model._over_terms(kind, data, adjoint)

        def there_and_back(modes: Array, _: bool, real: bool) -> Array:
            values = transform(kind.in_precision(modes, model.settings.double, real), True, False)
            return transform(values if model.weights is None else model.weights * values, False, real)

        if self.normal:
            return model.around(kind, there_and_back, None, model.maps, data, False, real)
        return model.around(kind, transform, model.weights, model.maps, data, adjoint, real)

    def around(
        self,
        kind: Kind,
        inner: Callable[[Array, bool, bool], Array],
        weights: Array | None,
        maps: Array | None,
        data: Array,
        adjoint: bool,
        real: bool = False,
    ) -> Array:
        """Applies `inner`, with the framework multiplying by these weights and maps."""
        kind.require_precision(self.settings.double)
        data = kind.in_precision(data, self.settings.double)
        axis = -len(self.shape) - 1 - len(self.inner_axes)
        several = maps is not None and maps.ndim > len(self.shape)
        if several and self.inner_axes:
            maps = _with_axis(maps, axis + 1)
        if maps is not None and (adjoint or self.normal):
            data = maps * (_with_axis(data, axis) if several else data)
        if weights is not None and not adjoint:
            data = weights.conj() * data
        after = weights if adjoint else maps
        data = inner(data, adjoint, real and (after is None or not kind.is_complex(after)))
        if weights is not None and adjoint:
            data = weights * data
        if maps is not None and (self.normal or not adjoint):
            data = (maps.conj() * data).sum(axis) if several else maps.conj() * data
        return kind.cast(data.real if real else data, kind.number_type(self.settings.double, real))

    def constant_part(self) -> Model | None:
        """As much of it as a native plan can hold."""
        variable = {name for name, array in self.arrays().items() if kind_of(array).is_variable(array)}
        if variable - {"weights", "maps"} or (self.normal and "weights" in variable):
            return None
        if len(self.map_axes) > 1:
            variable.add("maps")
        return replace(self, **dict.fromkeys(variable)) if variable else self  # type: ignore[arg-type]

    def _over_terms(self, kind: Kind, data: Array, adjoint: bool) -> Array:
        of_points: Array = self.point_maps
        of_modes, axis, dtype = self.mode_maps, -1 - len(self.shape), kind.complex_type(self.settings.double)
        if adjoint:
            images = data if of_modes is None else of_modes * _with_axis(data, axis)
            return (of_points * self._transform(kind, kind.cast(images, dtype), True)).sum(-2)
        images = self._transform(kind, kind.cast(of_points.conj() * _with_axis(data, -2), dtype), False)
        return images if of_modes is None else (of_modes.conj() * images).sum(axis)

    def _stacked_type3(self, kind: Kind, transform: Transform, data: Array, lengths: tuple[int, ...]) -> Array:
        of_targets = _slices(self.target_lengths) if self.target_lengths else None
        all_targets: Array = self.targets
        results = []
        for index, part in enumerate(_slices(lengths)):
            targets = all_targets if of_targets is None else all_targets[of_targets[index]]
            if transform.adjoint:
                given = data[..., index, :] if of_targets is None else data[..., of_targets[index]]
            else:
                given = data[..., part]
            results.append(kind.transform(transform, given, self.points[part], targets))
        return kind.xp.concatenate(results, -1) if transform.adjoint or of_targets else kind.xp.stack(results, -2)

    def _transform(self, kind: Kind, data: Array, adjoint: bool, real: bool = False) -> Array:
        transform = Transform(self.settings, adjoint, real)
        if self.lengths is None:
            return kind.transform(transform, data, self.points, self.targets)
        if self.targets is not None:
            return self._stacked_type3(kind, transform, data, self.lengths)
        rank, sets = len(self.shape), len(self.lengths)
        if len(set(self.lengths)) == 1:
            points = self.points.reshape(sets, self.lengths[0], rank)
            if not adjoint:
                return kind.transform(transform, data.reshape(*data.shape[:-1], *points.shape[:2]), points, None)
            values = kind.transform(transform, data, points, None)
            return values.reshape(*values.shape[:-2], self.points.shape[0])
        parts = _slices(self.lengths)
        if not adjoint:
            modes = [kind.transform(transform, data[..., part], self.points[part], None) for part in parts]
            return kind.xp.stack(modes, -1 - rank)
        pairs = zip(kind.xp.moveaxis(data, -1 - rank, 0), parts, strict=True)
        return kind.xp.concatenate([kind.transform(transform, one, self.points[part], None) for one, part in pairs], -1)


def _slices(lengths: tuple[int, ...]) -> list[slice]:
    return [slice(end - length, end) for end, length in zip(itertools.accumulate(lengths), lengths, strict=True)]


def _with_axis(array: Array, axis: int) -> Array:
    """With a new axis of length 1, which is counted from the end."""
    return array[(..., None, *[slice(None)] * (-axis - 1))]
