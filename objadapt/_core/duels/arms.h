/* One ridge model an arm, eight arms abreast.
 *
 * An arm holds Z = L D L' with a unit triangle L, which is accurate in any units, where an inverse
 * is not. Row i of its packed triangle is L[i, :i] and then 1 / D[i]. A last row holds z, for which
 * the coefficients are L'^-1 z. Each entry is followed by the same one of the next seven arms.
 */
#ifndef OBJADAPT_ARMS_H
#define OBJADAPT_ARMS_H

#include <math.h>

#include "../shared/simd.h"

#define OA_ABREAST 8

#if defined(__GNUC__) && !defined(__clang__) /* gcc would unroll first, and not vectorise */
#define OA_EACH_ARM _Pragma("GCC unroll 2") for (int a = 0; a < OA_ABREAST; a++)
#else
#define OA_EACH_ARM for (int a = 0; a < OA_ABREAST; a++)
#endif

/* Write the means and widths of eight arms at their x, which `y` holds and which becomes L^-1 x. */
OA_CLONES void oa_score_arms(const double *OA_RESTRICT row, Py_ssize_t d, double *OA_RESTRICT y,
                             double *OA_RESTRICT mean, double *OA_RESTRICT width) {
    const double *OA_RESTRICT z = row + d * (d + 1) / 2 * OA_ABREAST;
    double means[OA_ABREAST] = {0}, squares[OA_ABREAST] = {0};
    const Py_ssize_t A = OA_ABREAST;
    Py_ssize_t i = 0;
    for (; i + 4 * A <= d * A; i += 4 * A) { /* four rows share each load of y */
        const double *r0 = row, *r1 = r0 + i + A, *r2 = r1 + i + 2 * A, *r3 = r2 + i + 3 * A;
        double s0[OA_ABREAST], s1[OA_ABREAST], s2[OA_ABREAST], s3[OA_ABREAST];
        row = r3 + i + 4 * A;
        OA_EACH_ARM {
            const double *own = y + i + a;
            s0[a] = own[0], s1[a] = own[A], s2[a] = own[2 * A], s3[a] = own[3 * A];
        }
        for (Py_ssize_t j = 0; j < i; j += A) OA_EACH_ARM {
            const double known = y[j + a];
            s0[a] -= r0[j + a] * known, s1[a] -= r1[j + a] * known;
            s2[a] -= r2[j + a] * known, s3[a] -= r3[j + a] * known;
        }
        OA_EACH_ARM {
            const Py_ssize_t p0 = i + a, p1 = p0 + A, p2 = p1 + A, p3 = p2 + A;
            const double v0 = y[p0] = s0[a], v1 = y[p1] = s1[a] - r1[p0] * v0;
            const double v2 = y[p2] = s2[a] - r2[p0] * v0 - r2[p1] * v1;
            const double v3 = y[p3] = s3[a] - r3[p0] * v0 - r3[p1] * v1 - r3[p2] * v2;
            squares[a] += v0 * r0[p0] * v0 + v1 * r1[p1] * v1 + v2 * r2[p2] * v2 + v3 * r3[p3] * v3;
            means[a] += v0 * z[p0] + v1 * z[p1] + v2 * z[p2] + v3 * z[p3];
        }
    }
    for (; i < d * A; row += i += A) {
        double solved[OA_ABREAST];
        OA_EACH_ARM solved[a] = y[i + a];
        for (Py_ssize_t j = 0; j < i; j += A) OA_EACH_ARM solved[a] -= row[j + a] * y[j + a];
        OA_EACH_ARM {
            y[i + a] = solved[a];
            squares[a] += solved[a] * row[i + a] * solved[a];
            means[a] += solved[a] * z[i + a];
        }
    }
    OA_EACH_ARM mean[a] = means[a], width[a] = sqrt(squares[a]);
}

/* Add the row [x, reward], which is used up, to the arm whose first entry is `diagonal`, by
 * Gentleman's rotations (1973). It goes down the columns, whose entries do not wait on each other. */
static inline void oa_update_arm(double *OA_RESTRICT diagonal, Py_ssize_t d, double *OA_RESTRICT x) {
    double lightness = 1;
    for (Py_ssize_t j = 0; j < d; diagonal += (++j + 1) * OA_ABREAST) {
        const double pivot = x[j], pull = pivot * *diagonal, next = lightness + pull * pivot;
        const double keep = lightness / next, take = pull / next;
        double *entry = diagonal;
        *diagonal *= keep, lightness = next;
        for (Py_ssize_t i = j + 1; i <= d; i++) {
            const double old = *(entry += i * OA_ABREAST);
            *entry = keep * old + take * x[i];
            x[i] -= pivot * old;
        }
    }
}

#endif
