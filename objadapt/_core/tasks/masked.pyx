"""Products with the observed entries of an n x T matrix, which is never formed.

Row i has the entries ``indptr[i]:indptr[i + 1]``, and entry e belongs to task ``task[e]``. `indptr`
may be a slice of a longer one, to go with the same rows of X. W and G hold one row a task.
"""

import numpy as np


cdef extern from "tasks/masked.h" nogil:
    void oa_task_gradient(const double* X, Py_ssize_t d, const Py_ssize_t* row,
                          const double* weight, const double* y, Py_ssize_t count,
                          const double* w, double* g)
    void oa_sample_row(const double* x, const double* W, Py_ssize_t d, const Py_ssize_t* task,
                       Py_ssize_t count, double* out)
    void oa_scatter_row(const double* x, double* G, Py_ssize_t d, const Py_ssize_t* task,
                        Py_ssize_t count, const double* value)


cdef int check_rows(const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] index, Py_ssize_t n_rows,
                    Py_ssize_t n_columns, Py_ssize_t n_values) except -1:
    """Raise unless `indptr` and `index` are the structure of a CSR matrix of that shape."""
    cdef Py_ssize_t i
    cdef bint bad = indptr.shape[0] != n_rows + 1 or index.shape[0] != n_values
    if not bad:
        bad = indptr[0] < 0 or indptr[n_rows] > n_values
        for i in range(n_rows):
            bad |= indptr[i] > indptr[i + 1]
    if not bad:
        with nogil:
            for i in range(indptr[0], indptr[n_rows]):
                bad |= <size_t>index[i] >= <size_t>n_columns
    if bad:
        raise ValueError("the row pointers or the indices do not fit the arrays")
    return 0


cdef int check_width(Py_ssize_t given, Py_ssize_t wanted) except -1:
    if given != wanted or wanted < 1:
        raise ValueError(f"the arrays have {given} and {wanted} columns; they must agree")
    return 0


def sample(const double[:, ::1] X, const double[:, ::1] W, const Py_ssize_t[::1] indptr,
           const Py_ssize_t[::1] task, double[::1] out):
    """Set ``out[e] = X[i] @ W[task[e]]`` for each entry e of each row i."""
    cdef Py_ssize_t i, first, d = X.shape[1]
    check_width(W.shape[1], d)
    check_rows(indptr, task, X.shape[0], W.shape[0], out.shape[0])
    with nogil:
        for i in range(X.shape[0]):
            first = indptr[i]
            if indptr[i + 1] > first:
                oa_sample_row(&X[i, 0], &W[0, 0], d, &task[first], indptr[i + 1] - first,
                              &out[first])


def scatter(const double[:, ::1] X, const double[::1] value, const Py_ssize_t[::1] indptr,
            const Py_ssize_t[::1] task, double[:, ::1] G):
    """Add ``value[e] * X[i]`` to ``G[task[e]]`` for each entry e of each row i."""
    cdef Py_ssize_t i, first, d = X.shape[1]
    check_width(G.shape[1], d)
    check_rows(indptr, task, X.shape[0], G.shape[0], value.shape[0])
    with nogil:
        for i in range(X.shape[0]):
            first = indptr[i]
            if indptr[i + 1] > first:
                oa_scatter_row(&X[i, 0], &G[0, 0], d, &task[first], indptr[i + 1] - first,
                               &value[first])


def gradient(const double[:, ::1] X, const double[:, ::1] W, const double[::1] weight,
             const double[::1] y, const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] task,
             double[:, ::1] G):
    """Scatter ``weight * (sample - y)`` into G. X should be a block that fits in the cache."""
    cdef Py_ssize_t i, e, t, at, n = X.shape[0], d = X.shape[1], n_tasks = W.shape[0]
    check_width(W.shape[1], d)
    check_width(G.shape[1], d)
    if G.shape[0] != n_tasks or y.shape[0] != weight.shape[0]:
        raise ValueError("the shapes of the arrays do not agree")
    check_rows(indptr, task, n, n_tasks, y.shape[0])
    # The entries are sorted by task first, by counting.
    cdef Py_ssize_t[::1] start = np.zeros(n_tasks + 2, np.intp)
    cdef Py_ssize_t[::1] row = np.empty(indptr[n] - indptr[0], np.intp)
    cdef double[:, ::1] own = np.empty((2, row.shape[0]))
    with nogil:
        for e in range(indptr[0], indptr[n]):
            start[task[e] + 2] += 1
        for t in range(n_tasks):
            start[t + 2] += start[t + 1]
        for i in range(n):
            for e in range(indptr[i], indptr[i + 1]):
                at = start[task[e] + 1]
                start[task[e] + 1] = at + 1
                row[at], own[0, at], own[1, at] = i, weight[e], y[e]
        for t in range(n_tasks):
            at = start[t]
            if start[t + 1] > at:
                oa_task_gradient(&X[0, 0], d, &row[at], &own[0, at], &own[1, at],
                                 start[t + 1] - at, &W[t, 0], &G[t, 0])


def sample_sparse(const double[::1] x_data, const Py_ssize_t[::1] x_index,
                  const Py_ssize_t[::1] x_indptr, const double[:, ::1] W,
                  const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] task, double[::1] out):
    """Do as `sample` does, for X in CSR form."""
    cdef Py_ssize_t i, e, k, t, n = max(x_indptr.shape[0] - 1, 0)
    cdef double total
    check_rows(x_indptr, x_index, n, W.shape[1], x_data.shape[0])
    check_rows(indptr, task, n, W.shape[0], out.shape[0])
    with nogil:
        for i in range(n):
            for e in range(indptr[i], indptr[i + 1]):
                t, total = task[e], 0
                for k in range(x_indptr[i], x_indptr[i + 1]):
                    total += x_data[k] * W[t, x_index[k]]
                out[e] = total


def scatter_sparse(const double[::1] x_data, const Py_ssize_t[::1] x_index,
                   const Py_ssize_t[::1] x_indptr, const double[::1] value,
                   const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] task, double[:, ::1] G):
    """Do as `scatter` does, for X in CSR form."""
    cdef Py_ssize_t i, e, k, t, n = max(x_indptr.shape[0] - 1, 0)
    cdef double factor
    check_rows(x_indptr, x_index, n, G.shape[1], x_data.shape[0])
    check_rows(indptr, task, n, G.shape[0], value.shape[0])
    with nogil:
        for i in range(n):
            for e in range(indptr[i], indptr[i + 1]):
                t, factor = task[e], value[e]
                for k in range(x_indptr[i], x_indptr[i + 1]):
                    G[t, x_index[k]] += factor * x_data[k]


def pick(const double[:, ::1] block, const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] task,
         double[::1] out):
    """Copy the entries out of a dense block of rows."""
    cdef Py_ssize_t i, e
    check_rows(indptr, task, block.shape[0], block.shape[1], out.shape[0])
    with nogil:
        for i in range(block.shape[0]):
            for e in range(indptr[i], indptr[i + 1]):
                out[e] = block[i, task[e]]


def place(const double[::1] value, const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] task,
          double[:, ::1] block):
    """Write the entries into a dense block of rows, with 0 everywhere else."""
    cdef Py_ssize_t i, e, t
    check_rows(indptr, task, block.shape[0], block.shape[1], value.shape[0])
    with nogil:
        for i in range(block.shape[0]):
            for t in range(block.shape[1]):
                block[i, t] = 0
            for e in range(indptr[i], indptr[i + 1]):
                block[i, task[e]] = value[e]
