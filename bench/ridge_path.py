"""The fastest good peer of a multi-label search: one Gram matrix, and seven Cholesky solves."""

import numpy as np
from scipy import linalg, sparse

from objadapt.metrics import label_ranking_average_precision_score

ALPHAS = 0.03, 0.1, 0.3, 1, 3, 10, 30


def ridge_path(split):
    """Return the scorer whose alpha is best on validation, by our measure to spare its time."""
    X = sparse.csr_array(split.X_train)
    idf = 1 + np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices, minlength=X.shape[1])))
    root = np.sqrt(idf, dtype=np.float32)

    def unit_rows(rows):
        rows = sparse.csr_array(rows, dtype=np.float32).toarray()
        rows *= root
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1e-12)[:, None]
        return rows

    Z, Y = unit_rows(X), split.Y_train.astype(np.float32)
    centre, level = Z.mean(axis=0), Y.mean(axis=0)
    Z -= centre
    gram, moments, Z_val = Z.T @ Z, Z.T @ Y, unit_rows(split.X_val) - centre

    def solved(alpha):
        shifted = gram.copy()
        shifted.flat[:: len(gram) + 1] += alpha
        factor = linalg.cho_factor(shifted.T, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(factor, moments, check_finite=False)

    def quality(W):
        return label_ranking_average_precision_score(split.Y_val, Z_val @ W + level)

    W = max(map(solved, ALPHAS), key=quality)
    return lambda rows: (unit_rows(rows) - centre) @ W + level
