"""Checks that the rows of y and of the weights belong to those of X.

Collections that were made apart, as by `.values` or `.persist()` on each, have each run the
steps before that on their own. If a step orders rows at random, their orders differ.
"""

from collections import Counter
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp
from dask.base import tokenize

from sklearn_ftrl._base.matrices import count_rows
from sklearn_ftrl.dask._collections import are_from_one_task, as_tuple, disk_shuffles
from sklearn_ftrl.dask._session import Session

IF_PAIRED = "If they are paired as they stand, call reset_index(drop=True) on both"


def check_pairing(
    session: Session, blocks: dict[str, list[Any]], batches: list[Any]
) -> None:
    """Raise if there is any sign that rows are mispaired."""
    names, columns = list(blocks), list(blocks.values())
    futures = [session.submit(_inspect, batch) for batch in batches]
    sizes, by_batch = zip(*map(session.result, futures), strict=True)
    largest = int(np.argmax(sizes))
    for at, name in enumerate(names[1:], 1):
        reason = next(filter(None, (found[at - 1] for found in by_batch)), None)
        pair = columns[0][largest], columns[at][largest]
        if not (reason or are_from_one_task(*pair)):
            if disk_shuffles(columns[0]) != disk_shuffles(columns[at]):
                reason = "they come from separate shuffles"
            else:
                reason = _compute_again(session, *pair, batches[largest], at)
        if reason:
            raise ValueError(
                f"The rows of {name} are not known to be in the order of {names[0]}: "
                f"{reason}. Rows are paired by position. Pass columns of one Dask data "
                "frame, or persist() that frame before taking arrays from it."
            )


def _inspect(batch: Any) -> tuple[int, list[str | None]]:
    return count_rows(batch[0]) or 0, [_compare_indexes(batch[0], c) for c in batch[1:]]


def _compare_indexes(X: Any, column: Any) -> str | None:
    if not all(hasattr(block, "iloc") for block in (X, column)) or len(X) != len(column):
        return None
    if X.index.equals(column.index):
        return None
    from pandas.util import hash_pandas_object

    labels, others = (np.sort(hash_pandas_object(block.index)) for block in (X, column))
    if np.array_equal(labels, others):
        return f"their indexes hold the same labels in different orders. {IF_PAIRED}"
    # An index that has been reset says nothing about where its rows came from.
    is_reset = any(b.index.equals(b.reset_index(drop=True).index) for b in (X, column))
    return None if is_reset else f"their indexes differ. {IF_PAIRED}"


def _compute_again(session: Session, X: Any, column: Any, batch: Any, at: int) -> Any:
    """Say how a second run of one block pairs its rows otherwise than the first, if it does."""
    # The column alone is cheap, and nearly always comes out the same.
    (digest,) = session.compute([dask.delayed(_digest)(column)])
    if session.result(digest) == session.apply(lambda rows: _digest(rows[at]), batch):
        return None
    (again,) = session.compute([dask.delayed(as_tuple)(X, column)])
    return session.apply(_compare_runs, batch, at, again)


def _digest(column: Any) -> str:
    return tokenize(np.asarray(column))


def _compare_runs(batch: Any, at: int, again: Any) -> str | None:
    X, column, X_again, column_again = map(_hash_rows, (batch[0], batch[at], *again))
    pairs = Counter(zip(X, column, strict=False))
    if pairs == Counter(zip(X_again, column_again, strict=False)):
        return None
    if Counter(X) == Counter(X_again) and Counter(column) == Counter(column_again):
        return "each is shuffled at random on its own"
    return "they change whenever Dask computes them"


def _hash_rows(block: Any) -> list[int]:
    if sp.issparse(block):
        lists = block.tolil()
        return [hash(repr(row)) for row in zip(lists.rows, lists.data, strict=True)]
    return [hash(repr(row)) for row in np.asarray(block).tolist()]
