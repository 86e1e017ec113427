"""Which rows the search trains on, and which it judges on."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit, check_cv
from sklearn.utils import get_tags

from objadapt._utils.validation import IndexArray, check_count
from objadapt.adaptation.search._rows import Rows, missing, take

Split = tuple[IndexArray, IndexArray]


@dataclass(frozen=True)
class Plan:
    """The rows of one search."""

    data: Rows  # all that may be trained on
    training: list[Rows]  # one part for each fold
    validation: list[Rows]
    order: IndexArray | None  # puts the validation parts, end to end, in the order of the data
    labels: NDArray[Any] | None  # every observed target, if there is a single one a row


def plan_rows(
    estimator: Any, data: Rows, given: Rows | None, cv: Any, rng: np.random.Generator
) -> Plan:
    """Divide `data` by `cv`, or hold some of it out, unless validation rows are `given`."""
    has_tags = hasattr(estimator, "__sklearn_tags__")
    pairwise = has_tags and get_tags(estimator).input_tags.pairwise
    targets = data.targets()
    known = _known_rows(targets, "y")
    if given is not None:
        return _plan_with(given, data, targets, known, pairwise)
    if len(known) < 2:
        raise ValueError("1 sample with a target is too few to hold any out; give more, or X_val")

    fit_params = dict(data.fit_params)
    groups = None if cv is None else fit_params.pop("groups", None)
    data = replace(data, fit_params=fit_params)
    labels = targets[known].ravel() if targets.size == len(targets) else None
    if cv is None or isinstance(cv, numbers.Integral):
        if groups is not None:
            raise ValueError("groups needs a splitter that uses it; pass cv=GroupKFold()")
        classes = labels if has_tags and is_classifier(estimator) else None
        strata = _stratify(len(known), take(_task_ids(estimator, data), known), classes)
        splits = _hold_out(strata, rng) if cv is None else _deal_folds(cv, strata, rng)
        splits = [(known[a], known[b]) for a, b in splits]
    else:
        splits = _split_by(cv, data, known, groups)

    if data.sample_weight is not None and not all(
        data.sample_weight[rows].any() for split in splits for rows in split
    ):
        raise ValueError("sample_weight is zero on one whole side of a split; weight more rows")
    training = [data.take(a, a if pairwise else None) for a, _ in splits]
    validation = [data.take(b, a if pairwise else None) for a, b in splits]
    order = np.argsort(np.concatenate([b for _, b in splits]), kind="stable")
    return Plan(
        _only(data, known, known if pairwise else None), training, validation, order, labels
    )


def _plan_with(
    given: Rows, data: Rows, targets: NDArray[Any], known: IndexArray, pairwise: bool
) -> Plan:
    judged = given.targets("y_val")
    if judged.size // len(judged) != targets.size // len(targets):
        raise ValueError(
            f"y_val has shape {judged.shape} and y {targets.shape}; give the same targets in both"
        )
    seen = _known_rows(judged, "y_val")
    single = targets.size == len(targets)
    labels = np.concatenate([targets[known].ravel(), judged[seen].ravel()]) if single else None
    columns = known if pairwise else None
    data = _only(data, known, columns)
    return Plan(data, [data], [_only(given, seen, columns)], None, labels)


def _known_rows(targets: NDArray[Any], name: str) -> IndexArray:
    rows = np.flatnonzero(~missing(targets).all(1))
    if not len(rows):
        raise ValueError(f"Input {name} contains NaN and nothing else; give some observed targets")
    return rows


def _only(data: Rows, rows: IndexArray, columns: IndexArray | None) -> Rows:
    return data if len(rows) == len(data) and columns is None else data.take(rows, columns)


def _task_ids(estimator: Any, data: Rows) -> Any:
    """Return each row's task, whether it was given apart or as a column of X, or else None."""
    column = getattr(estimator, "task_column", None)
    if data.task is not None or column is None:
        return data.task
    try:
        if isinstance(column, str):
            return data.X[column]
        X = np.asarray(data.X, object) if isinstance(data.X, list | tuple) else data.X
        ids = getattr(X, "iloc", X)[:, [column]]
    except (LookupError, TypeError):
        return None  # the estimator will say what is wrong with it
    return ids.toarray() if hasattr(ids, "toarray") else ids


def _hold_out(strata: IndexArray, rng: np.random.Generator) -> list[Split]:
    """Set aside a quarter of the rows, evenly over the strata, and never the whole of one."""
    order = _shuffled_by(strata, rng)
    spare = order[1:][strata[order[1:]] == strata[order[:-1]]]
    if not len(spare):  # each row is a stratum of its own
        spare = rng.permutation(order)[1:]
    size = min(math.ceil(len(strata) / 4), len(spare))
    held = np.zeros(len(strata), bool)
    held[spare[np.arange(size) * len(spare) // size]] = True
    return [(np.flatnonzero(~held), np.flatnonzero(held))]


def _deal_folds(count: Any, strata: IndexArray, rng: np.random.Generator) -> list[Split]:
    """Deal the rows of each stratum into `count` folds."""
    count = check_count("cv", count, low=2, high=len(strata))
    fold = np.empty(len(strata), np.intp)
    fold[_shuffled_by(strata, rng)] = np.arange(len(strata)) % count
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count)]


def _split_by(cv: Any, data: Rows, known: IndexArray, groups: Any) -> list[Split]:
    """Return the splits of a scikit-learn splitter, or of an iterable of index pairs."""
    if isinstance(cv, numbers.Number | str):
        raise TypeError(f"cv must be None, a number of folds or a splitter; got {cv!r}")
    try:
        if isinstance(cv, BaseCrossValidator | BaseShuffleSplit) and not hasattr(cv, "test_fold"):
            rows, groups = known, None if groups is None else np.asarray(groups)[known]
            data = _only(data, known, None)  # a stratified splitter refuses NaN
        else:  # these count every row
            rows = np.arange(len(data))
        splits = [(rows[a], rows[b]) for a, b in check_cv(cv).split(data.X, data.y, groups)]
        splits = [(a[np.isin(a, known)], b[np.isin(b, known)]) for a, b in splits]
    except IndexError as error:
        raise ValueError(f"cv must give indices of the rows of X: {error}") from None
    if not splits or not all(len(a) and len(b) for a, b in splits):
        raise ValueError("cv gave no split, or an empty one; each needs rows on both sides")
    return splits


def _stratify(n_rows: int, *labelings: Any) -> IndexArray:
    """Return a code for each combination of labels. A labeling that is None is left out."""
    columns = [np.ravel(labels).tolist() for labels in labelings if labels is not None]
    if not columns:
        return np.zeros(n_rows, np.intp)
    seen: dict[Any, int] = {}
    keys = zip(*(map(str, column) for column in columns), strict=True)
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.intp)


def _shuffled_by(strata: IndexArray, rng: np.random.Generator) -> IndexArray:
    order = rng.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]
