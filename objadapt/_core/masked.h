/* One row of the masked products. Row t of the T x d matrices W and G belongs to task t. */
#ifndef OBJADAPT_MASKED_H
#define OBJADAPT_MASKED_H

#include "simd.h"

/* out[e] = x . W[task[e]] */
OA_CLONES void oa_sample_row(const double *x, const double *W, Py_ssize_t d,
                             const Py_ssize_t *task, Py_ssize_t count, double *out) {
    for (Py_ssize_t e = 0; e < count; e++) out[e] = oa_dot_inline(x, W + task[e] * d, d);
}

/* G[task[e]] += value[e] x */
OA_CLONES void oa_scatter_row(const double *x, double *G, Py_ssize_t d, const Py_ssize_t *task,
                              Py_ssize_t count, const double *value) {
    for (Py_ssize_t e = 0; e < count; e++) oa_axpy_inline(value[e], x, G + task[e] * d, d);
}

#endif
