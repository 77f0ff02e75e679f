"""Which features each column gets, chosen from a summary and a sample of the rows."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._tables.blocks import Block
from sklearn_ftrl._tables.calendar import Calendar
from sklearn_ftrl._tables.categories import Lookup, one_hot, rank_lookup
from sklearn_ftrl._tables.columns import Kind, sort_levels
from sklearn_ftrl._tables.cycles import shown_parts, supported_parts
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.frames import name_column
from sklearn_ftrl._tables.indicators import Indicators
from sklearn_ftrl._tables.numbers import ScaledNumbers
from sklearn_ftrl._tables.schema import Role, Schema
from sklearn_ftrl._tables.summary import MAX_STATISTICS, LevelSummary, Sample, pool_targets
from sklearn_ftrl._tables.text import MIN_TOKEN_ROWS, Words, fit_text_scores
from sklearn_ftrl._tables.vocabulary import Vocabulary

# The rules by which new encoders are planned. A warm start keeps those of its model.
LATEST_RULES = 2
# Up to this many levels get indicators, which need neither labels nor folds: in trees, and in
# a network.
MAX_ONE_HOT_LEVELS, MAX_NETWORK_ONE_HOT_LEVELS = 8, 16
# From this many levels on, a column that looks random is left out.
MIN_SCREENED_LEVELS = 200
# With fewer rows for each, levels that spell numbers cannot stand in for those numbers.
MIN_ROWS_PER_NUMERIC_LEVEL = 10
# A column is paired if it has this many levels, and this many rows for each on average.
MIN_PAIR_LEVELS = 10
MIN_PAIR_ROWS_PER_LEVEL = 2
# With more such columns than this, none is paired.
MAX_PAIRED_COLUMNS = 10
# Pairs × rows × features per pair: bounds the memory that pairs take.
MAX_PAIR_CELLS = 100_000_000
# With more targets than this, features are dear: each bin of a histogram holds every target.
MAX_FEW_TARGETS = 8
# Target statistics in all, though each column or pair gets at least one.
MAX_TOTAL_STATISTICS = 256
# Dates and text are judged on about this many rows at most.
MAX_SAMPLE_ROWS = 200_000

MayPair = Callable[[int, int], bool]


class Style(NamedTuple):
    """How a family wants its features.

    Attributes
    ----------
    fills_gaps
        Whether they must be scaled and free of NaN.
    is_sparse
        Whether every level and word gets a feature of its own, in a sparse matrix.
    is_stream
        Whether the rows are only the first of more, which may bring other levels and dates.
    may_pair, monotonic
        Which columns may meet in one feature, and those that have a monotonic constraint.
    parts
        The calendar parts of each date column, if the user has listed them.
    """

    fills_gaps: bool = False
    is_sparse: bool = False
    is_stream: bool = False
    may_pair: MayPair | None = None
    monotonic: tuple[int, ...] = ()
    rules: int = LATEST_RULES
    parts: dict[int, list[str]] | None = None


TREE_STYLE = Style()


@dataclass(frozen=True, eq=False)
class EncodingPlan:
    """The features to derive.

    Attributes
    ----------
    encoder
        It has all the blocks but the statistics, which are still to be added up.
    averaged
        The columns and pairs that get a count and target statistics.
    doubtful
        The pairs of columns that look random, which are dropped unless the folds agree.
    projection : (n_targets, n_statistics)
        Turns a row's targets into the values that are averaged.
    text_folds
        For each text column that has scores, their weights without each fold.
    is_coarse
        Whether the training rows' statistics are rounded, so that they fill few bins.
    """

    encoder: TableEncoder
    averaged: tuple[tuple[int, ...], ...]
    doubtful: frozenset[tuple[int, ...]]
    projection: np.ndarray
    text_folds: dict[int, np.ndarray]
    seed: int
    is_coarse: bool

    def terms(self, targets: Any, weights: np.ndarray | None) -> np.ndarray:
        """Return what each row adds to `Sums`, (1 + n_statistics, n_rows)."""
        terms = np.ones((1 + self.projection.shape[1], targets.shape[0]))
        # A sparse product, since BLAS rounds differently on each processor.
        terms[1:] = (sp.csr_matrix(targets) @ self.projection).T
        if weights is not None:
            terms[:, weights == 0] = 0
            terms *= weights
        return terms


def plan_encoding(
    summary: LevelSummary,
    *,
    seed: int,
    style: Style = TREE_STYLE,
    sample: Sample | None = None,
) -> EncodingPlan:
    """Decide how to encode each column."""
    schema, counts = summary.schema, summary.level_counts
    _warn_of_numeric_levels(summary)
    ordered = [] if style.is_stream else schema.columns_with(Role.ORDERED)
    limit = MAX_NETWORK_ONE_HOT_LEVELS if style.fills_gaps else MAX_ONE_HOT_LEVELS
    # A rank is all that an ordered column gets, except in a linear model.
    unordered = [p for p in counts if p not in ordered or style.is_sparse]
    few = [p for p in unordered if len(counts[p]) <= limit or style.is_stream]
    many = [p for p in unordered if p not in few and _may_tell_something(summary, p)]
    if style.is_sparse:
        few, many = sorted(few + many), []
    vocabularies = {
        p: _make_vocabulary(summary, p, style) for p in sorted({*few, *many, *ordered})
    }
    lookups = [_rank(summary, vocabularies[p], style) for p in ordered]
    extras: list[Block] = []
    for position in few:
        sizes = [counts[position][level] for level in vocabularies[position].levels]
        if style.is_stream:
            extras.append(Indicators((position,), len(sizes) + 1, np.empty(0)))
        elif style.fills_gaps:
            extras.append(Indicators.fit(position, sizes, summary.n_rows - sum(sizes)))
        else:
            # Where a node has no gaps, NaN goes left: to the commoner of two levels.
            is_flipped = (
                len(sizes) == 2 and sizes[0] < sizes[1] and summary.has_gaps(position)
            )
            lookups.append(
                one_hot(position, len(sizes), marks_first=is_flipped and style.rules > 1)
            )
    text_folds: dict[int, np.ndarray] = {}
    if sample is not None:
        extras += _plan_calendars(schema, sample, style) + _plan_texts(
            summary, sample, style, seed, text_folds
        )
    if schema.is_categorical.all() and not (lookups or extras or many):
        # A model needs one feature, even if it is constant.
        vocabularies[0] = (
            _make_vocabulary(summary, 0, style) if 0 in counts else Vocabulary(0, ())
        )
        many = [0]
    numbers = None
    if summary.ranges:
        is_date = schema.kinds == Kind.DATETIMES
        numbers = ScaledNumbers.fit(
            summary.ranges,
            is_date,
            is_stream=style.is_stream,
            holds_dates=not style.is_sparse,
        )
    pairs = [] if style.fills_gaps or not counts else _choose_pairs(summary, many, style)
    is_noise = cache(summary.is_noise)
    encoder = TableEncoder(
        schema,
        tuple(vocabularies.values()),
        tuple(lookups),
        tuple(extras),
        numbers,
        style.is_sparse,
        style.rules,
    )
    groups = [(p,) for p in many] + pairs
    return EncodingPlan(
        encoder,
        tuple(groups),
        frozenset(pair for pair in pairs if style.rules > 1 and all(map(is_noise, pair))),
        _choose_projection(summary, len(groups), seed),
        text_folds,
        seed,
        _is_thrifty(summary, style),
    )


def _is_thrifty(summary: LevelSummary, style: Style) -> bool:
    return style.rules > 1 and summary.n_targets > MAX_FEW_TARGETS and not style.fills_gaps


def _may_tell_something(summary: LevelSummary, position: int) -> bool:
    n_levels = len(summary.level_counts[position])
    # A column in which nothing repeats, such as a row id, would give only constants.
    return n_levels < summary.n_rows and not (
        n_levels >= MIN_SCREENED_LEVELS and summary.is_noise(position)
    )


def _warn_of_numeric_levels(summary: LevelSummary) -> None:
    for position in summary.schema.columns_with(Role.UNDECLARED):
        n_levels = len(summary.level_counts[position])
        is_thin = n_levels > max(
            MAX_ONE_HOT_LEVELS, summary.n_rows / MIN_ROWS_PER_NUMERIC_LEVEL
        )
        if is_thin and summary.follows_numbers(position):
            warnings.warn(
                f"{name_column(summary.schema.names, position)} holds whole numbers as text. "
                "They are taken for ids, yet the target rises or falls with them. Convert it to "
                "numbers, or give it a category dtype.",
                stacklevel=2,
            )


def _make_vocabulary(summary: LevelSummary, position: int, style: Style) -> Vocabulary:
    counts, schema = summary.level_counts[position], summary.schema
    # A grade that training never saw keeps its place.
    levels = sort_levels(
        {**counts, **dict.fromkeys(schema.orders[position] if schema.orders else ())}
    )
    n_singletons = list(counts.values()).count(1)
    is_unknown = style.is_stream or not counts
    return Vocabulary(
        position, levels, 1.0 if is_unknown else n_singletons / counts.total()
    )


def _rank(summary: LevelSummary, vocabulary: Vocabulary, style: Style) -> Lookup:
    position = vocabulary.column
    rank_of = {level: rank for rank, level in enumerate(summary.schema.orders[position])}
    if undeclared := [level for level in vocabulary.levels if level not in rank_of]:
        raise ValueError(
            f"{name_column(summary.schema.names, position)} has the level {undeclared[0]!r}, which "
            "the first batch's order lacks. Give every batch the same ordered dtype."
        )
    ranks = np.array([rank_of[level] for level in vocabulary.levels], np.float64)
    if not style.fills_gaps:
        return rank_lookup(position, ranks, np.nan)
    sizes = np.array([summary.level_counts[position][level] for level in vocabulary.levels])
    mean = (ranks * sizes).sum() / max(sizes.sum(), 1)
    return rank_lookup(position, (ranks - mean) / (ranks.std() or 1), 0.0)


def _plan_calendars(schema: Schema, sample: Sample, style: Style) -> list[Block]:
    blocks: list[Block] = []
    for position in schema.columns_with(Role.TESTED_CALENDAR, Role.FULL_CALENDAR):
        column, is_tested = (
            sample.columns[position],
            schema.role(position) == Role.TESTED_CALENDAR,
        )
        if position in style.monotonic and is_tested:
            continue
        calendar, is_dated = (
            Calendar.of_zone(position, column.zone),
            np.isfinite(column.values),
        )
        seconds = calendar.local_seconds(column.values[is_dated])
        if style.parts is not None:
            parts = style.parts[position]
        elif style.is_stream:  # Its first rows cannot show the cycles to come.
            parts = ["hour", "weekday"]
        elif is_tested and len(seconds):
            targets = pool_targets(sample.targets[is_dated])
            parts = shown_parts(seconds, targets, sample.weights[is_dated])
        else:
            parts = supported_parts(seconds)
        # Indicators of single days would only learn them by heart.
        if style.fills_gaps and style.parts is None:
            parts = [part for part in parts if part != "day_of_year"]
        if style.is_sparse and {"hour", "weekday"} <= set(parts):
            parts.append("hour_of_week")
        if parts:
            blocks.append(
                replace(calendar, parts=tuple(parts), is_one_hot=style.fills_gaps)
            )
    return blocks


def _plan_texts(
    summary: LevelSummary,
    sample: Sample,
    style: Style,
    seed: int,
    folds_out: dict[int, np.ndarray],
) -> list[Block]:
    blocks: list[Block] = []
    for position in summary.schema.columns_with(Role.WORDS):
        texts = sample.columns[position]
        if style.is_sparse:
            words = Words.fit(position, texts, 1 if style.is_stream else MIN_TOKEN_ROWS)
            blocks += [words] if words.width else []
            continue
        targets = sample.targets @ _choose_projection(summary, 1, seed)
        if fitted := fit_text_scores(
            position, texts, targets, sample.weights, sample.folds
        ):
            blocks.append(fitted[0])
            folds_out[position] = fitted[1]
    return blocks


def _choose_pairs(
    summary: LevelSummary, averaged: list[int], style: Style
) -> list[tuple[int, ...]]:
    n_levels = {p: len(summary.level_counts[p]) for p in averaged}
    most_levels = summary.n_rows / MIN_PAIR_ROWS_PER_LEVEL
    paired = [p for p in averaged if MIN_PAIR_LEVELS <= n_levels[p] <= most_levels]
    if len(paired) > MAX_PAIRED_COLUMNS:
        return []
    # A key with fewer rows than there are classes says next to nothing of each.
    most_keys = (
        summary.n_rows / summary.n_targets if _is_thrifty(summary, style) else np.inf
    )
    pairs = [
        (a, b)
        for a, b in combinations(paired, 2)
        if n_levels[a] * n_levels[b] <= most_keys
        and (style.may_pair is None or style.may_pair(a, b))
    ]
    # If not all fit, keep those whose keys are fewest and so best estimated.
    pairs.sort(key=lambda pair: n_levels[pair[0]] * n_levels[pair[1]])
    cells_per_pair = summary.n_rows * (1 + min(summary.n_targets, MAX_STATISTICS))
    return sorted(pairs[: MAX_PAIR_CELLS // max(cells_per_pair, 1)])


def _choose_projection(summary: LevelSummary, n_groups: int, seed: int) -> np.ndarray:
    """Keep the targets apart if there is room, or else take random mixtures of them."""
    room = max(1, min(MAX_STATISTICS, MAX_TOTAL_STATISTICS // max(n_groups, 1)))
    if summary.n_targets <= room:
        projection = np.eye(summary.n_targets)
    else:
        projection = np.random.RandomState(seed).uniform(-1, 1, (summary.n_targets, room))
    # A power of two brings targets of any size into float32's range and rounds nothing.
    return np.ldexp(projection, min(1 - math.frexp(summary.largest_target)[1], 1000))
