"""Model files: JSON and plain arrays under a checksum. doc/storage.md has the format."""

import os
from typing import Any

from sklearn_ftrl._base.persistence import reporting_damage
from sklearn_ftrl._storage.container import read_file, write_file
from sklearn_ftrl._storage.description import describe, restore

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, which `load` reads without running any code.

    The file appears whole or not at all: if saving fails, an earlier file stays as it was.

    Parameters
    ----------
    model : estimator, transformer, QuantileSketch or FTRLProximal
        Any of this package's, fitted or not.
    path : str or path
        The file to write. Its folder must exist.

    Raises
    ------
    TypeError
        If the model holds code, such as a callable loss or scorer, or callbacks. Pickle
        can store those.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_ftrl import FTRLClassifier, load, save
    >>> model = FTRLClassifier().fit([[1, 0], [0, 1]] * 20, ["click", "skip"] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "clicks.model"))
    ...     loaded = load(pathlib.Path(folder, "clicks.model"))
    >>> loaded.predict([[1, 0]]).tolist()
    ['click']
    """
    write_file(path, *describe(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    model
        It predicts, and goes on training, exactly as the saved one would.

    Raises
    ------
    ValueError
        If the file is damaged, is no model file, or comes from a newer release. The
        message says which.
    """
    path = os.fspath(path)
    with reporting_damage(f"The model file {path!r}"):
        return restore(*read_file(path))
