"""Rows in several shards, on disk or on other machines, whose histograms are added up."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sklearn_ftrl._kernels.histogram import Histogram
from sklearn_ftrl.boosting.shard import LayerSums, Listed
from sklearn_ftrl.boosting.shards import Shards
from sklearn_ftrl.data.batch_sources import Group

# The questions that a rebuilt shard must hear again, since they leave something behind.
LASTING_QUESTIONS = ("encode",)


class Scattered(Shards):
    """A group of `Shard` objects."""

    def __init__(self, group: Group) -> None:
        self._group = group

    def ask(self, method: str, *args: Any) -> Iterable[Any]:
        return self._group.ask(method, *args, changes_state=method in LASTING_QUESTIONS)

    def tell(self, method: str, *args: Any) -> None:
        self._group.tell(method, *args)

    def histogram_source(
        self, position: int, is_active: np.ndarray | None, least_hessian: float
    ) -> Any:
        return _SummedSource(self._group, position, is_active)


class _SummedSource:
    """Fills all the histograms that a grower wants with one question to each shard."""

    def __init__(self, group: Group, position: int, is_active: np.ndarray | None) -> None:
        self._group, self._tree = group, (position, is_active)

    def smaller_child(self, splits: np.ndarray, left: int) -> None:
        """Leave the choice to the Hessians, which saves a question."""

    def fill(
        self, splits: np.ndarray, nodes: list[int], histograms: list[Histogram]
    ) -> None:
        sums = self._group.add_up(add_layer_sums, "sum_nodes", *self._tree, splits, nodes)
        for histogram, dense, listed in zip(histograms, *sums, strict=True):
            histogram.set_arrays(dense, *(listed or (np.empty(0, np.int32), dense[:0])))


def add_layer_sums(first: LayerSums, second: LayerSums) -> LayerSums:
    """Return the sums of both sets of rows."""
    listed = list(map(_add_listed, first.listed, second.listed))
    return LayerSums(first.dense + second.dense, listed)


def _add_listed(first: Listed, second: Listed) -> Listed:
    if first is None or second is None:
        return first or second
    cells, words = (np.concatenate(pair) for pair in zip(first, second, strict=True))
    # A stable sort merges two rising runs in linear time.
    order = np.argsort(cells, kind="stable")
    starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    return cells[order[starts]], np.add.reduceat(words[order], starts)
