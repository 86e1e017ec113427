"""Many line searches side by side, each for the step at which a rising slope crosses zero.

Only slopes are used, so a kink is found as surely as a smooth minimum. The caller evaluates them,
which lets a loss in plain Python take the same path as a compiled one.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint8_t

cdef enum:
    MAX_TRIALS = 200


cdef struct Bracket:
    double first_slope, first_step, limit
    double low, low_slope, high, high_slope  # the slope is negative at `low`, and not at `high`
    int last_side


cdef inline double extrapolate(Bracket* b, bint first) noexcept nogil:
    """Follow the secant from 0, which is exact for a parabola; then at least double."""
    cdef double factor = 16
    if b.low_slope > b.first_slope:
        factor = min(factor, b.first_slope / (b.first_slope - b.low_slope))
    return min(b.low * (factor if first else max(factor, 2)), b.limit)


cdef inline double interpolate(Bracket* b) noexcept nogil:
    """False position, kept off the ends so that the bracket shrinks at a kink too."""
    cdef double share = b.low_slope / (b.low_slope - b.high_slope)
    return b.low + (b.high - b.low) * (min(share, 0.99) if share > 0.01 else 0.01)


cdef bint refine(Bracket* b, double* step, double slope, double tolerance) noexcept nogil:
    """Take in the slope at `step`, move `step`, and tell whether the search goes on."""
    if fabs(slope) <= -tolerance * b.first_slope:
        return False
    cdef int side = -1 if -INFINITY < slope < 0 else 1  # overflow and NaN mean too far
    cdef bint first = b.last_side == 0
    cdef double width = b.high - b.low
    if side < 0:
        b.low, b.low_slope = step[0], slope
    else:
        b.high, b.high_slope = step[0], slope if slope >= 0 else INFINITY
    if side == b.last_side == 1:  # the Illinois rule: draw the next trial to the end that is stuck
        b.low_slope /= 2
    elif side == b.last_side:
        b.high_slope /= 2
    b.last_side = side
    if b.low >= min(b.limit, b.high * (1 - tolerance)) or b.high < 1e-30 * b.first_step:
        step[0] = b.low
        return False
    if b.high == INFINITY:
        step[0] = extrapolate(b, first)
    elif b.low > 0 and b.high - b.low > width / 2:  # the slope is far from straight here
        step[0] = sqrt(b.low) * sqrt(b.high)
    else:
        step[0] = interpolate(b)
    return True


@cython.final
cdef class LineSearches:
    """Searches from step 0, where the slopes are `slopes`, up to `limits` at most.

    Evaluate the slopes at `steps` wherever `wanted` is set, and pass them to `update`, until that
    returns False; `steps` then holds the answers. A search ends when its slope has shrunk by the
    factor `tolerance`, or its step is known to that relative precision.
    """

    cdef readonly object steps, wanted
    cdef double[::1] step_view
    cdef uint8_t[::1] wanted_view
    cdef double[:, ::1] memory
    cdef double tolerance
    cdef int n_trials

    def __cinit__(self, const double[::1] slopes not None, const double[::1] guesses not None,
                  const double[::1] limits not None, double tolerance):
        cdef Py_ssize_t s, n = slopes.shape[0]
        if guesses.shape[0] != n or limits.shape[0] != n:
            raise ValueError("each search needs a slope, a guess and a limit")
        self.steps = self.step_view = np.zeros(n)
        self.wanted = self.wanted_view = np.zeros(n, np.uint8)
        self.memory = np.empty((n, sizeof(Bracket) // sizeof(double) + 1))
        self.tolerance = tolerance
        for s in range(n):
            if slopes[s] < 0 and guesses[s] > 0 and limits[s] > 0:
                self.step_view[s], self.wanted_view[s] = min(guesses[s], limits[s]), True
            self.bracket(s)[0] = Bracket(
                slopes[s], self.step_view[s], limits[s], 0, slopes[s], INFINITY, INFINITY, 0
            )

    cdef inline Bracket* bracket(self, Py_ssize_t s) noexcept:
        return <Bracket*>&self.memory[s, 0]

    def update(self, const double[::1] slopes not None):
        """Take in the slopes at `steps`, and tell whether more are wanted."""
        cdef Py_ssize_t s
        cdef bint more = False
        if slopes.shape[0] != self.step_view.shape[0]:
            raise ValueError("each search needs a slope")
        self.n_trials += 1
        for s in range(slopes.shape[0]):
            if not self.wanted_view[s]:
                continue
            if not refine(self.bracket(s), &self.step_view[s], slopes[s], self.tolerance):
                self.wanted_view[s] = False
            elif self.n_trials >= MAX_TRIALS:
                self.step_view[s], self.wanted_view[s] = self.bracket(s).low, False
            else:
                more = True
        return more
