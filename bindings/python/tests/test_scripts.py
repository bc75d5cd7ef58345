"""Whole programs, each in a process of its own: known ways to crash a NUFFT library, and the manual's examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent


@pytest.mark.parametrize("name", sorted(script.stem for script in TESTS.glob("failures/*.py")))
def test_a_known_failure_does_not_happen(name, device):
    path = os.pathsep.join([str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, TESTS / f"failures/{name}.py", device]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, timeout=300, check=True)


@pytest.mark.parametrize("page", ["python", "mri", "radio", "periodograms"])
def test_the_examples_in_the_manual_run(page, tmp_path):
    text = (TESTS.parents[2] / f"docs/{page}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    if any("mrinufft" in example for example in examples):
        pytest.importorskip("mrinufft")
    program = "\n".join(f"exec({example!r}, {{}})" for example in examples)
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, timeout=300, check=True)
    assert [picture.name for picture in tmp_path.glob("*.png")] == re.findall(r"!\[.*\]\((.*)\)", text)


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
