"""The public names and signatures, which are a promise once released.

After a compatible addition, write the list again with ``python -m tests.test_public_names``.
"""

import importlib
import inspect
import re
from pathlib import Path

PINNED = Path(__file__).parent / "data" / "public_names.txt"
MODULES = ["", ".optim", ".explain", ".export", ".dask", ".convert"]


def public_objects():
    for suffix in MODULES:
        module = importlib.import_module(f"sklearn_ftrl{suffix}")
        for name in module.__all__:
            if not inspect.ismodule(found := getattr(module, name)):
                yield f"{suffix}.{name}"[1:], found


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([one.replace(annotation=one.empty) for one in parameters])


def is_ours(owner, name):
    """Leave out what scikit-learn supplies, which varies with its version."""
    home = next(base for base in owner.__mro__ if name in vars(base))
    return home.__module__.startswith("sklearn_ftrl") and not name.endswith("_request")


def describe():
    for name, found in public_objects():
        is_warning = inspect.isclass(found) and issubclass(found, Warning)
        yield name if is_warning else f"{name}{signature(found)}"
        for member in dir(found) if inspect.isclass(found) else []:
            if not member.startswith("_") and is_ours(found, member):
                value = getattr(found, member)
                yield f"{name}.{member}{signature(value) if callable(value) else ''}"


def test_names_and_signatures_are_the_pinned_ones():
    assert list(describe()) == PINNED.read_text().splitlines()


def test_the_reference_lists_exactly_the_public_names():
    reference = (Path(__file__).parents[1] / "doc" / "api.rst").read_text()
    listed = re.findall(r"^   ([\w.]+)$", reference, re.M)
    assert sorted(listed) == sorted(name for name, _ in public_objects())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in describe()))
