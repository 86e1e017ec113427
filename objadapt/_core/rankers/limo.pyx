"""LIMO's stochastic descent (Wu and Zhou, 2017)."""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from ..shared.rng cimport next_index, next_uniform
from ..shared.simd cimport axpy, dot

import numpy as np


cdef extern from "rankers/limo.h" nogil:
    double oa_sparse_dot(const double* x, const int32_t* at, Py_ssize_t n, const double* v)
    void oa_sparse_axpy(double a, const double* x, const int32_t* at, Py_ssize_t n, double* v)
    void oa_prefetch(const void* start, Py_ssize_t n_bytes)


cdef enum:
    SCARCE = 8  # a label's negative rows are listed if they have less than 1/8 of the weight

# A vector is stored as scale * v. Below this scale it is multiplied out, before digits are lost.
cdef double SMALLEST_SCALE = 1e-5


cdef struct Step:
    Py_ssize_t row, positive, negative  # a label-wise pair; row is -1 if there is none
    Py_ssize_t label, positive_row, negative_row  # an instance-wise pair; likewise for label


cdef struct Row:
    const double* x
    const int32_t* at  # the columns of the values; NULL for a dense row
    Py_ssize_t n


cdef inline double row_dot(Row row, const double* v) noexcept nogil:
    return dot(row.x, v, row.n) if row.at == NULL else oa_sparse_dot(row.x, row.at, row.n, v)


cdef inline void row_axpy(double a, Row row, double* v) noexcept nogil:
    if row.at == NULL:
        axpy(a, row.x, v, row.n)
    else:
        oa_sparse_axpy(a, row.x, row.at, row.n, v)


@cython.final
cdef class Rows:
    """A matrix of flat `data`, dense (`indptr` is None) or CSR. It copies the indices."""

    cdef const double[::1] data
    cdef const int32_t[::1] indices
    cdef const Py_ssize_t[::1] indptr
    cdef bint dense
    cdef Py_ssize_t n_rows, n_columns

    def __cinit__(self, data, indices, indptr, Py_ssize_t n_rows, Py_ssize_t n_columns):
        if n_rows < 1 or not 1 <= n_columns < 2**31:
            raise ValueError("the matrix must have a row, and from 1 to 2**31 - 1 columns")
        self.n_rows, self.n_columns, self.dense = n_rows, n_columns, indptr is None
        if self.dense:
            if len(data) != <object>n_rows * n_columns:
                raise ValueError("data does not fit the shape")
            self.data = data
            return
        # One spare entry gives an empty last row an address.
        self.data, self.indptr = np.append(data, 0.0), np.array(indptr, np.intp)
        self.indices = columns = np.append(np.asarray(indices, np.int32), np.int32(0))
        if (
            len(self.indptr) != n_rows + 1
            or len(columns) != len(self.data)
            or self.indptr[0] != 0
            or self.indptr[n_rows] >= len(self.data)
            or (np.diff(self.indptr) < 0).any()
            or not 0 <= columns.min() <= columns.max() < n_columns
        ):
            raise ValueError("the sparse matrix is malformed")

    cdef inline Row row(self, Py_ssize_t i) noexcept nogil:
        if self.dense:
            return Row(&self.data[i * self.n_columns], NULL, self.n_columns)
        cdef Py_ssize_t start = self.indptr[i]
        return Row(&self.data[start], &self.indices[start], self.indptr[i + 1] - start)

    cdef inline void prefetch(self, Py_ssize_t i) noexcept nogil:
        cdef Row row
        if i >= 0:
            row = self.row(i)
            oa_prefetch(row.x, row.n * sizeof(double))
            if row.at != NULL:
                oa_prefetch(row.at, row.n * sizeof(int32_t))


@cython.final
cdef class Pairs:
    """Draws the pairs that LIMO compares. Rows come in proportion to their positive weights.

    Rows are drawn from pools: 0 has all of them, 1 those with a label-wise pair, 2 those with an
    instance-wise one, and each later pool the negative rows of one label that has few.
    """

    cdef const uint8_t[:, ::1] codes
    cdef const Py_ssize_t[::1] positives, first_positive  # of each row; comparable labels first
    cdef const Py_ssize_t[::1] n_comparable  # a row's positive labels that have a negative row
    cdef const Py_ssize_t[::1] members, first_member, pool_of_label
    cdef const double[::1] reach  # the running weight within a pool
    cdef bint weighted
    cdef readonly bint has_labelwise, has_instancewise

    def __cinit__(self, codes, weights):
        self.codes = codes = np.array(codes, np.uint8, order="C")
        n, n_labels = codes.shape
        self.weighted = weights is not None
        if self.weighted:
            weights = np.asarray(weights, float)
            if weights.shape != (n,) or not (np.isfinite(weights) & (weights >= 0)).all():
                raise ValueError("weights must have one finite, non-negative value a row")
            weights = np.maximum(weights / (weights.max() or 1), 1e-300)
        negative = codes == 0
        share = np.average(negative, axis=0, weights=weights)
        rows, labels = np.divmod(np.flatnonzero(codes == 1), n_labels)
        comparable = negative.any(axis=0)[labels]
        n_positives = np.bincount(rows, minlength=n)
        n_comparable = np.bincount(rows[comparable], minlength=n)
        self.positives = labels[np.argsort(2 * rows + ~comparable, kind="stable")]
        self.first_positive = np.cumsum(np.r_[0, n_positives], dtype=np.intp)
        self.n_comparable = n_comparable

        scarce = share < 1.0 / SCARCE
        self.pool_of_label = np.where(scarce, 2 + np.cumsum(scarce), 0).astype(np.intp)
        masks = [np.ones(n), (n_positives > 0) & negative.any(axis=1), n_comparable]
        pools = [np.flatnonzero(mask) for mask in [*masks, *negative[:, scarce].T]]
        self.members = np.concatenate(pools)
        self.first_member = np.cumsum([0, *map(len, pools)], dtype=np.intp)
        if self.weighted:
            self.reach = np.concatenate([np.cumsum(weights[pool]) for pool in pools])
        self.has_labelwise, self.has_instancewise = len(pools[1]) > 0, len(pools[2]) > 0

    cdef inline Py_ssize_t draw_row(self, Py_ssize_t pool, uint64_t* rng) noexcept nogil:
        cdef Py_ssize_t at = self.first_member[pool], half
        cdef Py_ssize_t size = self.first_member[pool + 1] - at
        if not self.weighted:
            return self.members[at + next_index(rng, size)]
        cdef double target = next_uniform(rng) * self.reach[at + size - 1]
        while size > 1:
            half = size >> 1
            at += half if self.reach[at + half - 1] <= target else 0
            size -= half
        return self.members[at]

    cdef inline Step draw(self, bint labelwise, bint instancewise, uint64_t* rng) noexcept nogil:
        cdef Step step = Step(-1, -1, -1, -1, -1, -1)
        cdef Py_ssize_t row, first
        if labelwise and self.has_labelwise:
            step.row = row = self.draw_row(1, rng)
            first = self.first_positive[row]
            step.positive = self.positives[
                first + next_index(rng, self.first_positive[row + 1] - first)
            ]
            while step.negative < 0 or self.codes[row, step.negative] != 0:
                step.negative = next_index(rng, self.codes.shape[1])
        if instancewise and self.has_instancewise:
            step.positive_row = row = self.draw_row(2, rng)
            step.label = self.positives[
                self.first_positive[row] + next_index(rng, self.n_comparable[row])
            ]
            while step.negative_row < 0 or self.codes[step.negative_row, step.label] != 0:
                step.negative_row = self.draw_row(self.pool_of_label[step.label], rng)
        return step

    def sample(self, Py_ssize_t n_steps, bint labelwise, bint instancewise, uint64_t seed):
        """Return the pairs of a `Descent` with this seed, one step a row, as the fields of Step."""
        result = np.empty((n_steps, 6), np.intp)
        cdef Py_ssize_t[:, ::1] out = result
        cdef Py_ssize_t i
        for i in range(n_steps):
            (<Step*>&out[i, 0])[0] = self.draw(labelwise, instancewise, &seed)
        return result


@cython.final
cdef class Descent:
    """A run of LIMO's steps from the (labels, features) matrix `start`, which it takes over.

    Where a pair's margin is below 1, each of its vectors shrinks by the share `decay`, and moves by
    `labelwise` or `instancewise` times the rows. With a `base`, the margin is that of
    ``base + gain * W``, and no average is kept.

    Label l's vector is scale[l] * v[l], and its sum over the steps so far is
    total[l] * v[l] + rest[l], where total[l] sums scale[l] over the steps before since[l]. So a
    step costs the non-zeros of its rows, and not the size of the matrix.
    """

    cdef Rows rows
    cdef Pairs pairs
    cdef double[:, ::1] v, rest
    cdef const double[:, ::1] base
    cdef double[::1] scale, total, since
    cdef double labelwise, instancewise, decay, gain, now
    cdef bint averaged
    cdef uint64_t rng
    cdef Step coming

    def __cinit__(
        self,
        Rows rows not None,
        Pairs pairs not None,
        double[:, ::1] start not None,
        double labelwise,
        double instancewise,
        double decay,
        uint64_t seed,
        const double[:, ::1] base=None,
        double gain=1,
    ):
        cdef Py_ssize_t n_labels = pairs.codes.shape[1]
        shape = (n_labels, rows.n_columns)
        self.averaged = base is None
        if (
            pairs.codes.shape[0] != rows.n_rows
            or (start.shape[0], start.shape[1]) != shape
            or (base is not None and (base.shape[0], base.shape[1]) != shape)
        ):
            raise ValueError("the shapes of the rows, the targets and the start do not agree")
        self.rows, self.pairs, self.v, self.base, self.gain = rows, pairs, start, base, gain
        self.scale, self.total = np.ones(n_labels), np.zeros(n_labels)
        self.since, self.rest = np.zeros(n_labels), np.zeros(shape if self.averaged else (1, 1))
        self.labelwise, self.instancewise, self.decay = labelwise, instancewise, decay
        self.rng = seed
        self.draw()

    def run(self, Py_ssize_t n_steps):
        """Take `n_steps` more steps."""
        cdef Step step
        cdef Row x, other
        with nogil:
            for _ in range(n_steps):
                step = self.coming
                self.draw()
                if step.row >= 0:
                    x = self.rows.row(step.row)
                    if self.score(step.negative, x) > self.score(step.positive, x) - 1:
                        self.shrink(step.positive)
                        self.add(step.positive, self.labelwise, x)
                        self.shrink(step.negative)
                        self.add(step.negative, -self.labelwise, x)
                if step.label >= 0:
                    x, other = self.rows.row(step.positive_row), self.rows.row(step.negative_row)
                    if self.score(step.label, other) > self.score(step.label, x) - 1:
                        self.shrink(step.label)
                        self.add(step.label, self.instancewise, x)
                        self.add(step.label, -self.instancewise, other)
                self.now += 1

    def last(self):
        """Return the matrix after the last step. It is `start`, and later steps change it."""
        cdef Py_ssize_t label
        for label in range(self.v.shape[0]):
            if self.scale[label] != 1:
                self.settle(label)
        return np.asarray(self.v)

    def average(self):
        """Return the mean of the matrix over the steps."""
        if self.now == 0 or not self.averaged:
            raise ValueError("there is no average before the first step, or with a base")
        total = self.total + np.asarray(self.scale) * (self.now - np.asarray(self.since))
        result = total[:, None] * self.v
        result += self.rest
        result /= self.now
        return result

    cdef inline void draw(self) noexcept nogil:
        """Draw a step ahead, so that its rows arrive from memory while this one is taken."""
        self.coming = self.pairs.draw(self.labelwise > 0, self.instancewise > 0, &self.rng)
        self.rows.prefetch(self.coming.row)
        self.rows.prefetch(self.coming.positive_row)
        self.rows.prefetch(self.coming.negative_row)

    cdef inline double score(self, Py_ssize_t label, Row x) noexcept nogil:
        cdef double value = 0 if self.averaged else row_dot(x, &self.base[label, 0])
        if self.gain != 0:
            value += self.gain * self.scale[label] * row_dot(x, &self.v[label, 0])
        return value

    cdef inline void catch_up(self, Py_ssize_t label) noexcept nogil:
        self.total[label] += self.scale[label] * (self.now - self.since[label])
        self.since[label] = self.now

    cdef inline void shrink(self, Py_ssize_t label) noexcept nogil:
        self.catch_up(label)
        self.scale[label] *= 1 - self.decay
        if self.scale[label] < SMALLEST_SCALE:
            self.settle(label)

    cdef void settle(self, Py_ssize_t label) noexcept nogil:
        """Multiply a vector's scale out."""
        cdef Py_ssize_t j, n = self.v.shape[1]
        cdef double* v = &self.v[label, 0]
        cdef double scale = self.scale[label]
        self.catch_up(label)
        if self.averaged:
            axpy(self.total[label], v, &self.rest[label, 0], n)
        for j in range(n):
            v[j] *= scale
        self.scale[label], self.total[label] = 1, 0

    cdef inline void add(self, Py_ssize_t label, double amount, Row x) noexcept nogil:
        """Add `amount` times a row to a vector that has just been shrunk."""
        amount /= self.scale[label]
        row_axpy(amount, x, &self.v[label, 0])
        if self.averaged:
            row_axpy(-amount * self.total[label], x, &self.rest[label, 0])
