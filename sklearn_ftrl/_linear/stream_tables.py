"""A table in a stream, whose encoder follows the batches: nothing is fixed by the first one."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import to_canonical_csr
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.fitting import fit_encoder
from sklearn_ftrl._features.growth import GrowingEncoder
from sklearn_ftrl._features.kinds.numbers import NumberRange, fit_scaling
from sklearn_ftrl._features.kinds.words import MAX_TOKENS
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._features.read.schema import Table
from sklearn_ftrl._features.reader import Given, Reader, get_outcomes, read_uncast
from sklearn_ftrl._features.splicing import splice
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._linear.first_rows import N_FIRST_ROWS, FirstRows, count_deciding
from sklearn_ftrl._linear.model import LinearModel
from sklearn_ftrl._linear.settings import LinearSettings

# When a table needs more features, it gets this share more than it needs, and this number.
SPARE_SHARE, N_SPARE_FEATURES = 0.25, 1024

Numbers = dict[int, np.ndarray]


def decide_again(
    settings: LinearSettings, reader: Reader, model: Any, given: Given
) -> tuple[Reader, LinearModel]:
    """Weigh a batch's unsettled columns. One whose kind changes is learned anew."""
    features, target = reader
    if not isinstance(features, TableFeatures) or features.evidence is None:
        return reader, model
    model.require_training_state("more training")
    table, marks = read_uncast(settings.columns, features.columns, given.X)
    old, marks = features.encoder.schema, marks._replace(is_stream=True)
    schema, evidence = features.evidence.weigh(
        old, table, marks, get_outcomes(target, given)
    )
    changed = [
        position
        for position, texts in features.evidence.texts.items()
        if schema.column(position)._replace(zone="")
        != old.column(position)._replace(zone="")
        or (not texts and evidence.texts.get(position) != ())
    ]
    features = replace(features, evidence=evidence if evidence.texts else None)
    if not changed:
        return Reader(features, target), model
    features, model = settle(features, model)
    blank = Reader(replace(features, encoder=TableEncoder(schema, (), ())), target)
    fresh, _ = _fit_encoder(settings, blank, blank.read(given, may_be_empty=True))
    changed += range(len(old.kinds), len(schema.kinds))
    encoder, places = splice(features.encoder, fresh, changed)
    model = model.rearranged(places, len(encoder.sources))
    if model.first_numbers:
        model.first_numbers = {
            p: v for p, v in model.first_numbers.items() if p not in changed
        }
    if model.asleep is not None and encoder.scaled_numbers:
        # Few rows may have given these their scales.
        new = np.flatnonzero(np.isin(encoder.scaled_numbers.columns, changed))
        model.asleep = np.union1d(model.asleep, new)
    return Reader(replace(features, encoder=encoder), target), model


def encode_table(
    settings: LinearSettings, reader: Reader, model: LinearModel | None, rows: Rows
) -> tuple[Features, LinearModel | None, Rows, Numbers | None]:
    """Encode a table, after making room for its new levels and words.

    Also return the `LinearModel.first_numbers` with these rows.
    """
    features = reader.features
    assert isinstance(features, TableFeatures)
    counted = rows.without_zero_weights()
    numbers = _join_numbers(model, counted.X)
    if model is None:
        encoder, encoded = _fit_encoder(settings, reader, rows)
        return replace(features, encoder=encoder), None, replace(rows, X=encoded.X), numbers
    model.require_training_state("more training")
    features, model = _admit(features, model, counted.X, rows.X)
    # The first rows are kept with sorted features, and are too few for that to cost much.
    if model.first_rows is not None or not model.state.n_visits:
        features, model = settle(features, model)
        if numbers:
            features, model = _scale_again(features, model, counted, numbers)
    return features, model, replace(rows, X=features.encode_new(rows.X)), numbers


def settle(features: Any, model: LinearModel) -> tuple[Any, LinearModel]:
    """Sort the levels and words that a stream's later batches have brought into the encoder."""
    if not isinstance(features, TableFeatures) or features.growing is None:
        return features, model
    encoder, places = features.growing.sorted_in()
    features = replace(features, encoder=encoder, growing=None)
    return features, model.rearranged(places, len(places))


def _fit_encoder(
    settings: LinearSettings, reader: Reader, rows: Rows
) -> tuple[TableEncoder, Rows]:
    # Rows of no weight still show what the columns are.
    shown = replace(rows, weights=rows.weights if rows.n_rows else None, offset=None)
    options = settings.encoding(reader.features.columns)._replace(is_stream=True)
    residuals = reader.target.fit_residuals(shown, has_offset=False)
    return fit_encoder(shown, residuals, seed=0, options=options)


def _admit(
    features: TableFeatures, model: LinearModel, counted: Any, table: Any
) -> tuple[TableFeatures, LinearModel]:
    """Give features to the new levels and words of a table's ``counted`` rows."""
    growing = features.growing or GrowingEncoder(features.encoder, features.width)
    if not (new := growing.find_new(counted)):
        return features, model
    features.encoder.check_values(table)  # A batch that is refused must add nothing.
    if full := growing.overflowing(new):
        return _admit(*_drop_rare_words(*settle(features, model), full[0]), counted, table)
    if (n_needed := growing.n_used + len(new)) > growing.width:
        width = int(n_needed * (1 + SPARE_SHARE)) + N_SPARE_FEATURES
        model = model.rearranged(np.arange(growing.n_used), width)
        features = replace(features, growing=(growing := growing.widened(width)))
    growing.add(new)
    return features, model


def _drop_rare_words(
    features: TableFeatures, model: LinearModel, position: int
) -> tuple[TableFeatures, LinearModel]:
    """Keep the half of a full column's words that have had the largest gradients."""
    squares = model.state.cells_of(np.arange(features.width), model.setting)[:, 1].sum(
        axis=1
    )
    blocks: list[Any] = list(features.encoder.blocks)
    is_kept, start = np.ones(features.width, bool), 0
    for index, block in enumerate(blocks):
        span = slice(start, start := start + block.width)
        if block.columns == (position,):
            is_kept[span][np.argsort(-squares[span], kind="stable")[MAX_TOKENS // 2 :]] = (
                False
            )
            blocks[index] = block.with_only(is_kept[span])
    places = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    features = replace(features, encoder=features.encoder.with_blocks(blocks, ()))
    return features, model.rearranged(places, features.width)


def _join_numbers(model: LinearModel | None, table: Table) -> Numbers | None:
    """Return the values of the numbers in a frame's first rows so far. Dates keep their scale."""
    if not table.is_frame or (model and model.first_numbers is None):
        return None
    n_earlier = len(model.first_rows.y) if model and model.first_rows else 0
    earlier, gaps = (model and model.first_numbers) or {}, np.full(n_earlier, np.nan)
    schema = table.schema
    positions = np.flatnonzero(
        ~schema.is_categorical & (schema.kinds != Kind.DATETIMES)
    ).tolist()
    return {
        p: np.append(
            earlier.get(p, gaps), table.numbers(p).values[: N_FIRST_ROWS - n_earlier]
        )
        for p in positions
    }


def _scale_again(
    features: TableFeatures, model: LinearModel, rows: Rows, numbers: Numbers
) -> tuple[TableFeatures, LinearModel]:
    """Scale the numbers by the rows so far, whenever those are about to be learned anew."""
    block, first = features.encoder.scaled_numbers, model.first_rows
    if not (block and first):
        return features, model
    n_deciding = count_deciding(len(first.y) + rows.n_rows)
    if n_deciding == count_deciding(len(first.y)):
        return features, model
    features.encoder.check_values(rows.X)
    weights = np.append(first.weights, rows.with_weights().weights)[:n_deciding]  # type: ignore[arg-type]
    by_column = (numbers.get(p, weights * np.nan)[:n_deciding] for p in block.columns)
    ranges = NumberRange(
        *np.array([NumberRange.of(values, weights) for values in by_column]).T
    )
    options = EncodingOptions(is_stream=True)
    fitted = fit_scaling(features.encoder.schema, options, ranges, may_be_sparse=False)
    block = replace(
        block,
        centres=np.where(ranges.weight > 0, fitted.centres, block.centres),
        scales=np.where(ranges.weight > 0, fitted.scales, block.scales),
    )
    earlier, count = first.to_rows(features.width), len(block.columns)
    scaled = earlier.X[:, :count].toarray()
    for place, position in enumerate(block.columns):
        if position in numbers:
            values = numbers[position][: len(scaled)] - block.centres[place]
            scaled[:, place] = np.nan_to_num(values / block.scales[place])
    X = to_canonical_csr(sp.hstack([sp.csr_matrix(scaled), earlier.X[:, count:]], "csr"))
    first = FirstRows.of(replace(earlier, X=X))
    return features.with_numbers(block), replace(model, first_rows=first)
