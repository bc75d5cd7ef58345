"""A large batch of tensors on the last GPU, which is not the current one if there are two."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

import exact
import rustnufft.torch

on_gpu = sys.argv[1] == "cuda"
device = f"cuda:{torch.cuda.device_count() - 1}" if on_gpu else "cpu"
batch, shape = (15, 80) if on_gpu else (2, 3), (320, 320)
x, c = exact.points(12_000, 2, dtype=np.float32), exact.data(*batch, 12_000, dtype=np.complex64)
points, values = torch.tensor(x, device=device), torch.tensor(c, device=device, requires_grad=True)
sampled = np.random.default_rng(0).choice(320 * 320, 300, replace=False)
expected = exact.type3(x, c, exact.frequencies(shape)[sampled], sign=-1)

modes = rustnufft.torch.type1(points, values, shape, sign=-1)
assert modes.shape == (*batch, *shape) and modes.device == values.device
exact.assert_within(modes.flatten(2)[..., sampled], expected, 1e-6)
modes[..., 160, 160].real.sum().backward()
exact.assert_within(values.grad, np.ones(c.shape), 1e-6)

plan = rustnufft.Plan(points, shape, sign=-1, max_batch=80)
with ThreadPoolExecutor(1) as other_thread:
    modes = other_thread.submit(plan.type1, values.detach()).result()
exact.assert_within(modes.flatten(2)[..., sampled], expected, 1e-6)
del plan
if on_gpu:
    assert torch.cuda.current_device() == 0
    assert not any(map(torch._C._cuda_hasPrimaryContext, range(torch.cuda.device_count() - 1)))
