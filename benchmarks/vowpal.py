"""Vowpal Wabbit as a contestant: one ``--ftrl`` pass over its binary cache.

Writing the text and the cache is not timed, and it keeps its separate parser thread.
"""

from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from scipy.special import expit
from sklearn.metrics import log_loss

from benchmarks.models import HASH_BITS
from benchmarks.suite import Task
from benchmarks.trials import Trial

ROWS_PER_BLOCK = 100_000


def one_pass(task: Task, **options: float) -> Trial:
    """Learn with further command-line options, such as ``ftrl_alpha`` or ``l1``."""
    from vowpalwabbit import Workspace

    # The working folder is a scratch folder, which is removed with the contestant.
    text = Path(mkdtemp(dir=".")) / "train.vw"
    with text.open("w") as file:
        for start in range(0, len(task.y), ROWS_PER_BLOCK):
            block = slice(start, start + ROWS_PER_BLOCK)
            for y, features in zip(task.y[block], _features(task.X[block]), strict=True):
                file.write(f"{2 * y - 1} | {features}\n")
    reading = ["--quiet", "--bit_precision", str(HASH_BITS), "--data", str(text), "--cache"]
    Workspace(arg_list=[*reading, "--noop"]).finish()
    text.write_text("")  # From here on, only the cache can be the source.

    def loss(model: Any) -> float:
        log_odds = [model.predict(f"| {features}") for features in _features(task.X_test)]
        return float(log_loss(task.y_test, expit(log_odds), labels=[0, 1]))

    learning = ["--ftrl", "--loss_function", "logistic"]
    learning += [f"--{name}={value}" for name, value in options.items()]
    return Trial(partial(Workspace, arg_list=reading + learning), loss)


def _features(X: Any) -> list[str]:
    """Return each row's features in Vowpal Wabbit's text format."""
    return _entries(X) if sp.issparse(X) else _fields(X)


def _entries(X: sp.csr_matrix) -> list[str]:
    columns, values = (pa.array(part).cast(pa.string()) for part in (X.indices, X.data))
    entries = pc.binary_join_element_wise(columns, values, ":")
    return pc.binary_join(pa.ListArray.from_arrays(X.indptr, entries), " ").to_pylist()


def _fields(X: pd.DataFrame) -> list[str]:
    """Write ``field=level``, with numbers in the usual power-of-two buckets."""
    fields = []
    for number, (_, column) in enumerate(X.items()):
        if pd.api.types.is_numeric_dtype(column):
            column = np.sign(column) * np.floor(np.log2(1 + column.abs()))
        fields.append([f"f{number}={level}" for level in column])
    return [" ".join(row) for row in zip(*fields, strict=True)]
