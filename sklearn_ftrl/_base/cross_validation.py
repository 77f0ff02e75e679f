"""Several folds that take their rounds in step, and stop on their pooled scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.threads import map_in_threads
from sklearn_ftrl._base.trainer import Rounds, Scores, Trainer

# Threads meet after this many rounds, since each meeting waits for the slowest of them.
ROUNDS_PER_MEETING = 10


class Pooling(NamedTuple):
    """How the folds' scores become one. Each is a number, or an array of one for each setting."""

    sizes: Sequence[int]
    is_by_time: bool

    def rounds(self, of_one: Rounds) -> Rounds:
        """Return a fold's `Rounds`, as they hold for all the folds together."""
        return of_one._replace(n_held_out=sum(self.sizes), n_folds=len(self.sizes))

    def mean(self, scores: Sequence[Any]) -> Any:
        if len(scores) == 1 or scores[0] is None:
            return scores[0]
        return sum(scores) / len(scores)

    def deciding(self, scores: Sequence[Any], first_scores: Sequence[Any]) -> Any:
        """Return the score by which a round is chosen, given those before the first round too.

        A window of time in which the level has shifted would outweigh all the others. So
        windows are judged by the median of their gains.
        """
        if not self.is_by_time:
            return self.mean(scores)
        return self.mean(first_scores) + np.median(
            np.subtract(scores, first_scores), axis=0
        )


class CrossValidation(Trainer):
    """Takes a round in every fold.

    ``model_at`` gives the first fold's model after some rounds. With several threads the folds
    run side by side, up to ``rounds_per_meeting`` ahead of the scores that have been pooled.
    ``alongside`` then runs beside them, and gets the best round so far.

    If it ``follows_bests``, each window of time counts with its best score so far. A shift in level
    can make a window favour a half-trained model, so the last to improve decides.
    """

    def __init__(
        self,
        folds: Sequence[Trainer],
        *,
        is_by_time: bool,
        model_at: Callable[[int], Any] = lambda n_rounds: None,
        n_threads: int = 1,
        alongside: Callable[[int], None] | None = None,
        follows_bests: bool = False,
        rounds_per_meeting: int = ROUNDS_PER_MEETING,
    ) -> None:
        self._pooling = Pooling([fold.rounds.n_held_out for fold in folds], is_by_time)
        super().__init__(self._pooling.rounds(folds[0].rounds))
        self.folds, self._model_at, self._n_threads = folds, model_at, n_threads
        self._alongside, self._n_ahead = (
            alongside,
            rounds_per_meeting if n_threads > 1 else 1,
        )
        self._first_scores = [fold.record().validation for fold in folds]
        self._bests = np.array(self._first_scores) if follows_bests and is_by_time else None

    def step(self) -> None:
        behind = [fold for fold in self._unfinished() if fold.n_rounds == self.n_rounds]
        tasks = [partial(self._run_ahead, fold) for fold in behind]
        if tasks and self._alongside:
            tasks.insert(0, partial(self._alongside, self.stopper.best_round))
        map_in_threads(lambda task: task(), tasks, self._n_threads)

    def _run_ahead(self, fold: Trainer) -> None:
        for _ in range(self._n_ahead):
            fold.advance()

    def _unfinished(self) -> list[Trainer]:
        return [fold for fold in self.folds if not fold.has_converged()]

    def _scores_of_folds(self, name: str) -> list[Scores]:
        """A fold that has converged stays at its last scores."""
        return [fold.scores[name][min(self.n_rounds, fold.n_rounds)] for fold in self.folds]

    def score(self, metric: Any, *, decides: bool) -> Scores:
        name = next(name for name, one in self.metrics.by_name.items() if one is metric)
        sides = zip(*self._scores_of_folds(name), strict=True)
        return Scores(*map(self._pooling.mean, sides))

    def watch(self, scores: Scores) -> None:
        by_fold = [
            both.validation for both in self._scores_of_folds(next(iter(self.scores)))
        ]
        if self._bests is None:
            self.stopper.record(float(self._pooling.deciding(by_fold, self._first_scores)))
        else:
            self._bests = np.fmax(self._bests, np.array(by_fold))
            self.stopper.record(float(self._bests.mean()))

    def has_converged(self) -> bool:
        return not self._unfinished()

    def kept_model(self) -> Any:
        return self._model_at(self.n_rounds if self.is_running else self.stopper.best_round)
