"""Model files: JSON and plain arrays under a checksum; see doc/reference/storage.md."""

import os
from typing import IO, Any

from sklearn_ftrl._base.commit import lock_of
from sklearn_ftrl._base.persistence import reporting_damage
from sklearn_ftrl._storage.container import read_model, write_model
from sklearn_ftrl._storage.description import check_savable, describe, restore
from sklearn_ftrl._storage.files import open_for_loading, open_for_saving
from sklearn_ftrl._storage.migrations import register_migrations
from sklearn_ftrl._storage.moved_names import register_moved_names

__all__ = ["load", "save"]

register_migrations()
register_moved_names()


def save(model: Any, path: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a model to one file, which `load` reads without running any code.

    The file appears whole or not at all: if saving fails, an earlier file stays as it was.
    If another thread is training the model, it is saved as it is between two batches.

    Parameters
    ----------
    model : estimator, transformer, QuantileSketch or FTRLProximal
        Any of this package's, fitted or not.
    path : str, path or binary file object
        The file or pipe to write. A file's folder must exist; a file object is left open.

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
    check_savable(model)
    with open_for_saving(path) as file, lock_of(model):
        write_model(file, *describe(model))


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Read a file that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str, path or binary file object
        A file or pipe. A file object is read up to the model's end, and left open.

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
    with (
        open_for_loading(path) as (file, name, size),
        reporting_damage(f"The model file {name!r}"),
    ):
        return restore(*read_model(file, name, size))
