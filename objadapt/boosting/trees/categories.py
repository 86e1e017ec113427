"""Categorical columns as the codes that trees split into subsets."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from objadapt._data.arrays import as_floats
from objadapt._data.containers import column, column_labels, take_columns, word_columns
from objadapt._data.missing import missing
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, is_sparse

MOST_LEVELS = 254  # a byte also has to tell of NaN


@storable("Categories")
@dataclass
class Categories:
    """The levels of each categorical column, by its position. Any other value counts as NaN."""

    levels: dict[int, list[Any]]

    @classmethod
    def of(cls, X: Any, stated: Any) -> Self | None:
        """Keep the commonest levels of the columns that `stated` names; None if it names none."""
        if not (positions := _positions(X, stated)):
            return None
        levels = {}
        for j in positions:
            common = Counter(_cells(column(_table(X), j))).most_common(MOST_LEVELS + 1)
            kept = [level for level, _ in common if level is not None][:MOST_LEVELS]
            levels[j] = sorted(kept, key=str)  # so that more rows leave the codes as they are
        return cls(levels)

    def encode(self, X: Any) -> FloatArray:
        """Return X, whose width is checked, as numbers."""
        X = _table(X)
        out = np.empty(X.shape)
        if others := [j for j in range(X.shape[1]) if j not in self.levels]:
            out[:, others] = as_floats("X", take_columns(X, others), scan=False)
        for j, levels in self.levels.items():
            codes = {level: code for code, level in enumerate(levels)}
            out[:, j] = [codes.get(cell, np.nan) for cell in _cells(column(X, j))]
        return out


def _table(X: Any) -> Any:
    if is_sparse(X):
        raise ValueError("categorical_features needs a dense X or a frame; this X is sparse")
    if column_labels(X) is None and not isinstance(X, np.ndarray):
        X = np.array(X, object)
    if len(X.shape) != 2:
        raise ValueError(f"X must be 2-D, with at least one row and column; got shape {X.shape}")
    return X


def _cells(values: Any) -> list[Any]:
    """Return plain values that can be saved, with None for the missing ones."""
    boxed = values.astype(object)
    boxed[missing(values)] = None
    cells = boxed.tolist()
    plain = (str, int, float, bool, type(None))
    if set(map(type, cells)).issubset(plain):
        return cells
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    return [cell if type(cell) in plain else str(cell) for cell in cells]


def _positions(X: Any, stated: Any) -> list[int]:
    if stated is None or (isinstance(stated, str) and stated == "auto"):
        return word_columns(X) if stated else []
    if isinstance(stated, str) or np.ndim(stated) != 1:
        raise ValueError(
            "categorical_features must be 'auto', None, or a list of names or positions; "
            f"got {stated!r}"
        )
    if not len(stated):
        return []
    labels, width = column_labels(X) or [], _table(X).shape[1]
    if np.asarray(stated).dtype == bool and len(stated) == width:
        return np.flatnonzero(stated).tolist()
    found = set()
    for each in stated:
        if isinstance(each, str) and each in labels:
            found.add(labels.index(each))
        elif np.issubdtype(type(each), np.integer) and 0 <= int(each) < width:
            found.add(int(each))
        else:
            raise ValueError(f"categorical_features names {each!r}, which is no column of X")
    return sorted(found)
