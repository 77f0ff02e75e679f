"""Named fields, whose hashes are the features."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, drop_single_column, to_canonical_csr
from sklearn_ftrl._base.names import column_labels
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.features import Features, WeightsOf
from sklearn_ftrl._features.hashing import known_fields
from sklearn_ftrl._features.hashing.bags import to_csr
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._features.hashing.fields import (
    ColumnFields,
    Fields,
    bags_by_source,
    hash_rows,
    open_fields,
)
from sklearn_ftrl._features.hashing.scheme import Scheme
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.offset_columns import find_offset_columns

# Rows are hashed for prediction so many at a time, since long texts give many entries.
PIECE_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class HashedFeatures(Features):
    """The model's columns are the fields that its ``scheme`` knows."""

    scheme: Scheme = field(kw_only=True)

    @classmethod
    def of(
        cls, owner: str, X: Any, hasher: FieldHasher, offset_column: Any
    ) -> "HashedFeatures":
        """Return the features of the first training rows."""
        fields = open_fields(X)
        scheme, names = hasher._scheme(fields, None), fields.field_names
        if not names:
            raise ValueError(
                "X has no fields: every dict is empty, or has no string as a key."
            )
        offsets = find_offset_columns(offset_column, names, len(names))
        scheme = replace(
            known_fields.with_fields(scheme, known_fields.describe_fields(fields)),
            positions=names if isinstance(fields, ColumnFields) else None,
            skipped=frozenset(names[place] for place in offsets),
        )
        columns = Columns(owner, len(names), names, column_labels(fields.frame))
        return cls(columns, scheme=scheme)

    def check(self) -> None:
        super().check()
        is_alike = self.scheme.known and self.scheme.known == self.columns.names
        require(is_alike and not self.encoder, "the fields are not the model's columns")

    @property
    def width(self) -> int:
        return self.scheme.n_features

    def describe_fields(self, X: Any) -> dict[str, bool | None]:
        """Return the fields of later training rows, for `with_fields`."""
        return known_fields.describe_fields(known_fields.open_by_name(X, self.scheme))

    def with_fields(self, found: dict[str, bool | None]) -> "HashedFeatures":
        scheme = known_fields.with_fields(self.scheme, found)
        if scheme is self.scheme:
            return self
        columns = replace(self.columns, count=len(scheme.types), names=scheme.known)
        return replace(self, columns=columns, scheme=scheme)

    def open(self, X: Any) -> Fields:
        fields = known_fields.open_by_name(X, self.scheme)
        self.columns.check_labels(fields.frame)
        known_fields.check_fields(fields, self.scheme)
        return fields

    def _read(self, X: Any) -> Matrix:
        return self._hash(self.open(X))

    def _hash(self, fields: Fields) -> Matrix:
        return to_canonical_csr(hash_rows(fields, self.scheme))

    def pieces(self, X: Any) -> Iterator[Matrix]:
        fields = self.open(X)
        for start in range(0, fields.n_rows, PIECE_ROWS):
            rows, is_whole = slice(start, start + PIECE_ROWS), fields.n_rows <= PIECE_ROWS
            yield self.encode(self._hash(fields if is_whole else fields.take(rows)))

    def without_offset(self, checked: Matrix) -> Matrix:
        return checked  # The scheme skips those fields.

    def linear_shap(self, X: Any, weights_of: WeightsOf) -> np.ndarray:
        """The fields of a cross share its value equally."""
        fields = self.open(X)
        places = {name: at for at, name in enumerate(self.scheme.types)}
        n_outputs = weights_of(np.empty(0, np.int32)).shape[1]
        values = np.zeros((fields.n_rows, len(places), n_outputs))
        for names, bag in bags_by_source(fields, self.scheme):
            matrix = to_csr([bag], fields.n_rows, self.width)
            by_entry = matrix.data, np.arange(matrix.nnz), matrix.indptr
            entries = sp.csr_matrix(by_entry, (fields.n_rows, matrix.nnz))
            sums = entries @ weights_of(matrix.indices)
            for name in names:
                values[:, places[name]] += sums / len(names)
        return drop_single_column(values)

    def names(self, namer: Namer) -> list[str]:
        return [f"hash{feature}" for feature in range(self.width)]

    def choices(self) -> dict[str, Any]:
        return {}
