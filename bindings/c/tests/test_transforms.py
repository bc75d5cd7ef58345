"""The PyPI packages on our libraries, against direct sums."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from direct import SHAPES, Transform, error

every_type = pytest.mark.parametrize("kind", [1, 2, 3])
every_dimension = pytest.mark.parametrize("dim", [1, 2, 3])


@every_type
@every_dimension
@pytest.mark.parametrize(
    ("dtype", "eps", "isign", "modeord"), [("complex64", 1e-5, 1, 0), ("complex128", 1e-11, -1, 1)]
)
def test_plan(backend, kind, dim, dtype, eps, isign, modeord):
    first, second = (Transform(kind, dim, dtype, 3, isign, modeord, points) for points in (300, 420))
    plan = first.plan(backend, eps)
    assert first.error_of(backend, plan) <= eps
    second.set_points(backend, plan)
    assert second.error_of(backend, plan) <= eps


@every_type
@every_dimension
@pytest.mark.filterwarnings("error")
def test_one_call_at_its_defaults(backend, kind, dim, capfd):
    case = Transform(kind, dim, "complex64", isign=-1 if kind == 2 else 1)
    arrays = map(backend.put, [*case.points, case.input, *case.targets.values()])
    found = getattr(backend.package, f"nufft{dim}d{kind}")(*arrays, *([SHAPES[dim]] if kind == 1 else []))
    assert error(backend.get(found), case.exact) <= 1e-6
    assert capfd.readouterr() == ("", "")


@every_dimension
def test_type3_on_a_grid(backend, dim):
    """Left to the planner, a problem this small is summed directly."""
    case = Transform(3, dim, isign=-1)
    assert case.error_of(backend, case.plan(backend, 1e-6, upsampfac=2.0)) <= 1e-6


@every_type
@pytest.mark.arrays("numpy")
def test_adjoint(backend, kind):
    case = Transform(kind, 2)
    data = case.noise(case.output_shape)
    found = case.plan(backend, 1e-9).execute_adjoint(data)
    assert error(found, data.reshape(case.batch, -1) @ case.matrix.conj().T) <= 1e-9


@every_type
@pytest.mark.parametrize(("dtype", "reachable"), [("complex64", 1e-6), ("complex128", 1e-13)])
def test_a_tolerance_out_of_reach_warns_and_gives_the_best(backend, kind, dtype, reachable, capfd, recwarn):
    case = Transform(kind, 1, dtype)
    options = {"allow_tol_too_small": 1} if backend.is_2_6 else {}
    assert case.error_of(backend, case.plan(backend, 1e-20, **options)) <= reachable
    assert "cannot be met" in capfd.readouterr().err
    assert len(recwarn) == (0 if backend.on_gpu or backend.is_2_6 else 1)


@every_type
@pytest.mark.parametrize(("dtype", "eps"), [("complex64", 1e-6), ("complex128", 1e-12)])
@pytest.mark.filterwarnings("error")
def test_the_upsampling_is_raised_before_the_tolerance(backend, kind, dtype, eps, capfd):
    first, second = (Transform(kind, 2, dtype, points=points) for points in (300, 420))
    plan = first.plan(backend, eps, upsampfac=1.25)
    assert first.error_of(backend, plan) <= eps
    second.set_points(backend, plan)
    assert second.error_of(backend, plan) <= eps
    assert not capfd.readouterr().err


@pytest.mark.arrays("numpy")
@every_dimension
@pytest.mark.parametrize(("dtype", "decades"), [("complex64", 6), ("complex128", 13)])
@pytest.mark.filterwarnings("error")
def test_type3_meets_every_tolerance_at_a_small_upsampling(backend, dim, dtype, decades):
    random, real = np.random.default_rng(dim), np.finfo(dtype).dtype
    sources, targets = random.uniform(-3, 3, (dim, 600)).astype(real), random.uniform(0, 11, (dim, 500)).astype(real)
    values = (random.standard_normal((600, 2)) @ [1, 1j]).astype(dtype)
    exact = np.exp(1j * (targets.astype(float).T @ sources.astype(float))) @ values
    transform = getattr(backend.package, f"nufft{dim}d3")
    for eps in (float(f"1e-{decade}") for decade in range(1, decades + 1)):
        assert error(transform(*sources, values, *targets, eps=eps, upsampfac=1.25), exact) <= eps


@pytest.mark.arrays("numpy")
def test_showwarn_silences_the_message_but_not_the_code(backend, capfd, monkeypatch):
    monkeypatch.setenv("RUSTNUFFT_FINUFFT_RELEASE", "2.5")
    with pytest.warns(Warning, match="too small"):
        Transform(1, 1).plan(backend, 1e-20, showwarn=0)
    assert not capfd.readouterr().err
    assert "cannot be met" in backend.last_error()


@pytest.mark.parametrize(("asked", "cells"), [(1.05, 1280), (1.25, 1280), (2.0, 2048), (7.0, 3072)])
def test_upsampling_is_honoured(backend, asked, cells, capfd):
    backend.package.Plan(1, (1024,), eps=1e-3, dtype="complex128", upsampfac=asked, debug=1).setpts(
        backend.put(np.zeros(1))
    )
    assert f"grid {cells} " in capfd.readouterr().out


@pytest.mark.parametrize(("limit", "at_once"), [(0, 5), (2, 2), (9, 5)])
def test_the_batch_limit_is_honoured(backend, limit, at_once, capfd):
    case = Transform(1, 2, batch=5)
    plan = case.plan(backend, 1e-6, debug=1, **{backend.option("maxbatchsize"): limit})
    assert f", {at_once} at once" in capfd.readouterr().out
    assert case.error_of(backend, plan) <= 1e-6


@pytest.mark.arrays("numpy")
@pytest.mark.parametrize(("nthreads", "used"), [(1, "1 thread)"), (3, "3 threads)"), (0, "5 threads)")])
def test_the_thread_count_is_honoured(backend, nthreads, used, capfd, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    Transform(1, 1).plan(backend, 1e-6, nthreads=nthreads, debug=1)
    assert used in capfd.readouterr().out


def test_tuning_options_are_ignored(backend):
    names = ["gpu_method", "gpu_sort", "gpu_binsizex", "gpu_obinsizez", "gpu_kerevalmeth", "gpu_np"]
    if not backend.on_gpu:
        names = ["fftw", "spread_sort", "spread_kerevalmeth", "spread_kerpad", "spread_max_sp_size"]
    case = Transform(1, 2)
    assert case.error_of(backend, case.plan(backend, 1e-9, **dict.fromkeys(names, 99))) <= 1e-9


@pytest.mark.parametrize("shape", [(64,), (33, 40)])
def test_spreading_alone(backend, shape):
    """Dividing out the transform of one point at the origin turns it into a type 1, if the grid starts at -π."""

    def apply(kind, points, data):
        options = {backend.option("spreadinterponly"): 1, "upsampfac": 2.0}
        plan = backend.package.Plan(kind, shape, eps=1e-8, dtype="complex128", **options)
        plan.setpts(*map(backend.put, points))
        return backend.get(plan.execute(backend.put(data)))

    case = Transform(1, len(shape), batch=1)
    grid = apply(1, case.points, case.input[0])
    origin = apply(1, np.zeros((len(shape), 1)), np.ones(1, complex))
    cells = np.reshape(
        np.meshgrid(*(np.arange(n) * 2 * np.pi / n - np.pi for n in shape), indexing="ij"), (len(shape), -1)
    )
    frequencies = case.random.integers(-8, 9, (30, len(shape)))
    waves = np.exp(1j * frequencies @ cells)
    exact = np.exp(1j * frequencies @ case.points) @ case.input[0]
    assert error((waves @ grid.ravel()) / (waves @ origin.ravel()), exact) <= 2e-8

    other = case.noise(shape)[0]
    assert np.vdot(other, grid) == pytest.approx(np.vdot(apply(2, case.points, other), case.input[0]), rel=1e-12)


@pytest.mark.arrays("numpy")
def test_threads_may_share_a_plan(backend):
    case = Transform(1, 3)
    plan = case.plan(backend, 1e-9)
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(lambda _: case.error_of(backend, plan), range(40))) <= 1e-9


@pytest.mark.arrays("driver")
def test_the_stream_is_honoured(backend):
    """Work on any other stream would be missing from a graph captured on this one."""
    cuda, (stream, graph, runnable) = backend.cuda, (ctypes.c_void_p() for _ in range(3))
    non_blocking, thread_local = 1, 1
    assert cuda.cuStreamCreate(ctypes.byref(stream), non_blocking) == 0
    case = Transform(1, 2)
    plan = case.plan(backend, 1e-9, gpu_stream=stream.value)
    data, out = backend.put(case.input), backend.put(np.zeros((case.batch, *case.output_shape), complex))
    assert cuda.cuCtxSynchronize() == 0
    assert cuda.cuStreamBeginCapture_v2(stream, thread_local) == 0
    plan.execute(data, out)
    assert cuda.cuStreamEndCapture(stream, ctypes.byref(graph)) == 0
    assert cuda.cuCtxSynchronize() == 0
    assert not backend.get(out).any()
    assert cuda.cuGraphInstantiateWithFlags(ctypes.byref(runnable), graph, ctypes.c_uint64(0)) == 0
    assert cuda.cuGraphLaunch(runnable, stream) == 0
    assert cuda.cuStreamSynchronize(stream) == 0
    assert error(backend.get(out), case.exact) <= 1e-9


@pytest.mark.arrays("driver")
@pytest.mark.skipif("RUSTNUFFT_EMULATED" not in os.environ, reason="needs the two GPUs of tools/emulate")
def test_the_device_is_honoured(backend):
    case = Transform(2, 1)
    with pytest.raises(RuntimeError):
        case.plan(backend, 1e-9, gpu_device_id=1)
    assert "is on cuda:0, but the plan is on cuda:1" in backend.last_error()
    backend.use_gpu(1)
    try:
        assert case.error_of(backend, case.plan(backend, 1e-9, gpu_device_id=1)) <= 1e-9
    finally:
        backend.use_gpu(0)
