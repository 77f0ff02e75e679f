"""Where FTRL starts, and the length and number of its steps, given a summary of the rows."""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.linear import ftrl_rows
from sklearn_ftrl._linear.visits import InOrder, Schedule, Shuffled, Visits
from sklearn_ftrl._targets.target import Target

# The automatic learning rate for rows of length 1.
UNIT_RATE = 0.5
# Under squared error, that rate is multiplied by this share of the targets' spread.
SPREAD_SHARE = 0.5
# Enough random rows to tell the mean length of all.
SAMPLE_ROWS = 1024
# With offsets, each shard sends this many of its rows for the choice of the start.
MAX_SENT_ROWS = 10_000
# A stream that has had fewer rows starts from zero, and not from their best constant.
MIN_ROWS_FOR_A_CONSTANT = 16
# The automatic number of passes is the least, within bounds, that makes this many visits.
MIN_VISITS, MIN_PASSES, MAX_PASSES = 5000, 5, 100
# Data with this many distinct rows for each feature is *tall*. A model hardly overfits it, so it
# gets up to these visits and passes to converge, and this factor on its rate under softmax.
TALL_ROWS_PER_FEATURE = 20
TALL_VISITS, TALL_PASSES, TALL_SOFTMAX_FACTOR = 200_000, 20, 2.0
# Below this many rows, all the passes could learn noise, so a trial tries these multiples of
# the rate.
MAX_TRIAL_ROWS, TRIED_RATE_FACTORS = 10_000, (1, 1 / 4, 1 / 16, 1 / 64)


class FirstRowsSummary(NamedTuple):
    """What the start is chosen from: weighted targets, and the rows' mean length."""

    targets: np.ndarray
    weights: np.ndarray
    mean_length: float
    sees_all_rows: bool
    rate_factor: float = 1.0
    offsets: np.ndarray = np.empty(0)

    @classmethod
    def of(cls, schedule: Schedule, class_factors: np.ndarray | None) -> "FirstRowsSummary":
        """Summarise all the rows if they are shuffled, and otherwise only the first."""
        preview = schedule.preview().weigh_classes(class_factors)
        with np.errstate(over="ignore", invalid="ignore"):
            length = _mean_length(schedule, preview) if len(preview.rows) else 0.0
        is_shuffled = isinstance(schedule, Shuffled)
        return cls(
            preview.targets, preview.weights, length, is_shuffled, offsets=preview.offsets
        )

    @classmethod
    def of_stream(cls, rows: Rows, class_factors: np.ndarray | None) -> "FirstRowsSummary":
        """Summarise a stream's first rows, by their median length, which no outlier moves."""
        if not len(rows.y):
            return cls(np.empty(0), np.empty(0), 0.0, sees_all_rows=False)
        schedule = InOrder(rows)
        visits = next(schedule.blocks(0, len(rows.y), is_fresh=True))
        visits = visits.weigh_classes(class_factors)
        lengths = np.zeros(max(1, len(visits.rows)))
        ftrl_rows.measure_norms(schedule.reader, visits.rows, lengths[: len(visits.rows)])
        return cls(
            visits.targets,
            visits.weights,
            float(np.median(lengths)),
            len(rows.y) >= MIN_ROWS_FOR_A_CONSTANT,
            offsets=visits.offsets,
        )

    def condensed(self, loss: str) -> "FirstRowsSummary":
        """Shrink the targets to one for each class, or to two of the same mean and spread."""
        if len(self.targets) < 2:
            return self
        if self.offsets.size:  # The rows are in random order, so the first are a sample.
            kept = slice(MAX_SENT_ROWS)
            weights = self.weights[kept] * (self.weights.sum() / self.weights[kept].sum())
            return self._replace(
                targets=self.targets[kept], weights=weights, offsets=self.offsets[kept]
            )
        if loss == "multilabel":
            shares = np.average(self.targets, axis=0, weights=self.weights, keepdims=True)
            return self._replace(targets=shares, weights=self.weights.sum(keepdims=True))
        if loss in ("logistic", "softmax"):
            totals = np.bincount(self.targets.astype(np.intp), self.weights)
            labels = np.arange(len(totals), dtype=float)
            return self._replace(targets=labels, weights=totals)
        mean = np.average(self.targets, weights=self.weights)
        spread = np.sqrt(np.average((self.targets - mean) ** 2, weights=self.weights))
        halves = np.full(2, self.weights.sum() / 2)
        return self._replace(targets=mean + np.array([-spread, spread]), weights=halves)

    def merge(self, other: "FirstRowsSummary") -> "FirstRowsSummary":
        """Return the summary of both sets of rows."""
        weights = np.append(self.weights, other.weights)
        share = other.weights.sum() / (weights.sum() or 1)
        length = (1 - share) * self.mean_length + share * other.mean_length
        targets = np.concatenate([self.targets, other.targets])
        offsets = np.concatenate([self.offsets, other.offsets])
        return FirstRowsSummary(
            targets, weights, length, sees_all_rows=True, offsets=offsets
        )


def choose_start(
    summary: FirstRowsSummary, loss: str, target: Target, *, fit_intercept: bool
) -> tuple[np.ndarray, float]:
    """Return the scores before any learning, and the value of ``learning_rate="auto"``.

    Rows start at their best constant, unless only a stream's first is known. A step moves a row's
    score in proportion to the row's length, so the rate is divided by that length. Under
    squared error a score has the target's units, so the rate has them too.
    """
    scores = np.zeros(target.n_scores)
    if len(summary.targets) == 0:
        return scores, UNIT_RATE
    with np.errstate(over="ignore", invalid="ignore"):
        if summary.sees_all_rows and fit_intercept:
            scores[:] = _best_constant(loss, len(scores), summary)
            if summary.offsets.size:
                scores[:] = target.link.constant_beside(
                    summary.offsets, summary.weights, scores
                )
        # The intercept uses this rate too, and its input is 1, so no row is shorter.
        rate = summary.rate_factor * UNIT_RATE / max(1.0, summary.mean_length)
        if loss == "squared_error":
            offsets = summary.offsets[:, 0] if summary.offsets.size else 0
            squares = (summary.targets - offsets - scores[0]) ** 2
            spread = float(np.sqrt(np.average(squares, weights=summary.weights)))
            # One target near zero says nothing about the rest of a stream.
            rate *= SPREAD_SHARE * (spread if summary.sees_all_rows else max(1.0, spread))
    return scores, min(max(1e-100, rate), 1e100)


def choose_passes(n_visits: int, *, is_tall: bool) -> int:
    """Return the value of ``max_iter="auto"``: with few rows, converging takes more passes."""
    least = min(-(-TALL_VISITS // n_visits), TALL_PASSES) if is_tall else 0
    return min(max(MIN_PASSES, least, -(-MIN_VISITS // n_visits)), MAX_PASSES)


def _mean_length(schedule: Schedule, preview: Visits) -> float:
    rows = preview.rows[:SAMPLE_ROWS]
    lengths = np.empty(len(rows))
    ftrl_rows.measure_norms(schedule.reader, rows, lengths)
    shares = preview.weights[:SAMPLE_ROWS] / preview.weights[:SAMPLE_ROWS].sum()
    return float((shares * lengths).sum())


def _best_constant(loss: str, n_outputs: int, preview: FirstRowsSummary) -> np.ndarray:
    if loss == "multilabel":
        totals = np.einsum("i,ij", preview.weights, preview.targets)
        return np.log(
            (totals + 0.5) / (np.maximum(preview.weights.sum() - totals, 0) + 0.5)
        )
    if loss in ("squared_error", "poisson"):
        mean = (preview.weights / preview.weights.sum() * preview.targets).sum()
        return mean if loss == "squared_error" else np.log(max(mean, 1e-12))
    totals = np.zeros(max(2, n_outputs))
    # In pieces, since `bincount` needs the labels as a new array.
    for start in range(0, len(preview.targets), 2**16):
        piece = slice(start, start + 2**16)
        labels = preview.targets[piece].astype(np.intp)
        totals += np.bincount(labels, preview.weights[piece], len(totals))
    # Half a row for each class keeps an absent class possible.
    logs = np.log(totals + 0.5)
    return logs[1] - logs[0] if loss == "logistic" else logs - logs.mean()
