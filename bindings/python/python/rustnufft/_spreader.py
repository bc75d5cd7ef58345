"""Spreading and interpolation with no FFT."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from rustnufft._arrays import require
from rustnufft._eager import eager
from rustnufft._execute import delivered
from rustnufft._kinds import Array, is_axes, kind_of, own
from rustnufft._plans import Movable
from rustnufft._settings import PlanOptions


class Spreader(Movable):
    """Spreads values onto a periodic grid of your own, and interpolates from it.

    Each is the other's adjoint, and neither corrects for the kernel. They are differentiable in the data
    and the weights, but not in the points. `Plan` describes the other arguments.

    Args:
        shape: The number of cells along each axis.
        tol: Picks the kernel with which a whole type 1 or 2 would meet this tolerance.
        centered: Puts cell ``l`` of ``n`` at ``-pi + 2 * pi * l / n``, and not at ``2 * pi * l / n``.
        **options: The kernel serves frequencies up to ``pi / upsampling`` radians per cell, by default ``pi / 2``.
    """

    @eager
    def __init__(
        self,
        points: Array,
        shape: int | Sequence[int],
        tol: float = 1e-6,
        *,
        centered: bool = False,
        **options: Unpack[PlanOptions],
    ) -> None:
        if "order" in options or options.get("memory_limit") is not None:
            raise TypeError("a Spreader has no order and no memory limit: the grid is the caller's")
        for part in points if is_axes(points) else [points]:
            kind_of(part).require_constant("points", part)
        self._make(
            "spreader", {"points": points}, shape, tol, 1, {**options, "order": "centered" if centered else "fft"}
        )

    @property
    def width(self) -> int:
        """The cells that a point touches along each axis."""
        return self._handle().kernel(False, [])[0]

    def spread(self, values: Array, *, real: bool = False, out: Array | None = None) -> Array:
        """From values of shape (..., M) to grids of shape (..., *shape). With `real`, only their real parts are found."""
        return self._real_part("values", values, False, out) if real else self._apply("values", values, False, out)

    def interpolate(self, grid: Array, *, real: bool = False, out: Array | None = None) -> Array:
        """From grids of shape (..., *shape) to values of shape (..., M). With `real`, only their real parts are found."""
        return self._real_part("cells", grid, True, out) if real else self._apply("cells", grid, True, out)

    def kernel(self, cells: Any) -> np.ndarray[Any, Any]:
        """The weight along one axis of a cell at each distance from a point."""
        return self._tabulate(False, cells)

    def kernel_transform(self, radians_per_cell: Any) -> np.ndarray[Any, Any]:
        """The kernel's Fourier transform. Type 1 is the grid's DFT over this at ``2 * pi * k / n`` on each axis."""
        return self._tabulate(True, radians_per_cell)

    def _real_part(self, name: str, data: Array, to_points: bool, out: Array | None) -> Array:
        require(**{name: data})
        data, weights = own(data)[1], self._state.model.point_weights
        if weights is None or not kind_of(weights).is_complex(weights):
            return self._apply(name, data.real, to_points, out, True)
        result = self._apply(name, data, to_points, None)
        return delivered(kind_of(result), kind_of(result).copy(result.real), out)

    def _tabulate(self, transformed: bool, arguments: Any) -> np.ndarray[Any, Any]:
        arguments = np.asarray(arguments, float)
        return np.reshape(self._handle().kernel(transformed, arguments.ravel().tolist())[1], arguments.shape)
