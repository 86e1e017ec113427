"""Hold-outs and folds. What a seed gives here is released behaviour: it must keep its rows."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._utils.validation import IndexArray

PLENTY = 50_000  # rows, of which a tenth is enough to judge on

Split: TypeAlias = tuple[IndexArray, IndexArray]  # the rows to train on, and those to judge on


def stratify(n_rows: int, *labelings: Any) -> IndexArray:
    """Return a code for each combination of labels. A labeling that is None is left out."""
    columns = [np.ravel(labels).tolist() for labels in labelings if labels is not None]
    if not columns:
        return np.zeros(n_rows, np.intp)
    seen: dict[Any, int] = {}
    keys = zip(*(map(str, column) for column in columns), strict=True)
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.intp)


def hold_out(
    n_rows: int,
    size: int,
    rng: np.random.Generator,
    strata: NDArray[Any] | None = None,
    *,
    centred: bool = False,
) -> Split:
    """Set aside `size` random rows: evenly over any `strata`, and never the whole of one.

    The shuffled rows are cut into `size` runs, and each gives its first row, or its middle one if
    `centred`. Fewer are set aside if the strata cannot spare so many.
    """
    order = _shuffled(n_rows, rng, strata)
    if strata is None:
        return _around(order[:size], n_rows)
    spare = order[1:][strata[order[1:]] == strata[order[:-1]]]
    if not len(spare):  # each row is a stratum of its own
        spare = (order if centred else rng.permutation(order))[1:]
    size = min(size, len(spare))
    return _around(spare[(2 * np.arange(size) + centred) * len(spare) // (2 * size)], n_rows)


def random_folds(
    n_rows: int, count: int, rng: np.random.Generator, strata: NDArray[Any] | None = None
) -> list[IndexArray]:
    """Return the rows of `count` folds, each with an even share of any `strata`."""
    order = _shuffled(n_rows, rng, strata)
    if strata is None:
        return np.array_split(order, count)
    return [order[first::count] for first in range(count)]


def default_splits(
    n_rows: int, rng: np.random.Generator, strata: NDArray[Any] | None = None
) -> list[Split]:
    """Return three folds, or, where that alone is plenty to judge on, one tenth of the rows."""
    if n_rows > PLENTY:
        return [hold_out(n_rows, n_rows // 10, rng, strata)]
    return cross_validation(random_folds(n_rows, min(3, n_rows), rng, strata), n_rows)


def folds_in_turn(turns: IndexArray, count: int) -> list[IndexArray]:
    """Return the rows of `count` folds, dealt without chance: turn i goes to fold i mod `count`."""
    fold = turns % count
    return [np.flatnonzero(fold == j) for j in range(count)]


def cross_validation(folds: Iterable[IndexArray], n_rows: int) -> list[Split]:
    """Return the splits that each judge on one of `folds`."""
    return [_around(fold, n_rows) for fold in folds]


def read_splits(pairs: Iterable[Any], n_rows: int) -> list[Split]:
    """Check what a splitter gave, or a user's pairs of row numbers or masks. The order is kept."""
    splits = [(_as_rows(train, n_rows), _as_rows(test, n_rows)) for train, test in pairs]
    if not splits:
        raise ValueError("cv gave no splits; a generator can be used once only, so pass a list")
    return splits


def _as_rows(index: Any, n_rows: int) -> IndexArray:
    try:
        rows = np.arange(n_rows)[np.asarray(index) if len(index) else []]
    except (IndexError, TypeError):
        rows = np.empty((), np.intp)
    if rows.ndim != 1:
        raise ValueError(
            f"cv must give indices of the rows of X: pairs of row numbers from 0 to {n_rows - 1}"
        )
    return rows.astype(np.intp, copy=False)


def _shuffled(n_rows: int, rng: np.random.Generator, strata: NDArray[Any] | None) -> IndexArray:
    order = rng.permutation(n_rows).astype(np.intp, copy=False)
    return order if strata is None else order[np.argsort(strata[order], kind="stable")]


def _around(judged: IndexArray, n_rows: int) -> Split:
    held = np.zeros(n_rows, bool)
    held[judged] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
