"""Exact statistics of all the training rows, from integer sums over their shards."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.quantiles.summary import Sketch
from sklearn_ftrl._base.quantiles.tally import Cuts, find_cuts
from sklearn_ftrl._base.targets import weigh_classes
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._kernels.binning import Bins
from sklearn_ftrl._kernels.cells import CellFormat
from sklearn_ftrl._kernels.grower import Grower
from sklearn_ftrl._trees.binning.bins import assemble_bins
from sklearn_ftrl._trees.boosting.partition_shard import OpenTree
from sklearn_ftrl._trees.boosting.rules import TreeRules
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


class TrainingSet:
    """The training shards and their weighting; the `Statistics` that a loss asks for.

    ``n_targets`` is the number of columns of y. ``is_in_memory`` says that one shard holds
    all the rows in memory, which allows exact quantiles.
    """

    def __init__(
        self,
        shards: Shards[TreeShard],
        n_targets: int,
        classes: np.ndarray | None = None,
        class_weight: Any = None,
        is_in_memory: bool = False,
    ) -> None:
        self.shards, self._n_targets = shards, n_targets
        self._is_in_memory, all_rows = is_in_memory, self._all_rows()
        totals = WeightTotals.combine(all_rows.ask(TreeShard.weight_totals))
        _check_total(totals.total_weight)
        self.weighting = Weighting(totals, None, totals.total_weight)
        if classes is not None:
            unit = self.weighting.count_unit
            counts = all_rows.add_up(TreeShard.class_counts, len(classes), unit)
            self._class_totals = counts * unit
            factors = weigh_classes(class_weight, classes, self._class_totals)
            if factors is not None:
                self._class_totals = self._class_totals * factors
                self.weighting = Weighting(totals, factors, self._class_totals.sum())
                _check_total(self.weighting.total)
        shards.tell(TreeShard.set_weighting, self.weighting)
        self._last_units: Units | None = None
        # Only rows in memory can have one.
        self.has_offset = is_in_memory and next(shards.ask(TreeShard.has_offset))
        # By feature, whether any row that bins were chosen from has a missing value.
        self.has_missing: Any = False

    def _all_rows(self) -> Shards[TreeShard]:
        return self.shards

    def next_rows(self, booster: Any, growers: dict[int, Grower]) -> None:
        """Called before each layer's gradients. A stream loads its next rows here."""

    def find_bins(self, rules: TreeRules, trees: dict[int, OpenTree] | None) -> Bins:
        """Choose bins by weight, or by the Hessians in the open nodes of ``trees``."""
        how = rules.max_bins, rules.zero_as_missing
        shard = self.shards.only_shard()
        if shard is not None and self._is_in_memory and rules.sketch_eps is None:
            return self._assemble(shard.exact_cuts(*how, trees), rules)
        eps = rules.sketch_eps or SKETCH_ERROR_IN_BUCKETS / rules.max_bins
        sketch = Sketch(eps, rules.max_bins)
        # Bins that are never refreshed must suit all the rows.
        shards = self.shards if rules.refresh_bins else self._all_rows()
        for other in shards.ask(TreeShard.sketch, eps, rules.max_bins, trees):
            sketch.absorb(other)
        return self._assemble([find_cuts(sketch.summary().to_tally(), *how)], rules)

    def _assemble(self, cuts: list[Cuts], rules: TreeRules) -> Bins:
        self.has_missing |= np.concatenate([part.has_missing for part in cuts])
        return assemble_bins(cuts, rules.zero_as_missing)

    def class_totals(self) -> np.ndarray:
        return self._class_totals

    def encode_gradients(
        self,
        loss: Loss,
        leaf_width: int = 1,
        *,
        with_count: bool = False,
        is_full: bool = False,
        may_pack: bool = True,
        is_mid_tree: bool = False,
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
            totals = self.shards.add_up(TreeShard.gradient_totals)
            self._last_units = choose_units(
                totals,
                self.weighting,
                leaf_width,
                may_pack=may_pack,
                is_bounded=loss.is_bounded,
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
            gradients, hessians = self.shards.add_up(TreeShard.sum_words).T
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
        return next(self.shards.ask(TreeShard.mean_offsets))

    def quantiles(self, share: Any, *, of_targets: bool = False) -> np.ndarray:
        self.shards.tell(TreeShard.set_scores, np.zeros(self._n_targets), not of_targets)
        self.shards.tell(TreeShard.label_all_as_root)
        shares: Any = enumerate(np.broadcast_to(share, self._n_targets))
        return np.concatenate([self.leaf_quantiles(k, 1, one) for k, one in shares])

    def leaf_quantiles(self, output: int, n_nodes: int, share: float) -> np.ndarray:
        """Return a weighted quantile of the residuals in each node; 0 where there are none.

        Over shards, the answer's 64 bits are found a byte at a time, so that only counts travel.
        """
        if (shard := self.shards.only_shard()) is not None and self._is_in_memory:
            return shard.leaf_quantiles(output, n_nodes, share)
        prefixes, nodes = np.zeros(n_nodes, dtype=np.uint64), np.arange(n_nodes)
        for shift in range(56, -8, -8):
            masses = self.shards.add_up(TreeShard.tally_digits, output, prefixes, shift)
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


def _check_total(total_weight: float) -> None:
    if not WEIGHT_RANGE[0] < total_weight < WEIGHT_RANGE[1]:
        raise ValueError(
            f"The weights add up to {total_weight:g}, outside the range {WEIGHT_RANGE}. "
            "Rescale them to an average near 1."
        )
