"""What each cut through a list of scores would predict."""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from .ladder cimport Ladder, allocate, build, place_of, release

import numpy as np


cdef extern from "measures/measures.h" nogil:
    bint oa_all_finite(const double* x, Py_ssize_t n)
    Py_ssize_t oa_count_code(const uint8_t* codes, Py_ssize_t n, uint8_t code)
    Py_ssize_t oa_gather_positives(const uint8_t*, const double*, Py_ssize_t n, double* out)


def curve(
    const uint8_t[::1] codes not None, const double[::1] scores not None, const double[::1] weights
):
    """Describe the cuts worth trying: above all scores, and just below each positive's, descending.

    Return four rows: the lowest score that each cut accepts (inf for none), the highest that it
    rejects (-inf for none), and the weights of the positives and the negatives that it accepts.
    Entries with a code above 1 are left out, and weights must be positive.
    """
    cdef Py_ssize_t i, k, m, n = codes.shape[0], n_cuts = 1
    if scores.shape[0] != n or n == 0 or (weights is not None and weights.shape[0] != n):
        raise ValueError("codes, scores and weights must have one length, and not be empty")
    if not oa_all_finite(&scores[0], n):
        raise ValueError("the scores are not finite; scale the features or the weights down")
    m = oa_count_code(&codes[0], n, 1)
    # For each rung: the weight of the negatives on or above it and below the next, that of the
    # positives on it, and the highest of those negatives' scores.
    cdef double[:, ::1] gaps = np.zeros((m + 1, 3))
    result = np.zeros((4, m + 1))
    cdef double[:, ::1] out = result
    cdef bint weighted = weights is not None
    cdef Ladder ladder
    try:
        if not allocate(&ladder, m + 1):
            raise MemoryError()
        with nogil:
            ladder.values[0] = 0  # without positives, any rung will do
            oa_gather_positives(&codes[0], &scores[0], n if m else 0, ladder.values)
            build(&ladder, max(m, 1))
            for k in range(m + 1):
                gaps[k, 2] = ladder.rungs[k]
            for i in range(n):
                if codes[i] < 2:
                    k = min(place_of(&ladder, scores[i]), m)
                    gaps[k, codes[i]] += weights[i] if weighted else 1
                    gaps[k, 2] = max(gaps[k, 2], scores[i])
            out[0, 0] = INFINITY
            for k in range(m, 0, -1):
                if gaps[k, 1] > 0:  # of equal rungs, the last holds the weight
                    out[1, n_cuts - 1] = gaps[k, 2]
                    out[0, n_cuts] = ladder.rungs[k]
                    out[2, n_cuts] = out[2, n_cuts - 1] + gaps[k, 1]
                    out[3, n_cuts] = out[3, n_cuts - 1] + gaps[k, 0]
                    n_cuts += 1
            out[1, n_cuts - 1] = gaps[0, 2]
    finally:
        release(&ladder)
    return result[:, :n_cuts]
