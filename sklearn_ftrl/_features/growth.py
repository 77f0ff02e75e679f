"""The levels and words that a stream's later batches bring.

Sorting them into the encoder would cost its whole size at every batch. So they get the next free
features, after the encoder's own, and are sorted in only when the model is inspected or stored.
A row's entries stay in the sorted order throughout, so the sums round alike either way.
"""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._features.blocks import LateFeatures, Part
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.kinds.words import MAX_TOKENS, Words
from sklearn_ftrl._features.read.casts import loosen
from sklearn_ftrl._features.read.columns import Level, sort_levels
from sklearn_ftrl._features.read.schema import Table
from sklearn_ftrl._features.vocabulary import CodedTable

# A column, one of its levels or tokens, and the token's spelling.
Arrival = tuple[int, Level, str]


class GrowingEncoder:
    """An encoder, and spare features up to ``width`` of which the first are for ``arrivals``."""

    def __init__(self, encoder: TableEncoder, width: int) -> None:
        self.encoder, self.width = encoder, width
        self.arrivals: list[Arrival] = []
        self._late: defaultdict[int, LateFeatures] = defaultdict(LateFeatures)

    @property
    def n_used(self) -> int:
        return len(self.encoder.sources) + len(self.arrivals)

    def find_new(self, table: Table) -> list[Arrival]:
        """Return what the rows have that has no feature yet."""
        rows = CodedTable(table, self.encoder.vocabularies)
        return [
            (block.columns[0], *new)
            for block in self.encoder.other_blocks
            for new in block.find_new(rows, self._late[block.columns[0]])
        ]

    def overflowing(self, new: list[Arrival]) -> list[int]:
        """Return the text columns whose tables have no room for their arrivals."""
        counts = Counter(position for position, _, _ in new)
        return [
            position
            for block in self.encoder.other_blocks
            for position in block.columns
            if isinstance(block, Words) and counts[position]
            if block.width + len(self._late[position].features) + counts[position]
            > MAX_TOKENS
        ]

    def add(self, new: list[Arrival]) -> None:
        """Give out spare features, of which there must be enough."""
        for feature, (position, key, spelling) in enumerate(new, self.n_used):
            late = self._late[position]
            late.features[key] = late.loose[loosen(key)] = feature
            late.spellings[key] = spelling
        self.arrivals += new

    def widened(self, width: int) -> "GrowingEncoder":
        wider = GrowingEncoder(self.encoder, width)
        wider.add(self.arrivals)
        return wider

    def transform(self, table: Table) -> sp.csr_matrix:
        """Return the rows' features. The indices need not rise."""
        rows, start = CodedTable(table, self.encoder.vocabularies), 0
        rows.warn_of_unseen_levels()
        parts: list[Part] = []
        for block in self.encoder.blocks:
            parts += block.transform_late(rows, self._late[block.columns[0]], start)
            start += block.width
        return _join(parts, self.width)

    def sorted_in(self) -> tuple[TableEncoder, np.ndarray]:
        """Return an encoder that has the arrivals too, and the place there of each used feature."""
        vocabularies, moved_codes = [], {}
        for old in self.encoder.vocabularies:
            if levels := list(self._late[old.column].features):
                new = replace(old, levels=sort_levels([*old.levels, *levels]))
                vocabularies.append(new)
                late_codes = new.code_levels(levels)[:-1]
                moved_codes[old.column] = np.append(new.code_levels(old.levels), late_codes)
        blocks, places, start, old_start = [], np.empty(self.n_used, np.intp), 0, 0
        for block in self.encoder.blocks:
            position, grown, moved = block.columns[0], block, np.arange(block.width)
            if (late := self._late[position]).features:
                grown, moved = block.grown(late, moved_codes.get(position))
            # An ordered column has two blocks, and only its indicators take the late features.
            features = [*range(old_start, old_start + block.width), *late.features.values()]
            places[features[: grown.width]] = start + moved
            blocks.append(grown)
            start, old_start = start + grown.width, old_start + block.width
        return self.encoder.with_blocks(blocks, vocabularies), places


def _join(parts: list[Part], width: int) -> sp.csr_matrix:
    """Put the parts side by side, without sorting the entries of a row."""
    n_rows = parts[0][0].shape[0]
    rows = np.concatenate(
        [np.repeat(np.arange(n_rows), np.diff(part.indptr)) for part, _ in parts]
    )
    order = np.argsort(rows, kind="stable")
    values = np.concatenate([part.data for part, _ in parts], dtype=np.float64)[order]
    features = np.concatenate([features for _, features in parts])[order]
    return sp.csr_matrix(
        (values, features, sum(part.indptr for part, _ in parts)), (n_rows, width)
    )
