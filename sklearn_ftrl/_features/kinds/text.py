"""Columns of free text, which are read by their words."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.kinds.kind import ColumnKind, FittedBlock, Hints
from sklearn_ftrl._features.kinds.tokens import (
    PLAIN_WORD,
    Tokens,
    has_several_words,
    texts_by_row,
)
from sklearn_ftrl._features.kinds.words import MAX_TOKENS, TextScores, Words
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.casts import (
    MAX_FEW_LEVELS,
    conform_levels,
    probe_levels,
)
from sklearn_ftrl._features.read.columns import Categories, Column, Kind
from sklearn_ftrl._features.read.schema import Detected, Role, Schema
from sklearn_ftrl._features.summary import N_FOLDS, Batch, DrawnRows, Training

# Free text is distinct in over this share of the rows.
MIN_DISTINCT_SHARE = 0.5
# Strings with up to this many rows each are levels, whose words are tried too.
MAX_ROWS_PER_TEXT = 20
# A stream cannot try them. It reads more such strings than this by their words alone.
MAX_STREAM_LEVELS = 100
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
    """Takes strings of several words, unless each comes often."""

    name, parameter = "text", "text_features"
    why_ignored = "text whose words say nothing of the target"

    def detect(self, column: Categories, hints: Hints) -> Detected | None:
        if hints.is_listed:
            return Detected(Kind.TEXT, True, Role.WORDS)
        role = _find_role(column) if hints.is_auto and not column.declared else None
        if hints.is_stream and role == Role.LEVELS_AND_WORDS:
            role = Role.WORDS if len(column.levels) > MAX_STREAM_LEVELS else None
        return None if role is None else Detected(Kind.TEXT, True, role)

    def accepts(self, schema: Schema, position: int) -> bool:
        return schema.role(position) in (Role.WORDS, Role.LEVELS_AND_WORDS)

    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        return conform_levels(column, Kind.TEXT), ""

    def summarise(self, batch: Batch, options: EncodingOptions) -> dict[int, DrawnRows]:
        return {p: batch.draw(p, texts_by_row) for p in self.columns(batch.table)}

    def fit(self, training: Training) -> list[FittedBlock]:
        fit = _fit_words if training.options.is_sparse else _fit_scores
        fitted = (
            fit(training, position, drawn)
            for position, drawn in self.summaries(training).items()
            if training.summary.schema.role(position) != Role.LEVELS_AND_WORDS
            or _fit_scores(training, position, _one_row_per_text(drawn))
        )
        return list(filter(None, fitted))

    def refit(self, training: Training, blocks: Sequence[Block]) -> list[FittedBlock]:
        fitted = []
        schema = training.summary.schema
        for block in blocks:
            if not (
                isinstance(block, TextScores) and self.accepts(schema, block.columns[0])
            ):
                continue
            drawn = self.summaries(training).get(position := block.columns[0])
            new = _fit_scores(training, position, drawn, block) if drawn else None
            # Only an emptied block can come out in another shape, and it holds no targets.
            if new is None or new.block.width != block.width:
                new = FittedBlock(block)
            fitted.append(new)
        return fitted

    def choices(self, schema: Schema, blocks: Sequence[Block]) -> dict[str, Any]:
        positions = schema.columns_with(Role.WORDS)
        # A list can ask neither for levels beside words, nor for a struct's field.
        if (
            schema.columns_with(Role.LEVELS_AND_WORDS)
            or max(positions, default=0) >= schema.width
        ):
            return {}
        return {self.parameter: list(map(schema.mark, positions)) or None}


def _find_role(column: Categories) -> Role | None:
    if len(column.levels) <= MAX_FEW_LEVELS:
        return None
    counts, probed = column.count_rows(), probe_levels(column)
    # A gap written as "" or "none" should not hide the text around it.
    n_rows, n_levels = counts.sum() - counts.max(initial=1) + 1, np.count_nonzero(counts)
    if n_levels <= max(MAX_FEW_LEVELS, n_rows / MAX_ROWS_PER_TEXT):
        return None
    is_spaced = 2 * sum(map(has_several_words, probed)) > len(probed)
    if is_spaced and n_levels > MIN_DISTINCT_SHARE * n_rows:
        return Role.WORDS
    n_joined = sum(len(PLAIN_WORD.findall(text[:200])) > 1 for text in probed)
    has_words = is_spaced or 2 * n_joined > len(probed)
    return Role.LEVELS_AND_WORDS if has_words and column.declared is None else None


def _one_row_per_text(drawn: DrawnRows) -> DrawnRows:
    """Average the rows of each text, so that words must predict texts that they have not seen."""
    pieces, targets, weights, folds = drawn.join()
    texts, firsts, places = np.unique(
        np.array(list(chain(*pieces)), object), return_index=True, return_inverse=True
    )
    shares = weights / np.bincount(places, weights)[places]
    means = sp.csr_matrix((shares, (places, np.arange(len(places))))) @ targets
    return DrawnRows(((texts.tolist(), means, np.ones(len(texts)), folds[firsts]),))


def _frequent_tokens(tokens: Tokens, min_rows: int) -> np.ndarray:
    """Return the tokens that are worth a weight, rising."""
    distinct = np.unique(tokens.tokens).astype(np.int64)
    n_rows = np.bincount(tokens.count(distinct).indices, minlength=len(distinct))
    n_kept = min(MAX_TOKENS, np.sum(n_rows >= min_rows))
    most_frequent = np.argsort(-n_rows, kind="stable")[:n_kept]
    return distinct[np.sort(most_frequent)]


def _fit_words(training: Training, position: int, drawn: DrawnRows) -> FittedBlock | None:
    are_tags = training.summary.schema.role(position) == Role.TAGS
    tokens = Tokens.of(list(chain(*drawn.join()[0])), are_tags=are_tags)
    known = _frequent_tokens(tokens, 1 if training.options.is_stream else MIN_TOKEN_ROWS)
    if not len(known):
        return None
    return FittedBlock(
        Words((position,), known, tokens.spell(known), are_tags=tokens.are_tags)
    )


def _fit_scores(
    training: Training, position: int, drawn: DrawnRows, earlier: TextScores | None = None
) -> FittedBlock | None:
    """Return None if text does not predict held-out targets. Tags may matter only in pairs.

    A warm start keeps the ``earlier`` block's words and scale, unless it has been emptied.
    """
    pieces, targets, weights, folds = drawn.join()
    texts, targets = list(chain(*pieces)), targets @ training.projection(1)
    tokens = Tokens.of(texts, are_tags=training.summary.schema.role(position) == Role.TAGS)
    kept = earlier if earlier and earlier.weights.any() else None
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
    elif len(known) and (tokens.are_tags or _predicts(X, by_fold, targets, folds)):
        uses = abs(whole).max(axis=1) * np.sqrt(n_rows) * (n_rows >= MIN_LISTED_ROWS)
        n_listed = min(N_LISTED_WORDS, np.count_nonzero(uses))
        listed = np.argsort(-uses, kind="stable")[:n_listed]
        words = tuple(listed.tolist()), tokens.spell(known[listed])
        block = TextScores(
            (position,),
            known,
            whole.copy(),
            *words,
            tuple(exponents),
            are_tags=tokens.are_tags,
        )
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
