/* The three terms that look at one row at a time: squared, top of the list and label-wise. They
 * share one visit to the row, while it is in the cache.
 *
 * Included by margin.h once for each REAL.
 */

#ifndef OA_FEW_POSITIVES
#define OA_FEW_POSITIVES 64 /* up to here, a vector sweep a positive is faster than a ladder */
#endif

typedef struct {
    Py_ssize_t width, size; /* size: the number of positives */
    const int32_t *labels;  /* the positives */
    const uint8_t *negative;
    const REAL *scores;
    REAL *gradient;
    REAL *curvature; /* summed over the rows; may be NULL */
    REAL *rivals;    /* the negatives' scores, and -infinity elsewhere */
    REAL *spare;
    REAL best_rival;
} TYPED(oa_row);

/* c |f - y|^2 / 2. Comes first: it sets the gradient that the others add to, and the rivals. */
OA_INLINE double TYPED(oa_squared_term)(TYPED(oa_row) *row, REAL c) {
    const uint8_t *OA_RESTRICT negative = row->negative;
    const REAL *OA_RESTRICT scores = row->scores;
    REAL *OA_RESTRICT gradient = row->gradient, *OA_RESTRICT rivals = row->rivals;
    REAL *OA_RESTRICT mask = row->spare, squares[OA_LANES] = {0}, best[OA_LANES];
    const Py_ssize_t width = row->width;
    for (Py_ssize_t q = 0; q < width; q++) mask[q] = negative[q];
    FOR_LANES(j) best[j] = -(REAL)INFINITY;
    for (Py_ssize_t q = 0; q < width; q += OA_LANES) FOR_LANES(j) {
        const REAL error = mask[q + j] * scores[q + j];
        const REAL rival = mask[q + j] > 0 ? error : -(REAL)INFINITY;
        rivals[q + j] = rival;
        best[j] = rival > best[j] ? rival : best[j];
        gradient[q + j] = c * error;
        squares[j] += error * error;
    }
    row->best_rival = best[0];
    for (int j = 1; j < OA_LANES; j++)
        row->best_rival = best[j] > row->best_rival ? best[j] : row->best_rival;
    if (row->curvature)
        for (Py_ssize_t q = 0; q < width; q++) row->curvature[q] += c * mask[q];

    double sum = OA_LANE_SUM(squares);
    for (Py_ssize_t p = 0; p < row->size; p++) {
        const REAL error = scores[row->labels[p]] - 1;
        gradient[row->labels[p]] = c * error;
        if (row->curvature) row->curvature[row->labels[p]] += c;
        sum += error * error;
    }
    return c > 0 ? c * sum / 2 : 0; /* an unused term may have overflowed */
}

/* c sum_p log(1 + sum_q exp(f_q - f_p)). The inner sum is found once for all positives. */
OA_INLINE double TYPED(oa_top_term)(const TYPED(oa_row) *row, REAL c) {
    const REAL *OA_RESTRICT rivals = row->rivals, best = row->best_rival;
    REAL *OA_RESTRICT odds = row->spare, *OA_RESTRICT gradient = row->gradient;
    REAL lanes[OA_LANES] = {0};
    const Py_ssize_t width = row->width;
    for (Py_ssize_t q = 0; q < width; q++) odds[q] = TYPED(oa_exp)(rivals[q] - best);
    for (Py_ssize_t q = 0; q < width; q += OA_LANES) FOR_LANES(j) lanes[j] += odds[q + j];
    const REAL total = OA_LANE_SUM(lanes);

    REAL losing = 0, losing_squared = 0;
    double sum = 0;
    for (Py_ssize_t p = 0; p < row->size; p++) {
        const REAL lead = row->scores[row->labels[p]] - best;
        const REAL smaller = TYPED(oa_exp)(lead > 0 ? -lead : lead);
        const REAL own = lead > 0 ? 1 : smaller, others = lead > 0 ? smaller * total : total;
        const REAL loses = others / (own + others);
        sum += TYPED(oa_log)(own + others) - (lead > 0 ? 0 : lead);
        losing += loses, losing_squared += loses * loses;
        gradient[row->labels[p]] -= c * loses;
        if (row->curvature) row->curvature[row->labels[p]] += c * loses * (1 - loses);
    }
    const REAL linear = c * losing / total, square = c * losing_squared / (total * total);
    for (Py_ssize_t q = 0; q < width; q++) gradient[q] += linear * odds[q];
    if (row->curvature)
        for (Py_ssize_t q = 0; q < width; q++)
            row->curvature[q] += (linear - square * odds[q]) * odds[q];
    return c * sum;
}

/* c sum_p sum_q max(0, 1 - f_p + f_q)^2 / 2, in one sweep for each positive. */
OA_INLINE double TYPED(oa_labelwise_by_sweeps)(const TYPED(oa_row) *row, REAL c) {
    const REAL *OA_RESTRICT rivals = row->rivals;
    REAL *OA_RESTRICT gradient = row->gradient, squares[OA_LANES] = {0};
    const Py_ssize_t width = row->width;
    for (Py_ssize_t p = 0; p < row->size; p++) {
        const REAL bar = row->scores[row->labels[p]] - 1;
        if (bar >= row->best_rival) continue;
        REAL pull[OA_LANES] = {0};
        for (Py_ssize_t q = 0; q < width; q += OA_LANES) FOR_LANES(j) {
            const REAL hinge = TYPED(oa_hinge)(rivals[q + j] - bar);
            gradient[q + j] += c * hinge;
            pull[j] += hinge;
            squares[j] += hinge * hinge;
        }
        row->spare[p] = OA_LANE_SUM(pull);
        if (row->curvature) {
            int32_t violators = 0;
            for (Py_ssize_t q = 0; q < width; q++) {
                row->curvature[q] += rivals[q] > bar ? c : 0;
                violators += rivals[q] > bar;
            }
            row->curvature[row->labels[p]] += c * violators;
        }
    }
    /* Apart from the sweeps, whose vector loads would wait for these scalar stores. */
    for (Py_ssize_t p = 0; p < row->size; p++)
        if (!(row->scores[row->labels[p]] - 1 >= row->best_rival))
            gradient[row->labels[p]] -= c * row->spare[p];
    return (double)c * OA_LANE_SUM(squares) / 2;
}

/* The same for a row with many positives. */
OA_INLINE double TYPED(oa_labelwise_by_ladder)(const TYPED(oa_row) *row, REAL c,
                                               TYPED(oa_ladder) *ladder,
                                               TYPED(oa_positive) *unsorted) {
    for (Py_ssize_t p = 0; p < row->size; p++)
        unsorted[p] = (TYPED(oa_positive)){row->scores[row->labels[p]], c, row->labels[p]};
    ladder->size = row->size;
    TYPED(oa_ladder_build)(ladder, unsorted);
    double sum = 0;
    for (Py_ssize_t q = 0; q < row->width; q++) {
        const REAL height = TYPED(oa_height)(row->rivals[q], ladder->lowest);
        const int32_t cell = TYPED(oa_cell)(height, ladder->scale, ladder->last_cell);
        TYPED(oa_rung) *rung = TYPED(oa_guess_rung)(ladder->rungs, ladder->grid + cell, height);
        rung = TYPED(oa_find_rung)(ladder->rungs, ladder->grid + cell, height, rung);
        TYPED(oa_place)(rung, height, 1);
        const REAL push = rung->slope * height - rung->offset;
        row->gradient[q] += push;
        if (row->curvature) row->curvature[q] += rung->slope;
        sum += push * height;
    }
    return (sum + TYPED(oa_ladder_finish)(ladder, row->gradient, 1, row->curvature, 1)) / 2;
}

/* The three terms for two labels, as oa_row_terms gives them. The vectors run down the rows. */
OA_INLINE double TYPED(oa_terms_of_two)(const oa_targets *targets, double labelwise, double top,
                                        double squared, Py_ssize_t start, int n, const REAL *scores,
                                        REAL *gradient, REAL *curvature) {
    double error[2][OA_ROW_BLOCK], lead[OA_ROW_BLOCK], side[OA_ROW_BLOCK], push[OA_ROW_BLOCK];
    double loss[OA_ROW_BLOCK], bend[OA_ROW_BLOCK], bends[2] = {0}, sum = 0;
    const double *weight = targets->row_weight + start;
    scores += start * OA_LANES, gradient += start * OA_LANES;
    for (int i = 0; i < n; i++) {
        const Py_ssize_t at = targets->row_start[start + i];
        const Py_ssize_t size = targets->row_start[start + i + 1] - at;
        const int only = size == 1 ? targets->row_labels[at] : -1;
        const uint8_t *negative = targets->negative + (start + i) * OA_LANES;
        for (int q = 0; q < 2; q++) {
            const int positive = (size == 2) | (only == q), known = positive | negative[q];
            error[q][i] = known * ((double)scores[i * OA_LANES + q] - positive);
            bends[q] += known * squared * weight[i];
        }
        side[i] = ((only == 1) & negative[0]) - ((only == 0) & negative[1]);
        lead[i] = side[i] * ((double)scores[i * OA_LANES + 1] - scores[i * OA_LANES]);
    }
    for (int i = 0; i < n; i++) {
        const double hinge = lead[i] < 1 ? 1 - lead[i] : 0, share = fabs(side[i]) * weight[i];
        const double loses = -oa_logistic_gradient(1, lead[i]);
        const double squares = error[0][i] * error[0][i] + error[1][i] * error[1][i];
        loss[i] = share * (labelwise * hinge * hinge / 2 + top * oa_logistic_value(1, lead[i])) +
                  (squared > 0 ? squared * weight[i] * squares / 2 : 0);
        push[i] = side[i] * weight[i] * (labelwise * hinge + top * loses);
        bend[i] = share * ((hinge > 0 ? labelwise : 0) + top * loses * (1 - loses));
    }
    memset(gradient, 0, n * OA_LANES * sizeof *gradient);
    for (int i = 0; i < n; i++) {
        gradient[i * OA_LANES] = (REAL)(squared * weight[i] * error[0][i] + push[i]);
        gradient[i * OA_LANES + 1] = (REAL)(squared * weight[i] * error[1][i] - push[i]);
        sum += loss[i], bends[0] += bend[i], bends[1] += bend[i];
    }
    if (curvature) FOR_LANES(j) curvature[j] = j < 2 ? (REAL)bends[j] : 0;
    return sum;
}

/* Write the weighted terms' gradient for one block of rows, `start` to `stop`, with the sum of their
 * values and, unless it is NULL, of their `curvature`. Returns -1 if memory runs out. */
OA_CLONES int TYPED(oa_row_terms)(const oa_targets *targets, double labelwise, double top,
                                  double squared, Py_ssize_t start, Py_ssize_t stop,
                                  const REAL *scores, REAL *gradient, REAL *curvature,
                                  double *value) {
    const Py_ssize_t width = targets->width, most = targets->most_in_row;
    if (targets->n_labels == 2) {
        *value = TYPED(oa_terms_of_two)(targets, labelwise, top, squared, start,
                                        (int)(stop - start), scores, gradient, curvature);
        return 0;
    }
    TYPED(oa_ladder) ladder;
    ladder.rungs = malloc((most + 1) * sizeof(TYPED(oa_rung)) + 64 + 2 * width * sizeof(REAL) +
                          2 * most * sizeof(TYPED(oa_positive)) +
                          OA_GRID_SIZE(most) * sizeof(int32_t));
    if (!ladder.rungs) return -1;
    char *rest = (char *)(ladder.rungs + most + 1);
    REAL *rivals = (REAL *)(rest + (64 - (uintptr_t)rest % 64));
    TYPED(oa_positive) *unsorted = (TYPED(oa_positive) *)(rivals + 2 * width);
    ladder.positives = unsorted + most;
    ladder.grid = (int32_t *)(ladder.positives + most);

    double sum = 0;
    if (curvature) memset(curvature, 0, width * sizeof *curvature);
    for (Py_ssize_t i = start; i < stop; i++) {
        TYPED(oa_row) row = {
            .width = width,
            .size = targets->row_start[i + 1] - targets->row_start[i],
            .labels = targets->row_labels + targets->row_start[i],
            .negative = targets->negative + i * width,
            .scores = scores + i * width,
            .gradient = gradient + i * width,
            .curvature = curvature,
            .rivals = rivals,
            .spare = rivals + width,
        };
        const double share = targets->row_share[i], negatives = targets->row_negatives[i];
        sum += TYPED(oa_squared_term)(&row, (REAL)(squared * targets->row_weight[i]));
        if (!row.size || !negatives) continue;
        if (top > 0) sum += TYPED(oa_top_term)(&row, (REAL)(top * share));
        if (labelwise > 0) {
            const REAL c = (REAL)(labelwise * share / negatives);
            sum += row.size <= OA_FEW_POSITIVES
                       ? TYPED(oa_labelwise_by_sweeps)(&row, c)
                       : TYPED(oa_labelwise_by_ladder)(&row, c, &ladder, unsorted);
        }
    }
    *value = sum;
    free(ladder.rungs);
    return 0;
}
