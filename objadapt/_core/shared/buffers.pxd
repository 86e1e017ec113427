# Arrays in and out of calls that last a microsecond, where a typed memoryview would cost a third.
from cpython.buffer cimport (
    PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy


cdef inline char open_array(object array, object ndarray, Py_buffer* view) noexcept:
    """Open `view` on a plain array of a common type, and return "d", "f", "q", "i" or "B" for it.

    For anything else return 0, with nothing to release.
    """
    if type(array) is not ndarray:
        return 0
    try:
        PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO)
    except (ValueError, BufferError):  # dates have no buffer format
        return 0
    cdef char kind = view.format[0]
    if kind and view.format[1] == 0:  # so in the machine's byte order, and aligned
        if kind in b"dfB":
            return kind
        if kind in b"ilq":
            return b"q" if view.itemsize == 8 else b"i"
        if kind == b"?":
            return b"B"
    PyBuffer_Release(view)
    return 0


cdef inline bint read_number(object value, object other_types, double* out) noexcept:
    """Read a finite float, or a number of `other_types` that is no bool."""
    if not (isinstance(value, float) or isinstance(value, other_types)) or type(value) is bool:
        return False
    try:
        out[0] = value
    except (OverflowError, TypeError):
        return False
    return out[0] - out[0] == 0


cdef inline void convert(const char* at, char kind, Py_ssize_t step, double* out,
                         Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if kind == b"d":
        for i in range(n):
            out[i] = (<const double*>(at + i * step))[0]
    elif kind == b"f":
        for i in range(n):
            out[i] = (<const float*>(at + i * step))[0]
    elif kind == b"q":
        for i in range(n):
            out[i] = <double>(<const int64_t*>(at + i * step))[0]
    elif kind == b"i":
        for i in range(n):
            out[i] = (<const int32_t*>(at + i * step))[0]
    else:
        for i in range(n):
            out[i] = <unsigned char>at[i * step]


cdef inline void read_row(const Py_buffer* view, char kind, Py_ssize_t row,
                          double* out) noexcept nogil:
    """Copy one row of a matrix."""
    convert(<char*>view.buf + row * view.strides[0], kind, view.strides[1], out, view.shape[1])


cdef inline bint is_square(const Py_buffer* view) noexcept nogil:
    """Whether `view` is a C-ordered square matrix with at least one row."""
    return (
        view.ndim == 2
        and view.shape[0] == view.shape[1] > 0
        and view.strides[1] == view.itemsize
        and view.strides[0] == view.shape[0] * view.itemsize
    )


cdef inline bint read_vector(
    object array, object ndarray, double* out, Py_ssize_t n, bint or_column
) noexcept:
    """Copy a finite array of shape (n,), or (n, 1) if allowed. False for anything else."""
    cdef Py_buffer view
    cdef Py_ssize_t i
    cdef char kind = open_array(array, ndarray, &view)
    if not kind:
        return False
    cdef bint good = view.ndim == 1 or (or_column and view.ndim == 2 and view.shape[1] == 1)
    good = good and view.shape[0] == n
    if good:
        convert(<char*>view.buf, kind, view.strides[0], out, n)
        for i in range(n):
            good &= out[i] - out[i] == 0
    PyBuffer_Release(&view)
    return good


cdef inline object new_vector(object empty, const double* values, Py_ssize_t n):
    """Return a copy of `values` in an array made by `empty`, which is `numpy.empty`."""
    cdef Py_buffer view
    array = empty(n)
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    memcpy(view.buf, values, n * sizeof(double))
    PyBuffer_Release(&view)
    return array
