"""The tokens of a field, and how they are crossed and laid out as a sparse matrix."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._kernels.features import hashed_rows, hashing


@dataclass(frozen=True, eq=False)
class Bag:
    """The items of one field or cross. An item is a scalar, or one element of a list.

    A number may have two tokens, and a cross has every combination of its fields' tokens.
    """

    tokens: np.ndarray  # (n_items, width) uint32; 0 stands for none.
    values: np.ndarray | None = None  # (n_items, width) float32, or None if all are 1.
    # (n_rows + 1,) int64: where each row's items start, or None if each row has one.
    offsets: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.values is not None and self.values.shape != self.tokens.shape:
            raise ValueError("A bag needs one value per token.")
        if self.offsets is not None and (
            self.offsets[0] != 0
            or self.offsets[-1] != len(self.tokens)
            or (self.lengths < 0).any()
        ):
            raise ValueError("A bag's offsets must rise from 0 to its number of items.")

    @property
    def n_rows(self) -> int:
        return len(self.tokens) if self.offsets is None else len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        """Each row's number of items."""
        return np.ones(self.n_rows, int) if self.offsets is None else np.diff(self.offsets)

    @property
    def is_plain(self) -> bool:
        """Whether each row has one token, of value 1."""
        return self.offsets is None and self.values is None and self.tokens.shape[1] == 1

    @property
    def longest_row(self) -> int:
        """The most tokens that one row can have."""
        n_items = 1 if self.offsets is None else int(self.lengths.max())
        return n_items * self.tokens.shape[1]

    def take(self, items: np.ndarray) -> "Bag":
        """Return the items at these positions, one to a row."""
        values = None if self.values is None else self.values.take(items, axis=0)
        return Bag(self.tokens.take(items, axis=0), values)

    def grouped(self, lengths: np.ndarray) -> "Bag":
        """Return the same items in rows of the given lengths."""
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return Bag(self.tokens, self.values, offsets)

    def values_or_ones(self) -> np.ndarray:
        return (
            np.ones(self.tokens.shape, np.float32) if self.values is None else self.values
        )


def interleave(n_items: int, parts: list[tuple[np.ndarray | slice, Bag]]) -> Bag:
    """Put each bag's items at its positions. Items that no part fills are missing."""
    width = max((bag.tokens.shape[1] for _, bag in parts), default=1)
    tokens = np.zeros((n_items, width), np.uint32)
    has_values = any(bag.values is not None for _, bag in parts)
    values = np.ones(tokens.shape, np.float32) if has_values else None
    for positions, bag in parts:
        tokens[positions, : bag.tokens.shape[1]] = bag.tokens
        if values is not None:
            values[positions, : bag.tokens.shape[1]] = bag.values_or_ones()
    return Bag(tokens, values)


def with_name(name: int, bag: Bag) -> Bag:
    """Join the token of a field's name to those of its values. The given bag is used up."""
    hashing.join_in_place(name, tokens := bag.tokens.ravel())
    return Bag(tokens.reshape(bag.tokens.shape), bag.values, bag.offsets)


def _join(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shape = np.broadcast_shapes(first.shape, second.shape)
    flat = (np.broadcast_to(tokens, shape).ravel() for tokens in (first, second))
    return hashing.join(*flat).reshape(shape)


def cross(first: Bag, second: Bag) -> Bag:
    """Return every pairing of two bags' tokens within a row; their values multiply."""
    if first.offsets is not None or second.offsets is not None:
        left, right = pair_items(first.lengths, second.lengths)
        pairs = cross(first.take(left), second.take(right))
        return pairs.grouped(first.lengths * second.lengths)
    shape = first.n_rows, first.tokens.shape[1] * second.tokens.shape[1]
    tokens = _join(first.tokens[:, :, None], second.tokens[:, None, :]).reshape(shape)
    if first.values is None and second.values is None:
        return Bag(tokens)
    with np.errstate(over="ignore", invalid="ignore"):  # The result is checked as a whole.
        values = first.values_or_ones()[:, :, None] * second.values_or_ones()[:, None, :]
    return Bag(tokens, values.reshape(tokens.shape))


def pair_items(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of all pairs of items that share a row, given row lengths."""
    n_pairs = first * second
    rows = np.repeat(np.arange(len(n_pairs)), n_pairs)
    left, right = np.divmod(np.arange(len(rows)) - _starts(n_pairs)[rows], second[rows])
    return left + _starts(first)[rows], right + _starts(second)[rows]


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def to_csr(bags: list[Bag], n_rows: int, n_columns: int) -> sp.csr_matrix:
    """Add each token's value to its column."""
    if any(bag.n_rows != n_rows for bag in bags):
        raise ValueError("The fields differ in their number of rows.")
    filled = [bag for bag in bags if bag.tokens.size]
    filled.sort(key=lambda bag: not bag.is_plain)  # The kernel is quicker if they lead.
    data, indices, indptr = hashed_rows.assemble(filled, n_rows, n_columns)
    if any(bag.values is not None for bag in bags) and not np.isfinite(data).all():
        raise ValueError("A cross or sum of raw numbers overflows float32. Rescale them.")
    if len(data) <= np.iinfo(np.int32).max:
        indptr = indptr.astype(np.int32)
    matrix = sp.csr_matrix((data, indices, indptr), (n_rows, n_columns))
    matrix.has_canonical_format = True
    return matrix
