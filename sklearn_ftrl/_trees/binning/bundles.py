"""Adjacent narrow features that share one byte, so that a row costs them one addition.

The byte is a *code* for a combination of their bins that occurs in these rows. A node sums its
rows by code, and then adds each code's sum to a cell of each feature. Sums are integers, so the
histogram is the same as without bundles, and each shard may find its own.
"""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.memory import Allocator, copy_with
from sklearn_ftrl._kernels.trees.binning import Bins
from sklearn_ftrl._kernels.trees.bundling import join_columns

# A feature that joins a bundle saves an addition for each row of a node, and costs some for each
# code. The nodes that are summed hold about this share of the rows, on average.
NODE_SHARE = 1 / 32


class Bundles(NamedTuple):
    """Bundle ``b`` has the dense slots ``first_slots[b]:first_slots[b + 1]``.

    A bundle of one slot has no codes, since its bins serve. The cells of the others are
    (n_codes, width) tables, laid end to end. One that is narrower than its slots leaves out some
    of their ``usual_cells``, such as indicators' zeros, which get what the other cells leave.
    """

    first_slots: np.ndarray
    first_codes: np.ndarray
    first_cells: np.ndarray
    cells: np.ndarray
    usual_cells: np.ndarray


def find_bundles(
    bins: Bins, columns: np.ndarray, allocate: Allocator
) -> tuple[Bundles, list[np.ndarray]]:
    """Return the bundles of the (n_dense, n_rows) bins, and each one's column of codes."""
    first_cells = bins.first_cells[: bins.n_dense + 1].tolist()
    allowance = int(NODE_SHARE * columns.shape[1]) if bins.dtype == np.uint8 else 0
    codes: list[np.ndarray] = []
    tables: list[np.ndarray] = []
    for slot, column in enumerate(columns):
        cells, joined = np.arange(first_cells[slot], first_cells[slot + 1]), None
        if tables and allowance:
            n_codes, n_slots = tables[-1].shape
            most = (allowance + tables[-1].size * (n_slots > 1)) // (n_slots + 1)
            joined = join_columns(codes[-1], n_codes, column, len(cells), most)
        if joined is None:
            codes.append(column)
            tables.append(cells[:, None])
        else:
            codes[-1], pairs = joined
            tables[-1] = np.column_stack([tables[-1][pairs[:, 0]], cells[pairs[:, 1]]])
    codes = [
        copy_with(allocate, column) if table.shape[1] > 1 else column
        for column, table in zip(codes, tables, strict=True)
    ]
    n_slots = [table.shape[1] for table in tables]
    usual_cells = np.zeros(len(columns), np.int32)
    by_bundle = np.split(usual_cells, np.cumsum(n_slots, dtype=np.intp)[:-1])
    tables = list(map(_leave_out_usual, tables, by_bundle))
    sizes = [(0, 0, 0), *zip(n_slots, map(len, tables), map(np.size, tables), strict=True)]
    offsets = np.ascontiguousarray(np.cumsum(sizes, axis=0, dtype=np.intp).T)
    cells = np.concatenate([[], *map(np.ravel, tables)]).astype(np.int32)
    return Bundles(offsets[0], offsets[1], offsets[2], cells, usual_cells), codes


def _leave_out_usual(table: np.ndarray, usual_out: np.ndarray) -> np.ndarray:
    """Return each code's unusual cells, padded with usual ones, if that halves the table."""
    if table.shape[1] == 1:
        return table[:0]
    usual_out[:] = np.sort(table, axis=0)[len(table) // 2]
    is_usual = table == usual_out
    width = (~is_usual).sum(axis=1).max()
    if 2 * width > table.shape[1]:
        return table
    return np.take_along_axis(table, np.argsort(is_usual, axis=1)[:, :width], axis=1)
