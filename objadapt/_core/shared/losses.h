/* The pointwise losses. A term is three doubles: a kind, its parameter and its weight. */
#ifndef OBJADAPT_LOSSES_H
#define OBJADAPT_LOSSES_H

#include <math.h>
#include <string.h>

#include "simd.h"

enum {
    OA_SQUARED, OA_ABSOLUTE, OA_HUBER, OA_QUANTILE, OA_LOGISTIC, OA_POISSON, OA_GAMMA, OA_N_LOSSES
};

/* Past this exponent a loss goes on along its tangent, so that even its square stays finite. */
#define OA_TOP_EXPONENT 300.0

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

/* exp(min(x, OA_TOP_EXPONENT)), to two units in the last place. Unlike libm's, it vectorises. */
OA_INLINE double oa_exp(double x) {
    const double to_integer = 6755399441055744.0; /* 1.5 · 2^52: the sum's low bits hold k */
    const double z = x > OA_TOP_EXPONENT ? OA_TOP_EXPONENT : x < -708 ? -708 : x;
    const double shifted = z * 1.4426950408889634 + to_integer, k = shifted - to_integer;
    const double r = (z - k * 0.693147180369123816490) - k * 1.90821492927058770002e-10;
    const double r2 = r * r, r4 = r2 * r2; /* Taylor's series, grouped to shorten the chain */
    const double low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
    const double middle = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
    const double high = (1. / 3628800 + r * (1. / 39916800)) +
                        r2 * (1. / 479001600 + r * (1. / 6227020800.));
    uint64_t bits;
    double power;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    memcpy(&power, &bits, sizeof bits);
    return (1 + (r + r2 * (low + r4 * (middle + r4 * high)))) * (x < -708 ? 0 : power);
}

/* log(1 + u) for u from 0 to 1, by the series of 2 atanh(s). It vectorises too. */
OA_INLINE double oa_log1p_unit(double u) {
    const double s = u / (2 + u), t = s * s, t2 = t * t, t4 = t2 * t2;
#define OA_FOUR(k) ((1. / (k) + t * (1. / (k + 2))) + t2 * (1. / (k + 4) + t * (1. / (k + 6))))
    return 2 * s * (OA_FOUR(1) + t4 * (OA_FOUR(9) + t4 * (OA_FOUR(17) + t4 * OA_FOUR(25))));
#undef OA_FOUR
}

/* Written around the likelier label, so that a confident right answer keeps its digits. */
OA_INLINE double oa_logistic_value(double y, double f) {
    return oa_log1p_unit(oa_exp(-fabs(f))) + ((f > 0 ? 1.0 : 0.0) - y) * f;
}

OA_INLINE double oa_logistic_gradient(double y, double f) {
    const double odds = oa_exp(-fabs(f));
    return ((f > 0 ? 1.0 : 0.0) - y) + (f > 0 ? -odds : odds) / (1 + odds);
}

OA_INLINE double oa_exp_or_tangent(double x) {
    return oa_exp(x) * (x > OA_TOP_EXPONENT ? 1 + (x - OA_TOP_EXPONENT) : 1);
}

/* Half the deviances. They are 0 at a perfect fit, so large counts do not drown the differences. */
OA_INLINE double oa_poisson_value(double y, double f) {
    if (y == 0 || f > OA_TOP_EXPONENT) return oa_exp_or_tangent(f) - y * f;
    const double e = f - log(y);
    return e < 1 ? y * (expm1(e) - e) : oa_exp(f) - y * (1 + e);
}

OA_INLINE double oa_gamma_value(double y, double f) {
    const double e = f - log(y);
    return y * oa_exp_or_tangent(-f) - 1 + e;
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
            case OA_POISSON: OA_ADD_EACH(oa_poisson_value(y[i], f[i]));
            case OA_GAMMA: OA_ADD_EACH(oa_gamma_value(y[i], f[i]));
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
            case OA_POISSON: OA_ADD_EACH(oa_exp(f[i]) - y[i]);
            case OA_GAMMA: OA_ADD_EACH(1 - y[i] * oa_exp(-f[i]));
        }
    }
}

#undef OA_ADD_EACH

/* out = 0 where the target is NaN */
OA_CLONES void oa_clear_gaps(const double *y, double *OA_RESTRICT out, Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) out[i] = y[i] == y[i] ? out[i] : 0;
}

/* out = f + step h */
OA_CLONES void oa_move(const double *f, double step, const double *h, double *OA_RESTRICT out,
                       Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) out[i] = f[i] + step * h[i];
}

#endif
