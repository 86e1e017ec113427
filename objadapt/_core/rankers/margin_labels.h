/* The instance-wise term, which compares the rows of one label. A stripe's 16 labels advance
 * together, each on its own ladder, so the scores are read along their rows.
 *
 * Included by margin.h once for each REAL.
 */

#ifndef OA_TILE
#define OA_TILE 16 /* rows that pass through each of the loops below at a time */
#endif

/* What the 16 ladders need to place a negative. Their grids and rungs are joined end to end. */
typedef struct {
    REAL lowest[OA_LANES], scale[OA_LANES], last_cell[OA_LANES];
    int32_t first_cell[OA_LANES];
    int low, high; /* the lanes in use */
    const int32_t *grid;
    TYPED(oa_rung) *rungs;
} TYPED(oa_ladders);

/* Place the negatives of `count` rows from `top` on, and add their gradient. The pointers are at
 * the stripe's first label. `sums` gains each negative's height times its gradient.
 *
 * Several short loops beat one long one, whose chain of dependent loads would stall. */
OA_INLINE void TYPED(oa_place_tile)(const oa_targets *targets, const TYPED(oa_ladders) *ladders,
                                    Py_ssize_t top, int count, const uint8_t *negative,
                                    const REAL *scores, REAL *OA_RESTRICT gradient,
                                    double *OA_RESTRICT sums) {
    REAL height[OA_TILE][OA_LANES], push[OA_TILE][OA_LANES], tile_sums[OA_LANES] = {0};
    int32_t cell[OA_TILE][OA_LANES];
    TYPED(oa_rung) *guess[OA_TILE][OA_LANES];
    const Py_ssize_t width = targets->width;
    const int low = ladders->low, high = ladders->high;
    const int32_t *grid = ladders->grid;
    TYPED(oa_rung) *rungs = ladders->rungs;
    for (int r = 0; r < count; r++) FOR_LANES(j) height[r][j] = negative[(top + r) * width + j];
    for (int r = 0; r < count; r++) FOR_LANES(j) {
        /* Any other entry stays at height 0, where there is no loss. */
        height[r][j] *= TYPED(oa_height)(scores[(top + r) * width + j], ladders->lowest[j]);
        cell[r][j] = ladders->first_cell[j] +
                     TYPED(oa_cell)(height[r][j], ladders->scale[j], ladders->last_cell[j]);
    }
    for (int r = 0; r < count; r++) {
        if (top + r + OA_TILE < targets->n_rows) {
            OA_PREFETCH_LINE(scores + (top + r + OA_TILE) * width);
            OA_PREFETCH_LINE(negative + (top + r + OA_TILE) * width);
            OA_PREFETCH_LINE(gradient + (top + r + OA_TILE) * width);
        }
        for (int j = low; j < high; j++)
            guess[r][j] = TYPED(oa_guess_rung)(rungs, grid + cell[r][j], height[r][j]);
    }
    for (int r = 0; r < count; r++) {
        const double weight = targets->row_weight[top + r];
        FOR_LANES(j) push[r][j] = 0;
        for (int j = low; j < high; j++) {
            const REAL u = height[r][j];
            TYPED(oa_rung) *rung = TYPED(oa_find_rung)(rungs, grid + cell[r][j], u, guess[r][j]);
            push[r][j] = rung->slope * u - rung->offset;
            TYPED(oa_place)(rung, u, weight);
        }
    }
    for (int r = 0; r < count; r++) {
        const REAL weight = (REAL)targets->row_weight[top + r];
        FOR_LANES(j) {
            gradient[(top + r) * width + j] += weight * push[r][j];
            tile_sums[j] += weight * push[r][j] * height[r][j];
        }
    }
    FOR_LANES(j) sums[j] += tile_sums[j];
}

/* Add `weight` times the term's gradient for the labels `from` to `to` of one stripe, and write each
 * one's value and summed curvature. Returns -1 if memory runs out. */
OA_CLONES int TYPED(oa_label_term)(const oa_targets *targets, double weight, Py_ssize_t from,
                                   Py_ssize_t to, const REAL *scores, REAL *gradient,
                                   REAL *curvature, double *values) {
    const Py_ssize_t first = from - from % OA_LANES, width = targets->width;
    const int low = (int)(from - first), high = (int)(to - first);
    const Py_ssize_t *start = targets->label_start + first;
    const Py_ssize_t total = start[OA_LANES] - start[0];
    Py_ssize_t cells = 0;
    for (int j = 0; j < OA_LANES; j++) cells += OA_GRID_SIZE(start[j + 1] - start[j]);
    TYPED(oa_rung) *rungs = malloc((total + OA_LANES) * sizeof *rungs + cells * sizeof(int32_t) +
                                   2 * total * sizeof(TYPED(oa_positive)));
    if (!rungs) return -1;
    TYPED(oa_positive) *sorted = (TYPED(oa_positive) *)(rungs + total + OA_LANES);
    TYPED(oa_positive) *unsorted = sorted + total;
    int32_t *grid = (int32_t *)(unsorted + total);
    scores += first, gradient += first;

    TYPED(oa_ladder) ladders[OA_LANES];
    TYPED(oa_ladders) joined = {.low = low, .high = high, .grid = grid, .rungs = rungs};
    for (int j = 0; j < OA_LANES; j++) {
        const Py_ssize_t before = start[j] - start[0];
        const double negatives = targets->label_negatives[first + j];
        const Py_ssize_t size =
            negatives > 0 && low <= j && j < high ? start[j + 1] - start[j] : 0;
        for (Py_ssize_t p = 0; p < size; p++) {
            const int32_t row = targets->label_rows[start[j] + p];
            const REAL share = (REAL)(targets->row_share[row] * (weight / negatives));
            unsorted[p] = (TYPED(oa_positive)){scores[row * width + j], share, row};
        }
        ladders[j] = (TYPED(oa_ladder)){size, sorted + before, rungs + before + j, grid, 0, 0, 0};
        TYPED(oa_ladder_build)(ladders + j, unsorted);
        joined.lowest[j] = ladders[j].lowest, joined.scale[j] = ladders[j].scale;
        joined.last_cell[j] = ladders[j].last_cell;
        joined.first_cell[j] = (int32_t)(grid - joined.grid);
        for (Py_ssize_t c = 0; c < OA_GRID_SIZE(size); c++) grid[c] += (int32_t)(before + j);
        grid += OA_GRID_SIZE(size);
    }

    double sums[OA_LANES] = {0};
    for (Py_ssize_t top = 0; top < targets->n_rows; top += OA_TILE) {
        const int count = targets->n_rows - top < OA_TILE ? (int)(targets->n_rows - top) : OA_TILE;
        TYPED(oa_place_tile)(targets, &joined, top, count, targets->negative + first, scores,
                             gradient, sums);
    }
    for (int j = low; j < high; j++) {
        REAL of_positives = 0;
        sums[j] += TYPED(oa_ladder_finish)(ladders + j, gradient + j, width, &of_positives, 0);
        curvature[first + j] = 2 * of_positives; /* a pair bends its two scores alike */
        values[first + j] = sums[j] / 2;
    }
    free(rungs);
    return 0;
}
