"""Plain numbers, whose columns are the features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import (
    FLOAT_TYPES,
    MAX_ROWS,
    Matrix,
    as_sparse_output,
    check_finite,
    drop_single_column,
    to_matrix,
)
from sklearn_ftrl._base.names import Names, check_names, column_names, open_frame
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.features import Features, Model, WeightsOf
from sklearn_ftrl._features.kinds.numbers import refuse_infinity
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.reading import numeric_matrix


@dataclass(frozen=True, eq=False)
class MatrixFeatures(Features):
    """An array, a sparse matrix or a frame of numbers.

    Attributes
    ----------
    needs_finite
        Whether the model can take no NaN and no infinity.
    means
        What a gap in a later frame then stands for, if training had a frame too.
    """

    needs_finite: bool = False
    means: np.ndarray | None = None

    @classmethod
    def of(
        cls, owner: str, X: Any, *, needs_finite: bool
    ) -> tuple["MatrixFeatures", Matrix]:
        """Return the features of the first training rows, and those rows."""
        frame = open_frame(X)
        matrix = _to_numbers(X, frame, owner, None, needs_finite)
        features = cls(Columns.of(owner, X, matrix.shape[1]), needs_finite=needs_finite)
        features._check_values(matrix, frame)
        if needs_finite and frame is not None:
            features = features.with_means(matrix, np.ones(len(matrix)))
        return features, matrix

    def with_means(self, matrix: np.ndarray, weights: np.ndarray) -> "MatrixFeatures":
        return replace(self, means=np.einsum("i,ij", weights / weights.sum(), matrix))

    def check(self) -> None:
        super().check()
        require(self.encoder is None, "a matrix has an encoder")
        if self.means is not None:
            is_vector = (self.means.shape, self.means.dtype) == ((self.width,), float)
            require(is_vector, "the columns lack their means")

    @property
    def width(self) -> int:
        return self.columns.count

    def _is_plain(self, X: Any) -> bool:
        """Recognise a plainly valid array, since the full checks cost more than scoring a row."""
        return (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.flags.aligned
            and X.dtype in FLOAT_TYPES
            and 0 < X.shape[0] <= MAX_ROWS
            and X.shape[1] == self._plain_width
        )

    @cached_property
    def _plain_width(self) -> int:
        return self.width if self.columns.names is None else -1

    @cached_property
    def _changes_plain_rows(self) -> bool:
        return self.needs_finite or self.scaler is not None

    def _read(self, X: Any) -> Matrix:
        frame = None
        if not self._is_plain(X):
            frame, columns = open_frame(X), self.columns
            X = _to_numbers(X, frame, columns.owner, columns.names, self.needs_finite)
            columns.check(frame, X.shape[1])
        return self._check_values(X, frame)

    def _check_values(self, matrix: Matrix, frame: Any) -> Matrix:
        if not self.needs_finite:
            return matrix
        if frame is not None:
            refuse_infinity(matrix, column_names(frame), range(matrix.shape[1]))
            if self.means is not None and np.isnan(matrix.min()):
                matrix = np.where(np.isnan(matrix), self.means, matrix)
        check_finite(matrix)
        return matrix

    def scores(self, model: Model, X: Any, n_jobs: int | None) -> np.ndarray:
        if self._changes_plain_rows or not self._is_plain(X):
            X = self.transform(X)
        return model.scores(X, n_jobs)

    def linear_shap(self, X: Any, weights_of: WeightsOf) -> Any:
        X = self.read(X)
        if not sp.issparse(X):
            return drop_single_column(X[:, :, None] * weights_of(None))
        matrices = [
            sp.csr_matrix((X.data * weights, X.indices.copy(), X.indptr.copy()), X.shape)
            for weights in weights_of(X.indices).T
        ]
        for matrix in matrices:
            matrix.eliminate_zeros()
        matrices = list(map(as_sparse_output, matrices))
        return matrices[0] if len(matrices) == 1 else matrices

    def names(self, namer: Namer) -> list[str]:
        return list(map(namer.column, range(self.width)))


def _to_numbers(X: Any, frame: Any, owner: str, names: Names, needs_finite: bool) -> Matrix:
    check_names(names, column_names(frame))
    dtypes = () if frame is None else frame.schema.values()
    are_numbers = all(d.is_integer() or d.is_float() or d.is_boolean() for d in dtypes)
    is_plain = frame is None or (needs_finite and are_numbers)
    return to_matrix(X, owner) if is_plain else numeric_matrix(X)


@dataclass(frozen=True, eq=False)
class ScoredFeatures(MatrixFeatures):
    """For the estimator that a scorer gets: ``rows`` are features already, with their offset."""

    rows: Rows | None = None

    def scores(self, model: Model, X: Any, n_jobs: int | None) -> np.ndarray:
        is_known = self.rows is not None and X is self.rows.X
        return model.scores(X if is_known else self.transform(X), n_jobs)

    def offset(self, X: Any, given: Any, n_rows: int, width: int) -> np.ndarray | None:
        if self.rows is not None and X is self.rows.X:
            return self.rows.offset
        return super().offset(X, given, n_rows, width)
