/* Predict with small trees by sweeping each node over many rows at once.
 *
 * A value becomes one byte, its rank among the forest's thresholds for its feature, and so does the
 * leftmost leaf that a row can still reach. A node is then two comparisons for a whole vector of
 * rows, which costs far less than the row-by-row look-ups of a walk down the tree.
 */
#ifndef OBJADAPT_SWEEP_H
#define OBJADAPT_SWEEP_H

#include <string.h>

#include "../shared/simd.h"

#define OA_SWEEP_ROWS 256
#define OA_NAN_RANK 255

/* Rows at `left` move to `right` if rank > limit. A shift of 1 on both sides wraps NaN to 0. */
typedef struct {
    int32_t column;
    uint8_t limit, shift, left, right;
} oa_test;

/* Write how many of the `n_cuts` sorted thresholds lie below each of `n` strided values. `cuts` is
 * padded with infinity to one less than a power of two. Tell whether a value is NaN. */
OA_CLONES int oa_rank(const double *X, Py_ssize_t stride, Py_ssize_t n, const double *cuts,
                       int n_cuts, uint8_t *OA_RESTRICT ranks) {
    enum { ABREAST = 8 }; /* searches side by side hide the latency of each comparison */
    int any_nan = 0;
    for (Py_ssize_t top = 0; top < n; top += ABREAST) {
        double x[ABREAST];
        Py_ssize_t at[ABREAST] = {0};
        for (int i = 0; i < ABREAST; i++) x[i] = X[Py_MIN(top + i, n - 1) * stride];
        for (Py_ssize_t half = (n_cuts + 1) / 2; half; half /= 2)
            for (int i = 0; i < ABREAST; i++)
                at[i] += half & -(Py_ssize_t)(x[i] > cuts[at[i] + half - 1]);
        for (int i = 0; i < ABREAST; i++)
            ranks[top + i] = x[i] != x[i] ? OA_NAN_RANK : (uint8_t)at[i];
    }
    for (Py_ssize_t i = 0; i < n; i++) any_nan |= ranks[i] == OA_NAN_RANK;
    return any_nan;
}

OA_INLINE void oa_sweep_inline(const oa_test *tests, Py_ssize_t n_tests, const uint8_t *ranks,
                               int any_nan, uint8_t *leaf) {
    uint8_t at[OA_SWEEP_ROWS] = {0};
    for (Py_ssize_t t = 0; t < n_tests; t++) {
        const uint8_t *column = ranks + (Py_ssize_t)tests[t].column * OA_SWEEP_ROWS;
        const uint8_t shift = any_nan ? tests[t].shift : 0, left = tests[t].left;
        const uint8_t limit = (uint8_t)(tests[t].limit + shift), right = tests[t].right;
        if (!right) break; /* never; but without it gcc jams two tests into one scalar loop */
        for (int i = 0; i < OA_SWEEP_ROWS; i++)
            at[i] = (at[i] == left) & ((uint8_t)(column[i] + shift) > limit) ? right : at[i];
    }
    memcpy(leaf, at, sizeof at);
}

/* Write the leaf, counted from the left, of each of OA_SWEEP_ROWS rows. Parents come first. */
OA_CLONES void oa_sweep(const oa_test *tests, Py_ssize_t n_tests, const uint8_t *ranks, int any_nan,
                        uint8_t *leaf) {
    if (any_nan)
        oa_sweep_inline(tests, n_tests, ranks, 1, leaf);
    else
        oa_sweep_inline(tests, n_tests, ranks, 0, leaf);
}

#endif
