"""Times a training step of one unrolled network with each library: `python bindings/python/benches/training.py cuda`.

Each stage takes a gradient step on the samples, and adds a small convolutional network's output. The step
includes simulating the samples, the backward pass and the optimiser. torchkbnufft has no gradient of the points.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import torch
import torchkbnufft
from pytorch_finufft.functional import finufft_type1, finufft_type2

import rustnufft

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
from unrolled import Unrolled, radial, scans

# About the error of torchkbnufft's default kernel.
TOL = 1e-3
STAGES, BATCH, COILS = 5, 2, 12


def with_rustnufft(points, shape):
    plan = rustnufft.Plan(points, shape, TOL)
    return plan.type2, plan.type1


def with_torchkbnufft(points, shape):
    forward, adjoint = (
        make(shape, device=points.device) for make in (torchkbnufft.KbNufft, torchkbnufft.KbNufftAdjoint)
    )
    axes = points.T.contiguous()
    return lambda images: forward(images, axes), lambda samples: adjoint(samples, axes)


def with_pytorch_finufft(points, shape):
    return (
        lambda images: finufft_type2(points.T.contiguous(), images, eps=TOL, isign=-1, modeord=0),
        lambda samples: finufft_type1(points.T.contiguous(), samples, shape, eps=TOL, isign=1, modeord=0),
    )


LIBRARIES = {"rustnufft": with_rustnufft, "torchkbnufft": with_torchkbnufft, "pytorch-finufft": with_pytorch_finufft}


def trainer(library, size, learns_points):
    torch.manual_seed(0)
    network = Unrolled(radial(size // 2, 2 * size).reshape(-1, 2), STAGES)
    points = network.trajectory.requires_grad_(learns_points)
    forward, adjoint = LIBRARIES[library](points, (size, size))
    weights = rustnufft.density_weights(points.detach(), (size, size))
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)
    truth, maps = scans(BATCH, COILS, size)

    def step():
        optimiser.zero_grad()
        samples = forward(maps * truth[:, None])
        images = (maps.conj() * adjoint(weights * samples)).sum(1)
        for _ in range(STAGES):
            gradient = (maps.conj() * adjoint(weights * (forward(maps * images[:, None]) - samples))).sum(1)
            images = network.denoised(images - 0.5 * gradient)
        loss = (images - truth).norm() / truth.norm()
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    torch.set_default_device(arguments.device)
    print(torch.cuda.get_device_name() if arguments.device == "cuda" else f"{torch.get_num_threads()} threads")
    print("| Trajectory | Library | Step, ms | First loss |", "|---" * 4 + "|", sep="\n")
    for learns_points in (False, True):
        names = [name for name in LIBRARIES if not (learns_points and name == "torchkbnufft")]
        steps = {name: trainer(name, arguments.size, learns_points) for name in names}
        losses, times = {name: step() for name, step in steps.items()}, {name: [] for name in names}
        for _ in range(arguments.rounds):
            for name, step in steps.items():
                start = time.perf_counter()
                step()
                times[name].append(time.perf_counter() - start)
        for name in names:
            cells = "Learned" if learns_points else "Fixed", name, f"{1e3 * statistics.median(times[name]):.1f}"
            print("|", *(f"{cell} |" for cell in cells), f"{losses[name]:.4f} |")


if __name__ == "__main__":
    main()
