"""The boosting loop, the same for rows in memory, on disk and on other machines."""

import math
from collections.abc import Callable
from typing import Concatenate

import numpy as np

from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._batches.shards import Arguments, Shards
from sklearn_ftrl._kernels.cells import CellFormat
from sklearn_ftrl._kernels.grower import Grower, grow_trees
from sklearn_ftrl._kernels.histogram import HistogramPool
from sklearn_ftrl._kernels.nodes import route_unseen_gaps
from sklearn_ftrl._kernels.sampling import choose_features, derive_key
from sklearn_ftrl._kernels.split import SplitFinder
from sklearn_ftrl._trees.boosting.partition_shard import OpenTree
from sklearn_ftrl._trees.boosting.rules import TreeRules
from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard, histogram_source
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree, prune, replace_leaves
from sklearn_ftrl._trees.losses.base import Loss

# Each of these random draws derives its own key from the round's.
_ROWS, _TREE_FEATURES, _SPLIT_FEATURES = range(3)
# Trees that grow side by side come in groups of at most this many for each thread...
MAX_TREES_PER_THREAD = 8
# ...and of this many cells in all, since each tree has workspaces of its own.
MAX_GROUP_CELLS = 2**24


class Booster:
    """Adds rounds of trees to a new forest, or to ``start``.

    The scores of the ``validation`` rows are kept up to date, but never learned from.
    If the targets were multiplied by ``output_factors``, `forest` divides by them again.
    """

    def __init__(
        self,
        training: TrainingSet,
        loss: Loss,
        rules: TreeRules,
        *,
        seed: int,
        n_threads: int,
        validation: Shards[TreeShard] | None = None,
        start: Forest | None = None,
        output_factors: np.ndarray | None = None,
    ) -> None:
        self.training, self.validation = training, validation
        self.loss, self.rules = loss, rules
        self._seed, self._n_threads = seed, n_threads
        self._leaf_width = rules.leaf_width(loss.n_outputs)
        self.trees_per_round = loss.n_outputs // self._leaf_width
        self._pools = [HistogramPool() for _ in range(n_threads)]
        self._finders: dict[int | None, SplitFinder] = {}

        self._units = None if output_factors is None else 1 / output_factors
        start = start and start.times(output_factors)
        if validation is not None:
            validation.tell(TreeShard.set_weighting, training.weighting)
        self._set_bins(None)
        self.trees = [] if start is None else start.trees()
        if start is not None:
            self.bias = start.bias
        elif rules.center_bias:
            self.bias = loss.best_constant(training)
        else:
            self.bias = np.zeros(loss.n_outputs)
        self._tell_all(TreeShard.set_scores, self.bias if start is None else start)

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // self.trees_per_round

    def forest(self, n_rounds: int | None = None, first_round: int = 0) -> Forest:
        """Return the model after ``n_rounds`` rounds, by default all, or what later rounds add."""
        start, stop = (
            None if at is None else at * self.trees_per_round
            for at in (first_round, n_rounds)
        )
        bias = np.zeros_like(self.bias) if first_round else self.bias
        forest = Forest.from_trees(
            self.trees[start:stop], bias, self.bins.n_features, self.rules.zero_as_missing
        )
        return forest.times(self._units)

    def mean_loss(self, shards: Shards[TreeShard]) -> float:
        """Return the weighted mean loss of the training or the validation rows."""
        if self.loss.is_followed:
            shards.tell(TreeShard.follow_loss, self.loss)
        total, weight = shards.add_up(TreeShard.total_loss, self.loss)
        return float(total / weight) if weight else math.nan

    def add_round(self) -> None:
        """Grow one tree, or one per class from the same gradients."""
        self._key = derive_key(self._seed, self.n_rounds)
        self.training.next_rows(self, {})
        self._encode_gradients(is_mid_tree=False)
        n_trees, n_groups = self.trees_per_round, self._count_groups()
        for index in range(n_groups):
            group = range(n_trees * index // n_groups, n_trees * (index + 1) // n_groups)
            growers = {position: self._begin_tree(position) for position in group}
            self._grow(growers)
            self.trees += [self._end_tree(*item) for item in growers.items()]

    def _count_groups(self) -> int:
        """Return in how many groups a round's trees grow, one group after another."""
        n_trees, n_threads = self.trees_per_round, self._n_threads
        if self.rules.changes_by_layer:  # A layer's gradients depend on all the trees.
            return 1
        # A thread for each tree needs no waiting within trees, so it beats threads in each.
        n_cells = 1 + int(self.bins.first_cells[-1])
        size = min(MAX_TREES_PER_THREAD * n_threads, MAX_GROUP_CELLS // n_cells, n_trees)
        is_local = self.training.shards.only_shard() is not None
        if size >= n_threads > 1 and is_local and not self.rules.refresh_bins:
            return -(-n_trees // size)
        return n_trees

    def _tell_all(
        self,
        method: Callable[Concatenate[TreeShard, Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        self.training.shards.tell(method, *args, **kwargs)
        if self.validation is not None:
            self.validation.tell(method, *args, **kwargs)

    def _set_bins(self, trees: dict[int, OpenTree] | None) -> None:
        self.bins = self.training.find_bins(self.rules, trees)
        self._tell_all(TreeShard.set_bins, self.bins, trees)

    def _encode_gradients(self, *, is_mid_tree: bool) -> None:
        is_full = self.rules.multiclass_strategy == "full_hessian" and self._leaf_width > 1
        self._formats = self.training.encode_gradients(
            self.loss,
            self._leaf_width,
            with_count=self.rules.min_samples_leaf > 0,
            is_full=is_full,
            is_mid_tree=is_mid_tree,
        )

    @property
    def row_key(self) -> int:
        """The random key by which this round draws its rows."""
        return self._key_for(_ROWS)

    def _key_for(self, use: int, position: int = 0) -> int:
        return derive_key(derive_key(self._key, use), position)

    def _begin_tree(self, position: int) -> Grower:
        self._tell_all(TreeShard.begin_tree, position, self.rules.subsample, self.row_key)
        key = self._key_for(_SPLIT_FEATURES, position)
        return Grower(self.rules, self._leaf_width, key)

    def _grow(self, growers: dict[int, Grower]) -> None:
        rules, is_first_layer = self.rules, True
        while growing := [at for at, grower in growers.items() if not grower.is_done]:
            if rules.boost_by == "layer" and not is_first_layer:
                self.training.next_rows(self, growers)
                shards = self.training.shards
                for at, grower in growers.items():
                    values = grower.to_arrays()[2]
                    shards.tell(TreeShard.set_pending_scores, at, grower.splits, values)
                self._encode_gradients(is_mid_tree=True)
            if rules.refresh_bins == "layer" or (rules.refresh_bins and is_first_layer):
                self._set_bins(
                    {at: OpenTree(g.splits, g.open_nodes()) for at, g in growers.items()}
                )
            if len(growers) > 1 and not rules.changes_by_layer:
                for place, at in enumerate(growing):
                    self._prepare(growers[at], at, place)
                grow_trees(list(growers.values()), self._pools)
            else:
                for at in growing:
                    self._prepare(growers[at], at, None)
                    grow_trees([growers[at]], self._pools[:1])
            is_first_layer = False

    def _prepare(self, grower: Grower, position: int, place: int | None) -> None:
        """``place`` numbers the trees that grow side by side; None gives a tree all threads."""
        ranks, n_drawn = self._draw_features(position)
        is_active = None if ranks is None else ranks >= 0
        shards, least_hessian = self.training.shards, self.rules.least_side_hessian
        source = histogram_source(shards, position, is_active, least_hessian, place)
        grower.prepare(
            source, self._finder_for(self._formats[position], place), ranks, n_drawn
        )

    def _draw_features(self, position: int) -> tuple[np.ndarray | None, int]:
        """Return each slot's rank among a tree's features, and how many a search draws."""
        if self.rules.max_features == self.rules.max_features_per_tree == 1:
            return None, 0
        # Drawn in the order of features, so that how they are stored does not matter.
        slots = self.bins.slots[self.bins.slots >= 0]
        n_chosen = math.ceil(self.rules.max_features_per_tree * len(slots))
        key = self._key_for(_TREE_FEATURES, position)
        is_chosen = choose_features(len(slots), n_chosen, key)
        ranks = np.full(len(slots), -1, dtype=np.int32)
        ranks[slots[is_chosen]] = np.arange(n_chosen)
        return ranks, math.ceil(self.rules.max_features * n_chosen)

    def _finder_for(self, cell_format: CellFormat, place: int | None) -> SplitFinder:
        finder = self._finders.get(place)
        if finder is None or not finder.switch_to(self.bins, cell_format):
            self._check_histogram_memory(cell_format)
            n_threads = self._n_threads if place is None else 1
            finder = SplitFinder(self.bins, cell_format, self.rules, n_threads)
            self._finders[place] = finder
        return finder

    def _check_histogram_memory(self, cell_format: CellFormat) -> None:
        """An oblivious layer needs all its histograms at once, and other trees two siblings'."""
        n_bytes = 8 * cell_format.n_words * int(self.bins.first_cells[self.bins.n_dense])
        remedy = "Lower max_bins, or use another multiclass_strategy."
        require_memory(2 * n_bytes, "The histograms of a split", remedy)
        if self.rules.grow_policy == "oblivious":
            depth = self.rules.max_depth
            require_memory(
                n_bytes * min(2 ** (depth - 1), self.training.weighting.totals.n_rows),
                f"The last layer of an oblivious tree of depth {depth}",
                "Lower max_depth or max_bins.",
            )

    def _end_tree(self, position: int, grower: Grower) -> Tree:
        rules, new_nodes, splits = self.rules, None, grower.splits
        tree = Tree.from_splits(splits, *grower.to_arrays())
        if rules.pruning == "post":
            tree, new_nodes = prune(tree)
        self.training.shards.tell(TreeShard.end_tree, position, splits, new_nodes)
        masses = self.training.shards.add_up(TreeShard.leaf_masses)
        tree.weight[:] = tree.sum_leaves(masses) * self.training.weighting.mass_unit
        route_unseen_gaps(
            tree,
            self.training.has_missing,
            by_layer=rules.grow_policy == "oblivious",
        )
        if self.validation is not None:
            # Validation rows may have the gaps that were routed just now.
            splits = splits.copy()
            nodes = splits[:, 0] if new_nodes is None else new_nodes[splits[:, 0]]
            splits[:, 3] = tree.missing_left[nodes]
            self.validation.tell(TreeShard.end_tree, position, splits, new_nodes)
        if (steps := self.loss.leaf_steps(self.training, len(tree.left))) is not None:
            steps = np.clip(steps, -rules.max_delta_step, rules.max_delta_step)
            tree = replace_leaves(tree, rules.learning_rate * steps, rules.directions)
        self._tell_all(TreeShard.add_leaf_values, position, tree.value)
        return tree
