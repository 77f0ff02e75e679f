"""From the arguments of a fit to checked rows. The first rows decide the form of the features."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.groups import number_groups
from sklearn_ftrl._base.matrices import check_weights, count_rows, to_matrix
from sklearn_ftrl._base.names import check_names, check_width, open_frame
from sklearn_ftrl._base.offsets import check_offset, missing_offset
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.detection import Marks
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.evidence import Evidence, read_first_rows
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._features.hashing.known_fields import list_fields
from sklearn_ftrl._features.marks import as_marks, refuse_ambiguous_marks
from sklearn_ftrl._features.matrix import MatrixFeatures
from sklearn_ftrl._features.offset_columns import find_offset_columns
from sklearn_ftrl._features.outcomes import GetOutcomes, Outcomes
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._features.read.schema import RawTable, Table
from sklearn_ftrl._features.reading import needs_encoding
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._targets.target import Target

MARKS = ("categorical_features", "date_features", "text_features", "offset_column")


class ColumnOptions(NamedTuple):
    """The parameters that say what the columns are, and what the family needs of them.

    Attributes
    ----------
    owner
        The name of the estimator's class, for messages.
    needs_finite
        Whether the model can take no NaN.
    needs_table
        Whether even plain numbers get derived features.
    """

    owner: str
    categorical_features: Any
    date_features: Any
    text_features: Any
    offset_column: Any
    hasher: FieldHasher | None = None
    needs_finite: bool = False
    needs_table: bool = False

    @property
    def marks(self) -> tuple[Any, Any, Any]:
        return self.categorical_features, self.date_features, self.text_features


class Given(NamedTuple):
    """Rows as the user passed them. The cells of a CSV file are all text, and so ``is_untyped``."""

    X: Any
    y: Any
    weights: Any = None
    groups: Any = None
    offset: Any = None
    is_untyped: bool = False


class Reader(NamedTuple):
    """Checks rows against a model's columns and target. It is small enough to send to workers."""

    features: Features
    target: Target

    @classmethod
    def start(
        cls,
        options: ColumnOptions,
        target: Target,
        given: Given,
        *,
        is_stream: bool = False,
    ) -> tuple["Reader", Rows]:
        """Learn the columns and the classes from the first training rows, and return those too."""
        mode = "stream" if is_stream else "untyped" if given.is_untyped else "whole"
        features, X = describe_columns(options, target, given, mode)
        y, weights = _read_y(target, given, X.shape[0], "sample_weight", is_stream)
        reader = cls(features, target.learn(y))
        rows = reader._to_rows(given, X, y, weights)
        has_means = isinstance(features, MatrixFeatures) and features.means is not None
        if has_means and weights is not None and weights.any():
            reader = reader._replace(features=features.with_means(rows.X, weights))  # type: ignore[attr-defined]
        return reader, rows

    def resume(
        self, options: ColumnOptions, target: Target, *, has_offset: bool
    ) -> "Reader":
        """Return the reader with which a fitted model goes on, if the parameters allow that."""
        features, columns = self.features, self.features.columns
        fitted = features.scheme if isinstance(features, HashedFeatures) else None
        positions = fitted.positions if fitted else None
        now = options.hasher and options.hasher._scheme(None, positions)
        if now != (fitted and fitted.without_fields()):
            raise ValueError(
                "hasher has changed since training began, so the weights would lose their meaning. "
                "Restore it, or fit from scratch."
            )
        if _find_offset(options, columns) != columns.offset_columns:
            raise ValueError(
                "offset_column has changed since training began. Restore it, or fit from scratch."
            )
        if columns.has_offset and not (has_offset or columns.offset_columns):
            raise missing_offset()
        if has_offset and not columns.has_offset:
            features = replace(features, columns=replace(columns, has_offset=True))
        return Reader(features, target.resume(self.target))

    def admit(self, X: Any) -> "Reader":
        """Take up any new fields of the rows from which a model with a hasher goes on learning."""
        features = self.features
        if not isinstance(features, HashedFeatures):
            return self
        found = features.describe_fields(X)
        if new := [name for name in found if not features.scheme.reads(name)]:
            warn(
                f"X has {list_fields(new)} that training has not had so far. It is learned from "
                "here on; if it is a misspelling, correct it."
            )
        return self._replace(features=features.with_fields(found))

    def read(
        self, given: Given, *, name: str = "sample_weight", may_be_empty: bool = False
    ) -> Rows:
        """Check later rows. Those of zero weight stay in place, so that X is not copied."""
        X = self.features.read(given.X)
        y, weights = _read_y(self.target, given, X.shape[0], name, may_be_empty)
        return self._to_rows(given, X, y, weights)

    def _to_rows(
        self, given: Given, X: Any, y: np.ndarray, weights: np.ndarray | None
    ) -> Rows:
        groups = None if given.groups is None else number_groups(given.groups, len(y))
        offset, width = given.offset, self.target.n_offsets
        if self.features.columns.offset_columns:
            offset = self.features.offset(given.X, offset, len(y), width)
            X = self.features.without_offset(X)
        elif offset is not None:
            offset = check_offset(offset, len(y), width)
        return Rows(X, self.target.encode(y), weights, groups, offset)


def _read_y(
    target: Target, given: Given, n_rows: int, name: str, may_be_empty: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    weights = check_weights(given.weights, n_rows, name=name, allow_all_zero=may_be_empty)
    y = target.read(given.y, n_rows)
    if weights is not None and not weights.all():
        # Such rows count as dropped, so they must not bring a class or target of their own.
        y = y[np.where(weights > 0, np.arange(len(y)), weights.argmax())]
    return y, weights


def get_outcomes(target: Target, given: Given) -> GetOutcomes:
    """Return a function that reads the targets, once, when a column first needs them."""

    @cache
    def read() -> Outcomes:
        n_rows: Any = count_rows(given.X)
        return Outcomes.of(target, *_read_y(target, given, n_rows, "sample_weight", True))

    return read


def read_uncast(options: ColumnOptions, columns: Columns, X: Any) -> tuple[Table, Marks]:
    """Read a later batch as the first was read, for `Evidence.weigh`."""
    raw = RawTable(X)
    check_names(columns.names, raw.names)
    check_width(columns.count, raw.n_columns, "the model")
    # A frame's later rows may come as an array.
    raw.names = raw.names or columns.names
    marks = Marks.of(raw, *options.marks)._replace(by_dtype=True)
    return marks.read(raw), marks


def describe_columns(
    options: ColumnOptions, target: Target, given: Given, mode: str
) -> tuple[Features, Any]:
    """Choose the form of the features from the first training rows; return those as checked.

    ``mode`` is as in `read_first_rows`.
    """
    features: Features
    owner, X = options.owner, given.X
    if options.hasher is not None:
        features = HashedFeatures.of(owner, X, options.hasher, options.offset_column)
        checked = features.read(X)
    elif found := _read_as_table(options, X, get_outcomes(target, given), mode):
        checked, evidence = found
        columns = Columns.of(owner, X, checked.shape[1])
        features = TableFeatures(
            columns, TableEncoder(checked.schema, (), ()), evidence=evidence
        )
    else:
        features, checked = MatrixFeatures.of(owner, X, needs_finite=options.needs_finite)
    for name in MARKS:
        refuse_ambiguous_marks(getattr(options, name), features.columns.labels, name)
    offsets = _find_offset(options, features.columns)
    has_offset = given.offset is not None or bool(offsets)
    columns = replace(features.columns, offset_columns=offsets, has_offset=has_offset)
    return replace(features, columns=columns), checked


def warn_about(rows: Rows) -> Rows:
    """Show what reading a table has found odd. Workers cannot, so it is left to the caller."""
    if isinstance(rows.X, Table):
        rows.X.warn()
    return rows


def _find_offset(options: ColumnOptions, columns: Columns) -> tuple[int, ...]:
    return find_offset_columns(options.offset_column, columns.names, columns.count)


def _read_as_table(
    options: ColumnOptions, X: Any, outcomes: GetOutcomes, mode: str
) -> tuple[Table, Evidence | None] | None:
    """Return None for plain numbers, which need no encoder."""
    marks = options.marks
    dates, texts = as_marks(marks[1], "date_features"), as_marks(marks[2], "text_features")
    is_marked = dates.size or texts.size
    if is_marked or needs_encoding(X, marks[0]):
        found = table, _ = read_first_rows(X, marks, outcomes, mode=mode)
    elif options.needs_table:
        X = to_matrix(X, options.owner) if open_frame(X) is None else X
        found = table, _ = read_first_rows(X, marks, outcomes, mode=mode)
    elif options.needs_finite and _has_gaps(X):
        found = table, _ = read_first_rows(X, (), outcomes, mode=mode)
    else:
        return None
    if not options.needs_finite:
        return found
    # Booleans and decimals are numbers, and keep their own units.
    are_numbers = (table.schema.kinds == Kind.NUMBERS).all()
    is_plain = are_numbers and not table.schema.is_categorical.any()
    is_plain = is_plain and not any(table.schema.readings)
    return None if is_plain and not np.isnan(table.new_matrix(0)).any() else found


def _has_gaps(X: Any) -> bool:
    frame = open_frame(X)
    return frame is not None and any(
        column.null_count() or (column.dtype.is_float() and column.is_nan().any())
        for column in frame.iter_columns()
    )
