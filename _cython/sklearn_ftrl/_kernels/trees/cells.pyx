"""How a sum of gradients and Hessians is held in 64-bit words.

Sums are integers, so they do not depend on the order of rows, threads or workers, and a
sibling's histogram is an exact difference. A row and a histogram cell have the same form::

    packed   [g0 h0] [g1 h1] ...  [count]            two 32-bit halves in a word
    wide     [g0] [h0] [g1] [h1] ...  [count]
    full     the wide form, with [h10] [h20] [h21] ... before the count

Every row adds at least one unit to each diagonal Hessian, so a cell is empty exactly when
its first Hessian is 0. The count is there only if a limit needs it.
"""

import numpy as np

from sklearn_ftrl._kernels.base.arrays cimport data_of


cdef class CellFormat:
    """The form of one tree's cells. A `count_unit` of 0 leaves out the count."""

    def __init__(self, gradient_units, hessian_unit, count_unit, is_packed, is_full):
        self.gradient_units = np.ascontiguousarray(gradient_units, dtype=np.float64)
        cdef Py_ssize_t n_outputs = len(gradient_units)
        cdef Py_ssize_t n_pairs = n_outputs * (n_outputs - 1) // 2 if is_full else 0
        if is_packed and is_full:
            raise ValueError("A full Hessian needs wide cells.")
        self.format = Format(
            n_outputs=n_outputs,
            n_words=n_outputs * (1 if is_packed else 2) + n_pairs + (count_unit > 0),
            is_packed=is_packed,
            is_full=is_full,
            has_count=count_unit > 0,
            gradient_unit=<double*>data_of(self.gradient_units),
            hessian_unit=hessian_unit,
            count_unit=count_unit,
        )

    def __reduce__(self):
        return CellFormat, (
            self.gradient_units, self.format.hessian_unit, self.format.count_unit,
            self.format.is_packed, self.format.is_full,
        )

    @property
    def n_words(self):
        return self.format.n_words

    @property
    def is_packed(self):
        return self.format.is_packed

    @property
    def is_full(self):
        return self.format.is_full

    @property
    def hessian_unit(self):
        return self.format.hessian_unit

    def hessian_traces(self, words):
        """Return each row's sum of diagonal Hessians, in units, as floats."""
        n_outputs = self.format.n_outputs
        if self.format.is_packed:
            return (words[:, :n_outputs] & 0xFFFFFFFF).sum(axis=1, dtype=np.float64)
        return words[:, 1 : 2 * n_outputs : 2].sum(axis=1, dtype=np.float64)
