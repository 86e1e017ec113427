"""Checks of the arguments of `AdaptBoost`."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from objadapt._utils.validation import (
    FloatArray,
    as_csr,
    as_floats,
    check_real,
    check_sample_weight,
)
from objadapt.boosting._weak import Features
from objadapt.losses import Loss
from objadapt.losses._names import as_loss


def check_losses(losses: Any) -> list[Loss]:
    """Return a list of losses, given one, or a list of them or of their names."""
    if not isinstance(losses, list | tuple | np.ndarray):
        return [as_loss(losses, "losses")]
    if not len(losses):
        raise ValueError("losses is empty; give at least one, such as ['squared']")
    return [as_loss(loss, f"losses[{i}]") for i, loss in enumerate(losses)]


def check_weights(weights: Any, n_losses: int) -> FloatArray:
    """Return one weight a loss."""
    if weights is None:
        return np.ones(n_losses)
    weights = as_floats("weights", weights, ndim=1)
    if len(weights) != n_losses:
        raise ValueError(f"weights has length {len(weights)} for {n_losses} losses; give one each")
    if (weights < 0).any():
        raise ValueError(f"weights[{weights.argmin()}] is negative; use 0 to leave a loss out")
    if not weights.any():
        raise ValueError("weights are all zero; at least one must be positive")
    return weights


def check_step(step: Any) -> float | None:
    """Return the fixed step, or None for the line search."""
    if isinstance(step, str):
        if step != "search":
            raise ValueError(f"step must be 'search' or a positive number; got {step!r}")
        return None
    return check_real("step", step, low=0, strict=True)


def check_elements(elements: Any, n_losses: int) -> list[Any]:
    """Return the caller's elements as a new list."""
    if not isinstance(elements, list | tuple):
        raise TypeError(f"elements must be a list of fitted models; got {type(elements).__name__}")
    if len(elements) not in (0, n_losses):
        raise ValueError(
            f"elements has {len(elements)} models for {n_losses} losses; give one each, or [] to "
            "boost from scratch"
        )
    for i, element in enumerate(elements):
        if not hasattr(element, "predict"):
            raise TypeError(f"elements[{i}] has no predict method; give a fitted model")
    return list(elements)


def check_features(model: Any, X: Any, *, reset: bool) -> Features:
    """Return `X` as the learners take it, and record or compare its width and names."""
    if sparse.issparse(X) and X.ndim == 2:
        X = as_csr("X", X, allow_nan=True)
    elif isinstance(X, np.ma.MaskedArray):
        X = as_floats("X", X, allow_nan=True)
    nan = "allow-nan" if takes_nan(model.weak_learner) else True
    X = validate_data(
        model, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=nan
    )
    return X if sparse.issparse(X) else np.require(X, requirements=["C", "A", "E"])


def takes_nan(learner: Any) -> bool:
    """Tell whether a weak learner accepts missing features."""
    if hasattr(learner, "__sklearn_tags__") and not isinstance(learner, type):
        return learner.__sklearn_tags__().input_tags.allow_nan
    return not isinstance(learner, str) or learner == "tree"


def check_targets(
    y: Any, sample_weight: Any, n_rows: int, losses: list[Loss]
) -> tuple[FloatArray, FloatArray, bool]:
    """Return `y` with a row for each output, the rows' weights, and whether `y` was 1-D."""
    if y is None:
        raise ValueError("AdaptBoost requires y to be passed, but the target y is None")
    y = as_floats("y", y, ndim=(1, 2))
    if len(y) != n_rows or not y.size:
        raise ValueError(f"y has shape {y.shape}; give a target for each of the {n_rows} rows of X")
    for loss in losses:
        loss.check_targets(y)
    weight = check_sample_weight(sample_weight, n_rows)
    return y.reshape(n_rows, -1).T, np.ones(n_rows) if weight is None else weight, y.ndim == 1
