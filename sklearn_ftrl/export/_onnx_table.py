"""From a graph's inputs, which are the user's columns, to a model's features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.read.columns import Level
from sklearn_ftrl._features.vocabulary import Vocabulary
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


def to_utf8(level: Level, name: str) -> bytes:
    """Return the bytes that stand for a level in the string input of that name."""
    try:
        return str(level).encode()
    except UnicodeEncodeError:
        raise ValueError(
            f"The input {name!r} holds {str(level)[:40]!r}, which is not valid UTF-8, as "
            "ONNX's strings must be. Convert the column to text, as with bytes.hex, both to "
            "fit and to serve."
        ) from None


@dataclass
class GraphInputs:
    """Tensors that hold the columns in order. This is the `GraphColumns` that blocks read."""

    graph: Graph
    tensors: list[Tensor]
    missing_text: str
    # For each category column: the number of its codes, and the vector of each row's code.
    codes: dict[int, tuple[int, str]] = field(default_factory=dict)

    def features(self, encoder: TableEncoder | None) -> str:
        """Return the float64 matrix that an encoder would give, or else all the columns."""
        if encoder is None:
            return self._as_floats(self.tensors)
        coded = self._with_codes(encoder)
        return self.graph.join([block.to_graph(coded) for block in encoder.blocks])

    def product(self, encoder: TableEncoder, weights: np.ndarray) -> str:
        """Return the features times (n_features, n_outputs) weights, a block at a time."""
        coded, blocks = self._with_codes(encoder), encoder.blocks
        parts = np.split(weights, np.cumsum([block.width for block in blocks])[:-1])
        products = [b.graph_product(coded, w) for b, w in zip(blocks, parts, strict=True)]
        return self.graph.add("Sum", *products)

    def numbers(self, positions: Sequence[int]) -> str:
        if len(self.tensors) > 1:
            return self._as_floats(list(map(self._column, positions)))
        return self.graph.take(self._as_floats(self.tensors), positions)

    def texts(self, position: int) -> str:
        graph, (name, dtype, _) = self.graph, self._column(position)
        if dtype is not object:
            raise ValueError(f"The input {name!r} holds text. Give it a string type.")
        is_gap = graph.translate(name, [self.missing_text.encode()], [1], 0)
        texts = graph.add("Where", graph.cast(is_gap, bool), np.array([" "], object), name)
        return graph.add("Reshape", texts, [-1])

    def keys(self, positions: Sequence[int]) -> str:
        _, first = self.codes[positions[0]]
        if len(positions) == 1:
            return first
        n_codes, second = self.codes[positions[1]]
        return self.graph.add("Add", self.graph.add("Mul", first, n_codes), second)

    def _column(self, position: int) -> Tensor:
        for name, dtype, width in self.tensors:
            if position < width:
                column = self.graph.take(name, [position]) if width > 1 else name
                return Tensor(column, dtype)
            position -= width
        raise IndexError("The inputs have too few columns.")

    def _as_floats(self, tensors: list[Tensor]) -> str:
        if texts := [tensor.name for tensor in tensors if tensor.dtype is object]:
            raise ValueError(
                f"The input {texts[0]!r} holds text, but the model was fitted on numbers "
                "there. Give it a numeric type."
            )
        return self.graph.join([self.graph.cast(t.name, np.float64) for t in tensors])

    def _with_codes(self, encoder: TableEncoder) -> "GraphInputs":
        codes = {
            v.column: (v.n_codes, self.graph.add("Reshape", self._find_codes(v), [-1]))
            for v in encoder.vocabularies
        }
        return replace(self, codes=codes)

    def _find_codes(self, vocabulary: Vocabulary) -> str:
        """Match levels by value. As in `Vocabulary`, the last codes are missing and unseen."""
        graph, (name, dtype, _) = self.graph, self._column(vocabulary.column)
        levels, missing = vocabulary.levels, len(vocabulary.levels)
        if dtype is object:
            keys = [to_utf8(level, name) for level in (*levels, self.missing_text)]
            _require_distinct(keys, name)
            return graph.translate(name, keys, range(missing + 1), missing + 1)
        if any(isinstance(level, str) for level in levels):
            raise ValueError(
                f"The input {name!r} holds numbers, but the model was fitted on text "
                "there. Give it a string type."
            )
        if np.dtype(dtype).kind == "f":
            return _search_floats(graph, levels, graph.cast(name, np.float64))
        code_of = {level: code for code, level in enumerate(levels) if is_int64(level)}
        code_of[MISSING_INTEGER] = missing
        integers = graph.cast(name, np.int64)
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
    is_at_most = graph.add("LessOrEqual", found, values)
    is_known = graph.add("And", is_at_most, graph.add("LessOrEqual", values, found))
    otherwise = graph.add("Where", graph.add("IsNaN", values), missing, missing + 1)
    return graph.add("Where", is_known, graph.add("Gather", [*codes, 0], place), otherwise)
