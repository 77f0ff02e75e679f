"""Learning curves: the scores that a fit recorded, round by round."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_ftrl._estimator import Estimator
from sklearn_ftrl._features.naming import format_value
from sklearn_ftrl._network.model import NetworkModel
from sklearn_ftrl.explain._axes import LOWERS, RAISES, open_axes
from sklearn_ftrl.explain._formats import escape_dollars
from sklearn_ftrl.explain._models import open_model

LOSS_NAMES = {
    "log_loss": "log loss",
    "squared_error": "half the squared error",
    "absolute_error": "half the absolute error",
    "huber": "Huber loss",
    "quantile": "pinball loss",
    "poisson": "Poisson loss",
    "gamma": "gamma loss",
    "tweedie": "Tweedie loss",
    "lambdarank": "1 − NDCG",
    "pairwise": "pairwise log loss",
    "cox": "Cox's partial loss",
    "aft": "failure-time loss",
}


@dataclass(eq=False)
class TrainingCurveDisplay:
    """Training and validation scores by iteration. Make one with `from_estimator`.

    Parameters
    ----------
    train, validation : ndarray
        The values before the first iteration and after each. Either may be empty.
    measure : str
        What the values are. Lower is better for ``"loss"``, and otherwise higher.
    refit_rounds : int, default=None
        If the curves are a trial's, the rounds of the model that was then fitted to all rows.
    loss_name : str, default=None
        What the axis calls a ``"loss"``.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_ftrl import GBDTRegressor
    >>> from sklearn_ftrl.explain import TrainingCurveDisplay
    >>> model = GBDTRegressor(n_estimators=20, early_stopping=True)
    >>> model = model.fit(*make_friedman1(400, random_state=0))
    >>> len(TrainingCurveDisplay.from_estimator(model).validation)
    21
    """

    train: np.ndarray
    validation: np.ndarray
    measure: str
    refit_rounds: int | None = None
    loss_name: str | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> "TrainingCurveDisplay":
        """Draw ``train_score_`` and ``validation_score_``, negated if they hold a loss.

        Parameters
        ----------
        estimator : fitted tree, FTRL or Rprop estimator
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : TrainingCurveDisplay
        """
        fitted = open_model(estimator, Estimator, "a tree, FTRL or Rprop estimator")
        train, validation = estimator.train_score_, estimator.validation_score_
        if not len(train) + len(validation):
            raise ValueError(
                "This fit recorded no scores. Call fit with X_val and y_val, or with "
                "early_stopping=True."
            )
        measure = next(iter(fitted.history.train or fitted.history.validation))
        is_trial = len(validation) and fitted.history.choices.get("early_stopping") is False
        refit_rounds = estimator.n_iter_ if is_trial else None
        if measure != "loss":
            return cls(train.copy(), validation.copy(), measure, refit_rounds).plot(ax)
        name = _name_loss(estimator.get_params().get("loss", "log_loss"), fitted.model)
        return cls(-train, -validation, measure, refit_rounds, name).plot(ax)

    def plot(self, ax: Any = None) -> "TrainingCurveDisplay":
        """Draw on the given axes, or on new ones, and return the display."""
        ax = open_axes(self, ax, (6.4, 4.0))
        if len(self.train):
            ax.plot(self.train, color=LOWERS, label="training")
        if np.isfinite(self.validation).any():
            ax.plot(self.validation, color=RAISES, label="validation")
            find_best = np.nanargmin if self.measure == "loss" else np.nanargmax
            best = find_best(self.validation)
            label = f"best: {format_value(self.validation[best])} at iteration {best}"
            ax.plot(best, self.validation[best], "o", color=RAISES, label=label)
        ax.set(xlabel="iteration", ylabel=escape_dollars(self.loss_name or self.measure))
        if self.refit_rounds is not None:
            refit = f"refitted on all rows, for {self.refit_rounds} iterations"
            ax.set_title(f"Trial; the model was then {refit}", fontsize="medium")
        ax.locator_params(axis="x", integer=True)
        ax.grid(alpha=0.25)
        ax.legend(frameon=False)
        return self


def _name_loss(loss: Any, model: Any) -> str:
    name = LOSS_NAMES.get(loss, "loss") if isinstance(loss, str) else "custom loss"
    if isinstance(model, NetworkModel) and loss != "log_loss":
        return f"{name.replace('half the absolute', 'absolute')}, standardised"
    return name
