cdef extern from "shared/losses.h" nogil:
    enum:
        OA_N_LOSSES
        BLOCK "OA_LOSS_BLOCK"
    void oa_loss_values(const double* terms, Py_ssize_t n_terms, const double* y,
                        const double* f, double* out, Py_ssize_t n)
    void oa_loss_gradients(const double* terms, Py_ssize_t n_terms, const double* y,
                           const double* f, double* out, Py_ssize_t n)
    void oa_clear_gaps(const double* y, double* out, Py_ssize_t n)
    void oa_move(const double* f, double step, const double* h, double* out, Py_ssize_t n)


cdef inline int check_terms(const double[:, ::1] terms) except -1:
    cdef Py_ssize_t k
    if terms.shape[0] < 1 or terms.shape[1] != 3:
        raise ValueError("terms must have three columns and at least one row")
    for k in range(terms.shape[0]):
        if not 0 <= terms[k, 0] < OA_N_LOSSES:
            raise ValueError("terms names an unknown kind of loss")
    return 0
