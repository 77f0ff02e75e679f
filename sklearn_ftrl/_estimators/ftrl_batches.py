"""FTRL on rows that come in batches: streamed here, or learned side by side on workers."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier

from sklearn_ftrl._base.learner import Rows
from sklearn_ftrl._base.parameters import draw_seed
from sklearn_ftrl._batches.batches import (
    MAX_SCORED_TRAINING_ROWS,
    MAX_SCORED_VALIDATION_ROWS,
    Batches,
    BatchLearner,
    validation_stream,
)
from sklearn_ftrl._batches.cache import Arrays
from sklearn_ftrl._batches.sources import Site
from sklearn_ftrl._batches.stream import Stream, windows
from sklearn_ftrl._linear.passes import Options, PassLoss
from sklearn_ftrl._linear.shards import OneByOne, Part, Parts, SideBySide
from sklearn_ftrl._linear.start import Glimpse
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.trainer import Passes

Self = TypeVar("Self", bound="FTRLBatchesMixin")

# A stream is shuffled within windows of about this many values.
WINDOW_VALUES = 1 << 24


class FTRLBatchesMixin(BatchLearner):
    """`fit_batches` for the linear models."""

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from more rows than memory holds, reading them anew for each pass.

        ``shuffle`` mixes the rows within windows of about 17 million values. For a stream
        that can be read only once, use `partial_fit`.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)``. Every pass must give the same batches.
        X_val, y_val, sample_weight_val : default=None
            Rows in memory on which to score each pass.

        Returns
        -------
        self
        """
        held_out = validation_stream(X_val, y_val, sample_weight_val)
        return self._fit_source(Stream(batches), held_out)

    def _train_on_batches(
        self: Any, train: Batches, validation: Batches | None, *, resumes: bool, **_: Any
    ) -> None:
        seed = self._state.seed if resumes else draw_seed(self.random_state)
        options = self._options(self._weigh_labels(train))
        stops_early = self._stops_early(has_validation=validation is not None)
        if stops_early and validation is None:
            train, validation = train.split(self, seed)
        parts = self._open_parts(train, seed)
        state = self._resume_alone() if resumes else None
        state = state or self._start_on_parts(parts, options, seed)
        passes = BatchPasses(self, state, train, validation, options, parts)
        kept = passes.run(parts, self._count_passes(parts), stops_early=stops_early)
        self._adopt(kept, passes)

    def _weigh_labels(self: Any, batches: Batches) -> Rows | None:
        """Return one row for each class, with all its weight, if class weights need that."""
        if not is_classifier(self) or self.class_weight is None:
            return None
        count = partial(_total_classes, len(self.classes_))
        totals = reduce(np.add, batches.source.map(count).results())
        return Rows(None, np.arange(len(totals)), totals)

    def _open_parts(
        self: Any, batches: Batches, seed: int, *, learns: bool = True
    ) -> Parts:
        reader = self._reader().set_params(shuffle=self.shuffle and learns)
        build = partial(_build_part, reader, seed)
        if not batches.source.is_local:
            # As in `fit`, threads must be asked for, since they race.
            return SideBySide(batches.settle(build, self.n_jobs or 1))

        def read() -> Iterator[Part]:
            for rows in windows(batches.source.results(), n_values=WINDOW_VALUES):
                yield build(rows, Site(1, np.empty, []))

        return OneByOne(read)

    def _start_on_parts(self: Any, parts: Parts, options: Options, seed: int) -> State:
        glimpses = parts.ask("glimpse", self._loss_and_outputs()[0], options.class_factors)
        # Rows in a given order start from the first row alone, as in `fit`.
        glimpse = reduce(Glimpse.merge, glimpses) if self.shuffle else next(iter(glimpses))
        return self._start_from(glimpse, seed)


class BatchPasses(Passes):
    """`Passes` over `Parts`."""

    def __init__(
        self,
        estimator: Any,
        state: State,
        training: Batches,
        validation: Batches | None,
        options: Options,
        parts: Parts,
    ) -> None:
        by_loss = estimator._scores_by_loss()
        scored: Any = parts if by_loss else training.sample(MAX_SCORED_TRAINING_ROWS)
        held_out: Any = None
        if validation is not None and by_loss:
            held_out = estimator._open_parts(validation, state.seed, learns=False)
        elif validation is not None:
            held_out = validation.sample(MAX_SCORED_VALIDATION_ROWS)
        super().__init__(estimator, state, scored, held_out, options)

    def _callback_data(self) -> dict[str, Any]:
        return {}

    def _learn(self, schedule: Any) -> PassLoss:
        return schedule.make_pass(self.state, self.options)

    def _score(self, rows: Any) -> np.ndarray:
        if isinstance(rows, Parts):
            return -rows.mean_losses(self.state, self.options.class_factors)
        return super()._score(rows)


def _build_part(reader: Any, seed: int, rows: Arrays, site: Site) -> Part:
    return Part(reader._schedule(Rows(*rows), seed), rows[2], site.n_threads)


def _total_classes(n_classes: int, rows: Rows) -> np.ndarray:
    return np.bincount(rows.y, rows.weights, n_classes)
