"""The loop over rounds (trees, passes of FTRL, iterations of Rprop), and early stopping."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.history import HeldOutRows, History
from sklearn_ftrl._base.metrics import Metrics, is_loss
from sklearn_ftrl._base.progress import Progress

# A scorer is slow, and needs its rows in one place, so it may get samples of these sizes.
MAX_SCORED_TRAINING_ROWS, MAX_SCORED_VALIDATION_ROWS = 10_000, 200_000


@dataclass
class EarlyStopper:
    """Follows a score by round, higher being better. Round 0 is the model at the start."""

    n_iter_no_change: int
    tol: float
    # Beside ``tol``, an improvement must be this share of all that has been gained.
    least_share: float = 0.0
    scores: list[float] = field(default_factory=list)
    best_round: int = 0
    # Patience counts from here: the last round that improved by more than tol.
    _last_improvement: int = 0

    def record(self, score: float) -> None:
        self.scores.append(score)
        if beats(score, self.scores[self.best_round]):
            self.best_round = len(self.scores) - 1
        least = self.least_share and self.least_share * (score - self.scores[0])
        if beats(score, self.scores[self._last_improvement] + max(self.tol, least)):
            self._last_improvement = len(self.scores) - 1

    @property
    def is_at_best(self) -> bool:
        """Whether the latest round is the best so far."""
        return self.best_round == len(self.scores) - 1

    @property
    def has_stalled(self) -> bool:
        """Whether ``n_iter_no_change`` rounds have gained no more than ``tol``."""
        return len(self.scores) - 1 - self._last_improvement >= self.n_iter_no_change


def beats(score: float, other: float) -> bool:
    """Return whether a score is the higher one; NaN is lower than any number."""
    return not (math.isnan(score) or score <= other)


class Scores(NamedTuple):
    """One round's scores, higher being better; None if the rows are not scored."""

    train: float | None
    validation: float | None


class Rounds(NamedTuple):
    """How a run of rounds is scored and stopped, and what a warm start has done before it."""

    metrics: Metrics
    n_iter_no_change: int
    tol: float
    stops_early: bool
    n_held_out: int = 0
    n_earlier: int = 0
    earlier: History | None = None
    n_folds: int = 1


class Trainer(ABC):
    """Runs rounds, records their scores, reports them and stops early."""

    # These are taken even after a deadline.
    n_free_rounds = 1

    def __init__(self, rounds: Rounds) -> None:
        self.rounds = rounds
        self.metrics = rounds.metrics
        self.stops_early = rounds.stops_early
        self.stopper = EarlyStopper(rounds.n_iter_no_change, rounds.tol)
        self.n_rounds, self.is_running, self.cap = 0, True, ""
        self.scores: dict[str, list[Scores]] = {name: [] for name in self.metrics.by_name}

    @abstractmethod
    def step(self) -> None:
        """Train for one round."""

    @abstractmethod
    def score(self, metric: Any, *, decides: bool) -> Scores:
        """Score the model as it stands. The metric that ``decides`` is asked for first."""

    @abstractmethod
    def kept_model(self) -> Any:
        """Return the model that the fit would keep if it ended now."""

    def watch(self, scores: Scores) -> None:
        """Pass a round's score to the stopper. A subclass may also note its best model here."""
        if self.stops_early and scores.validation is not None:
            self.stopper.record(scores.validation)

    def has_converged(self) -> bool:
        """Return whether more rounds would change nothing, whatever the validation rows say."""
        return False

    def run(
        self,
        max_rounds: int,
        progress: Progress,
        to_fitted: Callable[[Any, History], Any],
        name: str = "fit",
        deadline: float = math.inf,
    ) -> bool:
        """Add up to ``max_rounds`` rounds; return whether the scores or a callback ended them.

        ``to_fitted`` completes a model and its history, if a callback asks for them. The
        ``deadline`` is on the monotonic clock.
        """
        self.record()
        progress.expect(
            max_rounds, lambda: to_fitted(self.kept_model(), self.history()), name
        )
        has_stopped = False
        while self.n_rounds < max_rounds and not has_stopped:
            if self.n_rounds >= self.n_free_rounds and time.monotonic() > deadline:
                self.cap = "time"
                break
            progress.begin_round()
            progress.end_round(self.advance(), is_loss=is_loss(self.metrics.first))
            has_stalled = self.stops_early and self.stopper.has_stalled
            has_stopped = progress.was_stopped or has_stalled or self.has_converged()
        if self.stops_early and not has_stopped:
            self.cap = self.cap or "rounds"
        self.is_running = False
        progress.end_run()
        return has_stopped

    def advance(self) -> Scores:
        """Take one round, and record it."""
        self.step()
        self.n_rounds += 1
        return self.record()

    def record(self) -> Scores:
        """Score a round by every metric, and return the first one's scores."""
        for place, (name, metric) in enumerate(self.metrics.by_name.items()):
            self.scores[name].append(self.score(metric, decides=place == 0))
        scores = next(iter(self.scores.values()))[-1]
        self.watch(scores)
        return scores

    def history(self) -> History:
        """Return each metric's scores by round."""
        earlier = self.rounds.earlier or History()
        train, validation = (
            {
                name: self._continue_curve(
                    curves.get(name, ()), [both[side] for both in scores]
                )
                for name, scores in self.scores.items()
            }
            for side, curves in enumerate((earlier.train, earlier.validation))
        )
        rounds, held_out = self.rounds, None
        if rounds.n_held_out:
            kept = rounds.n_earlier + self.stopper.best_round if self.stops_early else -1
            held_out = HeldOutRows(
                rounds.n_held_out, n_folds=rounds.n_folds, kept_round=kept
            )
        return History({}, train, validation, self.metrics.is_listed, held_out, self.cap)

    def _continue_curve(self, earlier: Any, scores: list[Any]) -> np.ndarray:
        """Append to a warm start's curve. Unscored rounds get NaN, so entry i is round i's."""
        if scores[0] is None:
            return np.empty(0)
        earlier = earlier[: self.rounds.n_earlier]
        return np.r_[earlier, np.full(self.rounds.n_earlier - len(earlier), np.nan), scores]
