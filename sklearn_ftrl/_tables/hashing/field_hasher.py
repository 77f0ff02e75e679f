"""From named fields of raw values to a sparse matrix, with nothing to learn."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._base.names import Names, check_names, fitted_names, note_labels
from sklearn_ftrl._base.parameters import check_choice, check_flag, check_integer, is_list
from sklearn_ftrl._base.stored_state import check_columns, stored_attribute
from sklearn_ftrl._base.transformer import SparseTransformer
from sklearn_ftrl._tables.hashing import signs
from sklearn_ftrl._tables.hashing.fields import (
    ColumnFields,
    Fields,
    hash_rows,
    open_fields,
    trace_columns,
)
from sklearn_ftrl._tables.hashing.scheme import Scheme
from sklearn_ftrl._tables.marks import find_column, mark_columns
from sklearn_ftrl._tables.schema import check_width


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
    text_features : mask, or list of names or positions, default=None
        Fields of free text, which add their words and their pairs of adjacent words.
    ids_as_text : bool, default=False
        Whether a whole number is hashed as its digits, so that 7, 7.0, "7" and "007" are one id
        however a file was read. It applies under ``numbers="auto"`` and to categorical fields.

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
        text_features: Any = None,
        ids_as_text: bool = False,
    ) -> None:
        self.n_features = n_features
        self.crosses = crosses
        self.categorical_features = categorical_features
        self.numbers = numbers
        self.missing = missing
        self.text_features = text_features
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
        self._note_columns(fields, self._scheme(fields, None))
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
        scheme = self._scheme(fields, None)
        matrix = hash_rows(fields, scheme)
        self._note_columns(fields, scheme)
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
            check_columns(self)

    def _note_columns(self, fields: Fields, scheme: Scheme) -> None:
        heads = fields.heads()
        signs.warn_of_free_text(heads, scheme)
        self.__dict__.pop("n_features_in_", None)
        self.__dict__.pop("feature_names_in_", None)
        self._holds_text = signs.find_text(heads)
        note_labels(self, fields.frame, reset=True)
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
            note_labels(self, fields.frame, reset=False)
        scheme = self._scheme(fields, fitted_names(self))
        fitted = getattr(self, "_holds_text", None)
        if fitted is None:
            signs.warn_of_free_text(fields.heads(), scheme)
        elif fitted:
            for name in signs.find_changed_types(fields.heads(), scheme, fitted):
                warnings.warn(signs.describe_changed_type(name, fitted[name]), stacklevel=3)
        return fields, scheme

    def _scheme(self, fields: Fields | None, known: Names) -> Scheme:
        """Check the parameters, and turn the fields that they list into names."""
        names = fields.field_names if isinstance(fields, ColumnFields) else known
        crosses_all = isinstance(self.crosses, str) and self.crosses == "pairs"
        return Scheme(
            check_integer("n_features", self.n_features, at_least=1, at_most=MAX_COLUMNS),
            () if crosses_all else _name_crosses(self.crosses, names),
            _name_marked(self.categorical_features, names, "categorical_features"),
            check_choice("numbers", self.numbers, ("auto", "buckets", "raw")),
            check_choice("missing", self.missing, ("skip", "token")),
            _name_marked(self.text_features, names, "text_features"),
            check_flag("ids_as_text", self.ids_as_text),
            crosses_all,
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
