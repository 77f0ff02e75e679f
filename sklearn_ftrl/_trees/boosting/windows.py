"""Boosting on a stream: each layer is grown from the next rows, which are then forgotten."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from sklearn_ftrl._batches.cache import Arrays
from sklearn_ftrl._batches.sources import Source
from sklearn_ftrl._batches.stream import windows
from sklearn_ftrl._kernels.binning import Bins
from sklearn_ftrl._kernels.grower import Grower
from sklearn_ftrl._trees.boosting.rules import TreeRules
from sklearn_ftrl._trees.boosting.tree_shard import OpenTree, Shard
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree
from sklearn_ftrl.boosting.shards import Shards

# These take a pass over the whole stream, whose start may lack a class. So does the first
# sketch, unless the bins will be refreshed. All else is asked of the present window.
WHOLE_STREAM_QUESTIONS = ("census", "class_counts")


class Windows(Shards):
    """One window of ``n_rows`` rows at a time, going round and round a source."""

    def __init__(self, source: Source, n_rows: int, n_threads: int) -> None:
        self._source, self._n_rows, self._n_threads = source, n_rows, n_threads
        endless = chain.from_iterable(map(Source.results, repeat(source)))
        self._upcoming = windows(endless, n_rows=n_rows)
        self._n_rows_read = 0
        self._shard = self._open(next(self._upcoming))
        self._is_unused, self._sketches_all = True, False
        # What a new window must be told.
        self._settings: dict[str, tuple[Any, ...]] = {}
        self._beginnings: dict[int, tuple[Any, ...]] = {}

    def _open(self, rows: Arrays) -> Shard:
        runs = [(self._n_rows_read, len(rows[1]))]
        self._n_rows_read += len(rows[1])
        return Shard(*rows, self._n_threads, runs=runs)

    def ask(self, method: str, *args: Any) -> Iterable[Any]:
        is_wide = method in WHOLE_STREAM_QUESTIONS or self._sketches_all
        shards = self._whole_stream() if is_wide else [self._shard]
        return (getattr(shard, method)(*args) for shard in shards)

    def _whole_stream(self) -> Iterator[Shard]:
        for rows in windows(self._source.results(), n_rows=self._n_rows):
            shard = Shard(*rows, self._n_threads)
            if "set_weighting" in self._settings:
                shard.set_weighting(*self._settings["set_weighting"])
            yield shard

    def tell(self, method: str, *args: Any) -> None:
        if method == "begin_tree":
            self._beginnings[args[0]] = args
        elif method in ("set_weighting", "set_bins"):
            self._settings[method] = args
        getattr(self._shard, method)(*args)

    def find_bins(self, rules: TreeRules, trees: dict[int, OpenTree] | None) -> Bins:
        self._sketches_all = rules.refresh_bins is None
        bins = super().find_bins(rules, trees)
        self._sketches_all = False
        return bins

    def histogram_source(
        self, position: int, is_active: np.ndarray | None, least_hessian: float
    ) -> Any:
        return self._shard.histogram_source(position, is_active, least_hessian)

    def begin_layer(self, forest: Callable[[], Forest], growers: dict[int, Grower]) -> None:
        """Take the next window, score it, and lead its rows to the open trees' leaves."""
        if self._is_unused:
            self._is_unused = False
            return
        del self._shard
        shard = self._shard = self._open(next(self._upcoming))
        finished = forest()
        shard.set_weighting(*self._settings["set_weighting"])
        shard.set_bins(self._settings["set_bins"][0], None)
        shard.set_scores(finished if finished.n_trees else finished.bias)
        for position, grower in growers.items():
            # By raw values, since earlier splits may have been made in other bins.
            tree = Tree.from_splits(grower.splits, *grower.to_arrays())
            alone = Forest.from_trees(
                [tree], tree.value[0], finished.n_features, finished.zero_as_missing
            )
            shard.begin_tree(*self._beginnings[position])
            leaves = alone.leaves(shard.X, self._n_threads)[:, 0]
            shard.seat_rows(position, leaves, len(tree.left))
