# A random stream whose whole state is one integer (SplitMix64), so each task can own one.
from libc.math cimport log, sqrt
from libc.stdint cimport uint64_t


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    """Uniform on [0, 1)."""
    return <double><long long>(next_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t next_index(uint64_t* state, Py_ssize_t n) noexcept nogil:
    """Uniform on 0, ..., n - 1."""
    return <Py_ssize_t>(next_uniform(state) * n)


cdef inline void fill_normal(uint64_t* state, double* out, Py_ssize_t n) noexcept nogil:
    """Standard normal draws, two at a time by the polar method."""
    cdef Py_ssize_t i = 0
    cdef double u, v, s
    while i < n:
        u = 2 * next_uniform(state) - 1
        v = 2 * next_uniform(state) - 1
        s = u * u + v * v
        if 0 < s < 1:
            s = sqrt(-2 * log(s) / s)
            out[i] = u * s
            if i + 1 < n:
                out[i + 1] = v * s
            i += 2
