"""The rules of the source tree: import order, public scikit-learn only, and stubs."""

import ast
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_ftrl

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "sklearn_ftrl"
KERNEL_SOURCES = ROOT / "_cython" / "sklearn_ftrl" / "_kernels"

# A part may import from itself and from earlier layers, so the families never meet.
LAYERS = [
    ["_kernels"],
    ["_base"],
    ["_targets"],
    ["_features"],
    ["_batches"],
    ["_training", "_folds"],
    ["_fit", "_report"],
    ["_estimator"],
    ["_trees", "_linear", "_network"],
    ["_blend"],
    ["_storage"],
    ["optim", "explain", "export", "dask", "convert"],
    ["cli"],
    ["__init__"],
]
RANKS = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}


def imported_names(source, package):
    """Yield the full name of everything imported, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_of_the_package():
    """Yield each file of the package, relative to it, with each name that it imports."""
    for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]):
        package = ".".join(path.parent.relative_to(ROOT).parts)
        for name in imported_names(path.read_text(encoding="utf-8"), package):
            yield path.relative_to(PACKAGE), name


def part_named(name):
    """Return the part that holds ``sklearn_ftrl.NAME``."""
    return name if name in RANKS else "__init__"


def breaks_the_order(path, name):
    package, _, rest = name.partition(".")
    importer = part_named(path.parts[0].removesuffix(".py"))
    imported = part_named(rest.partition(".")[0])
    is_allowed = imported == importer or RANKS[imported] < RANKS[importer]
    return package == "sklearn_ftrl" and not is_allowed


def is_private_to_scikit_learn(name):
    package, *path = name.split(".")
    return package == "sklearn" and any(re.match("_[^_]|externals|fixes", p) for p in path)


@pytest.mark.parametrize(
    ("path", "source", "is_refused"),
    [
        ("_trees/a.py", "from sklearn_ftrl._features.read.schema import Table", False),
        ("_trees/a.py", "from . import b", False),
        ("dask/a.py", "from sklearn_ftrl._batches import sources", False),
        ("_features/a.py", "def f():\n    import sklearn_ftrl._trees", True),
        ("_base/a.py", "from .. import _batches", True),
        ("_linear/a.py", "from sklearn_ftrl._network.rprop import RpropRule", True),
        ("_trees/a.py", "from sklearn_ftrl import GBDTClassifier", True),
    ],
)
def test_the_order_check_sees_every_form_of_import(path, source, is_refused):
    (name,) = imported_names(source, f"sklearn_ftrl.{Path(path).parent}")
    assert breaks_the_order(Path(path), name) == is_refused


def test_every_subpackage_has_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/*.py")} <= set(RANKS)


def test_imports_point_to_earlier_layers():
    wrong = [f"{p}: {n}" for p, n in imports_of_the_package() if breaks_the_order(p, n)]
    assert wrong == []


def test_no_files_import_in_a_circle():
    def file_of(name):
        parts = name.split(".")[1:]
        paths = (
            Path(*parts[:n], end)
            for n in range(len(parts), 0, -1)
            for end in ("", "__init__")
        )
        return next((p for p in paths if (PACKAGE / f"{p}.py").exists()), None)

    imported = defaultdict(set)
    for path, name in imports_of_the_package():
        if name.startswith("sklearn_ftrl."):
            imported[path.with_suffix("")].add(file_of(name))
    assert Path("_base/rows") in imported[Path("_fit")]
    TopologicalSorter(imported).prepare()  # Raises CycleError, which lists the circle.


def test_tests_mirror_the_folders():
    folders = {path.parent.name for path in ROOT.glob("tests/*/test_*.py")}
    assert folders == {part.lstrip("_") for part in RANKS} - {
        "kernels",
        "training",
        "folds",
        "fit",
        "estimator",
        "init__",
    }


def test_kernels_import_no_other_part():
    other_part = re.compile(r"^\s*(?:from|c?import) sklearn_ftrl\b(?!\._kernels).*", re.M)
    sources = [
        path.read_text(encoding="utf-8") for path in KERNEL_SOURCES.glob("*/*.p[xy]?")
    ]
    assert sources
    assert [line for source in sources for line in other_part.findall(source)] == []


def test_only_public_scikit_learn_is_imported():
    assert is_private_to_scikit_learn("sklearn.utils.validation._check_sample_weight")
    wrong = [
        f"{p}: {n}" for p, n in imports_of_the_package() if is_private_to_scikit_learn(n)
    ]
    assert wrong == []


def test_every_kernel_has_a_stub_and_every_stub_a_kernel():
    kernels = {(path.parent.name, path.stem) for path in KERNEL_SOURCES.glob("*/*.pyx")}
    assert kernels and kernels == {
        (p.parent.name, p.stem) for p in PACKAGE.glob("_kernels/*/*.pyi")
    }


def test_an_unbuilt_tree_says_how_to_build_it(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(PACKAGE, tmp_path / "sklearn_ftrl", ignore=built)
    run = subprocess.run(
        [sys.executable, "-c", "import sklearn_ftrl"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    last_line = run.stderr.splitlines()[-1]
    assert last_line.startswith("ImportError")
    assert "make build" in last_line


def test_an_estimator_is_made_of_few_classes():
    for name in sklearn_ftrl.__all__:
        bases = getattr(getattr(sklearn_ftrl, name), "__mro__", ())
        assert sum(base.__module__.startswith("sklearn_ftrl") for base in bases) <= 5, name


def test_only_the_estimators_of_a_family_know_the_estimator():
    estimators = {"estimator", "classifier", "regressor", "ranker", "survival", "search"}
    importers = {
        path.stem
        for path, name in imports_of_the_package()
        if RANKS[part_named(path.parts[0].removesuffix(".py"))] <= RANKS["_trees"]
        and name.startswith("sklearn_ftrl.")
        and name.split(".")[-2].lstrip("_") == "estimator"
    }
    assert importers <= estimators | {"leaf_encoder"}
