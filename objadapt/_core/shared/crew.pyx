"""The meeting point of a kernel and the threads that help it; see crew.h."""

cimport cython


@cython.final
cdef class Crew:
    """Up to `size` threads, the caller among them. One kernel at a time may use it."""

    def __cinit__(self, Py_ssize_t size):
        self.size = max(min(size, OA_MOST_THREADS), 1)

    def stand_by(self, long place, long dismissals):
        """Help as thread `place`, until idle or until `dismissals` is out of date."""
        if not 0 < place < self.size:
            raise ValueError("the place is out of range")
        with nogil:
            oa_stand_by(&self.state, place, dismissals)

    def dismiss(self):
        """Send the helpers back."""
        self.dismissals += 1
        oa_dismiss(&self.state, self.dismissals)
