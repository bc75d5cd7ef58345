"""Runs the manual's Python and shell blocks, and checks its links and its index. It needs the wheel and `nufft`.

A comment on the line before a block, `<!-- given STATEMENTS -->`, runs first, in the block's language.
"""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = sorted(CHECKOUT.glob("docs/*.md"))
BLOCK = re.compile(r"(?:^<!-- given (.*) -->\n)?^```(\w+)\n((?s:.*?))^```", re.MULTILINE)
# Only a block's `given` line may count on these.
PRELUDE = """
import numpy as np
import rustnufft

def some(*shape, dtype=float):
    return np.random.default_rng(shape).uniform(0.1, 1, shape).astype(dtype)
"""
# What a page shows but does not assert.
CLAIMS = {"mri": "assert np.diff([np.linalg.norm(abs(f) - head) for f in (gridded, solved, sparse, flat)]).max() < 0"}


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def write_inputs(folder):
    """The files that the manual's commands name."""
    random = np.random.default_rng(0)
    np.save(folder / "P.npy", random.uniform(-np.pi, np.pi, (3000, 2)))
    np.save(folder / "C.npy", random.normal(size=(2, 3000)).astype(np.complex64))
    np.save(folder / "S.npy", random.uniform(-20, 20, (100, 2)))
    trajectory = random.uniform(-64, 64, (3, 64, 16)) * np.reshape([1, 1, 0], (3, 1, 1))
    coils = random.uniform(0.5, 1, (128, 128, 1, 2))
    for name, array in {"traj": trajectory, "image": coils, "sens": coils}.items():
        (folder / f"{name}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n")
        array.T.astype(np.complex64, order="C").tofile(folder / f"{name}.cfl")
    (folder / "bindings").symlink_to(CHECKOUT / "bindings")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_blocks_run(page, tmp_path):
    write_inputs(tmp_path)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "timeout": 300}
    programs = []
    for given, language, code in blocks(page):
        assert language in ("python", "sh", "rust", "text"), "nothing runs this language"
        if language == "sh":
            subprocess.run(["bash", "-euxc", f"{given}\n{code}"], check=True, **options)
        elif language == "python":
            programs.append(f"{PRELUDE}\n{given}\n{code}" if given else code)
    # A page's Python blocks make one program.
    program = "\n".join([*programs, CLAIMS.get(page.stem, "")])
    subprocess.run([sys.executable, "-c", program], check=True, **options)
    for picture in re.findall(r"!\[.*\]\((.*\.png)\)", page.read_text(encoding="utf-8")):
        assert (tmp_path / picture).exists()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md"), *CHECKOUT.glob("benches/**/*.md")]:
        text = BLOCK.sub("", page.read_text(encoding="utf-8"))
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.relative_to(CHECKOUT)}: {name}#{anchor}")
    assert not broken, "\n".join(broken)


def test_the_index_has_every_public_item():
    rows = [line.split("|") for line in (CHECKOUT / "docs/index.md").read_text(encoding="utf-8").splitlines()]
    rust, python = (set(re.findall(r"\w+", " ".join(row[at] for row in rows if len(row) == 5))) for at in (2, 3))
    library = (CHECKOUT / "host/lib.rs").read_text(encoding="utf-8")
    exports = re.findall(r"(?<!#\[doc\(hidden\)\]\n)^pub (?:use|mod) ([^;]*;)", library, re.MULTILINE)
    assert set(re.findall(r"(\w+)\s*[,;}]", " ".join(exports))) - rust == set()
    for module in ("rustnufft", "rustnufft.torch", "rustnufft.jax", "rustnufft.distributed"):
        assert set(importlib.import_module(module).__all__) - python == set()
