"""The passes over the rows in a round of boosting, shared among a crew.

Scores and targets have shape (n_outputs, n_rows). A NaN target is a gap, with no loss. `terms` is
as in shared/losses.pyx.
"""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint32_t

from ..shared.crew cimport Crew, oa_crew, share, size_of, state_of
from ..shared.losses cimport (
    BLOCK, check_terms, oa_clear_gaps, oa_loss_gradients, oa_loss_values, oa_move,
)
from ..shared.simd cimport dot
from .rows cimport STRETCH, n_stretches


cdef struct Pass:
    Py_ssize_t n_tasks, n_outputs, n_rows, n_terms, n_leaves
    const double* terms
    const double* y
    const double* f
    const double* weight
    const double* direction
    const double* steps
    const Py_ssize_t* starts
    const uint8_t* wanted
    const int32_t* leaf
    double* out


cdef Pass begin(const double[:, ::1] terms, const double[:, ::1] y, const double[:, ::1] F,
                Crew crew) except *:
    cdef Pass p
    check_terms(terms)
    if not (0 < y.shape[0] == F.shape[0] and 0 < y.shape[1] == F.shape[1]):
        raise ValueError("the targets and the scores must have one shape, and not be empty")
    p.n_tasks, p.n_outputs, p.n_rows = size_of(crew), y.shape[0], y.shape[1]
    p.terms, p.n_terms, p.y, p.f = &terms[0, 0], terms.shape[0], &y[0, 0], &F[0, 0]
    return p


cdef void each_entry(void* context, Py_ssize_t task, int caller) noexcept nogil:
    """Write each stretch's weighted loss if there are weights, or else each entry's gradient."""
    cdef Pass* p = <Pass*>context
    cdef Py_ssize_t k, row, at, size, stop, stretch = task
    cdef double values[BLOCK]
    cdef double total
    while stretch < n_stretches(p.n_rows):
        total, stop = 0, min((stretch + 1) * STRETCH, p.n_rows)
        for k in range(p.n_outputs):
            row = stretch * STRETCH
            while row < stop:
                at, size = k * p.n_rows + row, min(BLOCK, stop - row)
                if p.weight:
                    oa_loss_values(p.terms, p.n_terms, p.y + at, p.f + at, values, size)
                    oa_clear_gaps(p.y + at, values, size)
                    total += dot(values, p.weight + row, size)
                else:
                    oa_loss_gradients(p.terms, p.n_terms, p.y + at, p.f + at, p.out + at, size)
                    oa_clear_gaps(p.y + at, p.out + at, size)
                row += size
        if p.weight:
            p.out[stretch] = total
        stretch += p.n_tasks


def total(terms not None, y not None, F not None, const double[::1] weight not None, Crew crew):
    """Return the sum of the losses, each times its row's `weight`."""
    cdef Pass p = begin(terms, y, F, crew)
    cdef oa_crew* state = state_of(crew)
    cdef double[::1] parts = np.empty(n_stretches(p.n_rows))
    cdef double result = 0
    cdef Py_ssize_t i
    if weight.shape[0] != p.n_rows:
        raise ValueError("each row needs a weight")
    p.weight, p.out = &weight[0], &parts[0]
    with nogil:
        share(state, each_entry, &p, p.n_tasks)
        for i in range(parts.shape[0]):
            result += parts[i]
    return result


def gradients(terms not None, y not None, F not None, Crew crew):
    """Return each entry's derivative in its score."""
    cdef Pass p = begin(terms, y, F, crew)
    cdef oa_crew* state = state_of(crew)
    result = np.empty((p.n_outputs, p.n_rows))
    cdef double[:, ::1] out = result
    p.weight, p.out = NULL, &out[0, 0]
    with nogil:
        share(state, each_entry, &p, p.n_tasks)
    return result


cdef void each_segment(void* context, Py_ssize_t task, int caller) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Py_ssize_t s, at, size, n = p.n_outputs * p.n_rows
    cdef double moved[BLOCK]
    cdef double gradient[BLOCK]
    for s in range(p.n_leaves):
        at = p.starts[s]
        if not p.wanted[s] or (at + p.starts[s + 1]) * p.n_tasks // (2 * n) != task:
            continue
        while at < p.starts[s + 1]:
            size = min(BLOCK, p.starts[s + 1] - at)
            oa_move(p.f + at, p.steps[s], p.direction + at, moved, size)
            oa_loss_gradients(p.terms, p.n_terms, p.y + at, moved, gradient, size)
            oa_clear_gaps(p.y + at, gradient, size)
            p.out[s] += dot(p.weight + at, gradient, size)
            at += size


def slopes(terms not None, y not None, F not None, const double[::1] direction not None,
           const double[::1] weighted not None, const Py_ssize_t[::1] starts not None,
           const double[::1] steps not None, const uint8_t[::1] wanted not None, Crew crew):
    """Return Σ weighted · loss′(y, F + step · direction) for each wanted segment of the entries.

    Segment s runs from ``starts[s]`` to ``starts[s + 1]``, and has a step of its own.
    """
    cdef Pass p = begin(terms, y, F, crew)
    cdef oa_crew* state = state_of(crew)
    cdef Py_ssize_t s, n = p.n_outputs * p.n_rows
    p.n_leaves = steps.shape[0]
    if not (direction.shape[0] == weighted.shape[0] == n
            and 0 < p.n_leaves == starts.shape[0] - 1 == wanted.shape[0]):
        raise ValueError("the arrays must match the entries and the segments")
    for s in range(p.n_leaves):
        if not 0 <= starts[s] <= starts[s + 1] <= n:
            raise ValueError("a segment is out of range")
    result = np.zeros(p.n_leaves)
    cdef double[::1] out = result
    p.direction, p.weight, p.starts = &direction[0], &weighted[0], &starts[0]
    p.steps, p.wanted, p.out = &steps[0], &wanted[0], &out[0]
    with nogil:
        share(state, each_segment, &p, p.n_tasks)
    return result


cdef void add_each_leaf(void* context, Py_ssize_t task, int caller) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Py_ssize_t i, k, start = task * STRETCH
    cdef uint32_t last = <uint32_t>(p.n_leaves - 1)
    cdef const int32_t* leaf = p.leaf
    cdef const double* values
    cdef double* out
    while start < p.n_rows:
        for k in range(p.n_outputs):
            values, out = p.steps + k * p.n_leaves, p.out + k * p.n_rows
            for i in range(start, min(start + STRETCH, p.n_rows)):
                out[i] += values[min(<uint32_t>leaf[i], last)]
        start += p.n_tasks * STRETCH


def add_leaves(double[:, ::1] F not None, const double[:, ::1] values not None,
               const int32_t[::1] leaf not None, Crew crew):
    """Do ``F += values[:, leaf]``."""
    cdef Pass p
    cdef oa_crew* state = state_of(crew)
    if not (0 < F.shape[0] == values.shape[0] and 0 < F.shape[1] == leaf.shape[0]
            and 0 < values.shape[1] < 2**31):
        raise ValueError("the values and the leaves do not match the scores")
    p.n_tasks, p.n_outputs, p.n_rows = size_of(crew), F.shape[0], F.shape[1]
    p.n_leaves, p.steps, p.leaf, p.out = values.shape[1], &values[0, 0], &leaf[0], &F[0, 0]
    with nogil:
        share(state, add_each_leaf, &p, p.n_tasks)
