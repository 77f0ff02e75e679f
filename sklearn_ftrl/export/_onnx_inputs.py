"""The inputs of an exported model: choosing their types, and filling them from a table."""

import json
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import fill_masked, to_canonical_csr
from sklearn_ftrl._base.names import (
    Names,
    check_names,
    check_width,
    column_names,
    open_frame,
)
from sklearn_ftrl._base.offsets import check_offset
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.offset_columns import read_offset
from sklearn_ftrl._features.peer_input import round_integers
from sklearn_ftrl._features.read.columns import Column, Kind, Numbers
from sklearn_ftrl._features.read.schema import (
    RawTable,
    Role,
    Schema,
    Table,
    as_array,
    check_shape,
)
from sklearn_ftrl._features.reading import conform
from sklearn_ftrl._features.vocabulary import Vocabulary
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._graph import Tensor, import_extra
from sklearn_ftrl.export._models import gap_means
from sklearn_ftrl.export._onnx_table import (
    MISSING_INTEGER,
    MISSING_TEXT,
    is_float64,
    is_int64,
    to_utf8,
)

NEEDS_FRAME = (
    "This imported model reads an array as codes, but its ONNX form takes the levels. Pass a "
    "frame."
)


def choose_inputs(exported: Exported, X: Any) -> list[Tensor]:
    """Return one input for a matrix of numbers, and otherwise one for each column."""
    frame, features = open_frame(X), exported.features
    columns, encoder = features.columns, features.encoder
    if X is None:
        types = {} if encoder is None else _category_types(encoder, encoder.schema.kinds)
        floats: list[Any] = [np.float64] * columns.count
        return _to_tensors(
            columns.names, floats, types, may_be_matrix=columns.names is None
        )
    if frame is None and features.peer_input and features.peer_input.level_columns:
        raise ValueError(NEEDS_FRAME)
    if frame is None and not sp.issparse(X):
        X = as_array(X)
    check_names(columns.names, column_names(frame))
    check_width(columns.count, check_shape(X.shape)[1], exported.name)
    dtypes = [X.dtype] * columns.count if frame is None else frame.schema.dtypes()
    floats = [np.float32 if str(d).lower() == "float32" else np.float64 for d in dtypes]
    types = (
        {} if encoder is None else _category_types(encoder, encoder.read(X).schema.kinds)
    )
    names = column_names(frame) or columns.names
    return _to_tensors(names, floats, types, may_be_matrix=frame is None)


def _to_tensors(
    names: Names, floats: list[Any], category_types: dict[int, Any], *, may_be_matrix: bool
) -> list[Tensor]:
    if may_be_matrix and set(category_types.values()) <= {np.float64}:
        return [Tensor("X", floats[0], len(floats))]
    if names is None or "" in names:
        names = _default_names(len(floats))
    return [
        Tensor(name, category_types.get(at, floats[at])) for at, name in enumerate(names)
    ]


def _default_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(n_columns))


def _category_types(encoder: TableEncoder, sample_kinds: np.ndarray) -> dict[int, Any]:
    """Choose for each category column a type that keeps its levels apart."""
    fitted = {vocabulary.column: vocabulary.levels for vocabulary in encoder.vocabularies}
    kinds = encoder.schema.kinds | sample_kinds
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


def make_metadata(exported: Exported, missing_text: str) -> dict[str, str]:
    """Return what `onnx_inputs` needs besides the inputs' names and types."""
    features, forest = exported.features, exported.forest
    encoder, peer_input = features.encoder, features.peer_input
    facts: dict[str, Any] = {
        "feature_names": features.columns.names,
        "offset_columns": exported.target and features.columns.offset_columns,
        "categorical": encoder and encoder.is_categorical.tolist(),
        "zones": encoder and encoder.schema.zones,
        "readings": encoder and any(encoder.schema.readings) and encoder.schema.readings,
        "ignores_case": encoder
        and [v.column for v in encoder.vocabularies if v.ignores_case],
        "absent_is_missing": forest and forest.absent_is_missing,
        "rounds_integers": peer_input and peer_input.rounds_integers,
        "needs_frame": peer_input and bool(peer_input.level_columns),
    }
    kinds = [] if encoder is None else encoder.schema.kinds.tolist()
    metadata = {"missing_text": missing_text, "column_kinds": json.dumps(kinds)}
    if forest is None:
        fills_gaps = encoder is not None or gap_means(features) is not None
        metadata["refused"] = "infinity" if fills_gaps else "NaN or infinity"
    return metadata | {key: json.dumps(fact) for key, fact in facts.items() if fact}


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
    tensors = [_to_tensor(onnx, declared) for declared in onnx_model.graph.input]
    if (offset is None) == ("offset_input" in metadata):
        raise ValueError("Pass offset if, and only if, the model was trained with one.")
    if offset is None:
        return _respell(onnx_model, metadata, _fill_inputs(tensors, metadata, X))
    name, _, width = tensors.pop()
    inputs = _respell(onnx_model, metadata, _fill_inputs(tensors, metadata, X))
    return inputs | {name: check_offset(offset, len(inputs[tensors[0].name]), width)}


def _respell(
    onnx_model: Any, metadata: dict[str, str], inputs: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A graph matches levels exactly, so other spellings get those that it lists."""
    names = list(inputs)
    places = json.loads(metadata.get("ignores_case", "[]"))
    wanted = {names[place] for place in places if place < len(names)}
    for node in onnx_model.graph.node if wanted else ():
        if node.op_type != "LabelEncoder" or node.input[0] not in wanted:
            continue
        keys = [
            key for a in node.attribute if a.name == "keys_strings" for key in a.strings
        ]
        if len(keys) > 1:  # The last is the missing value's.
            known = Vocabulary(
                0, tuple(key.decode() for key in keys[:-1]), ignores_case=True
            )
            texts, rows = np.unique(inputs[node.input[0]], return_inverse=True)
            codes = known.code_levels(texts.tolist())[:-1]
            is_known = (codes < len(known.levels)) & (texts != keys[-1].decode())
            texts[is_known] = [known.levels[code] for code in codes[is_known]]
            inputs[node.input[0]] = texts[rows].reshape(-1, 1)
    return inputs


def _to_tensor(onnx: Any, declared: Any) -> Tensor:
    kind = declared.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    return Tensor(declared.name, dtype, kind.shape.dim[1].dim_value)


def _fill_inputs(
    tensors: list[Tensor], metadata: dict[str, str], X: Any
) -> dict[str, np.ndarray]:
    """Return the array of one matrix, or of each column."""
    if (frame := open_frame(X)) is None:
        if "needs_frame" in metadata:
            raise ValueError(NEEDS_FRAME)
        X = round_integers(X) if "rounds_integers" in metadata else X
        X = _to_dense(X, "absent_is_missing" in metadata) if sp.issparse(X) else as_array(X)
    by_column = [tensor for tensor in tensors for _ in range(tensor.width)]
    check_width(len(by_column), check_shape(X.shape)[1], "the ONNX model")
    names = _expected_names(tuple(tensor.name for tensor in tensors), metadata)
    check_names(names, column_names(frame))
    is_marked = [tensor.dtype.kind != "f" for tensor in by_column]
    is_categorical = np.array(json.loads(metadata.get("categorical", "[]")) or is_marked)
    if tensors[0].width > 1 and frame is None and X.dtype.kind in "biuf":
        arrays = [_to_floats(fill_masked(X), tensors[0])]
    else:
        columns = _read_checked(X, is_categorical, names, metadata).columns
        gap = metadata.get("missing_text", MISSING_TEXT)
        arrays = [_fill(t, columns[at], gap)[:, None] for at, t in enumerate(by_column)]
        arrays = [np.hstack(arrays)] if len(tensors) == 1 else arrays
    inputs = {tensor.name: array for tensor, array in zip(tensors, arrays, strict=True)}
    # A graph cannot raise, so the values that predict refuses are refused here.
    if "refused" in metadata:
        _refuse_values(inputs, is_categorical, metadata["refused"])
    if places := json.loads(metadata.get("offset_columns", "[]")):
        read_offset(X, places, names, len(places))
    return inputs


def _refuse_values(
    inputs: dict[str, Any], is_categorical: np.ndarray, refused: str
) -> None:
    by_input = np.split(is_categorical, len(inputs))
    for (name, values), is_level in zip(inputs.items(), by_input, strict=True):
        if values.dtype.kind == "f":
            is_refused = ~np.isfinite(values) if "NaN" in refused else np.isinf(values)
            if (is_refused.any(axis=0) & ~is_level).any():
                raise ValueError(
                    f"The input {name!r} holds {refused}, which this model cannot take. "
                    "Replace those values."
                )


def _to_dense(X: Any, absent_is_missing: bool) -> np.ndarray:
    entries = to_canonical_csr(X).tocoo()
    dense = np.full(entries.shape, np.nan if absent_is_missing else 0, entries.dtype)
    dense[entries.row, entries.col] = entries.data
    return dense


def _expected_names(input_names: tuple[str, ...], metadata: dict[str, str]) -> Names:
    """Return the fitted names of the columns, or else the inputs' if a frame gave them."""
    if "feature_names" in metadata:
        return tuple(json.loads(metadata["feature_names"]))
    is_default = input_names in (("X",), _default_names(len(input_names)))
    return None if is_default else input_names


def _read_checked(
    X: Any, is_categorical: np.ndarray, names: Names, metadata: dict[str, str]
) -> Table:
    """Read the columns, and cast or refuse those that changed since the fit, as `predict` does."""
    table = RawTable(X).read(is_categorical, by_dtype=False)
    # A file that has no kinds takes any, and one of a model without an encoder takes numbers.
    listed = json.loads(metadata.get("column_kinds", "[0]")) or [Kind.NUMBERS]
    kinds = np.resize(np.array(listed, np.uint8), len(is_categorical))
    zones = tuple(json.loads(metadata.get("zones", "[]")))
    readings = tuple(map(tuple, json.loads(metadata.get("readings", "[]"))))
    described = (Role.PLAIN,) * len(zones), ((),) * len(zones), zones, readings
    return conform(Schema(names, kinds, is_categorical, *described), table).warn()


def _fill(tensor: Tensor, column: Column, missing_text: str) -> np.ndarray:
    name, dtype, _ = tensor
    if isinstance(column, Numbers):
        return _to_floats(column.values, tensor)
    # A missing row has the code -1, which takes the last value.
    if dtype.kind == "O":
        texts = [to_utf8(level, name).decode() for level in column.levels]
        return np.array([*texts, missing_text], dtype)[column.codes]
    fits = is_float64 if dtype.kind == "f" else is_int64
    if unfit := [level for level in column.levels if not fits(level)]:
        raise ValueError(f"The input {name!r} is {dtype}, which cannot hold {unfit[0]!r}.")
    if dtype.kind == "i":
        return np.array([*column.levels, MISSING_INTEGER], dtype)[column.codes]
    return _to_floats(np.array([*column.levels, np.nan], float)[column.codes], tensor)


def _to_floats(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    name, dtype, _ = tensor
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(values, dtype)
    if dtype == np.float32 and not np.array_equal(floats, values, equal_nan=True):
        raise ValueError(
            f"The input {name!r} is float32, which would round these values. Convert them "
            "yourself, or export with a float64 sample."
        )
    return floats
