/* Level-2 loops on row-major matrices, for sizes where a BLAS call costs more than its work. */
#ifndef OBJADAPT_DENSE_H
#define OBJADAPT_DENSE_H

#include "simd.h"

/* out = sum of c[i] * row i. Four rows a pass keep `out` in registers and need no reduction. */
OA_INLINE void oa_combine_inline(const double *OA_RESTRICT a, Py_ssize_t rows, Py_ssize_t n,
                                 const double *OA_RESTRICT c, double *OA_RESTRICT out) {
    Py_ssize_t i = 1;
    for (Py_ssize_t j = 0; j < n; j++) out[j] = c[0] * a[j];
    for (; i + 4 <= rows; i += 4) {
        const double *r = a + i * n, c0 = c[i], c1 = c[i + 1], c2 = c[i + 2], c3 = c[i + 3];
        for (Py_ssize_t j = 0; j < n; j++)
            out[j] += (c0 * r[j] + c1 * r[n + j]) + (c2 * r[2 * n + j] + c3 * r[3 * n + j]);
    }
    for (; i < rows; i++) oa_axpy_inline(c[i], a + i * n, out, n);
}

OA_CLONES void oa_combine_rows(const double *a, Py_ssize_t rows, Py_ssize_t n, const double *c,
                               double *out) {
    oa_combine_inline(a, rows, n, c, out);
}

/* out = A x */
OA_CLONES void oa_multiply(const double *a, Py_ssize_t n, const double *x, double *out) {
    for (Py_ssize_t i = 0; i < n; i++) out[i] = oa_dot_inline(a + i * n, x, n);
}

OA_INLINE void oa_axpy4_inline(const double *c, const double *OA_RESTRICT x, double *OA_RESTRICT y0,
                               double *OA_RESTRICT y1, double *OA_RESTRICT y2,
                               double *OA_RESTRICT y3, Py_ssize_t n) {
    const double c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3];
    for (Py_ssize_t j = 0; j < n; j++) {
        y0[j] += c0 * x[j];
        y1[j] += c1 * x[j];
        y2[j] += c2 * x[j];
        y3[j] += c3 * x[j];
    }
}

/* The two updates follow a product with A, so they start at the last row, which is in the cache. */

/* A += sign * x x'. With sign = +-1, a symmetric A stays symmetric to the bit. */
OA_CLONES void oa_add_outer(double *a, Py_ssize_t n, double sign, const double *x) {
    Py_ssize_t i = n;
    for (; i >= 4; i -= 4) {
        const double c[4] = {sign * x[i - 4], sign * x[i - 3], sign * x[i - 2], sign * x[i - 1]};
        double *r = a + (i - 4) * n;
        oa_axpy4_inline(c, x, r, r + n, r + 2 * n, r + 3 * n, n);
    }
    while (i--) oa_axpy_inline(sign * x[i], x, a + i * n, n);
}

/* av = A v, then A -= c * av v', in one pass over A. */
OA_CLONES void oa_deflate(double *a, Py_ssize_t n, double c, const double *v, double *av) {
    Py_ssize_t i = n;
    for (; i >= 4; i -= 4) {
        double *r = a + (i - 4) * n, pull[4];
        for (int j = 0; j < 4; j++) pull[j] = -c * (av[i - 4 + j] = oa_dot_inline(r + j * n, v, n));
        oa_axpy4_inline(pull, v, r, r + n, r + 2 * n, r + 3 * n, n);
    }
    while (i--) {
        av[i] = oa_dot_inline(a + i * n, v, n);
        oa_axpy_inline(-c * av[i], v, a + i * n, n);
    }
}

/* One Lanczos step on the symmetric Z, in the coordinates where `keep` is 1 and not 0. Row j + 1
 * of Q becomes Z q_j, made orthogonal to rows 0 to j. Returns its squared length. */
OA_CLONES double oa_lanczos_step(const double *z, Py_ssize_t n, const double *OA_RESTRICT keep,
                                 double *q, Py_ssize_t j, double beta, double *alpha,
                                 double *OA_RESTRICT overlap) {
    const double *last = q + j * n;
    double *OA_RESTRICT next = q + (j + 1) * n;
    oa_combine_inline(z, n, n, last, next);
    const double a = *alpha = oa_dot_inline(last, next, n);
    const double *before = j ? last - n : last;
    for (Py_ssize_t i = 0; i < n; i++) next[i] = keep[i] * next[i] - a * last[i] - beta * before[i];
    for (Py_ssize_t i = 0; i <= j; i++) overlap[i] = oa_dot_inline(q + i * n, next, n);
    for (Py_ssize_t i = 0; i <= j; i++) oa_axpy_inline(-overlap[i], q + i * n, next, n);
    return oa_dot_inline(next, next, n);
}

#endif
