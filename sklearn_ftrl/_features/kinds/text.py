"""Columns of free text, which are read by their words."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.kinds.kind import ColumnKind, Detected, FittedBlock, Hints
from sklearn_ftrl._features.kinds.tokens import Tokens, has_several_words, texts_by_row
from sklearn_ftrl._features.kinds.words import MAX_TOKENS, TextScores, Words
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.casts import (
    MAX_FEW_LEVELS,
    conform_levels,
    find_ambiguous_format,
    probe_levels,
)
from sklearn_ftrl._features.read.columns import Categories, Column, Kind
from sklearn_ftrl._features.read.schema import Role, Schema
from sklearn_ftrl._features.summary import N_FOLDS, Batch, DrawnRows, Training

# Free text is distinct in over this share of the rows.
MIN_DISTINCT_SHARE = 0.5
# A token counts if it is in this many rows.
MIN_TOKEN_ROWS = 2
# Scores are ridge regressions on the tokens, solved by conjugate gradients.
RIDGE_PENALTY, N_RIDGE_STEPS = 1.0, 20
# Weights are multiples of this, so that their sums are exact in any order.
WEIGHT_UNIT = 2.0**-16
# Scores are kept if their correlation with held-out targets is this many standard errors.
MIN_SCORE_DEVIATIONS = 3
# Single words get features too: so many, of those in at least so many rows.
N_LISTED_WORDS, MIN_LISTED_ROWS = 32, 10


class TextKind(ColumnKind):
    """Takes strings that are mostly distinct and of several words."""

    name, parameter = "text", "text_features"
    why_ignored = "text whose words say nothing of the target"

    def detect(self, column: Categories, hints: Hints) -> Detected | None:
        may_be_text = hints.is_auto and not column.declared
        if not (hints.is_listed or (may_be_text and _is_free_text(column))):
            return None
        warning = find_ambiguous_format(column) if column.declared is None else ""
        return Detected(Kind.TEXT, True, Role.WORDS, warning=warning)

    def accepts(self, schema: Schema, position: int) -> bool:
        return schema.role(position) == Role.WORDS

    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        return conform_levels(column, Kind.TEXT), ""

    def summarise(self, batch: Batch, options: EncodingOptions) -> dict[int, DrawnRows]:
        return {p: batch.draw(p, texts_by_row) for p in self.columns(batch.table)}

    def fit(self, training: Training) -> list[FittedBlock]:
        fit = _fit_words if training.options.is_sparse else _fit_scores
        fitted = (fit(training, *column) for column in self.summaries(training).items())
        return list(filter(None, fitted))

    def refit(self, training: Training, blocks: Sequence[Block]) -> list[FittedBlock]:
        fitted = []
        for block in (block for block in blocks if isinstance(block, TextScores)):
            drawn = self.summaries(training).get(position := block.columns[0])
            new = _fit_scores(training, position, drawn, block) if drawn else None
            # Only an emptied block can come out in another shape, and it holds no targets.
            if new is None or new.block.width != block.width:
                new = FittedBlock(block)
            fitted.append(new)
        return fitted

    def choices(self, schema: Schema, blocks: Sequence[Block]) -> dict[str, Any]:
        return {
            self.parameter: list(map(schema.mark, schema.columns_with(Role.WORDS))) or None
        }


def _is_free_text(column: Categories) -> bool:
    counts, probed = column.count_rows(), probe_levels(column)
    # A gap written as "" or "none" should not hide the text around it.
    n_rows = counts.sum() - counts.max(initial=1) + 1
    return bool(
        np.count_nonzero(counts) > max(MAX_FEW_LEVELS, MIN_DISTINCT_SHARE * n_rows)
        and 2 * sum(map(has_several_words, probed)) > len(probed)
    )


def _frequent_tokens(tokens: Tokens, min_rows: int) -> np.ndarray:
    """Return the tokens that are worth a weight, rising."""
    distinct = np.unique(tokens.tokens).astype(np.int64)
    n_rows = np.bincount(tokens.count(distinct).indices, minlength=len(distinct))
    n_kept = min(MAX_TOKENS, np.sum(n_rows >= min_rows))
    most_frequent = np.argsort(-n_rows, kind="stable")[:n_kept]
    return distinct[np.sort(most_frequent)]


def _fit_words(training: Training, position: int, drawn: DrawnRows) -> FittedBlock | None:
    tokens = Tokens.of(list(chain(*drawn.join()[0])))
    known = _frequent_tokens(tokens, 1 if training.options.is_stream else MIN_TOKEN_ROWS)
    if not len(known):
        return None
    return FittedBlock(Words((position,), known, tokens.spell(known)))


def _fit_scores(
    training: Training, position: int, drawn: DrawnRows, earlier: TextScores | None = None
) -> FittedBlock | None:
    """Return None if the text does not predict the targets of held-out rows.

    A warm start keeps the ``earlier`` block's words and scale, unless it has been emptied.
    """
    pieces, targets, weights, folds = drawn.join()
    texts, targets = list(chain(*pieces)), targets @ training.projection(1)
    tokens, kept = Tokens.of(texts), earlier if earlier and earlier.weights.any() else None
    known = kept.tokens if kept else _frequent_tokens(tokens, MIN_TOKEN_ROWS)
    counts, weights = tokens.count(known), weights / weights.mean()
    X = counts.multiply(1 / tokens.norms).tocsr()
    # Rare tokens get larger inputs, and so less shrinkage for their few rows.
    n_rows = np.bincount(counts.indices, minlength=len(known))
    rarity = np.sqrt(np.sqrt(np.sqrt(len(texts) / np.maximum(n_rows, 1))))
    scaled = X.multiply(rarity).tocsr()
    exponents = (kept and kept.exponents) or np.frexp(np.ptp(targets, axis=0))[1].tolist()
    targets = targets / np.ldexp(1.0, exponents)
    fits = [_fit_ridge(scaled, targets, weights * (folds != k)) for k in range(N_FOLDS + 1)]
    units = np.rint(np.array(fits) * rarity[:, None] / WEIGHT_UNIT)
    *by_fold, whole = (units * WEIGHT_UNIT).astype(np.float32)
    if kept:
        block = replace(kept, weights=whole.copy())
    elif _predicts(X, by_fold, targets, folds):
        uses = abs(whole).max(axis=1) * np.sqrt(n_rows) * (n_rows >= MIN_LISTED_ROWS)
        n_listed = min(N_LISTED_WORDS, np.count_nonzero(uses))
        listed = np.argsort(-uses, kind="stable")[:n_listed]
        words = tuple(listed.tolist()), tokens.spell(known[listed])
        block = TextScores((position,), known, whole.copy(), *words, tuple(exponents))
    else:
        return None
    return FittedBlock(block, cross_fit=partial(block.transform, by_fold=by_fold))


def _predicts(
    X: sp.csr_matrix, by_fold: list[np.ndarray], targets: np.ndarray, folds: np.ndarray
) -> bool:
    """Return whether each fold's targets follow the scores that the other folds have fitted."""
    agreement = np.zeros(targets.shape)
    for fold in np.unique(folds):
        scores, y = X[folds == fold] @ by_fold[fold], targets[folds == fold]
        agreement[folds == fold] = (scores - scores.mean(axis=0)) * (y - y.mean(axis=0))
    errors = np.sqrt(np.square(agreement).sum(axis=0))
    return bool((agreement.sum(axis=0) > MIN_SCORE_DEVIATIONS * errors).any())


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
