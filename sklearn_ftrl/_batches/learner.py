"""The steps of a fit that differ when its rows come in batches: reading and encoding."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier

from sklearn_ftrl._base.matrices import check_weights, count_rows
from sklearn_ftrl._base.names import naming_errors
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._batches.batches import Batches
from sklearn_ftrl._batches.sources import Source, first_rows
from sklearn_ftrl._tables.encoder import TableEncoder, TableSums
from sklearn_ftrl._tables.learner import TableLearner
from sklearn_ftrl._tables.plan import EncodingPlan, LevelSummary, plan_encoding

Self = TypeVar("Self", bound="BatchLearner")

# All that the checks of a batch read, beside the parameters.
INPUT_ATTRIBUTES = (
    "n_features_in_", "feature_names_in_", "classes_", "n_outputs_", "_encoder", "_schema",
)  # fmt: skip


class BatchLearner(TableLearner):
    """Also fits a `Source`, be it a stream or the blocks of Dask collections."""

    def _fit_source(
        self: Self, source: Source, validation: Source | tuple[Any, Any, Any]
    ) -> Self:
        """Fit with validation rows that are batches too, or else X, y and weights in memory."""

        def read(draft: BatchLearner, reset: bool) -> tuple[Dataset, Dataset | None]:
            rows = draft._read_batches(source, reset=reset)
            if not isinstance(validation, Source):
                return rows, draft._read_validation(*validation)
            with naming_errors("the validation rows"):
                return rows, draft._read_batches(
                    validation, reset=False, name="sample_weight_val"
                )

        return self._fit(read)

    def _read_batches(
        self, source: Source, *, reset: bool, name: str = "sample_weight"
    ) -> Batches:
        """Count the rows and find the classes now; check the rest whenever a batch is read."""
        if reset:
            for attribute in INPUT_ATTRIBUTES:
                self.__dict__.pop(attribute, None)
            # The first batch that has rows says what the columns are.
            self.__dict__.update(source.map(self._reader()._describe_columns).first() or {})
        sizes: list[int] = []
        examples: Any = None
        for result in source.map(partial(self._reader()._count_batch, name)):
            sizes.append(0 if result is None else result[0])
            if result is not None and examples is None:
                examples = result[1]
            elif result is not None and is_classifier(self):
                examples = _unite(examples, result[1])
        if examples is None:
            raise ValueError("There are no rows of positive weight in batches.")
        if reset:
            self._learn_y(examples)
        return Batches(
            source.map(self._reader()._read_batch, sizes), np.array(sizes, np.int64)
        )

    def _reader(self: Self) -> Self:
        """Return a copy that can check batches, without the model, to send to workers."""
        reader = type(self)(**self.get_params(deep=False))
        reader.__dict__.update(self._input_attributes())
        return reader

    def _input_attributes(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name in INPUT_ATTRIBUTES
        }

    def _describe_columns(self, batch: Any) -> dict[str, Any]:
        reader = self._reader()
        reader._read_X(batch[0], reset=True)
        return reader._input_attributes()

    def _count_batch(self, name: str, batch: Any) -> tuple[int, np.ndarray] | None:
        """Return the number of rows of positive weight, and their labels or one target."""
        X, y, weights = batch
        n_rows = count_rows(X)
        if n_rows is None:
            raise TypeError(
                f"X must be an array, a sparse matrix or a frame, got {type(X)}."
            )
        y = self._read_y(y, n_rows)
        weights = check_weights(weights, n_rows, name=name, allow_all_zero=True)
        y = y if weights is None else y[weights > 0]
        return (
            (len(y), np.unique(y) if is_classifier(self) else y[:1].copy())
            if len(y)
            else None
        )

    def _read_batch(self, batch: Any, n_rows: int) -> Rows | None:
        return (
            self._read_rows(*batch, reset=False).without_zero_weights() if n_rows else None
        )

    def _fit_encoder(self, train: Dataset, seed: int) -> tuple[TableEncoder, Dataset]:
        """Count the levels and add them up, in a pass each; cross-fit whenever read."""
        if not isinstance(train, Batches):
            return super()._fit_encoder(train, seed)
        targets, offsets = self._reader()._encoding_targets, first_rows(train.sizes)
        summary = reduce(
            LevelSummary.merge, train.collect(partial(_summarise_levels, targets))
        )
        plan = plan_encoding(summary, seed=seed, may_pair=self._may_pair())
        sums = reduce(
            TableSums.merge, train.collect(partial(_add_up, targets, plan), offsets)
        )
        return sums.to_encoder(), train.map(partial(_cross_fit, sums), offsets)


def _unite(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    if isinstance(labels[0], str) != isinstance(others[0], str):
        raise ValueError(
            f"The batches mix labels of two types, such as {labels[:1].tolist()} and "
            f"{others[:1].tolist()}. Convert them to one."
        )
    return np.union1d(labels, others)


def _summarise_levels(targets: Callable[..., Any], rows: Rows) -> LevelSummary:
    return LevelSummary.of(rows.X, targets(rows.y), rows.weights)


def _add_up(
    targets: Callable[..., Any], plan: EncodingPlan, rows: Rows, first_row: int
) -> TableSums:
    return TableSums.of(plan, rows.X, targets(rows.y), rows.weights, first_row)


def _cross_fit(sums: TableSums, rows: Rows, first_row: int) -> Rows:
    return replace(rows, X=sums.cross_fit(rows.X, first_row))
