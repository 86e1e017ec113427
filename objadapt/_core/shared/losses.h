/* The pointwise losses. A term is three doubles: a kind, its parameter and its weight. */
#ifndef OBJADAPT_LOSSES_H
#define OBJADAPT_LOSSES_H

#include <math.h>

#include "simd.h"

enum { OA_SQUARED, OA_ABSOLUTE, OA_HUBER, OA_QUANTILE, OA_LOGISTIC, OA_N_LOSSES };

/* Entries handled at a time, so that all the terms meet them in the first-level cache. */
#define OA_LOSS_BLOCK 512

/* One loop a kind, with no branch left inside. A NaN in gives a NaN out. */
#define OA_ADD_EACH(expression)          \
    for (Py_ssize_t i = 0; i < n; i++) { \
        const double e = f[i] - y[i];    \
        (void)e;                         \
        out[i] += weight * (expression); \
    }                                    \
    break

OA_INLINE double oa_clip(double x, double limit) {
    x = x > limit ? limit : x;
    return x < -limit ? -limit : x;
}

/* Written around the likelier label, so that a confident right answer keeps its digits. */
OA_INLINE double oa_logistic_value(double y, double f) {
    return log1p(exp(-fabs(f))) + ((f > 0) - y) * f;
}

OA_INLINE double oa_logistic_gradient(double y, double f) {
    const double odds = exp(-fabs(f));
    return ((f > 0) - y) + (1 - 2 * (f > 0)) * odds / (1 + odds);
}

/* out = the weighted sum of the terms' values */
OA_CLONES void oa_loss_values(const double *terms, Py_ssize_t n_terms, const double *y,
                              const double *f, double *OA_RESTRICT out, Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) out[i] = 0;
    for (; n_terms > 0; n_terms--, terms += 3) {
        const double p = terms[1], weight = terms[2];
        switch ((int)terms[0]) {
            case OA_SQUARED: OA_ADD_EACH(0.5 * e * e);
            case OA_ABSOLUTE: OA_ADD_EACH(fabs(e));
            case OA_HUBER: OA_ADD_EACH(oa_clip(e, p) * (e - 0.5 * oa_clip(e, p)));
            case OA_QUANTILE: OA_ADD_EACH(e * (e > 0 ? 1 - p : -p));
            case OA_LOGISTIC: OA_ADD_EACH(oa_logistic_value(y[i], f[i]));
        }
    }
}

/* out = the weighted sum of the terms' derivatives in f, taken as 0 at a kink */
OA_CLONES void oa_loss_gradients(const double *terms, Py_ssize_t n_terms, const double *y,
                                 const double *f, double *OA_RESTRICT out, Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) out[i] = 0;
    for (; n_terms > 0; n_terms--, terms += 3) {
        const double p = terms[1], weight = terms[2];
        switch ((int)terms[0]) {
            case OA_SQUARED: OA_ADD_EACH(e);
            case OA_ABSOLUTE: OA_ADD_EACH(e > 0 ? 1.0 : e < 0 ? -1.0 : e);
            case OA_HUBER: OA_ADD_EACH(oa_clip(e, p));
            case OA_QUANTILE: OA_ADD_EACH(e > 0 ? 1 - p : e < 0 ? -p : e);
            case OA_LOGISTIC: OA_ADD_EACH(oa_logistic_gradient(y[i], f[i]));
        }
    }
}

#undef OA_ADD_EACH

/* out = f + step h */
OA_CLONES void oa_move(const double *f, double step, const double *h, double *OA_RESTRICT out,
                       Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) out[i] = f[i] + step * h[i];
}

#endif
