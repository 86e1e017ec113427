/* Stripes of 16 labels: the unit of work of MarginRanker's kernels.
 *
 * A row of scores is padded to whole stripes, so no loop has a tail. In float32 one row of a stripe
 * is one cache line. Each kernel is written once for the type REAL, in a header that is included
 * twice; TYPED(name) gives its functions the suffix _f32 or _f64.
 */
#ifndef OBJADAPT_LANES_H
#define OBJADAPT_LANES_H

#include "../shared/simd.h"

#define OA_LANES 16
#define OA_PASTE_(name, suffix) name##suffix
#define OA_PASTE(name, suffix) OA_PASTE_(name, suffix)
#define TYPED(name) OA_PASTE(name, SUFFIX)

/* Left to itself, GCC unrolls so short a loop first and then often fails to vectorise it. */
#if defined(__GNUC__) && !defined(__clang__)
#define FOR_LANES(j) _Pragma("GCC unroll 4") for (int j = 0; j < OA_LANES; j++)
#else
#define FOR_LANES(j) for (int j = 0; j < OA_LANES; j++)
#endif

/* A walk down a stripe jumps a whole row at each step, which hardware prefetchers follow badly. */
#if defined(__GNUC__)
#define OA_PREFETCH_LINE(address) __builtin_prefetch(address)
#define OA_RARELY(condition) __builtin_expect(condition, 0)
#else
#define OA_PREFETCH_LINE(address) ((void)0)
#define OA_RARELY(condition) (condition)
#endif

#define OA_LANE_SUM(x)                                                          \
    ((((x[0] + x[8]) + (x[4] + x[12])) + ((x[2] + x[10]) + (x[6] + x[14]))) + \
     (((x[1] + x[9]) + (x[5] + x[13])) + ((x[3] + x[11]) + (x[7] + x[15]))))

#endif
