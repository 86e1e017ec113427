"""What the estimators' `score` methods return. Targets that were not observed are left out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from objadapt._data.arrays import check_same_shape, check_sample_weight
from objadapt._data.labels import MISSING, as_codes
from objadapt._data.missing import missing
from objadapt._data.targets import as_targets
from objadapt.metrics._numbers import explained, sums_of_squares


def regression_score(Y: Any, F: Any, sample_weight: Any) -> float:
    """Return `r2`, or if every target is constant, scikit-learn's 1 for each exact one and else 0.

    A search over folds must go on where `r2` would raise. One value a target gives NaN.
    """
    errors, spread, total = sums_of_squares(Y, F, sample_weight)
    if spread.any():
        return explained(errors, spread)
    if not total.any():
        raise _nothing_observed()
    return float(np.mean(errors[total > 0] == 0)) if len(F) > 1 else np.nan


def label_accuracy(Y: Any, labels: Any, sample_weight: Any) -> float:
    """Return the share of rows whose observed labels are all predicted rightly."""
    truth, guess = as_codes("y", Y), as_codes("the prediction", labels)
    check_same_shape("y", truth, "the prediction", guess)
    unseen = truth == MISSING
    return _share(((truth == guess) | unseen).all(axis=1), ~unseen.all(axis=1), sample_weight)


def class_accuracy(y: Any, classes: NDArray[Any], sample_weight: Any) -> float:
    """Return the share of rows with an observed class that is the predicted one."""
    truth = as_targets("y", y)
    truth = truth[:, 0] if truth.shape[1:] == (1,) else truth
    check_same_shape("y", truth, "the prediction", classes)
    seen = ~missing(truth)
    right = np.zeros(len(truth), bool)
    if seen.any():
        first, guess = truth[seen][:1].tolist()[0], classes[:1].tolist()[0]
        if not (right_seen := truth[seen] == classes[seen]).any() and (
            isinstance(first, str) != isinstance(guess, str)
        ):
            raise ValueError(
                f"y has classes such as {first!r}, but the model's are such as {guess!r}; "
                "convert them to the same type"
            )
        if truth.dtype.kind == "f" and (truth[seen] % 1).any():
            raise ValueError("y is continuous; give each row's class")
        right[seen] = right_seen
    return _share(right, seen, sample_weight)


def _share(right: NDArray[Any], seen: NDArray[Any], sample_weight: Any) -> float:
    weights = check_sample_weight(sample_weight, len(right))
    weights = seen * (1.0 if weights is None else weights)
    if not weights.any():
        raise _nothing_observed()
    return float(np.average(right, weights=weights))


def _nothing_observed() -> ValueError:
    return ValueError("y has no observed value: it is NaN in every row that has weight")
