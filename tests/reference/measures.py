"""The eleven measures, read off their definitions. Each gives NaN if it is undefined."""

import numpy as np


def _mean(values, weights=None):
    values = np.array(values, float)
    weights = np.ones(len(values)) if weights is None else weights
    keep = ~np.isnan(values) & (weights > 0)
    return np.average(values[keep], weights=weights[keep]) if keep.any() else np.nan


def _ranking_loss(pos, neg):
    return (pos[:, None] <= neg).mean() if len(neg) else np.nan


def _coverage(pos, neg):
    return (np.r_[pos, neg] >= pos.min()).sum() - 1


def _average_precision(pos, neg):
    return np.mean([(pos >= p).sum() / (np.r_[pos, neg] >= p).sum() for p in pos])


def _one_error(pos, neg):
    return (neg >= pos.max()).any()


def _by_row(function):
    def measure(Y, S, w):
        rows = zip(Y, S, strict=True)
        return _mean([function(s[y == 1], s[y == 0]) if 1 in y else np.nan for y, s in rows], w)

    return measure


def _auc(y, s, w):
    pos, neg = s[y == 1, None], s[y == 0]
    pairs = np.outer(w[y == 1], w[y == 0])
    return (((pos > neg) + (pos == neg) / 2) * pairs).sum() / pairs.sum() if pairs.any() else np.nan


def _f1(y, guess, w):
    seen = ~np.isnan(y)
    y, guess, w = y[seen], guess[seen], w[seen]
    size = w @ y + w @ guess
    return 2 * w @ (y * guess) / size if size else np.nan


def _rows(function):
    return lambda Y, S, w: _mean(
        [function(y, s, np.ones(len(y))) for y, s in zip(Y, S, strict=True)], w
    )


def _columns(function):
    return lambda Y, S, w: _mean([function(y, s, w) for y, s in zip(Y.T, S.T, strict=True)])


def _entries(function):
    return lambda Y, S, w: function(Y.ravel(), S.ravel(), np.repeat(w, Y.shape[1]))


TWINS = {
    "ranking_loss": _by_row(_ranking_loss),
    "coverage": _by_row(_coverage),
    "average_precision": _by_row(_average_precision),
    "one_error": _by_row(_one_error),
    "instance_auc": _rows(_auc),
    "macro_auc": _columns(_auc),
    "micro_auc": _entries(_auc),
    "hamming_loss": _entries(lambda y, guess, w: _mean(abs(y - guess), w)),
    "instance_f1": _rows(_f1),
    "macro_f1": _columns(_f1),
    "micro_f1": _entries(_f1),
}
