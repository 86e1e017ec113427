/* The inner loops of tree growing: filling histograms, and searching them for a split.
 *
 * A row of the table, and so a bin, is `width` doubles: a weight, then the weighted residual of
 * each output, then zeros. The width is 2, 4 or a multiple of 8. The table is rounded so that every
 * sum of its rows is exact, and so no result depends on the order in which they are added.
 */
#ifndef OBJADAPT_HISTOGRAMS_H
#define OBJADAPT_HISTOGRAMS_H

#include <string.h>

#include "../shared/simd.h"

#if defined(__GNUC__)
#define OA_PREFETCH(address) __builtin_prefetch(address)
#else
#define OA_PREFETCH(address) ((void)0)
#endif

/* Dense rows are copied in tiles of 64 features, with a strip of up to 8 columns of the table, and
 * then counted a few features at a time. A panel is 8 of a tile's features. */
#define OA_PANEL 8
#define OA_TILE_PANELS 8
#define OA_TILE_ROWS 2048
#define OA_PANEL_BYTES (OA_PANEL * (OA_TILE_ROWS + 8)) /* padded, to fall in different cache sets */
#define OA_SCRATCH (8 * OA_TILE_ROWS + OA_TILE_PANELS * OA_PANEL_BYTES / 8)
#define OA_LOOK_AHEAD 24

/* Two and four doubles in a register. Compilers do not find these vectors by themselves. */
#if defined(__GNUC__)
typedef double oa_pair __attribute__((vector_size(16), aligned(8)));
typedef double oa_quad __attribute__((vector_size(32), aligned(8)));
#define OA_ADD(type, to, vector) (*(type *)(to) += (vector))
#else
typedef struct { double lane[2]; } oa_pair;
typedef struct { double lane[4]; } oa_quad;
#define OA_ADD(type, to, vector) \
    for (size_t l = 0; l < sizeof(type) / sizeof(double); l++) (to)[l] += (vector).lane[l]
#endif
#define OA_LOAD(type, from) (*(const type *)(from))

OA_INLINE void oa_add_row(double *to, const double *from, Py_ssize_t width) {
    if (width == 2) {
        OA_ADD(oa_pair, to, OA_LOAD(oa_pair, from));
    } else {
        for (Py_ssize_t k = 0; k < width; k += 4)
            OA_ADD(oa_quad, to + k, OA_LOAD(oa_quad, from + k));
    }
}

/* Add `n` strips, each of `lanes` doubles, to the bins of a panel's first `n_features` features. */
OA_INLINE void oa_fill_panel(double *histogram, Py_ssize_t width, const Py_ssize_t *offsets,
                             int n_features, const uint8_t *panel, const double *strips, int lanes,
                             Py_ssize_t n) {
    double *bins[OA_PANEL];
    for (int j = 0; j < n_features; j++) bins[j] = histogram + offsets[j] * width;
    for (Py_ssize_t i = 0; i < n; i++, panel += OA_PANEL, strips += lanes) {
        if (lanes == 2) {
            const oa_pair strip = OA_LOAD(oa_pair, strips);
            for (int j = 0; j < n_features; j++) OA_ADD(oa_pair, bins[j] + panel[j] * width, strip);
        } else {
            const oa_quad low = OA_LOAD(oa_quad, strips);
            const oa_quad high = OA_LOAD(oa_quad, strips + lanes - 4);
            for (int j = 0; j < n_features; j++) {
                double *bin = bins[j] + panel[j] * width;
                OA_ADD(oa_quad, bin, low);
                if (lanes == 8) OA_ADD(oa_quad, bin + 4, high);
            }
        }
    }
}

/* Take enough features at a time to share the cost of a row, but few enough for their bins to stay
 * near the processor: for one output, 8 features just fill a first-level cache of 32 kB. */
OA_INLINE void oa_fill_tile(double *histogram, Py_ssize_t width, const Py_ssize_t *offsets,
                            Py_ssize_t n_features, const uint8_t *tile, const double *strips,
                            int lanes, Py_ssize_t n) {
#define OA_FILL_BY(group)                                                                     \
    for (; j + (group) <= n_features; j += (group))                                           \
    oa_fill_panel(histogram, width, offsets + j, group,                                       \
                  tile + j / OA_PANEL * OA_PANEL_BYTES + j % OA_PANEL, strips, lanes, n)
    Py_ssize_t j = 0;
    OA_FILL_BY(lanes == 2 ? 8 : 4);
    OA_FILL_BY(2);
    OA_FILL_BY(1);
#undef OA_FILL_BY
}

OA_INLINE void oa_fill_dense_inline(double *histogram, const Py_ssize_t *offsets,
                                    Py_ssize_t n_features, const uint8_t *codes, Py_ssize_t stride,
                                    const double *table, Py_ssize_t width, int lanes,
                                    const int32_t *rows, Py_ssize_t n_rows,
                                    double *OA_RESTRICT strips) {
    uint8_t *tile = (uint8_t *)(strips + OA_TILE_ROWS * lanes);
    for (Py_ssize_t first = 0; first < n_features; first += OA_PANEL * OA_TILE_PANELS) {
        const Py_ssize_t across = Py_MIN(OA_PANEL * OA_TILE_PANELS, n_features - first);
        for (Py_ssize_t k = 0; k < width; k += lanes) {
            for (Py_ssize_t top = 0; top < n_rows; top += OA_TILE_ROWS) {
                const Py_ssize_t down = Py_MIN(OA_TILE_ROWS, n_rows - top);
                for (Py_ssize_t i = 0; i < down; i++) {
                    const Py_ssize_t row = rows[top + i];
                    const Py_ssize_t later = rows[Py_MIN(top + i + OA_LOOK_AHEAD, n_rows - 1)];
                    OA_PREFETCH(codes + later * stride + first);
                    OA_PREFETCH(codes + later * stride + first + across - 1);
                    OA_PREFETCH(table + later * width + k);
                    memcpy(strips + i * lanes, table + row * width + k, lanes * sizeof(double));
                    for (Py_ssize_t p = 0; p * OA_PANEL < across; p++)
                        memcpy(tile + p * OA_PANEL_BYTES + i * OA_PANEL,
                               codes + row * stride + first + p * OA_PANEL, OA_PANEL);
                }
                oa_fill_tile(histogram + k, width, offsets + first, across, tile, strips, lanes,
                             down);
            }
        }
    }
}

/* Add `rows` to the bins of `n_features` dense features. Each row of `codes` is read up to a whole
 * panel, and `scratch` has room for OA_SCRATCH doubles. */
OA_CLONES void oa_fill_dense(double *histogram, const Py_ssize_t *offsets, Py_ssize_t n_features,
                             const uint8_t *codes, Py_ssize_t stride, const double *table,
                             Py_ssize_t width, const int32_t *rows, Py_ssize_t n_rows,
                             double *scratch) {
#define OA_FILL(width, lanes)                                                                      \
    oa_fill_dense_inline(histogram, offsets, n_features, codes, stride, table, width, lanes, rows, \
                         n_rows, scratch)
    if (width == 2)
        OA_FILL(2, 2);
    else if (width == 4)
        OA_FILL(4, 4);
    else
        OA_FILL(width, 8);
#undef OA_FILL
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
