/* The vector work of L-BFGS. Included by stripes.h once for each REAL. */

#ifndef OA_CHUNK
#define OA_CHUNK 64 /* columns of a stripe that stay in the first cache through several loops */
#endif

OA_INLINE double TYPED(oa_lane_dot)(const REAL *x, const REAL *y, Py_ssize_t size) {
    REAL sum[OA_LANES] = {0};
    for (Py_ssize_t i = 0; i < size; i += OA_LANES) FOR_LANES(j) sum[j] += x[i + j] * y[i + j];
    return OA_LANE_SUM(sum);
}

/* out = sum of factors times sources, if there are any; products += out . others. */
OA_CLONES void TYPED(oa_combine)(REAL *out, const REAL **sources, const double *factors,
                                 int n_sources, const REAL **others, double *products, int n_others,
                                 Py_ssize_t start, Py_ssize_t stop) {
    REAL sum[OA_CHUNK * OA_LANES];
    for (Py_ssize_t at = start; at < stop; at += OA_CHUNK * OA_LANES) {
        const Py_ssize_t size = stop - at < OA_CHUNK * OA_LANES ? stop - at : OA_CHUNK * OA_LANES;
        for (int k = 0; k < n_sources; k++) {
            const REAL factor = (REAL)factors[k], *source = sources[k] + at;
            if (k) for (Py_ssize_t i = 0; i < size; i++) sum[i] += factor * source[i];
            else for (Py_ssize_t i = 0; i < size; i++) sum[i] = factor * source[i];
        }
        if (n_sources) memcpy(out + at, sum, size * sizeof *sum);
        for (int k = 0; k < n_others; k++)
            products[k] += TYPED(oa_lane_dot)(out + at, others[k] + at, size);
    }
}

/* along += basis @ chunk, four directions at a time so that their sums stay in registers. */
OA_INLINE void TYPED(oa_project)(const REAL *basis, Py_ssize_t size, Py_ssize_t rank,
                                 const REAL (*chunk)[OA_LANES], Py_ssize_t count,
                                 REAL (*along)[OA_LANES]) {
    for (Py_ssize_t k = 0; k < rank; k += 4) {
        REAL a[OA_LANES] = {0}, b[OA_LANES] = {0}, c[OA_LANES] = {0}, d[OA_LANES] = {0};
        const REAL *row = basis + k * size;
        for (Py_ssize_t i = 0; i < count; i++) FOR_LANES(j) {
            a[j] += row[i] * chunk[i][j];
            b[j] += row[size + i] * chunk[i][j];
            c[j] += row[2 * size + i] * chunk[i][j];
            d[j] += row[3 * size + i] * chunk[i][j];
        }
        FOR_LANES(j) {
            along[k][j] += a[j], along[k + 1][j] += b[j];
            along[k + 2][j] += c[j], along[k + 3][j] += d[j];
        }
    }
}

/* chunk -= basis' @ along */
OA_INLINE void TYPED(oa_deflate)(const REAL *OA_RESTRICT basis, Py_ssize_t size, Py_ssize_t rank,
                                 REAL (*OA_RESTRICT chunk)[OA_LANES], Py_ssize_t count,
                                 REAL (*OA_RESTRICT along)[OA_LANES]) {
    for (Py_ssize_t k = 0; k < rank; k += 4) {
        const REAL *row = basis + k * size;
        for (Py_ssize_t i = 0; i < count; i++) FOR_LANES(j) {
            chunk[i][j] -=
                (row[i] * along[k][j] + row[size + i] * along[k + 1][j]) +
                (row[2 * size + i] * along[k + 2][j] + row[3 * size + i] * along[k + 3][j]);
        }
    }
}

/* out = in / sqrt(1 + diagonal * curvature') */
OA_INLINE void TYPED(oa_rescale)(const REAL *diagonal, const REAL *curvature, const REAL *in,
                                 REAL *OA_RESTRICT out, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) FOR_LANES(j) {
        const REAL root = TYPED(oa_sqrt)(1 + diagonal[i] * curvature[j]);
        out[i * OA_LANES + j] = in[i * OA_LANES + j] / root;
    }
}

/* See `precondition` in stripes.pyx. */
OA_CLONES double TYPED(oa_precondition)(const REAL *diagonal, const REAL *basis, Py_ssize_t size,
                                        Py_ssize_t rank, const REAL *curvature, const REAL *shrink,
                                        REAL *vector, int in_place) {
    REAL along[OA_MOST_RANK][OA_LANES], chunk[OA_CHUNK][OA_LANES];
    REAL *const flat = (REAL *)chunk;
    double norm = 0;
    memset(along, 0, rank * sizeof *along);
    for (Py_ssize_t at = 0; at < size; at += OA_CHUNK) {
        const Py_ssize_t count = size - at < OA_CHUNK ? size - at : OA_CHUNK;
        TYPED(oa_rescale)(diagonal + at, curvature, vector + at * OA_LANES, flat, count);
        TYPED(oa_project)(basis + at, size, rank, (const REAL(*)[OA_LANES])chunk, count, along);
        norm += TYPED(oa_lane_dot)(flat, flat, count * OA_LANES);
        if (in_place) memcpy(vector + at * OA_LANES, chunk, count * sizeof *chunk);
    }
    for (Py_ssize_t k = 0; k < rank; k++)
        for (int j = 0; j < OA_LANES; j++) {
            norm -= (double)shrink[k * OA_LANES + j] * along[k][j] * along[k][j];
            along[k][j] *= shrink[k * OA_LANES + j];
        }
    for (Py_ssize_t at = 0; in_place && at < size; at += OA_CHUNK) {
        const Py_ssize_t count = size - at < OA_CHUNK ? size - at : OA_CHUNK;
        memcpy(chunk, vector + at * OA_LANES, count * sizeof *chunk);
        TYPED(oa_deflate)(basis + at, size, rank, chunk, count, along);
        TYPED(oa_rescale)(diagonal + at, curvature, flat, vector + at * OA_LANES, count);
    }
    return norm;
}
