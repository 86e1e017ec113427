/* out += G w, where each row of a symmetric G is stored to the end of its diagonal block. */
#ifndef OBJADAPT_SYMMETRIC_H
#define OBJADAPT_SYMMETRIC_H

#include "../shared/simd.h"

#define OA_STAIR 16

#define OA_SYMMETRIC_TIMES(REAL)                                                                  \
    OA_CLONES void oa_symmetric_times_##REAL(const REAL *OA_RESTRICT row, Py_ssize_t d,           \
                                             const REAL *OA_RESTRICT w, REAL *OA_RESTRICT out) {  \
        for (Py_ssize_t top = 0; top < d; top += OA_STAIR) {                                      \
            const Py_ssize_t end = top + OA_STAIR < d ? top + OA_STAIR : d;                       \
            for (Py_ssize_t i = top; i < end; i++, row += end) {                                  \
                REAL lane[OA_STAIR] = {0}, sum = 0;                                               \
                for (Py_ssize_t j = 0; j < top; j += OA_STAIR)                                    \
                    for (int k = 0; k < OA_STAIR; k++) lane[k] += row[j + k] * w[j + k];          \
                for (int k = 0; k < 4; k++)                                                       \
                    sum += (lane[k] + lane[k + 4]) + (lane[k + 8] + lane[k + 12]);                \
                for (Py_ssize_t j = 0; j < end; j++) out[j] += row[j] * w[i];                     \
                out[i] += sum;                                                                    \
            }                                                                                     \
        }                                                                                         \
    }

OA_SYMMETRIC_TIMES(float)
OA_SYMMETRIC_TIMES(double)

#endif
