"""Multi-label measures. A target is one byte: 0, 1, or 2 for "not observed"."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, nextafter
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .ladder cimport Ladder, allocate, build, place_of, release

import numpy as np


cdef extern from "measures/measures.h" nogil:
    int oa_encode_doubles(const double* y, uint8_t* codes, Py_ssize_t n)
    int oa_encode_integers(const int64_t* y, uint8_t* codes, Py_ssize_t n)
    bint oa_all_finite(const double* x, Py_ssize_t n)
    Py_ssize_t oa_count_code(const uint8_t* codes, Py_ssize_t n, uint8_t code)
    Py_ssize_t oa_gather_positives(const uint8_t*, const double*, Py_ssize_t n, double* out)
    void oa_count_negatives(
        const uint8_t*, const double*, Py_ssize_t n, const double* levels, Py_ssize_t m, int64_t*
    )
    void oa_rank_among(const double* x, Py_ssize_t n, int64_t* ranks)
    void oa_row_confusion(const uint8_t*, const uint8_t*, Py_ssize_t, double* hits, double* errors)
    void oa_add_confusion(const uint8_t*, const uint8_t*, Py_ssize_t, double w, double*, double*)


cdef enum Measure:
    RANKING_LOSS, COVERAGE, AVERAGE_PRECISION, ONE_ERROR, AUC

cdef enum:
    FEW = 40        # up to this many levels, vector comparisons beat a ladder
    TILE = 16       # columns that are transposed together
    SLAB = 1 << 22  # entries between two looks for Ctrl-C

cdef dict MEASURES = {
    "ranking_loss": RANKING_LOSS,
    "coverage": COVERAGE,
    "average_precision": AVERAGE_PRECISION,
    "one_error": ONE_ERROR,
    "auc": AUC,
}


cdef struct Tally:
    double positives, negatives
    double misordered  # (positive, negative) pairs in which the negative scores at least as much
    double tied        # those of them with equal scores
    double precision   # the sum over the positives of the precision at their score


@cython.final
cdef class _Judge:
    """Measures one list of scores at a time: a row, a column or the whole matrix."""

    cdef Ladder ladder
    cdef double* mass  # for each rung: the negatives above it, those on it, and the positives on it
    cdef Measure measure

    def __cinit__(self, Measure measure, Py_ssize_t max_positives):
        self.measure = measure
        self.mass = <double*>malloc(3 * (max_positives + 1) * sizeof(double))
        if not allocate(&self.ladder, max_positives) or self.mass == NULL:
            raise MemoryError()

    def __dealloc__(self):
        release(&self.ladder)
        free(self.mass)

    cdef double value(
        self, const uint8_t* codes, const double* scores, const double* weights, Py_ssize_t n
    ) noexcept nogil:
        """The measure of finite scores, or NaN if it is undefined. `weights` may be NULL."""
        cdef Py_ssize_t m = oa_gather_positives(codes, scores, n, self.ladder.values)
        cdef Tally tally
        if m == 0:
            return NAN
        if self.measure == COVERAGE or self.measure == ONE_ERROR:
            return self.by_extreme(codes, scores, n, m)
        if weights == NULL and (2 * m if self.measure == AUC else m) <= FEW:
            tally = self.by_comparing(codes, scores, n, m)
        else:
            tally = self.by_ladder(codes, scores, weights, n, m)
        if self.measure == AVERAGE_PRECISION:
            return tally.precision / tally.positives
        if tally.positives == 0 or tally.negatives == 0:
            return NAN
        if self.measure == RANKING_LOSS:
            return tally.misordered / (tally.positives * tally.negatives)
        return 1 - (tally.misordered - tally.tied / 2) / (tally.positives * tally.negatives)

    cdef double by_extreme(
        self, const uint8_t* codes, const double* scores, Py_ssize_t n, Py_ssize_t m
    ) noexcept nogil:
        cdef double lowest = INFINITY, highest = -INFINITY
        cdef int64_t count = 0
        cdef Py_ssize_t k
        for k in range(m):
            lowest = min(lowest, self.ladder.values[k])
            highest = max(highest, self.ladder.values[k])
        if self.measure == COVERAGE:
            oa_count_negatives(codes, scores, n, &lowest, 1, &count)
            return count + m - 1
        oa_count_negatives(codes, scores, n, &highest, 1, &count)
        return count > 0

    cdef Tally by_comparing(
        self, const uint8_t* codes, const double* scores, Py_ssize_t n, Py_ssize_t m
    ) noexcept nogil:
        cdef double levels[FEW]
        cdef int64_t counts[FEW]
        cdef int64_t ranks[FEW]
        cdef Py_ssize_t k, n_levels = 2 * m if self.measure == AUC else m
        cdef Tally tally = Tally(m, oa_count_code(codes, n, 0), 0, 0, 0)
        for k in range(m):
            levels[k] = self.ladder.values[k]
        for k in range(m, n_levels):  # "at least the next float" is "above"
            levels[k] = nextafter(levels[k - m], INFINITY)
        memset(counts, 0, n_levels * sizeof(int64_t))
        oa_count_negatives(codes, scores, n, levels, n_levels, counts)
        for k in range(m):
            tally.misordered += counts[k]
        for k in range(m, n_levels):
            tally.tied += counts[k - m] - counts[k]
        if self.measure == AVERAGE_PRECISION:
            oa_rank_among(levels, m, ranks)
            for k in range(m):
                tally.precision += <double>ranks[k] / (ranks[k] + counts[k])
        return tally

    cdef Tally by_ladder(
        self,
        const uint8_t* codes,
        const double* scores,
        const double* weights,
        Py_ssize_t n,
        Py_ssize_t m,
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double* mass = self.mass
        cdef double weight, on_rung
        cdef Tally tally = Tally(0, 0, 0, 0, 0)
        build(&self.ladder, m)
        cdef Ladder ladder = self.ladder  # a copy that the stores below cannot alias
        memset(mass, 0, 3 * (m + 1) * sizeof(double))
        for i in range(n):
            k = place_of(&ladder, scores[i])
            weight = (codes[i] < 2) * (1.0 if weights == NULL else weights[i])
            mass[3 * k + (ladder.rungs[k] >= scores[i]) + (codes[i] == 1)] += weight
        for k in range(m, -1, -1):
            on_rung = mass[3 * k + 2]
            tally.negatives += mass[3 * k] + mass[3 * k + 1]
            if on_rung > 0:
                tally.positives += on_rung
                tally.misordered += on_rung * tally.negatives
                tally.tied += on_rung * mass[3 * k + 1]
                tally.precision += on_rung * tally.positives / (tally.positives + tally.negatives)
        return tally


cdef int check_shapes(const Py_ssize_t* a, const Py_ssize_t* b) except -1:
    if a[0] != b[0] or a[1] != b[1] or a[0] == 0 or a[1] == 0:
        raise ValueError("the two matrices must have one shape, and not be empty")
    return 0


cdef const double* row_weights(const double[::1] weights, Py_ssize_t n) except? NULL:
    if weights is None:
        return NULL
    if weights.shape[0] != n:
        raise ValueError("weights must have one value a row")
    return &weights[0]


def encode(values, uint8_t[::1] codes not None):
    """Write the codes of flat float64 or int64 `values`, 3 if none fits. Return the largest."""
    cdef const double[::1] doubles
    cdef const int64_t[::1] integers
    cdef Py_ssize_t n = codes.shape[0]
    cdef int largest
    if len(values) != n or n == 0:
        raise ValueError("values and codes must have one length, and not be empty")
    if values.dtype.kind == "f":
        doubles = values
        with nogil:
            largest = oa_encode_doubles(&doubles[0], &codes[0], n)
    else:
        integers = values
        with nogil:
            largest = oa_encode_integers(&integers[0], &codes[0], n)
    return largest


def by_row(str measure, const uint8_t[:, ::1] codes not None, const double[:, ::1] scores not None):
    """Return each row's measure, NaN if it has none. Return None if a score is not finite."""
    check_shapes(codes.shape, scores.shape)
    cdef Py_ssize_t i, start = 0, stop, n = codes.shape[0], width = codes.shape[1]
    cdef _Judge judge = _Judge(MEASURES[measure], width)
    result = np.empty(n)
    cdef double[::1] out = result
    while start < n:
        stop = min(start + 1 + SLAB // width, n)
        with nogil:
            for i in range(start, stop):
                if not oa_all_finite(&scores[i, 0], width):
                    with gil:
                        return None
                out[i] = judge.value(&codes[i, 0], &scores[i, 0], NULL, width)
        PyErr_CheckSignals()
        start = stop
    return result


def auc_by_column(
    const uint8_t[:, ::1] codes not None,
    const double[:, ::1] scores not None,
    const double[::1] weights,
):
    """Return each column's AUC, NaN if it has none. Return None if a score is not finite."""
    check_shapes(codes.shape, scores.shape)
    cdef Py_ssize_t i, j, start, size, n = codes.shape[0], width = codes.shape[1]
    cdef const double* weight = row_weights(weights, n)
    cdef _Judge judge = _Judge(AUC, n)
    # An odd number of cache lines a column keeps the tile's columns out of one cache set.
    shape = (min(width, TILE), (n + 127) // 128 * 128 + 72)
    cdef uint8_t[:, ::1] tile_codes = np.empty(shape, np.uint8)
    cdef double[:, ::1] tile = np.empty(shape)
    result = np.empty(width)
    cdef double[::1] out = result
    for start in range(0, width, TILE):
        size = min(width - start, TILE)
        with nogil:
            for i in range(n):
                for j in range(size):
                    tile[j, i] = scores[i, start + j]
                    tile_codes[j, i] = codes[i, start + j]
            for j in range(size):
                if not oa_all_finite(&tile[j, 0], n):
                    with gil:
                        return None
                out[start + j] = judge.value(&tile_codes[j, 0], &tile[j, 0], weight, n)
        PyErr_CheckSignals()
    return result


def auc(
    const uint8_t[::1] codes not None, const double[::1] scores not None, const double[::1] weights
):
    """Return the AUC of one list, NaN if it has none. Return None if a score is not finite."""
    cdef Py_ssize_t n = codes.shape[0]
    cdef double value
    if scores.shape[0] != n or n == 0:
        raise ValueError("codes and scores must have one length, and not be empty")
    cdef const double* weight = row_weights(weights, n)
    if not oa_all_finite(&scores[0], n):
        return None
    cdef _Judge judge = _Judge(AUC, oa_count_code(&codes[0], n, 1))
    with nogil:
        value = judge.value(&codes[0], &scores[0], weight, n)
    return value


def auc_of_sorted(const double[::1] positives not None, const double[::1] negatives not None):
    """Return the AUC of two ascending lists of scores, NaN if one is empty."""
    cdef Py_ssize_t i, below = 0, not_above = 0, m = positives.shape[0], n = negatives.shape[0]
    cdef double total = 0
    with nogil:
        for i in range(m):
            while below < n and negatives[below] < positives[i]:
                below += 1
            not_above = max(not_above, below)
            while not_above < n and negatives[not_above] == positives[i]:
                not_above += 1
            total += below + not_above
    return total / (2.0 * m * n) if m and n else NAN


def confusion_by_row(const uint8_t[:, ::1] codes not None, const uint8_t[:, ::1] guess not None):
    """Return each row's true positives and its errors, as a (2, rows) array."""
    check_shapes(codes.shape, guess.shape)
    result = np.empty((2, codes.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            oa_row_confusion(&codes[i, 0], &guess[i, 0], codes.shape[1], &out[0, i], &out[1, i])
    return result


def confusion_by_column(
    const uint8_t[:, ::1] codes not None,
    const uint8_t[:, ::1] guess not None,
    const double[::1] weights,
):
    """Return each column's weighted true positives and its errors, as a (2, columns) array."""
    check_shapes(codes.shape, guess.shape)
    cdef const double* weight = row_weights(weights, codes.shape[0])
    result = np.zeros((2, codes.shape[1]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            oa_add_confusion(
                &codes[i, 0],
                &guess[i, 0],
                codes.shape[1],
                1.0 if weight == NULL else weight[i],
                &out[0, 0],
                &out[1, 0],
            )
    return result
