"""The one place that imports matplotlib, and the style that the displays share."""

from typing import Any

from sklearn_ftrl._features.naming import escape_controls
from sklearn_ftrl.explain._formats import escape_dollars

RAISES, LOWERS, NEUTRAL = "#d1603d", "#3274a1", "#666666"
MAX_LABEL_LENGTH = 44


def open_axes(display: Any, ax: Any, size: tuple[float, float]) -> Any:
    """Give a display its ``ax_`` and ``figure_``; new ones have ``size`` in inches."""
    if ax is None:
        try:
            import matplotlib.pyplot as plt
        except ImportError as error:
            raise ImportError(
                f"{type(display).__name__} needs matplotlib. In a clone of the project, "
                'run: pip install ".[plot]"'
            ) from error
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    display.ax_, display.figure_ = ax, ax.figure
    return ax


def label_rows(ax: Any, labels: list[str]) -> None:
    """Label horizontal bars from the top down."""
    texts = [escape_dollars(_shorten(escape_controls(label))) for label in labels]
    ax.set_yticks(range(len(labels)), texts)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def _shorten(text: str) -> str:
    """Cut the middle out of a long label."""
    half = MAX_LABEL_LENGTH // 2
    return text if len(text) <= MAX_LABEL_LENGTH else f"{text[:half]}…{text[1 - half :]}"
