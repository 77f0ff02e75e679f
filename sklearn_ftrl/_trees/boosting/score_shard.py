"""A shard's scores, and the gradients and residuals that follow from them."""

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._kernels import leaves
from sklearn_ftrl._kernels.cells import CellFormat
from sklearn_ftrl._kernels.gradients import encode_gradients
from sklearn_ftrl._trees.boosting.weight_shard import WeightShard
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.losses.base import Loss, Trace


class ScoreShard(WeightShard):
    """Holds (n_outputs, n_rows) scores, and each row's gradients and Hessians as words."""

    def __init__(self, rows: Rows, site: Site, *, is_held_out: bool = False) -> None:
        super().__init__(rows, site, is_held_out=is_held_out)
        # Valid only just after the rows are labelled, since partitions use it as scratch.
        self._node_of_row = site.allocate(self.n_rows, np.int32)
        self._words = np.empty((0, 0, 0), dtype=np.int64)
        # The tree that the accumulator is set up for; a change takes a pass over the slots.
        self._ready_position: int | None = None

    def set_scores(self, start: Forest | np.ndarray, with_offset: bool = True) -> None:
        """Start from constants or from a forest's scores, and the rows' offsets."""
        if isinstance(start, Forest):
            scores = start.scores(self.X, self._n_threads).T
        else:
            scores = start[:, None]
        if len(getattr(self, "scores", ())) != len(scores):
            self.scores = self._allocate((len(scores), self.n_rows), np.float64)
        self.scores[:] = scores
        if with_offset and self._rows.offset is not None:
            self.scores += self._rows.offset.T
        self._pending_scores: np.ndarray | None = None
        self._trace: Trace | None = None

    def has_offset(self) -> bool:
        return self._rows.offset is not None

    def mean_offsets(self) -> np.ndarray:
        assert self._rows.offset is not None
        return np.average(self._rows.offset, axis=0, weights=self._loss_weights)

    def follow_loss(self, loss: Loss) -> None:
        """Bring the total of a loss that `is_followed` up to date."""
        self._trace = loss.follow(self._trace, self.scores, self._rows, self._loss_weights)

    def total_loss(self, loss: Loss) -> np.ndarray:
        """Return the weighted sum of the losses, and the sum of the weights."""
        weights = self._loss_weights
        total = (
            self._trace.total
            if self._trace
            else loss.total(self.scores, self._rows, weights, self._n_threads)
        )
        return np.array([total, self.n_rows if weights is None else weights.sum()])

    def encode(self, loss: Loss, formats: list[CellFormat], is_mid_tree: bool) -> None:
        """Compute each row's words in the given formats."""
        scores = self._pending_scores if is_mid_tree else self.scores
        assert scores is not None
        shape = (len(formats), self.n_rows, formats[0].n_words)
        if self._words.shape != shape:
            self._words = self._allocate(shape, np.int64)
        self._formats, self._ready_position = formats, None
        self._gradient_totals = encode_gradients(
            loss.kind,
            loss.parameter,
            scores,
            loss.kernel_targets(
                scores, self._rows, with_pairs=formats[0].is_full, n_threads=self._n_threads
            ),
            self.weights,
            self._class_weights,
            self._weighting.weight_unit,
            formats,
            self._words,
            self._n_threads,
        )

    def gradient_totals(self) -> np.ndarray:
        """Return, by output, what the last `encode` measured for `choose_units`."""
        return self._gradient_totals

    def sum_words(self) -> np.ndarray:
        """Return the (n_trees, n_words) sums over all rows."""
        return np.einsum("trw->tw", self._words)

    def label_all_as_root(self) -> None:
        """Label the rows as if a tree had only its root."""
        self._node_of_row[:] = 0

    def tally_digits(self, output: int, prefixes: np.ndarray, shift: int) -> np.ndarray:
        """Take one step in the search for a quantile of each leaf's residuals."""
        return leaves.tally_digits(
            *self._residuals(output), prefixes, shift, self._n_threads
        )

    def leaf_quantiles(self, output: int, n_nodes: int, share: float) -> np.ndarray:
        """Return a quantile of each leaf's residuals in this shard alone."""
        return leaves.leaf_quantiles(
            *self._residuals(output), n_nodes, share, self._n_threads
        )

    def _residuals(
        self, output: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        masses = self.masses
        if masses is None:
            masses = np.broadcast_to(1 / self._weighting.mass_unit, self.n_rows)
        return self.targets[output], self.scores[output], self._node_of_row, masses
