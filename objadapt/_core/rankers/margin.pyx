"""The four terms of MarginRanker's objective: value, gradient and curvature in the scores."""

import numpy as np

from cython cimport floating
from libc.stdint cimport INT32_MAX, int32_t, uint8_t


cdef extern from "rankers/margin.h" nogil:
    const Py_ssize_t OA_LANES
    const Py_ssize_t BLOCK "OA_ROW_BLOCK"

    ctypedef struct oa_targets:
        Py_ssize_t n_rows, n_labels, width, most_in_row
        const uint8_t* negative
        const Py_ssize_t* row_start
        const int32_t* row_labels
        const Py_ssize_t* label_start
        const int32_t* label_rows
        const double* row_weight
        const double* row_share
        const double* row_negatives
        const double* label_negatives

    int oa_row_terms_f32(const oa_targets*, double, double, double, Py_ssize_t, Py_ssize_t,
                         const float*, float*, float*, double*)
    int oa_row_terms_f64(const oa_targets*, double, double, double, Py_ssize_t, Py_ssize_t,
                         const double*, double*, double*, double*)
    int oa_label_term_f32(const oa_targets*, double, Py_ssize_t, Py_ssize_t,
                          const float*, float*, float*, double*)
    int oa_label_term_f64(const oa_targets*, double, Py_ssize_t, Py_ssize_t,
                          const double*, double*, double*, double*)

LANES = OA_LANES


cdef class Targets:
    """The positive and the negative entries of a label matrix, indexed by row and by label.

    An entry that is in neither mask, or in a row of weight 0, is left out of every term. Scores
    and their gradient have `shape`: the labels are padded to `n_stripes` stripes of 16. The
    rows fall into `n_blocks` blocks.
    """

    cdef oa_targets c
    cdef list buffers  # private, so nobody can put an index out of range
    cdef readonly tuple shape
    cdef readonly Py_ssize_t n_blocks, n_stripes, n_labels

    def __cinit__(self, positive, negative, row_weight):
        positive, negative = np.asarray(positive, bool), np.asarray(negative, bool)
        weight = np.array(row_weight, np.float64)
        if positive.ndim != 2 or negative.shape != positive.shape:
            raise ValueError("positive and negative must be 2-D masks of one shape")
        n_rows, n_labels = positive.shape
        if weight.shape != (n_rows,):
            raise ValueError(f"row_weight must have shape ({n_rows},); got {weight.shape}")
        if not (0 < n_rows < INT32_MAX and 0 < n_labels < INT32_MAX - OA_LANES):
            raise ValueError(f"the targets must have 1 to 2**31 rows and labels; got {n_rows} rows "
                             f"and {n_labels} labels")
        width = (n_labels + OA_LANES - 1) // OA_LANES * OA_LANES
        self.shape, self.n_labels = (n_rows, width), n_labels
        self.c.n_rows, self.c.n_labels, self.c.width = n_rows, n_labels, width
        self.n_blocks, self.n_stripes = (n_rows + BLOCK - 1) // BLOCK, width // OA_LANES
        self.buffers = []

        counted = weight > 0
        mask = np.zeros(self.shape, bool)
        np.logical_and(negative, counted[:, None], out=mask[:, :n_labels])
        rows, labels = np.divmod(np.flatnonzero(positive), n_labels)
        rows, labels = rows[counted[rows]], labels[counted[rows]]
        if len(rows) > INT32_MAX - OA_LANES:
            raise ValueError("the targets must have fewer than 2**31 positives")
        mask[rows, labels] = False
        in_row, in_label = np.bincount(rows, None, n_rows), np.bincount(labels, None, width)
        by_label = np.argsort(labels.astype(np.min_scalar_type(width)), kind="stable")

        self.c.most_in_row = in_row.max()
        self.c.negative = <const uint8_t*> self.keep(mask, bool)
        self.c.row_start = <const Py_ssize_t*> self.keep(np.append(0, in_row.cumsum()), np.intp)
        self.c.row_labels = <const int32_t*> self.keep(labels, np.int32)
        self.c.label_start = <const Py_ssize_t*> self.keep(np.append(0, in_label.cumsum()), np.intp)
        self.c.label_rows = <const int32_t*> self.keep(rows[by_label], np.int32)
        self.c.row_weight = <const double*> self.keep(weight, np.float64)
        self.c.row_share = <const double*> self.keep(weight / np.maximum(in_row, 1), np.float64)
        self.count_negatives()

    cdef char* keep(self, values, dtype) except NULL:
        array = np.ascontiguousarray(values, dtype) if len(values) else np.zeros(1, dtype)
        self.buffers.append(array)
        return <char*> <size_t> array.__array_interface__["data"][0]

    cdef int count_negatives(self) except -1:
        cdef double* by_row = <double*> self.keep(np.zeros(self.c.n_rows), np.float64)
        cdef double* by_label = <double*> self.keep(np.zeros(self.c.width), np.float64)
        cdef Py_ssize_t i, label, width = self.c.width
        cdef const uint8_t* negative
        cdef int32_t count
        cdef double weight
        with nogil:
            for i in range(self.c.n_rows):
                negative, weight, count = self.c.negative + i * width, self.c.row_weight[i], 0
                for label in range(width):
                    count += negative[label]
                    by_label[label] += weight * negative[label]
                by_row[i] = count
        self.c.row_negatives, self.c.label_negatives = by_row, by_label
        return 0


cdef int check_shapes(Targets targets, const floating[:, ::1] scores,
                      floating[:, ::1] gradient) except -1:
    if (scores.shape[0] != targets.c.n_rows or scores.shape[1] != targets.c.width
            or gradient.shape[0] != targets.c.n_rows or gradient.shape[1] != targets.c.width):
        raise ValueError(f"scores and gradient must have shape {targets.shape}")
    return 0


def row_terms(Targets targets not None, double labelwise, double top, double squared,
              const floating[:, ::1] scores not None, floating[:, ::1] gradient not None,
              floating[:, ::1] curvature, double[::1] values not None,
              Py_ssize_t start, Py_ssize_t stop):
    """Write the weighted label-wise, top and squared terms for the blocks from `start` to `stop`.

    `values` gets each block's value. `curvature`, unless it is None, gets a row for each block:
    the Hessian's diagonal, summed over the block's rows.
    """
    check_shapes(targets, scores, gradient)
    if (values.shape[0] != targets.n_blocks or not 0 <= start <= stop <= targets.n_blocks
            or curvature is not None and (curvature.shape[0] != targets.n_blocks
                                          or curvature.shape[1] != targets.c.width)):
        raise ValueError("values, curvature and start:stop must fit the blocks of the targets")
    cdef floating* bends = NULL
    cdef Py_ssize_t block, first, last
    cdef int failed = 0
    with nogil:
        for block in range(start, stop):
            first, last = block * BLOCK, min((block + 1) * BLOCK, targets.c.n_rows)
            if curvature is not None:
                bends = &curvature[block, 0]
            if floating is float:
                failed |= oa_row_terms_f32(&targets.c, labelwise, top, squared, first, last,
                                           &scores[0, 0], &gradient[0, 0], bends, &values[block])
            else:
                failed |= oa_row_terms_f64(&targets.c, labelwise, top, squared, first, last,
                                           &scores[0, 0], &gradient[0, 0], bends, &values[block])
    if failed:
        raise MemoryError


def label_term(Targets targets not None, double instancewise,
               const floating[:, ::1] scores not None, floating[:, ::1] gradient not None,
               floating[::1] curvature not None, double[::1] values not None,
               Py_ssize_t start, Py_ssize_t stop):
    """Add the weighted instance-wise term to `gradient`, for the labels from `start` to `stop`.

    All of a stripe's `gradient` is written, so two threads must not share one.
    `values` gets each label's value, and `curvature` the Hessian's diagonal summed over its rows.
    """
    check_shapes(targets, scores, gradient)
    if (values.shape[0] != targets.c.width or curvature.shape[0] != targets.c.width
            or not 0 <= start <= stop <= targets.c.n_labels):
        raise ValueError("values, curvature and start:stop must fit the labels of the targets")
    cdef Py_ssize_t end
    cdef int failed = 0
    with nogil:
        while start < stop:
            end = min(stop, (start // OA_LANES + 1) * OA_LANES)
            if floating is float:
                failed |= oa_label_term_f32(&targets.c, instancewise, start, end, &scores[0, 0],
                                            &gradient[0, 0], &curvature[0], &values[0])
            else:
                failed |= oa_label_term_f64(&targets.c, instancewise, start, end, &scores[0, 0],
                                            &gradient[0, 0], &curvature[0], &values[0])
            start = end
    if failed:
        raise MemoryError
