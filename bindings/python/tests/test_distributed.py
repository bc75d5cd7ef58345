"""The example's solution and gradients on local ranks equal those of one process."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import exact
import rustnufft

torch = pytest.importorskip("torch")

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/distributed.py"))
X, C, SHAPE, TOL, ITERATIONS = exact.points(301, 2), exact.data(301), (6, 7), 1e-12, 12


def with_gradients(solve, share, device):
    x, c = (torch.tensor(array[share], device=device, requires_grad=True) for array in (X, C))
    image = solve(x, c)
    return [image.detach(), *torch.autograd.grad(image.real.pow(3).sum(), (x, c))]


def alone(x, c):
    def normal(image):
        return rustnufft.type1(x, rustnufft.type2(x, image, TOL), SHAPE, TOL)

    return EXAMPLE["conjugate_gradients"](normal, rustnufft.type1(x, c, SHAPE, TOL), ITERATIONS)


def run_rank(rank, ranks, backend, device, store):
    rank, ranks = int(rank), int(ranks)
    device = f"cuda:{rank % torch.cuda.device_count()}" if device == "cuda" else device
    torch.distributed.init_process_group(backend, f"file://{store}", rank=rank, world_size=ranks)
    share = slice(rank, None, ranks)
    found = with_gradients(lambda x, c: EXAMPLE["reconstruct"](x, c, SHAPE, TOL, ITERATIONS), share, device)
    image, *gradients = with_gradients(alone, slice(None), device)
    for pair in zip(found, [image, *(gradient[share] for gradient in gradients)], strict=True):
        exact.assert_within(*pair, 1e-8)
    exact.assert_within(found[0], rustnufft.inverse(X, C, SHAPE, TOL)[0], 1e-3)
    torch.distributed.destroy_process_group()


def launch(ranks, backend, device, folder):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    commands = [
        [sys.executable, __file__, str(rank), str(ranks), backend, device, folder / "store"] for rank in range(ranks)
    ]
    processes = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        return [process.wait(240) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_two_ranks_over_gloo(device, tmp_path):
    assert launch(2, "gloo", device, tmp_path) == [0, 0]


def test_a_rank_for_each_of_up_to_two_gpus_over_nccl(cuda, tmp_path):
    assert not any(launch(min(2, torch.cuda.device_count()), "nccl", cuda, tmp_path))


if __name__ == "__main__":
    run_rank(*sys.argv[1:])
