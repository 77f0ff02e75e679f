# distutils: language = c++
"""Tallies, quantile summaries and cuts, for many columns at once.

Columns lie one after another in flat arrays, and ``starts`` holds their offsets. A tally
lists a column's distinct values, rising, with the mass of each. A summary (Chen and
Guestrin 2016) keeps some of them, as rows (value, own, below, upto): lower bounds on the
mass equal to and below the value, and an upper bound on the mass up to and including it.
"""

import numpy as np

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t
from libcpp.algorithm cimport lower_bound, sort
from libcpp.utility cimport pair

from sklearn_ftrl._kernels.base.arrays cimport lane_sum, largest
from sklearn_ftrl._kernels.base.runtime cimport real_t
from sklearn_ftrl._kernels.trees.thresholds cimport (
    is_same_but_for_rounding, rounding_error, threshold_between,
)

ctypedef pair[double, double] ValueAndMass

cdef struct Entry:
    double value
    double own
    double below
    double upto


cdef inline bint comes_first(const ValueAndMass& a, const ValueAndMass& b) noexcept nogil:
    return a.first < b.first or (isnan(b.first) and not isnan(a.first))


def sort_columns(const int64_t[::1] starts, double[:, ::1] entries):
    """Sort each column's (value, mass) rows in place, with NaN last."""
    cdef Py_ssize_t column
    if entries.shape[0] == 0:
        return
    cdef ValueAndMass* first = <ValueAndMass*>&entries[0, 0]
    with nogil:
        for column in range(starts.shape[0] - 1):
            sort(first + starts[column], first + starts[column + 1], comes_first)


def tally_sorted(
    const int64_t[::1] starts, const real_t[:] values, const double[:] masses, workspace
):
    """Combine equal values of sorted columns; leave out zeros, NaN and massless rows.

    Return the new starts, values and masses, and each column's mass of NaN. The values
    and masses are views of the two rows of `workspace`.
    """
    cdef Py_ssize_t column, entry, size = 0, n_columns = starts.shape[0] - 1
    cdef double value, previous
    arrays = (
        np.zeros(n_columns + 1, dtype=np.int64), workspace[0], workspace[1], np.zeros(n_columns)
    )
    cdef int64_t[::1] starts_out = arrays[0]
    cdef double[::1] values_out = arrays[1], masses_out = arrays[2], missing_out = arrays[3]
    with nogil:
        for column in range(n_columns):
            previous = 0
            for entry in range(starts[column], starts[column + 1]):
                value = values[entry]
                if value == 0 or masses[entry] == 0:
                    continue
                if isnan(value):
                    missing_out[column] += masses[entry]
                elif value == previous:
                    masses_out[size - 1] += masses[entry]
                else:
                    values_out[size] = previous = value
                    masses_out[size] = masses[entry]
                    size += 1
            starts_out[column + 1] = size
    return arrays[0], arrays[1][:size], arrays[2][:size], arrays[3]


def summarise_tally(
    const int64_t[::1] starts, const double[::1] values, const double[::1] masses
):
    """Return the entries of the exact summary of a tally."""
    entries = np.empty((values.shape[0], 4))
    cdef Entry* out = entries_of(entries)
    cdef Py_ssize_t column, i
    cdef double below
    with nogil:
        for column in range(starts.shape[0] - 1):
            below = 0
            for i in range(starts[column], starts[column + 1]):
                out[i] = Entry(values[i], masses[i], below, below + masses[i])
                below += masses[i]
    return entries


cdef Entry* entries_of(const double[:, ::1] entries) noexcept:
    return <Entry*>&entries[0, 0] if entries.shape[0] else NULL


cdef inline Entry extend(
    const Entry* entries, Py_ssize_t n, Py_ssize_t following, double value
) noexcept nogil:
    """Return a summary's bounds at any value, given the first entry not below it."""
    if following < n and entries[following].value == value:
        return entries[following]
    cdef Entry bounds = Entry(value, 0, 0, 0)
    if following > 0:
        bounds.below = entries[following - 1].below + entries[following - 1].own
        bounds.upto = entries[following - 1].upto
    if following < n:
        bounds.upto = entries[following].upto - entries[following].own
    return bounds


cdef Py_ssize_t merge_column(
    const Entry* a, Py_ssize_t n_a, const Entry* b, Py_ssize_t n_b, Entry* out
) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0, size = 0
    cdef double value
    cdef Entry x, y
    while i < n_a or j < n_b:
        value = min(a[i].value if i < n_a else INFINITY, b[j].value if j < n_b else INFINITY)
        x, y = extend(a, n_a, i, value), extend(b, n_b, j, value)
        out[size] = Entry(value, x.own + y.own, x.below + y.below, x.upto + y.upto)
        size += 1
        i += i < n_a and a[i].value == value
        j += j < n_b and b[j].value == value
    return size


def merge_summaries(
    const int64_t[::1] starts_a, entries_a, const int64_t[::1] starts_b, entries_b
):
    """Return the starts and entries of the summary of both inputs' rows."""
    starts = np.zeros(starts_a.shape[0], dtype=np.int64)
    entries = np.empty((len(entries_a) + len(entries_b), 4))
    cdef int64_t[::1] starts_out = starts
    cdef Entry* a = entries_of(entries_a)
    cdef Entry* b = entries_of(entries_b)
    cdef Entry* out = entries_of(entries)
    cdef Py_ssize_t column
    with nogil:
        for column in range(starts_a.shape[0] - 1):
            starts_out[column + 1] = starts_out[column] + merge_column(
                a + starts_a[column], starts_a[column + 1] - starts_a[column],
                b + starts_b[column], starts_b[column + 1] - starts_b[column],
                out + starts_out[column],
            )
    return starts, entries[: starts[len(starts) - 1]]


cdef Py_ssize_t answer_rank(const Entry* entries, Py_ssize_t n, double rank) noexcept nogil:
    """Return the entry whose rank bounds lie closest around `rank`."""
    cdef Py_ssize_t middle, low = 0, high = n
    while high - low > 1:
        middle = (low + high) // 2
        if entries[middle].below + entries[middle].upto <= 2 * rank:
            low = middle
        else:
            high = middle
    if low == n - 1:
        return low
    cdef Entry here = entries[low], after = entries[low + 1]
    return low + (2 * rank >= here.below + here.own + after.upto - after.own)


def query_ranks(entries, const double[::1] ranks):
    """Return the values that one column's summary gives for the ranks."""
    cdef Entry* first = entries_of(entries)
    return np.array([first[answer_rank(first, len(entries), rank)].value for rank in ranks])


def prune_summaries(const int64_t[::1] starts, entries, Py_ssize_t budget):
    """Keep at most ``budget + 1`` entries a column; the error grows by ``1 / budget``."""
    starts_pruned = np.zeros(starts.shape[0], dtype=np.int64)
    pruned = np.empty((np.minimum(np.diff(starts), budget + 1).sum(), 4))
    cdef int64_t[::1] starts_out = starts_pruned
    cdef Entry* first = entries_of(entries)
    cdef Entry* out = entries_of(pruned)
    cdef Entry* old
    cdef Py_ssize_t column, n, k, kept, previous, size = 0
    with nogil:
        for column in range(starts.shape[0] - 1):
            old, n, previous = first + starts[column], starts[column + 1] - starts[column], -1
            for k in range(min(n, budget + 1)):
                if n <= budget + 1 or k == 0:
                    kept = k
                elif k == budget:
                    kept = n - 1
                else:
                    kept = answer_rank(old, n, old[n - 1].upto / budget * k)
                if kept > previous:
                    out[size], previous = old[kept], kept
                    size += 1
            starts_out[column + 1] = size
    return starts_pruned, pruned[:size]


cdef enum:
    RUN = 16

cdef struct Column:
    # A tally with zero, if it has mass, standing at `zero_at` among the stored values.
    # Values that are the same but for rounding are one entry, from `lows` to `highs`.
    const double* lows
    const double* highs
    const double* masses
    Py_ssize_t size
    Py_ssize_t zero_at
    double zero_mass
    bint is_pruned


cdef inline double value_at(
    const Column* column, const double* values, Py_ssize_t i
) noexcept nogil:
    return 0 if i == column.zero_at else values[i - (i > column.zero_at)]


cdef inline double mass_at(const Column* column, Py_ssize_t i) noexcept nogil:
    return column.zero_mass if i == column.zero_at else column.masses[i - (i > column.zero_at)]


cdef inline double cut_after(const Column* column, Py_ssize_t i) noexcept nogil:
    cdef double following = value_at(column, column.lows, i + 1)
    cdef double middle = threshold_between(value_at(column, column.highs, i), following)
    # Among evenly spaced values, the middle is often one that the summary has dropped.
    cdef double beyond = middle + rounding_error(middle)
    return beyond if column.is_pruned and beyond < following else middle


cdef inline bint has_near_values(const Column* column) noexcept nogil:
    cdef Py_ssize_t i, n_near = 0
    for i in range(1, column.size):
        n_near += is_same_but_for_rounding(column.lows[i - 1], column.lows[i])
    return n_near > 0


cdef void join_near_values(Column* column, double[:, ::1] joined) noexcept nogil:
    """Point the column to the rows of `joined`: its new lows, highs and masses.

    Each entry is measured from its lowest value, so a long run of close values is still cut.
    """
    cdef Py_ssize_t i, last = -1
    for i in range(column.size):
        if last < 0 or not is_same_but_for_rounding(joined[0, last], column.lows[i]):
            last += 1
            joined[0, last], joined[2, last] = column.lows[i], 0
        joined[1, last] = column.lows[i]
        joined[2, last] += column.masses[i]
    column.lows, column.highs, column.masses = &joined[0, 0], &joined[1, 0], &joined[2, 0]
    column.size = last + 1


cdef Py_ssize_t cut_column(
    Column tally, double mass, double heaviest, Py_ssize_t max_bins, double* out
) noexcept nogil:
    """Give each heavy value a bucket, and spread the other buckets over the light mass."""
    cdef const Column* column = &tally
    cdef Py_ssize_t i, n_cuts = 0, n_heavy = 0, n_light_runs = 1, n_light_bins, k = 1
    cdef double run_mass, light_mass = mass, seen = 0, heavy = mass / max_bins
    cdef bint is_cut, fences_both_sides
    if column.size <= max_bins:
        for i in range(column.size - 1):
            out[i] = cut_after(column, i)
        return max(column.size - 1, 0)

    if heaviest > heavy:
        n_light_runs = 0
        for i in range(column.size):
            if mass_at(column, i) > heavy:
                n_heavy += 1
                light_mass -= mass_at(column, i)
            elif i == 0 or mass_at(column, i - 1) > heavy:
                n_light_runs += 1
    # A cut before each heavy value costs one bucket per run of light ones.
    fences_both_sides = 0 < n_heavy <= max_bins - n_light_runs
    n_light_bins = max_bins - n_heavy - (n_light_runs - 1) * fences_both_sides

    i = -1
    while i + 2 < column.size:
        i += 1
        # Most runs of light values hold no cut, and pass at the cost of a sum.
        while n_heavy == 0 and i + 2 * RUN < column.size and not i <= column.zero_at < i + RUN:
            run_mass = lane_sum(column.masses + i - (i > column.zero_at), RUN)
            if (seen + run_mass) * n_light_bins > k * light_mass:
                break
            seen, i = seen + run_mass, i + RUN
        is_cut = mass_at(column, i) > heavy
        if not is_cut:
            seen += mass_at(column, i)
            is_cut = fences_both_sides and mass_at(column, i + 1) > heavy
            while k < n_light_bins and seen * n_light_bins > k * light_mass:
                is_cut = True
                k += 1
        if is_cut and n_cuts < max_bins - 1:
            out[n_cuts] = cut_after(column, i)
            n_cuts += 1
    return n_cuts


def find_cuts(
    const int64_t[::1] starts, const double[::1] values, const double[::1] masses,
    const double[::1] zero_masses, const unsigned char[:] is_pruned, Py_ssize_t max_bins,
):
    """Return each column's number of thresholds, and all the thresholds in a row."""
    counts = np.empty(starts.shape[0] - 1, dtype=np.int64)
    thresholds = np.empty(np.minimum(np.diff(starts), max_bins - 1).sum() + 1)
    cdef int64_t[::1] counts_out = counts
    cdef double[::1] out = thresholds
    cdef Py_ssize_t index, n_negative, size = 0
    cdef double mass, heaviest
    cdef Column column = Column(NULL, NULL, NULL, 0, 0, 0, False)
    cdef double[:, ::1] joined = np.empty((3, 0))
    with nogil:
        for index in range(starts.shape[0] - 1):
            column.size = starts[index + 1] - starts[index]
            if column.size:
                column.lows = column.highs = &values[starts[index]]
                column.masses = &masses[starts[index]]
            if has_near_values(&column):
                if joined.shape[1] < column.size:
                    with gil:
                        joined = np.empty((3, column.size))
                join_near_values(&column, joined)
            column.zero_mass, column.is_pruned = zero_masses[index], is_pruned[index]
            mass = column.zero_mass + lane_sum(column.masses, column.size)
            heaviest = max(column.zero_mass, largest(column.masses, column.size))
            n_negative = lower_bound(column.lows, column.lows + column.size, 0.0) - column.lows
            column.zero_at = n_negative if column.zero_mass > 0 else column.size
            column.size += column.zero_mass > 0
            counts_out[index] = cut_column(column, mass, heaviest, max_bins, &out[size])
            size += counts_out[index]
    return counts, thresholds[:size]
