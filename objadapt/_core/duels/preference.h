/* The prior covariance of the value of two settings x and y, and its derivatives:
 *
 *   level + wiggle q(sum_d joint_d s_d)^2
 *         + sum_d [slope_d x_d y_d + bend_d x_d^2 y_d^2 + own_d q(reach_d s_d)^2],
 *
 * with s_d = min((x_d - y_d)^2, cap_d) and q(s) = 1 / (1 + s). q^2 is a rational quadratic kernel,
 * which needs no exp and so runs in vectors. A finite cap puts all of a weight's choices at one
 * distance. The loops run over the points, which are stored a coordinate at a time.
 */
#ifndef OBJADAPT_PREFERENCE_H
#define OBJADAPT_PREFERENCE_H

#include "shared/simd.h"

typedef struct {
    Py_ssize_t k, n;
    const double *points, *squares; /* k by n */
    const double *cap, *slope, *bend, *own, *reach, *joint;
    double wiggle, level;
} oa_prior;

OA_INLINE double oa_capped_square(double gap, double cap) {
    const double s = gap * gap;
    return s < cap ? s : cap;
}

/* The covariance of x with the first n points. `near` gets the joint term's q. */
OA_CLONES void oa_prior_row(const oa_prior *p, const double *x, Py_ssize_t n,
                            double *OA_RESTRICT out, double *OA_RESTRICT near) {
    for (Py_ssize_t j = 0; j < n; j++) out[j] = p->level, near[j] = 1;
    for (Py_ssize_t d = 0; d < p->k; d++) {
        const double *y = p->points + d * p->n, at = x[d], cap = p->cap[d];
        const double slope = p->slope[d] * at, bend = p->bend[d] * at * at;
        const double own = p->own[d], reach = p->reach[d], joint = p->joint[d];
        for (Py_ssize_t j = 0; j < n; j++) {
            const double s = oa_capped_square(at - y[j], cap), q = 1 / (1 + reach * s);
            out[j] += (slope + bend * y[j]) * y[j] + own * q * q;
            near[j] += joint * s;
        }
    }
    const double wiggle = p->wiggle;
    for (Py_ssize_t j = 0; j < n; j++) {
        near[j] = 1 / near[j];
        out[j] += wiggle * near[j] * near[j];
    }
}

/* Differentiate sum_j w_j cov(x, point j) by x, given the `near` of oa_prior_row. */
OA_CLONES void oa_prior_by_point(const oa_prior *p, const double *x, const double *w,
                                 const double *near, double *OA_RESTRICT work, double *gradient) {
    const Py_ssize_t n = p->n;
    for (Py_ssize_t d = 0; d < p->k; d++) {
        const double *y = p->points + d * n, at = x[d], cap = p->cap[d];
        const double slope = p->slope[d], bend = 2 * p->bend[d] * at, reach = p->reach[d];
        const double own = 4 * p->own[d] * reach, joint = 4 * p->wiggle * p->joint[d];
        for (Py_ssize_t j = 0; j < n; j++) {
            const double gap = at - y[j], q = 1 / (1 + reach * gap * gap);
            const double fall = own * q * q * q + joint * near[j] * near[j] * near[j];
            work[j] = (slope + bend * y[j]) * y[j] - (gap * gap < cap ? gap : 0) * fall;
        }
        gradient[d] = oa_dot_inline(w, work, n);
    }
}

/* Add the derivatives of sum_{j < n} w_j cov(x, point j) by the logs of slope, bend, own, reach and
 * joint (k each) and of wiggle. `work` has room for 4n. */
OA_CLONES void oa_prior_by_logs(const oa_prior *p, const double *x, Py_ssize_t n, const double *w,
                                const double *near, double *work, double *gradient) {
    const Py_ssize_t k = p->k;
    double *OA_RESTRICT pull = work, *OA_RESTRICT s = work + n;
    double *OA_RESTRICT shape = work + 2 * n, *OA_RESTRICT fall = work + 3 * n;
    for (Py_ssize_t j = 0; j < n; j++) pull[j] = w[j] * near[j] * near[j];
    for (Py_ssize_t j = 0; j < n; j++) gradient[5 * k] += p->wiggle * pull[j];
    for (Py_ssize_t j = 0; j < n; j++) pull[j] *= near[j];
    for (Py_ssize_t d = 0; d < k; d++) {
        const double *y = p->points + d * p->n, at = x[d], cap = p->cap[d], reach = p->reach[d];
        for (Py_ssize_t j = 0; j < n; j++) {
            s[j] = oa_capped_square(at - y[j], cap);
            const double q = 1 / (1 + reach * s[j]);
            shape[j] = q * q;
            fall[j] = q * q * q * s[j];
        }
        gradient[d] += p->slope[d] * at * oa_dot_inline(w, y, n);
        gradient[k + d] += p->bend[d] * at * at * oa_dot_inline(w, p->squares + d * p->n, n);
        gradient[2 * k + d] += p->own[d] * oa_dot_inline(w, shape, n);
        gradient[3 * k + d] -= 2 * p->own[d] * reach * oa_dot_inline(w, fall, n);
        gradient[4 * k + d] -= 2 * p->wiggle * p->joint[d] * oa_dot_inline(pull, s, n);
    }
}

#endif
