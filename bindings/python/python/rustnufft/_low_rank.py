"""Types 1 and 2 with maps on both the points and the modes, and the maps that correct for an uneven field."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from rustnufft import _native
from rustnufft._arrays import on_host, require
from rustnufft._axes import axes_of
from rustnufft._coordinates import as_points, fitting
from rustnufft._eager import eager
from rustnufft._info import Described
from rustnufft._kinds import NUMPY, Array, gather, own
from rustnufft._model import Model
from rustnufft._operator import as_maps, home
from rustnufft._settings import Options, Order, Shape, as_lengths, names_double, settle
from rustnufft._terms import with_terms


class LowRankPlan(Described):
    """Type 2 as ``sum(point_maps[k] * type2(maps * mode_maps[k] * modes) for k)``, and its adjoint.

    `NormalOperator` and `inverse` take the same maps. `Plan` describes the other arguments.

    Args:
        point_maps: Shape (K, M), real or complex.
        mode_maps: Shape (K, *shape), as from `off_resonance`. Without them each term has modes of its own,
            of shape (..., K, *shape): the coefficients of a subspace whose basis is `point_maps`.
        maps: Coil maps, of shape (C, *shape). The values then have shape (..., C, M).
        lengths: As for a `Plan`. The sets share the `mode_maps`, which must be given.
    """

    # Pickles name the class by this module, wherever it is defined.
    __module__ = "rustnufft"

    @eager
    def __init__(
        self,
        points: Array,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        point_maps: Array,
        mode_maps: Array | None = None,
        maps: Array | None = None,
        sign: int = 1,
        order: Order = "centered",
        dtype: Any = None,
        max_batch: int | None = None,
        lengths: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> None:
        require(points=points, point_maps=point_maps)
        given = {"points": points, "maps": maps, "point_maps": point_maps, "mode_maps": mode_maps}
        kind, (point_maps, mode_maps, maps, points) = gather(
            point_maps, mode_maps, maps, coordinates=[points], fits=fitting(shape)
        )
        double = self._choose_precision(dtype, kind, points)
        flat, shape = as_points(kind, points, shape, tol)
        settings = settle(shape, double, home(kind, points, options), tol, sign, order, options, max_batch)
        coils = None if maps is None else as_maps(kind, "maps", maps, settings)
        model = Model(
            settings, flat, lengths=as_lengths(lengths, flat.shape[0]), maps=coils, point_axes=axes_of(points)
        )
        model = with_terms(model, point_maps, mode_maps)
        self._become(model, None, **given)

    @property
    def shape(self) -> Shape:
        """The number of modes along each axis."""
        return self._model.shape

    def type1(self, values: Array, *, out: Array | None = None) -> Array:
        """From values to modes, summed over the coils."""
        return self._apply("values", values, False, out)

    def type2(self, modes: Array, *, out: Array | None = None) -> Array:
        """From modes to values, summed over the terms."""
        return self._apply("modes", modes, True, out)


@eager
def off_resonance(field_map: Array, times: Array, tol: float = 1e-6, *, dtype: Any = None) -> tuple[Array, Array]:
    """The `point_maps` and `mode_maps` that give type 2 the factor ``exp(-2j * pi * field_map[k] * times[j])``.

    It picks as many terms as the tolerance needs, and a `LowRankPlan` with the same tolerance meets it. Their
    number follows from the field's range times the times', so zero the field where there is no signal.

    Args:
        field_map: In hertz, of the modes' shape. A complex one, ``hertz - 1j * r2_star / (2 * pi)``, also decays.
        times: In seconds, one for each point.
        tol: Down to 1e-6 in single precision and 1e-12 in double.
        dtype: Of the maps. The default is the field map's precision.

    Returns:
        Arrays of shape (K, *times.shape) and (K, *field_map.shape), of the arguments' kind and on their device.
    """
    require(field_map=field_map, times=times)
    given = own(field_map), own(times)
    double = given[0][0].is_double(given[0][1]) if dtype is None else names_double(dtype)
    field_map, times = on_host("field_map", field_map, np.complex128), on_host("times", times, np.float64)
    maps: list[Array] = []

    def room(terms: int) -> tuple[object, object]:
        maps.extend(np.empty((terms, *array.shape), NUMPY.complex_type(double)) for array in (times, field_map))
        return NUMPY.output_capsule(maps[0]), NUMPY.output_capsule(maps[1])

    _native.off_resonance(NUMPY.capsule(field_map), NUMPY.capsule(times), tol, double, room)
    kind, like = given[1] if given[0][0] is NUMPY else given[0]
    return kind.adopt(maps[0], like), kind.adopt(maps[1], like)
