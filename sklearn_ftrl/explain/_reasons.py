"""Each row's strongest reasons, as a table."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._features.read.columns import as_objects
from sklearn_ftrl._features.read.schema import as_array
from sklearn_ftrl.explain._models import check_position
from sklearn_ftrl.explain._shapley import Explainer

# Rows are ranked in pieces of about so many values.
PIECE_VALUES = 2**20


def reasons(
    model: Any, X: Any, top: int = 3, *, output: int | None = None, scale: str = "response"
) -> dict[str, np.ndarray]:
    """Return the columns that move each row's prediction most, by their Shapley values.

    Parameters
    ----------
    model : fitted tree or FTRL estimator
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
    top : int, default=3
        The most reasons for a row. A column that has no effect on it is never one.
    output : int, default=None
        The position of a class, if there are more than two, or of a regressor's output. By default
        each row's predicted class, or the first output. Of two classes, the second is explained.
    scale : {"response", "raw"}, default="response"
        Whether effects are on the probability or the prediction, or on the raw score.

    Returns
    -------
    table : dict of ndarray
        For ``pandas.DataFrame``: the ``row``'s position in X, the reason's ``rank`` from 1, the
        ``column``'s name, the row's ``value`` there, and the ``effect`` beside an average row.

    Examples
    --------
    >>> from sklearn_ftrl import GBDTRegressor, explain
    >>> X, y = [[0, 7], [1, 7]] * 20, [10, 20] * 20
    >>> table = explain.reasons(GBDTRegressor().fit(X, y), X[:2])
    >>> table["column"].tolist(), table["effect"].round().tolist()
    (['x0', 'x0'], [-5.0, 5.0])
    """
    top, explainer = check_integer("top", top, at_least=1), Explainer(model, None, scale)
    if output is not None:
        output = check_position("output", output, len(explainer.expected))
    by_output = explainer.values_by_output(X)
    n_rows, n_columns = by_output[0].shape
    size, parts = max(1, PIECE_VALUES // (n_columns * len(by_output))), []
    for start in range(0, n_rows, size):
        piece = [sp.csr_matrix(values[start : start + size]) for values in by_output]
        rows, *others = _rank(explainer, piece, top, output)
        parts.append((start + rows, *others))
    rows, ranks, columns, effects = map(np.concatenate, zip(*parts, strict=True))
    names, cells = np.empty(len(rows), object), np.empty(len(rows), object)
    table = explainer.cells(X)
    for column in np.unique(columns).tolist():
        places = np.flatnonzero(columns == column)
        names[places] = explainer.namer.column(column)
        cells[places] = as_objects(_read_cells(table, rows[places], column))
    return {
        "row": rows,
        "rank": ranks + 1,
        "column": names,
        "value": cells,
        "effect": effects,
    }


def _rank(
    explainer: Explainer, by_output: list[sp.csr_matrix], top: int, output: int | None
) -> tuple[np.ndarray, ...]:
    """Return the row, the rank, the column and the effect of each reason."""
    used = np.unique(np.concatenate([values.indices for values in by_output]))
    values = np.stack([values[:, used].toarray() for values in by_output], axis=2)
    outputs = np.full(len(values), output or 0)
    if output is None and explainer.target.is_discrete:
        outputs = np.argmax(explainer.expected + values.sum(axis=1), axis=1)
    effects = explainer.on_scale(values)[np.arange(len(values)), :, outputs]
    order = np.argsort(-abs(effects), axis=1, kind="stable")[:, :top]
    effects = np.take_along_axis(effects, order, axis=1)
    rows, ranks = np.nonzero(effects)
    return rows, ranks, used[order[rows, ranks]], effects[rows, ranks]


def _read_cells(X: Any, rows: np.ndarray, column: int) -> list[Any]:
    """A gap is None."""
    if (frame := open_frame(X)) is not None:
        series = frame[:, column][rows]
        cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
        return [None if is_null else cell for cell, is_null in cells]
    values = (
        X.tocsr()[rows][:, [column]].toarray()
        if sp.issparse(X)
        else as_array(X)[rows, column]
    )
    return [None if cell != cell else cell for cell in values.ravel().tolist()]
