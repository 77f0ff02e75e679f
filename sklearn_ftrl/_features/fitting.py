"""Fitting an encoder, and encoding the training rows without their own targets.

One pass summarises the columns. Each kind then fits its blocks, and a last pass encodes the rows.
Rows in memory are one batch; any other batching gives the same result up to rounding.
"""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.kinds import CATEGORIES, KINDS_BY_PLACE
from sklearn_ftrl._features.kinds.kind import FittedBlock
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.frames import name_column
from sklearn_ftrl._features.summary import Batch, Summary, Training, assign_folds
from sklearn_ftrl._features.vocabulary import CodedTable
from sklearn_ftrl._targets.target import Residuals

# A warm start fits its statistics anew if it has this share of the rows behind the earlier ones.
MIN_REFITTED_SHARE = 0.5


def fit_encoder(
    data: Dataset,
    residuals: Residuals,
    *,
    seed: int,
    options: EncodingOptions,
    n_threads: int = 1,
    earlier: TableEncoder | None = None,
) -> tuple[TableEncoder, Any]:
    """Return an encoder for a `Dataset` of tables, and the rows encoded without their own targets.

    A warm start is tied to the ``earlier`` encoder. But the rows behind its statistics must not
    see their own targets in them, so those are cross-fitted again.
    """
    fitted: list[FittedBlock] = []
    if earlier is not None and earlier.is_sparse:
        encoder = earlier
    else:
        summarise = partial(_summarise, residuals, seed, data.n_rows, options)
        summary = reduce(Summary.merge, data.collect(summarise, data.first_rows))
        # Rows in memory gave their warnings when they were read.
        for message in () if isinstance(data, Rows) else summary.pending_warnings:
            warn(message)
        training = Training(data, residuals, summary, options, seed, n_threads)
        encoder, fitted = _refit(training, earlier) if earlier else _fit(training)
    by_block = {one.block: one.cross_fit for one in fitted}
    cross_fits = [by_block.get(block) for block in encoder.derived_blocks]
    return encoder, data.map(partial(_encode, encoder, cross_fits, seed), data.first_rows)


def _summarise(
    residuals: Residuals,
    seed: int,
    n_rows: int,
    options: EncodingOptions,
    rows: Rows,
    first_row: int,
) -> Summary:
    batch = Batch(residuals, seed, n_rows, rows, first_row)
    table = batch.table
    has_marks = not table.is_frame and bool(CATEGORIES.columns(table))
    return Summary(
        table.schema,
        has_marks or table.sparse is not None,
        table.n_rows,
        batch.targets.shape[1],
        float(abs(batch.targets).max()),
        {kind.name: kind.summarise(batch, options) for kind in KINDS_BY_PLACE},
        table.pending_warnings,
    )


def _fit(training: Training) -> tuple[TableEncoder, list[FittedBlock]]:
    summary, schema = training.summary, training.summary.schema
    fitted = [one for kind in KINDS_BY_PLACE for one in kind.fit(training)]
    if not fitted and schema.is_categorical.all():
        fitted = CATEGORIES.fit_placeholder(training)
    encoder = TableEncoder(schema, (), (), is_sparse=training.options.is_sparse)
    encoder = replace(encoder, n_rows=summary.n_rows, largest_target=summary.largest_target)
    vocabularies = [vocabulary for one in fitted for vocabulary in one.vocabularies]
    return encoder.with_blocks([one.block for one in fitted], vocabularies), fitted


def _refit(
    training: Training, earlier: TableEncoder
) -> tuple[TableEncoder, list[FittedBlock]]:
    """Fit the blocks that use targets again, on the earlier scale.

    The rows may include earlier ones, whose own targets are in the earlier blocks. Those are kept
    only for far fewer rows, which would lose most of what the blocks know.
    """
    largest = earlier.largest_target or training.summary.largest_target
    summary = training.summary._replace(largest_target=largest)
    training = replace(training, summary=summary)
    old = [block for block in earlier.blocks if block.uses_targets]
    fitted = [one for kind in KINDS_BY_PLACE for one in kind.refit(training, old)]
    new = [one.block for one in fitted]
    vocabularies = [vocabulary for one in fitted for vocabulary in one.vocabularies]
    levels = {vocabulary.column: vocabulary.levels for vocabulary in earlier.vocabularies}
    # The first fit may have emptied blocks and vocabularies, which now get their contents back.
    is_unchanged = all(levels[v.column] in ((), v.levels) for v in vocabularies) and all(
        ours.equals(theirs) or ours.emptied().equals(theirs)
        for ours, theirs in zip(new, old, strict=False)
    )
    has_enough = 0 < MIN_REFITTED_SHARE * earlier.n_rows <= summary.n_rows
    if (is_unchanged or has_enough) and [b.width for b in new] == [b.width for b in old]:
        refitted = iter(new)
        blocks = [next(refitted) if b.uses_targets else b for b in earlier.derived_blocks]
        encoder = earlier.with_blocks(blocks, vocabularies)
        return replace(encoder, n_rows=summary.n_rows, largest_target=largest), fitted
    for lookup in earlier.lookups:
        if len(lookup.columns) == 1 and not len(lookup.keys):
            warn(
                f"{name_column(earlier.schema.names, lookup.columns[0])} was of no use to the "
                "first fit, and stays ignored. To keep it, set warm_start=True from the start."
            )
    return earlier, []


def _encode(
    encoder: TableEncoder, cross_fits: list[Any], seed: int, rows: Rows, first_row: int
) -> Rows:
    coded = CodedTable(rows.X, encoder.vocabularies)
    folds = assign_folds(seed, rows, first_row) if any(cross_fits) else None
    parts = (
        cross_fit(coded, folds) if cross_fit else block.transform(coded)
        for block, cross_fit in zip(encoder.derived_blocks, cross_fits, strict=True)
    )
    return replace(rows, X=encoder.assemble(rows.X, parts))
