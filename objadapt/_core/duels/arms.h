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
    for (Py_ssize_t i = 0; i < d * OA_ABREAST; row += i += OA_ABREAST) {
        double even[OA_ABREAST], odd[OA_ABREAST] = {0};
        Py_ssize_t j = 0;
        OA_EACH_ARM even[a] = y[i + a];
        for (; j + OA_ABREAST < i; j += 2 * OA_ABREAST) OA_EACH_ARM {
            even[a] -= row[j + a] * y[j + a];
            odd[a] -= row[j + OA_ABREAST + a] * y[j + OA_ABREAST + a];
        }
        if (j < i) OA_EACH_ARM even[a] -= row[j + a] * y[j + a];
        OA_EACH_ARM {
            const double solved = y[i + a] = even[a] + odd[a];
            squares[a] += solved * row[i + a] * solved;
            means[a] += solved * z[i + a];
        }
    }
    OA_EACH_ARM mean[a] = means[a], width[a] = sqrt(squares[a]);
}

/* Add the row [x, reward] to the arm whose first entry is `row`, by Gentleman's rotations (1973).
 * `x` has room for 3 (d + 1) values. */
static inline void oa_update_arm(double *row, Py_ssize_t d, double *x) {
    double *keep = x + d + 1, *take = keep + d + 1, lightness = 1;
    for (Py_ssize_t i = 0; i <= d; row += ++i * OA_ABREAST) {
        double rest = x[i];
        for (Py_ssize_t j = 0; j < i; j++) {
            const double old = row[j * OA_ABREAST];
            row[j * OA_ABREAST] = keep[j] * old + take[j] * rest;
            rest -= x[j] * old;
        }
        if (i == d) return;
        const double pull = rest * row[i * OA_ABREAST], next = lightness + pull * rest;
        x[i] = rest, keep[i] = lightness / next, take[i] = pull / next;
        row[i * OA_ABREAST] *= keep[i];
        lightness = next;
    }
}

#endif
