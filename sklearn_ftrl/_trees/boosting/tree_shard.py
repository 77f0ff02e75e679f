"""One part of the rows, with everything that boosting keeps about each row."""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.memory import Allocator, copy_with
from sklearn_ftrl._base.quantiles.summary import Sketch
from sklearn_ftrl._kernels import leaves, sampling
from sklearn_ftrl._kernels.accumulate import Accumulator
from sklearn_ftrl._kernels.binning import Bins
from sklearn_ftrl._kernels.cells import CellFormat
from sklearn_ftrl._kernels.gradients import encode_gradients
from sklearn_ftrl._kernels.histogram import Histogram
from sklearn_ftrl._kernels.partition import Partition, number_rows
from sklearn_ftrl._trees.binning.binned import BinnedRows, bin_rows
from sklearn_ftrl._trees.boosting.units import Census, Weighting
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.losses import Loss

MAX_SHARD_ROWS = 2**31 - 1


class OpenTree(NamedTuple):
    """A tree that is still growing, as far as shards need to know it."""

    splits: np.ndarray
    open_nodes: list[int]


# The occupied cells of a histogram's sparse slots and their words, or None if there are none.
Listed = tuple[np.ndarray, np.ndarray] | None


class LayerSums(NamedTuple):
    """The histograms of some nodes, in the form in which they travel."""

    dense: np.ndarray  # (n_nodes, 1 + n_dense_cells, n_words)
    listed: list[Listed]


class _TreeRows(NamedTuple):
    order: np.ndarray
    drawn: Partition
    # Rows left out by subsampling add to no histogram, but need their leaves too.
    others: Partition


class Shard:
    """Rows of positive weight, and their bins, scores and gradients.

    The boosting loop reaches rows only through these methods, by name, so a shard may lie
    in this process or in another. What they return is small, and adds up over shards.
    Within a round, a tree is known by its position.

    Parameters
    ----------
    X, y, weights
        Checked rows; class labels are positions.
    runs
        The stretches of all the data that these rows are, as (first row, length).
    is_held_out
        Validation rows follow the trees but are never summed.
    """

    def __init__(
        self,
        X: Matrix,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_threads: int,
        *,
        runs: list[tuple[int, int]] | None = None,
        is_held_out: bool = False,
        allocate: Allocator = np.empty,
    ) -> None:
        if len(y) > MAX_SHARD_ROWS:
            raise ValueError(f"More than {MAX_SHARD_ROWS} rows at once; use fit_batches.")
        self.X, self.weights, self.n_rows = X, weights, len(y)
        self._n_threads, self._runs = n_threads, runs or [(0, len(y))]
        self._is_held_out, self._allocate = is_held_out, allocate
        self.targets = allocate((y.size // len(y), len(y)), np.float64)
        self.targets[:] = y.T
        # Partitions use this as scratch, between one labelling of the rows and the next.
        self._node_of_row = allocate(len(y), np.int32)
        self._words = np.empty((0, 0, 0), dtype=np.int64)
        self._trees: dict[int, _TreeRows] = {}
        self._idle_trees: list[_TreeRows] = []
        # The tree that the accumulator is ready for; readying it takes a pass over the slots.
        self._served: int | None = None

    # Weights

    def census(self) -> Census:
        """Count and weigh the rows."""
        if self.weights is None:
            return Census(self.n_rows, float(self.n_rows), float(self.n_rows), 1.0)
        n_repeats = np.maximum(self.weights, 1).sum()
        return Census(self.n_rows, self.weights.sum(), n_repeats, self.weights.min())

    def class_counts(self, n_classes: int, unit: float) -> np.ndarray:
        """Return each class's sample weight, in whole units."""
        labels = self.targets[0].astype(np.intp)
        if self.weights is None:
            return np.bincount(labels, minlength=n_classes) / unit
        return np.bincount(labels, np.maximum(np.rint(self.weights / unit), 1), n_classes)

    def set_weighting(self, weighting: Weighting) -> None:
        """Fix each row's class weight, and its mass: its whole weight, in whole units."""
        self._weighting = weighting
        self._class_weights = self._loss_weights = self.masses = None
        factors, weights = weighting.class_weights, self.weights
        if weighting.is_uniform and not self._is_held_out:
            return
        by_class, by_row = np.ones(1), np.ones(self.n_rows) if weights is None else weights
        if factors is not None:
            by_class = self._class_weights = copy_with(
                self._allocate, factors[self.targets[0].astype(np.intp)]
            )
        self._loss_weights = (
            weights if factors is None else copy_with(self._allocate, by_class * by_row)
        )
        # As for gradients, rounding comes before the sample weight.
        steps = np.rint(by_class * weighting.weight_unit / weighting.mass_unit)
        masses = np.rint(steps * (by_row / weighting.weight_unit))
        self.masses = copy_with(self._allocate, np.maximum(masses, by_class > 0))

    def row_masses(self) -> np.ndarray:
        """Return the masses, also if they are all alike."""
        if self.masses is not None:
            return self.masses
        return np.broadcast_to(1 / self._weighting.mass_unit, self.n_rows)

    # Bins

    def bin_masses(self, trees: dict[int, OpenTree] | None) -> np.ndarray | None:
        """Return what bins should share out: weight, or the Hessians of rows in open nodes."""
        if trees is None:
            return self.masses
        masses = np.zeros(self.n_rows)
        for position, tree in trees.items():
            self._label(position, tree.splits)
            is_open = np.isin(self._node_of_row, tree.open_nodes)
            masses += is_open * self._formats[position].hessian_traces(
                self._words[position]
            )
        return masses

    def sketch(
        self, eps: float, max_bins: int, trees: dict[int, OpenTree] | None
    ) -> Sketch:
        """Sketch the columns."""
        sketch = Sketch(eps, max_bins)
        sketch.add_rows(self.X, self.bin_masses(trees), self._n_threads)
        return sketch

    def set_bins(self, bins: Bins, trees: dict[int, OpenTree] | None) -> None:
        """Bin the rows, which first follow the splits that were made in the old bins."""
        for position, tree in (trees or {}).items():
            self._follow(position, tree.splits)
        self._binned: BinnedRows = bin_rows(
            self.X,
            bins,
            self._n_threads,
            with_tiles=not self._is_held_out,
            allocate=self._allocate,
        )
        self._accumulator, self._served = Accumulator(self._binned, self._n_threads), None
        for rows in [*self._trees.values(), *self._idle_trees]:
            rows.drawn.rebin(self._binned)
            rows.others.rebin(self._binned)

    def forget_values(self) -> None:
        """Free the raw values, once the bins and the starting scores are final."""
        del self.X

    # Scores and gradients

    def set_scores(self, start: Forest | np.ndarray) -> None:
        """Start from constants or from a forest's scores."""
        if isinstance(start, Forest):
            scores = start.scores(self.X, self._n_threads).T
        else:
            scores = start[:, None]
        if not hasattr(self, "scores"):
            self.scores = self._allocate((len(scores), self.n_rows), np.float64)
        self.scores[:] = scores
        self._pending_scores: np.ndarray | None = None

    def total_loss(self, loss: Loss) -> np.ndarray:
        """Return the weighted sum of the losses, and the sum of the weights."""
        weights = self._loss_weights
        total = loss.total(self.scores, self.targets, weights, self._n_threads)
        return np.array([total, self.n_rows if weights is None else weights.sum()])

    def encode(
        self, loss: Loss, formats: list[CellFormat], is_mid_tree: bool
    ) -> np.ndarray:
        """Compute each row's words in the given formats; return the totals by output."""
        scores = self._pending_scores if is_mid_tree else self.scores
        assert scores is not None
        shape = (len(formats), self.n_rows, formats[0].n_words)
        if self._words.shape != shape:
            self._words = self._allocate(shape, np.int64)
        self._formats, self._served = formats, None
        return encode_gradients(
            loss.kind,
            loss.parameter,
            scores,
            loss.kernel_targets(scores, self.targets, with_pairs=formats[0].is_full),
            self.weights,
            self._class_weights,
            self._weighting.weight_unit,
            formats,
            self._words,
            self._n_threads,
        )

    def sum_words(self) -> np.ndarray:
        """Return the (n_trees, n_words) sums over all rows."""
        return np.einsum("trw->tw", self._words)

    # Trees

    def begin_tree(self, position: int, subsample: float, key: int) -> None:
        """Put the rows in the root of a new tree."""
        if self._idle_trees:
            rows = self._idle_trees.pop()
        else:
            partitions = (
                Partition(self._binned, self._node_of_row, self._n_threads) for _ in "12"
            )
            rows = _TreeRows(self._allocate(self.n_rows, np.int32), *partitions)
        n_drawn = self.n_rows
        if subsample < 1 and not self._is_held_out:
            n_drawn = self._draw_rows(rows.order, subsample, key)
        else:
            number_rows(rows.order, self._n_threads)
        rows.drawn.restart(rows.order[:n_drawn])
        rows.others.restart(rows.order[n_drawn:])
        self._trees[position], self._served = rows, None

    def _draw_rows(self, order_out: np.ndarray, share: float, key: int) -> int:
        """List the drawn rows and then the others; return the number drawn."""
        if len(self._runs) == 1:
            return sampling.draw_rows(order_out, self._runs[0][0], share, key)
        drawn, others, start = [], [], 0
        for first_row, size in self._runs:
            order = np.empty(size, np.int32)
            n_drawn = sampling.draw_rows(order, first_row, share, key)
            drawn.append(order[:n_drawn] + start)
            others.append(order[n_drawn:] + start)
            start += size
        np.concatenate(drawn + others, out=order_out)
        return sum(map(len, drawn))

    def seat_rows(self, position: int, leaves: np.ndarray, n_nodes: int) -> None:
        """Move the rows from the root of a new tree to given leaves of a half-grown one."""
        tree = self._trees[position]
        n_drawn = tree.drawn.leaf_sizes(np.empty((0, 4), np.int32))[0]
        parts = np.split(tree.order, [n_drawn])
        for partition, rows in zip((tree.drawn, tree.others), parts, strict=True):
            rows[:] = rows[np.argsort(leaves[rows], kind="stable")]
            partition.restart(rows, np.bincount(leaves[rows], minlength=n_nodes))

    def sum_nodes(
        self,
        position: int,
        is_active: np.ndarray | None,
        splits: np.ndarray,
        nodes: list[int],
    ) -> LayerSums:
        """Return the histograms of some nodes, to be added to other shards'."""
        if self._served != position:
            self.histogram_source(position, is_active)
        source, bins = self._accumulator, self._binned.bins
        n_cells, n_words = bins.first_cells[bins.n_dense], self._words.shape[2]
        histogram = Histogram(n_cells, n_words)
        sums = LayerSums(np.empty((len(nodes), 1 + n_cells, n_words), np.int64), [])
        for node, dense in zip(nodes, sums.dense, strict=True):
            source.fill(splits, [node], [histogram])
            dense[:], cells, words = histogram.to_arrays()
            sums.listed.append((cells, words) if len(cells) else None)
        return sums

    def histogram_source(
        self, position: int, is_active: np.ndarray | None, least_hessian: float = 0.0
    ) -> Accumulator:
        """Return what fills a tree's histograms, for the slots under a mask.

        Only a shard that holds all the rows can judge slots by ``least_hessian``.
        """
        self._accumulator.serve(
            self._trees[position].drawn,
            self._words[position],
            self._formats[position],
            is_active,
            least_hessian,
        )
        self._served = position
        return self._accumulator

    def _follow(self, position: int, splits: np.ndarray) -> None:
        self._trees[position].drawn.follow(splits)
        self._trees[position].others.follow(splits)

    def _label(self, position: int, splits: np.ndarray) -> None:
        self._follow(position, splits)
        self._trees[position].drawn.label_rows(splits, self._node_of_row)
        self._trees[position].others.label_rows(splits, self._node_of_row)

    def preview_tree(self, position: int, splits: np.ndarray, values: np.ndarray) -> None:
        """Set a tree's outputs in the scores that gradients use in the middle of a tree."""
        if self._pending_scores is None:
            self._pending_scores = self._allocate(self.scores.shape, np.float64)
        self._label(position, splits)
        self._add_values(position, values, self._pending_scores)

    def end_tree(
        self, position: int, splits: np.ndarray, survivors: np.ndarray | None
    ) -> None:
        """Label the rows with their leaves; ``survivors`` renumbers a pruned tree's nodes."""
        self._label(position, splits)
        rows = self._trees.pop(position)
        self._idle_trees.append(rows)
        self._leaf_sizes = rows.drawn.leaf_sizes(splits) + rows.others.leaf_sizes(splits)
        if survivors is not None:
            self._node_of_row[:] = survivors[self._node_of_row]
            self._leaf_sizes = np.bincount(survivors, self._leaf_sizes)

    def gather_in_root(self) -> None:
        """Label the rows as if a tree had only its root."""
        self._node_of_row[:] = 0

    def leaf_masses(self) -> np.ndarray:
        """Return the mass of the rows that end in each node of the last tree."""
        if self.masses is None:
            return self._leaf_sizes / self._weighting.mass_unit
        return np.bincount(self._node_of_row, self.masses, len(self._leaf_sizes))

    def tally_digits(self, output: int, prefixes: np.ndarray, shift: int) -> np.ndarray:
        """Take one step in the search for a quantile of each leaf's residuals."""
        return leaves.tally_digits(
            self.targets[output],
            self.scores[output],
            self._node_of_row,
            self.row_masses(),
            prefixes,
            shift,
            self._n_threads,
        )

    def add_leaf_values(self, position: int, values: np.ndarray) -> None:
        """Add the last tree to the scores."""
        self._add_values(position, values, self.scores)

    def _add_values(
        self, position: int, values: np.ndarray, scores_out: np.ndarray
    ) -> None:
        outputs = slice(position, position + values.shape[1])
        leaves.add_node_values(
            self.scores[outputs],
            self._node_of_row,
            values,
            scores_out[outputs],
            self._n_threads,
        )
