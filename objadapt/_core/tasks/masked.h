/* Loops of the masked products. Row t of the T x d matrices W and G belongs to task t. */
#ifndef OBJADAPT_MASKED_H
#define OBJADAPT_MASKED_H

#include "../shared/simd.h"

/* sum += x * y in four lanes. Left to itself, gcc shuffles the four sums of oa_dot4 together. */
#if defined(__GNUC__)
typedef double oa_quad __attribute__((vector_size(32), aligned(8), may_alias));
#define OA_QUAD(name) oa_quad name = {0}
#define OA_QUAD_ADD(sum, x, y) sum += *(const oa_quad *)(x) * *(const oa_quad *)(y)
#else
#define OA_QUAD(name) double name[4] = {0}
#define OA_QUAD_ADD(sum, x, y) \
    for (int lane = 0; lane < 4; lane++) sum[lane] += (x)[lane] * (y)[lane]
#endif
#define OA_QUAD_TOTAL(sum) ((sum[0] + sum[2]) + (sum[1] + sum[3]))

/* out[k] = v . rows[k] for four rows: their sums overlap in the pipeline, and v is loaded once. */
OA_INLINE void oa_dot4(const double *v, const double *const *rows, Py_ssize_t d, double *out) {
    OA_QUAD(a);
    OA_QUAD(b);
    OA_QUAD(c);
    OA_QUAD(e);
    Py_ssize_t i = 0;
    for (; i + 4 <= d; i += 4) {
        OA_QUAD_ADD(a, v + i, rows[0] + i);
        OA_QUAD_ADD(b, v + i, rows[1] + i);
        OA_QUAD_ADD(c, v + i, rows[2] + i);
        OA_QUAD_ADD(e, v + i, rows[3] + i);
    }
    double sums[4] = {OA_QUAD_TOTAL(a), OA_QUAD_TOTAL(b), OA_QUAD_TOTAL(c), OA_QUAD_TOTAL(e)};
    for (int k = 0; k < 4; k++) {
        for (Py_ssize_t j = i; j < d; j++) sums[k] += v[j] * rows[k][j];
        out[k] = sums[k];
    }
}

/* g += the sum of weight[e] (x . w - y[e]) x over one task's entries e, where x = X[row[e]].
 * w and g stay in the first cache, so each entry streams only its row of X. */
OA_CLONES void oa_task_gradient(const double *X, Py_ssize_t d, const Py_ssize_t *row,
                                const double *weight, const double *y, Py_ssize_t count,
                                const double *w, double *OA_RESTRICT g) {
    Py_ssize_t e = 0;
    for (; e + 4 <= count; e += 4) {
        const double *x[4] = {X + row[e] * d, X + row[e + 1] * d, X + row[e + 2] * d,
                              X + row[e + 3] * d};
        double r[4];
        oa_dot4(w, x, d, r);
        for (int k = 0; k < 4; k++) r[k] = weight[e + k] * (r[k] - y[e + k]);
        for (Py_ssize_t j = 0; j < d; j++)
            g[j] += (r[0] * x[0][j] + r[1] * x[1][j]) + (r[2] * x[2][j] + r[3] * x[3][j]);
    }
    for (; e < count; e++) {
        const double *x = X + row[e] * d;
        oa_axpy_inline(weight[e] * (oa_dot_inline(x, w, d) - y[e]), x, g, d);
    }
}

/* out[e] = x . W[task[e]] */
OA_CLONES void oa_sample_row(const double *x, const double *W, Py_ssize_t d,
                             const Py_ssize_t *task, Py_ssize_t count, double *out) {
    Py_ssize_t e = 0;
    for (; e + 4 <= count; e += 4) {
        const double *w[4] = {W + task[e] * d, W + task[e + 1] * d, W + task[e + 2] * d,
                              W + task[e + 3] * d};
        oa_dot4(x, w, d, out + e);
    }
    for (; e < count; e++) out[e] = oa_dot_inline(x, W + task[e] * d, d);
}

/* G[task[e]] += value[e] x */
OA_CLONES void oa_scatter_row(const double *x, double *G, Py_ssize_t d, const Py_ssize_t *task,
                              Py_ssize_t count, const double *value) {
    for (Py_ssize_t e = 0; e < count; e++) oa_axpy_inline(value[e], x, G + task[e] * d, d);
}

#endif
