"""The state of the two samplers with a linear value θ·u: one call a step, in O(n²).

A step keeps the GIL, which makes it atomic for other threads and for Ctrl-C.
"""

cimport cython
from libc.math cimport M_E, ceil, exp, isfinite, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ..shared.buffers cimport new_vector, read_vector
from ..shared.dense cimport add_outer, combine_rows, deflate, multiply, rescale
from .geometry cimport Geometry
from .newton cimport BallSolver
from .probit cimport match_moments
from .rank_one cimport update_root
from ..shared.rng cimport fill_normal
from ..shared.simd cimport axpy, dot

import numpy as np

cdef object ndarray = np.ndarray, empty = np.empty
cdef double BETA = 1 / (2 * (M_E + 1))


cdef double* address(array) except NULL:
    cdef double[::1] flat = array.reshape(-1)
    return &flat[0]


cdef class LinearState:
    """An estimate θ, and a factor S such that θ + κSη, with normal η, is a plausible θ."""

    cdef public uint64_t stream
    cdef public int64_t n_answers
    cdef dict arrays  # owns the memory behind the pointers, and is never handed out
    cdef object scratch
    cdef Geometry geometry
    cdef Py_ssize_t k, n
    cdef const unsigned char* nonnegative
    cdef double* theta
    cdef double* S
    cdef double* previous
    cdef double* w
    cdef double* x
    cdef double* v
    cdef double* u

    def __cinit__(self, Geometry geometry not None, *settings):
        self.geometry, self.k, self.n = geometry, geometry.k, geometry.n
        self.nonnegative = geometry.nonnegative()
        self.arrays = {}
        self.theta = self.allocate("theta", self.n)
        self.S = self.allocate("S", (self.n, self.n))
        self.previous = self.allocate("previous", self.k)
        self.scratch = np.zeros(4 * self.n)
        self.w = address(self.scratch)
        self.x, self.v, self.u = self.w + self.n, self.w + 2 * self.n, self.w + 3 * self.n

    cdef double* allocate(self, str name, shape) except NULL:
        self.arrays[name] = np.zeros(shape)
        return address(self.arrays[name])

    def get(self, str name):
        """Return a copy of one of the arrays."""
        return self.arrays[name].copy()

    def put(self, str name, values):
        """Overwrite one of the arrays."""
        if np.shape(values) != self.arrays[name].shape or not np.isfinite(values).all():
            raise ValueError(f"{name} must be finite and of shape {self.arrays[name].shape}")
        self.arrays[name][...] = values

    def ask(self):
        """Return the weights of a new arm, and those of the last one."""
        self.draw_arm(&self.stream, 1)
        return new_vector(empty, self.w, self.k), new_vector(empty, self.previous, self.k)

    def draw(self, uint64_t stream, double widen):
        """Return a new arm's weights from another random stream, with κ multiplied by `widen`."""
        self.draw_arm(&stream, widen)
        return new_vector(empty, self.w, self.k)

    def tell(self, a, b, outcome):
        """Learn from a duel. False, with nothing changed, if an argument is not plainly valid."""
        if type(outcome) is not int or not -1 <= outcome <= 1:
            return False
        if not (self.read_arm(b, self.u) and self.read_arm(a, self.x)):
            return False
        memcpy(self.previous, self.w, self.k * sizeof(double))
        axpy(-1, self.u, self.x, self.n)
        self.learn(outcome)
        self.n_answers += 1
        return True

    cdef bint read_arm(self, weights, double* arm) noexcept:
        return (
            read_vector(weights, ndarray, self.w, self.k, False)
            and self.geometry.arm_of(self.w, arm)
        )

    cdef void draw_arm(self, uint64_t* stream, double widen) noexcept nogil:
        """Eq. 5 and 6: perturb θ, clip it to the domain's signs, and leave its weights in `w`."""
        cdef double kappa = widen * self.exploration(), size = 0
        cdef Py_ssize_t i, tries = 0
        while not (size > 0 and isfinite(size)):  # clipping can leave nothing: draw again
            fill_normal(stream, self.v, self.n)
            multiply(self.S, self.n, self.v, self.u)
            for i in range(self.n):
                self.u[i] = self.theta[i] + kappa * self.u[i] if tries < 64 else self.v[i]
                if self.nonnegative != NULL and self.nonnegative[i]:
                    self.u[i] = max(self.u[i], 0)
            size = dot(self.u, self.u, self.n)
            # With κ = 0 and θ = 0, as in round 1, only η itself has a direction.
            tries += 1 if kappa else 64
        self.geometry.weights_of_arm(self.u, self.w)

    cdef double exploration(self) noexcept nogil:
        """Return κ."""
        return 1

    cdef void learn(self, double outcome) noexcept nogil:
        """Update from the outcome of a duel whose arms differ by `x`."""


@cython.final
cdef class DL2MState(LinearState):
    """Algorithm 1. `delta` = 0 selects the practical κ, and `horizon` = 0 the doubling trick."""

    cdef public double log_det  # D = log(det Z / det Z₁)
    cdef double c, lam, delta, horizon
    cdef double* Z
    cdef BallSolver solver

    def __cinit__(self, Geometry geometry, double c, double lam, double delta, double horizon):
        self.c, self.lam, self.delta, self.horizon = c, lam, delta, horizon
        self.solver = BallSolver(self.n)
        self.Z = self.allocate("Z", (self.n, self.n))
        np.fill_diagonal(self.arrays["Z"], lam)
        np.fill_diagonal(self.arrays["S"], 1 / sqrt(lam))

    @property
    def kappa(self):
        return self.exploration()

    cdef double exploration(self) noexcept nogil:
        if self.delta == 0:  # Remark 1
            return self.c * min(0.5, sqrt(self.log_det))
        cdef double t = self.n_answers + 1.0, s = max(t - 1, 2), horizon = self.horizon
        if horizon == 0:
            horizon = 1
            while horizon < t:
                horizon *= 2
        cdef double confidence = log(2 * ceil(2 * log(s)) * s * s * 4 * horizon / self.delta)
        return sqrt(  # Theorem 1 and Eq. 7
            self.lam + 16 + (8 / BETA + 32.0 / 3) * confidence + 2 / BETA * self.log_det
        )

    cdef void learn(self, double outcome) noexcept nogil:
        cdef Py_ssize_t n = self.n
        # The gradient of the logistic loss is −surprise·x; a tie is the mean of a win and a loss.
        cdef double surprise = (outcome + 1) / 2 - 1 / (1 + exp(-dot(self.x, self.theta, n)))

        # Eq. 4, on Z and on its inverse square root. That leaves the old Z⁻¹x in u.
        rescale(sqrt(BETA / 2), self.x, self.v, n)
        add_outer(self.Z, n, 1, self.v)
        combine_rows(self.S, n, n, self.x, self.v)
        cdef double vv = dot(self.v, self.v, n)
        self.log_det += update_root(self.S, n, self.v, vv, BETA / 2, self.u)

        # Eq. 3. The plain Newton step is the answer if it is feasible.
        rescale(surprise / (1 + BETA / 2 * vv), self.u, self.u, n)
        axpy(1, self.theta, self.u, n)
        if self.is_feasible(self.u):
            memcpy(self.theta, self.u, n * sizeof(double))
        else:
            rescale(-surprise, self.x, self.x, n)
            self.solver.solve(self.Z, self.lam, self.theta, self.x, 1, self.nonnegative, self.theta)

    cdef bint is_feasible(self, const double* theta) noexcept nogil:
        cdef Py_ssize_t i
        if self.nonnegative != NULL:
            for i in range(self.n):
                if self.nonnegative[i] and theta[i] < 0:
                    return False
        return dot(theta, theta, self.n) <= 1


@cython.final
cdef class ThompsonState(LinearState):
    """A normal posterior N(θ, SSᵀ), in units of the judge's noise, under a probit likelihood."""

    cdef double kappa, lapse

    def __cinit__(self, Geometry geometry, double prior_sd, double kappa, double lapse):
        self.kappa, self.lapse = kappa, lapse
        np.fill_diagonal(self.arrays["S"], prior_sd)

    cdef double exploration(self) noexcept nogil:
        return self.kappa

    cdef void learn(self, double outcome) noexcept nogil:
        cdef Py_ssize_t n = self.n
        cdef double slope, curvature
        combine_rows(self.S, n, n, self.x, self.v)
        cdef double variance = dot(self.v, self.v, n)
        match_moments(dot(self.x, self.theta, n), variance, outcome, self.lapse, &slope, &curvature)
        # The covariance loses curvature·(Σx)(Σx)ᵀ, and u becomes Σx.
        deflate(self.S, n, curvature / (1 + sqrt(max(1 - curvature * variance, 0))), self.v, self.u)
        axpy(slope, self.u, self.theta, n)
