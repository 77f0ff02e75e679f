"""A `TableEncoder` as ONNX nodes: from the user's columns to the trees' features."""

import math
from typing import Any

import numpy as np

from sklearn_ftrl.data.categories import Lookup
from sklearn_ftrl.data.columns import Level
from sklearn_ftrl.data.recipe import Vocabulary
from sklearn_ftrl.data.table import TableEncoder
from sklearn_ftrl.export._graph import Graph, Tensor

# ONNX has no nulls, so strings and integers need a value that stands for one.
MISSING_TEXT = "<NA>"
MISSING_INTEGER = -(2**63)


def is_int64(level: Level) -> bool:
    """Return whether an int64 input can hold a level."""
    return isinstance(level, int) and abs(level) < 2**63


def is_float64(level: Level) -> bool:
    """Return whether a float64 input can hold a level exactly."""
    if isinstance(level, int):
        return level.bit_length() < 1024 and float(level) == level
    return isinstance(level, float)


def to_bytes(level: Level) -> bytes:
    """Return the bytes that stand for a level in a string input."""
    return str(level).encode(errors="surrogateescape")


def read_numbers(graph: Graph, inputs: list[Tensor]) -> str:
    """Return the inputs as one float64 matrix."""
    for tensor in inputs:
        if tensor.dtype is object:
            raise ValueError(
                f"The input {tensor.name!r} holds text, but the model was fitted on numbers "
                "there. Give it a numeric type."
            )
    return graph.join([graph.cast(tensor.name, np.float64) for tensor in inputs])


def encode_table(
    graph: Graph, encoder: TableEncoder, inputs: list[Tensor], missing_text: str
) -> str:
    """Return the float64 features that `TableEncoder.transform` would."""
    places = [(tensor, i) for tensor in inputs for i in range(tensor.width or 1)]

    def column(position: int) -> Tensor:
        tensor, index = places[position]
        if tensor.width == 1:
            return tensor
        return Tensor(graph.add("Gather", tensor.name, [index], axis=1), tensor.dtype, 1)

    numeric = np.flatnonzero(~encoder.is_categorical).tolist()
    blocks = []
    if numeric and len(inputs) == 1:
        blocks = [graph.add("Gather", read_numbers(graph, inputs), numeric, axis=1)]
    elif numeric:
        blocks = [read_numbers(graph, [column(position) for position in numeric])]
    codes = {
        v.column: graph.add(
            "Reshape", _find_codes(graph, v, column(v.column), missing_text), [-1]
        )
        for v in encoder.vocabularies
    }
    sizes = {v.column: v.n_codes for v in encoder.vocabularies}
    return graph.join(
        blocks + [_look_up(graph, one, codes, sizes) for one in encoder.lookups]
    )


def _find_codes(
    graph: Graph, vocabulary: Vocabulary, column: Tensor, missing_text: str
) -> str:
    """Match levels by value. As in `Vocabulary`, the last codes are missing and unseen."""
    levels, missing = vocabulary.levels, len(vocabulary.levels)
    if column.dtype is object:
        keys = [*map(to_bytes, levels), to_bytes(missing_text)]
        _require_distinct(keys, column.name)
        return _translate(graph, column.name, keys, range(missing + 1), missing + 1)
    if any(isinstance(level, str) for level in levels):
        raise ValueError(
            f"The input {column.name!r} holds numbers, but the model was fitted on text "
            "there. Give it a string type."
        )
    if np.dtype(column.dtype).kind == "f":
        return _search_floats(graph, levels, graph.cast(column.name, np.float64))
    code_of = {level: code for code, level in enumerate(levels) if is_int64(level)}
    code_of[MISSING_INTEGER] = missing
    integers = graph.cast(column.name, np.int64)
    return _translate(graph, integers, list(code_of), code_of.values(), missing + 1)


def _require_distinct(keys: list[bytes], name: str) -> None:
    if keys[-1] in keys[:-1]:
        raise ValueError(
            f"The input {name!r} has the level {keys[-1].decode()!r}, which would stand for "
            "a missing value. Choose another missing_text."
        )
    if len(set(keys)) < len(keys):
        raise ValueError(
            f"The input {name!r} has a number and a string that read alike, which a string "
            "tensor cannot tell apart. Convert the column to one type, and fit again."
        )


def _translate(graph: Graph, name: str, keys: list[Any], values: Any, default: int) -> str:
    attribute = "keys_strings" if isinstance(keys[0], bytes) else "keys_int64s"
    table: dict[str, Any] = {attribute: keys, "values_int64s": list(values)}
    return graph.add("LabelEncoder", name, default_int64=default, **table)


def _search_floats(graph: Graph, levels: tuple[Any, ...], values: str) -> str:
    """Find codes by binary search, since LabelEncoder would round levels to float32."""
    missing = len(levels)
    codes = [code for code, level in enumerate(levels) if is_float64(level)]
    n_steps = math.ceil(math.log2(max(len(codes), 2)))
    # Every comparison with NaN is false, so the search never enters the padding.
    padded = np.full(2**n_steps, np.nan)
    padded[: len(codes)] = [float(levels[code]) for code in codes]
    table, place = graph.constant(padded), graph.constant(0)
    for step in reversed(range(n_steps)):
        further = graph.add("Add", place, 2**step)
        is_reached = graph.add("LessOrEqual", graph.add("Gather", table, further), values)
        place = graph.add("Where", is_reached, further, place)
    # The level found is at most the value, unless it is the first.
    found = graph.add("Gather", table, place)
    is_known = graph.add(
        "And",
        graph.add("LessOrEqual", found, values),
        graph.add("LessOrEqual", values, found),
    )
    otherwise = graph.add("Where", graph.add("IsNaN", values), missing, missing + 1)
    return graph.add("Where", is_known, graph.add("Gather", [*codes, 0], place), otherwise)


def _look_up(
    graph: Graph, lookup: Lookup, codes: dict[int, str], sizes: dict[int, int]
) -> str:
    first, last = lookup.columns[0], lookup.columns[-1]
    keys, n_keys = codes[first], len(lookup.keys)
    if len(lookup.columns) == 2:
        keys = graph.add("Add", graph.add("Mul", keys, sizes[last]), codes[last])
    # LabelEncoder needs at least one key, so add -1, which no row has.
    rows = _translate(graph, keys, [*lookup.keys.tolist(), -1], range(n_keys + 1), n_keys)
    return graph.cast(graph.add("Gather", lookup.values, rows), np.float64)
