"""Dask collections as delayed blocks of rows, those of X beside those of y."""

from collections import defaultdict
from functools import cache
from itertools import pairwise
from operator import getitem
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from sklearn_ftrl._base.matrices import count_rows
from sklearn_ftrl._batches.sources import first_rows
from sklearn_ftrl.dask._session import Session


def to_blocks(collections: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the delayed blocks of whole rows in each collection.

    Optimising collections one by one would give each its own copy of the steps that they
    share, and two runs of a shuffle give two orders. So arrays are left as they are, and
    frames are optimised as one.
    """
    blocks, frames = {}, defaultdict[int, list[str]](list)
    for name, collection in collections.items():
        if isinstance(collection, da.Array):
            whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            blocks[name] = list(whole_rows.to_delayed(optimize_graph=False).ravel())
        elif not hasattr(type(collection), "to_delayed"):
            raise TypeError(
                f"{name} must be a Dask array, series or data frame, got "
                f"{type(collection).__name__}. Use dask.array.from_array, or the "
                "estimator's own methods for data in memory."
            )
        elif hasattr(collection, "simplify"):
            frames[collection.npartitions].append(name)
        else:
            blocks[name] = collection.to_delayed(optimize_graph=False)
    for names in frames.values():
        first, *others = (collections[name] for name in names)
        joint = first.map_partitions(
            as_tuple, *others, meta=(None, object), enforce_metadata=False,
            clear_divisions=True,
        )  # fmt: skip
        # This prunes the columns. A full optimisation would also join small partitions.
        tuples = joint.simplify().to_delayed(optimize_graph=False)
        take, token = dask.delayed(getitem), uuid4().hex
        for position, name in enumerate(names):
            blocks[name] = [
                take(item, position, dask_key_name=(f"joint-{token}", number, position))
                for number, item in enumerate(tuples)
            ]
    return blocks


def are_from_one_task(block: Any, other: Any) -> bool:
    """Return whether two blocks are of frames that were optimised as one."""
    return str(block.key[0]).startswith("joint-") and block.key[:2] == other.key[:2]


def as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def disk_shuffles(blocks: list[Any]) -> set[str]:
    """Name the shuffles through disk behind some blocks. Their order differs in every run."""
    return {name for name in map(str, blocks[0].dask) if "zpartd-" in name}


def align(
    session: Session, collections: dict[str, Any], blocks: dict[str, list[Any]]
) -> dict[str, list[Any]]:
    """Return the blocks of some collections, all cut where the first one is."""

    def known_sizes(name: str) -> Any:
        array = collections[name]
        is_known = isinstance(array, da.Array) and not np.isnan(array.shape[0])
        return array.chunks[0] if is_known else None

    @cache
    def find_sizes(name: str) -> Any:
        if known_sizes(name):
            return known_sizes(name)
        futures = session.compute(list(map(dask.delayed(count_rows), blocks[name])))
        return tuple(map(session.result, futures))

    X, *others = collections
    columns = {name: blocks[name] for name in collections}
    for name in others:
        sizes = known_sizes(X), known_sizes(name)
        if len(blocks[X]) != len(blocks[name]):
            sizes = find_sizes(X), find_sizes(name)
        if not all(sizes) or sizes[0] == sizes[1]:
            continue
        if sum(sizes[0]) != sum(sizes[1]):
            raise ValueError(
                f"{X} has {sum(sizes[0])} rows, but {name} has {sum(sizes[1])}."
            )
        columns[name] = _recut(blocks[name], sizes[1], sizes[0])
    return columns


def _recut(blocks: list[Any], sizes: Any, new_sizes: Any) -> list[Any]:
    starts, new_blocks = first_rows(np.array(sizes)), []
    for start, stop in pairwise([0, *np.cumsum(new_sizes).tolist()]):
        first, last = np.searchsorted(starts, [start, max(start, stop - 1)], "right") - 1
        rows = start - starts[first], stop - starts[first]
        new_blocks.append(dask.delayed(_take_rows)(*rows, *blocks[first : last + 1]))
    return new_blocks


def _take_rows(start: int, stop: int, *blocks: Any) -> Any:
    if not hasattr(blocks[0], "iloc"):
        return np.concatenate(blocks)[start:stop]
    import pandas as pd

    return pd.concat(blocks).iloc[start:stop]
