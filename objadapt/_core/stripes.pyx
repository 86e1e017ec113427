"""Products of a sparse matrix with coefficients that are stored in stripes of 16 labels."""

import numpy as np

from cython cimport floating
from libc.stdint cimport INT32_MAX, int32_t


cdef extern from "stripes.h" nogil:
    const Py_ssize_t OA_LANES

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
    if (coef.shape[1] != design.c.n_columns + 1 or coef.shape[2] != OA_LANES
            or scores.shape[0] != design.c.n_rows or scores.shape[1] != coef.shape[0] * OA_LANES
            or not 0 <= start <= stop <= coef.shape[0]):
        raise ValueError("the shapes must be (stripes, columns + 1, 16) and (rows, stripes * 16), "
                         "and start:stop must be stripes")
    return 0


def forward(Design design not None, const floating[:, :, ::1] coef not None,
            floating[:, ::1] scores not None, Py_ssize_t start, Py_ssize_t stop):
    """Write ``design @ coef`` to `scores`, for the stripes from `start` to `stop`."""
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
    """Write ``design.T @ slopes`` to `out`, for the stripes from `start` to `stop`."""
    check_product(design, out, slopes, start, stop)
    cdef Py_ssize_t s, width = slopes.shape[1]
    with nogil:
        for s in range(start, stop):
            if floating is float:
                oa_backward_f32(&design.c, &slopes[0, s * OA_LANES], &out[s, 0, 0], width)
            else:
                oa_backward_f64(&design.c, &slopes[0, s * OA_LANES], &out[s, 0, 0], width)
