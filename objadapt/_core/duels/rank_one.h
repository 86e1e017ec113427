/* The loops of dense.h for a matrix that is stored in float32. The arithmetic stays in float64. */
#ifndef OBJADAPT_RANK_ONE_H
#define OBJADAPT_RANK_ONE_H

#include "../shared/simd.h"

OA_CLONES void oa_combine_rows_f32(const float *a, Py_ssize_t n, const double *c,
                                   double *OA_RESTRICT out) {
    Py_ssize_t i = 0;
    for (Py_ssize_t j = 0; j < n; j++) out[j] = 0;
    for (; i + 2 <= n; i += 2) {
        const float *r = a + i * n;
        const double c0 = c[i], c1 = c[i + 1];
        for (Py_ssize_t j = 0; j < n; j++) out[j] += c0 * r[j] + c1 * r[n + j];
    }
    for (Py_ssize_t j = 0; i < n && j < n; j++) out[j] += c[i] * a[i * n + j];
}

OA_CLONES void oa_add_outer_f32(float *a, Py_ssize_t n, double sign, const double *x) {
    for (Py_ssize_t i = n; i--;) {
        const double c = sign * x[i];
        for (Py_ssize_t j = 0; j < n; j++) a[i * n + j] = (float)(a[i * n + j] + c * x[j]);
    }
}

/* `row` has room for one. */
OA_CLONES void oa_deflate_f32(float *a, Py_ssize_t n, double c, const double *v,
                              double *OA_RESTRICT row) {
    for (Py_ssize_t i = n; i--;) {
        for (Py_ssize_t j = 0; j < n; j++) row[j] = a[i * n + j];
        const double pull = -c * oa_dot_inline(row, v, n);
        for (Py_ssize_t j = 0; j < n; j++) a[i * n + j] = (float)(row[j] + pull * v[j]);
    }
}

#endif
