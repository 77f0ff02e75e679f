"""A bar for each of the columns that matter most."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._features.naming import Namer, format_value
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl.explain._axes import LOWERS, label_rows, open_axes
from sklearn_ftrl.explain._models import open_model
from sklearn_ftrl.explain._shapley import Explainer


@dataclass(eq=False)
class ImportanceDisplay:
    """The most important columns of a model. Make one with `from_estimator`.

    Parameters
    ----------
    names : list of str
        The columns, from the top down.
    importances : ndarray of shape (n_shown,)
        The bars' lengths.
    measure : str
        What the lengths are.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_ftrl import GBDTRegressor
    >>> from sklearn_ftrl.explain import ImportanceDisplay
    >>> X, y = make_friedman1(400, random_state=0)
    >>> ImportanceDisplay.from_estimator(GBDTRegressor().fit(X, y), X).names[0]
    'x3'
    """

    names: list[str]
    importances: np.ndarray
    measure: str

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        max_display: int = 15,
        feature_names: Any = None,
        ax: Any = None,
    ) -> "ImportanceDisplay":
        """Draw a fitted model's importances.

        Parameters
        ----------
        estimator : fitted tree or FTRL estimator
        X : {array-like, sparse matrix, data frame}, default=None
            Rank the columns by their mean absolute Shapley value on these rows, summed
            over the outputs. Without rows, trees are ranked by ``feature_importances_``.
            A model with a hasher ranks its fields by ``field_importances``.
        max_display : int, default=15
            The most columns to show. Those of no importance are left out.
        feature_names : sequence of str, default=None
            Replaces the fitted names of the columns.
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : ImportanceDisplay
        """
        max_display = check_integer("max_display", max_display, at_least=1)
        if X is None:
            wanted = "boosted trees, or an FTRL estimator and rows X"
            namer = Namer(open_model(estimator, BaseGBDT, wanted).features, feature_names)
            measure, importances = "share of the gain", estimator.feature_importances_
        else:
            explainer = Explainer(estimator, feature_names)
            namer, (measure, importances) = explainer.namer, _measure(explainer, X)
        used = np.flatnonzero(importances)
        shown = used[np.argsort(-importances[used], kind="stable")[:max_display]]
        return cls(list(map(namer.column, shown)), importances[shown], measure).plot(ax)

    def plot(self, ax: Any = None) -> "ImportanceDisplay":
        """Draw on the given axes, or on new ones, and return the display."""
        ax = open_axes(self, ax, (6.4, 1.2 + 0.3 * len(self.names)))
        bars = ax.barh(range(len(self.names)), self.importances, height=0.7, color=LOWERS)
        labels = [format_value(value, digits=3) for value in self.importances]
        ax.bar_label(bars, labels, padding=3, fontsize="small")
        label_rows(ax, self.names)
        ax.margins(x=0.15)
        ax.set_xlabel(self.measure)
        return self


def _measure(explainer: Explainer, X: Any) -> tuple[str, np.ndarray]:
    if explainer.scheme:
        by_name = explainer.estimator.field_importances(X)
        sizes = [by_name[name] for name in explainer.scheme.types]
        return "mean change of the raw score", np.array(sizes)
    means = [abs(values).mean(axis=0) for values in explainer.values_by_output(X)]
    return "mean absolute Shapley value", np.asarray(sum(means)).ravel()
