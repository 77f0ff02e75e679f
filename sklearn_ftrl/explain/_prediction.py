"""A waterfall from the expected value to one row's prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._tables.naming import Namer, format_value
from sklearn_ftrl._tables.schema import as_array, check_shape
from sklearn_ftrl.explain._axes import (
    LOWERS,
    NEUTRAL,
    RAISES,
    escape_dollars,
    label_rows,
    open_axes,
)
from sklearn_ftrl.explain._formats import escape_controls, format_cell
from sklearn_ftrl.explain._models import check_position, has_log_link, shap_by_output


@dataclass(eq=False)
class PredictionDisplay:
    """What each column adds to one prediction. Make one with `from_estimator`.

    Parameters
    ----------
    labels : list of str
        The columns and the row's values in them, from the top down.
    contributions : ndarray of shape (n_shown,)
        Their Shapley values.
    expected_value : float
        Where the waterfall starts.
    measure : str
        What is predicted.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_ftrl import GBDTRegressor
    >>> from sklearn_ftrl.explain import PredictionDisplay
    >>> X, y = [[0, 7], [1, 7]] * 20, [10, 20] * 20
    >>> PredictionDisplay.from_estimator(GBDTRegressor().fit(X, y), X, row=1).labels
    ['x0 = 1']
    """

    labels: list[str]
    contributions: np.ndarray
    expected_value: float
    measure: str

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        row: int = 0,
        output: int | None = None,
        max_display: int = 10,
        feature_names: Any = None,
        ax: Any = None,
    ) -> "PredictionDisplay":
        """Draw the Shapley values of one row.

        Parameters
        ----------
        estimator : fitted tree or FTRL estimator
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        row : int, default=0
            The position in X of the row to explain.
        output : int, default=None
            The position of a class, if there are more than two, or of a regressor's
            output. By default the predicted class, or the first output.
        max_display : int, default=10
            The most columns to show. One more bar holds the rest.
        feature_names : sequence of str, default=None
            Replaces the fitted names of the columns.
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : PredictionDisplay
        """
        max_display = check_integer("max_display", max_display, at_least=1)
        X = _take_row(X, row)
        shap = sp.vstack([sp.csr_matrix(v) for v in shap_by_output(estimator, X)], "csr")
        expected = np.atleast_1d(estimator.expected_value_)
        if output is None:
            scores = expected + np.asarray(shap.sum(axis=1)).ravel()
            output = int(scores.argmax()) if hasattr(estimator, "classes_") else 0
        elif len(expected) == 1 and output != 0:
            raise ValueError(
                f"output={output!r} was given, but the model has only one: the "
                f"{_name_output(estimator, 0, 1)}. Leave output out."
            )
        shap = shap[check_position("output", output, len(expected))]

        order = np.argsort(-abs(shap.data), kind="stable")
        shown, rest = order[:max_display], order[max_display:]
        namer = Namer(estimator, feature_names)
        labels = [
            f"{namer.column(c)} = {format_cell(X, c)}" for c in shap.indices[shown].tolist()
        ]
        contributions = shap.data[shown]
        if len(rest):
            labels.append(f"{len(rest)} other column{'s' * (len(rest) > 1)}")
            contributions = np.append(contributions, shap.data[rest].sum())
        measure = _name_output(estimator, output, len(expected))
        return cls(labels, contributions, float(expected[output]), measure).plot(ax)

    def plot(self, ax: Any = None) -> "PredictionDisplay":
        """Draw on the given axes, or on new ones, and return the display."""
        steps, n_steps = self.contributions, len(self.contributions)
        ax = open_axes(self, ax, (7.2, 1.6 + 0.32 * n_steps))
        totals = self.expected_value + np.r_[0, np.cumsum(steps)]
        rows = np.arange(1, n_steps + 1)
        colours = [RAISES if step > 0 else LOWERS for step in steps]
        ax.use_sticky_edges = False
        ax.barh(rows, steps, left=totals[:-1], height=0.7, color=colours)
        ax.vlines(
            totals, np.r_[0, rows], np.r_[rows, n_steps + 1], NEUTRAL, lw=0.7, zorder=0
        )
        ax.plot(totals[[0, -1]], [0, n_steps + 1], "D", color="black", markersize=5)

        changes = ["+" * int(step > 0) + format_value(step, digits=3) for step in steps]
        texts = [format_value(totals[0]), *changes, format_value(totals[-1])]
        ends = [totals[0], *np.maximum(totals[:-1], totals[1:]), totals[-1]]
        for row, (text, end) in enumerate(zip(texts, ends, strict=True)):
            ax.annotate(
                text.replace("-", "−"), (end, row), (6, 0), textcoords="offset points",
                va="center", fontsize="small",
            )  # fmt: skip
        label_rows(ax, ["expected value", *self.labels, "this row"])
        ax.margins(x=0.2)
        ax.set_xlabel(escape_dollars(escape_controls(self.measure)))
        return self


def _take_row(X: Any, row: int) -> Any:
    """Return one row as a table of the same kind."""
    frame = open_frame(X)
    rows: Any = frame
    if frame is None:
        rows = X.tocsr() if sp.issparse(X) else as_array(X)
    row = check_position("row", row, check_shape(rows.shape)[0])
    return rows[row : row + 1] if frame is None else rows[row : row + 1].to_native()


def _name_output(estimator: Any, output: int, n_outputs: int) -> str:
    if hasattr(estimator, "classes_"):
        if n_outputs == 1:
            return f"log-odds of class {estimator.classes_[1]}"
        return f"logit of class {estimator.classes_[output]}"
    name = "logarithm of the prediction" if has_log_link(estimator) else "prediction"
    return name if n_outputs == 1 else f"{name} for output {output}"
