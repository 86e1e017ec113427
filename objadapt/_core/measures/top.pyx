"""The measures of the top of each row's ranking. Only the relevant labels are ever placed."""

cimport cython
from libc.math cimport NAN, log2
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from .ladder cimport Ladder, allocate, build, merge_sort, place_of, release

import numpy as np


cdef extern from "measures/measures.h" nogil:
    bint oa_all_finite(const double* x, Py_ssize_t n)
    Py_ssize_t oa_gather_positives(const uint8_t*, const double*, Py_ssize_t n, double* out)
    void oa_place_levels(const double* x, Py_ssize_t n, const double* levels, Py_ssize_t m,
                         Py_ssize_t* above, Py_ssize_t* at_least)


cdef enum:
    FEW = 24  # up to this many levels, vector comparisons beat a ladder


@cython.final
cdef class _Placer:
    cdef Ladder ladder
    cdef double[::1] levels, others, spare
    cdef Py_ssize_t[::1] above, at_least, counts

    def __cinit__(self, Py_ssize_t width):
        if not allocate(&self.ladder, width):
            raise MemoryError()
        self.levels, self.others, self.spare = np.empty((3, width + 1))
        self.above, self.at_least, self.counts = np.empty((3, 2 * width + 4), np.intp)

    def __dealloc__(self):
        release(&self.ladder)

    cdef void place(self, const double* x, Py_ssize_t n, Py_ssize_t m) noexcept nogil:
        """Count how many of `x` lie above each of `m` levels, and how many not below."""
        cdef Py_ssize_t i, k
        if m <= FEW:
            oa_place_levels(x, n, &self.levels[0], m, &self.above[0], &self.at_least[0])
            return
        memcpy(self.ladder.values, &self.levels[0], m * sizeof(double))
        build(&self.ladder, m)
        memset(&self.counts[0], 0, (2 * m + 3) * sizeof(Py_ssize_t))
        for i in range(n):
            k = place_of(&self.ladder, x[i])
            self.counts[2 * k + (x[i] > self.ladder.rungs[k])] += 1
        for k in range(2 * m, -1, -1):
            self.counts[k] += self.counts[k + 1]
        for i in range(m):
            k = place_of(&self.ladder, self.levels[i])
            self.at_least[i], self.above[i] = self.counts[2 * k], self.counts[2 * k + 1]


cdef int check(const Py_ssize_t* a, const Py_ssize_t* b, Py_ssize_t k) except -1:
    if a[0] != b[0] or a[1] != b[1] or a[0] == 0 or not 0 < k <= a[1]:
        raise ValueError("the two matrices must have one shape, and at least k columns")
    return 0


def precision(const uint8_t[:, ::1] codes not None, const double[:, ::1] scores not None,
              Py_ssize_t k):
    """Return each row's precision at k, NaN if none is observed; None if a score is not finite."""
    check(codes.shape, scores.shape, k)
    cdef Py_ssize_t i, j, m, negatives, hits, width = codes.shape[1]
    cdef _Placer placer = _Placer(width)
    if not oa_all_finite(&scores[0, 0], scores.shape[0] * width):
        return None
    result = np.empty(codes.shape[0])
    cdef double[::1] out = result
    with nogil:
        for i in range(codes.shape[0]):
            m = oa_gather_positives(&codes[i, 0], &scores[i, 0], width, &placer.levels[0])
            merge_sort(&placer.levels[0], m, &placer.spare[0])
            negatives = hits = 0
            for j in range(width):
                placer.others[negatives] = scores[i, j]
                negatives += codes[i, j] == 0
            placer.place(&placer.others[0], negatives, m)
            for j in range(m):
                hits += placer.at_least[j] + m - j <= k
            out[i] = <double>hits / min(k, m + negatives) if m + negatives else NAN
    return result


def ndcg(const double[:, ::1] gains not None, const double[:, ::1] scores not None, Py_ssize_t k):
    """Return each row's NDCG at k, where tied labels share their places.

    Returns None if a number is not finite, or a gain is negative.
    """
    check(gains.shape, scores.shape, k)
    cdef Py_ssize_t i, j, m, first, last, width = gains.shape[1]
    cdef _Placer placer = _Placer(width)
    cdef double[::1] worth = np.zeros(width + 1)  # of the first so many places
    cdef double found, ideal
    cdef bint bad = False
    result = np.empty(gains.shape[0])
    cdef double[::1] out = result
    with nogil:
        for j in range(width):
            worth[j + 1] = worth[j] + (1 / log2(j + 2) if j < k else 0)
        for i in range(gains.shape[0]):
            bad = not (oa_all_finite(&scores[i, 0], width) and oa_all_finite(&gains[i, 0], width))
            if bad:
                break
            m, found, ideal = 0, 0, 0
            for j in range(width):
                placer.levels[m], placer.others[m] = scores[i, j], gains[i, j]
                m += gains[i, j] != 0
            placer.place(&scores[i, 0], width, m)
            for j in range(m):
                first, last = placer.above[j], placer.at_least[j]
                found += placer.others[j] * (worth[last] - worth[first]) / (last - first)
            merge_sort(&placer.others[0], m, &placer.spare[0])
            bad = m > 0 and placer.others[0] < 0
            if bad:
                break
            for j in range(min(m, k)):
                ideal += placer.others[m - 1 - j] * (worth[j + 1] - worth[j])
            out[i] = found / ideal if ideal else 0
    return None if bad else result
