/* The instance-wise term, which compares the rows of one label. A stripe's 16 labels advance
 * together, each on its own ladder, so the scores are read along their rows.
 *
 * Included by margin.h once for each REAL.
 */

#ifndef OA_TILE
#define OA_TILE 8 /* rows that pass through each of the three loops below at a time */
#endif

/* Place the negatives of `count` rows from `top` on, and add their gradient. The pointers are at
 * the stripe's first label. `sums` gains each negative's height times its gradient. */
OA_INLINE void TYPED(oa_place_tile)(const oa_targets *targets, const uint8_t *negative,
                                    const TYPED(oa_ladder) *ladders, const REAL (*axes)[OA_LANES],
                                    Py_ssize_t top, int count, const REAL *scores,
                                    REAL *OA_RESTRICT gradient, double *OA_RESTRICT sums) {
    REAL height[OA_TILE][OA_LANES], slope[OA_TILE][OA_LANES], offset[OA_TILE][OA_LANES];
    REAL tile_sums[OA_LANES] = {0};
    int32_t cell[OA_TILE][OA_LANES];
    const Py_ssize_t width = targets->width;
    for (int r = 0; r < count; r++) {
        const Py_ssize_t at = (top + r) * width;
        FOR_LANES(j) {
            const REAL u = TYPED(oa_height)(scores[at + j], axes[0][j]);
            height[r][j] = negative[at + j] ? u : 0; /* the ground rung has no loss */
            cell[r][j] = TYPED(oa_cell)(height[r][j], axes[1][j], axes[2][j]);
        }
    }
    for (int r = 0; r < count; r++) {
        const double weight = targets->row_weight[top + r];
        if (top + r + OA_TILE < targets->n_rows) {
            OA_PREFETCH_LINE(scores + (top + r + OA_TILE) * width);
            OA_PREFETCH_LINE(negative + (top + r + OA_TILE) * width);
            OA_PREFETCH_LINE(gradient + (top + r + OA_TILE) * width);
        }
        for (int j = 0; j < OA_LANES; j++) {
            const TYPED(oa_rung) *rung = TYPED(oa_ladder_place)(
                ladders[j].rungs, ladders[j].grid + cell[r][j], height[r][j], weight);
            slope[r][j] = rung->slope;
            offset[r][j] = rung->offset;
        }
    }
    for (int r = 0; r < count; r++) {
        const Py_ssize_t at = (top + r) * width;
        const REAL weight = (REAL)targets->row_weight[top + r];
        FOR_LANES(j) {
            const REAL push = weight * (slope[r][j] * height[r][j] - offset[r][j]);
            gradient[at + j] += push;
            tile_sums[j] += push * height[r][j];
        }
    }
    FOR_LANES(j) sums[j] += tile_sums[j];
}

/* Add `weight` times the term's gradient for the labels of one stripe, and write each label's
 * value and summed curvature. Returns -1 if memory runs out. */
OA_CLONES int TYPED(oa_label_term)(const oa_targets *targets, double weight, Py_ssize_t stripe,
                                   const REAL *scores, REAL *gradient, REAL *curvature,
                                   double *values) {
    const Py_ssize_t first = stripe * OA_LANES, width = targets->width;
    const Py_ssize_t *start = targets->label_start + first;
    const Py_ssize_t total = start[OA_LANES] - start[0];
    Py_ssize_t cells = 0;
    for (int j = 0; j < OA_LANES; j++) cells += OA_GRID_SIZE(start[j + 1] - start[j]);
    TYPED(oa_rung) *rungs = malloc((total + OA_LANES) * sizeof(TYPED(oa_rung)) +
                                   2 * total * sizeof(TYPED(oa_positive)) + cells * sizeof(int32_t));
    if (!rungs) return -1;
    TYPED(oa_positive) *sorted = (TYPED(oa_positive) *)(rungs + total + OA_LANES);
    TYPED(oa_positive) *unsorted = sorted + total;
    int32_t *grid = (int32_t *)(unsorted + total);
    scores += first, gradient += first;

    TYPED(oa_ladder) ladders[OA_LANES];
    REAL axes[3][OA_LANES];
    for (int j = 0; j < OA_LANES; j++) {
        const Py_ssize_t before = start[j] - start[0];
        const double negatives = targets->label_negatives[first + j];
        const Py_ssize_t size = negatives > 0 ? start[j + 1] - start[j] : 0;
        for (Py_ssize_t p = 0; p < size; p++) {
            const int32_t row = targets->label_rows[start[j] + p];
            const REAL share = (REAL)(targets->row_share[row] * (weight / negatives));
            unsorted[p] = (TYPED(oa_positive)){scores[row * width + j], share, row};
        }
        ladders[j] = (TYPED(oa_ladder)){size, sorted + before, rungs + before + j, grid, 0, 0, 0};
        TYPED(oa_ladder_build)(ladders + j, unsorted);
        axes[0][j] = ladders[j].lowest, axes[1][j] = ladders[j].scale;
        axes[2][j] = ladders[j].last_cell;
        grid += OA_GRID_SIZE(size);
    }

    double sums[OA_LANES] = {0};
    for (Py_ssize_t top = 0; top < targets->n_rows; top += OA_TILE) {
        const int count = targets->n_rows - top < OA_TILE ? (int)(targets->n_rows - top) : OA_TILE;
        TYPED(oa_place_tile)(targets, targets->negative + first, ladders,
                             (const REAL(*)[OA_LANES])axes, top, count, scores, gradient, sums);
    }
    for (int j = 0; j < OA_LANES; j++) {
        REAL of_positives = 0;
        sums[j] += TYPED(oa_ladder_finish)(ladders + j, gradient + j, width, &of_positives, 0);
        curvature[first + j] = 2 * of_positives; /* a pair bends its two scores alike */
        values[first + j] = sums[j] / 2;
    }
    free(rungs);
    return 0;
}
