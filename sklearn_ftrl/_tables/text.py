"""The features of a text column: its words for a linear model, or a few scores for the others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._tables.blocks import Block, ColumnNames, OnnxColumns
from sklearn_ftrl._tables.categories import N_FOLDS
from sklearn_ftrl._tables.onnx_tokens import tokens_in_onnx
from sklearn_ftrl._tables.tokens import Tokens, texts_by_row
from sklearn_ftrl._tables.vocabulary import CodedTable

# A token counts if it is in this many rows; of those, the most frequent so many.
MIN_TOKEN_ROWS, MAX_TOKENS = 2, 1 << 18
# Scores are ridge regressions on the tokens, solved by conjugate gradients.
RIDGE_PENALTY, N_RIDGE_STEPS = 1.0, 20
# Weights are multiples of this, so that their sums are exact in any order.
WEIGHT_UNIT = 2.0**-16
# Scores are kept if their correlation with held-out targets is this many standard errors.
MIN_SCORE_DEVIATIONS = 3
# Single words get features too: so many, of those in at least so many rows.
N_LISTED_WORDS, MIN_LISTED_ROWS = 32, 10


def frequent_tokens(tokens: Tokens, min_rows: int = MIN_TOKEN_ROWS) -> np.ndarray:
    """Return the tokens that are worth a weight, rising."""
    distinct = np.unique(tokens.tokens).astype(np.int64)
    n_rows = np.bincount(tokens.count(distinct).indices, minlength=len(distinct))
    most_frequent = np.argsort(-n_rows, kind="stable")[
        : min(MAX_TOKENS, np.sum(n_rows >= min_rows))
    ]
    return distinct[np.sort(most_frequent)]


def _tokenise(rows: CodedTable, position: int) -> Tokens:
    return Tokens.of(texts_by_row(rows.table.categories(position)))


def _check_tokens(columns: tuple[int, ...], tokens: np.ndarray) -> None:
    is_rising = (
        tokens.ndim == 1 and tokens.dtype == np.int64 and (np.diff(tokens) > 0).all()
    )
    if not (is_rising and len(columns) == 1):
        raise ValueError("A block of text needs one column and rising tokens.")


def _sum_weights(inputs: OnnxColumns, places: str, weights: np.ndarray) -> str:
    graph = inputs.graph
    by_token = graph.add(
        "Gather", np.vstack([weights, np.zeros(weights.shape[1], weights.dtype)]), places
    )
    return str(graph.add("ReduceSum", graph.cast(by_token, np.float64), [1], keepdims=0))


@dataclass(frozen=True, eq=False)
class Words(Block):
    """A feature for each token: its count, over the root of the text's number of tokens."""

    columns: tuple[int, ...]
    tokens: np.ndarray
    spellings: tuple[str, ...]

    def __post_init__(self) -> None:
        _check_tokens(self.columns, self.tokens)
        if len(self.spellings) != len(self.tokens):
            raise ValueError("Each token needs a spelling.")

    @classmethod
    def fit(cls, column: int, texts: list[str], min_rows: int) -> "Words":
        tokens = Tokens.of(texts)
        known = frequent_tokens(tokens, min_rows)
        return cls((column,), known, tokens.spell(known))

    @property
    def width(self) -> int:
        return len(self.tokens)

    def transform(self, rows: CodedTable) -> sp.csr_matrix:
        tokens = _tokenise(rows, self.columns[0])
        return tokens.count(self.tokens).multiply(1 / tokens.norms).tocsr()

    def feature_name(self, index: int, names: ColumnNames) -> str:
        return f"count({self.spellings[index]!r} in {names.column(self.columns[0])})"

    def to_onnx(self, inputs: OnnxColumns) -> str:
        return self.onnx_product(inputs, np.eye(self.width))

    def onnx_product(self, inputs: OnnxColumns, weights: np.ndarray) -> str:
        places, norms = tokens_in_onnx(inputs, self.columns[0], self.tokens)
        return str(inputs.graph.add("Div", _sum_weights(inputs, places, weights), norms))


@dataclass(frozen=True, eq=False)
class TextScores(Block):
    """A linear score of the tokens for each statistic, the text's length, and counts of words.

    Attributes
    ----------
    weights : float32 (n_tokens, n_scores)
    listed, spellings
        The words that are counted, as places in ``tokens`` and as text.
    """

    columns: tuple[int, ...]
    tokens: np.ndarray
    weights: np.ndarray
    listed: tuple[int, ...]
    spellings: tuple[str, ...]

    def __post_init__(self) -> None:
        _check_tokens(self.columns, self.tokens)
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

    def transform(
        self, rows: CodedTable, folds: np.ndarray | None = None, by_fold: Any = None
    ) -> np.ndarray:
        """Training rows pass their folds, and the weights that were fitted without each."""
        tokens = _tokenise(rows, self.columns[0])
        counts = tokens.count(self.tokens)
        scores = counts @ self.weights
        for fold in range(N_FOLDS) if folds is not None else ():
            scores[folds == fold] = counts[folds == fold] @ by_fold[fold]
        parts = [
            scores / tokens.norms,
            tokens.norms,
            counts[:, list(self.listed)].toarray(),
        ]
        return np.hstack(parts).astype(np.float32)

    def emptied(self) -> "TextScores":
        listed = sorted(self.listed)
        places = tuple(map(listed.index, self.listed))
        return replace(
            self,
            tokens=self.tokens[listed],
            weights=0 * self.weights[listed],
            listed=places,
        )

    def feature_name(self, index: int, names: ColumnNames) -> str:
        name, n_scores = names.column(self.columns[0]), self.weights.shape[1]
        if index < n_scores:
            return f"score({name})" if n_scores == 1 else f"score_{index}({name})"
        if index == n_scores:
            return f"length({name})"
        return f"count({self.spellings[index - n_scores - 1]!r} in {name})"

    def to_onnx(self, inputs: OnnxColumns) -> str:
        graph = inputs.graph
        places, norms = tokens_in_onnx(inputs, self.columns[0], self.tokens)
        parts = [graph.add("Div", _sum_weights(inputs, places, self.weights), norms), norms]
        if self.listed:
            is_listed = graph.add("Equal", graph.add("Unsqueeze", places, [2]), self.listed)
            parts.append(
                graph.add("ReduceSum", graph.cast(is_listed, np.float64), [1], keepdims=0)
            )
        return str(graph.cast(graph.cast(graph.join(parts), np.float32), np.float64))


def fit_text_scores(
    column: int,
    texts: list[str],
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
) -> tuple[TextScores, np.ndarray] | None:
    """Return the block and its weights without each fold, unless the text foretells nothing."""
    tokens = Tokens.of(texts)
    known = frequent_tokens(tokens)
    counts, weights = tokens.count(known), weights / weights.mean()
    X = counts.multiply(1 / tokens.norms).tocsr()
    # Rare tokens get larger inputs, and so less shrinkage for their few rows.
    n_rows = np.bincount(counts.indices, minlength=len(known))
    rarity = np.sqrt(np.sqrt(np.sqrt(len(texts) / n_rows)))
    scaled = X.multiply(rarity).tocsr()
    targets = targets / np.ldexp(1.0, np.frexp(np.ptp(targets, axis=0))[1])
    fits = [
        _fit_ridge(scaled, targets, weights * (folds != fold))
        for fold in range(N_FOLDS + 1)
    ]
    fitted = (np.rint(np.array(fits) * rarity[:, None] / WEIGHT_UNIT) * WEIGHT_UNIT).astype(
        np.float32
    )
    agreement = np.zeros(targets.shape)
    for fold in np.unique(folds):
        scores, y = X[folds == fold] @ fitted[fold], targets[folds == fold]
        agreement[folds == fold] = (scores - scores.mean(axis=0)) * (y - y.mean(axis=0))
    errors = np.sqrt(np.square(agreement).sum(axis=0))
    if not (agreement.sum(axis=0) > MIN_SCORE_DEVIATIONS * errors).any():
        return None
    usefulness = abs(fitted[-1]).max(axis=1) * np.sqrt(n_rows) * (n_rows >= MIN_LISTED_ROWS)
    listed = np.argsort(-usefulness, kind="stable")[
        : min(N_LISTED_WORDS, np.count_nonzero(usefulness))
    ]
    block = TextScores(
        (column,),
        known,
        fitted[-1].copy(),
        tuple(listed.tolist()),
        tokens.spell(known[listed]),
    )
    return block, fitted[:-1]


def _fit_ridge(X: sp.csr_matrix, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (n_tokens, n_targets) weights. No BLAS is used, which rounds by processor."""
    shares = weights[:, None] / (weights.sum() or 1)

    def back(scores: np.ndarray) -> np.ndarray:
        # Centring stands in for an intercept.
        return X.T @ (weights[:, None] * (scores - (shares * scores).sum(axis=0)))

    solution = np.zeros((X.shape[1], targets.shape[1]))
    residual = direction = back(targets)
    size = np.square(residual).sum(axis=0)
    for _ in range(N_RIDGE_STEPS):
        image = back(X @ direction) + RIDGE_PENALTY * direction
        step = size / np.maximum((direction * image).sum(axis=0), 1e-300)
        solution, residual = solution + step * direction, residual - step * image
        size, earlier = np.square(residual).sum(axis=0), size
        direction = residual + size / np.maximum(earlier, 1e-300) * direction
    return solution
