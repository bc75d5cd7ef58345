"""Times type 3 in blocks and the low-rank operators, for docs/type3.md and docs/low-rank.md.

    python large_problems.py [--device cuda] [--threads N] [type3] [off_resonance] [subspace] [parts]

On a GPU the arrays are PyTorch's and stay there. Each time is the least of three runs, after one to warm up.
"""

import argparse
import time

import numpy as np

import rustnufft

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cpu")
parser.add_argument("--threads", type=int)
parser.add_argument("studies", nargs="*", default=["type3", "off_resonance", "subspace", "parts"])
arguments = parser.parse_args()
OPTIONS, ON_GPU, random = {"threads": arguments.threads}, arguments.device != "cpu", np.random.default_rng(0)
if ON_GPU:
    import torch


def put(array):
    return torch.as_tensor(array, device=arguments.device) if ON_GPU else array


def noise(*shape, dtype=np.complex64):
    return put((random.normal(size=shape) + 1j * random.normal(size=shape)).astype(dtype))


def uniform(reach, *shape, dtype=np.float64):
    return random.uniform(-reach, reach, shape).astype(dtype)


def timed(work, *given, **named):
    """The result, and the milliseconds."""
    times = []
    for _ in range(4):
        result, start = None, time.perf_counter()
        result = work(*given, **named)
        if ON_GPU:
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return result, min(times[1:])


def norm(array):
    return float((abs(array) ** 2).sum()) ** 0.5


def type3():
    def row(name, sources, targets, **options):
        plan, planning = timed(rustnufft.Type3Plan, put(sources), put(targets), 1e-6, **OPTIONS, **options)
        transform = timed(plan.forward, noise(len(sources), dtype=complex))[1]
        print(f"| {name} | {planning:.3g} | {transform:.3g} | {plan.info.bytes / 1e6:.3g} | {plan.info.method} |")
        return plan.info.bytes

    print("| Type 3 in f64 at 1e-6 | Plan, ms | Transform, ms | MB | Method |")
    centres = np.array([[0, 0], [3000, -1000], [-2000, 2500]])
    row("three clusters", uniform(0.5, 300_000, 2) + centres[np.arange(300_000) % 3], uniform(40, 300_000, 2))
    sources, targets = uniform(np.pi, 20_000, 2), uniform(40, 20_000, 2)
    row("20,000", sources, targets)
    row("20,000, one at 1e12", np.vstack([sources[1:], [1e12, 0]]), targets)
    sources, targets = uniform(np.pi, 300_000, 2), uniform(1200, 300_000, 2)
    row("wide, in a quarter of its memory", sources, targets, memory_limit=row("wide", sources, targets) // 4)
    row("1,000 sets of 300", sources[:, 0].copy(), uniform(100, 300), lengths=[300] * 1000)


def off_resonance():
    side, shots, samples, tol = 256, 16, 8192, 1e-4
    radius = np.sqrt(np.arange(samples) / samples)
    spiral = (np.pi * radius * np.exp(2j * np.pi * (10 * radius + np.arange(shots)[:, None] / shots))).ravel()
    points, times = np.stack([spiral.real, spiral.imag], -1), np.tile(0.02 * radius**2, shots)
    pixels = np.stack(np.meshgrid(*[np.arange(side) - side // 2] * 2, indexing="ij"), -1)
    field = 200 * np.exp(-(pixels**2).sum(-1) / 4000)
    (b, c), picking = timed(rustnufft.off_resonance, put(field), times, tol, dtype=np.complex64)
    common = {"dtype": np.complex64} | OPTIONS
    plan = rustnufft.LowRankPlan(put(points), (side, side), tol, point_maps=b, mode_maps=c, **common)
    ends = np.column_stack([pixels.reshape(-1, 2), field.ravel()]), np.column_stack([points, 2 * np.pi * times])
    exact, image = rustnufft.Type3Plan(*map(put, ends), tol, sign=-1, **common), noise(side, side)
    plain = rustnufft.Plan(put(points), (side, side), tol, max_batch=len(b), **common)
    (found, fused), (expected, slow) = timed(plan.type2, image), timed(exact.forward, image.ravel())
    by_hand = timed(lambda: (b * plain.type2(c * image)).sum(0))[1]
    print(f"off-resonance: {len(b)} terms picked in {picking:.3g} ms; type 2 {fused:.3g} ms, by hand {by_hand:.3g} ms,")
    print(f"  type 3 {slow:.3g} ms; they differ by {norm(found - expected) / norm(expected):.1e}")


def subspace():
    print("| Frames of 2,048 points, 4 terms, 8 coils, 256x256 | Types 2 and 1, ms | Toeplitz, ms | Its build, ms |")
    for frames in (50, 500):
        points = put(uniform(np.pi, frames * 2048, 2, dtype=np.float32))
        basis, images = put(np.repeat(uniform(1, 4, frames, dtype=np.float32), 2048, 1)), noise(4, 256, 256)
        given = {"point_maps": basis, "maps": noise(8, 256, 256)} | OPTIONS
        plan = rustnufft.LowRankPlan(points, (256, 256), 1e-4, **given)
        normal, building = timed(rustnufft.NormalOperator, points, (256, 256), 1e-4, **given)
        both = timed(lambda plan, images: plan.type1(plan.type2(images)), plan, images)[1]
        print(f"| {frames} | {both:.3g} | {timed(normal, images)[1]:.3g} | {building:.3g} |")


def parts():
    print("| Normal operator, 128x128x128 | MB | Apply, ms |")
    points, image, limit = put(uniform(np.pi, 100_000, 3, dtype=np.float32)), noise(128, 128, 128), None
    for _ in range(3 if ON_GPU else 2):
        normal = rustnufft.NormalOperator(points, image.shape, 1e-4, memory_limit=limit, max_batch=1, **OPTIONS)
        print(f"| {normal.info.method} | {normal.info.bytes / 1e6:.3g} | {timed(normal, image)[1]:.3g} |")
        limit = normal.info.bytes - 1


for study in arguments.studies:
    {one.__name__: one for one in (type3, off_resonance, subspace, parts)}[study]()
