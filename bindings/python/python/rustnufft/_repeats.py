"""Remembers what the arguments of a transform's function came to: checking them outlasts a small transform."""

import marshal

from rustnufft._coordinates import Geometry
from rustnufft._eager import is_compiling
from rustnufft._kinds import Array, Kind, kind_of
from rustnufft._transform import Transform

_MOST_CALLS = 256
# The later versions write equal values differently, depending on what else refers to them.
_MARSHAL_VERSION = 2

_calls: dict[tuple[object, ...], Transform] = {}


def repeat(
    arguments: tuple[object, ...] | None, data: Array, geometry: Geometry, out: Array | None
) -> tuple[Array | None, bytes | None]:
    """Runs the call that such arrays and these other `arguments` came to before, and gives its result or `None`.

    It also gives the arguments as `remember` takes them, or `None` if they are not plain data, or are being traced.
    """
    if arguments is None or is_compiling() or (kind := kind_of(data)).needs_rules(data, *geometry, out):
        return None, None
    try:
        # Unlike the tuple's hash, its bytes tell 8 from 8.0, and exist for lists.
        plain = marshal.dumps(arguments, _MARSHAL_VERSION)  # type: ignore[arg-type]
    except ValueError:
        return None, None
    points, targets, mask = geometry
    if type(points) is not type(data):
        return None, plain
    try:
        if points.ndim == 1:
            points, targets = points[:, None], targets if targets is None or targets.ndim != 1 else targets[:, None]
        call = _calls.get(_signature(kind, plain, data, points, targets, mask))
    except (AttributeError, TypeError):
        return None, plain
    return None if call is None else call.run(kind, data, points, targets, mask, out), plain


def remember(kind: Kind, plain: bytes, data: Array, geometry: Geometry, call: Transform) -> None:
    """The arrays are those that the call takes, after any conversion."""
    if len(_calls) >= _MOST_CALLS:
        _calls.clear()
    _calls[_signature(kind, plain, data, *geometry)] = call


def _signature(kind: Kind, plain: bytes, *arrays: Array | None) -> tuple[object, ...]:
    return plain, *[None if one is None else (type(one), one.dtype, one.shape, kind.gpu(one)) for one in arrays]
