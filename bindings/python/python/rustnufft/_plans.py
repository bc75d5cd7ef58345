"""Plans that the caller keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

from rustnufft import _native
from rustnufft._arrays import as_coordinates, as_targets, batch_of
from rustnufft._eager import eager
from rustnufft._kinds import Array, gather
from rustnufft._operator import Operator, as_lengths, maps_axis, multipliers, own, stacked_shape
from rustnufft._settings import Options, Order, Shape, as_shape, settle


@dataclass(frozen=True)
class PlanInfo:
    """What a plan chose, and what it keeps in memory. The choices may differ between releases."""

    device: str
    modes: Shape
    points: int
    targets: int
    sets: int
    grid: Shape
    upsampling: float
    width: int
    method: str
    expected_error: float
    vectors_in_flight: int
    bytes: int
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return self.summary


class _Described(Operator):
    @property
    def info(self) -> PlanInfo:
        """The plan's choices, expected error and bytes."""
        fields = self._handle.info()
        fields.update(modes=tuple(fields["modes"]), grid=tuple(fields["grid"]))
        return PlanInfo(**fields)

    def __repr__(self) -> str:
        return f"<rustnufft.{type(self).__name__}: {self.info}>"


class Plan(_Described):
    """Types 1 and 2 between one set of points and one shape of modes.

    A plan keeps its own copy of the points. On a GPU its transforms are queued on the framework's
    current stream, and do not wait. PyTorch can take derivatives through it, in the data alone.

    Args:
        points: Shape (M, d) or (M,). The plan is on their device.
        shape: The number of modes along each axis.
        tol: The bound on the relative l2 error.
        sign: Of type 1's exponent. Type 2 has the other, and is the adjoint.
        order: "centered" or "fft".
        dtype: complex64 or complex128, which data is converted to. The default is the precision of the
            points, and then data of a higher precision is an error.
        max_batch: How many vectors are transformed at once. A larger batch runs in chunks.
        lengths: Splits the points into consecutive sets of these lengths, each with modes of its own.
            The modes then have shape (..., sets, *shape).
        **options: See `rustnufft.Options`.
    """

    @eager
    def __init__(
        self,
        points: Array,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        sign: int = 1,
        order: Order = "centered",
        dtype: Any = None,
        max_batch: int = 1,
        lengths: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> None:
        kind, points = own(points)
        points = as_coordinates(kind, "points", points)
        self._shape, self._count, self._lengths = as_shape(shape, points.shape[1]), points.shape[0], as_lengths(lengths)
        self._maps: Shape = ()
        double = self._choose_precision(dtype, kind, points)
        self._settings = settle(self._shape, double, kind.gpu(points), tol, sign, order, options, max_batch)
        geometry = (kind.constant("points", points, points.dtype), None, self._lengths)
        self._handle = kind.with_room(lambda: _native.Handle.transform(self._settings, kind.stream(points), geometry))
        self._note_change()

    def type1(self, values: Array) -> Array:
        """From values of shape (..., M) to modes of shape (..., *shape)."""
        return self._apply(values, False)

    def type2(self, modes: Array) -> Array:
        """From modes of shape (..., *shape) to values of shape (..., M)."""
        return self._apply(modes, True)

    @eager
    def set_points(self, points: Array, *, lengths: Sequence[int] | None = None) -> None:
        """Replace the points, and drop their weights. After an error the old points stay."""
        kind, points = own(points)
        points, lengths = as_coordinates(kind, "points", points), as_lengths(lengths)
        self._handle.set_points(kind.stream(points), (kind.constant("points", points, points.dtype), None, lengths))
        self._count, self._lengths = points.shape[0], lengths
        self._note_change()

    @eager
    def set_point_weights(self, weights: Array | None) -> None:
        """Set real or complex multipliers of shape (M,), for type 2's output. Type 1 stays its adjoint."""
        if weights is not None and batch_of("point weights", own(weights)[1], (self._count,)):
            raise ValueError(f"point weights need shape {(self._count,)}, with no batch")
        self._set_weights(False, weights)
        self._note_change()

    @eager
    def set_mode_weights(self, weights: Array | None) -> None:
        """Set real or complex multipliers for type 2's input. Type 1 stays its adjoint.

        They have the modes' shape, or are K maps of shape (K, *shape). The values then have shape
        (..., K, M): type 2 makes a vector for each map, and type 1 sums over them.
        """
        maps = () if weights is None else maps_axis("mode weights", own(weights)[1], self._shape)
        self._set_weights(True, weights)
        self._maps = maps
        self._note_change()

    @eager
    def point_gradient(self, modes: Array, values: Array) -> Array:
        """The gradient of ``vdot(values, type2(modes)).real`` in the points, of shape (M, d).

        For a loss of type 2's output, pass its input and the loss's gradient ``dL/dRe + 1j * dL/dIm``.
        For type 1, pass that gradient and the input.
        """
        kind, (modes, values) = gather(modes, values)
        if batch_of("values", values, self._sides[0][1]) != batch_of("modes", modes, self._sides[1][1]):
            raise ValueError(f"modes of shape {tuple(modes.shape)} and values of {tuple(values.shape)} differ in batch")
        double = self._settings.double
        inputs = [
            kind.constant("the data", self._converted(kind, array), kind.complex[double]) for array in (modes, values)
        ]
        gradient = kind.empty((self._count, len(self._shape)), kind.real[double], values)
        self._handle.point_gradient(kind.stream(values), inputs[0], inputs[1], kind.capsule(gradient))
        return gradient

    def _set_weights(self, of_modes: bool, weights: Array | None) -> None:
        if weights is None:
            return self._handle.set_weights(None, of_modes, None)
        kind, weights = own(weights)
        capsule = multipliers(kind, "weights", weights, self._settings.double)
        self._handle.set_weights(kind.stream(weights), of_modes, capsule)

    def _note_change(self) -> None:
        self._sides = ("values", (*self._maps, self._count)), ("modes", stacked_shape(self._shape, self._lengths))
        self._changes += 1


class Type3Plan(_Described):
    """Type 3 and its adjoint between one set of points and one of targets.

    The targets have shape (K, d) or (K,). `Plan` describes the rest.
    """

    @eager
    def __init__(
        self,
        points: Array,
        targets: Array,
        tol: float = 1e-6,
        *,
        sign: int = 1,
        dtype: Any = None,
        max_batch: int = 1,
        **options: Unpack[Options],
    ) -> None:
        kind, (points, targets) = gather(coordinates=[points, targets])
        double = self._choose_precision(dtype, kind, points)
        self._settings = settle(None, double, kind.gpu(points), tol, sign, "centered", options, max_batch)
        stream, geometry = self._geometry(points, targets)
        self._handle = kind.with_room(lambda: _native.Handle.transform(self._settings, stream, geometry))
        self._note_change(points, targets)

    def forward(self, values: Array) -> Array:
        """From values of shape (..., M) to shape (..., K)."""
        return self._apply(values, False)

    def adjoint(self, values: Array) -> Array:
        """From values of shape (..., K) to shape (..., M), with the other sign."""
        return self._apply(values, True)

    @eager
    def set_points(self, points: Array, targets: Array) -> None:
        """Replace the points and the targets. After an error the old ones stay."""
        self._handle.set_points(*self._geometry(points, targets))
        self._note_change(points, targets)

    @staticmethod
    def _geometry(points: Array, targets: Array) -> tuple[Any, Any]:
        kind, (points, targets) = gather(coordinates=[points, targets])
        points = as_coordinates(kind, "points", points)
        targets = as_targets(kind, targets, points)
        capsules = kind.constant("points", points, points.dtype), kind.constant("targets", targets, targets.dtype)
        return kind.stream(points), (*capsules, None)

    def _note_change(self, points: Array, targets: Array) -> None:
        self._sides = ("values", (len(points),)), ("values", (len(targets),))
        self._changes += 1
