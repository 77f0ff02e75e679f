"""Reading and encoding tables, the same for every family."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from sklearn_ftrl._base.learner import Learner, Plan
from sklearn_ftrl._base.matrices import Matrix, check_finite, check_matrix
from sklearn_ftrl._base.names import (
    check_input_features,
    column_names,
    fitted_names,
    note_columns,
    open_frame,
)
from sklearn_ftrl._base.parameters import is_auto
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._tables.blocks import NumberBlock
from sklearn_ftrl._tables.calendar import Calendar
from sklearn_ftrl._tables.columns import Kind
from sklearn_ftrl._tables.dependence import Dependence
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.fitting import fit_encoder
from sklearn_ftrl._tables.frames import name_column
from sklearn_ftrl._tables.marks import as_marks, read_parts, warn_of_ambiguous_marks
from sklearn_ftrl._tables.naming import Namer
from sklearn_ftrl._tables.numbers import refuse_infinity
from sklearn_ftrl._tables.plan import LATEST_RULES, Style
from sklearn_ftrl._tables.roles import needs_encoding, read_table
from sklearn_ftrl._tables.schema import RawTable, Role, Schema, Table, numeric_matrix


class TableLearner(Learner):
    """Has an encoder if it was fitted on a table that holds more than plain numbers."""

    # The default is that of FTRL and Rprop, whose matrices can hold no NaN.
    _style = Style(fills_gaps=True)
    _encoder: TableEncoder | None = None
    # Holds later rows to the columns of the first, until there is an encoder.
    _schema: Schema | None = None
    # Without an encoder: what a gap in a frame stands for, if the family needs a number.
    _column_means: np.ndarray | None = None
    # Readers of batches leave a table's complaints to the process that runs the fit.
    _is_quiet = False

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the features that the model reads, in the order of its weights.

        For numbers alone they are the columns' names. A table gives others too, such as
        ``city = Oslo``, ``hour(when)`` or ``price is missing``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the columns, if the fit had none.

        Returns
        -------
        names : object ndarray of shape (n_features_out,)
        """
        self._require_fitted()
        if input_features is not None:
            check_input_features(self, input_features)
        namer = Namer(self, input_features)
        blocks = (
            self._encoder.blocks
            if self._encoder
            else [NumberBlock(tuple(range(self.n_features_in_)))]
        )
        return np.array(
            [b.feature_name(at, namer) for b in blocks for at in range(b.width)], object
        )

    def _read_rows(self, *given: Any, **options: Any) -> Rows:
        rows = super()._read_rows(*given, **options)
        if options["reset"] and self._column_means is not None and rows.weights is not None:
            self._column_means = _find_means(rows.X, rows.weights)
        return rows

    def _read_X(self, X: Any, *, reset: bool) -> Matrix | Table:
        if reset:
            self.__dict__.pop("_column_means", None)
            table = self._read_table(X)
            self._encoder, self._schema = None, None if table is None else table.schema
            if table is None:
                return self._read_matrix(X, reset=True)
            note_columns(self, X, reset=True)
        else:
            schema = self._schema if self._encoder is None else self._encoder.schema
            if schema is None:
                return self._read_matrix(X, reset=False)
            table = schema.read(source := RawTable(X))
            # Where both sides have names, the schema has compared them.
            if source.names is None or schema.names is None:
                note_columns(self, X, reset=False)
        return table if self._is_quiet else table.warn()

    def _read_table(self, X: Any) -> Table | None:
        """Return training rows as a table, or None if they need no encoding."""
        marks = getattr(self, "categorical_features", "from_dtype")
        dates, texts = (
            getattr(self, "date_features", "auto"),
            getattr(self, "text_features", "auto"),
        )
        is_marked = (
            as_marks(dates, "date_features").size or as_marks(texts, "text_features").size
        )
        if is_marked or self._derives_from_numbers() or needs_encoding(X, marks):
            table = read_table(X, marks, dates, texts)
        elif self._style.fills_gaps and _has_gaps(X):
            table = read_table(X)
        else:
            return None
        if not self._style.fills_gaps:
            return table
        # Booleans and decimals are numbers, and keep their own units.
        is_plain = (
            table.schema.kinds == Kind.NUMBERS
        ).all() and not table.schema.is_categorical.any()
        return None if is_plain and not np.isnan(table.new_matrix(0)).any() else table

    def _derives_from_numbers(self) -> bool:
        """Return whether plain numbers need an encoder too."""
        return False

    def _read_matrix(self, X: Any, *, reset: bool) -> Matrix:
        fills_gaps = self._style.fills_gaps
        if type(X) is np.ndarray or (frame := open_frame(X)) is None:
            return check_matrix(self, X, reset=reset, allow_nan=not fills_gaps)
        if fills_gaps and all(
            d.is_integer() or d.is_float() or d.is_boolean() for d in frame.schema.values()
        ):
            matrix = check_matrix(self, X, reset=reset, allow_nan=True)
        else:
            matrix = numeric_matrix(X, None if reset else fitted_names(self))
            note_columns(self, X, reset=reset)
        if not fills_gaps:
            return matrix
        refuse_infinity(matrix, column_names(frame), range(matrix.shape[1]))
        if reset:
            self._column_means = _find_means(matrix, np.ones(len(matrix)))
        elif self._column_means is not None and np.isnan(matrix.min()):
            matrix = np.where(np.isnan(matrix), self._column_means, matrix)
        check_finite(matrix)
        return matrix

    def _plan(self, rows: Dataset, *, resumes: bool, has_validation: bool) -> Plan:
        for name in (
            "categorical_features",
            "date_features",
            "text_features",
            "monotonic_cst",
            "interaction_cst",
        ):
            marks = getattr(self, name, None)
            # A list of directions marks no columns.
            if isinstance(marks, dict) or name != "monotonic_cst":
                warn_of_ambiguous_marks(marks, getattr(self, "_column_labels", None), name)
        return super()._plan(rows, resumes=resumes, has_validation=has_validation)

    def _inspect(self, plan: Plan, *, holds_out: bool) -> Plan:
        schema = self._schema if self._encoder is None else self._encoder.schema
        has_folds = (
            schema is not None and schema.is_categorical.any() and not self._style.is_sparse
        )
        rows, chooses_split = plan.rows, holds_out and is_auto(self.validation_split)
        finds_groups = (holds_out or has_folds) and getattr(rows, "groups", None) is None
        if not ((finds_groups or chooses_split) and self._may_inspect(rows)):
            return plan
        dependence = Dependence(rows, is_labels=is_classifier(self))
        if finds_groups and (groups := dependence.find_groups(plan.seed)) is not None:
            plan = plan._replace(
                rows=rows.with_groups(groups), groups_are_copies=not dependence.ids
            )
        if chooses_split and dependence.follows_time(self.validation_fraction):
            plan = plan._replace(split="last")
        return plan

    def _may_inspect(self, rows: Dataset) -> bool:
        return True

    def _chosen_parameters(self, plan: Plan) -> dict[str, Any]:
        chosen = super()._chosen_parameters(plan) | {
            "date_features": None,
            "text_features": None,
        }
        if self._encoder is None:
            return chosen
        schema = self._encoder.schema
        names = schema.names or range(len(schema.kinds))
        parts = {
            b.columns[0]: list(b.parts)
            for b in self._encoder.other_blocks
            if isinstance(b, Calendar)
        }
        dates = schema.columns_with(Role.TESTED_CALENDAR, Role.FULL_CALENDAR)
        chosen["date_features"] = {names[p]: parts.get(p, []) for p in dates} or None
        chosen["text_features"] = [
            names[p] for p in schema.columns_with(Role.WORDS)
        ] or None
        return chosen

    def _encode(
        self, train: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        earlier = self._encoder if plan.resumes else None
        if self.__dict__.pop("_schema", None) is None and self._encoder is None:
            return train, validation
        # A model is tied to the encoder that it began with. But the rows behind an encoder's
        # statistics must not see their own targets in them, so those are cross-fitted again.
        if earlier is None or not earlier.is_sparse:
            encoder, cross_fitted = self._fit_encoder(train, plan.seed)
        if earlier is None:
            self._encoder, train = encoder, cross_fitted
        elif not earlier.is_sparse and encoder.encodes_like(earlier):
            self._encoder, train = replace(encoder, schema=earlier.schema), cross_fitted
        else:
            _warn_of_emptied_columns(earlier)
            train = train.map(partial(_transform, earlier))
        assert self._encoder is not None
        return train, validation and validation.map(partial(_transform, self._encoder))

    def _fit_encoder(self, train: Dataset, seed: int) -> tuple[TableEncoder, Dataset]:
        """Return an encoder, and the rows encoded without their own targets."""
        assert isinstance(train, Rows)
        encoder, features = fit_encoder(
            train.X, self._encoding_targets(train.y), train.weights, seed=seed,
            style=self._encoding_style(), n_threads=count_threads(self.n_jobs),
            groups=train.groups,
        )  # fmt: skip
        return encoder, replace(train, X=features)

    def _encoding_style(self) -> Style:
        parts = read_parts(
            getattr(self, "date_features", None), fitted_names(self), self.n_features_in_
        )
        return self._style._replace(
            rules=self._encoder.rules if self._encoder else LATEST_RULES, parts=parts
        )

    def _encoding_targets(self, y: np.ndarray) -> Any:
        """Return the (n_rows, n_targets) values that are averaged by category."""
        n_classes = self._n_classes
        if n_classes <= 2:
            return y.reshape(len(y), -1).astype(np.float64, copy=False)
        one_hot = np.ones(len(y)), y, np.arange(len(y) + 1)
        return sp.csr_matrix(one_hot, shape=(len(y), n_classes))

    @property
    def _n_features(self) -> int:
        """The width of the matrix that the model reads."""
        return self.n_features_in_ if self._encoder is None else len(self._encoder.sources)

    def _to_features(self, X: Any) -> Matrix:
        self._require_fitted()
        if self._encoder is None:
            return self._read_matrix(X, reset=False)
        return self._encoder.transform(self._read_X(X, reset=False), checks_levels=True)

    def _apply_scorer(
        self, metric: Any, fitted_attributes: dict[str, Any], rows: Rows
    ) -> float:
        if self._encoder is None:
            return super()._apply_scorer(metric, fitted_attributes, rows)
        # The scorer's rows have been encoded, so its model is one of plain numbers.
        plain = {"_encoder": None, "n_features_in_": self._n_features}
        return super()._apply_scorer(metric, plain | fitted_attributes, rows)

    def _check_stored_encoder(self) -> int:
        """Check what reads the columns, after loading; return the number of features."""
        if self._column_means is not None:
            means = stored_attribute(self, "_column_means", np.ndarray)
            is_sound = (means.shape, means.dtype) == ((self.n_features_in_,), np.float64)
            require(is_sound, "the columns lack their means")
        if self._encoder is not None:
            kinds = stored_attribute(self, "_encoder", TableEncoder).schema.kinds
            require(
                kinds.shape == (self.n_features_in_,)
                and kinds.dtype == np.uint8
                and kinds.max() <= sum(Kind),
                "the schema does not describe each column",
            )
        return self._n_features


def _has_gaps(X: Any) -> bool:
    frame = open_frame(X)
    return frame is not None and any(
        column.null_count() or (column.dtype.is_float() and column.is_nan().any())
        for column in frame.iter_columns()
    )


def _find_means(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("i,ij", weights / (weights.sum() or 1), matrix)


def _transform(encoder: TableEncoder, rows: Rows) -> Rows:
    return replace(rows, X=encoder.transform(rows.X))


def _warn_of_emptied_columns(encoder: TableEncoder) -> None:
    for lookup in encoder.lookups:
        if len(lookup.columns) == 1 and not len(lookup.keys):
            warnings.warn(
                f"{name_column(encoder.schema.names, lookup.columns[0])} was of no use to the "
                "first fit, and stays ignored. To keep it, set warm_start=True from the start.",
                stacklevel=2,
            )
