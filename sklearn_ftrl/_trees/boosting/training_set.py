"""Exact statistics of all the training rows, from integer sums over their shards.

The private functions of a shard give its part of each statistic.
"""

from typing import Any

import numpy as np

from sklearn_ftrl._base.quantiles.summary import Sketch
from sklearn_ftrl._base.quantiles.tally import find_cuts
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._kernels.trees import leaves
from sklearn_ftrl._kernels.trees.binning import Bins
from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.grower import Grower
from sklearn_ftrl._targets.checks import weigh_classes
from sklearn_ftrl._trees.binning.bins import assemble_bins
from sklearn_ftrl._trees.binning.cuts import find_exact_cuts
from sklearn_ftrl._trees.boosting.options import TreeOptions
from sklearn_ftrl._trees.boosting.partitions import OpenTree
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.boosting.units import Units, Weighting, WeightTotals, choose_units
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.regression import SquaredError

# Without a `sketch_eps`, a sketched cut is off by at most this share of a bucket.
SKETCH_ERROR_IN_BUCKETS = 1 / 4
MAX_BIAS_STEPS = 100
BIAS_TOLERANCE = 1e-10
# Totals of weight beyond these would overflow or underflow in their units.
WEIGHT_RANGE = (1e-100, 1e100)


def choose_weighting(
    shards: Shards[TreeShard], classes: np.ndarray | None = None, class_weight: Any = None
) -> Weighting:
    """Add up the weights of all the rows, and resolve ``class_weight``."""
    totals = total_weights(shards)
    weighting = Weighting(totals, _check_total(totals.total_weight))
    if classes is None:
        return weighting
    unit = weighting.count_unit
    class_totals = shards.add_up(_count_classes, len(classes), unit) * unit
    factors = weigh_classes(class_weight, classes, class_totals)
    if factors is None:
        return Weighting(totals, weighting.total, None, class_totals)
    class_totals = class_totals * factors
    return Weighting(totals, _check_total(class_totals.sum()), factors, class_totals)


def total_weights(shards: Shards[TreeShard]) -> WeightTotals:
    n_rows, totals, n_repeats, least = zip(*shards.ask(_total_weights), strict=True)
    return WeightTotals(sum(n_rows), sum(totals), sum(n_repeats), min(least))


class TrainingSet:
    """The training shards and their weighting; the `Statistics` that a loss asks for.

    ``n_targets`` is the number of columns of y. ``is_in_memory`` says that one shard holds
    all the rows in memory, which allows exact quantiles.
    """

    def __init__(
        self,
        shards: Shards[TreeShard],
        weighting: Weighting,
        n_targets: int,
        *,
        is_in_memory: bool,
    ) -> None:
        self.shards, self.weighting, self._n_targets = shards, weighting, n_targets
        self._shard_in_memory = shards.only_shard() if is_in_memory else None
        shards.tell(TreeShard.set_weighting, weighting)
        self._last_units: Units | None = None
        self.last_totals = np.empty((0, 3))
        self.has_offset = any(list(shards.ask(_has_offset)))
        # By feature, whether any row that bins were chosen from has a missing value.
        self.has_missing: Any = False

    def _all_rows(self) -> Shards[TreeShard]:
        """Return shards of all the rows, where `shards` may hold only a stream's latest."""
        return self.shards

    def next_rows(self, booster: Any, growers: dict[int, Grower]) -> None:
        """Called before each layer's gradients. A stream loads its next rows here."""

    def find_bins(self, options: TreeOptions, trees: dict[int, OpenTree] | None) -> Bins:
        """Choose bins by weight, or by the Hessians in the open nodes of ``trees``."""
        max_bins, zero_as_missing = options.max_bins, options.zero_as_missing
        if (shard := self._shard_in_memory) and options.sketch_eps is None:
            masses, n_threads = _masses_for_cuts(shard, trees), shard.site.n_threads
            cuts = find_exact_cuts(shard.X, masses, max_bins, zero_as_missing, n_threads)
        else:
            sketch = Sketch(
                options.sketch_eps or SKETCH_ERROR_IN_BUCKETS / max_bins, max_bins
            )
            # Bins that are never refreshed must suit all the rows.
            shards = self.shards if options.refresh_bins else self._all_rows()
            for other in shards.ask(_sketch, sketch.eps, max_bins, trees):
                sketch.absorb(other)
            cuts = [find_cuts(sketch.summary().to_tally(), max_bins, zero_as_missing)]
        self.has_missing |= np.concatenate([part.has_missing for part in cuts])
        return assemble_bins(cuts, zero_as_missing)

    def class_totals(self) -> np.ndarray:
        assert self.weighting.class_totals is not None
        return self.weighting.class_totals

    def gradient_totals(self) -> np.ndarray:
        """Return, by output, what the last pass over the gradients measured for `choose_units`."""
        return self.shards.add_up(_gradient_totals)

    def leaf_masses(self) -> np.ndarray:
        """Return the mass of the rows that end in each node of the last tree."""
        return self.shards.add_up(_leaf_masses)

    def encode_gradients(
        self,
        loss: Loss,
        leaf_width: int = 1,
        *,
        with_count: bool = False,
        is_full: bool = False,
        may_pack: bool = True,
        is_mid_tree: bool = False,
        spare_bits: int = 0,
    ) -> list[CellFormat]:
        """Have the shards compute their rows' words; return the format of each tree."""
        count_unit = self.weighting.count_unit if with_count else 0.0
        may_pack = may_pack and not is_full
        ones = (1.0,) * loss.n_outputs
        units = self._last_units or Units(ones, ones, may_pack)
        units = units._replace(is_packed=units.is_packed and may_pack)
        # The last round's units usually hold. If not, the pass is repeated in new units, and
        # once more in wide cells if those round too many gradients away.
        for _ in range(4):
            formats = units.formats(leaf_width, count_unit, is_full)
            self.shards.tell(TreeShard.encode, loss, formats, is_mid_tree)
            self.last_totals = self.gradient_totals()
            self._last_units = choose_units(
                self.last_totals,
                self.weighting,
                leaf_width,
                may_pack=may_pack,
                is_bounded=loss.is_bounded,
                spare_bits=spare_bits,
            )
            if self._last_units == units:
                return formats
            units = self._last_units
        raise ValueError(
            "The loss function must return the same gradients for the same scores."
        )

    def minimise(
        self, loss: Loss, start: np.ndarray, *, with_offset: bool = True
    ) -> np.ndarray:
        bias, steps, limits = start, 0 * start, np.full(len(start), loss.safe_step)
        for _ in range(MAX_BIAS_STEPS):
            self.shards.tell(TreeShard.set_scores, bias, with_offset)
            formats = self.encode_gradients(loss, may_pack=False)
            gradients, hessians = self.shards.add_up(_sum_words).T
            ratios = [form.gradient_units[0] / form.hessian_unit for form in formats]
            # Diagonal steps for several classes can diverge unless they are damped.
            damping = 0.5 if loss.n_outputs > self._n_targets else 1.0
            # Offsets can put the start far off, where clipped steps would swing for ever.
            limits[self.has_offset & (gradients * steps > 0)] /= 2
            steps = np.clip(-gradients / hessians * ratios, -limits, limits)
            bias = bias + damping * steps
            if (abs(steps) <= BIAS_TOLERANCE * np.maximum(1, abs(bias))).all():
                break
        self._last_units = None
        return bias

    def means(self, *, of_targets: bool = False) -> np.ndarray:
        loss = SquaredError(self._n_targets)
        return self.minimise(loss, np.zeros(self._n_targets), with_offset=not of_targets)

    def mean_offsets(self) -> np.ndarray:
        totals = self.shards.add_up(_total_offsets)
        # Only a start for `minimise`. Rounded, so that the order of the sums does not matter.
        return np.rint(totals[1:] / totals[0] * 1024) / 1024

    def quantiles(self, share: Any, *, of_targets: bool = False) -> np.ndarray:
        self.shards.tell(TreeShard.set_scores, np.zeros(self._n_targets), not of_targets)
        self.shards.tell(_label_all_as_root)
        return self.leaf_quantiles(share, n_nodes=1)[0]

    def leaf_quantiles(self, share: Any, n_nodes: int) -> np.ndarray:
        shares: Any = enumerate(np.broadcast_to(share, self._n_targets))
        return np.column_stack([self._find_quantiles(k, n_nodes, one) for k, one in shares])

    def _find_quantiles(self, output: int, n_nodes: int, share: float) -> np.ndarray:
        """Return a weighted quantile of the residuals in each node; 0 where there are none.

        Over shards, the answer's 64 bits are found a byte at a time, so that only counts travel.
        """
        if shard := self._shard_in_memory:
            residuals = _residuals(shard, output)
            return leaves.leaf_quantiles(*residuals, n_nodes, share, shard.site.n_threads)
        prefixes, nodes = np.zeros(n_nodes, dtype=np.uint64), np.arange(n_nodes)
        for shift in range(56, -8, -8):
            masses = self.shards.add_up(_tally_digits, output, prefixes, shift)
            running = masses.cumsum(axis=1)
            if shift == 56:
                has_rows = running[:, -1] > 0
                ranks = np.maximum(np.ceil(share * running[:, -1]), 1).astype(np.int64)
            digits = (running >= ranks[:, None]).argmax(axis=1)
            ranks = ranks - (running - masses)[nodes, digits]
            prefixes = prefixes * np.uint64(256) + digits.astype(np.uint64)
        sign = np.uint64(1 << 63)
        bits = np.where(prefixes & sign, prefixes ^ sign, ~prefixes)
        return np.where(has_rows, bits.view(np.float64), 0.0)


def _check_total(total_weight: float) -> float:
    if not WEIGHT_RANGE[0] < total_weight < WEIGHT_RANGE[1]:
        raise ValueError(
            f"The weights add up to {total_weight:g}, outside the range {WEIGHT_RANGE}. "
            "Rescale them to an average near 1."
        )
    return total_weight


def _total_weights(shard: TreeShard) -> WeightTotals:
    n_rows, weights = shard.n_rows, shard.rows.weights
    if weights is None:
        return WeightTotals(n_rows, float(n_rows), float(n_rows), 1.0)
    return WeightTotals(n_rows, weights.sum(), np.maximum(weights, 1).sum(), weights.min())


def _count_classes(shard: TreeShard, n_classes: int, unit: float) -> np.ndarray:
    """Return each class's sample weight, in whole units."""
    labels, weights = shard.rows.y[:, 0].astype(np.intp), shard.rows.weights
    if weights is None:
        return np.bincount(labels, minlength=n_classes) / unit
    return np.bincount(labels, np.maximum(np.rint(weights / unit), 1), n_classes)


def _has_offset(shard: TreeShard) -> bool:
    return shard.rows.offset is not None


def _total_offsets(shard: TreeShard) -> np.ndarray:
    """Return the sum of the weights, followed by the weighted sums of the offsets."""
    weights, offset = shard.weights.combined, shard.rows.offset
    assert offset is not None
    weights = np.ones(shard.n_rows) if weights is None else weights
    return np.append(weights.sum(), np.einsum("i,ij", weights, offset))


def _masses_for_cuts(
    shard: TreeShard, trees: dict[int, OpenTree] | None
) -> np.ndarray | None:
    """Return each row's weight or, given growing trees, its Hessian in their open nodes."""
    if trees is None:
        return shard.weights.masses
    masses, (formats, words, _) = np.zeros(shard.n_rows), shard.gradients
    for position, tree in trees.items():
        is_open = np.isin(shard.partitions.label(position, tree.splits), tree.open_nodes)
        masses += is_open * formats[position].hessian_traces(words[position])
    return masses


def _sketch(
    shard: TreeShard, eps: float, max_bins: int, trees: dict[int, OpenTree] | None
) -> Sketch:
    sketch = Sketch(eps, max_bins)
    sketch.add_rows(shard.X, _masses_for_cuts(shard, trees), shard.site.n_threads)
    return sketch


def _gradient_totals(shard: TreeShard) -> np.ndarray:
    return shard.gradients.totals


def _sum_words(shard: TreeShard) -> np.ndarray:
    return np.einsum("trw->tw", shard.gradients.words)


def _leaf_masses(shard: TreeShard) -> np.ndarray:
    sizes, masses = shard.partitions.leaf_sizes, shard.weights.masses
    if masses is None:
        return sizes / shard.weights.mass_unit
    return np.bincount(shard.partitions.node_of_row, masses, len(sizes))


def _label_all_as_root(shard: TreeShard) -> None:
    shard.partitions.node_of_row[:] = 0


def _residuals(
    shard: TreeShard, output: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's target, score, node and mass, as the quantile kernels take them."""
    masses = shard.weights.masses
    if masses is None:
        masses = np.broadcast_to(1 / shard.weights.mass_unit, shard.n_rows)
    return (
        shard.rows.y[:, output],
        shard.scores[output],
        shard.partitions.node_of_row,
        masses,
    )


def _tally_digits(
    shard: TreeShard, output: int, prefixes: np.ndarray, shift: int
) -> np.ndarray:
    residuals = _residuals(shard, output)
    return leaves.tally_digits(*residuals, prefixes, shift, shard.site.n_threads)
