"""The blocks of a text column: its words for a linear model, or a few scores for the others."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._features.blocks import (
    Block,
    ColumnNames,
    GraphColumns,
    LateFeatures,
    Part,
)
from sklearn_ftrl._features.kinds.onnx_tokens import tokens_in_onnx
from sklearn_ftrl._features.kinds.tokens import Tokens, count_in_runs, texts_by_row
from sklearn_ftrl._features.read.columns import Level
from sklearn_ftrl._features.vocabulary import CodedTable

# A column keeps at most this many tokens.
MAX_TOKENS = 1 << 18


@dataclass(frozen=True, eq=False)
class TextBlock(Block):
    """Features of one text column, which come from some rising ``tokens``."""

    columns: tuple[int, ...]
    tokens: np.ndarray
    are_tags: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        tokens = self.tokens
        is_rising = (
            tokens.ndim == 1 and tokens.dtype == np.int64 and (np.diff(tokens) > 0).all()
        )
        if not (is_rising and len(self.columns) == 1):
            raise ValueError("A block of text needs one column and rising tokens.")

    def can_read(self, is_categorical: np.ndarray, n_codes: dict[int, int]) -> bool:
        return bool(is_categorical.all())

    def texts(self, rows: CodedTable) -> list[str]:
        return texts_by_row(rows.table.categories(self.columns[0]))


def _sum_weights(graph: Any, places: str, weights: np.ndarray) -> str:
    by_token = graph.add(
        "Gather", np.vstack([weights, np.zeros(weights.shape[1], weights.dtype)]), places
    )
    return str(graph.add("ReduceSum", graph.cast(by_token, np.float64), [1], keepdims=0))


@dataclass(frozen=True, eq=False)
class Words(TextBlock):
    """A feature for each token: its count, over the root of the text's number of tokens."""

    spellings: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.spellings) != len(self.tokens):
            raise ValueError("Each token needs a spelling.")

    @property
    def width(self) -> int:
        return len(self.tokens)

    def transform(self, rows: CodedTable) -> sp.csr_matrix:
        parts = []
        for _, counts, tokens in count_in_runs(
            self.texts(rows), self.tokens, are_tags=self.are_tags
        ):
            counts.data *= np.repeat(1 / tokens.norms, np.diff(counts.indptr))
            parts.append(counts)
        return sp.vstack(parts, "csr") if len(parts) > 1 else parts[0]

    def feature_name(self, index: int, names: ColumnNames) -> str:
        return f"count({self.spellings[index]!r} in {names.column(self.columns[0])})"

    def to_graph(self, inputs: GraphColumns) -> str:
        return self.graph_product(inputs, np.eye(self.width))

    def graph_product(self, inputs: GraphColumns, weights: np.ndarray) -> str:
        def of_text(graph: Any, text: str) -> Any:
            places, norm = tokens_in_onnx(graph, text, self.tokens)
            return graph.add("Div", _sum_weights(graph, places, weights), norm)

        texts = inputs.texts(self.columns[0])
        return str(inputs.graph.map_texts(of_text, texts, weights.shape[1]))

    def _find_features(
        self, tokens: Tokens, late: LateFeatures, start: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct tokens, rising, and their features or else -1."""
        distinct = np.unique(tokens.tokens).astype(np.int64)
        features = np.searchsorted(self.tokens, distinct)
        is_unseen = self.tokens.take(features, mode="clip") != distinct
        features += start
        features[is_unseen] = [
            late.features.get(t, -1) for t in distinct[is_unseen].tolist()
        ]
        return distinct, features

    def find_new(self, rows: CodedTable, late: LateFeatures) -> list[tuple[Level, str]]:
        tokens = Tokens.of(self.texts(rows), are_tags=self.are_tags)
        distinct, features = self._find_features(tokens, late, 0)
        unseen = distinct[features < 0]
        if len(unseen) > MAX_TOKENS // 2:
            counts = np.bincount(tokens.count(unseen).indices)
            unseen = np.sort(unseen[np.argsort(-counts, kind="stable")[: MAX_TOKENS // 2]])
        return list(zip(unseen.tolist(), tokens.spell(unseen), strict=True))

    def transform_late(
        self, rows: CodedTable, late: LateFeatures, start: int
    ) -> list[Part]:
        tokens = Tokens.of(self.texts(rows), are_tags=self.are_tags)
        distinct, features = self._find_features(tokens, late, start)
        counts = tokens.count(distinct[features >= 0]).multiply(1 / tokens.norms).tocsr()
        return [(counts, features[features >= 0][counts.indices])]

    def grown(self, late: LateFeatures, moved_codes: Any) -> tuple[Block, np.ndarray]:
        tokens = np.append(self.tokens, list(late.features))
        spellings, order = (*self.spellings, *late.spellings.values()), np.argsort(tokens)
        return replace(
            self,
            tokens=tokens[order],
            spellings=tuple(spellings[i] for i in order.tolist()),
        ), np.argsort(order)

    def with_only(self, is_kept: np.ndarray) -> "Words":
        spellings = tuple(compress(self.spellings, is_kept))
        return replace(self, tokens=self.tokens[is_kept], spellings=spellings)


@dataclass(frozen=True, eq=False)
class TextScores(TextBlock):
    """A linear score of the tokens for each statistic, the text's length, and counts of words.

    Attributes
    ----------
    weights : float32 (n_tokens, n_scores)
    listed, spellings
        The words that are counted, as places in ``tokens`` and as text.
    exponents
        The power of two by which each score's target was divided, if that is known.
    """

    weights: np.ndarray
    listed: tuple[int, ...]
    spellings: tuple[str, ...]
    exponents: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (
            (self.weights.ndim, self.weights.dtype, len(self.weights))
            == (2, np.float32, len(self.tokens))
            and len(self.listed) == len(self.spellings)
            and all(0 <= place < len(self.tokens) for place in self.listed)
        ):
            raise ValueError(
                "Text scores need weights for each token, and words among them."
            )

    @property
    def width(self) -> int:
        return self.weights.shape[1] + 1 + len(self.listed)

    @property
    def uses_targets(self) -> bool:
        return True

    def transform(
        self, rows: CodedTable, folds: np.ndarray | None = None, by_fold: Any = None
    ) -> np.ndarray:
        """Training rows pass their folds, and the weights that were fitted without each."""
        texts = self.texts(rows)
        features = np.empty((len(texts), self.width), np.float32)
        for run, counts, tokens in count_in_runs(
            texts, self.tokens, are_tags=self.are_tags
        ):
            scores = counts @ self.weights
            if folds is not None:
                for fold, weights in enumerate(by_fold):
                    is_in_fold = folds[run] == fold
                    scores[is_in_fold] = counts[is_in_fold] @ weights
            listed = counts[:, list(self.listed)].toarray()
            features[run] = np.hstack([scores / tokens.norms, tokens.lengths, listed])
        return features

    def emptied(self) -> "TextScores":
        listed = sorted(self.listed)
        places = tuple(map(listed.index, self.listed))
        tokens, weights = self.tokens[listed], 0 * self.weights[listed]
        return replace(self, tokens=tokens, weights=weights, listed=places, exponents=())

    def feature_name(self, index: int, names: ColumnNames) -> str:
        name, n_scores = names.column(self.columns[0]), self.weights.shape[1]
        if index < n_scores:
            return f"score({name})" if n_scores == 1 else f"score_{index}({name})"
        if index == n_scores:
            return f"length({name})"
        return f"count({self.spellings[index - n_scores - 1]!r} in {name})"

    def to_graph(self, inputs: GraphColumns) -> str:
        texts = inputs.texts(self.columns[0])
        return str(inputs.graph.map_texts(self._one_text_to_onnx, texts, self.width))

    def _one_text_to_onnx(self, graph: Any, text: str) -> str:
        places, norm = tokens_in_onnx(graph, text, self.tokens)
        parts = [graph.add("Div", _sum_weights(graph, places, self.weights), norm), norm]
        if self.listed:
            is_listed = graph.add("Equal", graph.add("Unsqueeze", places, [2]), self.listed)
            parts.append(
                graph.add("ReduceSum", graph.cast(is_listed, np.float64), [1], keepdims=0)
            )
        return str(graph.cast(graph.cast(graph.join(parts), np.float32), np.float64))
