"""A model's Shapley values, on either scale, and the user's rows to show beside them."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import roots_sh_legendre

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.hashing.fields import RecordFields, open_fields
from sklearn_ftrl._features.hashing.known_fields import open_by_name
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.read.columns import LIST_TYPES, Column, as_objects
from sklearn_ftrl._features.read.frames import read_column
from sklearn_ftrl._features.read.schema import RawTable, as_array, check_shape
from sklearn_ftrl._linear.estimator import BaseFTRL
from sklearn_ftrl._targets.links import IDENTITY
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.forest.tree_shap import rescale_values
from sklearn_ftrl.explain._models import check_position, open_model

N_PATH_POINTS = 16


class Explainer:
    """A fitted tree or FTRL estimator. ``scheme`` is that of its hasher, if it has one."""

    def __init__(self, estimator: Any, feature_names: Any, scale: str = "raw") -> None:
        fitted = open_model(estimator, BaseGBDT | BaseFTRL, "a tree or FTRL estimator")
        # The methods of this copy need not sort a stream's late features in again.
        self.estimator = estimator._with(fitted)
        features, self.target, _, _ = fitted
        self.features, self.namer = features, Namer(features, feature_names)
        self.scheme = features.scheme if isinstance(features, HashedFeatures) else None
        self.is_raw = check_choice("scale", scale, ("raw", "response")) == "raw"
        self.link = IDENTITY if self.is_raw else self.target.link
        self.expected = np.atleast_1d(self.estimator.expected_value_)

    def values_by_output(self, X: Any) -> list[Any]:
        """Return a dense or sparse (n_rows, n_columns) matrix of raw values for each output."""
        values = self.estimator.shap_values(X)
        if isinstance(values, list):
            return values
        return list(values.transpose(2, 0, 1)) if values.ndim == 3 else [values]

    def on_scale(self, values: np.ndarray) -> np.ndarray:
        """Give (n_rows, n_columns, n_outputs) values the slope of the link along each row's way.

        That way runs straight from the expected scores to the row's, so the results add up.
        """
        link, expected = self.link, self.expected
        if link is IDENTITY:
            return values
        changes, converted = values.sum(axis=1, keepdims=True), np.zeros_like(values)
        for share, weight in zip(*roots_sh_legendre(N_PATH_POINTS), strict=True):
            means = link.invert(expected + share * changes)
            converted += weight * link.follow(values, means)
        totals = link.invert(expected + changes[:, 0]) - link.invert(expected)
        return rescale_values(converted, totals)

    def name_output(self, output: int) -> str:
        return self.target.name_output(output, is_raw=self.is_raw)

    def take_row(self, X: Any, row: int) -> Any:
        """Return one row as a table of the same kind."""
        if self.scheme and isinstance(open_fields(X), RecordFields):
            return [X[check_position("row", row, len(X))]]
        rows: Any = open_frame(X)
        if not (is_frame := rows is not None):
            rows = X.tocsr() if sp.issparse(X) else as_array(X)
        row = check_position("row", row, check_shape(rows.shape)[0])
        return rows[row : row + 1].to_native() if is_frame else rows[row : row + 1]

    def cells(self, X: Any) -> Any:
        """Return X, or under a hasher an array of its fields, in which lists become text."""
        if self.scheme is None:
            return X
        rows = open_by_name(X, self.scheme).records()
        cells = [row.get(name) for row in rows for name in self.scheme.types]
        plain = [str(c) if isinstance(c, (*LIST_TYPES, dict)) else c for c in cells]
        return as_objects(plain).reshape(-1, self.features.columns.count)

    def read_columns(self, X: Any) -> list[Column]:
        """Read dense rows as numbers and categories."""
        features, encoder = self.features, self.features.encoder
        if self.scheme:
            return [read_column(cells, as_categories=False) for cells in self.cells(X).T]
        if encoder:
            return list(features.read(X).columns.values())[: features.columns.count]
        is_marked = np.zeros(features.width, bool)
        return list(RawTable(X).read(is_marked, by_dtype=False).columns.values())
