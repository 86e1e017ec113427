/* The search of one feature's histogram for a split. Bins are as in histograms.h. */
#ifndef OBJADAPT_SPLITS_H
#define OBJADAPT_SPLITS_H

#include <math.h>
#include <string.h>

#include "../shared/simd.h"

typedef struct { double alpha, min_weight, smoothing; } oa_limits;

/* How many of the `n` running sums have a weight below `limit`. */
OA_INLINE Py_ssize_t oa_count_lighter(const double *sums, Py_ssize_t n, Py_ssize_t width,
                                      double limit, int or_equal) {
    Py_ssize_t at = 0;
#define OA_LIGHTER(b) (or_equal ? sums[(b) * width] <= limit : sums[(b) * width] < limit)
    for (; n > 1; n -= n / 2) at += n / 2 & -(Py_ssize_t)OA_LIGHTER(at + n / 2 - 1);
    return at + OA_LIGHTER(at);
#undef OA_LIGHTER
}

/* With sums L and R and penalised weights a and b on its two sides, a split gains
 * L²/a + R²/b − (L + R)²/(a + b) = (Lb − Ra)²/(ab(a + b)). A node's a + b is fixed, so the score
 * leaves it out. This form does not cancel when the residuals share a large mean. */
OA_INLINE double oa_score(const double *sums, const double *extra, const double *total,
                          Py_ssize_t width, double alpha) {
    const double weight = sums[0] + extra[0], a = weight + alpha, b = total[0] - weight + alpha;
    double lane[4] = {0};
    for (Py_ssize_t k = 0; k < width; k += 4)
        for (int j = 0; j < (width == 2 ? 2 : 4); j++) {
            const double left = sums[k + j] + extra[k + j];
            const double gap = left * b - (total[k + j] - left) * a;
            lane[j] += k + j ? gap * gap : 0;
        }
    return (width == 2 ? lane[1] : (lane[0] + lane[2]) + (lane[1] + lane[3])) / (a * b);
}

/* Return the first of `n` running sums which, with `extra` as the left side, scores highest, and
 * raise *best to its score; or return -1 if none scores above *best. */
OA_CLONES Py_ssize_t oa_best_bin(const double *sums, Py_ssize_t n, const double *extra,
                                 const double *total, Py_ssize_t width, const oa_limits *limits,
                                 double *best) {
    const double alpha = limits->alpha, min_weight = limits->min_weight;
    const Py_ssize_t low = oa_count_lighter(sums, n, width, min_weight - extra[0], 0);
    const Py_ssize_t high = oa_count_lighter(sums, n, width, total[0] - extra[0] - min_weight, 1);
    double scores[256], top = *best;
    int64_t n_better = 0;
    Py_ssize_t found = -1;
    if (width == 2) {
        for (Py_ssize_t b = low; b < high; b++) {
            scores[b] = oa_score(sums + 2 * b, extra, total, 2, alpha);
            n_better += scores[b] > top;
        }
    } else {
        for (Py_ssize_t b = low; b < high; b++) {
            const int empty = b > low && sums[b * width] == sums[(b - 1) * width];
            scores[b] = empty ? 0 : oa_score(sums + b * width, extra, total, width, alpha);
            n_better += scores[b] > top;
        }
    }
    if (n_better)
        for (Py_ssize_t b = low; b < high; b++)
            if (scores[b] > top) top = scores[found = b];
    *best = top;
    return found;
}

/* Write the direction in which the categories' means differ most, by two power iterations. */
OA_INLINE void oa_main_direction(const double *bins, const int *used, int n, const double *total,
                                 Py_ssize_t width, double *direction, double *next) {
    double longest = -1;
    for (int round = 0; round < 3; round++) {
        double size = 0;
        memset(next, 0, width * sizeof(double));
        for (int c = 0; c < n; c++) {
            const double *bin = bins + used[c] * width, share = bin[0] / total[0];
            double along = 0;
            for (Py_ssize_t k = 1; k < width; k++) {
                const double gap = bin[k] - share * total[k];
                along += gap * (round ? direction[k] : gap) / bin[0];
            }
            if (!round && !(along > longest)) continue; /* the start is the farthest category */
            longest = along;
            for (Py_ssize_t k = 1; k < width; k++)
                next[k] = (round ? next[k] : 0) + (round ? along : 1) * (bin[k] - share * total[k]);
        }
        for (Py_ssize_t k = 1; k < width; k++) size = fmax(size, fabs(next[k]));
        for (Py_ssize_t k = 1; k < width; k++) direction[k] = size > 0 ? next[k] / size : 0;
    }
}

/* Do as oa_best_bin for `n` categories, put in the order of their mean residuals; if a split scores
 * above *best, set the bits of its left side. For one output and no limits, the best of all subsets
 * is among these (Fisher, 1958). `scratch` has room for 258 bins. */
OA_CLONES int oa_best_subset(const double *bins, Py_ssize_t n, const double *zeros,
                             const double *total, Py_ssize_t width, const oa_limits *limits,
                             double *best, uint8_t *subset, double *scratch) {
    double keys[256], *direction = scratch + 256 * width;
    int used[256], sorted[256], m = 0;
    for (int b = 0; b < n; b++) {
        used[m] = b;
        m += bins[b * width] > 0;
    }
    if (m < 2) return 0;
    direction[1] = 1;
    if (width > 2) oa_main_direction(bins, used, m, total, width, direction, direction + width);
    for (int c = 0; c < m; c++) {
        const double *bin = bins + used[c] * width, share = bin[0] / total[0];
        double along = 0;
        for (Py_ssize_t k = 1; k < width; k++) along += direction[k] * (bin[k] - share * total[k]);
        along /= bin[0] + limits->smoothing;
        keys[c] = along == along ? along : 0;
    }
    for (int c = 0; c < m; c++) { /* counting needs no branch, and beats a sort at this size */
        int64_t rank = 0;
        for (int other = 0; other < c; other++) rank += keys[other] <= keys[c];
        for (int other = c; other < m; other++) rank += keys[other] < keys[c];
        sorted[rank] = used[c];
    }
    for (int c = 0; c < m; c++)
        for (Py_ssize_t k = 0; k < width; k++)
            scratch[c * width + k] =
                bins[sorted[c] * width + k] + (c ? scratch[(c - 1) * width + k] : 0);
    const Py_ssize_t found = oa_best_bin(scratch, m, zeros, total, width, limits, best);
    if (found < 0) return 0;
    memset(subset, 0, 32);
    for (int c = 0; c <= found; c++) subset[sorted[c] >> 3] |= (uint8_t)(1 << (sorted[c] & 7));
    return 1;
}

#endif
