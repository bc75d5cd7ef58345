"""Types 1 and 2 with maps on both the points and the modes, and the maps that correct for an uneven field."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from rustnufft import _native
from rustnufft._arrays import on_host, require
from rustnufft._eager import eager
from rustnufft._kinds import NUMPY, Array, own
from rustnufft._plans import Transforms
from rustnufft._settings import PlanOptions, names_double


class LowRankPlan(Transforms):
    """Type 2 as ``sum(point_maps[k] * type2(maps * mode_maps[k] * modes) for k)``, and its adjoint.

    `NormalOperator` and `inverse` take the same maps. `Plan` describes the other arguments.

    Args:
        point_maps: Shape (K, M), real or complex.
        mode_maps: Shape (K, *shape), as from `off_resonance`. Without them each term has modes of its own,
            of shape (..., K, *shape): the coefficients of a subspace whose basis is `point_maps`.
        maps: Coil maps, of shape (C, *shape). The values then have shape (..., C, M).
        **options: Any sets of `lengths` share the `mode_maps`, which must then be given.
    """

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
        half: bool = False,
        **options: Unpack[PlanOptions],
    ) -> None:
        require(point_maps=point_maps)
        given = {"points": points, "maps": maps, "point_maps": point_maps, "mode_maps": mode_maps}
        self._make("plan", given, shape, tol, sign, {**options, "half": half})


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
