"""The inputs of an exported model: choosing their types, and filling them from a table."""

import json
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import fill_masked, to_canonical_csr
from sklearn_ftrl._base.names import Names, check_names, column_names, open_frame
from sklearn_ftrl._base.offsets import check_offset
from sklearn_ftrl._tables.columns import Categories, Column, Kind, Level, Numbers
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.frames import name_column
from sklearn_ftrl._tables.schema import (
    RawTable,
    Role,
    Schema,
    Table,
    as_array,
    check_shape,
    check_width,
)
from sklearn_ftrl.export._float32 import (
    MAX_ROWS_ON_THRESHOLDS,
    columns_on_thresholds,
    warn_of_rounding,
)
from sklearn_ftrl.export._graph import Tensor, import_extra
from sklearn_ftrl.export._onnx_models import encoder_of, trees_of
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


def make_metadata(
    model: Any, missing_text: str, thresholds: dict[int, np.ndarray]
) -> dict[str, str]:
    """Return what `onnx_inputs` needs besides the inputs' names and types."""
    encoder = encoder_of(model)
    kinds = [] if encoder is None else encoder.schema.kinds.tolist()
    metadata = {"missing_text": missing_text, "column_kinds": json.dumps(kinds)}
    if encoder is not None:
        metadata["categorical"] = json.dumps(encoder.is_categorical.tolist())
        metadata["zones"] = json.dumps(encoder.schema.zones)
    if hasattr(model, "feature_names_in_"):
        metadata["feature_names"] = json.dumps(model.feature_names_in_.tolist())
    if (trees := trees_of(model)) is not None and trees._forest.absent_is_missing:
        metadata["absent_is_missing"] = "true"
    if thresholds:
        packed = {c: t.astype("<f4").tobytes().hex() for c, t in thresholds.items()}
        metadata["float32_thresholds"] = json.dumps(packed)
    return metadata


def onnx_inputs(onnx_model: Any, X: Any, *, offset: Any = None) -> dict[str, np.ndarray]:
    """Turn rows into the arrays that a model from `to_onnx` takes.

    Parameters
    ----------
    onnx_model : onnx.ModelProto
        What `to_onnx` returned, or ``onnx.load`` read back.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The columns, in the order of the fit. A sparse matrix is made dense.
    offset : array-like, default=None
        Needed if, and only if, the model was trained with one.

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
    metadata = {entry.key: entry.value for entry in onnx_model.metadata_props}
    to_dtype = onnx.helper.tensor_dtype_to_np_dtype
    types = {put.name: put.type.tensor_type for put in onnx_model.graph.input}
    offset_type = types.pop(metadata.get("offset_input"), None)
    if (offset is None) != (offset_type is None):
        raise ValueError("Pass offset if, and only if, the model was trained with one.")
    dtypes = [to_dtype(tensor_type.elem_type) for tensor_type in types.values()]
    widths = [tensor_type.shape.dim[1].dim_value for tensor_type in types.values()]
    frame = open_frame(X)
    if frame is None:
        X = _to_dense(X, "absent_is_missing" in metadata) if sp.issparse(X) else as_array(X)
    check_width(sum(widths), check_shape(X.shape)[1], "the ONNX model")
    names = _expected_names(list(types), metadata)
    check_names(names, column_names(frame))
    if widths[0] > 1 and frame is None and X.dtype.kind in "biuf":
        inputs = {name: _to_floats(fill_masked(X), dtypes[0], name) for name in types}
    elif widths[0] > 1:
        columns = _read_checked(X, np.zeros(widths[0], bool), names, metadata).columns
        matrix = np.column_stack(
            [_fill("X", c, np.dtype(float), "") for c in columns.values()]
        )
        inputs = {name: _to_floats(matrix, dtypes[0], name) for name in types}
    else:
        is_marked = np.array([dtype.kind != "f" for dtype in dtypes])
        columns = _read_checked(X, is_marked, names, metadata).columns
        missing_text = metadata.get("missing_text", MISSING_TEXT)
        inputs = {
            name: _fill(name, columns[position], dtypes[position], missing_text)[:, None]
            for position, name in enumerate(types)
        }
    if X.shape[0] > MAX_ROWS_ON_THRESHOLDS:
        packed = json.loads(metadata.get("float32_thresholds", "{}"))
        limits = {int(c): np.frombuffer(bytes.fromhex(t), "<f4") for c, t in packed.items()}
        warn_of_rounding(columns_on_thresholds(X, limits), names)
    if offset_type is not None:
        width = offset_type.shape.dim[1].dim_value
        inputs[metadata["offset_input"]] = check_offset(offset, X.shape[0], width)
    return inputs


def _to_dense(X: Any, absent_is_missing: bool) -> np.ndarray:
    entries = to_canonical_csr(X).tocoo()
    dense = np.full(entries.shape, np.nan if absent_is_missing else 0, entries.dtype)
    dense[entries.row, entries.col] = entries.data
    return dense


def _expected_names(input_names: list[str], metadata: dict[str, str]) -> Names:
    """Return the fitted names of the columns, or else the inputs' if a frame gave them."""
    if "feature_names" in metadata:
        return tuple(json.loads(metadata["feature_names"]))
    is_default = input_names in (["X"], _default_names(len(input_names)))
    return None if is_default else tuple(input_names)


def _read_checked(
    X: Any, is_marked: np.ndarray, names: Names, metadata: dict[str, str]
) -> Table:
    """Read the columns, and cast or refuse those that changed since the fit, as `predict` does."""
    is_categorical = np.array(json.loads(metadata.get("categorical", "[]")) or is_marked)
    table, n_columns = RawTable(X).read(is_categorical, by_dtype=False), len(is_marked)
    # A file that has no kinds takes any, and one of a model without an encoder takes numbers.
    listed = json.loads(metadata.get("column_kinds", "[0]")) or [Kind.NUMBERS]
    kinds = np.resize(np.array(listed, np.uint8), n_columns)
    is_time = np.isin(kinds, [Kind.DATETIMES, Kind.DURATIONS])
    # The graph takes times as seconds, so numbers may be right there.
    for position in np.flatnonzero(is_time & (table.schema.kinds == Kind.NUMBERS)).tolist():
        kinds[position], column = Kind.NUMBERS, table.columns[position]
        if not (isinstance(column, Numbers) and np.isnan(column.values).all()):
            warnings.warn(
                f"{name_column(names, position)} held times in fit but now holds numbers, which "
                "are taken as seconds. Convert it back.",
                stacklevel=3,
            )
    zones = tuple(json.loads(metadata.get("zones", "[]")))
    described = (Role.PLAIN,) * len(zones), ((),) * len(zones), zones
    return Schema(names, kinds, is_categorical, *described).conform(table).warn()


def _fill(name: str, column: Column, dtype: np.dtype, missing_text: str) -> np.ndarray:
    if isinstance(column, Numbers):
        return _to_floats(column.values, dtype, name)
    if dtype.kind == "O":
        return _by_row(column, [*map(str, column.levels), missing_text], dtype)
    fits = is_float64 if dtype.kind == "f" else is_int64
    if unfit := [level for level in column.levels if not fits(level)]:
        raise ValueError(f"The input {name!r} is {dtype}, which cannot hold {unfit[0]!r}.")
    if dtype.kind == "i":
        return _by_row(column, [*column.levels, MISSING_INTEGER], dtype)
    return _to_floats(_by_row(column, [*column.levels, np.nan], np.float64), dtype, name)


def _by_row(column: Categories, values: list[Level], dtype: Any) -> np.ndarray:
    """Return each row's value, given one for each level and a last one for missing rows."""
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
