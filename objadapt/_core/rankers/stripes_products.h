/* Sparse products. Included by stripes.h once for each REAL.
 *
 * A stripe's coefficients are contiguous, 16 to a feature, so they stay in the cache while the
 * sparse matrix streams by. Scores are row-major with `width` labels to a row.
 */

/* scores = design @ coef */
OA_CLONES void TYPED(oa_forward)(const oa_design *design, const REAL *OA_RESTRICT coef,
                                 REAL *OA_RESTRICT scores, Py_ssize_t width) {
    const REAL *values = design->values, *mean = design->mean;
    const int32_t *columns = design->columns;
    double shift[OA_LANES];
    REAL bias[OA_LANES];
    FOR_LANES(j) shift[j] = coef[design->n_columns * OA_LANES + j];
    for (Py_ssize_t c = 0; c < design->n_columns; c++)
        FOR_LANES(j) shift[j] -= mean[c] * coef[c * OA_LANES + j];
    FOR_LANES(j) bias[j] = (REAL)shift[j];

    for (Py_ssize_t i = 0; i < design->n_rows; i++) {
        REAL sum[OA_LANES];
        Py_ssize_t k = design->start[i];
        const Py_ssize_t end = design->start[i + 1];
        if (i + 4 < design->n_rows) OA_PREFETCH_LINE(scores + (i + 4) * width);
        FOR_LANES(j) sum[j] = bias[j];
        for (; k + 2 <= end; k += 2) { /* two at a time halves the chain of dependent additions */
            const REAL *a = coef + (Py_ssize_t)columns[k] * OA_LANES;
            const REAL *b = coef + (Py_ssize_t)columns[k + 1] * OA_LANES;
            FOR_LANES(j) sum[j] += values[k] * a[j] + values[k + 1] * b[j];
        }
        if (k < end) FOR_LANES(j) sum[j] += values[k] * coef[(Py_ssize_t)columns[k] * OA_LANES + j];
        FOR_LANES(j) scores[i * width + j] = sum[j];
    }
}

/* out = design' @ slopes */
OA_CLONES void TYPED(oa_backward)(const oa_design *design, const REAL *OA_RESTRICT slopes,
                                  REAL *OA_RESTRICT out, Py_ssize_t width) {
    const REAL *OA_RESTRICT values = design->values, *OA_RESTRICT mean = design->mean;
    const int32_t *columns = design->columns;
    double total[OA_LANES] = {0};
    memset(out, 0, design->n_columns * OA_LANES * sizeof *out);
    for (Py_ssize_t i = 0; i < design->n_rows; i++) {
        REAL slope[OA_LANES];
        if (i + 4 < design->n_rows) OA_PREFETCH_LINE(slopes + (i + 4) * width);
        FOR_LANES(j) slope[j] = slopes[i * width + j];
        FOR_LANES(j) total[j] += slope[j];
        for (Py_ssize_t k = design->start[i], end = design->start[i + 1]; k < end; k++) {
            REAL *target = out + (Py_ssize_t)columns[k] * OA_LANES;
            const REAL value = values[k];
            FOR_LANES(j) target[j] += value * slope[j];
        }
    }
    REAL bias[OA_LANES];
    FOR_LANES(j) out[design->n_columns * OA_LANES + j] = bias[j] = (REAL)total[j];
    for (Py_ssize_t c = 0; c < design->n_columns; c++)
        FOR_LANES(j) out[c * OA_LANES + j] -= mean[c] * bias[j];
}
