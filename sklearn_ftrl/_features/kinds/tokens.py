"""Text as tokens: hashes of its words, and of its pairs of adjacent words.

Case and accents are ignored. A punctuation mark, a symbol, and a character of a script that
is written without spaces, such as Chinese, is a word by itself.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from unicodedata import ucd_3_2_0 as unicode_data  # Frozen, so that tokens never change.

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._features.read.columns import Categories
from sklearn_ftrl._kernels.features import words

# What a character is if not a letter or digit, as in the kernel.
SEPARATOR, ACCENT, WHOLE_WORD = 0, -1, -2
# Characters from here on are all whole words.
N_LISTED_CHARACTERS = 0x3001
# Thai and Lao, Burmese, Khmer, and the radicals.
UNSPACED_SCRIPTS = [(0xE00, 0xF00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x2E80, 0x3000)]
PRIME = 2**31 - 1
FACTORS = np.array(
    [pow(48_271, 1000 + place * place, PRIME) for place in range(64)], np.int64
)
PAIR_FACTOR = 1_103_515_245
# Tokens take many times the memory of their text, so about this much is counted at once.
RUN_CHARACTERS = 2**18
# Text of an unspaced script, or a space between two words.
SEVERAL_WORDS = re.compile(r"\w\S*\s+\S*\w|[\u0e00-\u0eff\u3040-\u9fff]{4}")
# A word of letters alone, as e-mail addresses and URLs have and ids do not.
PLAIN_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{2,}(?![^\W_])")
# A row's tags are held as one text, each after this character.
TAG_MARK = "\x1f"


def has_several_words(text: str) -> bool:
    """Tell free text from an id, which has no spaces. Tables and hashed fields both ask here."""
    return SEVERAL_WORDS.search(text[:200]) is not None and any(map(str.isalpha, text))


@cache
def character_codes() -> np.ndarray:
    """Return each listed character's code: a plain lower-case letter's, or what else it is."""
    codes = np.full(N_LISTED_CHARACTERS, WHOLE_WORD, np.int32)
    for point in range(N_LISTED_CHARACTERS):
        category = unicode_data.category(chr(point))
        if category[0] == "Z" or category == "Cc":
            codes[point] = SEPARATOR
        elif 0x300 <= point < 0x370 or category == "Cf":
            codes[point] = ACCENT
        elif category[0] in "LMN" or category == "Cn":
            plain, *marks = list(unicode_data.normalize("NFD", chr(point)))
            is_accented = all(0x300 <= ord(mark) < 0x370 for mark in marks)
            codes[point] = ord((plain if is_accented else chr(point)).casefold()[0])
    for start, stop in UNSPACED_SCRIPTS:
        codes[start:stop] = WHOLE_WORD
    return codes


class Tokens(NamedTuple):
    """The tokens of some texts, as CSR, and where in its text each one stands."""

    texts: Sequence[str]
    indptr: np.ndarray
    tokens: np.ndarray
    spans: np.ndarray
    are_tags: bool = False

    @classmethod
    def of(cls, texts: Sequence[str], *, are_tags: bool = False) -> "Tokens":
        if are_tags:
            return cls._of_tags(texts)
        indptr, entries = words.tokenise(texts, character_codes(), FACTORS, PAIR_FACTOR)
        return cls(texts, indptr, entries[:, 0], entries[:, 1:])

    @classmethod
    def _of_tags(cls, texts: Sequence[str]) -> "Tokens":
        found = [
            list(re.finditer(f"(?<={TAG_MARK})[^{TAG_MARK}]*", text)) for text in texts
        ]
        tags = [tag for row in found for tag in row]
        hashes = [zlib.crc32(tag[0].encode(errors="replace")) for tag in tags]
        spans = np.array([tag.span() for tag in tags], np.int64).reshape(-1, 2)
        indptr = np.cumsum([0, *map(len, found)])
        return cls(texts, indptr, np.array(hashes, np.int64), spans, are_tags=True)

    def count(self, known: np.ndarray) -> sp.csr_matrix:
        """Return how often each text has each of some rising tokens."""
        places = np.searchsorted(known, self.tokens)
        is_known = np.append(known, -1)[places] == self.tokens
        indptr = np.concatenate([[0], np.cumsum(is_known)])[self.indptr]
        arrays = np.ones(indptr[-1]), places[is_known], indptr
        counts = sp.csr_matrix(arrays, (len(self.texts), len(known)))
        counts.sum_duplicates()
        return counts

    @property
    def lengths(self) -> np.ndarray:
        """The number of tags, or the root of the number of tokens: (n_texts, 1)."""
        sizes = np.diff(self.indptr)[:, None]
        return 1.0 * sizes if self.are_tags else np.sqrt(np.maximum(sizes, 1))

    @property
    def norms(self) -> np.ndarray:
        """What counts are divided by, so that long texts weigh like short ones."""
        return np.ones((len(self.texts), 1)) if self.are_tags else self.lengths

    def spell(self, wanted: np.ndarray) -> tuple[str, ...]:
        """Return some of the tokens as they are first written."""
        distinct, firsts = np.unique(self.tokens, return_index=True)
        entries = firsts[np.searchsorted(distinct, wanted)]
        rows = np.searchsorted(self.indptr, entries, side="right") - 1
        places = zip(rows.tolist(), self.spans[entries].tolist(), strict=True)
        return tuple(self.texts[row][start:stop].lower() for row, (start, stop) in places)


def texts_by_row(column: Categories) -> list[str]:
    """Return each row's text, a missing one being empty."""
    levels = column.levels
    return ["" if code < 0 else str(levels[code]) for code in column.codes.tolist()]


def count_in_runs(
    texts: Sequence[str], known: np.ndarray, *, are_tags: bool
) -> Iterator[tuple[slice, sp.csr_matrix, Tokens]]:
    """Yield runs of rows, with their counts of some rising tokens, and all their tokens."""
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
    starts = np.flatnonzero(np.diff(ends // RUN_CHARACTERS)) + 1
    for start, stop in pairwise([0, *starts.tolist(), len(texts)]):
        tokens = Tokens.of(texts[start:stop], are_tags=are_tags)
        yield slice(start, stop), tokens.count(known), tokens
