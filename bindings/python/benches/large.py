"""Times type 1 of points in host memory under a memory limit, beside the time of their upload to a GPU."""

import argparse
import time

import numpy as np

import rustnufft


def noise(shape, dtype):
    return np.random.default_rng(1).standard_normal((*shape, 2), np.finfo(dtype).dtype).view(dtype)[..., 0]


def best_of(repeats, run):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def chunks(arguments):
    """The points repeat, so that they are made quickly and their sum is known."""
    distinct, shape, tol = 1_000_000, (377, 377), 1e-6
    repeats = int(arguments.points) // distinct
    x, c = np.random.default_rng(0).uniform(-np.pi, np.pi, (distinct, 2)), noise((distinct,), np.complex128)
    exact = repeats * rustnufft.type1(x, c, shape, 1e-12)
    x, c = np.tile(x, (repeats, 1)), np.tile(c, repeats)
    for device in arguments.devices:
        options = {"device": device, "memory_limit": int(arguments.memory_limit)}
        seconds, modes = best_of(2, lambda options=options: rustnufft.type1(x, c, shape, tol, **options))
        error = np.linalg.norm(modes - exact) / np.linalg.norm(exact)
        print(
            f"{len(c):.0e} points: {seconds:.3g} s, error {error:.1e}; {rustnufft.Accumulator(shape, tol, **options).info}"
        )
        if device == "cuda":
            print_uploads(x.nbytes + c.nbytes, c[: 1 << 26], seconds)


def print_uploads(total_bytes, piece, seconds):
    import torch

    pageable = torch.from_numpy(piece)
    target = torch.empty_like(pageable, device="cuda")
    for name, source in (("pageable", pageable), ("pinned", pageable.pin_memory())):
        once = best_of(3, lambda source=source: (target.copy_(source), torch.cuda.synchronize()))[0]
        upload = once * total_bytes / piece.nbytes
        print(f"at the rate of an upload from {name} memory: {upload:.3g} s, a ratio of {seconds / upload:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("devices", nargs="+", choices=["cpu", "cuda"])
    parser.add_argument("--points", type=float, default=1e9)
    parser.add_argument("--memory-limit", type=float, default=2e9)
    chunks(parser.parse_args())


if __name__ == "__main__":
    main()
