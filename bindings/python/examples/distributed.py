"""Solves one inverse problem whose samples are sharded over `torch.distributed` ranks.

    torchrun --standalone --nproc-per-node 2 distributed.py

Each rank keeps its share of the points and samples, and the whole image. Only images cross between
ranks. With a GPU for each rank it uses NCCL, and otherwise gloo on the CPU. The solution is
differentiable, and each rank gets the gradients of its own points and samples.
"""

import os

import torch
import torch.distributed as dist

from rustnufft.torch import type1, type2


def summed_over_ranks(image):
    total = image.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(torch.view_as_real(total))
    return total


class Combine(torch.autograd.Function):
    """From each rank's part of an image to the whole, which all ranks then hold."""

    @staticmethod
    def forward(ctx, part):
        return summed_over_ranks(part)

    @staticmethod
    def backward(ctx, gradient):
        return Share.apply(gradient)


class Share(torch.autograd.Function):
    """Marks where a common image enters each rank's own work, whose gradients must be summed."""

    @staticmethod
    def forward(ctx, image):
        return image.view_as(image)

    @staticmethod
    def backward(ctx, gradient):
        return Combine.apply(gradient)


def conjugate_gradients(normal, right_side, iterations):
    def dot(a, b):
        return torch.vdot(a.flatten(), b.flatten()).real

    image, residual, direction = torch.zeros_like(right_side), right_side, right_side
    for _ in range(iterations):
        change, size = normal(direction), dot(residual, residual)
        step = size / dot(direction, change)
        image, residual = image + step * direction, residual - step * change
        direction = residual + dot(residual, residual) / size * direction
    return image


def reconstruct(points, samples, shape, tol, iterations):
    """The least-squares image from the points and samples of all ranks, given this rank's."""

    def adjoint(values):
        return Combine.apply(type1(points, values, shape, tol))

    def normal(image):
        return adjoint(type2(points, Share.apply(image), tol))

    return conjugate_gradients(normal, adjoint(samples), iterations)


def main():
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
    dist.init_process_group("nccl" if on_gpus else "gloo", device_id=device if on_gpus else None)

    axis = torch.linspace(-1, 1, 64, device=device)
    disc = (axis[:, None] ** 2 + axis**2 < 0.5).to(torch.complex64)
    torch.manual_seed(dist.get_rank())
    points = (2 * torch.rand(40_000 // dist.get_world_size(), 2, device=device) - 1) * torch.pi
    samples = type2(points, disc)

    image = reconstruct(points.requires_grad_(), samples, disc.shape, tol=1e-5, iterations=15)
    error = (image - disc).norm() / disc.norm()
    error.backward()
    print(f"rank {dist.get_rank()} on {device}: error {error:.1e}, gradient of norm {points.grad.norm():.1e}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
