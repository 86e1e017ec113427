"""Each task's Gram matrix, and the inverses of a stack of them."""

import numpy as np

from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dsyrk


cdef extern from "tasks/grams.h" nogil:
    void oa_prefetch_row(const double* x, Py_ssize_t d)
    void oa_shift_row(const double* x, const double* origin, double weight, Py_ssize_t d,
                      double* out, double* total)
    void oa_centre_rows(double* rows, const double* mean, const double* scale, Py_ssize_t count,
                        Py_ssize_t d)
    int oa_sweep(double* a, Py_ssize_t d, Py_ssize_t width, const double* floor, double* pivot)

cdef enum:
    BLOCK = 256  # rows gathered for one BLAS call
    AHEAD = 12  # rows asked of the memory before they are needed

# A pivot below this share of its diagonal entry is rounding error.
cdef double LEAST_PIVOT = 1e-13


cdef task_starts(const Py_ssize_t[::1] task, Py_ssize_t n_tasks):
    """Return 0, and then the first place of each task among the entries in the order of tasks."""
    cdef Py_ssize_t e, t
    if n_tasks < 0:
        raise ValueError("n_tasks is negative")
    starts = np.zeros(n_tasks + 2, np.intp)
    cdef Py_ssize_t[::1] start = starts
    for e in range(task.shape[0]):
        if <size_t>task[e] >= <size_t>n_tasks:
            raise ValueError("a task is out of range")
        start[task[e] + 2] += 1
    for t in range(n_tasks):
        start[t + 2] += start[t + 1]
    return starts[:n_tasks + 1]


def group_by_task(const Py_ssize_t[::1] task, Py_ssize_t n_tasks):
    """Return `start` and `order`: task t has the entries ``order[start[t]:start[t+1]]``."""
    starts, orders = task_starts(task, n_tasks), np.empty(task.shape[0], np.intp)
    cdef Py_ssize_t[::1] start = starts, order = orders
    cdef Py_ssize_t e
    for e in range(task.shape[0]):  # start[t + 1] runs from the first place of task t to its end
        order[start[task[e] + 1]] = e
        start[task[e] + 1] += 1
    return starts, orders


def sort_by_task(const Py_ssize_t[::1] task, Py_ssize_t n_tasks, const Py_ssize_t[:] row,
                 const double[:] y, const double[:] weight):
    """Return `start`, and the three arrays in the `order` of `group_by_task`.

    They are interleaved, so that an entry costs one miss of the cache and not three.
    """
    cdef Py_ssize_t e, at, n = task.shape[0]
    if not n == row.shape[0] == y.shape[0] == weight.shape[0]:
        raise ValueError("the shapes of the arrays do not agree")
    starts = task_starts(task, n_tasks)
    fields = np.dtype([("row", np.intp), ("y", float), ("weight", float)], align=True)
    entries = np.empty(n, fields)
    cdef Py_ssize_t[::1] start = starts
    cdef Py_ssize_t[:] new_row = entries["row"]
    cdef double[:] new_y = entries["y"], new_weight = entries["weight"]
    for e in range(n):
        at = start[task[e] + 1]
        start[task[e] + 1] = at + 1
        new_row[at], new_y[at], new_weight[at] = row[e], y[e], weight[e]
    return starts, entries["row"], entries["y"], entries["weight"]


def task_moments(const double[:, ::1] X, const Py_ssize_t[:] row, const double[:] y,
                 const double[:] weight, const Py_ssize_t[::1] start, double[::1] total,
                 double[:, ::1] mean, double[:, :, ::1] scatter):
    """Fill in each task's total weight, and the mean and centred scatter of its ``[x, y]``.

    Task t has the entries ``start[t]:start[t + 1]``, and entry e has the features ``X[row[e]]``,
    the target ``y[e]`` and a positive ``weight[e]``. The three outputs must hold zeros.
    """
    cdef Py_ssize_t t, e, j, k, first, origin, count
    cdef Py_ssize_t n_tasks = total.shape[0], d = X.shape[1]
    cdef double block_weight, share
    if not (0 < d < 46000 and row.shape[0] == y.shape[0] == weight.shape[0]
            and start.shape[0] - 1 == n_tasks == mean.shape[0] == scatter.shape[0]
            and mean.shape[1] == scatter.shape[1] == scatter.shape[2] == d + 1):
        raise ValueError("the shapes of the arrays do not agree")
    for t in range(n_tasks):
        if not 0 <= start[t] <= start[t + 1] <= row.shape[0]:
            raise ValueError("the tasks' starts are out of order or out of range")
        for e in range(start[t], start[t + 1]):
            if <size_t>row[e] >= <size_t>X.shape[0]:
                raise ValueError("a row is out of range")

    cdef double[:, ::1] rows = np.empty((BLOCK + 1, d + 1))
    cdef double[::1] centre = np.empty(d + 1)
    cdef double root[BLOCK]
    with nogil:
        for t in range(n_tasks):
            # Rows are taken less the task's heaviest one, so an offset costs no digits and a
            # constant feature has a scatter of exactly 0. A light one may be far from the rest.
            first = origin = start[t]
            for e in range(start[t], start[t + 1]):
                if weight[e] > weight[origin]:
                    origin = e
            while first < start[t + 1]:
                count = min(<Py_ssize_t>BLOCK, start[t + 1] - first)
                block_weight = 0
                for j in range(d + 1):
                    centre[j] = 0
                for k in range(count):
                    e = first + k
                    if e + AHEAD < start[n_tasks]:
                        oa_prefetch_row(&X[row[e + AHEAD], 0], d)
                    oa_shift_row(&X[row[e], 0], &X[row[origin], 0], weight[e], d, &rows[k, 0],
                                 &centre[0])
                    rows[k, d] = y[e] - y[origin]
                    centre[d] += weight[e] * rows[k, d]
                    block_weight += weight[e]
                    root[k] = sqrt(weight[e])
                # The block joins the earlier ones through one more row: the gap of their means.
                share = block_weight / (total[t] + block_weight)
                for j in range(d + 1):
                    centre[j] /= block_weight
                    rows[count, j] = sqrt(total[t] * share) * (centre[j] - mean[t, j])
                    mean[t, j] += share * (centre[j] - mean[t, j])
                total[t] += block_weight
                oa_centre_rows(&rows[0, 0], &centre[0], root, count, d + 1)
                add_lower_gram(&rows[0, 0], <int>count + 1, <int>d + 1, &scatter[t, 0, 0])
                first += count
            if start[t] < start[t + 1]:
                for j in range(d):
                    mean[t, j] += X[row[origin], j]
                mean[t, d] += y[origin]
                mirror_lower(&scatter[t, 0, 0], d + 1)


cdef void add_lower_gram(double* rows, int count, int width, double* gram) noexcept nogil:
    cdef double one = 1
    # Fortran sees the transposes: its upper triangle is our lower one.
    dsyrk("U", "N", &width, &count, &one, rows, &width, &one, gram, &width)


cdef void mirror_lower(double* matrix, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(width):
        for j in range(i):
            matrix[j * width + i] = matrix[i * width + j]


def invert_shifted(const double[:, :, ::1] gram, const double[::1] scale,
                   const double[:, ::1] shift, double[:, :, ::1] out):
    """Set ``out[t]`` to the inverse of ``gram[t] + scale[t] * shift``, for small matrices.

    Returns the list of the t whose matrix is not numerically positive definite.
    """
    cdef Py_ssize_t t, i, j, d = gram.shape[1], width = (d + 7) // 8 * 8
    if not (gram.shape[0] == scale.shape[0] == out.shape[0] and d > 0
            and d == gram.shape[2] == shift.shape[0] == shift.shape[1]
            and d == out.shape[1] == out.shape[2]):
        raise ValueError("the shapes of the arrays do not agree")
    cdef double[:, ::1] work = np.zeros((d + 2, width))  # then the floors, then a scratch row
    failures = np.zeros(gram.shape[0], np.uint8)
    cdef unsigned char[::1] failed = failures
    with nogil:
        for t in range(gram.shape[0]):
            for i in range(d):
                for j in range(d):
                    work[i, j] = gram[t, i, j] + scale[t] * shift[i, j]
                for j in range(d, width):
                    work[i, j] = 0
                work[d, i] = LEAST_PIVOT * work[i, i]
            failed[t] = not oa_sweep(&work[0, 0], d, width, &work[d, 0], &work[d + 1, 0])
            for i in range(d):
                for j in range(d):
                    out[t, i, j] = work[i, j]
    return np.flatnonzero(failures).tolist()
