"""Linear algebra on coefficients of shape (stripes, columns, 16): 16 labels to a stripe.

Each function works on the stripes from `start` to `stop`, so that threads can share a call.
"""

import numpy as np

from cython cimport floating
from libc.stdint cimport INT32_MAX, int32_t


cdef extern from "rankers/stripes.h" nogil:
    enum: OA_LANES, OA_MOST_VECTORS, OA_MOST_RANK

    ctypedef struct oa_design:
        Py_ssize_t n_rows, n_columns
        const Py_ssize_t* start
        const int32_t* columns
        const void* values
        const void* mean

    void oa_forward_f32(const oa_design*, const float*, float*, Py_ssize_t)
    void oa_forward_f64(const oa_design*, const double*, double*, Py_ssize_t)
    void oa_backward_f32(const oa_design*, const float*, float*, Py_ssize_t)
    void oa_backward_f64(const oa_design*, const double*, double*, Py_ssize_t)
    void oa_combine_f32(float*, const float**, const double*, int, const float**, double*, int,
                        Py_ssize_t, Py_ssize_t)
    void oa_combine_f64(double*, const double**, const double*, int, const double**, double*, int,
                        Py_ssize_t, Py_ssize_t)
    double oa_precondition_f32(const float*, const float*, Py_ssize_t, Py_ssize_t, const float*,
                               const float*, float*, int)
    double oa_precondition_f64(const double*, const double*, Py_ssize_t, Py_ssize_t, const double*,
                               const double*, double*, int)


cdef size_t address(array):
    return array.__array_interface__["data"][0]


cdef class Design:
    """A CSR matrix less the row `mean`, with a column of ones appended, held in `dtype`."""

    cdef oa_design c
    cdef tuple buffers  # private copies, so nobody can put an index out of range
    cdef size_t itemsize

    def __cinit__(self, indptr, indices, values, mean, dtype):
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise TypeError(f"dtype must be float32 or float64; got {dtype}")
        start, indices = np.array(indptr, np.intp), np.asarray(indices)
        values, mean = np.array(values, dtype), np.array(mean, dtype)
        if not (start.ndim == indices.ndim == values.ndim == mean.ndim == 1 and len(start) > 1
                and start[0] == 0 and start.max() == len(indices) == len(values)
                and (np.diff(start) >= 0).all() and len(mean) < INT32_MAX):
            raise ValueError("indptr, indices and values do not form a CSR matrix with rows")
        if len(indices) and not 0 <= indices.min() <= indices.max() < len(mean):
            raise ValueError(f"indices must be from 0 to {len(mean) - 1}")
        columns = indices.astype(np.int32)
        self.buffers, self.itemsize = (start, columns, values, mean), values.itemsize
        self.c.n_rows, self.c.n_columns = len(start) - 1, len(mean)
        self.c.start = <const Py_ssize_t*> address(start)
        self.c.columns = <const int32_t*> address(columns)
        self.c.values, self.c.mean = <void*> address(values), <void*> address(mean)


cdef int check_product(Design design, const floating[:, :, ::1] coef,
                       const floating[:, ::1] scores, Py_ssize_t start, Py_ssize_t stop) except -1:
    if sizeof(floating) != design.itemsize:
        raise TypeError("the arrays must have the design's dtype")
    if (coef.shape[1] <= design.c.n_columns or coef.shape[2] != OA_LANES
            or scores.shape[0] != design.c.n_rows or scores.shape[1] != coef.shape[0] * OA_LANES
            or not 0 <= start <= stop <= coef.shape[0]):
        raise ValueError("the shapes must be (stripes, over the columns, 16) and "
                         "(rows, stripes * 16), and start:stop must be stripes")
    return 0


def forward(Design design not None, const floating[:, :, ::1] coef not None,
            floating[:, ::1] scores not None, Py_ssize_t start, Py_ssize_t stop):
    """Write ``design @ coef`` to `scores`. Any further columns of `coef` are ignored."""
    check_product(design, coef, scores, start, stop)
    cdef Py_ssize_t s, width = scores.shape[1]
    with nogil:
        for s in range(start, stop):
            if floating is float:
                oa_forward_f32(&design.c, &coef[s, 0, 0], &scores[0, s * OA_LANES], width)
            else:
                oa_forward_f64(&design.c, &coef[s, 0, 0], &scores[0, s * OA_LANES], width)


def backward(Design design not None, const floating[:, ::1] slopes not None,
             floating[:, :, ::1] out not None, Py_ssize_t start, Py_ssize_t stop):
    """Write ``design.T @ slopes`` to the first columns of `out`."""
    check_product(design, out, slopes, start, stop)
    cdef Py_ssize_t s, width = slopes.shape[1]
    with nogil:
        for s in range(start, stop):
            if floating is float:
                oa_backward_f32(&design.c, &slopes[0, s * OA_LANES], &out[s, 0, 0], width)
            else:
                oa_backward_f64(&design.c, &slopes[0, s * OA_LANES], &out[s, 0, 0], width)


cdef int find_data(list vectors, const floating[:, :, ::1] like, const floating** data) except -1:
    cdef const floating[:, :, ::1] vector
    if len(vectors) > OA_MOST_VECTORS:
        raise ValueError(f"there can be at most {OA_MOST_VECTORS} vectors")
    for i in range(len(vectors)):
        vector = vectors[i]
        if (vector is None or vector.shape[0] != like.shape[0] or vector.shape[1] != like.shape[1]
                or vector.shape[2] != OA_LANES):
            raise ValueError("the vectors must have one shape")
        data[i] = &vector[0, 0, 0]
    return 0


cdef int check_vector(const floating[:, :, ::1] v, Py_ssize_t start, Py_ssize_t stop) except -1:
    if not (v.shape[0] and v.shape[1] and v.shape[2] == OA_LANES
            and 0 <= start <= stop <= v.shape[0]):
        raise ValueError("the shape must be (stripes, columns, 16), and start:stop must be stripes")
    return 0


def combine(floating[:, :, ::1] out not None, factors, vectors, partners,
            Py_ssize_t start, Py_ssize_t stop):
    """Set `out` to the sum of `factors` times `vectors`, unless there are none.

    Returns each stripe's inner products of `out` with the `partners`, which are found in the same
    pass. `out` may be among the vectors and the partners.
    """
    cdef const floating* sources[OA_MOST_VECTORS]
    cdef const floating* others[OA_MOST_VECTORS]
    cdef double multipliers[OA_MOST_VECTORS]
    cdef list held = list(vectors), held_partners = list(partners)
    check_vector(out, start, stop)
    find_data(held, out, sources)
    find_data(held_partners, out, others)
    cdef int i, n_sources = len(held), n_others = len(held_partners)
    if len(factors) != n_sources:
        raise ValueError("there must be one factor a vector")
    for i in range(n_sources):
        multipliers[i] = factors[i]
    result = np.zeros((stop - start, OA_MOST_VECTORS))
    cdef double[:, ::1] products = result
    cdef Py_ssize_t s, size = out.shape[1] * OA_LANES
    with nogil:
        for s in range(start, stop):
            if floating is float:
                oa_combine_f32(&out[0, 0, 0], sources, multipliers, n_sources, others,
                               &products[s - start, 0], n_others, s * size, (s + 1) * size)
            else:
                oa_combine_f64(&out[0, 0, 0], sources, multipliers, n_sources, others,
                               &products[s - start, 0], n_others, s * size, (s + 1) * size)
    return result[:, :n_others]


def precondition(const floating[::1] diagonal not None, const floating[:, ::1] basis not None,
                 const floating[::1] curvature not None, const floating[:, :, ::1] shrink not None,
                 floating[:, :, ::1] vector not None, bint in_place,
                 Py_ssize_t start, Py_ssize_t stop):
    """Return each stripe's v'Kv, and replace v by Kv if `in_place`.

    For label l, K = R (I - basis' diag(shrink_l) basis) R, with R^-2 = I + curvature_l diagonal.
    `basis` has one direction a row, a multiple of 4 of them, and `shrink` is in stripes.
    """
    check_vector(vector, start, stop)
    check_vector(shrink, start, stop)
    cdef Py_ssize_t s, size = vector.shape[1], rank = basis.shape[0]
    if (diagonal.shape[0] != size or basis.shape[1] != size or shrink.shape[1] != rank
            or rank % 4 or rank > OA_MOST_RANK or curvature.shape[0] != vector.shape[0] * OA_LANES):
        raise ValueError("the parts of the preconditioner do not fit the vector or one another")
    result = np.empty(stop - start)
    cdef double[::1] norms = result
    with nogil:
        for s in range(start, stop):
            if floating is float:
                norms[s - start] = oa_precondition_f32(
                    &diagonal[0], &basis[0, 0], size, rank, &curvature[s * OA_LANES],
                    &shrink[s, 0, 0], &vector[s, 0, 0], in_place)
            else:
                norms[s - start] = oa_precondition_f64(
                    &diagonal[0], &basis[0, 0], size, rank, &curvature[s * OA_LANES],
                    &shrink[s, 0, 0], &vector[s, 0, 0], in_place)
    return result
