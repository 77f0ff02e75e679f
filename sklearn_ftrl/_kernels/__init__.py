"""The compiled kernels, built from ``_cython/``."""

from importlib.util import find_spec

if find_spec(f"{__name__}.base.runtime") is None:
    raise ImportError(
        "sklearn_ftrl's kernels are not built for this Python. In the source folder, run "
        "`make build` and use .venv/bin/python, or run `pip install --editable .`."
    )
