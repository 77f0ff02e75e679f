"""The boosting loop, the same for rows in memory, on disk and on other machines."""

import math
from collections.abc import Callable
from typing import Concatenate

import numpy as np

from sklearn_ftrl._base.busy_cores import ThreadGuard
from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._batches.shards import Arguments, Shards
from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.grower import Grower, grow_trees
from sklearn_ftrl._kernels.trees.histogram import HistogramPool
from sklearn_ftrl._kernels.trees.loss import logarithms
from sklearn_ftrl._kernels.trees.nodes import route_unseen_gaps
from sklearn_ftrl._kernels.trees.sampling import choose_features, derive_key
from sklearn_ftrl._kernels.trees.split import SplitFinder
from sklearn_ftrl._trees.boosting.histograms import histogram_source
from sklearn_ftrl._trees.boosting.minimums import require_room_to_split
from sklearn_ftrl._trees.boosting.options import TreeOptions
from sklearn_ftrl._trees.boosting.partitions import OpenTree
from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.boosting.units import usual_size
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
        options: TreeOptions,
        *,
        seed: int,
        n_threads: int,
        validation: Shards[TreeShard] | None = None,
        start: Forest | None = None,
        output_factors: np.ndarray | None = None,
    ) -> None:
        self.training, self.validation = training, validation
        self.loss, self.options, self._turns = loss, options, options.in_turn()
        self._seed, self._n_threads = seed, n_threads
        self._leaf_width = options.leaf_width(loss.n_outputs)
        self.trees_per_round = loss.n_outputs // self._leaf_width
        self._pools = [HistogramPool() for _ in range(n_threads)]
        self._guard = ThreadGuard()
        self._finders: dict[int | None, SplitFinder] = {}
        # The present round's random key, and the cell format of each of its trees.
        self._key = 0
        self._formats: list[CellFormat] = []

        self._inverse_factors = None if output_factors is None else 1 / output_factors
        start = start and start.times(output_factors)
        if validation is not None:
            validation.tell(TreeShard.set_weighting, training.weighting)
        self._set_bins(None)
        self.trees = [] if start is None else start.trees()
        self.bias = self.choose_bias() if start is None else start.bias
        self._tell_all(TreeShard.set_scores, self.bias if start is None else start)

    def choose_bias(self) -> np.ndarray:
        """Return the scores that the first tree starts from."""
        if not self.options.center_bias:
            return np.zeros(self.loss.n_outputs)
        bias = self.loss.best_constant(self.training)
        factors = self.training.weighting.class_weights
        if self.options.center_bias == "unweighted" and factors is not None:
            # A class's weight multiplies its odds.
            logs = logarithms(np.where(factors > 0, factors, 1.0))
            bias = bias - (np.diff(logs) if len(bias) == 1 else logs)
        return np.pad(bias, (0, self.loss.n_outputs - len(bias)))  # Slopes start at 0.

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // self.trees_per_round

    @property
    def round_options(self) -> TreeOptions:
        """The options of the round that is growing, or of the next."""
        return self._turns[self.n_rounds % len(self._turns)]

    def forest(self, n_rounds: int | None = None, first_round: int = 0) -> Forest:
        """Return the model after ``n_rounds`` rounds, by default all, or what later rounds add."""
        start = first_round * self.trees_per_round
        stop = None if n_rounds is None else n_rounds * self.trees_per_round
        bias = np.zeros_like(self.bias) if first_round else self.bias
        forest = Forest.from_trees(
            self.trees[start:stop],
            bias,
            self.bins.n_features,
            self.options.zero_as_missing,
            self.loss.lines,
        )
        return forest.times(self._inverse_factors)

    def mean_loss(self, shards: Shards[TreeShard]) -> float:
        """Return the weighted mean loss of the training or the validation rows."""
        shards.tell(TreeShard.follow_loss, self.loss)
        total, weight = shards.add_up(_total_loss, self.loss)
        return float(total / weight) if weight else math.nan

    def add_round(self) -> None:
        """Grow one tree, or one per class from the same gradients."""
        if self._n_threads > 1:
            self._guard.run(self._grow_round)
        else:
            self._grow_round()

    def _grow_round(self) -> None:
        self._key = derive_key(self._seed, self.n_rounds)
        self.training.next_rows(self, {})
        self._encode_gradients(is_mid_tree=False)
        if not self.trees:
            require_room_to_split(self.options, self.training, self._leaf_width)
        n_trees, n_groups = self.trees_per_round, self._count_groups()
        for index in range(n_groups):
            group = range(n_trees * index // n_groups, n_trees * (index + 1) // n_groups)
            growers = {position: self._begin_tree(position) for position in group}
            self._grow(growers)
            self.trees += [self._end_tree(*item) for item in growers.items()]

    def _count_groups(self) -> int:
        """Return in how many groups a round's trees grow, one group after another."""
        n_trees, n_threads = self.trees_per_round, self._n_threads
        if self.options.changes_by_layer:  # A layer's gradients depend on all the trees.
            return 1
        # One thread for each tree is faster than all threads on one, which wait for each other.
        n_cells = 1 + int(self.bins.first_cells[-1])
        size = min(MAX_TREES_PER_THREAD * n_threads, MAX_GROUP_CELLS // n_cells, n_trees)
        is_local = self.training.shards.only_shard() is not None
        if size >= n_threads > 1 and is_local and not self.options.refresh_bins:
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
        self.bins = self.training.find_bins(self.options, trees)
        self._tell_all(TreeShard.set_bins, self.bins, trees)

    def _encode_gradients(self, *, is_mid_tree: bool) -> None:
        is_full = (
            self.options.multiclass_strategy == "full_hessian" and self._leaf_width > 1
        )
        self._formats = self.training.encode_gradients(
            self.loss,
            self._leaf_width,
            with_count=self.options.min_samples_leaf > 0,
            is_full=is_full,
            is_mid_tree=is_mid_tree,
            spare_bits=int(self.options.sampling_method == "gradient_based"),
        )

    @property
    def row_key(self) -> int:
        """The random key by which this round draws its rows."""
        return self._key_for(_ROWS)

    def _key_for(self, use: int, position: int = 0) -> int:
        return derive_key(derive_key(self._key, use), position)

    def _begin_tree(self, position: int) -> Grower:
        share, size, weighting = self.options.subsample, 0.0, self.training.weighting
        if self.options.sampling_method == "gradient_based":
            totals = self.training.last_totals[position : position + self._leaf_width]
            n_drawn = share * weighting.totals.n_rows
            size = usual_size(
                totals * weighting.weight_unit, self._formats[position], n_drawn
            )
        self._tell_all(TreeShard.begin_tree, position, share, self.row_key, size)
        key = self._key_for(_SPLIT_FEATURES, position)
        return Grower(self.round_options, self._leaf_width, key)

    def _grow(self, growers: dict[int, Grower]) -> None:
        options, is_first_layer = self.options, True
        while growing := [at for at, grower in growers.items() if not grower.is_done]:
            if options.boost_by == "layer" and not is_first_layer:
                self.training.next_rows(self, growers)
                shards = self.training.shards
                for at, grower in growers.items():
                    values = grower.to_arrays()[2]
                    shards.tell(TreeShard.set_mid_tree_scores, at, grower.splits, values)
                self._encode_gradients(is_mid_tree=True)
            if options.refresh_bins == "layer" or (options.refresh_bins and is_first_layer):
                self._set_bins(
                    {at: OpenTree(g.splits, g.open_nodes()) for at, g in growers.items()}
                )
            if len(growers) > 1 and not options.changes_by_layer:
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
        shards, least_hessian = self.training.shards, self.round_options.least_side_hessian
        source = histogram_source(shards, position, is_active, least_hessian, place)
        grower.prepare(
            source, self._finder_for(self._formats[position], place), ranks, n_drawn
        )

    def _draw_features(self, position: int) -> tuple[np.ndarray | None, int]:
        """Return each slot's rank among a tree's features, and how many a search draws."""
        options = self.round_options
        takes_all = options.max_features == options.max_features_per_tree == 1
        if takes_all and not options.random_thresholds:
            return None, 0
        # Drawn in the order of features, so that how they are stored does not matter.
        slots = self.bins.slots[self.bins.slots >= 0]
        n_chosen = math.ceil(options.max_features_per_tree * len(slots))
        key = self._key_for(_TREE_FEATURES, position)
        is_chosen = choose_features(len(slots), n_chosen, key)
        ranks = np.full(len(slots), -1, dtype=np.int32)
        ranks[slots[is_chosen]] = np.arange(n_chosen)
        return ranks, math.ceil(options.max_features * n_chosen)

    def _finder_for(self, cell_format: CellFormat, place: int | None) -> SplitFinder:
        finder = self._finders.get(place)
        if finder is None or not finder.switch_to(self.bins, cell_format):
            self._check_histogram_memory(cell_format)
            n_threads = self._n_threads if place is None else 1
            finder = SplitFinder(self.bins, cell_format, self.options, n_threads)
            self._finders[place] = finder
        return finder

    def _check_histogram_memory(self, cell_format: CellFormat) -> None:
        """An oblivious layer needs all its histograms at once, and other trees two siblings'."""
        n_bytes = 8 * cell_format.n_words * int(self.bins.first_cells[self.bins.n_dense])
        remedy = "Lower max_bins, or use another multiclass_strategy."
        require_memory(2 * n_bytes, "The histograms of a split", remedy)
        if self._turns[-1].grow_policy == "oblivious":
            depth = self._turns[-1].max_depth
            require_memory(
                n_bytes * min(2 ** (depth - 1), self.training.weighting.totals.n_rows),
                f"The last layer of an oblivious tree of depth {depth}",
                "Lower max_depth or max_bins.",
            )

    def _end_tree(self, position: int, grower: Grower) -> Tree:
        options, new_nodes, splits = self.round_options, None, grower.splits
        tree = Tree.from_splits(splits, *grower.to_arrays())
        if options.pruning == "post":
            tree, new_nodes = prune(tree)
        self.training.shards.tell(TreeShard.end_tree, position, splits, new_nodes)
        masses = self.training.leaf_masses()
        tree.weight[:] = tree.sum_leaves(masses) * self.training.weighting.mass_unit
        is_oblivious = options.grow_policy == "oblivious"
        route_unseen_gaps(tree, self.training.has_missing, by_layer=is_oblivious)
        if self.validation is not None:
            # Validation rows may be missing where no training row was, and need those directions.
            splits = splits.copy()
            nodes = splits[:, 0] if new_nodes is None else new_nodes[splits[:, 0]]
            splits[:, 3] = tree.missing_left[nodes]
            self.validation.tell(TreeShard.end_tree, position, splits, new_nodes)
        if (steps := self.loss.leaf_steps(self.training, len(tree.left))) is not None:
            steps = np.clip(steps, -options.max_delta_step, options.max_delta_step)
            tree = replace_leaves(tree, options.learning_rate * steps, options.directions)
        self._tell_all(TreeShard.add_leaf_values, position, tree.value)
        return tree


def _total_loss(shard: TreeShard, loss: Loss) -> np.ndarray:
    """Return the weighted sum of a shard's losses, and the sum of its weights."""
    weights = shard.weights.combined
    if shard.trace is None:
        total = loss.total(shard.scores, shard.rows, weights, shard.site.n_threads)
    else:
        total = shard.trace.total
    return np.array([total, shard.n_rows if weights is None else weights.sum()])
