"""Which rows the search trains on, and which it judges on."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit, check_cv
from sklearn.utils import get_tags

from objadapt._data import splits
from objadapt._data.containers import take_rows
from objadapt._data.missing import missing
from objadapt._utils.validation import IndexArray, check_count
from objadapt.adaptation._protocol import hook
from objadapt.adaptation.search._rows import SearchData

_HELD_OUT_SHARE = 1 / 4


@dataclass(frozen=True)
class Plan:
    """The rows of one search."""

    data: SearchData  # all that may be trained on
    training: list[SearchData]  # one part for each fold
    validation: list[SearchData]
    order: IndexArray | None  # puts the validation parts, end to end, in the order of the data
    labels: NDArray[Any] | None  # every observed target, if there is a single one a row


def plan_rows(
    estimator: Any, data: SearchData, given: SearchData | None, cv: Any, rng: np.random.Generator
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

    labels = targets[known].ravel() if targets.size == len(targets) else None
    if cv is None or isinstance(cv, numbers.Integral):
        if data.routes["split"]:
            raise ValueError("groups needs a splitter that uses it; pass cv=GroupKFold()")
        tasks = hook(estimator, "task_ids")(data.X) if data.task is None else data.task
        classes = labels if has_tags and is_classifier(estimator) else None
        strata = splits.stratify(len(known), take_rows(tasks, known), classes)
        n = len(known)
        if cv is None:
            found = [splits.hold_out(n, math.ceil(n * _HELD_OUT_SHARE), rng, strata)]
        else:
            count = check_count("cv", cv, low=2, high=n)
            found = splits.cross_validation(splits.random_folds(n, count, rng, strata), n)
        pairs = [(known[a], known[b]) for a, b in found]
    else:
        pairs = _split_by(cv, data, known)

    weight = data.by_row.get("sample_weight")
    if weight is not None and not all(weight[rows].any() for pair in pairs for rows in pair):
        raise ValueError("sample_weight is zero on one whole side of a split; weight more rows")
    training = [data.take(a, a if pairwise else None) for a, _ in pairs]
    validation = [data.take(b, a if pairwise else None) for a, b in pairs]
    order = np.argsort(np.concatenate([b for _, b in pairs]), kind="stable")
    return Plan(
        _only(data, known, known if pairwise else None), training, validation, order, labels
    )


def _plan_with(
    given: SearchData, data: SearchData, targets: NDArray[Any], known: IndexArray, pairwise: bool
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
    rows = np.flatnonzero(~missing(targets).reshape(len(targets), -1).all(1))
    if not len(rows):
        raise ValueError(f"Input {name} contains NaN and nothing else; give some observed targets")
    return rows


def _only(data: SearchData, rows: IndexArray, columns: IndexArray | None) -> SearchData:
    return data if len(rows) == len(data) and columns is None else data.take(rows, columns)


def _split_by(cv: Any, data: SearchData, known: IndexArray) -> list[splits.Split]:
    """Return the splits of a scikit-learn splitter, or of an iterable of index pairs."""
    if isinstance(cv, numbers.Number | str):
        raise TypeError(f"cv must be None, a number of folds or a splitter; got {cv!r}")
    rows = np.arange(len(data))  # fixed splits count every row
    if isinstance(cv, BaseCrossValidator | BaseShuffleSplit) and not hasattr(cv, "test_fold"):
        rows, data = known, _only(data, known, None)  # a stratified splitter refuses NaN
    params = data.params_for("split")
    found = check_cv(cv).split(data.X, data.y, params.pop("groups", None), **params)
    pairs = [(rows[a], rows[b]) for a, b in splits.read_splits(found, len(rows))]
    pairs = [(a[np.isin(a, known)], b[np.isin(b, known)]) for a, b in pairs]
    if not all(len(a) and len(b) for a, b in pairs):
        raise ValueError("cv gave an empty split; each needs rows with a target on both sides")
    return pairs
