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
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.fitting import TableSums
from sklearn_ftrl._tables.learner import TableLearner
from sklearn_ftrl._tables.plan import MAX_SAMPLE_ROWS, EncodingPlan, plan_encoding
from sklearn_ftrl._tables.schema import warn_of
from sklearn_ftrl._tables.summary import SAMPLED_ROLES, LevelSummary, Sample

Self = TypeVar("Self", bound="BatchLearner")

# Signs of dependence are sought in one place, from a few bytes for each row and column.
MAX_INSPECTED_ROWS = 1 << 20
# All that the checks of a batch read, beside the parameters.
INPUT_ATTRIBUTES = (
    "n_features_in_", "feature_names_in_", "classes_", "n_outputs_", "_encoder", "_schema",
    "_column_labels", "_column_means", "_is_multilabel", "_label_dtype", "_fields",
    "_quantiles",
)  # fmt: skip


class BatchLearner(TableLearner):
    """Also fits a `Source`, be it a stream or the blocks of Dask collections."""

    def _require_batch_training(self) -> None:
        """Refuse at once a loss that needs all the rows in one place."""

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
            found, complaints = source.map(self._reader()._describe_columns).first() or (
                {},
                (),
            )
            self.__dict__.update(found)
            warn_of(complaints)
        if name == "sample_weight":
            self._admit_batch_columns(source)
        sizes: list[int] = []
        examples: Any = None
        for result in source.map(partial(self._reader()._count_batch, name)):
            sizes.append(0 if result is None else result[0])
            if result is not None and examples is None:
                examples = result[1]
            elif (
                result is not None
                and is_classifier(self)
                and result[1].ndim == examples.ndim == 1
            ):
                examples = _unite(examples, result[1])
        if examples is None:
            raise ValueError("There are no rows of positive weight in batches.")
        if reset:
            self._learn_y(examples)
        return Batches(
            source.map(self._reader()._read_batch, sizes), np.array(sizes, np.int64)
        )

    def _admit_batch_columns(self, source: Source) -> None:
        """Do as `_admit_columns` does, for training rows in batches."""

    def _may_inspect(self, rows: Dataset) -> bool:
        return isinstance(rows, Rows) or rows.n_rows <= MAX_INSPECTED_ROWS

    def _reader(self: Self) -> Self:
        """Return a copy that can check batches, without the model, to send to workers."""
        reader = type(self)(**self.get_params(deep=False))
        reader.__dict__.update(self._input_attributes(), _is_quiet=True)
        return reader

    def _input_attributes(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name in INPUT_ATTRIBUTES
        }

    def _describe_columns(self, batch: Any) -> tuple[dict[str, Any], tuple[str, ...]]:
        reader = self._reader()
        X = reader._read_X(batch[0], reset=True)
        return reader._input_attributes(), getattr(X, "complaints", ())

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
            (len(y), np.unique(y) if is_classifier(self) and y.ndim == 1 else y[:1].copy())
            if len(y)
            else None
        )

    def _read_batch(self, batch: Any, n_rows: int) -> Rows | None:
        return (
            self._read_rows(*batch, reset=False).without_zero_weights() if n_rows else None
        )

    def _fit_encoder(self, train: Dataset, seed: int) -> tuple[TableEncoder, Dataset]:
        """Take the steps of `fit_encoder` in a pass each; cross-fit whenever a batch is read."""
        if not isinstance(train, Batches):
            return super()._fit_encoder(train, seed)
        targets, offsets = self._reader()._encoding_targets, first_rows(train.sizes)
        style, sample = self._encoding_style(), None
        summary = reduce(
            LevelSummary.merge,
            train.collect(partial(_summarise, targets, style.fills_gaps)),
        )
        warn_of(summary.complaints)
        if summary.schema.columns_with(*SAMPLED_ROLES):
            draw = partial(_draw_sample, targets, seed, MAX_SAMPLE_ROWS / summary.n_rows)
            sample = Sample.join(list(train.collect(draw, offsets)))
        plan = plan_encoding(summary, seed=seed, style=style, sample=sample)
        sums = reduce(
            TableSums.merge, train.collect(partial(_add_up, targets, plan), offsets)
        )
        return sums.encoder, train.map(partial(_cross_fit, sums), offsets)


def _unite(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    if isinstance(labels[0], str) != isinstance(others[0], str):
        raise ValueError(
            f"The batches mix labels of two types, such as {labels[:1].tolist()} and "
            f"{others[:1].tolist()}. Convert them to one."
        )
    return np.union1d(labels, others)


def _summarise(targets: Callable[..., Any], with_ranges: bool, rows: Rows) -> LevelSummary:
    return LevelSummary.of(rows.X, targets(rows.y), rows.weights, with_ranges)


def _draw_sample(
    targets: Callable[..., Any], seed: int, share: float, rows: Rows, first_row: int
) -> Sample:
    return Sample.of(
        rows.X, targets(rows.y), rows.weights, seed, first_row, share, rows.groups
    )


def _add_up(
    targets: Callable[..., Any], plan: EncodingPlan, rows: Rows, first_row: int
) -> TableSums:
    return TableSums.of(plan, rows.X, targets(rows.y), rows.weights, first_row, rows.groups)


def _cross_fit(sums: TableSums, rows: Rows, first_row: int) -> Rows:
    return replace(rows, X=sums.cross_fit(rows.X, first_row, rows.groups))
