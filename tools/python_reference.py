"""Writes the Python package's reference from its docstrings: `python tools/python_reference.py [FOLDER]`.

It needs rustnufft and pdoc. The modules for PyTorch and JAX are left out unless those are installed too.
"""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path

import pdoc

# Each module, with the package that it needs.
MODULES = {
    "rustnufft": "numpy",
    "rustnufft.torch": "torch",
    "rustnufft.jax": "jax",
    "rustnufft.distributed": "torch",
    "rustnufft.dropin": "numpy",
}


def adopt_inherited(public: type) -> list[str]:
    """Makes the members of a class's private bases its own, or pdoc would leave them out. Returns all their names."""
    bases = [base for base in public.__mro__ if base.__module__.startswith("rustnufft")]
    names = [name for base in bases for name in vars(base) if not name.startswith("_")]
    for name in set(names) - set(vars(public)):
        setattr(public, name, inspect.getattr_static(public, name))
    return names


def anchors_of(module_name: str) -> list[str]:
    module = importlib.import_module(module_name)
    classes = [name for name in module.__all__ if inspect.isclass(getattr(module, name))]
    members = (f"{name}.{member}" for name in classes for member in adopt_inherited(getattr(module, name)))
    return [*module.__all__, *members]


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "target/python-reference"
    anchors = {name: anchors_of(name) for name, needed in MODULES.items() if importlib.util.find_spec(needed)}
    pdoc.render.configure(docformat="google", show_source=False)
    pdoc.pdoc(*anchors, output_directory=folder)
    for name, wanted in anchors.items():
        page = (folder / f"{name.replace('.', '/')}.html").read_text(encoding="utf-8")
        if missing := [anchor for anchor in wanted if f'id="{anchor}"' not in page]:
            sys.exit(f"the page of {name} lacks {', '.join(missing)}")
    print(folder / "rustnufft.html")


if __name__ == "__main__":
    main()
