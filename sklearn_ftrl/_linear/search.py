"""A grid of FTRL classifiers, trained side by side in the same passes over the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._estimator import Classifier, with_parameters
from sklearn_ftrl._linear import docs as shared
from sklearn_ftrl._linear.classifier import FTRLClassifier
from sklearn_ftrl._linear.estimator import BaseFTRL
from sklearn_ftrl._linear.model import Candidates, LinearModel
from sklearn_ftrl._linear.settings import GRID_PARAMETERS, GridSettings
from sklearn_ftrl._training import Fitted


@with_parameters
class FTRLClassifierCV(Classifier, BaseFTRL):
    __doc__ = f"""An `FTRLClassifier` that picks its learning rate and penalties.

    All the candidates learn in the same passes, and each equals its separate fit. The
    lowest recent progressive loss wins, and every candidate is kept, in `partial_fit` and in a
    `fit` of one pass with ``scoring="loss"`` and no early stopping. Otherwise the best score
    on validation rows wins, and only the winner is kept. Without ``X_val`` those rows are
    held out in folds, and the winner is then trained again on all rows.

    Parameters
    ----------
    {shared.HASHER}
    learning_rate : sequence of float, float or "auto", default="auto"
        The rates to try. ``"auto"`` is 0.25, 1, 2 and 4 times `FTRLClassifier`'s.
    l1_regularization : sequence of float or float, default=0.0
        The factors of ``|w|`` to try.
    l2_regularization : sequence of float or float, default=(0.1, 1.0)
        The factors of ``w² / 2`` to try.
    max_iter : int or "auto", default="auto"
        The most passes that `fit` tries. ``"auto"`` is as in `FTRLClassifier`.
    early_stopping : bool or "auto", default="auto"
        Whether the number of passes is picked too. ``"auto"`` does so whenever there
        are validation rows.
    validation_fraction : float, default=0.2
        The share of rows in each fold. A random split keeps equal rows together.
    warm_start : bool, default=False
        Whether `fit` makes `max_iter` more passes with the winner that it has.
    {shared.UPDATE_PARAMETERS}
    {shared.CLASSIFIER_PARAMETERS}
    {shared.FIT_PARAMETERS}

    Attributes
    ----------
    candidates_ : list of dict
        The learning rate and penalties of each candidate.
    candidate_scores_ : ndarray of shape (n_candidates,)
        What they were ranked by; higher is better.
    best_index_ : int
        The winner's position in both.
    best_params_ : dict
        The winner's parameters.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    {shared.ATTRIBUTES}

    Examples
    --------
    >>> from sklearn_ftrl import FTRLClassifierCV
    >>> X, y = [[1, 0], [0, 1]] * 50, [0, 1] * 50
    >>> model = FTRLClassifierCV(learning_rate=[0.01, 1.0], l2_regularization=0.0)
    >>> model.partial_fit(X, y, classes=[0, 1]).best_params_
    {{'learning_rate': 1.0, 'l1_regularization': 0.0, 'l2_regularization': 0.0}}
    """

    _family = BaseFTRL._family._replace(settings=GridSettings)
    partial_fit = FTRLClassifier.partial_fit

    l2_regularization: Sequence[float] | float = (0.1, 1.0)
    class_weight: Any = None
    negative_sampling_rate: float = 1.0

    @between_updates
    def get_candidate(self, index: int) -> FTRLClassifier:
        """Return a copy of one candidate, as a classifier that can go on learning.

        Parameters
        ----------
        index : int
            A position in `candidates_`. It must be `best_index_` if only the winner was
            kept.

        Returns
        -------
        FTRLClassifier
        """
        features, target, model, _ = self._settled()
        check_integer("index", index, at_least=0, at_most=len(self.candidates_) - 1)
        if not model.holds_all_candidates and index != self.best_index_:
            raise ValueError(
                f"Only the winner, candidate {self.best_index_}, was kept. For another, "
                "fit FTRLClassifier with its parameters from candidates_."
            )
        chosen = self.candidates_[index] | {"scale": self._settings().scales}
        state = model.state.select(index if model.holds_all_candidates else 0)
        columns = replace(features.columns, owner="FTRLClassifier")
        features = replace(features, columns=columns)
        alone = LinearModel(state, 0, model.n_iter, model.n_samples_seen)
        classifier = FTRLClassifier(**self.get_params(deep=False) | chosen)
        return classifier._with(Fitted(features, target, alone, History()))

    def _candidates(self) -> Candidates:
        if (candidates := self._fitted().model.candidates) is None:
            raise AttributeError("A search that is still running has no candidates.")
        return candidates

    @property
    def candidates_(self) -> list[dict[str, float]]:
        """Each candidate's learning rate and penalties."""
        settings = self._candidates().settings
        return [dict(zip(GRID_PARAMETERS, one, strict=True)) for one in settings]

    @property
    def candidate_scores_(self) -> np.ndarray:
        """What the candidates were compared by; higher is better."""
        return self._candidates().scores

    @property
    def best_index_(self) -> int:
        """The winner's position in `candidates_`."""
        return self._candidates().best

    @property
    def best_params_(self) -> dict[str, float]:
        """The winner's parameters."""
        return self.candidates_[self.best_index_]
