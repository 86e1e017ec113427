"""LIMO's stochastic descent (Wu and Zhou, 2017)."""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from .rng cimport next_index, next_uniform
from .simd cimport axpy, dot

import numpy as np

cdef enum:
    SCARCE = 8  # a label's negative rows are listed if they have less than 1/8 of the weight

# A vector is stored as scale * v. Below this scale it is multiplied out, before digits are lost.
cdef double SMALLEST_SCALE = 1e-5


cdef struct Step:
    Py_ssize_t row, positive, negative  # a label-wise pair; row is -1 if there is none
    Py_ssize_t label, positive_row, negative_row  # an instance-wise pair; likewise for label


@cython.final
cdef class Rows:
    """A matrix, dense (`indptr` is None) or CSR. It keeps its own copy of the indices."""

    cdef const double[::1] data
    cdef const int32_t[::1] indices
    cdef const Py_ssize_t[::1] indptr
    cdef bint dense
    cdef readonly Py_ssize_t n_rows, n_columns

    def __cinit__(self, data, indices, indptr, Py_ssize_t n_rows, Py_ssize_t n_columns):
        if n_rows < 1 or not 1 <= n_columns < 2**31:
            raise ValueError("the matrix must have a row, and from 1 to 2**31 - 1 columns")
        self.n_rows, self.n_columns, self.dense = n_rows, n_columns, indptr is None
        if self.dense:
            if len(data) != <object>n_rows * n_columns:
                raise ValueError("data does not fit the shape")
            self.data = data
            return
        indices, indptr = np.array(indices, np.int32), np.array(indptr, np.intp)
        if (
            len(indptr) != n_rows + 1
            or len(indices) != len(data)
            or indptr[0] != 0
            or indptr[n_rows] > len(data)
            or (np.diff(indptr) < 0).any()
            or (len(indices) and not 0 <= indices.min() <= indices.max() < n_columns)
        ):
            raise ValueError("the sparse matrix is malformed")
        self.data, self.indices, self.indptr = data, indices, indptr

    cdef inline double dot(self, Py_ssize_t row, const double* v) noexcept nogil:
        if self.dense:
            return dot(&self.data[row * self.n_columns], v, self.n_columns)
        cdef Py_ssize_t k = self.indptr[row], stop = self.indptr[row + 1]
        cdef double even = 0, odd = 0
        while k + 1 < stop:
            even += self.data[k] * v[self.indices[k]]
            odd += self.data[k + 1] * v[self.indices[k + 1]]
            k += 2
        if k < stop:
            even += self.data[k] * v[self.indices[k]]
        return even + odd

    cdef inline void add(
        self, Py_ssize_t row, double a, double* u, double b, double* v
    ) noexcept nogil:
        """Add `a` times the row to `u`, and `b` times it to `v`."""
        cdef Py_ssize_t k, column
        cdef double value
        if self.dense:
            axpy(a, &self.data[row * self.n_columns], u, self.n_columns)
            axpy(b, &self.data[row * self.n_columns], v, self.n_columns)
            return
        for k in range(self.indptr[row], self.indptr[row + 1]):
            column, value = self.indices[k], self.data[k]
            u[column] += a * value
            v[column] += b * value

    def scores(self, const double[:, ::1] coef not None):
        """Return the product with a (columns, labels) matrix."""
        if coef.shape[0] != self.n_columns or coef.shape[1] == 0:
            raise ValueError("coef must have one row a column of the matrix")
        cdef Py_ssize_t i, k, n_labels = coef.shape[1]
        if self.dense:
            return np.asarray(self.data).reshape(self.n_rows, -1) @ np.asarray(coef)
        result = np.zeros((self.n_rows, n_labels))
        cdef double[:, ::1] out = result
        with nogil:
            for i in range(self.n_rows):
                for k in range(self.indptr[i], self.indptr[i + 1]):
                    axpy(self.data[k], &coef[self.indices[k], 0], &out[i, 0], n_labels)
        return result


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

    Label l's vector is scale[l] * v[l], and its sum over the steps so far is
    total[l] * v[l] + rest[l], where total[l] sums scale[l] over the steps before since[l]. So a
    step costs the non-zeros of its rows, and not the size of the matrix.
    """

    cdef Rows rows
    cdef Pairs pairs
    cdef double[:, ::1] v, rest
    cdef const double[:, ::1] base
    cdef double[::1] scale, total, since
    cdef double labelwise, instancewise, step_size, gain, now
    cdef bint has_base
    cdef uint64_t rng

    def __cinit__(
        self,
        Rows rows not None,
        Pairs pairs not None,
        double[:, ::1] start not None,
        double labelwise,
        double instancewise,
        double step_size,
        uint64_t seed,
        const double[:, ::1] base=None,
        double gain=1,
    ):
        shape = (pairs.codes.shape[1], rows.n_columns)
        self.has_base = base is not None
        if (
            pairs.codes.shape[0] != rows.n_rows
            or (start.shape[0], start.shape[1]) != shape
            or (self.has_base and (base.shape[0], base.shape[1]) != shape)
        ):
            raise ValueError("the shapes of the rows, the targets and the start do not agree")
        self.rows, self.pairs, self.v, self.rest = rows, pairs, start, np.zeros(shape)
        self.scale, self.total, self.since = np.ones(shape[0]), np.zeros(shape[0]), np.zeros(shape[0])
        self.labelwise, self.instancewise, self.step_size = labelwise, instancewise, step_size
        self.rng, self.base, self.gain = seed, base, gain

    def run(self, Py_ssize_t n_steps):
        """Take `n_steps` more steps."""
        cdef Step step
        cdef double up = self.step_size * self.labelwise, across = self.step_size * self.instancewise
        with nogil:
            for _ in range(n_steps):
                step = self.pairs.draw(self.labelwise > 0, self.instancewise > 0, &self.rng)
                if step.row >= 0 and (
                    self.score(step.negative, step.row) > self.score(step.positive, step.row) - 1
                ):
                    self.shrink(step.positive)
                    self.add(step.positive, up, step.row)
                    self.shrink(step.negative)
                    self.add(step.negative, -up, step.row)
                if step.label >= 0 and (
                    self.score(step.label, step.negative_row)
                    > self.score(step.label, step.positive_row) - 1
                ):
                    self.shrink(step.label)
                    self.add(step.label, across, step.positive_row)
                    self.add(step.label, -across, step.negative_row)
                self.now += 1

    def last(self):
        """Return the matrix after the last step."""
        return np.asarray(self.scale)[:, None] * self.v

    def average(self):
        """Return the mean of the matrix over the steps."""
        if self.now == 0:
            return self.last()
        total = self.total + np.asarray(self.scale) * (self.now - np.asarray(self.since))
        result = total[:, None] * self.v
        result += self.rest
        result /= self.now
        return result

    cdef inline double score(self, Py_ssize_t label, Py_ssize_t row) noexcept nogil:
        cdef double own = self.scale[label] * self.rows.dot(row, &self.v[label, 0])
        if self.has_base:
            return self.rows.dot(row, &self.base[label, 0]) + self.gain * own
        return own

    cdef inline void shrink(self, Py_ssize_t label) noexcept nogil:
        cdef Py_ssize_t j
        self.total[label] += self.scale[label] * (self.now - self.since[label])
        self.since[label] = self.now
        self.scale[label] *= 1 - self.step_size
        if self.scale[label] < SMALLEST_SCALE:
            for j in range(self.v.shape[1]):
                self.rest[label, j] += self.total[label] * self.v[label, j]
                self.v[label, j] *= self.scale[label]
            self.scale[label], self.total[label] = 1, 0

    cdef inline void add(self, Py_ssize_t label, double amount, Py_ssize_t row) noexcept nogil:
        """Add `amount` times a row to a vector that has just been shrunk."""
        amount /= self.scale[label]
        self.rows.add(
            row, amount, &self.v[label, 0], -amount * self.total[label], &self.rest[label, 0]
        )
