"""Metrics of the order of two classes' scores, without a scorer's checks in every round."""

from collections.abc import Callable

import numpy as np


def _running_totals(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of positive and of negative rows down to each distinct score, from 0."""
    order = np.argsort(scores)[::-1]
    ordered = scores[order]
    ends = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(order) - 1)
    if weights is None:
        positives, both = np.cumsum(labels[order])[ends], ends + 1
    else:
        positives, both = (np.cumsum(w[order])[ends] for w in (labels * weights, weights))
    return np.append(0.0, positives), np.append(0.0, both - positives)


def roc_auc(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> float:
    positives, negatives = _running_totals(scores, labels, weights)
    area = (np.diff(negatives) * (positives[1:] + positives[:-1])).sum() / 2
    return float(area / (positives[-1] * negatives[-1]))


def average_precision(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
) -> float:
    positives, negatives = _running_totals(scores, labels, weights)
    precisions = positives[1:] / (positives[1:] + negatives[1:])
    return float((np.diff(positives) * precisions).sum() / positives[-1])


# By scikit-learn's names. Both classes must occur, and weights must be positive.
RANK_METRICS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]] = {
    "roc_auc": roc_auc,
    "average_precision": average_precision,
}
