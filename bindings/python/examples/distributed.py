"""Solves one inverse problem whose samples are sharded over `torch.distributed` ranks.

    torchrun --standalone --nproc-per-node 2 distributed.py

With a GPU for each rank it uses NCCL, and otherwise gloo on the CPU. Each rank gets the whole image,
and the gradient of its own points.
"""

import os

import torch
import torch.distributed as dist

from rustnufft.distributed import ShardedPlan

on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
dist.init_process_group("nccl" if on_gpus else "gloo", device_id=device if on_gpus else None)

axis = torch.linspace(-1, 1, 64, device=device)
disc = (axis[:, None] ** 2 + axis**2 < 0.5).to(torch.complex64)
torch.manual_seed(dist.get_rank())
points = (2 * torch.rand(40_000 // dist.get_world_size(), 2, device=device) - 1) * torch.pi

plan = ShardedPlan(points.requires_grad_(), disc.shape, tol=1e-5)
image, report = plan.inverse(plan.type2(disc).detach())
error = (image - disc).norm() / disc.norm()
error.backward()
print(f"rank {dist.get_rank()} on {device}: {report}, error {error:.1e}, gradient of norm {points.grad.norm():.1e}")
dist.destroy_process_group()
