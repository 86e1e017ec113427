/* Linear algebra on stripes of 16 labels. */
#ifndef OBJADAPT_STRIPES_H
#define OBJADAPT_STRIPES_H

#include <math.h>
#include <string.h>

#include "lanes.h"

/* A CSR matrix A that stands for [A - 1 mean', 1]: centred, and with a column of ones. */
typedef struct {
    Py_ssize_t n_rows, n_columns;
    const Py_ssize_t *start;
    const int32_t *columns;
    const void *values, *mean;
} oa_design;

#define OA_MOST_VECTORS 32 /* in one combination */
#define OA_MOST_RANK 256   /* of the preconditioner's basis */
#define oa_sqrt_f32 sqrtf
#define oa_sqrt_f64 sqrt

#define REAL float
#define SUFFIX _f32
#include "stripes_products.h"
#include "stripes_vectors.h"
#undef REAL
#undef SUFFIX

#define REAL double
#define SUFFIX _f64
#include "stripes_products.h"
#include "stripes_vectors.h"
#undef REAL
#undef SUFFIX

#endif
