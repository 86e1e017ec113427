"""The state of `RidgeArms`; see arms.h. A call keeps the GIL, which makes it atomic."""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.math cimport fabs

from ..shared.buffers cimport new_vector, open_array, read_number, read_row, read_vector

import numpy as np


cdef extern from "duels/arms.h" nogil:
    enum:
        ABREAST "OA_ABREAST"
    void oa_score_arms(const double* row, Py_ssize_t d, double* y, double* mean, double* width)
    void oa_update_arm(double* row, Py_ssize_t d, double* x)


cdef object ndarray = np.ndarray, empty = np.empty, integer = np.integer
cdef object numbers = (int, np.floating, np.integer, np.bool_)
cdef double LARGEST = 1e100  # of an input, so that no sum of squares over lam overflows


cdef aligned(shape):
    size = np.prod(shape)
    memory = np.zeros(size + 8)
    return memory[-memory.ctypes.data % 64 // 8:][:size].reshape(shape)


@cython.final
cdef class ArmStates:
    """Each arm's packed factor, as a row of `factors`."""

    cdef readonly Py_ssize_t n_arms, d
    cdef double[:, :, ::1] blocks
    cdef double[::1] x, y, means, widths
    cdef bint backwards

    def __cinit__(self, factors, Py_ssize_t d):
        n, size = np.shape(factors)
        if not (n > 0 and 0 < d < 2**30 and size == <long long>d * (d + 3) // 2):
            raise ValueError("the arms' factors do not match their number of features")
        self.n_arms, self.d = n, d
        blocks = aligned((-(-n // ABREAST), size, ABREAST))
        for lane in range(ABREAST):
            own = factors[lane::ABREAST]
            blocks[:len(own), :, lane] = own
        self.blocks, self.x, self.y = blocks, np.empty(d + 1), aligned(d * ABREAST)
        self.means, self.widths = np.empty((2, len(blocks) * ABREAST))

    def factors(self):
        """Return a copy of the factors."""
        blocks = np.asarray(self.blocks)
        return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:self.n_arms].copy()

    def scores(self, x):
        """Return the means and the widths, or None if `x` is not plainly valid."""
        cdef Py_ssize_t turn, block, i, a, d = self.d, n_blocks = self.blocks.shape[0]
        cdef Py_buffer view
        cdef double* y = &self.y[0]
        cdef double* values = &self.x[0]
        cdef bint shared = read_vector(x, ndarray, values, d, False)
        cdef char kind = 0 if shared else self.open_rows(x, &view)
        cdef bint good = in_range(values, d) if shared else kind != 0
        self.backwards = not self.backwards  # so that it starts with what is still in the cache
        for turn in range(n_blocks if good else 0):
            block = n_blocks - 1 - turn if self.backwards else turn
            if shared:
                for i in range(d):
                    for a in range(ABREAST):
                        y[i * ABREAST + a] = values[i]
            else:
                for a in range(ABREAST):
                    read_row(&view, kind, min(block * ABREAST + a, self.n_arms - 1), values)
                    good &= in_range(values, d)
                    for i in range(d):
                        y[i * ABREAST + a] = values[i]
            oa_score_arms(&self.blocks[block, 0, 0], d, y, &self.means[block * ABREAST],
                          &self.widths[block * ABREAST])
        if kind:
            PyBuffer_Release(&view)
        if not good:
            return None
        return (new_vector(empty, &self.means[0], self.n_arms),
                new_vector(empty, &self.widths[0], self.n_arms))

    def update(self, arm, x, reward):
        """Learn from a reward. False, with nothing changed, if an argument is not plainly valid."""
        cdef Py_buffer view
        cdef double* values = &self.x[0]
        cdef double target = 0
        cdef char kind
        if not ((type(arm) is int or isinstance(arm, integer)) and 0 <= arm < self.n_arms):
            return False
        cdef Py_ssize_t place = arm
        if not read_number(float(reward) if type(reward) is bool else reward, numbers, &target):
            return False
        if not read_vector(x, ndarray, values, self.d, False):
            kind = self.open_rows(x, &view)
            if not kind:
                return False
            read_row(&view, kind, place, values)
            PyBuffer_Release(&view)
        values[self.d] = target
        if not in_range(values, self.d + 1):
            return False
        oa_update_arm(&self.blocks[place // ABREAST, 0, place % ABREAST], self.d, values)
        return True

    cdef char open_rows(self, x, Py_buffer* view) noexcept:
        cdef char kind = open_array(x, ndarray, view)
        if kind and not (view.ndim == 2 and view.shape[0] == self.n_arms
                         and view.shape[1] == self.d):
            PyBuffer_Release(view)
            return 0
        return kind


cdef inline bint in_range(const double* values, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    cdef bint good = True
    for i in range(n):
        good &= fabs(values[i]) <= LARGEST
    return good
