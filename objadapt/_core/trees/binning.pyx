"""Cut each feature into at most 255 bins, and replace each value by the number of its bin.

Feature j owns the bins ``offsets[j]`` up to ``offsets[j + 1]``, the last of which is for NaN.
``edges`` holds each bin's upper limit, inclusive; it is infinite for a feature's last two bins.
"""

import numpy as np

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, uint8_t, uint64_t


cdef extern from "trees/sorting.h" nogil:
    Py_ssize_t oa_sort(const double* values, Py_ssize_t n, double* ordered, uint64_t* keys)


cdef enum:
    MAX_BINS = 255
    BLOCK = 64  # values searched side by side, which hides the latency of each comparison


cdef Py_ssize_t count_distinct(const double* values, Py_ssize_t n, Py_ssize_t n_zeros,
                               double* distinct, Py_ssize_t* counts) noexcept nogil:
    """Tally sorted `values`, and `n_zeros` more zeros."""
    cdef Py_ssize_t i = 0, m = 0, count
    cdef double value
    while n_zeros or i < n:
        if n_zeros and (i == n or not values[i] < 0):
            value, count, n_zeros = 0, n_zeros, 0
        else:
            value, count = values[i], 1
            i += 1
        if m and value == distinct[m - 1]:
            counts[m - 1] += count
        else:
            distinct[m], counts[m] = value, count
            m += 1
    return m


cdef Py_ssize_t bins_worth_having(const double* distinct, const Py_ssize_t* counts, Py_ssize_t m,
                                  Py_ssize_t n_rows, Py_ssize_t max_bins) noexcept nogil:
    """Give a feature that is mostly 0 fewer bins, or its histograms would dwarf its entries."""
    cdef Py_ssize_t i, others = 0
    for i in range(m):
        others += counts[i] if distinct[i] != 0 else 0
    return min(max_bins, max(32, others // 8, 2 * others * max_bins // max(n_rows, 1)))


cdef Py_ssize_t cut(const double* distinct, const Py_ssize_t* counts, Py_ssize_t m,
                    Py_ssize_t n_bins, double* edges) noexcept nogil:
    """Write edges, and return their number. Common values get a bin each; the rest share alike."""
    cdef Py_ssize_t i, common = 0, rows_left = 0, commons_left = 0, in_bin = 0, n_edges = 0
    cdef bint full
    cdef double middle
    for i in range(m):
        common += counts[i]
    common = 2 * common // n_bins + 1
    for i in range(m):
        commons_left += counts[i] >= common
        rows_left += counts[i] if counts[i] < common else 0
    for i in range(m - 1):
        if n_bins == 1:
            break
        commons_left -= counts[i] >= common
        in_bin += counts[i] if counts[i] < common else 0
        # A bin is full if the next value would overshoot its share by more than it lacks now.
        full = (2 * in_bin + counts[i + 1]) * (n_bins - commons_left) > 2 * rows_left
        if full or m - i <= n_bins or max(counts[i], counts[i + 1]) >= common:
            middle = distinct[i] / 2 + distinct[i + 1] / 2
            edges[n_edges] = middle if distinct[i] <= middle < distinct[i + 1] else distinct[i]
            n_edges += 1
            n_bins -= 1
            rows_left -= in_bin
            in_bin = 0
    edges[n_edges] = edges[n_edges + 1] = INFINITY
    return n_edges + 2


def find_edges(const double[::1] values not None, const Py_ssize_t[::1] starts not None,
               Py_ssize_t n_rows, Py_ssize_t max_bins):
    """Return the edges of some features, and the number of bins of each.

    ``values[starts[j]:starts[j + 1]]`` is feature j, in any order; its other rows are 0.
    """
    cdef Py_ssize_t j, length, m, n_bins, used = 0, d = starts.shape[0] - 1
    lengths = np.diff(starts)
    if d < 0 or starts[0] != 0 or starts[d] != values.shape[0]:
        raise ValueError("starts must run from 0 to the number of values")
    if not ((lengths >= 0) & (lengths <= min(n_rows, 2**31 - 1))).all():
        raise ValueError("a feature must have from 0 to n_rows values")
    if not 1 <= max_bins <= MAX_BINS:
        raise ValueError("max_bins must be from 1 to 255")
    cdef double[::1] edges = np.empty(np.minimum(lengths + 2, max_bins + 1).sum())
    cdef Py_ssize_t[::1] sizes = np.empty(d, np.intp)
    cdef double[::1] distinct = np.empty(lengths.max(initial=0) + 1)
    cdef Py_ssize_t[::1] counts = np.empty(distinct.shape[0], np.intp)
    cdef double[::1] ordered = np.empty(distinct.shape[0])
    cdef uint64_t[::1] keys = np.empty(2 * distinct.shape[0], np.uint64)
    with nogil:
        for j in range(d):
            length = starts[j + 1] - starts[j]
            m = oa_sort(&values[starts[j]], length, &ordered[0], &keys[0]) if length else 0
            m = count_distinct(&ordered[0], m, n_rows - length, &distinct[0], &counts[0])
            n_bins = bins_worth_having(&distinct[0], &counts[0], m, n_rows, max_bins)
            sizes[j] = cut(&distinct[0], &counts[0], m, n_bins, &edges[used])
            used += sizes[j]
    return np.array(edges[:used]), np.asarray(sizes)


cdef int check_bins(const double[::1] edges, const Py_ssize_t[::1] offsets) except -1:
    cdef Py_ssize_t j, d = offsets.shape[0] - 1
    if d < 0 or offsets[0] != 0 or offsets[d] != edges.shape[0] or offsets[d] >= 2**31:
        raise ValueError("offsets must run from 0 to the number of edges, below 2**31")
    for j in range(d):
        if not offsets[j] + 2 <= offsets[j + 1] <= offsets[j] + MAX_BINS + 1:
            raise ValueError("a feature must have from 2 to 256 bins")
    return 0


cdef inline void search(const double* edges, Py_ssize_t n_bins, const double* x, Py_ssize_t n,
                        Py_ssize_t* found) noexcept nogil:
    """Find the bins of `n` values of one feature, by a binary search without branches."""
    cdef Py_ssize_t i, half, left = n_bins - 1
    for i in range(n):
        found[i] = 0
    while left > 1:
        half = left // 2
        for i in range(n):
            found[i] += half & -<Py_ssize_t>(x[i] > edges[found[i] + half - 1])
        left -= half
    for i in range(n):
        if isnan(x[i]):
            found[i] = n_bins - 1


def code_dense(const double[:, ::1] X not None, const double[::1] edges not None,
               const Py_ssize_t[::1] offsets not None, uint8_t[:, ::1] by_row not None,
               uint8_t[:, ::1] by_column not None, Py_ssize_t start, Py_ssize_t stop):
    """Write the bins of rows `start` to `stop`, counted within each feature, in both layouts."""
    cdef Py_ssize_t i, j, size, n = X.shape[0], d = X.shape[1]
    cdef double x[BLOCK]
    cdef Py_ssize_t found[BLOCK]
    cdef uint8_t* across
    cdef uint8_t* down
    cdef Py_ssize_t stride = by_row.shape[1]
    check_bins(edges, offsets)
    if offsets.shape[0] != d + 1 or not 0 <= start <= stop <= n:
        raise ValueError("the offsets or the rows do not match X")
    if by_row.shape[0] != n or stride < d or by_column.shape[0] != d or by_column.shape[1] != n:
        raise ValueError("the outputs do not match X")
    with nogil:
        while start < stop:
            size = min(BLOCK, stop - start)
            for j in range(d):
                for i in range(size):
                    x[i] = X[start + i, j]
                search(&edges[offsets[j]], offsets[j + 1] - offsets[j], x, size, found)
                across, down = &by_row[start, j], &by_column[j, start]
                for i in range(size):
                    across[i * stride] = down[i] = <uint8_t>found[i]
            start += size


def code_entries(const double[::1] values not None, const Py_ssize_t[::1] features not None,
                 const double[::1] edges not None, const Py_ssize_t[::1] offsets not None):
    """Return the bin of each value of the given feature, counted across all the features."""
    cdef Py_ssize_t i, j, found = 0, n = values.shape[0]
    check_bins(edges, offsets)
    if features.shape[0] != n:
        raise ValueError("each value needs a feature")
    for i in range(n):
        if not 0 <= features[i] < offsets.shape[0] - 1:
            raise ValueError("a feature is out of range")
    cdef int32_t[::1] bins = np.empty(n, np.int32)
    with nogil:
        for i in range(n):
            j = features[i]
            search(&edges[offsets[j]], offsets[j + 1] - offsets[j], &values[i], 1, &found)
            bins[i] = <int32_t>(offsets[j] + found)
    return np.asarray(bins)
