"""Trains an unrolled multi-coil MRI network, and its trajectory, under `torch.compile`.

Each stage denoises the image, and then finds the image near that prior which best explains the samples.
"""

import argparse

import torch

import rustnufft

TOL = 1e-4


def radial(spokes: int, samples: int) -> torch.Tensor:
    """Of shape (spokes, samples, 2)."""
    angles = torch.pi * torch.arange(spokes) / spokes
    radii = torch.pi * torch.linspace(-1, 1, samples)
    return radii[:, None] * torch.stack([angles.cos(), angles.sin()], -1)[:, None]


def scans(batch: int, coils: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Images of random discs, and for each the maps of a ring of coils that is turned at random."""
    axis = torch.linspace(-1, 1, size)
    plane = axis[:, None] + 1j * axis
    centres, radii = 0.4 * torch.randn(batch, 5, 1, 1, dtype=torch.complex64), 0.4 * torch.rand(batch, 5, 1, 1)
    images = (torch.rand(batch, 5, 1, 1) * ((plane - centres).abs() < radii)).sum(1)
    ring = torch.exp(2j * torch.pi * (torch.arange(coils) / coils + torch.rand(batch, 1)))[..., None, None]
    maps = ring * torch.exp(-(plane - ring).abs().square())
    return images, maps / torch.linalg.vector_norm(maps, dim=1, keepdim=True)


class Unrolled(torch.nn.Module):
    def __init__(self, trajectory: torch.Tensor, stages: int) -> None:
        super().__init__()
        self.stages = stages
        self.trajectory = torch.nn.Parameter(trajectory)
        self.log_damping = torch.nn.Parameter(torch.tensor(-1.0))
        self.denoiser = torch.nn.Sequential(
            torch.nn.Conv2d(2, 16, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(16, 2, 3, padding=1)
        )

    def denoised(self, images: torch.Tensor) -> torch.Tensor:
        change = self.denoiser(torch.stack([images.real, images.imag], 1))
        return images + torch.complex(change[:, 0], change[:, 1])

    def forward(self, truth: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
        """Scans the images with noise, and reconstructs them."""
        shape = truth.shape[1:]
        samples = rustnufft.type2(self.trajectory, maps * truth[:, None], TOL)
        samples = samples + torch.randn_like(samples)
        damping, images = shape.numel() * self.log_damping.exp(), None
        for _ in range(self.stages):
            prior = None if images is None else self.denoised(images)
            images, _ = rustnufft.inverse(self.trajectory, samples, shape, TOL, maps=maps, damping=damping, prior=prior)
        return images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--backend", default="inductor", help="of torch.compile")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_default_device(arguments.device)

    start = radial(arguments.size // 4, arguments.size)
    network = Unrolled(start.clone(), stages=3)
    compiled = torch.compile(network, fullgraph=True, backend=arguments.backend)
    optimiser = torch.optim.Adam(network.parameters(), 5e-3)
    held_out = scans(4, 4, arguments.size)

    def error(truth: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
        return (compiled(truth, maps) - truth).norm() / truth.norm()

    before = error(*held_out).item()
    for _ in range(arguments.steps):
        optimiser.zero_grad()
        error(*scans(4, 4, arguments.size)).backward()
        optimiser.step()
    print(f"error before: {before:.3f}")
    print(f"error after: {error(*held_out).item():.3f}")
    print(f"largest move of a sample, in radians: {(network.trajectory - start).abs().max().item():.3f}")


if __name__ == "__main__":
    main()
