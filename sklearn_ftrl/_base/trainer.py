"""The loop over rounds (trees, passes of FTRL, iterations of Rprop), and early stopping."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.metrics import has_several, is_loss, name_metrics
from sklearn_ftrl._base.progress import Progress

# A scorer is slow, and needs its rows in one place, so it may get samples of these sizes.
MAX_SCORED_TRAINING_ROWS, MAX_SCORED_VALIDATION_ROWS = 10_000, 200_000


@dataclass
class EarlyStopper:
    """Follows a score by round, higher being better. Round 0 is the model at the start."""

    n_iter_no_change: int
    tol: float
    scores: list[float] = field(default_factory=list)
    best_round: int = 0
    # Patience counts from here: the last round that improved by more than tol.
    _last_improvement: int = 0

    def record(self, score: float) -> None:
        self.scores.append(score)
        if beats(score, self.scores[self.best_round]):
            self.best_round = len(self.scores) - 1
        if beats(score, self.scores[self._last_improvement] + self.tol):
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


class Trainer(ABC):
    """Runs rounds, records their scores, reports them and stops early.

    ``estimator`` supplies the parameters and, in a warm start, the earlier rounds and scores.
    """

    def __init__(self, estimator: Any, *, resumes: bool, stops_early: bool) -> None:
        self.estimator, self.stops_early = estimator, stops_early
        self.stopper = EarlyStopper(estimator.n_iter_no_change, estimator.tol)
        self.n_earlier_rounds: int = estimator.n_iter_ if resumes else 0
        self.n_rounds, self.is_running = 0, True
        self.metrics = name_metrics(estimator.scoring)
        self._scores: dict[str, list[Scores]] = {name: [] for name in self.metrics}
        self._earlier = dict(vars(estimator)) if resumes else {}

    @abstractmethod
    def step(self) -> None:
        """Train for one round."""

    @abstractmethod
    def score(self, metric: Any, *, decides: bool) -> Scores:
        """Score the model as it stands. The metric that ``decides`` is asked for first."""

    @abstractmethod
    def kept_model(self) -> dict[str, Any]:
        """Return ``n_iter_`` and the family's own attributes, if the fit ended now."""

    def watch(self, scores: Scores) -> None:
        """Pass a round's score to the stopper. A subclass may also note its best model here."""
        if self.stops_early and scores.validation is not None:
            self.stopper.record(scores.validation)

    def has_stalled(self) -> bool:
        return self.stopper.has_stalled

    def run(self, max_rounds: int, progress: Progress, name: str = "fit") -> bool:
        """Add up to ``max_rounds`` rounds; return whether the scores or a callback ended them."""
        self._record()
        progress.expect(max_rounds, self.fitted_attributes, name)
        has_stopped = False
        while self.n_rounds < max_rounds and not has_stopped:
            progress.begin_round()
            self.step()
            self.n_rounds += 1
            progress.end_round(*self._record())
            has_stopped = progress.was_stopped or self.has_stalled()
        self.is_running = False
        progress.end_run()
        return has_stopped

    def _record(self) -> tuple[float | None, dict[str, float]]:
        """Score a round, and return the first metric: on validation rows, and for a bar."""
        for place, (name, metric) in enumerate(self.metrics.items()):
            self._scores[name].append(self.score(metric, decides=place == 0))
        name, metric = next(iter(self.metrics.items()))
        scores = self._scores[name][-1]
        self.watch(scores)
        if not self.estimator.verbose:
            return scores.validation, {}
        name, sign = ("loss", -1) if is_loss(metric) else ("score", 1)
        shown = zip((name, f"validation_{name}"), scores, strict=True)
        return scores.validation, {
            label: sign * score for label, score in shown if score is not None
        }

    def fitted_attributes(self) -> dict[str, Any]:
        """Return the estimator's attributes, if the fit ended now."""
        return self.curves() | self.kept_model()

    def curves(self) -> dict[str, Any]:
        """Return the first metric's scores by round and, if there is a list, those of all."""
        curves: dict[str, Any] = {}
        for side, rows in enumerate(Scores._fields):
            by_name = {
                name: [both[side] for both in scores]
                for name, scores in self._scores.items()
            }
            earlier = self._earlier.get(f"{rows}_score_", ())
            curves[f"{rows}_score_"] = self._continue_curve(
                earlier, next(iter(by_name.values()))
            )
            if has_several(self.estimator.scoring):
                earlier = self._earlier.get(f"{rows}_scores_", {})
                curves[f"{rows}_scores_"] = {
                    name: self._continue_curve(earlier.get(name, ()), scores)
                    for name, scores in by_name.items()
                }
        return curves

    def _continue_curve(self, earlier: Any, scores: list[Any]) -> np.ndarray:
        """Append to a warm start's curve. Unscored rounds get NaN, so entry i is round i's."""
        if scores[0] is None:
            return np.empty(0)
        earlier = earlier[: self.n_earlier_rounds]
        return np.r_[earlier, np.full(self.n_earlier_rounds - len(earlier), np.nan), scores]
