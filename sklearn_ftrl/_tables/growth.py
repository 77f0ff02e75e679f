"""Room in a stream's encoder for the levels and words that a later batch brings."""

from dataclasses import replace

import numpy as np

from sklearn_ftrl._tables.blocks import Block
from sklearn_ftrl._tables.columns import Categories, sort_levels
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.indicators import Indicators
from sklearn_ftrl._tables.schema import Table
from sklearn_ftrl._tables.text import MAX_TOKENS, Words
from sklearn_ftrl._tables.tokens import Tokens, texts_by_row
from sklearn_ftrl._tables.vocabulary import Vocabulary


def grow(encoder: TableEncoder, table: Table) -> tuple[TableEncoder, np.ndarray | None]:
    """Return the wider encoder and the new place of each old feature, or None if none is new.

    Levels and tokens stay sorted, so the features do not depend on when each first came.
    """
    vocabularies = {v.column: v for v in encoder.vocabularies}
    blocks, places, start = [], [], 0
    for block in encoder.blocks:
        grown, moved = block, np.arange(block.width)
        if isinstance(block, Indicators):
            column = table.categories(block.columns[0])
            grown, moved = _add_levels(block, vocabularies, column) or (grown, moved)
        elif isinstance(block, Words):
            texts = texts_by_row(table.categories(block.columns[0]))
            grown, moved = _add_words(block, Tokens.of(texts)) or (grown, moved)
        blocks.append(grown)
        places.append(start + moved)
        start += grown.width
    if start == len(encoder.sources):
        return encoder, None
    others = tuple(blocks[len(blocks) - len(encoder.other_blocks) :])
    return replace(
        encoder, vocabularies=tuple(vocabularies.values()), other_blocks=others
    ), np.concatenate(places)


def _add_levels(
    block: Indicators, vocabularies: dict[int, Vocabulary], column: Categories
) -> tuple[Block, np.ndarray] | None:
    old = vocabularies[block.columns[0]]
    is_new = (old.code_levels(column.levels)[:-1] > len(old.levels)) & (
        column.count_rows() > 0
    )
    if not is_new.any():
        return None
    levels = sort_levels(
        [*old.levels, *(column.levels[code] for code in np.flatnonzero(is_new))]
    )
    new = vocabularies[old.column] = replace(old, levels=levels)
    # The missing value's feature, if there is one, stays the last.
    moved = new.code_levels(old.levels)[: block.width]
    width = block.width + int(is_new.sum())
    shares = np.bincount(moved, block.shares, width) if len(block.shares) else block.shares
    return Indicators(block.columns, width, shares), moved


def _add_words(block: Words, tokens: Tokens) -> tuple[Block, np.ndarray] | None:
    new = np.setdiff1d(tokens.tokens, block.tokens)[: max(0, MAX_TOKENS - block.width)]
    if not len(new):
        return None
    known, spellings = (
        np.concatenate([block.tokens, new]),
        block.spellings + tokens.spell(new),
    )
    order = np.argsort(known)
    words = Words(
        block.columns, known[order], tuple(map(spellings.__getitem__, order.tolist()))
    )
    return words, np.argsort(order)[: block.width]
