"""The fastest good peers on multi-label data. Each returns a function that scores rows.

They choose their setting on the validation rows, by our measure to spare their time.
"""

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from objadapt.metrics import average_precision


def precision_on(split):
    return lambda score: f"precision {average_precision(split.Y_test, score(split.X_test)):.3f}"


def unit_rows_for(X):
    """Return the preparation: √idf for sparse features or else standardising, then unit rows."""
    if not sparse.issparse(X):
        scaler = StandardScaler().fit(X)
        return lambda rows: normalize(scaler.transform(rows))
    idf = 1 + np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices, minlength=X.shape[1])))
    return lambda rows: normalize(rows @ sparse.diags(np.sqrt(idf)), copy=False)


def ridge_path(split, alphas=(0.03, 0.1, 0.3, 1, 3, 10, 30)):
    """One Gram matrix in float32, and a Cholesky solve for each alpha."""
    prepare = unit_rows_for(split.X_train)

    def dense(rows):
        rows = prepare(rows).astype(np.float32)
        return rows.toarray() if sparse.issparse(rows) else rows

    Z, Y = dense(split.X_train), split.Y_train.astype(np.float32)
    centre, level = Z.mean(axis=0), Y.mean(axis=0)
    Z -= centre
    gram, moments, Z_val = Z.T @ Z, Z.T @ Y, dense(split.X_val) - centre

    def solved(alpha):
        shifted = gram.copy()
        shifted.flat[:: len(gram) + 1] += alpha
        factor = linalg.cho_factor(shifted.T, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(factor, moments, check_finite=False)

    W = max(map(solved, alphas), key=lambda W: average_precision(split.Y_val, Z_val @ W + level))
    return lambda rows: (dense(rows) - centre) @ W + level


def liblinear_grid(split, strengths=(0.03, 0.1, 0.3, 1, 3)):
    """Dual coordinate descent on the squared hinge, a label at a time, at liblinear's own tol."""
    prepare = unit_rows_for(split.X_train)
    Z, Z_val = prepare(split.X_train), prepare(split.X_val)

    def fitted(C):
        level = np.full(split.Y_val.shape[1], -9.0)
        W = np.zeros((Z.shape[1], len(level)))
        for label in np.flatnonzero(split.Y_train.any(axis=0)):
            model = LinearSVC(C=C, dual=True, tol=0.1, random_state=0)
            model.fit(Z, split.Y_train[:, label])
            W[:, label], level[label] = model.coef_[0], model.intercept_[0]
        return W, level

    def quality(fit):
        return average_precision(split.Y_val, Z_val @ fit[0] + fit[1])

    W, level = max(map(fitted, strengths), key=quality)
    return lambda rows: prepare(rows) @ W + level
