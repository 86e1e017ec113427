# Arrays in and out of calls that last a microsecond, where a typed memoryview would cost a third.
from cpython.buffer cimport (
    PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.string cimport memcpy


cdef inline bint borrow(object array, object ndarray, Py_buffer* view) noexcept:
    """Open `view` on a plain float64 array. False, with nothing to release, for anything else."""
    if type(array) is not ndarray:
        return False
    try:
        PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO)
    except (ValueError, BufferError):  # dates have no buffer format
        return False
    if view.format[0] == b"d" and view.format[1] == 0:
        return True
    PyBuffer_Release(view)
    return False


cdef inline bint is_square(const Py_buffer* view) noexcept nogil:
    """Whether `view` is a C-ordered square matrix with at least one row."""
    return (
        view.ndim == 2
        and view.shape[0] == view.shape[1] > 0
        and view.strides[1] == sizeof(double)
        and view.strides[0] == view.shape[0] * <Py_ssize_t>sizeof(double)
    )


cdef inline bint read_vector(
    object array, object ndarray, double* out, Py_ssize_t n, bint or_column
) noexcept:
    """Copy a finite float64 array of shape (n,), or (n, 1) if allowed. False for anything else."""
    cdef Py_buffer view
    cdef Py_ssize_t i
    if not borrow(array, ndarray, &view):
        return False
    cdef bint good = view.ndim == 1 or (or_column and view.ndim == 2 and view.shape[1] == 1)
    good = good and view.shape[0] == n
    if good:
        for i in range(n):
            out[i] = (<double*>(<char*>view.buf + i * view.strides[0]))[0]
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
