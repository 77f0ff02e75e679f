"""`partial_fit` of one dict, in microseconds: the checks that need no row are made only once.

They are the checks of a batch. Anything unusual is left to a batch's steps, which give the same
model.
"""

from typing import Any

import numpy as np

from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.reader import Reader
from sklearn_ftrl._kernels.linear import ftrl_pass
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._linear.stream import review
from sklearn_ftrl._linear.updates import row_losses
from sklearn_ftrl._targets.classes import Classes
from sklearn_ftrl._training import Fitted

PLAIN_TARGETS = (int, float, str, np.integer, np.bool_)
MAX_TARGET = 1e100
# Looking for divergence takes as long as learning a dict, so it waits for this many of them.
REVIEW_ROWS = 64


class DictLearner:
    """Updates a model in place. It holds while the parameters and fitted values stay the same."""

    def __init__(self, settings: LinearSettings, fitted: Fitted) -> None:
        features, target, self._model, _ = self.fitted = fitted
        assert isinstance(features, HashedFeatures)
        Reader(features, target).resume(settings.columns, settings.target, has_offset=False)
        state, options = self._model.state, settings.options(target, None)
        self._settings, self._hash = settings, features.scheme.record_hasher.hash_one
        needs_batch = features.scaler or features.columns.has_offset
        self._is_plain = (
            state.n_visits > 0
            and self._model.resume(settings) is state
            and state.can_learn_in_place
            and not (needs_batch or state.loss == "multilabel")
            and settings.class_weight is None
            and options.negative_sampling_rate == 1
        )
        self._classes = target.classes.tolist() if isinstance(target, Classes) else None
        self._places = {label: float(k) for k, label in enumerate(self._classes or ())}
        places = self._places.values() if self._is_plain else ()
        self._start_losses = {place: self._start_loss(place) for place in places}
        self._lowest = max(target.link.lowest, -MAX_TARGET)

    def learn(self, row: dict[str, Any], y: Any, classes: Any) -> bool:
        """Learn a row and return True, or change nothing and return False."""
        target = self._read_target(y, classes) if self._is_plain else None
        if target is None or (entries := self._hash(row)) is None:
            return False
        model = self._model
        state = model.state
        at_start = self._start_losses[target] if self._classes else self._start_loss(target)
        if state.places is not None:
            state.claim(entries[0])
        losses = ftrl_pass.learn_one(state, entries[0], entries[1], target)
        state.n_visits += 1
        state.fresh_start_loss += at_start
        model.n_samples_seen += 1
        if len(losses) > 1 or state.n_visits % REVIEW_ROWS == 0:
            self.fitted = review(self._settings, self.fitted)
        model.last_batch_loss = losses[model.setting]
        return True

    def _read_target(self, y: Any, classes: Any) -> float | None:
        is_flat = type(y) in (list, tuple, np.ndarray) and getattr(y, "ndim", 1) == 1
        if not (is_flat and len(y) == 1 and isinstance(value := y[0], PLAIN_TARGETS)):
            return None
        if self._classes is None:
            is_valid = not isinstance(value, str) and self._lowest <= value < MAX_TARGET
            return float(value) if is_valid else None
        given = classes.tolist() if type(classes) is np.ndarray else classes
        is_same = given is None or (type(given) is list and given == self._classes)
        return self._places.get(value) if is_same else None

    def _start_loss(self, target: float) -> float:
        state = self._model.state
        losses = row_losses(state.loss, state.start_scores[None], np.array([target]))
        return float(losses[0])
