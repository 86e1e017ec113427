/* The stable partition of a node's rows, eight at a time where the compiler has vectors. */
#ifndef OBJADAPT_PARTITION_H
#define OBJADAPT_PARTITION_H

#include <string.h>

#include "../shared/simd.h"

/* For each mask of eight bits, the places of those that are set. */
static int32_t oa_set_bits[256][8];
static uint8_t oa_bit_counts[256];

static void oa_prepare_partition(void) {
    for (int mask = 0; mask < 256; mask++) {
        uint8_t count = 0;
        for (int j = 0; j < 8; j++)
            if (mask >> j & 1) oa_set_bits[mask][count++] = j;
        oa_bit_counts[mask] = count;
    }
}

/* Move the `rows` that go left to the front, and return their number. A row's code is
 * column[row], or column[its place] if `by_place`. `spare` has room for `n`. */
OA_INLINE Py_ssize_t oa_partition_inline(int32_t *rows, Py_ssize_t n, const uint8_t *column,
                                         int by_place, const uint8_t *goes_left, int32_t *spare) {
    Py_ssize_t i = 0, end = 0;
#define OA_SIDE(i) goes_left[column[by_place ? (i) : rows[i]]]
#if defined(__GNUC__) && !defined(__clang__)
    typedef int32_t eight __attribute__((vector_size(32), aligned(4), may_alias));
    for (; i + 8 <= n; i += 8) {
        const eight some = *(const eight *)(rows + i);
        unsigned mask = 0;
        for (int j = 7; j >= 0; j--) mask = 2 * mask + OA_SIDE(i + j);
        *(eight *)(rows + end) = __builtin_shuffle(some, *(const eight *)oa_set_bits[mask]);
        *(eight *)(spare + i - end) = __builtin_shuffle(some, *(const eight *)oa_set_bits[mask ^ 255]);
        end += oa_bit_counts[mask];
    }
#endif
    for (; i < n; i++) {
        const int32_t row = rows[i], side = OA_SIDE(i);
        rows[end] = spare[i - end] = row; /* both, to spare a branch */
        end += side;
    }
#undef OA_SIDE
    memcpy(rows + end, spare, (n - end) * sizeof *rows);
    return end;
}

OA_CLONES Py_ssize_t oa_partition(int32_t *rows, Py_ssize_t n, const uint8_t *column, int by_place,
                                  const uint8_t *goes_left, int32_t *spare) {
    if (by_place) return oa_partition_inline(rows, n, column, 1, goes_left, spare);
    return oa_partition_inline(rows, n, column, 0, goes_left, spare);
}

#endif
