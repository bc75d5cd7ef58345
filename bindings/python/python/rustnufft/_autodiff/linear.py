"""Runs a linear call at once, or through the rules that give a framework its derivatives."""

from rustnufft._coordinates import Geometry
from rustnufft._execute import delivered
from rustnufft._kinds import Array, Kind
from rustnufft._transform import Kept, Transform


def transform(kind: Kind, call: Transform, data: Array, geometry: Geometry, out: Array | None = None) -> Array:
    if not kind.needs_rules(data, *geometry, out):
        return call.run(kind, data, *geometry, out)
    return through_rules(kind, call, (data, call.settings.double, geometry[1] is None), geometry, out)


def through_rules(
    kind: Kind, call: Transform | Kept, operand: tuple[Array, bool, bool], geometry: Geometry, out: Array | None
) -> Array:
    """The operand is the data, whether it is made double, and whether it may stay real."""
    if out is not None:
        kind.require_mutable(out)
    kind.require_precision(operand[1])
    # A framework is imported only after the caller has imported it.
    if kind.name == "PyTorch":
        from rustnufft._autodiff.torch.linear import apply
    else:
        from rustnufft._autodiff.jax.linear import apply
    return delivered(kind, apply(call, kind.in_precision(*operand), *geometry), out)
