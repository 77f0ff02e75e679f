"""Links: from a raw score to the mean or the probability that it stands for.

Scores have their outputs on the last axis.
"""

from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax, logit, logsumexp

from sklearn_ftrl._kernels.trees.loss import to_probabilities

# The exponential of a higher score is not a finite float64.
MAX_LOG_MEAN = 708.0
# Steps towards the best constant beside an offset. Under a log link the first is exact.
N_CONSTANT_STEPS = 8


class Link:
    """The identity, and the base of the other links."""

    name = "identity"
    # The range of what `invert` returns.
    lowest, highest = -np.inf, np.inf
    is_probability = False

    def apply(self, means: np.ndarray) -> np.ndarray:
        """Return scores that `invert` turns into the means."""
        return means

    def invert(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def invert_in_graph(self, graph: Any, scores: str) -> str:
        return scores

    def follow(self, changes: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Return how far the means move for small changes of their scores."""
        return changes

    def score_of_mean(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the score of the weighted mean of what the rows' scores predict."""
        return np.einsum("i,ij", shares, scores)

    def constant_beside(
        self, offsets: np.ndarray, weights: np.ndarray, plain: np.ndarray
    ) -> np.ndarray:
        """Return the scores that, with the offsets, predict on average what ``plain`` does."""
        shares = weights / weights.sum()
        goal, scores = self._normalise(plain), plain - np.einsum("i,ij", shares, offsets)
        for _ in range(N_CONSTANT_STEPS):
            scores = scores + goal - self.score_of_mean(scores + offsets, shares)
        return scores

    def _normalise(self, scores: np.ndarray) -> np.ndarray:
        return scores


class Log(Link):
    name, lowest = "log", 0.0

    def apply(self, means: np.ndarray) -> np.ndarray:
        return np.log(means)

    def invert(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(scores, MAX_LOG_MEAN))

    def invert_in_graph(self, graph: Any, scores: str) -> str:
        return str(graph.add("Exp", graph.add("Min", scores, MAX_LOG_MEAN)))

    def follow(self, changes: np.ndarray, means: np.ndarray) -> np.ndarray:
        return means * changes

    def score_of_mean(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return _log_mean(scores, shares)


class Logit(Link):
    """Each score is the log-odds of an event of its own."""

    name, lowest, highest, is_probability = "logit", 0.0, 1.0, True

    def apply(self, means: np.ndarray) -> np.ndarray:
        return logit(means)

    def invert(self, scores: np.ndarray) -> np.ndarray:
        column = np.ascontiguousarray(scores).reshape(-1, 1)
        return to_probabilities(column)[:, 1].reshape(scores.shape)

    def invert_in_graph(self, graph: Any, scores: str) -> str:
        # onnxruntime's Sigmoid is only approximate.
        odds_against = graph.add("Exp", graph.add("Neg", scores))
        return str(graph.add("Reciprocal", graph.add("Sum", odds_against, 1.0)))

    def follow(self, changes: np.ndarray, means: np.ndarray) -> np.ndarray:
        return means * (1 - means) * changes

    def score_of_mean(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return _log_mean(log_expit(scores), shares) - _log_mean(log_expit(-scores), shares)


class Softmax(Link):
    name, lowest, highest, is_probability = "softmax", 0.0, 1.0, True

    def apply(self, means: np.ndarray) -> np.ndarray:
        return np.log(means)

    def invert(self, scores: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(scores).reshape(-1, scores.shape[-1])
        return to_probabilities(rows).reshape(scores.shape)

    def invert_in_graph(self, graph: Any, scores: str) -> str:
        return str(graph.add("Softmax", scores, axis=1))

    def follow(self, changes: np.ndarray, means: np.ndarray) -> np.ndarray:
        return means * (changes - (means * changes).sum(axis=-1, keepdims=True))

    def score_of_mean(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return _log_mean(self._normalise(scores), shares)

    def _normalise(self, scores: np.ndarray) -> np.ndarray:
        return log_softmax(scores, axis=-1)


def _log_mean(logs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return logsumexp(logs, axis=0, b=shares[:, None])


IDENTITY, LOG, LOGIT, SOFTMAX = Link(), Log(), Logit(), Softmax()
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, SOFTMAX)}
