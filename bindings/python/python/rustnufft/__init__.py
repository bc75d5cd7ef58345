"""Non-uniform FFTs for NumPy, CuPy, PyTorch and JAX, on NVIDIA GPUs and on the CPU.

With the default signs:

- type 1: ``modes[k] = sum(values[j] * exp(+1j * k @ points[j]) for j)``
- type 2: ``values[j] = sum(modes[k] * exp(-1j * k @ points[j]) for k)``
- type 3: ``result[k] = sum(values[j] * exp(+1j * targets[k] @ points[j]) for j)``

Points have shape (M, d), in radians; any finite value will do. Leading axes of the data are the
batch. Arrays are used where they are, on the framework's current stream, and a result is of their
kind. The relative l2 error is at most ``tol``.
"""

from rustnufft import _native
from rustnufft._chunked import Accumulator, Evaluator
from rustnufft._functions import type1, type2, type3
from rustnufft._info import CacheInfo, PlanInfo, Report, cache_info
from rustnufft._least_squares import SolveOptions
from rustnufft._low_rank import LowRankPlan, off_resonance
from rustnufft._native import GpuError, clear_cache, gpu_count, set_cache_limit
from rustnufft._periodogram import lomb_scargle
from rustnufft._plans import Plan, Type3Plan
from rustnufft._settings import Options, PlanOptions
from rustnufft._solve import ModelOptions, NormalOperator, density_weights, inverse
from rustnufft._spreader import Spreader
from rustnufft._wide_field import WideField

__version__ = _native.VERSION

# Pickles name a class by this module, wherever it is defined.
for _class in (Accumulator, Evaluator, LowRankPlan, NormalOperator, Plan, Spreader, Type3Plan, WideField):
    _class.__module__ = __name__

__all__ = [
    "Accumulator",
    "CacheInfo",
    "Evaluator",
    "GpuError",
    "LowRankPlan",
    "ModelOptions",
    "NormalOperator",
    "Options",
    "Plan",
    "PlanInfo",
    "PlanOptions",
    "Report",
    "SolveOptions",
    "Spreader",
    "Type3Plan",
    "WideField",
    "cache_info",
    "clear_cache",
    "density_weights",
    "gpu_count",
    "inverse",
    "lomb_scargle",
    "off_resonance",
    "set_cache_limit",
    "type1",
    "type2",
    "type3",
]
