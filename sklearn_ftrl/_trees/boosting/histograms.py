"""Where a grower gets its histograms: from one shard, or added up over several."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._kernels.histogram import Histogram
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard


def histogram_source(
    shards: Shards[TreeShard],
    position: int,
    is_active: np.ndarray | None,
    least_hessian: float,
) -> Any:
    """Return the source of one tree's histograms, for the slots under a mask.

    It may leave out sparse slots whose entries have less than ``least_hessian`` in all.
    """
    if (shard := shards.only_shard()) is not None:
        return shard.histogram_source(position, is_active, least_hessian)
    return _SummedSource(shards, position, is_active)


class _SummedSource(NamedTuple):
    """Fills all the histograms that a grower wants with one question to each shard."""

    shards: Shards[TreeShard]
    position: int
    is_active: np.ndarray | None

    def smaller_child(self, splits: np.ndarray, left: int) -> None:
        """Let the grower judge by the Hessians, since counting rows would take a question."""

    def fill(
        self, splits: np.ndarray, nodes: list[int], histograms: list[Histogram]
    ) -> None:
        sums = self.shards.add_integers(
            TreeShard.sum_nodes, self.position, self.is_active, splits, nodes
        )
        for histogram, dense, listed in zip(
            histograms, sums.dense, sums.listed, strict=True
        ):
            histogram.set_arrays(dense, *(listed or (np.empty(0, np.int32), dense[:0])))
