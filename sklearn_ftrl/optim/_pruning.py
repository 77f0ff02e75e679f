"""A callback through which Optuna can end a fit that promises little."""

from typing import Any

from sklearn_ftrl._base.parameters import check_integer


class OptunaPruning:
    """Report a fit's validation scores to an Optuna trial, and stop if the trial is pruned.

    Pass it to any estimator's ``set_callbacks``, which needs scikit-learn 1.9. The fit must have
    validation rows. A study that maximises gets the score, and one that minimises its negation,
    which under ``scoring="loss"`` is the loss.

    Parameters
    ----------
    trial : optuna.Trial
    interval : int, default=1
        The number of rounds between two reports.
    """

    def __init__(self, trial: Any, *, interval: int = 1) -> None:
        self.trial, self.interval = trial, check_integer("interval", interval, at_least=1)
        self._n_rounds = 0

    def setup(self, estimator: Any, context: Any) -> None:
        """Begin a fit. The rounds of several fits, as in cross-validation, count on."""
        self._n_earlier = self._n_rounds

    def teardown(self, estimator: Any, context: Any) -> None:
        """End a fit."""

    def on_fit_task_begin(self, estimator: Any, context: Any) -> None:
        """Begin a round, or a run of them."""

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        """Report the score of a round that has ended."""
        if context.task_name != "round":
            return False
        if context.validation_score is None:
            if self._n_rounds == self._n_earlier:
                raise ValueError(
                    "OptunaPruning needs validation scores. Pass X_val and y_val, or set "
                    "early_stopping=True."
                )
            return False  # A refit, whose trial has been reported.
        self._n_rounds += 1
        if self._n_rounds % self.interval == 0:
            sign = -1 if self.trial.study.direction.name == "MINIMIZE" else 1
            self.trial.report(sign * context.validation_score, self._n_rounds)
            if self.trial.should_prune():
                from optuna import TrialPruned

                raise TrialPruned(f"Pruned after {self._n_rounds} rounds.")
        return False
