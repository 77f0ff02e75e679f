"""An FTRL model that hashes raw fields itself, and speaks of them."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.matrices import Matrix, count_rows, to_canonical_csr
from sklearn_ftrl._base.names import fitted_names, note_labels
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._batches.sources import Source
from sklearn_ftrl._linear import known_fields, prediction
from sklearn_ftrl._linear.base import FTRLModel
from sklearn_ftrl._linear.scorer import Scorer
from sklearn_ftrl._tables.hashing import signs
from sklearn_ftrl._tables.hashing.bags import to_csr
from sklearn_ftrl._tables.hashing.field_hasher import FieldHasher
from sklearn_ftrl._tables.hashing.fields import (
    ColumnFields,
    bags_by_source,
    hash_rows,
    open_fields,
)
from sklearn_ftrl._tables.hashing.scheme import Scheme


class FieldModel(FTRLModel):
    """With a ``hasher``, the model's columns are the fields, and its features their hashes."""

    hasher: FieldHasher | None
    _fields: Scheme | None = None

    @between_updates
    def to_scorer(self) -> Scorer:
        """Return a small, frozen object that hashes and scores requests in one compiled call.

        It can be pickled, and many threads may call it. The model must have a ``hasher``.

        Returns
        -------
        scorer : callable
            ``scorer(row)`` takes a dict. It gives the probability of ``classes_[1]``, a vector of
            them for more classes or several labels, or a regressor's prediction.
            ``scorer(rows, shared=context)`` gives an array for a list of dicts that all have the
            fields of ``context`` too, which are hashed once. Both take ``offset=``.
        """
        self._require_fitted()
        if self._fields is None:
            raise ValueError(
                "A scorer reads raw fields, so the model must be fitted with hasher=FieldHasher(). "
                "For a small model of matrices, use to_predictor."
            )
        columns, weights = prediction.held_weights(self._state, self._setting)
        if self._scaling is not None:
            weights = self._weights_of(columns)
        is_used = weights.any(axis=1)
        return Scorer(
            self._fields, self._state.loss, columns[is_used].astype(np.int32), weights[is_used],
            self.intercept_, self._has_offset,
        )  # fmt: skip

    @between_updates
    def shap_values(self, X: Any) -> Any:
        self._require_fitted()
        scheme = self._fields
        if scheme is None:
            return super().shap_values(X)
        fields = known_fields.open_by_name(X, scheme)
        known_fields.warn_of_changes(fields, scheme)
        places = {name: place for place, name in enumerate(scheme.types)}
        values = np.zeros((fields.n_rows, len(places), self._state.n_outputs))
        for names, bag in bags_by_source(fields, scheme):
            matrix = to_csr([bag], fields.n_rows, scheme.n_features)
            by_entry = matrix.data, np.arange(matrix.nnz), matrix.indptr
            sums = sp.csr_matrix(by_entry, (fields.n_rows, matrix.nnz)) @ self._weights_of(
                matrix.indices
            )
            for name in names:
                values[:, places[name]] += sums / len(names)
        return drop_single_column(values)

    shap_values.__doc__ = FTRLModel.shap_values.__doc__

    @between_updates
    def field_importances(self, X: Any) -> dict[str, float]:
        """Return how far each field moves the raw scores of some rows, the furthest first.

        That is the mean distance of its `shap_values` from their mean, summed over any classes,
        so a field that never varies has none.

        Parameters
        ----------
        X : frame, array or list of dicts

        Returns
        -------
        dict of str to float
        """
        if sp.issparse(X):
            raise TypeError(
                "A sparse matrix has no fields. Fit with a hasher, or read coef_."
            )
        values = np.atleast_3d(self.shap_values(X))
        sizes = abs(values - values.mean(axis=0)).mean(axis=0).sum(axis=1)
        names = fitted_names(self) or [f"x{place}" for place in range(len(sizes))]
        return {
            names[place]: float(sizes[place]) for place in np.argsort(-sizes, kind="stable")
        }

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the features, in the order of the weights.

        A table gives names such as ``city = Oslo``, and a hasher ``hash0``, ``hash1`` and so on.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the columns, if the fit had none.

        Returns
        -------
        names : object ndarray of shape (n_features_out,)
        """
        if self._fields is None:
            return super().get_feature_names_out(input_features)
        return np.array([f"hash{column}" for column in range(self._n_features)], object)

    @property
    def _n_features(self) -> int:
        return super()._n_features if self._fields is None else self._fields.n_features

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not (self.hasher is None or isinstance(self.hasher, FieldHasher)):
            raise TypeError(f"hasher must be a FieldHasher or None, got {self.hasher!r}.")

    def _is_empty_batch(self, X: Any, y: Any) -> bool:
        return self.hasher is not None and count_rows(X) == 0 == len(y)

    def _start_columns(self, X: Any) -> None:
        """Record the columns of the first training rows."""
        if self.hasher is None:
            self._read_X(X, reset=True)
            if self._schema is None:
                del self._schema
            return
        fields = open_fields(X)
        scheme = self.hasher._scheme(fields, None)
        if not fields.field_names:
            raise ValueError(
                "X has no fields: every dict is empty, or has no string as a key."
            )
        signs.warn_of_free_text(fields.heads(), scheme)
        positions = fields.field_names if isinstance(fields, ColumnFields) else None
        for name in ("_encoder", "_column_means"):
            self.__dict__.pop(name, None)
        note_labels(self, fields.frame, reset=True)
        self._adopt_fields(
            replace(scheme, positions=positions), known_fields.describe_fields(fields)
        )

    def _adopt_fields(self, scheme: Scheme, found: dict[str, bool | None]) -> None:
        scheme = known_fields.with_fields(scheme, found)
        if scheme is not self._fields:
            self._fields, self.n_features_in_ = scheme, len(scheme.types)
            self.feature_names_in_ = np.array(scheme.known, object)

    def _require_same_hasher(self) -> None:
        fitted = self._fields
        now = self.hasher and self.hasher._scheme(
            None, fitted.positions if fitted else None
        )
        if now != (fitted and fitted.without_fields()):
            raise ValueError(
                "hasher has changed since training began, so the weights would lose their meaning. "
                "Restore it, or fit from scratch."
            )

    def _admit_columns(self, X: Any) -> None:
        self._require_same_hasher()
        if self._fields is not None:
            found = _describe_batch(self._fields, (X,))
            if new := [name for name in found if not self._fields.reads(name)]:
                warnings.warn(
                    f"X has {known_fields.list_fields(new)} that training has not had so far. It "
                    "is learned from here on; if it is a misspelling, correct it.",
                    stacklevel=2,
                )
            self._adopt_fields(self._fields, found)

    def _admit_batch_columns(self, source: Source) -> None:
        self._require_same_hasher()
        if self._fields is not None:
            for found in source.map(partial(_describe_batch, self._fields)).results():
                self._adopt_fields(self._fields, found)

    def _read_X(self, X: Any, *, reset: bool) -> Any:
        if reset and self.hasher is not None:
            self._start_columns(X)
        elif reset:
            self.__dict__.pop("_fields", None)
        if self._fields is None:
            return super()._read_X(X, reset=reset)
        fields = known_fields.open_by_name(X, self._fields)
        if not reset:
            note_labels(self, fields.frame, reset=False)
            known_fields.warn_of_changes(fields, self._fields)
        return to_canonical_csr(hash_rows(fields, self._fields))

    def _read_matrix(self, X: Any, *, reset: bool) -> Matrix:
        if self._fields is not None:
            return self._read_X(X, reset=reset)
        return super()._read_matrix(X, reset=reset)

    def _apply_scorer(
        self, metric: Any, fitted_attributes: dict[str, Any], rows: Rows
    ) -> float:
        # The scorer's rows have been hashed already.
        plain = {"_fields": None, "n_features_in_": self._n_features}
        return super()._apply_scorer(metric, plain | fitted_attributes, rows)

    def _check_stored_model(self) -> int:
        if self._fields is not None:
            known = stored_attribute(self, "_fields", Scheme).known
            require(
                known is not None and known == fitted_names(self) and self._encoder is None,
                "the hashed fields are not the model's columns",
            )
        return super()._check_stored_model()


def _describe_batch(scheme: Scheme, batch: tuple[Any, ...]) -> dict[str, bool | None]:
    return known_fields.describe_fields(known_fields.open_by_name(batch[0], scheme))
