"""The search's data, row by row.

Features stay in the caller's container, since the estimator may want a frame, or texts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from objadapt._data.arrays import NotFiniteError, as_csr, as_floats, check_finite
from objadapt._data.containers import in_memory, is_dask, plain, take_rows
from objadapt._data.targets import as_targets
from objadapt._utils.validation import IndexArray, check_sparse_structure, is_sparse
from objadapt.adaptation.search._routing import Routes


@dataclass(frozen=True)
class SearchData:
    """Features and targets, with the other arguments of `fit` by the caller's names."""

    X: Any
    y: Any
    by_row: dict[str, Any]  # those with one value a row
    constant: dict[str, Any] = field(default_factory=dict)
    routes: Routes = field(default_factory=dict)

    @classmethod
    def checked(cls, X: Any, y: Any, task: Any, suffix: str = "") -> Self:
        """Check that the arguments, whose names end in `suffix`, have the same rows."""
        if y is None:
            raise ValueError(
                f"ObjectiveSearch requires y{suffix} to be passed, but the target y{suffix} is None"
            )
        X, y = _indexable(f"X{suffix}", X), _indexable(f"y{suffix}", y)
        by_row = {} if task is None else {"task": _indexable(f"task{suffix}", task)}
        for name, value in {"y": y, **by_row}.items():
            if _length(value) != _length(X):
                raise ValueError(
                    f"{name}{suffix} has {_length(value)} rows and X{suffix} has {_length(X)}; "
                    "give the same rows in both"
                )
        if not _length(X):
            raise ValueError(f"X{suffix} has 0 samples; give at least one row")
        return cls(X, y, by_row)

    def __len__(self) -> int:
        return _length(self.X)

    @property
    def task(self) -> Any:
        """Each row's task, if that was given apart from X."""
        return self.by_row.get("task", self.by_row.get(self.routes["fit"].get("task", "")))

    def params_for(self, method: str) -> dict[str, Any]:
        """Return the arguments of the estimator's "fit", or of "split" or "score"."""
        params = self.by_row | self.constant
        return {name: params[key] for name, key in self.routes[method].items() if key in params}

    def take(self, rows: IndexArray, columns: IndexArray | None = None) -> Self:
        """Return some rows and, of a precomputed kernel, some columns."""
        X = take_rows(self.X, rows)
        if columns is not None:
            X = (X if is_sparse(X) else np.asarray(X))[:, columns]
        by_row = {name: take_rows(value, rows) for name, value in self.by_row.items()}
        return replace(self, X=X, y=take_rows(self.y, rows), by_row=by_row)

    def targets(self, name: str = "y") -> NDArray[Any]:
        """Return y as a dense array: of numbers, or of any labels if it is 1-D."""
        array = as_targets(name, self.y)
        if array.ndim not in (1, 2) or not array.size:
            raise ValueError(f"{name} must be 1-D or 2-D and not empty; got shape {array.shape}")
        if array.dtype.kind == "O" and not any(isinstance(item, str) for item in array.flat):
            return as_floats(name, array, allow_nan=True)
        if array.dtype.kind == "f":
            check_finite(name, array, allow_nan=True)
        return array


def has_rows(value: Any, n_rows: int) -> bool:
    """Tell whether an argument has one value for each row."""
    if hasattr(value, "shape"):
        return value.shape[:1] == (n_rows,)
    return isinstance(value, list | tuple | range) and len(value) == n_rows


@contextmanager
def locating_nan(**features: Any) -> Iterator[None]:
    """Make an error about NaN name the caller's argument and row, not the row of a split."""
    try:
        yield
    except NotFiniteError as error:
        for name, X in features.items() if error.name == "X" else ():
            try:
                read = as_csr if is_sparse(X := plain(X)) else as_floats
                read(name, X, allow_nan=not error.is_nan)
            except NotFiniteError as located:
                raise located from None
            except (TypeError, ValueError):  # such as texts, which a pipeline has converted
                continue
        raise


def _indexable(name: str, value: Any) -> Any:
    layout = getattr(value, "layout", "") if hasattr(type(value), "detach") else ""
    if "sparse" in str(layout) or (is_dask(value) and not isinstance(value.shape[0], int)):
        value = in_memory(value)  # a sparse tensor, or Dask of unknown length, cannot be indexed
    if is_sparse(value):
        check_sparse_structure(name, value)
        return value.tocsr()
    if not isinstance(value, list | tuple) and not (
        hasattr(value, "shape") and hasattr(value, "__getitem__")
    ):
        value = np.asarray(in_memory(value))
    if getattr(value, "shape", None) == ():
        raise TypeError(f"{name} must be an array, a frame or a list of rows; got {value}")
    return value


def _length(value: Any) -> int:
    return int(value.shape[0]) if hasattr(value, "shape") else len(value)
