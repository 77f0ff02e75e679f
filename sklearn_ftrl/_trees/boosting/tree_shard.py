"""One part of the rows, with all that boosting keeps for them.

The methods here change a shard, and are sent by `Shards.tell`. What is asked of shards is a
function, which stands beside the code that combines the answers.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.memory import copy_with
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._kernels.trees.accumulate import Accumulator
from sklearn_ftrl._kernels.trees.binning import Bins
from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.gradients import encode_gradients
from sklearn_ftrl._kernels.trees.leaves import add_node_values
from sklearn_ftrl._kernels.trees.sampling import draw_rows, draw_rows_by_size
from sklearn_ftrl._trees.binning.binned import bin_rows
from sklearn_ftrl._trees.boosting.partitions import OpenTree, Partitions
from sklearn_ftrl._trees.boosting.units import Weighting
from sklearn_ftrl._trees.boosting.weights import RowWeights, weigh_rows
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.losses.base import Loss, Trace


class Gradients(NamedTuple):
    """Each row's gradients and Hessians in fixed point, for the trees of one round."""

    formats: list[CellFormat]
    words: np.ndarray  # (n_trees, n_rows, n_words)
    totals: np.ndarray  # (n_outputs, 3): what `choose_units` reads.


class TreeShard:
    """Rows of positive weight. Validation rows (``is_held_out``) fill no histogram.

    A tree's ``position`` is its place among those of its round.
    """

    def __init__(self, rows: Rows, site: Site, *, is_held_out: bool = False) -> None:
        self.X, self.n_rows = rows.X, len(rows.y)
        self.site, self._is_held_out = site, is_held_out
        # The kernels read one output after another.
        by_output = copy_with(site.allocate, rows.y.reshape(self.n_rows, -1).T, np.float64)
        self.rows = replace(rows, X=None, y=by_output.T)
        self.weights = RowWeights()
        self.partitions = Partitions(self.n_rows, site)
        self.gradients = Gradients([], np.empty(0, np.int64), np.empty(0))
        # Both are (n_outputs, n_rows). The second includes the trees that are still growing.
        self.scores = self._mid_tree_scores = np.empty((0, self.n_rows))
        self.trace: Trace | None = None
        self._accumulators: dict[int | None, Accumulator] = {}
        # The tree that the accumulator is set up for; a change takes a pass over the slots.
        self._ready_position: int | None = None

    def set_weighting(self, weighting: Weighting) -> None:
        if weighting.is_uniform and not self._is_held_out:
            self.weights = RowWeights(weighting.weight_unit, weighting.mass_unit)
        else:
            self.weights = weigh_rows(self.rows, weighting, self.site.allocate)

    def set_bins(self, bins: Bins, trees: dict[int, OpenTree] | None) -> None:
        """Bin the rows anew, after applying the splits that were made in the old bins."""
        for position, tree in (trees or {}).items():
            self.partitions.follow(position, tree.splits)
        n_threads, allocate, _ = self.site
        binned = bin_rows(
            self.X, bins, n_threads, with_tiles=not self._is_held_out, allocate=allocate
        )
        self.partitions.rebin(binned)
        self._accumulators, self._ready_position = {}, None

    def set_scores(self, start: Forest | np.ndarray, with_offset: bool = True) -> None:
        """Start from constants or from a forest's scores, and the rows' offsets."""
        if isinstance(start, Forest):
            scores = start.sums(self.X, self.site.n_threads).T
        else:
            scores = start[:, None]
        self.scores = self._reuse(self.scores, (len(scores), self.n_rows))
        self.scores[:] = scores
        if with_offset and self.rows.offset is not None:
            # Any slopes come after the scores, and take no offset.
            has_slopes = self.rows.slope_inputs is not None
            self.scores[: self.rows.offset.shape[1] if has_slopes else None] += (
                self.rows.offset.T
            )
        self.trace = None

    def forget_values(self) -> None:
        """Free the raw values, once the bins and the starting scores are final."""
        self.X = None

    def follow_loss(self, loss: Loss) -> None:
        self.trace = loss.follow(self.trace, self.scores, self.rows, self.weights.combined)

    def encode(self, loss: Loss, formats: list[CellFormat], is_mid_tree: bool) -> None:
        """Compute each row's gradients and Hessians, as words of the given formats."""
        scores = self._mid_tree_scores if is_mid_tree else self.scores
        shape = len(formats), self.n_rows, formats[0].n_words
        n_threads = self.site.n_threads
        words = self._reuse(self.gradients.words, shape)
        targets = loss.kernel_targets(
            scores, self.rows, with_pairs=formats[0].is_full, n_threads=n_threads
        )
        totals = encode_gradients(
            loss.kind,
            loss.parameter,
            scores,
            targets,
            self.rows.weights,
            self.weights.by_class,
            self.weights.weight_unit,
            formats,
            words,
            n_threads,
        )
        self.gradients, self._ready_position = Gradients(formats, words, totals), None

    def begin_tree(
        self, position: int, subsample: float, key: int, usual_size: float = 0.0
    ) -> None:
        """Draw a share of the rows, or draw them by their sizes if there is a usual one."""

        def draw(order: np.ndarray, first_row: int, run: slice) -> int:
            if not usual_size:
                return draw_rows(order, first_row, subsample, key)
            formats, words, _ = self.gradients
            cells = words[position, run], formats[position]
            return draw_rows_by_size(order, first_row, usual_size, key, *cells)

        is_sampled = (subsample < 1 or usual_size) and not self._is_held_out
        self.partitions.begin(position, draw if is_sampled else None)
        self._ready_position = None

    def accumulator(
        self,
        position: int,
        is_active: np.ndarray | None,
        least_hessian: float = 0.0,
        place: int | None = None,
    ) -> Accumulator:
        """Return what fills a tree's histograms, for the slots under a mask.

        It may leave out sparse slots whose entries have less than ``least_hessian`` in all, so
        that must be 0 unless this shard holds all the rows. Trees that grow side by side each
        have a ``place``, and one thread.
        """
        if place not in self._accumulators:
            n_threads = self.site.n_threads if place is None else 1
            self._accumulators[place] = Accumulator(self.partitions.binned, n_threads)
        source, (formats, words, _) = self._accumulators[place], self.gradients
        rows = self.partitions.trees[position].drawn
        source.serve(rows, words[position], formats[position], is_active, least_hessian)
        self._ready_position = position if place is None else None
        return source

    def ready_accumulator(self, position: int, is_active: np.ndarray | None) -> Accumulator:
        """Like `accumulator`, but set up only if the tree, its bins or its gradients are new."""
        if self._ready_position == position:
            return self._accumulators[None]
        return self.accumulator(position, is_active)

    def set_mid_tree_scores(
        self, position: int, splits: np.ndarray, values: np.ndarray
    ) -> None:
        """Score the rows as if a growing tree ended here, for the next layer's gradients."""
        self._mid_tree_scores = self._reuse(self._mid_tree_scores, self.scores.shape)
        self.partitions.label(position, splits)
        self.add_leaf_values(position, values, self._mid_tree_scores)

    def end_tree(
        self, position: int, splits: np.ndarray, new_nodes: np.ndarray | None
    ) -> None:
        self.partitions.end(position, splits, new_nodes)

    def add_leaf_values(
        self, position: int, values: np.ndarray, out: np.ndarray | None = None
    ) -> None:
        """Add the tree that labelled the rows last to the scores, by default in place."""
        outputs = slice(position, position + values.shape[1])
        out = self.scores if out is None else out
        nodes, n_threads = self.partitions.node_of_row, self.site.n_threads
        add_node_values(self.scores[outputs], nodes, values, out[outputs], n_threads)

    def _reuse(self, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return the array if it has this shape, and otherwise a new one of its type."""
        return array if array.shape == shape else self.site.allocate(shape, array.dtype)
