"""Checks of the arguments of `AdaptBoost`."""

from typing import Any

import numpy as np
from scipy import sparse

from objadapt._data.arrays import as_floats, check_finite, check_sample_weight
from objadapt._data.containers import in_memory
from objadapt._data.features import check_columns, read_features, read_features_for
from objadapt._data.targets import read_numbers
from objadapt._utils.validation import FloatArray, check_real
from objadapt.boosting._weak import FeatureMatrix
from objadapt.boosting.learners.settings import is_linear_learner, is_tree_learner
from objadapt.boosting.trees.categories import Categories
from objadapt.losses import Loss
from objadapt.losses.by_name import as_loss
from objadapt.losses.traits import accepted_targets, is_pointwise, traits

_MOST_DENSE_CELLS = 2**22  # of a sparse X that may be made dense: 32 MB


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


def check_held_out_share(early_stopping: Any, validation_fraction: Any) -> float:
    """Return the share of the rows to hold out, which is 0 without early stopping."""
    if not isinstance(early_stopping, bool | np.bool_):
        raise TypeError(f"early_stopping must be True or False; got {early_stopping!r}")
    share = check_real("validation_fraction", validation_fraction, low=0, high=1, strict=True)
    return share if early_stopping else 0.0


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


def check_features(model: Any, X: Any, *, reset: bool) -> FeatureMatrix:
    """Return `X` as the learners take it, and record or compare its width and names."""
    trees, stated = is_tree_learner(model.weak_learner), model.categorical_features
    if reset and not trees and not (stated is None or isinstance(stated, str)):
        raise ValueError("categorical_features needs weak_learner='tree'; encode the columns")
    if reset:
        X = in_memory(X)
        model._categories = Categories.of(X, stated) if trees else None
    if model._categories is not None:
        check_columns(model, X := in_memory(X), reset=reset)
        return read_features(model._categories.encode(X), allow_nan=True, allow_inf=True)
    # A foreign learner checks for NaN itself: a pipeline's tags do not tell that it imputes.
    linear = is_linear_learner(model.weak_learner)
    X = read_features_for(model, X, reset=reset, allow_nan=not linear, allow_inf=trees)
    if linear and sparse.issparse(X) and X.shape[0] * X.shape[1] <= _MOST_DENSE_CELLS:
        # A linear step ends on a loss's kink, where the order of a sum changes the later rounds.
        return X.toarray() if any(traits(loss).kink for loss in check_losses(model.losses)) else X
    return X


def takes_nan(learner: Any) -> bool:
    """Tell whether a weak learner accepts missing features."""
    if hasattr(learner, "__sklearn_tags__") and not isinstance(learner, type):
        return learner.__sklearn_tags__().input_tags.allow_nan
    return not is_linear_learner(learner)


def check_targets(
    y: Any, sample_weight: Any, n_rows: int, losses: list[Loss], owner: str = "AdaptBoost"
) -> tuple[FloatArray, FloatArray, bool]:
    """Return `y` with a row for each output, the rows' weights, and whether `y` was 1-D."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    y = read_numbers(y, n_rows, allow_nan=all(map(is_pointwise, losses)))
    check_finite("y", y, allow_nan=y.ndim == 2)
    table = accepted_targets(losses, y).reshape(n_rows, -1)
    weight = check_sample_weight(sample_weight, n_rows)
    weight = np.ones(n_rows) if weight is None else weight
    if (gaps := np.isnan(table)).any():
        if (empty := gaps[weight > 0].all(axis=0)).any():
            raise ValueError(f"column {empty.argmax()} of y is all NaN; leave it out")
        weight = weight * ~gaps.all(axis=1)
    return table.T, weight, y.ndim == 1
