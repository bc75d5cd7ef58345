"""Whole programs, each in a process of its own: known ways to crash a NUFFT library, the examples, and real data."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rustnufft

TESTS = Path(__file__).resolve().parent


@pytest.mark.parametrize("name", sorted(script.stem for script in TESTS.glob("failures/*.py")))
def test_a_known_failure_does_not_happen(name, device):
    path = os.pathsep.join([str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, TESTS / f"failures/{name}.py", device]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, timeout=300, check=True)


def examples_of(page):
    text = (TESTS.parents[2] / f"docs/{page}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for package in {"mrinufft", "pywt"} & set(re.findall(r"\w+", "".join(examples))):
        pytest.importorskip(package)
    return examples


@pytest.fixture
def real_data():
    return Path(os.environ.get("RUSTNUFFT_TEST_DATA") or pytest.skip("needs RUSTNUFFT_TEST_DATA")).resolve()


def test_the_mri_recipes_predict_a_spoke_of_a_real_scan(real_data, tmp_path, monkeypatch):
    points, samples = (np.load(real_data / f"cardiac/{name}.npy") for name in ("points", "values"))
    seen = np.arange(len(points)) // 256 != 12
    names = {"np": np, "rustnufft": rustnufft, "points": points[seen], "samples": samples[:, seen], "shape": (256, 256)}
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples_of("mri")[1:]), names)  # noqa: S102
    images = np.stack([names[name] for name in ("gridded", "solved", "sparse", "flat")])[:, None] * names["maps"]
    misses = np.linalg.norm(rustnufft.type2(points[~seen], images, 1e-4) - samples[:, ~seen], axis=(1, 2))
    assert max(misses[2:]) < misses[1] < misses[0]


def test_a_real_star_has_its_known_period(real_data):
    days, magnitudes, errors = np.loadtxt(next(real_data.glob("lightcurve/*.csv")), delimiter=",", skiprows=1).T
    best, _ = rustnufft.lomb_scargle(days, magnitudes, errors, peaks=1, maximum_frequency=24)
    assert round(24 / best[0], 3) == 2.580


def figures(example, *arguments, **environment):
    command = [sys.executable, TESTS.parent / "examples" / example, *arguments]
    output = subprocess.run(command, env=os.environ | environment, timeout=600, check=True, stdout=subprocess.PIPE)
    return [float(line.split()[-1]) for line in output.stdout.splitlines()]


def test_the_unrolled_network_and_its_trajectory_learn(device):
    pytest.importorskip("torch")
    # Inductor's compilation for a CPU takes several times as long as the training.
    backend = "inductor" if device == "cuda" else "aot_eager"
    before, after, move = figures(
        "unrolled.py", f"--device={device}", f"--backend={backend}", "--size=24", "--steps=15"
    )
    assert after < 0.9 * before and move > 0.01


def test_the_example_of_conjugate_gradients_finds_the_image(device):
    pytest.importorskip("jax")
    assert figures("jax_cg.py", JAX_PLATFORMS=device, JAX_ENABLE_X64="0")[0] < 0.02
