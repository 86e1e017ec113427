/* Loops over one sparse row of n values, for LIMO. */
#ifndef OBJADAPT_LIMO_H
#define OBJADAPT_LIMO_H

#include "../shared/simd.h"

OA_INLINE double oa_sparse_dot(const double *x, const int32_t *at, Py_ssize_t n, const double *v) {
    double a = 0, b = 0, c = 0, d = 0;
    Py_ssize_t k = 0;
    for (; k + 4 <= n; k += 4) {
        a += x[k] * v[at[k]];
        b += x[k + 1] * v[at[k + 1]];
        c += x[k + 2] * v[at[k + 2]];
        d += x[k + 3] * v[at[k + 3]];
    }
    for (; k < n; k++) a += x[k] * v[at[k]];
    return (a + b) + (c + d);
}

/* v += a x */
OA_INLINE void oa_sparse_axpy(double a, const double *x, const int32_t *at, Py_ssize_t n,
                              double *v) {
    for (Py_ssize_t k = 0; k < n; k++) v[at[k]] += a * x[k];
}

/* Ask for the start of an array that the next step will read; the hardware fetches the rest. */
OA_INLINE void oa_prefetch(const void *start, Py_ssize_t bytes) {
#if defined(__GNUC__)
    for (Py_ssize_t at = 0; at < bytes && at < 1024; at += 64)
        __builtin_prefetch((const char *)start + at);
#endif
}

#endif
