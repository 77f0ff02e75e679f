"""Updating an FTRL state with scheduled rows, and measuring their loss."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax, xlogy

from sklearn_ftrl._kernels.linear import ftrl_pass
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.visits import InOrder, Schedule, Visits, count_block_rows

# Threads cost more to wake than they save on fewer rows than this, each.
MIN_THREAD_ROWS = 256
# A model has diverged when its loss is this many times that of the starting prediction.
DIVERGENCE_RATIO = 2.0
# Over less weight than this, a high loss may be bad luck.
DIVERGENCE_WEIGHT = 100.0


class Options(NamedTuple):
    """How a pass weighs its rows and shares them among threads."""

    class_factors: np.ndarray | None = None
    negative_sampling_rate: float = 1.0
    n_threads: int = 1
    use_locking: bool = False


class PassLoss(NamedTuple):
    """Weighted mean losses: of each setting, and of the starting prediction."""

    by_setting: np.ndarray
    at_start: float
    weight: float

    @classmethod
    def from_sums(cls, tally: np.ndarray, start_loss: float) -> "PassLoss":
        """Divide sums of losses by the sum of weights that ends ``tally``."""
        weight = float(tally[-1])
        divisor = weight if weight > 0 else np.nan
        return cls(tally[:-1] / divisor, start_loss / divisor, weight)

    def merge(self, other: "PassLoss") -> "PassLoss":
        """Return the losses of both sets of rows."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        ours, theirs = self.weight / weight, other.weight / weight
        return PassLoss(
            ours * self.by_setting + theirs * other.by_setting,
            ours * self.at_start + theirs * other.at_start,
            weight,
        )

    def shows_divergence(self, setting: int) -> bool:
        """Whether a setting has done far worse than not learning at all."""
        loss = self.by_setting[setting]
        if self.weight > 0 and not loss < 1e50 * max(1.0, self.at_start):
            return True
        # Without the margin, any loss would be too high after a perfect start.
        limit = DIVERGENCE_RATIO * self.at_start + 1e-3
        return self.weight >= DIVERGENCE_WEIGHT and bool(loss > limit)


def progressive_loss(state: State) -> PassLoss:
    """Return the losses on all rows that were scored before being learned."""
    return PassLoss.from_sums(state.fresh_tally, state.fresh_start_loss)


def recent_loss(state: State) -> np.ndarray:
    """Return each setting's progressive loss, in which the earlier rows of a long stream fade."""
    recent = state.tallies[1][:-1]
    tally = recent if recent[-1] > 0 else state.fresh_tally
    return PassLoss.from_sums(tally, 0.0).by_setting


def learn_pass(
    state: State,
    schedule: Schedule,
    options: Options,
    *,
    is_fresh: bool,
    block_rows: int | None = None,
    has_cells: bool = False,
) -> PassLoss:
    """Make one pass in place; return the losses, each measured just before its update.

    The rows count towards the progressive loss if ``is_fresh``. An interruption takes
    effect between blocks of ``block_rows`` visits. ``has_cells`` says that the columns have
    claimed theirs already.
    """
    _require_whole(state, schedule)
    if not has_cells and state.places is not None:
        X = schedule.X
        state.claim(X.indices if sp.issparse(X) else np.arange(X.shape[1]))
    block_rows = block_rows or count_block_rows(schedule.X, state.cells.shape[2])
    tally, start_loss = np.zeros(state.n_settings + 1), 0.0
    for visits in schedule.blocks(state.n_passes, block_rows, is_fresh):
        n_visits = len(visits.rows)
        if options.negative_sampling_rate < 1:
            visits = _sample_negatives(visits, options.negative_sampling_rate, state)
        visits = visits.weigh_classes(options.class_factors)
        start_sum, fresh_start_sum = _sum_start_losses(state, visits)
        start_loss += start_sum
        state.fresh_start_loss += fresh_start_sum
        state.n_visits += n_visits
        if len(visits.rows):
            n_threads = min(options.n_threads, -(-len(visits.rows) // MIN_THREAD_ROWS))
            tallies, locks = (tally, *state.tallies), options.use_locking
            ftrl_pass.learn(state, schedule.reader, visits, tallies, n_threads, locks)
    return PassLoss.from_sums(tally, start_loss)


def evaluate(state: State, rows: InOrder, class_factors: np.ndarray | None) -> PassLoss:
    """Return each setting's weighted mean loss, without learning."""
    _require_whole(state, rows)
    unused, tally = np.zeros((2, state.n_settings + 1))
    for visits in rows.blocks(0, count_block_rows(rows.X, state.cells.shape[2]), True):
        visits = visits.weigh_classes(class_factors)
        if state.n_visits == 0:
            # An untrained model predicts its start scores, so X need not be read.
            tally[:-1] += _sum_start_losses(state, visits)[0]
            tally[-1] += visits.weights.sum()
        elif len(visits.rows):
            visits = visits._replace(weights=np.zeros(len(visits.rows)))
            ftrl_pass.learn(state, rows.reader, visits, (unused, tally, unused), 1, False)
    return PassLoss.from_sums(tally, 0.0)


def _require_whole(state: State, schedule: Schedule) -> None:
    if state.columns is not None or schedule.X.shape[1] != state.n_features:
        raise ValueError("The FTRL state must have one cell for each column of X.")


def _sample_negatives(visits: Visits, rate: float, state: State) -> Visits:
    """Keep a share of class 0, weighted up; a visit's draw depends on its number alone."""
    bits = np.random.PCG64(state.seed).advance(state.n_visits).random_raw(len(visits.rows))
    is_drawn = bits * 2.0**-64 < rate
    return visits.scale(np.where(visits.targets > 0, 1.0, is_drawn / rate))


def _sum_start_losses(state: State, visits: Visits) -> tuple[float, float]:
    """Add up the losses of the starting prediction, by `weights` and by `fresh_weights`."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = state.start_scores[None] + (visits.offsets if visits.offsets.size else 0)
        losses = row_losses(state.loss, scores, visits.targets)
        return (
            float(np.einsum("i,i", losses, visits.weights)),
            float(np.einsum("i,i", losses, visits.fresh_weights)),
        )


def row_losses(loss: str, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return each row's loss. One row of scores may serve all."""
    if loss == "multilabel":
        return np.sum(np.logaddexp(0, scores) - targets * scores, axis=1)
    if loss == "softmax":
        labels = targets.astype(int)[:, None]
        return -np.take_along_axis(log_softmax(scores, axis=1), labels, 1)[:, 0]
    score = scores[:, 0]
    if loss == "logistic":
        return np.logaddexp(0, score) - targets * score
    if loss == "squared_error":
        return 0.5 * (targets - score) ** 2
    return xlogy(targets, targets) - targets * (score + 1) + np.exp(score)
