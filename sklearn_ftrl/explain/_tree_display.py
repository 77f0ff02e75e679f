"""One tree, drawn from left to right so that every leaf has a line of its own."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_ftrl._features.naming import format_value
from sklearn_ftrl.explain._axes import LOWERS, NEUTRAL, RAISES, open_axes
from sklearn_ftrl.explain._formats import escape_dollars, format_values
from sklearn_ftrl.explain._tree_views import Branch, describe_tree

FONT_SIZE = 9
# The horizontal unit is about one character.
INCHES_PER_CHARACTER = 0.072
INCHES_PER_LEAF = 0.42
MAX_INCHES = 60
GAP = 3
LINE_LENGTH = 42


@dataclass(eq=False)
class TreeDisplay:
    """The splits and leaves of one tree. Make one with `from_estimator`.

    A branch's thickness follows its training weight. A dot marks the side that missing
    values take, and with ``zero_as_missing`` zeros, if training had any.

    Parameters
    ----------
    branches : list
        The nodes to draw, depth first.
    digits : int
        The significant digits of the leaves' values.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_ftrl import GBDTRegressor
    >>> from sklearn_ftrl.explain import TreeDisplay
    >>> model = GBDTRegressor().fit([[1], [3]] * 20, [10, 20] * 20)
    >>> [branch.condition for branch in TreeDisplay.from_estimator(model).branches]
    ['all rows', 'x0 ≤ 2', 'x0 > 2']
    """

    branches: list[Branch]
    digits: int

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        tree: int = 0,
        *,
        max_depth: int | None = 4,
        feature_names: Any = None,
        digits: int = 3,
        ax: Any = None,
    ) -> "TreeDisplay":
        """Draw one tree of a fitted model.

        Parameters
        ----------
        estimator : fitted GBDTClassifier or GBDTRegressor
        tree : int, default=0
            Trees are in the order of rounds, then classes.
        max_depth : int or None, default=4
            The number of splits to follow from the root; None follows all.
        feature_names : sequence of str, default=None
            Replaces the fitted names of the columns.
        digits : int, default=3
            Significant digits.
        ax : matplotlib Axes, default=None
            By default, new ones of the size that the tree needs.

        Returns
        -------
        display : TreeDisplay
        """
        branches = describe_tree(estimator, tree, max_depth, feature_names, digits)
        return cls(branches, digits).plot(ax)

    def plot(self, ax: Any = None) -> "TreeDisplay":
        """Draw on the given axes, or on new ones, and return the display."""
        branches = self.branches
        conditions = [_wrap(b.condition) + " •" * b.takes_missing for b in branches]
        ends = {i: self._describe_end(b) for i, b in enumerate(branches) if b.n_leaves}
        starts, (heights, parents) = self._starts(conditions), self._heights_and_parents()
        width = starts[-1] + GAP + max(map(len, ends.values()))
        size = width * INCHES_PER_CHARACTER + 0.2, (len(ends) + 1.5) * INCHES_PER_LEAF
        ax = open_axes(self, ax, (min(size[0], MAX_INCHES), min(size[1], MAX_INCHES)))

        for i, branch in enumerate(branches):
            start, y = starts[branch.depth], heights[i]
            stop = starts[-1 if i in ends else branch.depth + 1]
            thickness = 0.6 + 5 * branch.weight / (branches[0].weight or 1)
            corners = [start, start, stop], [heights[parents[i]], y, y]
            ax.plot(*corners, color="#b4bcc4", lw=thickness, solid_capstyle="butt")
            _write(ax, conditions[i], (start, y), (5, 1 + thickness / 2), va="bottom")
        for i, text in ends.items():
            self._mark_end(ax, branches[i], (starts[-1], heights[i]))
            _write(ax, text, (starts[-1], heights[i]), (11, 0), va="center")
        if any(branch.takes_missing for branch in branches):
            legend = "• missing values go this way"
            _write(ax, legend, (0, len(ends)), (5, 0), va="bottom", color=NEUTRAL)
        ax.set(xlim=(0, width), ylim=(len(ends), -1))
        ax.set_axis_off()
        return self

    def _starts(self, conditions: list[str]) -> np.ndarray:
        """Return the x at which each depth begins, followed by the x of the leaves."""
        depths = [branch.depth for branch in self.branches]
        widths = np.zeros(max(depths) + 1)
        lengths = [max(map(len, text.splitlines())) + GAP for text in conditions]
        np.maximum.at(widths, depths, lengths)
        return np.r_[0, np.cumsum(widths)]

    def _heights_and_parents(self) -> tuple[np.ndarray, list[int]]:
        """Put the leaves on successive lines, and each split midway between its children."""
        parents, latest_at_depth = [], {-1: 0}
        for i, branch in enumerate(self.branches):
            parents.append(latest_at_depth[branch.depth - 1])
            latest_at_depth[branch.depth] = i
        is_end = np.array([branch.n_leaves > 0 for branch in self.branches])
        heights = (np.cumsum(is_end) - 1.0) * is_end
        for i in range(len(heights) - 1, 0, -1):
            heights[parents[i]] += heights[i] / 2
        return heights, parents

    def _describe_end(self, branch: Branch) -> str:
        weight = f"(weight {format_value(branch.weight, digits=self.digits)})"
        if branch.n_leaves > 1:
            return f"{branch.n_leaves} leaves  {weight}"
        return f"{format_values(branch.value, self.digits).replace('-', '−')}  {weight}"

    def _mark_end(self, ax: Any, branch: Branch, place: tuple[float, float]) -> None:
        """Draw a leaf as a disc that shows its value's sign and size."""
        if branch.n_leaves > 1 or len(branch.value) > 1:
            ax.plot(*place, "<" if branch.n_leaves > 1 else "o", color=NEUTRAL)
            return
        largest = max(abs(b.value[0]) for b in self.branches if b.n_leaves == 1) or 1
        diameter = 4 + 9 * np.sqrt(abs(branch.value[0]) / largest)
        ax.plot(*place, "o", color=RAISES if branch.value[0] > 0 else LOWERS, ms=diameter)


def _wrap(text: str) -> str:
    return textwrap.fill(
        text, LINE_LENGTH, max_lines=3, placeholder=" …", break_on_hyphens=False
    )


def _write(ax: Any, text: str, place: Any, offset: Any, **style: Any) -> None:
    style |= {"textcoords": "offset points", "fontsize": FONT_SIZE}
    ax.annotate(escape_dollars(text), place, offset, **style)
