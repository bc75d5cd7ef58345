"""Runs unchanged pytorch-finufft, mri-nufft and nifty-ls on the original library and on ours, and compares.

Run it with the original in place. It switches a temporary copy of the package to our C library.
With --dropin it tests `rustnufft.dropin` instead, and adds a program for jax-finufft.
"""

import argparse
import importlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

# What two answers may differ by: ten times the tolerance that they ask for, which FINUFFT can exceed,
# and in single precision FINUFFT's rounding of the coordinates.
DOUBLE, SINGLE = 1e-8, 1e-4


def noise(random, *shape):
    return random.standard_normal((*shape, 2)) @ [1, 1j]


def pytorch_finufft_answers(random, on_gpu):
    import torch
    from pytorch_finufft.functional import finufft_type1, finufft_type2

    def leaf(array):
        return torch.tensor(array, device="cuda" if on_gpu else "cpu", requires_grad=True)

    for shape in [(100,), (32, 25), (12, 15, 10)]:
        points = leaf(random.uniform(-np.pi, np.pi, (len(shape), 2000)))
        values, modes = leaf(noise(random, 3, 2000)), leaf(noise(random, 3, *shape))
        outputs = finufft_type1(points, values, shape, eps=1e-9), finufft_type2(points, modes, eps=1e-9)
        sum(output.abs().square().sum() for output in outputs).backward()
        names = ["type 1", "type 2", "points' gradient", "values' gradient", "modes' gradient"]
        for name, answer in zip(names, [*outputs, points.grad, values.grad, modes.grad], strict=True):
            yield f"{len(shape)}D {name}", answer.detach().cpu().numpy(), DOUBLE


def mri_nufft_answers(random, on_gpu):
    import mrinufft

    operator = mrinufft.get_operator("cufinufft" if on_gpu else "finufft")
    radial = mrinufft.initialize_2D_radial(64, 128).reshape(-1, 2)
    for samples, shape in [(radial, (64, 64)), (random.uniform(-0.5, 0.5, (9000, 3)), (24, 20, 28))]:
        samples = (2 * np.pi * samples).astype("f4")
        maps, image = noise(random, 4, *shape).astype("c8"), noise(random, *shape).astype("c8")
        data = noise(random, 4, len(samples)).astype("c8")
        scanner = operator(samples, shape, n_coils=4, smaps=maps, n_trans=2)
        yield f"{len(shape)}D forward", scanner.op(image), SINGLE
        yield f"{len(shape)}D adjoint", scanner.adj_op(data), SINGLE
        yield f"{len(shape)}D data consistency", scanner.data_consistency(image, data), SINGLE
    # These weights are a property of the spreading kernel, which is not FINUFFT's.
    weights = abs(operator.pipe((2 * np.pi * radial).astype("f4"), (64, 64)))
    yield "density weights", weights.get() if hasattr(weights, "get") else weights, 0.05


def nifty_ls_answers(random, on_gpu):
    import nifty_ls

    times = np.sort(random.uniform(0, 100, 1000))
    curves = np.sin(np.outer([3.0, 7.0, 20.0], times)) + random.standard_normal((3, 1000))
    # Its GPU backend for several terms calls linalg.solve with shapes that current CuPy refuses.
    for name, terms in [("cufinufft", 1)] if on_gpu else [("finufft", 1), ("finufft_chi2", 2)]:
        result = nifty_ls.lombscargle(times, curves, fmin=0.1, fmax=5, Nf=5000, backend=name, nterms=terms)
        yield f"{terms}-term periodogram", result.power, DOUBLE


def jax_finufft_answers(random, on_gpu):
    import jax
    from jax_finufft import nufft1, nufft2, nufft3

    jax.config.update("jax_enable_x64", True)
    # The original's wheels have no GPU.
    jax.config.update("jax_platforms", "cuda" if on_gpu and is_ours("cufinufft") else "cpu")

    def loss(values, points, targets):
        modes = nufft1((32, 25), values, *points, eps=1e-9)
        spectra = nufft3(nufft2(modes, *points, eps=1e-9), *points, *targets, eps=1e-9)
        return (abs(spectra) ** 2).sum()

    arguments = noise(random, 4, 3, 500), random.uniform(-np.pi, np.pi, (2, 4, 500)), random.normal(0, 9, (2, 4, 200))
    value, gradients = jax.jit(jax.value_and_grad(loss, (0, 1, 2)))(*arguments)
    names = ["loss", "values' gradient", "points' gradient", "targets' gradient"]
    for name, answer in zip(names, [value, *gradients], strict=True):
        yield name, np.asarray(answer), DOUBLE


APPLICATIONS = {
    "pytorch-finufft": pytorch_finufft_answers,
    "mri-nufft": mri_nufft_answers,
    "nifty-ls": nifty_ls_answers,
}


def is_ours(package):
    module = importlib.import_module(package)
    return "rustnufft" in module.__version__ or hasattr(getattr(module, f"_{package}").lib, f"{package}_last_error")


def answers(package, dropin, ours):
    if is_ours(package) != ours:
        sys.exit(f"{package} should be {'ours' if ours else 'the original'}")
    for application, run in (APPLICATIONS | ({"jax-finufft": jax_finufft_answers} if dropin else {})).items():
        print(f"running {application} on {'ours' if ours else 'the original'}", flush=True)
        for name, answer, bound in run(np.random.default_rng(1), package == "cufinufft"):
            yield f"{application} {importlib.metadata.version(application)}, {name}", answer, bound


def our_answers(package, dropin, libraries):
    original = Path(importlib.util.find_spec(package).origin).parent
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([folder, *sys.path])}
        saved = Path(folder, "answers.npz")
        program = [__file__, package, "--save", saved]
        if dropin:
            commands = [["-m", "rustnufft.dropin", *program, "--dropin"]]
        else:
            shutil.copytree(original, Path(folder, package), ignore=shutil.ignore_patterns("*.so"))
            commands = [[Path(__file__).with_name("switch.py"), "on", package, "--libraries", libraries], program]
        for command in commands:
            subprocess.run([sys.executable, *command], env=environment, check=True)
        return dict(np.load(saved))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=["finufft", "cufinufft"])
    parser.add_argument("--libraries", default="target/release", help="the folder of our built libraries")
    parser.add_argument("--dropin", action="store_true", help="test rustnufft.dropin, and not a C library")
    parser.add_argument("--save", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.save:
        found = answers(arguments.package, arguments.dropin, ours=True)
        return np.savez(arguments.save, **{name: answer for name, answer, _ in found})
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(our_answers, arguments.package, arguments.dropin, arguments.libraries)
        originals = list(answers(arguments.package, arguments.dropin, ours=False))
    ours, failures = pending.result(), 0
    for name, original, bound in originals:
        difference = np.linalg.norm(ours[name] - original) / np.linalg.norm(original)
        failures += not difference <= bound
        print(f"{name:50}{difference:.1e}{'' if difference <= bound else f'  OVER {bound}'}")
    return failures


if __name__ == "__main__":
    sys.exit(main())
