/* Vector loops shared by the kernels.
 *
 * OA_CLONES compiles a function once for each x86-64 level and picks one at load time. Put it on
 * whole loops: the call is indirect. The OA_INLINE helpers take the level of their caller.
 * Reductions keep explicit accumulators, so every level adds in the same order.
 */
#ifndef OBJADAPT_SIMD_H
#define OBJADAPT_SIMD_H

#include <Python.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12 && \
    !defined(OA_NO_CLONES)
#define OA_CLONES \
    static __attribute__((unused, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define OA_CLONES static inline
#endif

#if defined(_MSC_VER)
#define OA_INLINE static __forceinline
#else
#define OA_INLINE static inline __attribute__((always_inline))
#endif

#define OA_RESTRICT __restrict

OA_INLINE double oa_dot_inline(const double *x, const double *y, Py_ssize_t n) {
    double lane[8] = {0}, tail = 0;
    Py_ssize_t i = 0;
    for (; i + 8 <= n; i += 8)
        for (int j = 0; j < 8; j++) lane[j] += x[i + j] * y[i + j];
    for (; i < n; i++) tail += x[i] * y[i];
    return ((lane[0] + lane[4]) + (lane[2] + lane[6])) +
           ((lane[1] + lane[5]) + (lane[3] + lane[7])) + tail;
}

OA_INLINE void oa_axpy_inline(double a, const double *OA_RESTRICT x, double *OA_RESTRICT y,
                              Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) y[i] += a * x[i];
}

OA_CLONES double oa_dot(const double *x, const double *y, Py_ssize_t n) {
    return oa_dot_inline(x, y, n);
}

/* y += a x */
OA_CLONES void oa_axpy(double a, const double *x, double *y, Py_ssize_t n) {
    oa_axpy_inline(a, x, y, n);
}

#endif
