"""An exhaustive least-squares tree on raw values, in NumPy."""

import numpy as np


def fitted_values(X, R, weight, depth, min_weight, alpha):
    """Return the tree's values on its training rows, for R of shape (n_rows, n_outputs)."""

    def worth(rows):
        return ((weight[rows] @ R[rows]) ** 2).sum() / (weight[rows].sum() + alpha)

    everything = np.ones(len(X), bool)
    best, best_left = worth(everything) + 1e-9, None
    for x in X.T if depth else []:
        missing = np.isnan(x)
        for value in np.unique(x[~missing]):
            for left in (x <= value, (x <= value) | missing):
                if min(weight[left].sum(), weight[~left].sum()) >= min_weight:
                    total = worth(left) + worth(~left)
                    if total > best:
                        best, best_left = total, left
    out = np.tile(weight @ R / (weight.sum() + alpha), (len(X), 1))
    for rows in () if best_left is None else (best_left, ~best_left):
        out[rows] = fitted_values(X[rows], R[rows], weight[rows], depth - 1, min_weight, alpha)
    return out


def predict(forest, X):
    """Walk each row down each tree."""
    out = np.zeros((len(X), forest.values.shape[1]))
    subset = np.cumsum(np.isnan(forest.threshold) & (forest.feature >= 0)) - 1
    for i, x in enumerate(X):
        for node in forest.roots:
            while forest.feature[node] >= 0:
                value = x[forest.feature[node]]
                left = forest.nan_left[node] if np.isnan(value) else value <= forest.threshold[node]
                if np.isnan(forest.threshold[node]) and not np.isnan(value):
                    left = np.unpackbits(forest.subsets[subset[node]], bitorder="little")[
                        int(value)
                    ]
                node = forest.child[node] + (not left)
            out[i] += forest.values[forest.child[node]]
    return out
