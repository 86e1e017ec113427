/* Vector loops of the multi-label measures. A target is one byte: 0, 1, or 2 for "not observed". */
#ifndef OBJADAPT_MEASURES_H
#define OBJADAPT_MEASURES_H

#include <math.h>
#include <string.h>

#include "../shared/simd.h"

/* Write each value's code, 3 for a value that has none. Return the largest code, at least 1. */
#define OA_ENCODER(name, type)                                                                  \
    OA_CLONES int name(const type *OA_RESTRICT y, uint8_t *OA_RESTRICT codes, Py_ssize_t n) {   \
        int64_t others = 0;                                                                     \
        for (Py_ssize_t i = 0; i < n; i++) {                                                    \
            int64_t one = y[i] == 1, not_zero = y[i] != 0;                                      \
            codes[i] = (uint8_t)one;                                                            \
            others |= one ^ not_zero;                                                           \
        }                                                                                       \
        if (!others) return 1;                                                                  \
        uint8_t largest = 0;                                                                    \
        for (Py_ssize_t i = 0; i < n; i++) {                                                    \
            type code = y[i] != y[i] ? 2 : 3;                                                   \
            code = y[i] == 0 ? 0 : code;                                                        \
            code = y[i] == 1 ? 1 : code;                                                        \
            codes[i] = (uint8_t)(int32_t)code;                                                  \
        }                                                                                       \
        for (Py_ssize_t i = 0; i < n; i++) largest = codes[i] > largest ? codes[i] : largest;   \
        return largest;                                                                         \
    }
OA_ENCODER(oa_encode_doubles, double)
OA_ENCODER(oa_encode_integers, int64_t)

OA_CLONES int oa_all_finite(const double *x, Py_ssize_t n) {
    int64_t bad = 0;
    for (Py_ssize_t i = 0; i < n; i++) bad |= x[i] - x[i] != 0;
    return !bad;
}

/* The number of codes that equal `code`. */
OA_CLONES Py_ssize_t oa_count_code(const uint8_t *codes, Py_ssize_t n, uint8_t code) {
    Py_ssize_t total = 0;
    for (Py_ssize_t start = 0; start < n; start += 224) { /* so that a byte holds the count */
        Py_ssize_t stop = start + 224 < n ? start + 224 : n;
        uint8_t count = 0;
        for (Py_ssize_t i = start; i < stop; i++) count += codes[i] == code;
        total += count;
    }
    return total;
}

/* Copy the positives' scores to `out`, which has room for one more, and return their number. */
OA_INLINE Py_ssize_t oa_gather_positives(const uint8_t *codes, const double *scores, Py_ssize_t n,
                                         double *out) {
    Py_ssize_t count = 0, i = 0;
    for (; i + 8 <= n; i += 8) {
        uint64_t word;
        memcpy(&word, codes + i, 8);
        if (!(word & 0x0101010101010101ULL)) continue;
        for (int j = 0; j < 8; j++) {
            out[count] = scores[i + j];
            count += codes[i + j] == 1;
        }
    }
    for (; i < n; i++) {
        out[count] = scores[i];
        count += codes[i] == 1;
    }
    return count;
}

/* For each of `m` levels, add to `counts` the number of negatives that score at least as much. */
OA_CLONES void oa_count_negatives(const uint8_t *codes, const double *scores, Py_ssize_t n,
                                  const double *levels, Py_ssize_t m, int64_t *counts) {
    double block[512];
    for (Py_ssize_t start = 0; start < n; start += 512) {
        Py_ssize_t size = n - start < 512 ? n - start : 512, padded = (size + 7) & ~7;
        for (Py_ssize_t i = 0; i < size; i++) {
            double score = scores[start + i];
            block[i] = codes[start + i] == 0 ? score : -INFINITY;
        }
        for (Py_ssize_t i = size; i < padded; i++) block[i] = -INFINITY;
        for (Py_ssize_t k = 0; k < m; k++) {
            int64_t count = 0;
            for (Py_ssize_t i = 0; i < padded; i++) count += block[i] >= levels[k];
            counts[k] += count;
        }
    }
}

OA_INLINE Py_ssize_t oa_count_at_least(const double *x, Py_ssize_t n, double level) {
    Py_ssize_t count = 0;
    for (Py_ssize_t i = 0; i < n; i++) count += x[i] >= level;
    return count;
}

/* For each of `m` levels, the number of values above it, and of those at least as large. */
OA_CLONES void oa_place_levels(const double *x, Py_ssize_t n, const double *levels, Py_ssize_t m,
                               Py_ssize_t *above, Py_ssize_t *at_least) {
    for (Py_ssize_t k = 0; k < m; k++) {
        Py_ssize_t count = 0;
        for (Py_ssize_t i = 0; i < n; i++) count += x[i] > levels[k];
        above[k] = count, at_least[k] = oa_count_at_least(x, n, levels[k]);
    }
}

/* For each value, the number of values that are at least as large. */
OA_CLONES void oa_rank_among(const double *x, Py_ssize_t n, int64_t *ranks) {
    for (Py_ssize_t k = 0; k < n; k++) ranks[k] = oa_count_at_least(x, n, x[k]);
}

/* One row's true positives and errors. Unobserved targets (2) are neither. */
OA_CLONES void oa_row_confusion(const uint8_t *y, const uint8_t *guess, Py_ssize_t n, double *hits,
                                double *errors) {
    Py_ssize_t all_hits = 0, all_errors = 0;
    for (Py_ssize_t start = 0; start < n; start += 224) {
        Py_ssize_t stop = start + 224 < n ? start + 224 : n;
        uint8_t some_hits = 0, some_errors = 0;
        for (Py_ssize_t i = start; i < stop; i++) {
            some_hits += y[i] & guess[i];
            some_errors += (y[i] ^ guess[i]) == 1;
        }
        all_hits += some_hits;
        all_errors += some_errors;
    }
    *hits = (double)all_hits;
    *errors = (double)all_errors;
}

/* Add one row, with its weight, to each label's true positives and errors. */
OA_CLONES void oa_add_confusion(const uint8_t *OA_RESTRICT y, const uint8_t *OA_RESTRICT guess,
                                Py_ssize_t n, double weight, double *OA_RESTRICT hits,
                                double *OA_RESTRICT errors) {
    for (Py_ssize_t i = 0; i < n; i++) {
        hits[i] += weight * (y[i] & guess[i]);
        errors[i] += weight * ((y[i] ^ guess[i]) == 1);
    }
}

#endif
