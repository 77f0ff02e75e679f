"""What the ranker and the survival model share: a score that only has to put rows in order."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._trees.base import BaseGBDT


class OrderingGBDT(BaseGBDT):
    """Its losses compare rows with each other, so all of them must be in one place."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @between_updates
    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return each row's score: higher for a row that is more relevant, or more at risk.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        offset : array-like of shape (n_samples,), default=None
            Added to the scores, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._scores(X, offset)[:, 0]

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        return map(drop_single_column, self._staged_scores(X, offset))

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        return y

    def _require_batch_training(self) -> None:
        raise TypeError(
            f"{type(self).__name__} compares rows with each other, so it cannot train on batches "
            "or on Dask. Use fit, if need be on a sample."
        )

    def _check_stored_outputs(self, n_outputs: int) -> None:
        require(n_outputs == 1, "the trees have several outputs")
