"""What every regressor does with targets, and with its raw scores."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.learner import Learner
from sklearn_ftrl._base.targets import check_targets, drop_single_column


class Regressor(RegressorMixin, Learner):
    """y may have several columns, each with a raw score."""

    n_outputs_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @between_updates
    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), default=None
            Added to the raw scores, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_outputs) if there are several
        """
        return self._to_predictions(self._scores(X, offset))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return R², the share of the targets' variance that the predictions explain."""
        predicted = self.predict(X) if offset is None else self.predict(X, offset=offset)
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def _offset_width(self) -> int:
        return int(getattr(self, "n_outputs_", 1))

    def _to_predictions(self, scores: np.ndarray) -> np.ndarray:
        return drop_single_column(scores)

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        return check_targets(y, n_rows, several_outputs=True).reshape(n_rows, -1)

    def _learn_y(self, y: np.ndarray) -> None:
        self.n_outputs_ = y.shape[1]

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        if y.shape[1] != self.n_outputs_:
            raise ValueError(
                f"y has {y.shape[1]} outputs here, but {self.n_outputs_} in training."
            )
        return drop_single_column(y)
