"""A callback through which Optuna can end a fit that promises little."""

from functools import cache
from typing import Any

from sklearn_ftrl._base.parameters import check_integer


class OptunaPruning:
    """Report a fit's validation scores to an Optuna trial, and stop if the trial is pruned.

    Pass it to any estimator's ``set_callbacks``, which needs scikit-learn 1.9. The fit must have
    validation rows. A study that maximises gets the score, and one that minimises its negation,
    which under ``scoring="loss"`` is the loss.

    Pruning raises an ``optuna.TrialPruned`` that ``except Exception`` does not catch, so it
    also ends a ``cross_val_score`` or a search around the fit.

    Parameters
    ----------
    trial : optuna.Trial
    interval : int, default=1
        The number of rounds between two reports.
    """

    def __init__(self, trial: Any, *, interval: int = 1) -> None:
        self.trial, self.interval = trial, check_integer("interval", interval, at_least=1)
        # The rounds of all fits so far, and of those before the present one.
        self._n_rounds = self._n_earlier = 0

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
                raise _pruned(f"Pruned after {self._n_rounds} rounds.")
        return False


def _pruned(*args: Any) -> BaseException:
    return _pruned_type()(*args)


@cache
def _pruned_type() -> type[BaseException]:
    """Return a subclass of ``TrialPruned`` that is no ``Exception``, like KeyboardInterrupt.

    Optuna knows a pruned trial by that class alone. scikit-learn's cross-validation takes any
    ``Exception`` for a failed fit, goes on, and in the end raises an error of its own.
    """
    from optuna import TrialPruned

    class WithoutException(type):
        def mro(cls) -> list[type]:
            return [base for base in super().mro() if base is not Exception]

    class Pruned(TrialPruned, metaclass=WithoutException):
        def __reduce__(self) -> tuple[Any, ...]:
            # A fold may run in another process, and pickle cannot name a local class.
            return _pruned, self.args

    return Pruned
