"""The inputs of an exported model: choosing their types, and filling them from a table."""

import json
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import fill_masked, to_canonical_csr
from sklearn_ftrl._base.names import check_names, column_names, open_frame
from sklearn_ftrl._tables.columns import Categories, Column, Kind, Level, Numbers
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.schema import (
    Table,
    as_array,
    check_shape,
    check_width,
    read_table,
)
from sklearn_ftrl.export._graph import Tensor, import_extra
from sklearn_ftrl.export._onnx_table import (
    MISSING_INTEGER,
    MISSING_TEXT,
    is_float64,
    is_int64,
)


def choose_inputs(model: Any, encoder: TableEncoder | None, X: Any) -> list[Tensor]:
    """Return one input for a matrix of numbers, and otherwise one for each column."""
    frame = open_frame(X)
    if frame is None and not sp.issparse(X):
        X = as_array(X)
    _, n_columns = check_shape((X if frame is None else frame).shape)
    names = getattr(model, "feature_names_in_", None)
    check_names(names, column_names(frame))
    check_width(model.n_features_in_, n_columns, type(model).__name__)
    category_types = {} if encoder is None else _category_types(encoder, encoder.read(X))
    if frame is None and set(category_types.values()) <= {np.float64}:
        return [Tensor("X", np.float32 if X.dtype == np.float32 else np.float64, n_columns)]
    if frame is None or column_names(frame) is None or "" in frame.columns:
        names = _default_names(n_columns) if names is None or "" in names else names
    else:
        names = frame.columns
    dtypes = [X.dtype] * n_columns if frame is None else frame.schema.dtypes()
    floats = [np.float32 if str(d).lower() == "float32" else np.float64 for d in dtypes]
    return [
        Tensor(name, category_types.get(position, floats[position]), 1)
        for position, name in enumerate(names)
    ]


def _default_names(n_columns: int) -> list[str]:
    return [f"x{position}" for position in range(n_columns)]


def _category_types(encoder: TableEncoder, sample: Table) -> dict[int, Any]:
    """Choose for each category column a type that keeps its levels apart."""
    fitted = {vocabulary.column: vocabulary.levels for vocabulary in encoder.vocabularies}
    kinds = encoder.schema.kinds | sample.schema.kinds
    types: dict[int, Any] = {}
    for position in np.flatnonzero(encoder.is_categorical).tolist():
        levels = fitted.get(position, ())
        if kinds[position] & Kind.TEXT:
            types[position] = object
        elif all(map(is_float64, levels)):
            types[position] = np.float64
        else:
            types[position] = np.int64 if all(map(is_int64, levels)) else object
    return types


def make_notes(model: Any, missing_text: str) -> dict[str, str]:
    """Return the metadata from which `onnx_inputs` learns what the graph does not say."""
    notes = {"missing_text": missing_text}
    if hasattr(model, "feature_names_in_"):
        notes["feature_names"] = json.dumps(model.feature_names_in_.tolist())
    return notes


def onnx_inputs(onnx_model: Any, X: Any) -> dict[str, np.ndarray]:
    """Turn rows into the arrays that a model from `to_onnx` takes.

    Parameters
    ----------
    onnx_model : onnx.ModelProto
        What `to_onnx` returned, or ``onnx.load`` read back.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The columns, in the order of the fit. A sparse matrix is made dense.

    Returns
    -------
    inputs : dict of str to ndarray
        For ``onnxruntime.InferenceSession.run``.
    """
    onnx = import_extra("onnx")
    if not isinstance(onnx_model, onnx.ModelProto):
        raise TypeError(
            "onnx_model must be what to_onnx or onnx.load returns, got "
            f"{type(onnx_model).__name__}."
        )
    notes = {note.key: note.value for note in onnx_model.metadata_props}
    to_dtype = onnx.helper.tensor_dtype_to_np_dtype
    types = {put.name: put.type.tensor_type for put in onnx_model.graph.input}
    dtypes = [to_dtype(tensor_type.elem_type) for tensor_type in types.values()]
    widths = [tensor_type.shape.dim[1].dim_value for tensor_type in types.values()]
    frame = open_frame(X)
    if frame is None:
        X = to_canonical_csr(X).toarray() if sp.issparse(X) else as_array(X)
    check_width(sum(widths), check_shape(X.shape)[1], "the ONNX model")
    check_names(_expected_names(list(types), notes), column_names(frame))
    if widths[0] > 1:
        is_plain = frame is None and X.dtype.kind in "biuf"
        matrix = fill_masked(X) if is_plain else read_table(X, None).new_matrix(0)
        return {name: _to_floats(matrix, dtypes[0], name) for name in types}
    table = read_table(X, np.array([dtype.kind != "f" for dtype in dtypes]))
    missing_text = notes.get("missing_text", MISSING_TEXT)
    return {
        name: _fill(name, table.columns[position], dtypes[position], missing_text)[:, None]
        for position, name in enumerate(types)
    }


def _expected_names(input_names: list[str], notes: dict[str, str]) -> list[str] | None:
    """Return the columns' names, which one input for a whole matrix does not show."""
    if "feature_names" in notes:
        return list(json.loads(notes["feature_names"]))
    is_default = input_names in (["X"], _default_names(len(input_names)))
    return None if is_default else input_names


def _fill(name: str, column: Column, dtype: np.dtype, missing_text: str) -> np.ndarray:
    if isinstance(column, Numbers):
        return _to_floats(column.values, dtype, name)
    if dtype.kind == "O":
        return _spread(column, [*map(str, column.levels), missing_text], dtype)
    fits = is_float64 if dtype.kind == "f" else is_int64
    if misfits := [level for level in column.levels if not fits(level)]:
        raise ValueError(
            f"The input {name!r} is {dtype}, which cannot hold {misfits[0]!r}."
        )
    if dtype.kind == "i":
        return _spread(column, [*column.levels, MISSING_INTEGER], dtype)
    return _to_floats(_spread(column, [*column.levels, np.nan], np.float64), dtype, name)


def _spread(column: Categories, values: list[Level], dtype: Any) -> np.ndarray:
    """Give each row its level's value; a missing row's code picks the last."""
    return np.array(values, dtype)[column.codes]


def _to_floats(values: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(values, dtype)
    if dtype == np.float32 and not np.array_equal(floats, values, equal_nan=True):
        raise ValueError(
            f"The input {name!r} is float32, which would round these values. Convert them "
            "yourself, or export with a float64 sample."
        )
    return floats
