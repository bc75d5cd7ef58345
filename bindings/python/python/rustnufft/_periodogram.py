"""Lomb-Scargle periodograms."""

from typing import Any, Literal

import numpy as np

from rustnufft import _native
from rustnufft._arrays import on_host
from rustnufft._eager import eager
from rustnufft._kinds import NUMPY, Array
from rustnufft._settings import as_count, settle


@eager
def lomb_scargle(
    times: Array,
    values: Array,
    errors: Array = 1.0,
    tol: float = 1e-6,
    *,
    peaks: int | None = None,
    normalization: Literal["standard", "model", "log", "psd"] = "standard",
    minimum_frequency: Array | None = None,
    maximum_frequency: Array | None = None,
    samples_per_peak: Array = 5.0,
    nyquist_factor: Array = 5.0,
    grid: tuple[Array, Array, Array] | None = None,
    device: object = "cpu",
    threads: int | None = None,
    deterministic: bool = False,
) -> tuple[Any, Any]:
    """The frequencies and the power of astropy's ``LombScargle(times, values, errors).autopower()``, in NumPy.

    The values may be a sequence of curves of any lengths. Then the times, the errors and each setting of the
    frequencies may be a sequence too, with an item for each curve, and the results are lists.

    Args:
        tol: The bound on the relative l2 error of each curve's power.
        peaks: Gives only so many of the highest peaks, from the highest down, which takes far less memory.
            The results are then arrays, with a row for each of many curves, and NaN for a peak that is lacking.
        grid: The first frequency, the step and the count, in place of the four settings before it.
    """
    is_many = _rank(values) > 1 or len(values) == 0
    count = len(values) if is_many else 1

    def each(name: str, given: Any, rank: int = 0) -> list[Any]:
        if not is_many or _rank(given) <= rank:
            return [given] * count
        if len(given) != count:
            raise ValueError(f"{name} is given for {len(given)} curves, but there are {count}")
        return list(given)

    def rows(name: str, given: Any) -> list[Any]:
        arrays = [on_host(name, row, np.float64) for row in each(name, given, 1)]
        if wrong := [array.shape for array in arrays if array.ndim != 1 and (array.ndim or name != "errors")]:
            raise ValueError(f"the {name} of a curve have shape {wrong[0]}, but need one axis")
        return arrays

    t, y = rows("times", times), rows("values", values)
    dy = [row if row.ndim else np.full(len(own), row) for row, own in zip(rows("errors", errors), y, strict=True)]
    grids = [None] * count if grid is None else zip(*(each("grid", part) for part in grid), strict=True)
    lengths = zip(*(map(len, arrays) for arrays in (t, y, dy)), strict=True)
    automatic = minimum_frequency, maximum_frequency, samples_per_peak, nyquist_factor
    curves = list(zip(lengths, grids, *(each("a setting", setting) for setting in automatic), strict=True))
    joined = [NUMPY.capsule(np.concatenate([np.empty(0), *arrays])) for arrays in (t, y, dy)]
    options: Any = {"device": device, "threads": threads, "deterministic": deterministic}
    settings = settle(None, True, None, tol, 1, "centered", options).native()
    peaks = None if peaks is None else as_count("number of peaks", peaks)
    found = _native.lomb_scargle(settings, joined[0], joined[1], joined[2], curves, normalization, peaks)
    if peaks is None:
        power: Any = [np.frombuffer(numbers) for _, _, numbers in found]
        frequency: Any = [first + step * np.arange(len(numbers) // 8) for first, step, numbers in found]
    else:
        frequency, power = table = np.full((2, count, peaks), np.nan)
        for curve, own in enumerate(found):
            table[:, curve, : len(own)] = np.reshape(own, (-1, 2)).T
    return (frequency, power) if is_many else (frequency[0], power[0])


def _rank(given: Any) -> int:
    """The axes of an array, or of a sequence whose items may differ in length."""
    if isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object):
        return 1 + _rank(next(iter(given), 0))
    return int(np.ndim(given))
