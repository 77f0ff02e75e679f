"""When a fit stops, and which of its rounds is the best."""

import math
from dataclasses import dataclass, field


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
        """Add one round's score."""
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
