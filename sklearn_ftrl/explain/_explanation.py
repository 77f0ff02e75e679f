"""Shapley values with their rows, as the shap package's plots read them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._tables.columns import Categories, Kind
from sklearn_ftrl._tables.naming import Namer, format_value
from sklearn_ftrl.explain._formats import escape_controls
from sklearn_ftrl.explain._links import Link, name_output
from sklearn_ftrl.explain._models import shap_by_output
from sklearn_ftrl.explain._rows import read_columns


def explanation(
    model: Any, X: Any, *, scale: str = "raw", feature_names: Any = None
) -> Any:
    """Return a model's Shapley values as a ``shap.Explanation``, for shap's plots.

    Parameters
    ----------
    model : fitted tree or FTRL estimator
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        A sparse matrix is made dense, as those plots need.
    scale : {"raw", "response"}, default="raw"
        Whether the values add up to the raw score, or to the probability or the prediction.
    feature_names : sequence of str, default=None
        Replaces the fitted names of the columns.

    Returns
    -------
    explanation : shap.Explanation
        Of shape (n_samples, n_features), with one more axis if there are several outputs. Its
        ``data`` numbers a category's levels in sorted order, and ``display_data`` names them.
    """
    try:
        from shap import Explanation
    except ImportError as error:
        raise ImportError(
            "explanation needs the shap package. Run: pip install shap"
        ) from error
    by_output, link = shap_by_output(model, X), Link.of(model, scale)
    n_rows, n_columns = by_output[0].shape
    require_memory(
        8 * n_rows * n_columns * (3 * len(by_output) + 2),
        f"An explanation of {n_rows:,} rows and {n_columns:,} columns",
        "Explain fewer rows, or use the model's shap_values, which stay sparse.",
    )
    values = np.stack([v.toarray() if sp.issparse(v) else v for v in by_output], axis=2)
    expected = np.atleast_1d(model.expected_value_)
    data, shown = _describe_rows(model, X)
    names = [name_output(model, k, len(expected), scale) for k in range(len(expected))]
    return Explanation(
        drop_single_column(link.convert(values, expected)),
        base_values=drop_single_column(np.tile(link.invert(expected), (n_rows, 1))),
        data=data,
        display_data=shown,
        feature_names=list(
            map(_as_label, map(Namer(model, feature_names).column, range(n_columns)))
        ),
        output_names=list(map(_as_label, names)) if len(names) > 1 else None,
    )


def _as_label(text: str) -> str:
    return escape_controls(text).replace("$", r"\$")


def _describe_rows(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the rows as numbers and, if they hold more than numbers, as they should be shown."""
    if sp.issparse(X):
        return X.toarray().astype(np.float64), None
    numbers, shown = [], []
    for column in read_columns(model, X):
        if isinstance(column, Categories):
            labels = [format_value(level, column.kind, 17) for level in column.levels]
            order = np.argsort(labels if column.kind & Kind.TEXT else column.levels)
            ranks = np.append(np.argsort(order), np.nan)
            numbers.append(ranks[column.codes])
            shown.append(
                np.array([*map(_as_label, labels), "missing"], object)[column.codes]
            )
        else:
            numbers.append(column.values.astype(np.float64))
            shown.append(numbers[-1])
    is_plain = all(column.dtype != object for column in shown)
    return np.column_stack(numbers), None if is_plain else np.column_stack(shown)
