cdef enum:
    # Thread t of T has the stretches t, t + T, … of the rows in every kernel, so that they stay in
    # its cache. Sums are made a stretch at a time, and so do not depend on T.
    STRETCH = 2048


cdef inline Py_ssize_t n_stretches(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + STRETCH - 1) // STRETCH
