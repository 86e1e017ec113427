/* A radix sort of doubles. NumPy's sort is several times slower on some processors. */
#ifndef OBJADAPT_SORTING_H
#define OBJADAPT_SORTING_H

#include <string.h>

#include "../shared/simd.h"

#define OA_SIGN ((uint64_t)1 << 63)
#define OA_DIGIT 11

/* Sort on the three leading digits of the keys' range, and then each run that these leave tied. */
static void oa_sort_keys(uint64_t *keys, uint64_t *spare, Py_ssize_t n) {
    if (n <= 40) {
        for (Py_ssize_t i = 1, at; i < n; i++) {
            const uint64_t key = keys[i];
            for (at = i; at && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
            keys[at] = key;
        }
        return;
    }
    const int digit = n < 4000 ? 8 : OA_DIGIT, mask = (1 << digit) - 1;
    uint64_t low = keys[0], high = keys[0], *from = keys, *to = spare;
    uint32_t places[3][1 << OA_DIGIT];
    int shift = 0;
    for (Py_ssize_t i = 0; i < n; i++) low = Py_MIN(low, keys[i]), high = Py_MAX(high, keys[i]);
    if (low == high) return;
    while ((high - low) >> shift >> 3 * digit) shift++;
    for (int pass = 0; pass < 3; pass++) memset(places[pass], 0, sizeof(uint32_t) << digit);
#define OA_DIGIT_OF(key, pass) (((key) - low) >> (shift + (pass) * digit) & mask)
    for (Py_ssize_t i = 0; i < n; i++)
        for (int pass = 0; pass < 3; pass++) places[pass][OA_DIGIT_OF(keys[i], pass)]++;
    for (int pass = 0; pass < 3; pass++) {
        uint32_t *place = places[pass], total = 0;
        uint64_t *read = from;
        if (place[0] == n) continue;
        for (int value = 0; value <= mask; value++) {
            total += place[value];
            place[value] = total - place[value];
        }
        for (Py_ssize_t i = 0; i < n; i++) to[place[OA_DIGIT_OF(read[i], pass)]++] = read[i];
        from = to, to = read;
    }
#undef OA_DIGIT_OF
    if (from != keys) memcpy(keys, from, n * sizeof *keys);
    for (Py_ssize_t start = 0, stop = 1; shift && start < n; start = stop++) {
        while (stop < n && (keys[stop] - low) >> shift == (keys[start] - low) >> shift) stop++;
        if (stop - start > 1) oa_sort_keys(keys + start, spare, stop - start);
    }
}

/* Write those of `n` values, fewer than 2^31, that are not NaN in order, and return their number.
 * `keys` has room for 2n. */
static Py_ssize_t oa_sort(const double *values, Py_ssize_t n, double *sorted, uint64_t *keys) {
    Py_ssize_t m = 0;
    uint64_t bits;
    for (Py_ssize_t i = 0; i < n; i++) {
        memcpy(&bits, values + i, sizeof bits);
        keys[m] = bits ^ (-(bits >> 63) | OA_SIGN);
        m += values[i] == values[i];
    }
    oa_sort_keys(keys, keys + n, m);
    for (Py_ssize_t i = 0; i < m; i++) {
        bits = keys[i] ^ (((keys[i] >> 63) - 1) | OA_SIGN);
        memcpy(sorted + i, &bits, sizeof bits);
    }
    return m;
}

#endif
