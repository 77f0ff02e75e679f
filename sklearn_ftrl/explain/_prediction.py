"""A waterfall from the expected value to one row's prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._features.naming import format_value
from sklearn_ftrl._targets.links import LINKS, LOG
from sklearn_ftrl.explain._axes import LOWERS, NEUTRAL, RAISES, label_rows, open_axes
from sklearn_ftrl.explain._formats import as_label, format_cell
from sklearn_ftrl.explain._models import check_position
from sklearn_ftrl.explain._shapley import Explainer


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
    link : {"identity", "log", "logit", "softmax"}, default="identity"
        Whether changes are written as they are, as factors, or in percentage points.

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
    link: str = "identity"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        row: int = 0,
        output: int | None = None,
        scale: str = "raw",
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
        scale : {"raw", "response"}, default="raw"
            Whether to end at the raw score, or at the probability or the prediction. Each bar
            is then in percentage points, or a factor under a log link. The largest comes first.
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
        explainer = Explainer(estimator, feature_names, scale)
        target, link, expected = explainer.target, explainer.link, explainer.expected
        X = explainer.take_row(X, row)
        shap = sp.vstack([sp.csr_matrix(v) for v in explainer.values_by_output(X)], "csc")
        columns = np.flatnonzero(np.diff(shap.indptr))
        values = shap[:, columns].toarray().T
        if output is None:
            output = int(np.argmax(expected + values.sum(0))) if target.is_discrete else 0
        elif len(expected) == 1 and output != 0:
            raise ValueError(
                f"output={output!r} was given, but the model has only one: the "
                f"{target.name_output(0, is_raw=True)}. Leave output out."
            )
        output = check_position("output", output, len(expected))

        # Under a softmax, a column may act on a class through the others.
        effects = explainer.on_scale(values[None])[0, :, output]
        # A factor's size is that of its logarithm.
        effects = values[:, output] if link is LOG else effects
        sizes = abs(effects)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        shown, rest = order[:max_display], order[max_display:]
        name, cells, steps = explainer.namer.column, explainer.cells(X), effects[shown]
        labels = [f"{name(c)} = {format_cell(cells, c)}" for c in columns[shown].tolist()]
        if len(rest):
            noun = "field" if explainer.scheme else "column"
            labels.append(f"{len(rest)} other {noun}{'s' * (len(rest) > 1)}")
            steps = np.append(steps, effects[rest].sum())
        start = float(link.invert(expected)[output])
        if link is LOG:
            steps = np.diff(start * np.exp(np.cumsum(np.r_[0, steps])))
        measure = explainer.name_output(output)
        return cls(labels, steps, start, measure, link.name).plot(ax)

    def plot(self, ax: Any = None) -> "PredictionDisplay":
        """Draw on the given axes, or on new ones, and return the display."""
        steps, n_steps = self.contributions, len(self.contributions)
        ax = open_axes(self, ax, (7.2, 1.6 + 0.32 * n_steps))
        totals = self.expected_value + np.r_[0, np.cumsum(steps)]
        rows = np.arange(1, n_steps + 1)
        colours = [RAISES if step > 0 else LOWERS for step in steps]
        ax.use_sticky_edges = False
        ax.barh(rows, steps, left=totals[:-1], height=0.7, color=colours)
        tops, bottoms = np.r_[0, rows], np.r_[rows, n_steps + 1]
        ax.vlines(totals, tops, bottoms, NEUTRAL, lw=0.7, zorder=0)
        ax.plot(totals[[0, -1]], [0, n_steps + 1], "D", color="black", markersize=5)

        texts = self._describe_steps(totals)
        ends = [totals[0], *np.maximum(totals[:-1], totals[1:]), totals[-1]]
        style = {"textcoords": "offset points", "va": "center", "fontsize": "small"}
        for row, (text, end) in enumerate(zip(texts, ends, strict=True)):
            ax.annotate(text.replace("-", "−"), (end, row), (6, 0), **style)
        label_rows(ax, ["expected value", *self.labels, "this row"])
        ax.margins(x=0.2)
        if LINKS[self.link].is_probability:
            ax.xaxis.set_major_formatter(
                lambda x, _: f"{100 * x:.3g}%" * bool(0 <= round(x, 9) <= 1)
            )
        ax.set_xlabel(as_label(self.measure))
        return self

    def _describe_steps(self, totals: np.ndarray) -> list[str]:
        """Write the start, each change and the end."""
        steps, link = self.contributions, LINKS[self.link]
        if link.is_probability:
            ends = [_format_chance(total) for total in totals[[0, -1]]]
            return [ends[0], *(f"{100 * step:+.1f} points" for step in steps), ends[1]]
        changes = ["+" * int(step > 0) + format_value(step, digits=3) for step in steps]
        if link is LOG:
            changes = [f"×{factor:.2f}" for factor in totals[1:] / totals[:-1]]
        return [format_value(totals[0]), *changes, format_value(totals[-1])]


def _format_chance(chance: float) -> str:
    """Round a percentage, but never to certainty."""
    return "<0.1%" if chance < 0.0005 else ">99.9%" if chance > 0.9995 else f"{chance:.1%}"
