"""A model with its hasher, frozen for answering requests."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from sklearn_ftrl._base.offsets import check_offset, warn_of_missing_offset
from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._kernels.record_scores import RecordScorer
from sklearn_ftrl._linear.known_fields import warn_of_surprises
from sklearn_ftrl._linear.state import LOSSES, MAX_LOG_MEAN
from sklearn_ftrl._tables.hashing.scheme import Scheme


@dataclass(frozen=True, eq=False, repr=False)
class Scorer:
    """What `to_scorer` returns. It holds only the non-zero weights, and never changes."""

    _scheme: Scheme
    _loss: str
    _columns: np.ndarray
    _weights: np.ndarray
    _intercepts: np.ndarray
    _has_offset: bool

    def __post_init__(self) -> None:
        if not (
            self._loss in LOSSES
            and self._weights.shape == (len(self._columns), len(self._intercepts))
            and (self._columns >= 0).all()
            and len(self._intercepts)
        ):
            raise ValueError("The scorer's arrays are damaged: they do not fit together.")
        _ = self._kernel  # Built now, so that the first request is as quick as any.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(fields_of(self).values())

    def __repr__(self) -> str:
        return f"<Scorer of {len(self._scheme.types)} fields and {self._weights.size:,} weights>"

    @cached_property
    def _kernel(self) -> RecordScorer:
        complain = partial(warn_of_surprises, self._scheme)
        arrays = (
            np.array(a, order="C") for a in (self._columns, self._weights, self._intercepts)
        )
        return RecordScorer(self._scheme.record_hasher, complain, *arrays)

    def __call__(self, rows: Any, shared: Any = None, *, offset: Any = None) -> Any:
        """Score a dict of fields, or a list of them that have the ``shared`` fields too."""
        is_plain = shared is None and offset is None and not self._has_offset
        if is_plain and type(rows) is dict and self._loss == "logistic":
            score = self._kernel.score_one(rows)
            return 1 / (1 + math.exp(-score)) if score > -MAX_LOG_MEAN else 0.0
        is_one = isinstance(rows, Mapping)
        if not (is_one or isinstance(rows, list | tuple)):
            raise TypeError(
                f"A scorer takes a dict or a list of dicts, got a {type(rows).__name__}. Give a "
                "frame to the model itself."
            )
        context = {} if shared is None else Scheme.as_dict(shared)
        scores = self._kernel.score_all([rows] if is_one else list(rows), context)
        if offset is not None:
            offset = np.asarray(offset)[None] if is_one and np.ndim(offset) else offset
            scores += check_offset(offset, *scores.shape)
        elif self._has_offset:
            warn_of_missing_offset()
        answers = self._invert_link(scores)
        if not is_one:
            return answers
        return float(answers[0]) if answers.ndim == 1 else answers[0]

    def _invert_link(self, scores: np.ndarray) -> np.ndarray:
        if self._loss == "softmax":
            return softmax(scores, axis=1)
        if self._loss == "multilabel":
            return expit(scores)
        if self._loss == "poisson":
            return np.exp(np.minimum(scores[:, 0], MAX_LOG_MEAN))
        return expit(scores[:, 0]) if self._loss == "logistic" else scores[:, 0]
