"""Rprop on rows that come in batches: the exact gradient, summed over shards."""

from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier

from sklearn_ftrl._base.parameters import draw_seed
from sklearn_ftrl._base.targets import weigh_classes
from sklearn_ftrl._batches.batches import (
    MAX_SCORED_TRAINING_ROWS,
    MAX_SCORED_VALIDATION_ROWS,
    Batches,
    BatchLearner,
    validation_stream,
)
from sklearn_ftrl._batches.cache import Cache
from sklearn_ftrl._batches.sources import Group
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._network.passes import serial_blas
from sklearn_ftrl._network.scaling import Moments
from sklearn_ftrl._network.shard import NetworkShard
from sklearn_ftrl._network.trainer import Judges, Scorer, require_finite

Self = TypeVar("Self", bound="RpropBatchesMixin")


class RpropBatchesMixin(BatchLearner):
    """`fit_batches` for the networks."""

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        cache_dir: Any = None,
    ) -> Self:
        """Train on more rows than memory holds. Every step still sees all of them.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)``. Every pass must give the same batches.
        X_val, y_val, sample_weight_val : array-like, default=None
            Rows in memory to score after every iteration, for early stopping.
        cache_dir : path, default=None
            The folder for the memory-mapped, standardised rows, of which nothing remains
            afterwards. None is the system's temporary folder.

        Returns
        -------
        self
        """
        held_out = validation_stream(X_val, y_val, sample_weight_val)
        return self._fit_source(Stream(batches, Cache(cache_dir)), held_out)

    def _train_on_batches(
        self: Any, train: Batches, validation: Batches | None, *, resumes: bool, **_: Any
    ) -> None:
        if not resumes:
            self._seed = draw_seed(self.random_state)
        can_validate = validation is not None or self._can_spare_rows(train.n_rows)
        stops_early = self._stops_early(has_validation=can_validate)
        if stops_early and validation is None:
            train, validation = train.split(self, self._seed)

        shards = train.settle(NetworkShard, self.n_jobs)
        factors = self._find_class_factors(shards)
        shards.tell("weigh_classes", factors)
        moments = reduce(Moments.merge, shards.ask("measure_inputs"))
        if resumes:
            self._check_resumable(moments)
        else:
            self._start(moments, *self._describe_shards(shards))
        self._standardise(shards)
        descent = self._descend(partial(_sum_gradients, shards), moments)
        judges = Judges(
            None if self._scores_by_loss() else self._by_scorer(train, is_training=True),
            validation and self._judge_held_out(validation, factors),
            stops_early,
        )
        with serial_blas:
            self._iterate(descent, judges)

    def _find_class_factors(self: Any, shards: Group) -> np.ndarray | None:
        if not is_classifier(self) or self.class_weight is None:
            return None
        totals: Any = sum(shards.ask("class_totals", len(self.classes_)))
        return weigh_classes(self.class_weight, self.classes_, totals)

    def _standardise(self: Any, shards: Group) -> None:
        total_weight = sum(shards.ask("total_weight"))
        if total_weight == 0:
            raise ValueError("class_weight gives every validation row zero weight.")
        shards.tell("standardise", self._network, self._network_loss(), total_weight)

    def _judge_held_out(self, batches: Batches, factors: np.ndarray | None) -> Scorer:
        if not self._scores_by_loss():
            return self._by_scorer(batches, is_training=False)
        shards = batches.settle(NetworkShard, self.n_jobs)
        shards.tell("weigh_classes", factors)
        self._standardise(shards)
        return lambda parameters: -require_finite(sum(shards.ask("loss", parameters)))

    def _by_scorer(self: Any, batches: Batches, *, is_training: bool) -> Scorer:
        limit = MAX_SCORED_TRAINING_ROWS if is_training else MAX_SCORED_VALIDATION_ROWS
        return self._judge_by_scoring(batches.sample(limit))


def _sum_gradients(shards: Group, parameters: np.ndarray) -> tuple[float, np.ndarray]:
    total = reduce(np.add, shards.ask("loss_and_gradient", parameters))
    return float(total[0]), total[1:]
