/* The inner loops of tree growing: filling histograms, and searching them for a split.
 *
 * A row of the table, and so a bin, is `width` doubles: a weight, then the weighted residual of
 * each output, then zeros. The width is 2 or a multiple of 4. The table is rounded so that every
 * sum of its rows is exact, and so no result depends on the order in which they are added.
 */
#ifndef OBJADAPT_HISTOGRAMS_H
#define OBJADAPT_HISTOGRAMS_H

#include <string.h>

#include "simd.h"

#if defined(__GNUC__)
#define OA_PREFETCH(address) __builtin_prefetch(address)
#else
#define OA_PREFETCH(address) ((void)0)
#endif

/* Dense rows are copied in tiles of 64 features, and then counted a panel of 8 features at a time:
 * for one output, the bins of a panel just fill the first-level cache. */
#define OA_PANEL 8
#define OA_TILE_PANELS 8
#define OA_TILE_ROWS 1024
#define OA_PANEL_BYTES (OA_PANEL * (OA_TILE_ROWS + 8)) /* padded, to fall in different cache sets */
#define OA_TILE_BYTES (OA_TILE_PANELS * OA_PANEL_BYTES)
#define OA_LOOK_AHEAD 24

/* to += from, for `count` doubles, a constant. Compilers do not find these vectors by themselves. */
#if defined(__GNUC__)
#define OA_ADD_VECTOR(to, from, count)                                                   \
    do {                                                                                 \
        typedef double vector __attribute__((vector_size(8 * count), aligned(8)));       \
        *(vector *)(to) += *(const vector *)(from);                                      \
    } while (0)
#else
#define OA_ADD_VECTOR(to, from, count) \
    for (int lane = 0; lane < count; lane++) (to)[lane] += (from)[lane]
#endif

OA_INLINE void oa_add_row(double *to, const double *from, Py_ssize_t width) {
    if (width == 2) {
        OA_ADD_VECTOR(to, from, 2);
    } else {
        for (Py_ssize_t k = 0; k < width; k += 4) OA_ADD_VECTOR(to + k, from + k, 4);
    }
}

/* Count `n` rows of a panel's first `n_features` features. */
OA_INLINE void oa_fill_panel(double *histogram, const Py_ssize_t *offsets, int n_features,
                             const uint8_t *panel, const double *table, Py_ssize_t n,
                             Py_ssize_t width) {
    double *bins[OA_PANEL];
    for (int j = 0; j < n_features; j++) bins[j] = histogram + offsets[j] * width;
    for (Py_ssize_t i = 0; i < n; i++, panel += OA_PANEL, table += width) {
        /* A copy, which the compiler knows that the bins cannot overwrite. */
        const double pair[2] = {table[0], table[1]};
        for (int j = 0; j < n_features; j++)
            oa_add_row(bins[j] + panel[j] * width, width == 2 ? pair : table, width);
    }
}

OA_INLINE void oa_fill_tile(double *histogram, const Py_ssize_t *offsets, Py_ssize_t n_features,
                            const uint8_t *tile, const double *table, Py_ssize_t n,
                            Py_ssize_t width) {
    for (Py_ssize_t j = 0; j < n_features;) {
        const uint8_t *panel = tile + j / OA_PANEL * OA_PANEL_BYTES + j % OA_PANEL;
        if (width == 2 && j + OA_PANEL <= n_features) {
            oa_fill_panel(histogram, offsets + j, OA_PANEL, panel, table, n, 2);
            j += OA_PANEL;
        } else if (width <= 4 && j + 2 <= n_features) {
            oa_fill_panel(histogram, offsets + j, 2, panel, table, n, width);
            j += 2;
        } else {
            oa_fill_panel(histogram, offsets + j, 1, panel, table, n, width);
            j += 1;
        }
    }
}

OA_INLINE void oa_fill_dense_inline(double *histogram, const Py_ssize_t *offsets,
                                    Py_ssize_t n_features, const uint8_t *codes, Py_ssize_t stride,
                                    const double *table, Py_ssize_t width, const int32_t *rows,
                                    Py_ssize_t n_rows, double *OA_RESTRICT scratch) {
    uint8_t *tile = (uint8_t *)(scratch + OA_TILE_ROWS * width);
    for (Py_ssize_t first = 0; first < n_features; first += OA_PANEL * OA_TILE_PANELS) {
        const Py_ssize_t across = Py_MIN(OA_PANEL * OA_TILE_PANELS, n_features - first);
        for (Py_ssize_t top = 0; top < n_rows; top += OA_TILE_ROWS) {
            const Py_ssize_t down = Py_MIN(OA_TILE_ROWS, n_rows - top);
            for (Py_ssize_t i = 0; i < down; i++) {
                const Py_ssize_t row = rows[top + i];
                const Py_ssize_t later = rows[Py_MIN(top + i + OA_LOOK_AHEAD, n_rows - 1)];
                OA_PREFETCH(codes + later * stride + first);
                OA_PREFETCH(codes + later * stride + first + across - 1);
                OA_PREFETCH(table + later * width);
                memcpy(scratch + i * width, table + row * width, width * sizeof(double));
                for (Py_ssize_t p = 0; p * OA_PANEL < across; p++)
                    memcpy(tile + p * OA_PANEL_BYTES + i * OA_PANEL,
                           codes + row * stride + first + p * OA_PANEL, OA_PANEL);
            }
            oa_fill_tile(histogram, offsets + first, across, tile, scratch, down, width);
        }
    }
}

/* Add `rows` to the bins of `n_features` dense features. Each row of `codes` is read up to a whole
 * panel, and `scratch` has room for OA_TILE_ROWS rows of the table and OA_TILE_BYTES more. */
OA_CLONES void oa_fill_dense(double *histogram, const Py_ssize_t *offsets, Py_ssize_t n_features,
                             const uint8_t *codes, Py_ssize_t stride, const double *table,
                             Py_ssize_t width, const int32_t *rows, Py_ssize_t n_rows,
                             double *scratch) {
    if (width == 2)
        oa_fill_dense_inline(histogram, offsets, n_features, codes, stride, table, 2, rows, n_rows,
                             scratch);
    else
        oa_fill_dense_inline(histogram, offsets, n_features, codes, stride, table, width, rows,
                             n_rows, scratch);
}

/* The first of the sorted entries `at` to `end` that is `bin` or above, or else `end`. */
OA_INLINE Py_ssize_t oa_first_entry(const int32_t *entries, Py_ssize_t at, Py_ssize_t end,
                                    Py_ssize_t bin) {
    Py_ssize_t n = end - at;
    for (; n > 1; n -= n / 2) at += entries[at + n / 2 - 1] < bin ? n / 2 : 0;
    return at + (n == 1 && entries[at] < bin);
}

/* Add the stored entries of `rows` that fall in the bins `low` to `high`. */
OA_CLONES void oa_fill_sparse(double *histogram, Py_ssize_t low, Py_ssize_t high,
                              const Py_ssize_t *indptr, const int32_t *entries, const double *table,
                              Py_ssize_t width, const int32_t *rows, Py_ssize_t n_rows) {
    for (Py_ssize_t i = 0; i < n_rows; i++) {
        const Py_ssize_t row = rows[i], end = indptr[row + 1];
        Py_ssize_t at = low ? oa_first_entry(entries, indptr[row], end, low) : indptr[row];
        OA_PREFETCH(entries + indptr[rows[Py_MIN(i + 4, n_rows - 1)]]);
        for (; at < end && entries[at] < high; at++)
            oa_add_row(histogram + entries[at] * width, table + row * width, width);
    }
}

/* Turn one feature's bins into running sums, but for the last, which is NaN's. If `zero` is not
 * negative, that bin first gets the rows that no stored entry counted. Then take the result from
 * `parent`, if any, which leaves the sibling's. */
OA_CLONES void oa_finish_bins(double *OA_RESTRICT bins, Py_ssize_t n_bins, Py_ssize_t width,
                              Py_ssize_t zero, const double *total, double *OA_RESTRICT parent) {
    for (Py_ssize_t k = 0; k < width; k += 2) {
        double sum[2] = {0, 0};
        if (zero >= 0) {
            double counted[2] = {0, 0};
            for (Py_ssize_t b = 0; b < n_bins; b++) oa_add_row(counted, bins + b * width + k, 2);
            bins[zero * width + k] += total[k] - counted[0];
            bins[zero * width + k + 1] += total[k + 1] - counted[1];
        }
        for (Py_ssize_t b = 0; b < n_bins - 1; b++) {
            oa_add_row(sum, bins + b * width + k, 2);
            memcpy(bins + b * width + k, sum, sizeof sum);
        }
    }
    if (parent)
        for (Py_ssize_t i = 0; i < n_bins * width; i++) parent[i] -= bins[i];
}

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
                                 const double *total, Py_ssize_t width, double alpha,
                                 double min_weight, double *best) {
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

#endif
