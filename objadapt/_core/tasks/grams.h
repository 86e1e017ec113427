/* Loops for the many small matrices of a multi-task fit. */
#ifndef OBJADAPT_GRAMS_H
#define OBJADAPT_GRAMS_H

#include "../shared/simd.h"

/* Ask for a row ahead of its use: the rows of one task lie anywhere in X. */
OA_INLINE void oa_prefetch_row(const double *x, Py_ssize_t d) {
#if defined(__GNUC__)
    for (Py_ssize_t j = 0; j < d && j < 64; j += 8) __builtin_prefetch(x + j);
    __builtin_prefetch(x + d - 1);
#else
    (void)x, (void)d;
#endif
}

/* out = x - origin; total += weight * out */
OA_CLONES void oa_shift_row(const double *OA_RESTRICT x, const double *OA_RESTRICT origin,
                            double weight, Py_ssize_t d, double *OA_RESTRICT out,
                            double *OA_RESTRICT total) {
    for (Py_ssize_t j = 0; j < d; j++) {
        out[j] = x[j] - origin[j];
        total[j] += weight * out[j];
    }
}

/* rows[i] = scale[i] * (rows[i] - mean) */
OA_CLONES void oa_centre_rows(double *OA_RESTRICT rows, const double *OA_RESTRICT mean,
                              const double *OA_RESTRICT scale, Py_ssize_t count, Py_ssize_t d) {
    for (Py_ssize_t i = 0; i < count; i++)
        for (Py_ssize_t j = 0; j < d; j++) rows[i * d + j] = scale[i] * (rows[i * d + j] - mean[j]);
}

/* Invert a positive definite d x d matrix in place by Gauss-Jordan sweeps. Its rows are padded with
 * zeros to `width`, a multiple of 8, and so is the scratch row `pivot`. Returns 0, with the matrix
 * spoilt, if pivot k is not above floor[k]. */
OA_CLONES int oa_sweep(double *OA_RESTRICT a, Py_ssize_t d, Py_ssize_t width,
                       const double *OA_RESTRICT floor, double *OA_RESTRICT pivot) {
    for (Py_ssize_t k = 0; k < d; k++) {
        if (!(a[k * width + k] > floor[k])) return 0;
        double inverse = 1 / a[k * width + k];
        for (Py_ssize_t j = 0; j < width; j++) pivot[j] = a[k * width + j] * inverse;
        for (Py_ssize_t i = 0; i < d; i++) {
            double *row = a + i * width, factor = row[k];
            for (Py_ssize_t j = 0; j < width; j += 8)
                for (int lane = 0; lane < 8; lane++) row[j + lane] -= factor * pivot[j + lane];
            row[k] = -factor * inverse;
        }
        for (Py_ssize_t j = 0; j < width; j++) a[k * width + j] = pivot[j];
        a[k * width + k] = inverse;
    }
    return 1;
}

#endif
