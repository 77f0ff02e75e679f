"""How the boosting loop reaches its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sklearn_ftrl._base.quantiles.summary import Sketch
from sklearn_ftrl._base.quantiles.tally import map_tallies
from sklearn_ftrl._kernels.binning import Bins
from sklearn_ftrl._kernels.grower import Grower
from sklearn_ftrl._trees.binning.bins import assemble_bins, find_cuts
from sklearn_ftrl._trees.boosting.rules import TreeRules
from sklearn_ftrl._trees.boosting.tree_shard import OpenTree, Shard
from sklearn_ftrl._trees.forest.forest import Forest

# Without a `sketch_eps`, a sketched cut is off by at most this share of a bucket.
SKETCH_ERROR_IN_BUCKETS = 1 / 4


class Shards(ABC):
    """Some `Shard` objects, which all get the same calls in the same order."""

    @abstractmethod
    def ask(self, method: str, *args: Any) -> Iterable[Any]:
        """Call a method of every shard, and return the answers, which must all be read."""

    def tell(self, method: str, *args: Any) -> None:
        """Call a method without an answer; it may be put off until the next question."""
        list(self.ask(method, *args))

    def add_up(self, method: str, *args: Any) -> np.ndarray:
        """Return the sum of the answers."""
        answers = iter(self.ask(method, *args))
        return sum(answers, next(answers))

    def begin_layer(self, forest: Callable[[], Forest], growers: dict[int, Grower]) -> None:
        """Hear that gradients are due, which is when a stream moves on to new rows."""
        return

    @abstractmethod
    def histogram_source(
        self, position: int, is_active: np.ndarray | None, least_hessian: float
    ) -> Any:
        """Return the source from which a grower gets histograms summed over the shards.

        It may leave out sparse slots whose entries have less than ``least_hessian`` in all.
        """

    def find_bins(self, rules: TreeRules, trees: dict[int, OpenTree] | None) -> Bins:
        """Choose bins by weight, or by the Hessians in the open nodes of ``trees``."""
        eps = rules.sketch_eps or SKETCH_ERROR_IN_BUCKETS / rules.max_bins
        sketch = Sketch(eps, rules.max_bins)
        for other in self.ask("sketch", eps, rules.max_bins, trees):
            sketch.absorb(other)
        cuts = find_cuts(sketch.summary().to_tally(), rules.max_bins, rules.zero_as_missing)
        return assemble_bins([cuts], rules.zero_as_missing)


class InMemory(Shards):
    """All the rows in one shard, which allows exact quantiles."""

    def __init__(self, shard: Shard, n_threads: int) -> None:
        self.shard, self._n_threads = shard, n_threads

    def ask(self, method: str, *args: Any) -> list[Any]:
        return [getattr(self.shard, method)(*args)]

    def histogram_source(
        self, position: int, is_active: np.ndarray | None, least_hessian: float
    ) -> Any:
        return self.shard.histogram_source(position, is_active, least_hessian)

    def find_bins(self, rules: TreeRules, trees: dict[int, OpenTree] | None) -> Bins:
        if rules.sketch_eps is not None:
            return super().find_bins(rules, trees)
        cuts = map_tallies(
            lambda tally: find_cuts(tally, rules.max_bins, rules.zero_as_missing),
            self.shard.X,
            self.shard.bin_masses(trees),
            self._n_threads,
        )
        return assemble_bins(cuts, rules.zero_as_missing)
