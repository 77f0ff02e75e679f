"""A model with its hasher, frozen for answering requests."""

import math
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import drop_single_column
from sklearn_ftrl._base.offsets import check_offset, missing_offset
from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._features.hashing.known_fields import check_surprises
from sklearn_ftrl._features.hashing.scheme import Scheme
from sklearn_ftrl._features.offset_columns import read_offset
from sklearn_ftrl._kernels.linear.record_scores import RecordScorer
from sklearn_ftrl._linear.state import LINK_OF_LOSS
from sklearn_ftrl._targets.links import MAX_LOG_MEAN


@dataclass(frozen=True, eq=False, repr=False)
class Scorer:
    """What `to_scorer` returns. It holds only the non-zero weights, and never changes."""

    _scheme: Scheme
    _loss: str
    _columns: np.ndarray
    _weights: np.ndarray
    _intercepts: np.ndarray
    _has_offset: bool
    _offset_columns: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not (
            self._loss in LINK_OF_LOSS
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
        complain = partial(check_surprises, self._scheme)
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
        listed = [rows] if is_one else list(rows)
        scores = self._kernel.score_all(listed, context)
        if self._offset_columns and listed:
            merged = [ChainMap(row, context) for row in listed]
            scores += read_offset(
                merged, self._offset_columns, self._scheme.known, scores.shape[1], offset
            )
        elif offset is not None:
            offset = np.asarray(offset)[None] if is_one and np.ndim(offset) else offset
            scores += check_offset(offset, *scores.shape)
        elif self._has_offset and listed:
            raise missing_offset()
        answers = drop_single_column(LINK_OF_LOSS[self._loss].invert(scores))
        if not is_one:
            return answers
        return float(answers[0]) if answers.ndim == 1 else answers[0]
