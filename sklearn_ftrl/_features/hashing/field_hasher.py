"""From named fields of raw values to a sparse matrix, with nothing to learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._base.names import (
    Names,
    check_names,
    check_width,
    column_labels,
    fitted_names,
)
from sklearn_ftrl._base.parameters import (
    check_choice,
    check_flag,
    check_integer,
    is_auto,
    is_list,
)
from sklearn_ftrl._base.persistence import build, stored_attribute
from sklearn_ftrl._base.transformer import SparseTransformer
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.hashing import signs
from sklearn_ftrl._features.hashing.fields import (
    ColumnFields,
    Fields,
    hash_rows,
    open_fields,
    trace_columns,
)
from sklearn_ftrl._features.hashing.scheme import Scheme
from sklearn_ftrl._features.marks import find_column, mark_columns


class FieldHasher(SparseTransformer):
    """Hash the fields of a table or log into a fixed number of sparse columns.

    Takes a pandas, polars or pyarrow frame, a 2-D array or a list of dicts. Each value,
    and each element of a list, adds 1 to a column that depends only on the field's name
    and the value: not on the dtype, the batch, the platform or the release. A dict adds each of
    its values to its key's column.

    Parameters
    ----------
    n_features : int, default=2**20
        The number of output columns.
    crosses : list of tuples of fields, or "pairs", default=None
        Each tuple of two or more names or positions adds a feature for the combination
        of those fields' values. ``"pairs"`` crosses every two fields.
    categorical_features : mask, or list of names or positions, default=None
        Fields whose numbers are mere labels. Each gets one column, as a string does.
    numbers : {"auto", "buckets", "raw"}, default="auto"
        How other numbers are hashed. ``"buckets"`` gives a column to each range between
        two powers of two, so counts and prices need no scaling. ``"auto"`` also gives
        each whole number a column of its own, in case it is an id. ``"raw"`` puts the
        number itself in one column per field.
    missing : {"skip", "token"}, default="skip"
        Whether a null adds nothing, or counts as one more value of its field. A key that
        a dict lacks never adds anything.
    text_features : "auto", None, mask, or list of names or positions, default="auto"
        Fields of free text, which add their words and their pairs of adjacent words. With "auto",
        any text of several words adds those, beside its own column. None keeps all text whole.
    date_features : "auto" or None, default="auto"
        With "auto", a date adds its hour and weekday in UTC, and ISO 8601 text is a date.
    ids_as_text : "auto" or bool, default="auto"
        With "auto", 7, 7.0, "7" and "007" are one value, however a file was read. So they are
        with True, but then they add no bucket. False keeps text apart from numbers. It applies
        under ``numbers="auto"`` and to categorical fields.

    Attributes
    ----------
    n_features_in_ : int
        The number of fields, unless fitted on dicts.
    feature_names_in_ : ndarray of shape (n_features,)
        The fields' names, if fitted on a frame whose column names are strings.

    Examples
    --------
    >>> from sklearn_ftrl import FieldHasher
    >>> log = [{"site": "news", "tags": ["sport", "golf"]}, {"site": "mail"}]
    >>> hasher = FieldHasher(crosses=[("site", "tags")])
    >>> hasher.fit_transform(log).getnnz(axis=1).tolist()
    [5, 1]
    >>> list(hasher.column_sources(log[1:]).values())
    [[{'site': 'mail'}]]
    """

    def __init__(
        self,
        *,
        n_features: int = 2**20,
        crosses: Sequence[Sequence[str | int]] | str | None = None,
        categorical_features: Any = None,
        numbers: str = "auto",
        missing: str = "skip",
        text_features: Any = "auto",
        date_features: str | None = "auto",
        ids_as_text: bool | str = "auto",
    ) -> None:
        self.n_features = n_features
        self.crosses = crosses
        self.categorical_features = categorical_features
        self.numbers = numbers
        self.missing = missing
        self.text_features = text_features
        self.date_features = date_features
        self.ids_as_text = ids_as_text

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.dict = True
        return tags

    def fit(self, X: Any, y: Any = None) -> "FieldHasher":
        """Check the parameters and note X's columns. `transform` works without this.

        Parameters
        ----------
        X : frame, array of shape (n_samples, n_fields) or list of dicts
        y : ignored

        Returns
        -------
        self
        """
        fields = open_fields(X)
        self._scheme(fields, None)
        self._note_columns(fields)
        return self

    def transform(self, X: Any) -> sp.csr_matrix:
        """Hash the rows of X.

        Parameters
        ----------
        X : frame, array of shape (n_samples, n_fields) or list of dicts

        Returns
        -------
        csr_matrix of shape (n_samples, n_features)
            float32, with rising indices and no duplicates or stored zeros.
        """
        return hash_rows(*self._open_as_fitted(X))

    def fit_transform(self, X: Any, y: Any = None) -> sp.csr_matrix:
        """Do `fit` and `transform`; if either fails, the hasher stays as it was."""
        fields = open_fields(X)
        matrix = hash_rows(fields, self._scheme(fields, None))
        self._note_columns(fields)
        return matrix

    def column_sources(self, X: Any) -> dict[int, list[dict[str, Any]]]:
        """Tell which of the values in X feed which column.

        Parameters
        ----------
        X : frame, array of shape (n_samples, n_fields) or list of dicts
            A hash cannot be reversed, so only these values can be traced.

        Returns
        -------
        dict
            For each column that X reaches, a list of ``{field: value}``. A cross has
            several fields in one dict; values that share a column are several dicts.
        """
        return trace_columns(*self._open_as_fitted(X))

    def _check_state(self) -> None:
        if hasattr(self, "_holds_text"):
            stored_attribute(self, "_holds_text", dict)
        if vars(self).keys() & {"n_features_in_", "feature_names_in_"}:
            self._columns()

    def _columns(self) -> Columns:
        labels = getattr(self, "_column_labels", None)
        values = {"count": self.n_features_in_, "names": fitted_names(self)}
        return build(Columns, values | {"owner": type(self).__name__, "labels": labels})

    def _note_columns(self, fields: Fields) -> None:
        self.__dict__.pop("n_features_in_", None)
        self.__dict__.pop("feature_names_in_", None)
        self._holds_text = signs.find_text(fields.heads())
        self._column_labels = column_labels(fields.frame)
        if isinstance(fields, ColumnFields):
            self.n_features_in_ = fields.n_columns
            if fields.names is not None:
                self.feature_names_in_ = np.array(fields.names, object)

    def _open_as_fitted(self, X: Any) -> tuple[Fields, Scheme]:
        fields = open_fields(X)
        if isinstance(fields, ColumnFields) and hasattr(self, "n_features_in_"):
            check_names(fitted_names(self), fields.names)
            check_width(self.n_features_in_, fields.n_columns, type(self).__name__)
            # Names are part of the hash, so every table is hashed under the fitted ones.
            fields.names = fitted_names(self)
            self._columns().check_labels(fields.frame)
        scheme = self._scheme(fields, fitted_names(self))
        if held_text := getattr(self, "_holds_text", None):
            for message in signs.check_types(fields.heads(), scheme, held_text).values():
                warn(message)
        return fields, scheme

    def _scheme(self, fields: Fields | None, known: Names) -> Scheme:
        """Check the parameters, and turn the fields that they list into names."""
        names = fields.field_names if isinstance(fields, ColumnFields) else known
        crosses_all = isinstance(self.crosses, str) and self.crosses == "pairs"
        phrases, id_buckets = is_auto(self.text_features), is_auto(self.ids_as_text)
        return Scheme(
            check_integer("n_features", self.n_features, at_least=1, at_most=MAX_COLUMNS),
            () if crosses_all else _name_crosses(self.crosses, names),
            _name_marked(self.categorical_features, names, "categorical_features"),
            check_choice("numbers", self.numbers, ("auto", "buckets", "raw")),
            check_choice("missing", self.missing, ("skip", "token")),
            _name_marked(None if phrases else self.text_features, names, "text_features"),
            id_buckets or check_flag("ids_as_text, unless 'auto',", self.ids_as_text),
            crosses_all,
            id_buckets=id_buckets,
            phrases=phrases,
            calendar=bool(
                check_choice("date_features", self.date_features, ("auto", None))
            ),
        )


def _name_crosses(crosses: Any, names: Names) -> tuple[tuple[str, ...], ...]:
    if crosses is None:
        return ()
    if not is_list(crosses) or not all(is_list(c) and len(c) >= 2 for c in crosses):
        raise ValueError(
            "crosses must be 'pairs' or a list of tuples of two or more fields, such as "
            f"[('site', 'device')], got {crosses!r}."
        )
    # Sorted, so that (a, b) and (b, a) are one feature.
    named = (tuple(sorted(_name_fields(fields, names, "crosses"))) for fields in crosses)
    return tuple(dict.fromkeys(named))


def _name_marked(marks: Any, names: Names, parameter: str) -> frozenset[str]:
    if marks is None:
        return frozenset()
    if not is_list(marks):
        raise ValueError(f"{parameter} must be None or a list, got {marks!r}.")
    if names is not None:
        marks = np.flatnonzero(mark_columns(marks, names, len(names), parameter))
    return frozenset(_name_fields(marks, names, parameter))


def _name_fields(fields: Any, names: Names, parameter: str) -> list[str]:
    if names is not None:
        return [names[find_column(field, names, len(names), parameter)] for field in fields]
    if not all(isinstance(field, str) for field in fields):
        raise ValueError(f"Dicts have no positions: {parameter} must give fields by name.")
    return list(fields)
