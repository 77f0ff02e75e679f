"""The words of text that has several, which a field adds beside the text's own token."""

from typing import Any

import numpy as np

from sklearn_ftrl._features.hashing.bags import Bag, pair_items
from sklearn_ftrl._features.hashing.values import take_cells
from sklearn_ftrl._features.kinds.tokens import Tokens, has_several_words
from sklearn_ftrl._kernels.features import hashing
from sklearn_ftrl._kernels.features.records import WORD_SALT


def split_off_phrases(bag: Bag, data: Any) -> tuple[Bag, Bag | None]:
    """Return a field's tokens without the kernel's hints, and the words of the hinted rows."""
    is_hinted = (bag.tokens[:, 1:2] == hashing.PHRASE_HINT).ravel()
    if not is_hinted.any():
        return bag, None
    tokens = bag.tokens.copy()
    tokens[is_hinted, 1] = 0
    if bag.values is None and not tokens[:, 1:].any():
        tokens = tokens[:, :1].copy()
    rows = np.unique(np.repeat(np.arange(bag.n_rows), bag.lengths)[is_hinted])
    cells = take_cells(data, rows)
    return Bag(tokens, bag.values, bag.offsets), _hash_words(cells, rows, bag.n_rows)


def _hash_words(cells: list[Any], rows: np.ndarray, n_rows: int) -> Bag:
    """Each distinct text is split once. The elements of a list are labels, and stay whole."""
    places: dict[str, int] = {"": 0}
    codes = np.zeros(n_rows, np.intp)
    codes[rows] = [
        places.setdefault(str.__str__(cell), len(places)) if isinstance(cell, str) else 0
        for cell in cells
    ]
    words = Tokens.of([text if has_several_words(text) else "" for text in places])
    lengths = np.diff(words.indptr)[codes]
    row_of_word, positions = pair_items(np.ones(n_rows, np.intp), lengths)
    shifts = words.indptr[codes] - (np.cumsum(lengths) - lengths)
    numbers = words.tokens[positions + shifts[row_of_word]].astype(np.uint64)
    return Bag(hashing.hash_words(numbers, WORD_SALT)[:, None]).grouped(lengths)
