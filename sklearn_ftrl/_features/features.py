"""How the user's X becomes the matrix that a model reads: what the three forms share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.offsets import check_offset, missing_offset
from sklearn_ftrl._base.persistence import fields_of, require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.offset_columns import add_to_shap, read_offset, with_zeros
from sklearn_ftrl._features.peer_input import PeerInput
from sklearn_ftrl._features.profile import Profile
from sklearn_ftrl._features.scaler import Scaler

# Gives the (n_features, n_outputs) weights of some features, or (None) of all.
WeightsOf = Callable[[np.ndarray | None], np.ndarray]


class Model(Protocol):
    """A forest, FTRL's weights or a network."""

    def scores(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return the (n_rows, n_scores) raw scores of a matrix of features."""


@dataclass(frozen=True, eq=False)
class Features(ABC):
    """Rows go through two steps: `read` checks them, and `encode` makes the matrix.

    Attributes
    ----------
    encoder
        What derives the features of a table; None in the other forms.
    scaler
        What is done to a matrix's columns last, if the family needs them on one scale.
    peer_input
        How the library of an imported model reads rows.
    profile
        Summaries of the training columns, for a report on drift.
    """

    columns: Columns
    encoder: TableEncoder | None = None
    scaler: Scaler | None = None
    peer_input: PeerInput | None = None
    profile: Profile | None = None

    __getstate__ = fields_of  # Cached values stay out of pickles.

    def check(self) -> None:
        """Refuse a stored value whose parts do not agree."""
        is_alike = self.scaler is None or self.scaler.n_columns == self.width
        require(is_alike, "the scaling has another width")
        is_alike = not self.profile or len(self.profile.missing) == self.columns.count
        require(is_alike, "the profile has other columns")
        if self.peer_input is not None:
            self.peer_input.check(self.encoder)

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    def read(self, X: Any) -> Any:
        """Return rows that have the fitted columns as a `Matrix` or, for a table, a `Table`."""
        if self.peer_input is None:
            return self._read(X)
        X = self.peer_input.prepare(X)
        return self.peer_input.decode(X, self._read(X), self.encoder)

    @abstractmethod
    def _read(self, X: Any) -> Any: ...

    def encode(self, checked: Any) -> Matrix:
        return checked if self.scaler is None else self.scaler.transform(checked)

    def encode_rows(self, rows: Rows) -> Rows:
        return replace(rows, X=self.encode(rows.X))

    def transform(self, X: Any) -> Matrix:
        """Return the features of rows to predict."""
        return self.encode(self.read(X))

    def pieces(self, X: Any) -> Iterator[Matrix]:
        """Yield the features of runs of rows, if all at once might take much memory."""
        yield self.transform(X)

    def scores(self, model: Model, X: Any, n_jobs: int | None) -> np.ndarray:
        parts = [model.scores(piece, n_jobs) for piece in self.pieces(X)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def offset(self, X: Any, given: Any, n_rows: int, width: int) -> np.ndarray | None:
        """Return what is added to the raw scores of X, given the argument ``offset``."""
        columns = self.columns
        if columns.offset_columns:
            return read_offset(X, columns.offset_columns, columns.names, width, given)
        if given is None:
            if columns.has_offset:
                raise missing_offset()
            return None
        offset = check_offset(given, n_rows, width)
        base_score = self.peer_input and self.peer_input.base_score
        return offset if base_score is None else offset - base_score

    def without_offset(self, checked: Any) -> Any:
        """Return training rows from which a model can learn nothing of the offset's columns."""
        return with_zeros(checked, self.columns.offset_columns)

    def with_offset_values(self, values: Any, X: Any) -> Any:
        """Give the offset's columns their Shapley values."""
        places, names = self.columns.offset_columns, self.columns.names
        if not places:
            return values
        return add_to_shap(values, places, read_offset(X, places, names, len(places)))

    @abstractmethod
    def linear_shap(self, X: Any, weights_of: WeightsOf) -> Any:
        """Return what each column adds to a linear model's scores, as ``shap_values`` does."""

    @abstractmethod
    def names(self, namer: Namer) -> list[str]:
        """Name each feature."""

    @property
    def number_scaler(self) -> Scaler | None:
        """What takes the model's weights to the units of the user's columns."""
        return self.scaler

    def choices(self) -> dict[str, Any]:
        """Return the marks with which the same features would be derived again."""
        return {"date_features": None, "text_features": None}
