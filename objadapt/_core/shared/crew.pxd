cimport cython


cdef extern from "shared/crew.h" nogil:
    enum:
        OA_MOST_THREADS
    ctypedef void (*Task "oa_task")(void* context, Py_ssize_t task, int caller) noexcept nogil
    ctypedef struct oa_crew:
        pass
    void share "oa_share"(oa_crew* crew, Task function, void* context, Py_ssize_t n_tasks)
    void oa_stand_by(oa_crew* crew, long place, long dismissals)
    void oa_dismiss(oa_crew* crew, long dismissals)


@cython.final
cdef class Crew:
    cdef oa_crew state
    cdef readonly Py_ssize_t size
    cdef readonly long dismissals


cdef inline oa_crew* state_of(Crew crew) noexcept:
    return NULL if crew is None else &crew.state


cdef inline Py_ssize_t size_of(Crew crew) noexcept:
    return 1 if crew is None else crew.size
