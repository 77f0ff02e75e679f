"""A `TableEncoder` as ONNX nodes: from the user's columns to the trees' features."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_ftrl._tables.columns import Level
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.vocabulary import Vocabulary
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


class TableInputs:
    """The `OnnxColumns` of a model's inputs, which hold the columns in order."""

    def __init__(
        self, graph: Graph, encoder: TableEncoder, inputs: list[Tensor], missing_text: str
    ) -> None:
        self.graph, self._inputs, self._missing_text = graph, inputs, missing_text
        self._places = [(tensor, i) for tensor in inputs for i in range(tensor.width or 1)]
        self._sizes = {v.column: v.n_codes for v in encoder.vocabularies}
        self._codes = {
            v.column: graph.add(
                "Reshape", _find_codes(graph, v, self._column(v.column), missing_text), [-1]
            )
            for v in encoder.vocabularies
        }

    def _column(self, position: int) -> Tensor:
        tensor, index = self._places[position]
        if tensor.width == 1:
            return tensor
        return Tensor(
            self.graph.add("Gather", tensor.name, [index], axis=1), tensor.dtype, 1
        )

    def numbers(self, positions: Sequence[int]) -> str:
        if len(self._inputs) > 1:
            return read_numbers(self.graph, list(map(self._column, positions)))
        return self.graph.add(
            "Gather", read_numbers(self.graph, self._inputs), positions, axis=1
        )

    def texts(self, position: int) -> str:
        graph, column = self.graph, self._column(position)
        if column.dtype is not object:
            raise ValueError(
                f"The input {column.name!r} holds text. Give it a string type."
            )
        is_missing = graph.translate(column.name, [to_bytes(self._missing_text)], [1], 0)
        texts = graph.add(
            "Where", graph.cast(is_missing, bool), np.array([" "], object), column.name
        )
        return graph.add("Reshape", texts, [-1])

    def keys(self, positions: Sequence[int]) -> str:
        first, last = self._codes[positions[0]], self._codes[positions[-1]]
        if len(positions) == 1:
            return first
        return self.graph.add(
            "Add", self.graph.add("Mul", first, self._sizes[positions[1]]), last
        )


def encode_table(
    graph: Graph, encoder: TableEncoder, inputs: list[Tensor], missing_text: str
) -> str:
    """Return the float64 features that `TableEncoder.transform` would."""
    columns = TableInputs(graph, encoder, inputs, missing_text)
    return graph.join([block.to_onnx(columns) for block in encoder.blocks])


def _find_codes(
    graph: Graph, vocabulary: Vocabulary, column: Tensor, missing_text: str
) -> str:
    """Match levels by value. As in `Vocabulary`, the last codes are missing and unseen."""
    levels, missing = vocabulary.levels, len(vocabulary.levels)
    if column.dtype is object:
        keys = [*map(to_bytes, levels), to_bytes(missing_text)]
        _require_distinct(keys, column.name)
        return graph.translate(column.name, keys, range(missing + 1), missing + 1)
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
    return graph.translate(integers, list(code_of), code_of.values(), missing + 1)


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


def _search_floats(graph: Graph, levels: tuple[Any, ...], values: str) -> str:
    """Find codes by binary search, since LabelEncoder would round levels to float32."""
    missing = len(levels)
    codes = [code for code, level in enumerate(levels) if is_float64(level)]
    codes.sort(key=levels.__getitem__)  # An imported model has its own order.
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


def score_table(
    graph: Graph,
    encoder: TableEncoder,
    inputs: list[Tensor],
    missing_text: str,
    weights: np.ndarray,
) -> str:
    """Return the features times (n_features, n_outputs) weights, a block at a time."""
    columns = TableInputs(graph, encoder, inputs, missing_text)
    parts = np.split(weights, np.cumsum([block.width for block in encoder.blocks])[:-1])
    products = [
        block.onnx_product(columns, w)
        for block, w in zip(encoder.blocks, parts, strict=True)
    ]
    return graph.add("Sum", *products)
