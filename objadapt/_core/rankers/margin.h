/* The four terms of MarginRanker's objective, as functions of the scores. */
#ifndef OBJADAPT_MARGIN_H
#define OBJADAPT_MARGIN_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../shared/losses.h"
#include "lanes.h"

#define OA_ROW_BLOCK 64 /* rows that are summed together, however the work is split */

/* The 0/1 targets. An entry that is neither negative nor listed as positive is unknown. */
typedef struct {
    Py_ssize_t n_rows, n_labels;
    Py_ssize_t width;              /* n_labels, padded to whole stripes */
    Py_ssize_t most_in_row;        /* the most positives of any row */
    const uint8_t *negative;       /* n_rows x width */
    const Py_ssize_t *row_start;   /* each row's positive labels, as in CSR */
    const int32_t *row_labels;
    const Py_ssize_t *label_start; /* each label's positive rows, as in CSC */
    const int32_t *label_rows;
    const double *row_weight;
    const double *row_share;       /* the row's weight over its number of positives */
    const double *row_negatives;   /* how many negative labels the row has */
    const double *label_negatives; /* the weight of the label's negative rows */
} oa_targets;

/* exp(x) for x <= 0, without branches so that it vectorises. Values under 1e-17 become 0, which
 * keeps denormal numbers out of the gradient. The relative error is below 4e-7. */
OA_INLINE float oa_exp_f32(float x) {
    const float rounder = 12582912.0f + 127.0f; /* 1.5 * 2^23, plus the exponent's bias */
    float clipped = x > -40.0f ? x : -40.0f;
    float shifted = clipped * 1.44269504f + rounder, n = shifted - rounder, power;
    float r = (clipped - n * 0.693359375f) + n * 2.12194440e-4f, r2 = r * r;
    float series = (1.0f + 0.99999970f * r) +
                   r2 * ((0.49999150f + 0.16667636f * r) + r2 * (0.04189793f + 0.00829031f * r));
    uint32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits <<= 23;
    memcpy(&power, &bits, sizeof power);
    return x > -40.0f ? series * power : 0.0f;
}

#define oa_exp_f64 exp
#define oa_log_f32 logf
#define oa_log_f64 log

#define REAL float
#define SUFFIX _f32
#include "margin_ladder.h"
#include "margin_labels.h"
#include "margin_rows.h"
#undef REAL
#undef SUFFIX

#define REAL double
#define SUFFIX _f64
#include "margin_ladder.h"
#include "margin_labels.h"
#include "margin_rows.h"
#undef REAL
#undef SUFFIX

#endif
