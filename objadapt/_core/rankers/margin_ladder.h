/* The squared hinge over all pairs of a positive and a negative, without visiting the pairs.
 *
 * Measure each positive's score from the lowest one, and call that its step t. A negative with the
 * score f has the height u = max(0, f - lowest + 1), and the pair's loss is max(0, u - t)^2 / 2.
 * Between two neighbouring steps, on one rung, the negative's gradient is linear in u. A positive's
 * gradient needs only the weight and the first moment of the negatives on the rungs above it. An
 * even grid over the steps sorts them and finds a negative's rung, each in about constant time.
 *
 * Included by margin.h once for each REAL.
 */

typedef struct {
    REAL score; /* becomes the step */
    REAL weight;
    int32_t index;
} TYPED(oa_positive);

typedef struct {
    REAL ceiling;          /* the next step up; infinite on the last rung */
    REAL slope, offset;    /* a negative's gradient is slope * u - offset */
    double weight, moment; /* of the negatives placed here */
} TYPED(oa_rung);

typedef struct {
    Py_ssize_t size;
    TYPED(oa_positive) *positives; /* size, sorted */
    TYPED(oa_rung) *rungs;         /* size + 1 */
    int32_t *grid;                 /* the first rung of each cell */
    REAL lowest, scale, last_cell;
} TYPED(oa_ladder);

#ifndef OA_GRID_SIZE
/* A long ladder gets fewer cells a step, or its grid would fall out of the cache. */
#define OA_LAST_CELL(size) Py_MIN(Py_MIN(16 * (size), 4 * (size) + 16384), 1 << 20)
#define OA_GRID_SIZE(size) (OA_LAST_CELL(size) + 3)
#endif

OA_INLINE REAL TYPED(oa_hinge)(REAL x) { return x > 0 ? x : 0; }

OA_INLINE REAL TYPED(oa_height)(REAL score, REAL lowest) {
    return TYPED(oa_hinge)((score - lowest) + 1);
}

/* Never decreases with the height, and stays on the grid even for NaN. */
OA_INLINE int32_t TYPED(oa_cell)(REAL height, REAL scale, REAL last_cell) {
    REAL cell = height * scale;
    return (int32_t)(cell < last_cell ? cell : last_cell);
}

/* Shell's sort: an insertion sort for the usual few, and not quadratic for a crowded cell. */
OA_INLINE void TYPED(oa_sort_cell)(TYPED(oa_positive) *items, Py_ssize_t size) {
    Py_ssize_t gap = 1;
    while (gap < size / 9) gap = 3 * gap + 1;
    for (; gap; gap /= 3)
        for (Py_ssize_t i = gap; i < size; i++) {
            TYPED(oa_positive) item = items[i];
            Py_ssize_t at = i;
            for (; at >= gap && item.score < items[at - gap].score; at -= gap)
                items[at] = items[at - gap];
            items[at] = item;
        }
}

/* Fill a ladder, whose size and buffers are set, from the `unsorted` positives. */
OA_INLINE void TYPED(oa_ladder_build)(TYPED(oa_ladder) *ladder, TYPED(oa_positive) *unsorted) {
    const Py_ssize_t size = ladder->size, cells = OA_LAST_CELL(size);
    REAL lowest = (REAL)INFINITY, highest = -(REAL)INFINITY;
    for (Py_ssize_t p = 0; p < size; p++) {
        lowest = unsorted[p].score < lowest ? unsorted[p].score : lowest;
        highest = unsorted[p].score > highest ? unsorted[p].score : highest;
    }
    const REAL span = highest - lowest, last_cell = (REAL)cells;
    const REAL scale = last_cell / (span > (REAL)1e-6 ? span : (REAL)1e-6);
    ladder->lowest = lowest, ladder->scale = scale, ladder->last_cell = last_cell;

    /* A counting sort by cell, which leaves the start of cell c in grid[c]. */
    int32_t *grid = ladder->grid, total = 0;
    TYPED(oa_positive) *sorted = ladder->positives;
    memset(grid, 0, OA_GRID_SIZE(size) * sizeof *grid);
    for (Py_ssize_t p = 0; p < size; p++) {
        unsorted[p].score -= lowest;
        grid[TYPED(oa_cell)(unsorted[p].score, scale, last_cell) + 2]++;
    }
    for (Py_ssize_t c = 0; c < OA_GRID_SIZE(size); c++) grid[c] = total += grid[c];
    for (Py_ssize_t p = 0; p < size; p++)
        sorted[grid[TYPED(oa_cell)(unsorted[p].score, scale, last_cell) + 1]++] = unsorted[p];
    for (Py_ssize_t p = 0, end; p < size; p = end) {
        end = grid[TYPED(oa_cell)(sorted[p].score, scale, last_cell) + 1];
        TYPED(oa_sort_cell)(sorted + p, end - p);
    }

    double slope = 0, offset = 0;
    for (Py_ssize_t p = 0; p < size; p++) {
        ladder->rungs[p] = (TYPED(oa_rung)){sorted[p].score, (REAL)slope, (REAL)offset, 0, 0};
        slope += sorted[p].weight;
        offset += (double)sorted[p].weight * sorted[p].score;
    }
    ladder->rungs[size] = (TYPED(oa_rung)){(REAL)INFINITY, (REAL)slope, (REAL)offset, 0, 0};
}

/* Return the rung of a negative, unless its cell holds several steps below it. One is too common,
 * and too random, for a branch. `cell` points into the ladder's grid. */
OA_INLINE TYPED(oa_rung) *TYPED(oa_guess_rung)(TYPED(oa_rung) *rungs, const int32_t *cell,
                                               REAL height) {
    TYPED(oa_rung) *rung = rungs + cell[0];
    return rung + (rung->ceiling < height);
}

/* Return the rung for certain, given that guess. */
OA_INLINE TYPED(oa_rung) *TYPED(oa_find_rung)(TYPED(oa_rung) *rungs, const int32_t *cell,
                                              REAL height, TYPED(oa_rung) *rung) {
    if (OA_RARELY(rung->ceiling < height))
        for (TYPED(oa_rung) *end = rungs + cell[1]; rung < end;) {
            TYPED(oa_rung) *middle = rung + (end - rung) / 2;
            if (middle->ceiling < height) rung = middle + 1;
            else end = middle;
        }
    return rung;
}

OA_INLINE void TYPED(oa_place)(TYPED(oa_rung) *rung, REAL height, double weight) {
    rung->weight += weight;
    rung->moment += weight * height;
}

/* Add the positives' derivatives, once every negative is placed. `curvature` may be NULL. Each
 * stride is the distance between the entries of neighbouring indices.
 *
 * The loss is a homogeneous quadratic of the heights and steps, so it is half the sum of each of
 * them times its gradient. Returns the positives' part of that sum. */
OA_INLINE double TYPED(oa_ladder_finish)(const TYPED(oa_ladder) *ladder, REAL *gradient,
                                         Py_ssize_t stride, REAL *curvature,
                                         Py_ssize_t curvature_stride) {
    double weight = 0, moment = 0, sum = 0;
    for (Py_ssize_t p = ladder->size; p--;) {
        const TYPED(oa_positive) positive = ladder->positives[p];
        if (p >= 16) OA_PREFETCH_LINE(gradient + ladder->positives[p - 16].index * stride);
        weight += ladder->rungs[p + 1].weight;
        moment += ladder->rungs[p + 1].moment;
        const double pull = positive.weight * (weight * positive.score - moment);
        gradient[positive.index * stride] += (REAL)pull;
        if (curvature)
            curvature[positive.index * curvature_stride] += (REAL)(positive.weight * weight);
        sum += pull * positive.score;
    }
    return sum;
}
