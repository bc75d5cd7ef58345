"""No conversion of an argument changes the result by more than the tolerance without a word."""

import subprocess
import sys

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

X, C, F, SHAPE = exact.points(200, 2), exact.data(200), exact.data(8, 9), (8, 9)
OFFSETS = 1000 * np.arange(200) + np.random.default_rng(0).integers(0, 100, 200)
TIMES, FREQUENCIES = 1700000000123456789 + OFFSETS, np.linspace(0, 0.01, 50)
HAS_LONG_DOUBLE = pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="needs a long double")

WITH_COORDINATES = {
    "type1": lambda x: rustnufft.type1(x, C, 8),
    "type2": lambda x: rustnufft.type2(x, F[0]),
    "type3-points": lambda x: rustnufft.type3(x, C, FREQUENCIES, 1e-9),
    "type3-targets": lambda x: rustnufft.type3(FREQUENCIES, C[:50], x, 1e-9),
    "Plan": lambda x: rustnufft.Plan(x, 8),
    "Plan.set_points": lambda x: rustnufft.Plan(X[:, 0], 8).set_points(x),
    "Type3Plan": lambda x: rustnufft.Type3Plan(x, FREQUENCIES),
    "Type3Plan.set_points": lambda x: rustnufft.Type3Plan([0.0], [0.0]).set_points(FREQUENCIES, x),
    "NormalOperator": lambda x: rustnufft.NormalOperator(x, 8),
    "density_weights": lambda x: rustnufft.density_weights(x, 8),
    "inverse": lambda x: rustnufft.inverse(x, C, 8),
}


@pytest.mark.parametrize("name", WITH_COORDINATES)
def test_integers_that_doubles_cannot_hold_are_refused(name):
    with pytest.raises(ValueError, match="subtract an epoch"):
        WITH_COORDINATES[name](TIMES)


@pytest.mark.parametrize("times", [TIMES, -TIMES, TIMES.astype(np.uint64) * np.uint64(9), np.full(200, 2**63 - 1)])
def test_so_are_those_of_each_framework(place, times):
    with pytest.raises(ValueError, match="subtract an epoch"):
        rustnufft.type3(place.put(times), place.put(C), FREQUENCIES, 1e-9, **place.options)


@HAS_LONG_DOUBLE
@pytest.mark.parametrize(
    "times", [TIMES.astype(np.longdouble), [*TIMES[1:].tolist(), 0.5]], ids=["long-double", "list"]
)
def test_so_are_other_numbers_with_too_many_digits(times):
    with pytest.raises(ValueError, match="subtract an epoch"):
        rustnufft.type3(times, C, FREQUENCIES, 1e-9)


def test_coordinates_are_taken_where_rounding_costs_nothing(place):
    whole_seconds = 10**9 * (1_700_000_000 + np.arange(200))
    found, expected = (
        rustnufft.type1(place.put(x), place.put(C), 8, **place.options) for x in (whole_seconds, 1.0 * whole_seconds)
    )
    assert_within(found, expected, 1e-12)
    found = rustnufft.type3(place.put(TIMES), place.put(C), 1e-15 * FREQUENCIES, **place.options)
    assert_within(found, exact.type3(TIMES[:, None], C, 1e-15 * FREQUENCIES[:, None]), 1e-6)


@HAS_LONG_DOUBLE
def test_long_doubles_are_taken_within_the_range_of_doubles():
    x = X.astype(np.longdouble) / 3
    assert_within(rustnufft.type1(x, C.astype(np.clongdouble), SHAPE), exact.type1(x, C, SHAPE), 1e-6)
    with pytest.raises(ValueError, match="outside the range"):
        rustnufft.type1(X, np.longdouble("1e-400") * C.real.astype(np.longdouble), SHAPE)


@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_weights_and_maps_outside_single_precision_are_refused(place, scale):
    x, c = place.put(X.astype(np.float32)), place.put(C.astype(np.complex64))
    weights, maps, options = place.put(scale * abs(C)), place.put(scale * F), place.options
    plan = rustnufft.Plan(x, SHAPE, **options)
    for call in (
        lambda: plan.set_point_weights(weights),
        lambda: plan.set_mode_weights(maps),
        lambda: rustnufft.NormalOperator(x, SHAPE, weights=weights, **options),
        lambda: rustnufft.inverse(x, c, SHAPE, maps=maps, **options),
        lambda: rustnufft.inverse(x, c, SHAPE, prior=maps, **options),
    ):
        with pytest.raises(ValueError, match="outside the range of"):
            call()
    tails = np.exp(-np.arange(200.0))
    plan.set_point_weights(place.put(tails))
    assert_within(plan.type1(c), exact.type1(X.astype(np.float32), tails * C, SHAPE), 1e-6)


class Degree:
    def __str__(self):
        return "deg"


class Quantity(np.ndarray):
    """As Astropy's."""

    unit = Degree()


class Wrapped:
    """As Pint's."""

    units = Degree()

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


@pytest.mark.parametrize(
    "dress, message",
    [
        (lambda array: array.view(Quantity), "has the unit deg"),
        (Wrapped, "has the unit deg"),
        (lambda array: [Wrapped(row) for row in array], "has the unit deg"),
        (lambda array: np.ma.masked_greater(array, 0), "masked"),
        (lambda array: list(np.ma.masked_greater(array, 0)), "masked"),
    ],
)
def test_units_and_masks_are_not_dropped(place, dress, message):
    for arguments in ((dress(X), place.put(C)), (place.put(X), dress(C.real))):
        with pytest.raises(TypeError, match=message):
            rustnufft.type1(*arguments, SHAPE, **place.options)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OnlyCudaInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def test_a_host_array_that_offers_only_dlpack():
    assert_within(rustnufft.type1(OnlyDLPack(X), OnlyDLPack(C), SHAPE), exact.type1(X, C, SHAPE), 1e-6)


@pytest.mark.parametrize("dress", [OnlyDLPack, OnlyCudaInterface])
def test_a_gpu_array_of_no_framework_gives_one_of_cupy(cuda, dress):
    cupy = pytest.importorskip("cupy")
    x, c = dress(cupy.asarray(X)), dress(cupy.asarray(C))
    for found in (rustnufft.type1(x, c, SHAPE), rustnufft.Plan(x, SHAPE).type1(c)):
        assert isinstance(found, cupy.ndarray)
        assert_within(found, exact.type1(X, C, SHAPE), 1e-6)


@pytest.mark.parametrize("tol", [float(np.finfo(np.float32).eps), 6e-8])
def test_the_tolerances_that_programs_take_from_single_precision(place, tol):
    x, c, f = X.astype(np.float32), C.astype(np.complex64), F.astype(np.complex64)
    put, options = place.put, place.options
    plan = rustnufft.Plan(put(x), SHAPE, tol, **options)
    plan.set_mode_weights(put(f))
    for found, expected in [
        (rustnufft.type1(put(x), put(c), SHAPE, tol, **options), exact.type1(x, c, SHAPE)),
        (rustnufft.type2(put(x), put(f), tol, **options), exact.type2(x, f)),
        (rustnufft.type3(put(x), put(c), put(x), tol, **options), exact.type3(x, c, x)),
        (plan.type2(put(f)), exact.type2(x, f.astype(complex) * f)),
        (rustnufft.Type3Plan(put(x), put(x), tol, **options).forward(put(c)), exact.type3(x, c, x)),
        (rustnufft.NormalOperator(put(x), SHAPE, tol, **options)(put(f)), exact.type1(x, exact.type2(x, f), SHAPE)),
    ]:
        assert exact.to_numpy(found).dtype == np.complex64
        assert_within(found, expected, tol)
    assert exact.to_numpy(plan.point_gradient(put(f), put(c))).dtype == np.float32
    found, report = rustnufft.inverse(put(x), put(exact.type2(x, f).astype(np.complex64)), SHAPE, tol, **options)
    assert exact.to_numpy(found).dtype == np.complex64 and report.converged
    assert_within(found, f, 1e-5)


def test_the_least_tolerance_leaves_no_room_to_round_weights_and_maps(place):
    put, factor = place.put, 1 + 0.99 * 2.0**-24
    x, f = X.astype(np.float32), F.astype(np.complex64)
    plan = rustnufft.Plan(put(x), SHAPE, 6e-8, **place.options)
    plan.set_point_weights(put(np.full(200, factor)))
    for maps in (np.full(SHAPE, factor), np.full((1, 1, *SHAPE), factor)):
        plan.set_mode_weights(put(maps))
        values = plan.type2(put(f[None]))
        modes = plan.inverse(values)[0]
        assert exact.to_numpy(values).dtype == exact.to_numpy(modes).dtype == np.complex64
        assert_within(values.reshape(-1), factor**2 * exact.type2(x, f), 6e-8)
        assert_within(modes[0], f, 1e-5)


@pytest.mark.parametrize("shape", [np.array(10), np.array([10]), np.int32(10), [np.array(10)]])
def test_a_shape_may_be_of_numpy(shape):
    assert_within(rustnufft.type1(X[:, 0], C, shape), exact.type1(X[:, :1], C, (10,)), 1e-6)


@pytest.mark.parametrize(
    "name, attribute, old, needed",
    [
        ("jax", "Array", "0.8.1", "JAX 0.8.2"),
        ("torch", "Tensor", "2.7.1+cu126", "PyTorch 2.8"),
        ("cupy", "ndarray", "12.3.0", "CuPy 13.0"),
    ],
)
def test_an_old_framework_is_refused(name, attribute, old, needed):
    program = (
        "import sys, types, rustnufft\n"
        "class Array: pass\n"
        f"sys.modules['{name}'] = types.SimpleNamespace(__version__='{old}', {attribute}=Array)\n"
        "rustnufft.type2([0.0], Array())"
    )
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False).stderr
    assert f"ImportError: rustnufft needs {needed} or newer, but this is {old}" in errors
