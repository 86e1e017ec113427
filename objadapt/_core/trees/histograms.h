/* The inner loops that fill a tree's histograms.
 *
 * A row of the table, and so a bin, is `width` doubles: a weight, then the weighted residual of
 * each output, then zeros. The width is 2, 4 or a multiple of 8. The table is rounded so that every
 * sum of its rows is exact, and so no result depends on the order in which they are added.
 */
#ifndef OBJADAPT_HISTOGRAMS_H
#define OBJADAPT_HISTOGRAMS_H

#include <math.h>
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

/* Σ |weight · x|. Here and below, a NULL `x` is all ones. */
OA_CLONES double oa_mass(const double *weight, const double *x, Py_ssize_t n) {
    double lane[8] = {0};
    Py_ssize_t i = 0;
    for (; i + 8 <= n; i += 8)
        for (int j = 0; j < 8; j++) lane[j] += fabs(weight[i + j] * (x ? x[i + j] : 1));
    for (; i < n; i++) lane[0] += fabs(weight[i] * (x ? x[i] : 1));
    return ((lane[0] + lane[4]) + (lane[2] + lane[6])) + ((lane[1] + lane[5]) + (lane[3] + lane[7]));
}

/* Write weight · x · scale, rounded, to a column of the table, and return the sum. */
OA_CLONES double oa_round_column(const double *weight, const double *x, double scale,
                                 double rounder, double *OA_RESTRICT column, Py_ssize_t width,
                                 Py_ssize_t n) {
    double lane[4] = {0};
    Py_ssize_t i = 0;
#define OA_ROUNDED(i) (column[(i) * width] = (weight[i] * (x ? x[i] : 1) * scale + rounder) - rounder)
    for (; i + 4 <= n; i += 4)
        for (int j = 0; j < 4; j++) lane[j] += OA_ROUNDED(i + j);
    for (; i < n; i++) lane[0] += OA_ROUNDED(i);
#undef OA_ROUNDED
    return (lane[0] + lane[1]) + (lane[2] + lane[3]);
}

/* Add `n` strips, each of `lanes` doubles, to the bins of some `features` of a tile that starts at
 * feature `first`. If they are `adjacent` in one panel, one pointer finds all their codes. */
OA_INLINE void oa_fill_group(double *histogram, Py_ssize_t width, const Py_ssize_t *offsets,
                             const Py_ssize_t *features, int n_features, int adjacent,
                             Py_ssize_t first, const uint8_t *tile, const double *strips, int lanes,
                             Py_ssize_t n) {
    double *bins[OA_PANEL];
    const uint8_t *codes[OA_PANEL];
    for (int j = 0; j < n_features; j++) {
        const Py_ssize_t at = features[j] - first;
        bins[j] = histogram + offsets[features[j]] * width;
        codes[j] = adjacent && j ? codes[0] + j
                                 : tile + at / OA_PANEL * OA_PANEL_BYTES + at % OA_PANEL;
    }
    for (Py_ssize_t i = 0; i < n * OA_PANEL; i += OA_PANEL, strips += lanes) {
        if (lanes == 2) {
            const oa_pair strip = OA_LOAD(oa_pair, strips);
            for (int j = 0; j < n_features; j++)
                OA_ADD(oa_pair, bins[j] + codes[j][i] * width, strip);
        } else {
            const oa_quad low = OA_LOAD(oa_quad, strips);
            const oa_quad high = OA_LOAD(oa_quad, strips + lanes - 4);
            for (int j = 0; j < n_features; j++) {
                double *bin = bins[j] + codes[j][i] * width;
                OA_ADD(oa_quad, bin, low);
                if (lanes == 8) OA_ADD(oa_quad, bin + 4, high);
            }
        }
    }
}

/* Take enough features at a time to share the cost of a row, but few enough for their bins to stay
 * near the processor: for one output, 8 features just fill a first-level cache of 32 kB. */
OA_INLINE void oa_fill_tile(double *histogram, Py_ssize_t width, const Py_ssize_t *offsets,
                            const Py_ssize_t *features, Py_ssize_t n_features, Py_ssize_t first,
                            const uint8_t *tile, const double *strips, int lanes, Py_ssize_t n) {
#define OA_FILL_BY(group, adjacent)                                                               \
    oa_fill_group(histogram, width, offsets, features + j, group, adjacent, first, tile, strips, \
                  lanes, n),                                                                      \
        j += group
    for (Py_ssize_t j = 0; j < n_features;) {
        const Py_ssize_t left = n_features - j;
        if (lanes == 2 && left >= 8 && features[j] % 8 == 0 && features[j + 7] == features[j] + 7)
            OA_FILL_BY(8, 1);
        else if (left >= 4)
            OA_FILL_BY(4, 0);
        else if (left >= 2)
            OA_FILL_BY(2, 0);
        else
            OA_FILL_BY(1, 0);
    }
#undef OA_FILL_BY
}

/* With one output and a few features, which are the `leading` ones or not, tiles would not pay. */
OA_INLINE void oa_fill_directly(double *histogram, const Py_ssize_t *offsets,
                                const Py_ssize_t *features, Py_ssize_t n_features, int leading,
                                const uint8_t *codes, Py_ssize_t stride, const double *table,
                                const int32_t *rows, Py_ssize_t n_rows) {
    double *bins[OA_PANEL];
    Py_ssize_t places[OA_PANEL];
    for (int j = 0; j < n_features; j++) bins[j] = histogram + 2 * offsets[places[j] = features[j]];
    for (Py_ssize_t i = 0; i < n_rows; i++) {
        const Py_ssize_t row = rows[i], later = rows[Py_MIN(i + OA_LOOK_AHEAD, n_rows - 1)];
        const oa_pair strip = OA_LOAD(oa_pair, table + 2 * row);
        const uint8_t *own = codes + row * stride;
        OA_PREFETCH(codes + later * stride);
        OA_PREFETCH(table + 2 * later);
        for (int j = 0; j < OA_PANEL && j < n_features; j++)
            OA_ADD(oa_pair, bins[j] + 2 * (Py_ssize_t)own[leading ? j : places[j]], strip);
    }
}

OA_INLINE void oa_fill_dense_inline(double *histogram, const Py_ssize_t *offsets,
                                    const Py_ssize_t *features, Py_ssize_t n_features,
                                    const uint8_t *codes, Py_ssize_t stride, const double *table,
                                    Py_ssize_t width, int lanes, const int32_t *rows,
                                    Py_ssize_t n_rows, double *OA_RESTRICT strips) {
    uint8_t *tile = (uint8_t *)(strips + OA_TILE_ROWS * lanes);
    for (Py_ssize_t count; n_features; features += count, n_features -= count) {
        const Py_ssize_t first = features[0] / OA_PANEL * OA_PANEL;
        for (count = 1; count < n_features && features[count] < first + OA_PANEL * OA_TILE_PANELS;)
            count++;
        const Py_ssize_t across = features[count - 1] + 1 - first;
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
                oa_fill_tile(histogram + k, width, offsets, features, count, first, tile, strips,
                             lanes, down);
            }
        }
    }
}

/* Add `rows` to the bins of the sorted, dense `features`. Each row of `codes` is read up to a whole
 * panel, and `scratch` has room for OA_SCRATCH doubles. */
OA_CLONES void oa_fill_dense(double *histogram, const Py_ssize_t *offsets,
                             const Py_ssize_t *features, Py_ssize_t n_features,
                             const uint8_t *codes, Py_ssize_t stride, const double *table,
                             Py_ssize_t width, const int32_t *rows, Py_ssize_t n_rows,
                             double *scratch) {
#define OA_FILL(width, lanes)                                                                  \
    oa_fill_dense_inline(histogram, offsets, features, n_features, codes, stride, table, width, \
                         lanes, rows, n_rows, scratch)
    if (width == 2 && n_features == OA_PANEL && features[OA_PANEL - 1] == OA_PANEL - 1)
        oa_fill_directly(histogram, offsets, features, OA_PANEL, 1, codes, stride, table, rows,
                         n_rows);
    else if (width == 2 && n_features <= OA_PANEL)
        oa_fill_directly(histogram, offsets, features, n_features, 0, codes, stride, table, rows,
                         n_rows);
    else if (width == 2)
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

/* Set `n` doubles to the sum of the shards', which lie `stride` apart. */
OA_CLONES void oa_merge_bins(double *OA_RESTRICT bins, const double *OA_RESTRICT shards,
                             Py_ssize_t stride, Py_ssize_t n_shards, Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) bins[i] = shards[i] + shards[stride + i];
    for (Py_ssize_t s = 2; s < n_shards; s++)
        for (Py_ssize_t i = 0; i < n; i++) bins[i] += shards[s * stride + i];
}

/* If `running`, turn one feature's bins into running sums, but for the last, which is NaN's. If
 * `zero` is not negative, that bin first gets the rows that no stored entry counted. Then take the
 * result from `parent`, if any, which leaves the sibling's. */
OA_CLONES void oa_finish_bins(double *OA_RESTRICT bins, Py_ssize_t n_bins, Py_ssize_t width,
                              int running, Py_ssize_t zero, const double *total,
                              double *OA_RESTRICT parent) {
    for (Py_ssize_t k = 0; k < width; k += 2) {
        double sum[2] = {0, 0};
        if (zero >= 0) {
            double counted[2] = {0, 0};
            for (Py_ssize_t b = 0; b < n_bins; b++) oa_add_row(counted, bins + b * width + k, 2);
            bins[zero * width + k] += total[k] - counted[0];
            bins[zero * width + k + 1] += total[k + 1] - counted[1];
        }
        for (Py_ssize_t b = 0; b < (running ? n_bins - 1 : 0); b++) {
            oa_add_row(sum, bins + b * width + k, 2);
            memcpy(bins + b * width + k, sum, sizeof sum);
        }
    }
    if (parent)
        for (Py_ssize_t i = 0; i < n_bins * width; i++) parent[i] -= bins[i];
}

#endif
