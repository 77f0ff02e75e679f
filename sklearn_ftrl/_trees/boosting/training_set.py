"""Exact statistics of all the training rows, from integer sums over their shards."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.targets import weigh_classes
from sklearn_ftrl._kernels.cells import CellFormat
from sklearn_ftrl._trees.boosting.units import Census, Units, Weighting, choose_units
from sklearn_ftrl._trees.losses import Loss
from sklearn_ftrl.boosting.shards import Shards

MAX_BIAS_STEPS = 100
BIAS_TOLERANCE = 1e-10
# Totals of weight beyond these would overflow or underflow in their units.
WEIGHT_RANGE = (1e-100, 1e100)


class TrainingSet:
    """The training shards and their weighting.

    Parameters
    ----------
    n_targets
        The number of columns of y.
    classes, class_weight
        A classifier's.
    """

    def __init__(
        self,
        shards: Shards,
        n_targets: int,
        classes: np.ndarray | None = None,
        class_weight: Any = None,
    ) -> None:
        self.shards, self._n_targets = shards, n_targets
        census = Census.combine(shards.ask("census"))
        _check_total(census.total_weight)
        self.weighting = Weighting(census, None, census.total_weight)
        if classes is not None:
            unit = self.weighting.count_unit
            self._class_totals = shards.add_up("class_counts", len(classes), unit) * unit
            factors = weigh_classes(class_weight, classes, self._class_totals)
            if factors is not None:
                self._class_totals = self._class_totals * factors
                self.weighting = Weighting(census, factors, self._class_totals.sum())
                _check_total(self.weighting.total)
        shards.tell("set_weighting", self.weighting)
        self._last_units: Units | None = None

    def class_totals(self) -> np.ndarray:
        """Return the weight of each class."""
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
        # The first guess is usually right. If not, one pass finds the units, and perhaps
        # another that gradients are blurred in them.
        for _ in range(4):
            formats = units.formats(leaf_width, count_unit, is_full)
            totals = self.shards.add_up("encode", loss, formats, is_mid_tree)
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

    def minimise(self, loss: Loss, start: np.ndarray) -> np.ndarray:
        """Return the constant scores at which Newton's method on ``loss`` comes to rest."""
        bias = start
        for _ in range(MAX_BIAS_STEPS):
            self.shards.tell("set_scores", bias)
            formats = self.encode_gradients(loss, may_pack=False)
            gradients, hessians = self.shards.add_up("sum_words").T
            ratios = [form.gradient_units[0] / form.hessian_unit for form in formats]
            # Diagonal steps for several classes can diverge unless they are damped.
            damping = 0.5 if loss.n_outputs > self._n_targets else 1.0
            steps = np.clip(-gradients / hessians * ratios, -loss.safe_step, loss.safe_step)
            bias = bias + damping * steps
            if (abs(steps) <= BIAS_TOLERANCE * np.maximum(1, abs(bias))).all():
                break
        self._last_units = None
        return bias

    def quantiles(self, share: float) -> np.ndarray:
        """Return a weighted quantile of each column of y."""
        self.shards.tell("set_scores", np.zeros(self._n_targets))
        self.shards.tell("gather_in_root")
        return np.concatenate(
            [self.leaf_quantiles(output, 1, share) for output in range(self._n_targets)]
        )

    def leaf_quantiles(self, output: int, n_nodes: int, share: float) -> np.ndarray:
        """Return a weighted quantile of the residuals in each node; 0 where there are none.

        The answer's 64 bits are found a byte at a time, so that only counts leave a shard.
        """
        prefixes, nodes = np.zeros(n_nodes, dtype=np.uint64), np.arange(n_nodes)
        for shift in range(56, -8, -8):
            masses = self.shards.add_up("tally_digits", output, prefixes, shift)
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
