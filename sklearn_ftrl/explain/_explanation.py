"""Shapley values with their rows, as the shap package's plots read them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import drop_single_column
from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._features.naming import format_value
from sklearn_ftrl._features.read.columns import Categories, Kind
from sklearn_ftrl.explain._formats import as_label
from sklearn_ftrl.explain._shapley import Explainer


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
    explainer = Explainer(model, feature_names, scale)
    by_output = explainer.values_by_output(X)
    n_rows, n_columns = by_output[0].shape
    require_memory(
        8 * n_rows * n_columns * (3 * len(by_output) + 2),
        f"An explanation of {n_rows:,} rows and {n_columns:,} columns",
        "Explain fewer rows, or use the model's shap_values, which stay sparse.",
    )
    values = np.stack([v.toarray() if sp.issparse(v) else v for v in by_output], axis=2)
    base_values = np.tile(explainer.link.invert(explainer.expected), (n_rows, 1))
    data, shown = _describe_rows(explainer, X)
    outputs = [as_label(explainer.name_output(k)) for k in range(len(by_output))]
    return Explanation(
        drop_single_column(explainer.on_scale(values)),
        base_values=drop_single_column(base_values),
        data=data,
        display_data=shown,
        feature_names=[as_label(explainer.namer.column(c)) for c in range(n_columns)],
        output_names=outputs if len(outputs) > 1 else None,
    )


def _describe_rows(explainer: Explainer, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the rows as numbers and, if they hold more than numbers, as they should be shown."""
    if sp.issparse(X):
        return X.toarray().astype(np.float64), None
    numbers, shown = [], []
    for column in explainer.read_columns(X):
        if isinstance(column, Categories):
            labels = [format_value(level, column.kind, 17) for level in column.levels]
            # In an array of strings, each would take the room of the longest.
            keys = labels if column.kind & Kind.TEXT else column.levels
            order = np.argsort(np.array(keys, object))
            ranks = np.append(np.argsort(order), np.nan)
            numbers.append(ranks[column.codes])
            texts = np.array([*map(as_label, labels), "missing"], object)
            shown.append(texts[column.codes])
        else:
            numbers.append(column.values.astype(np.float64))
            shown.append(numbers[-1])
    is_plain = all(column.dtype != object for column in shown)
    return np.column_stack(numbers), None if is_plain else np.column_stack(shown)
