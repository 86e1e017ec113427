"""The two measures of numeric predictions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.arrays import check_finite, check_same_shape, check_sample_weight
from objadapt._utils.validation import FloatArray
from objadapt.metrics._inputs import as_scores, like, undefined

_ROUNDING = 1e-24  # a variance below this share of the squared mean is that of a constant


def r2(Y: ArrayLike, F: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the mean over the targets of R², the share of the variance that is explained.

    Targets that are constant where they are observed are left out.

    Parameters
    ----------
    Y : array-like of shape (n_samples, n_targets) or (n_samples,)
        The true values, with NaN for one that was not observed.
    F : array-like of the same shape
        Finite predictions.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        At most 1; larger is better. Predicting each target's mean gives 0.

    Examples
    --------
    >>> r2([1, 2, 3, float("nan")], [1, 2, 4, 9])
    0.5
    """
    errors, spread, _ = sums_of_squares(Y, F, sample_weight)
    if not spread.any():
        raise undefined("r2", "targets that vary")
    return explained(errors, spread)


def rmse(Y: ArrayLike, F: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the root of the mean squared error, over the observed entries of all targets.

    Parameters
    ----------
    Y : array-like of shape (n_samples, n_targets) or (n_samples,)
        The true values, with NaN for one that was not observed.
    F : array-like of the same shape
        Finite predictions.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        In the units of Y; smaller is better.
    """
    errors, _, total = sums_of_squares(Y, F, sample_weight)
    if not total.any():
        raise undefined("rmse", "an entry that is not NaN")
    return float(np.sqrt(errors.sum() / total.sum()))


def explained(errors: FloatArray, spread: FloatArray) -> float:
    """Return the mean R² of the targets with any spread."""
    return float(np.mean(1 - errors[spread > 0] / spread[spread > 0]))


def sums_of_squares(Y: Any, F: Any, sample_weight: Any) -> tuple[FloatArray, ...]:
    """Return each target's squared errors, squares about the mean (0 if constant) and weight."""
    Y, F = as_scores("Y", Y), as_scores("F", like(Y, "F", F))
    check_same_shape("Y", Y, "F", F)
    check_finite("Y", Y, allow_nan=True)
    check_finite("F", F)
    rows = check_sample_weight(sample_weight, len(Y))
    weight = ~np.isnan(Y) * (1.0 if rows is None else rows[:, None])
    Y, F = np.where(weight > 0, Y, 0), np.where(weight > 0, F, 0)
    total = weight.sum(axis=0)
    mean = (weight * Y).sum(axis=0) / np.where(total > 0, total, 1)
    spread = (weight * (Y - mean) ** 2).sum(axis=0)
    # Over many rows, the rounding of a constant's mean alone could pass for a spread.
    varies = Y.min(0, where=weight > 0, initial=np.inf) < Y.max(
        0, where=weight > 0, initial=-np.inf
    )
    varies &= spread > _ROUNDING * total * mean**2
    return (weight * (Y - F) ** 2).sum(axis=0), np.where(varies, spread, 0), total
