"""Reading and encoding tables, for the estimators that take them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.learner import Learner, Plan
from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.names import note_columns
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._tables.columns import Kind
from sklearn_ftrl._tables.encoder import TableEncoder, fit_encoder
from sklearn_ftrl._tables.plan import MayPair
from sklearn_ftrl._tables.schema import Schema, Table


class TableLearner(Learner):
    """Has an encoder if it was fitted on a table that holds more than numbers."""

    _encoder: TableEncoder | None = None
    # Holds later rows to the columns of the first, until there is an encoder.
    _schema: Schema | None = None

    def _read_X(self, X: Any, *, reset: bool) -> Matrix | Table:
        if reset:
            table = self._read_table(X)
            self._encoder, self._schema = None, None if table is None else table.schema
        else:
            schema = self._schema if self._encoder is None else self._encoder.schema
            table = None if schema is None else schema.read(X)
        if table is None:
            return self._read_matrix(X, reset=reset)
        note_columns(self, X, reset=reset)
        return table

    def _read_table(self, X: Any) -> Table | None:
        """Return training rows as a table, or None if they need no encoding."""
        return None

    def _read_matrix(self, X: Any, *, reset: bool) -> Matrix:
        return super()._read_X(X, reset=reset)

    def _encode(
        self, train: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        if self.__dict__.pop("_schema", None) is None and self._encoder is None:
            return train, validation
        fresh, cross_fitted = self._fit_encoder(train, plan.seed)
        # A model is tied to the encoder that it began with.
        encoder = self._encoder = self._encoder if plan.resumes and self._encoder else fresh
        transform = partial(_transform, encoder)
        # The rows behind an encoder's statistics must not see their own targets in them.
        needs_cross_fitting = encoder is fresh or fresh.encodes_like(encoder)
        train = cross_fitted if needs_cross_fitting else train.map(transform)
        return train, validation and validation.map(transform)

    def _fit_encoder(self, train: Dataset, seed: int) -> tuple[TableEncoder, Dataset]:
        """Return an encoder, and the rows encoded without their own targets."""
        assert isinstance(train, Rows)
        encoder, features = fit_encoder(
            train.X, self._encoding_targets(train.y), train.weights, seed=seed,
            may_pair=self._may_pair(), n_threads=count_threads(self.n_jobs),
        )  # fmt: skip
        return encoder, replace(train, X=features)

    def _encoding_targets(self, y: np.ndarray) -> Any:
        """Return the (n_rows, n_targets) values that are averaged by category."""
        n_classes = len(getattr(self, "classes_", ()))
        if n_classes <= 2:
            return y.reshape(len(y), -1).astype(np.float64, copy=False)
        one_hot = np.ones(len(y)), y, np.arange(len(y) + 1)
        return sp.csr_matrix(one_hot, shape=(len(y), n_classes))

    def _may_pair(self) -> MayPair | None:
        """Return what says whether two columns may meet in one feature."""
        return None

    def _to_features(self, X: Any) -> Matrix:
        self._require_fitted()
        if self._encoder is None:
            return self._read_matrix(X, reset=False)
        return self._encoder.transform(self._read_X(X, reset=False))

    def _check_stored_encoder(self) -> int:
        """Check the encoder after loading; return the number of features."""
        encoder = self._encoder
        if encoder is None:
            return self.n_features_in_
        kinds = stored_attribute(self, "_encoder", TableEncoder).schema.kinds
        require(
            kinds.shape == (self.n_features_in_,)
            and kinds.dtype == np.uint8
            and kinds.max() <= sum(Kind),
            "the schema does not describe each column",
        )
        for lookup in encoder.lookups:
            require(
                (lookup.keys.dtype, lookup.values.dtype) == (np.int64, np.float32),
                "a category table has the wrong dtype",
            )
        return len(encoder.sources)


def _transform(encoder: TableEncoder, rows: Rows) -> Rows:
    return replace(rows, X=encoder.transform(rows.X))
