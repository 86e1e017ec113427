"""The search's data, row by row.

Features stay in the caller's container, since the estimator may want a frame, or texts.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from objadapt._data.arrays import as_csr, as_floats, check_finite, check_sample_weight
from objadapt._utils.validation import FloatArray, IndexArray, check_sparse_structure, is_sparse


@dataclass(frozen=True)
class Rows:
    """Features with everything that goes with them, row by row."""

    X: Any
    y: Any
    sample_weight: FloatArray | None = None
    task: Any = None
    fit_params: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, X: Any, y: Any, sample_weight: Any, task: Any, fit_params: dict[str, Any], suffix: str
    ) -> Self:
        """Check that the arguments, whose names end in `suffix`, have the same rows."""
        if y is None:
            raise ValueError(
                f"ObjectiveSearch requires y{suffix} to be passed, but the target y{suffix} is None"
            )
        X, y = _indexable(f"X{suffix}", X), _indexable(f"y{suffix}", y)
        task = None if task is None else _indexable(f"task{suffix}", task)
        n_rows = _length(X)
        for name, value in (("y", y), ("task", task)):
            if value is not None and _length(value) != n_rows:
                raise ValueError(
                    f"{name}{suffix} has {_length(value)} rows and X{suffix} has {n_rows}; "
                    "give the same rows in both"
                )
        if not n_rows:
            raise ValueError(f"X{suffix} has 0 samples; give at least one row")
        return cls(X, y, check_sample_weight(sample_weight, n_rows), task, fit_params)

    def __len__(self) -> int:
        return _length(self.X)

    def take(self, rows: IndexArray, columns: IndexArray | None = None) -> "Rows":
        """Return some rows and, of a precomputed kernel, some columns."""
        X = take(self.X, rows)
        if columns is not None:
            X = (X if is_sparse(X) else np.asarray(X))[:, columns]
        params = {
            name: take(value, rows) if self._goes_with_rows(name, value) else value
            for name, value in self.fit_params.items()
        }
        y, weight, task = (take(each, rows) for each in (self.y, self.sample_weight, self.task))
        return Rows(X, y, weight, task, params)

    def targets(self, name: str = "y") -> NDArray[Any]:
        """Return y as a dense array: of numbers, or of any labels if it is 1-D."""
        if is_sparse(self.y):
            array = self.y.toarray()
        elif isinstance(self.y, np.ma.MaskedArray):
            array = as_floats(name, self.y, allow_nan=True)
        else:
            try:
                array = np.asarray(self.y)
            except ValueError:
                raise ValueError(f"{name} has rows of different lengths; make it a table") from None
        if array.ndim not in (1, 2) or not array.size:
            raise ValueError(f"{name} must be 1-D or 2-D and not empty; got shape {array.shape}")
        if array.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: {name} must hold real numbers or labels")
        if array.dtype.kind == "O" and not any(isinstance(item, str) for item in array.flat):
            return as_floats(name, self.y, allow_nan=True)
        if array.dtype.kind == "f":
            check_finite(name, array, allow_nan=True)
        return array

    def _goes_with_rows(self, name: str, value: Any) -> bool:
        if name.endswith("elements") or isinstance(value, str | bytes | Mapping):
            return False
        if hasattr(value, "shape"):
            return value.shape[:1] == (len(self),)
        return isinstance(value, list | tuple) and len(value) == len(self)


def take(value: Any, rows: IndexArray) -> Any:
    """Return some rows of an array, a frame, a list or None."""
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return [value[row] for row in rows]
    if is_sparse(value):
        return value.tocsr()[rows]
    return getattr(value, "iloc", value)[rows]


def missing(targets: NDArray[Any]) -> NDArray[np.bool_]:
    """Return a matrix that marks the targets that were not observed."""
    targets = targets.reshape(len(targets), -1)
    if targets.dtype.kind == "O":  # None, NaN, or pandas' NA, which is not even unequal to itself
        return np.vectorize(lambda v: v is None or str(v == v) != "True", otypes=[bool])(targets)
    return np.isnan(targets) if targets.dtype.kind == "f" else np.zeros(targets.shape, bool)


@contextmanager
def locating_nan(**features: Any) -> Iterator[None]:
    """Make an error about NaN name the caller's argument and row, not the row of a split."""
    try:
        yield
    except ValueError as error:
        if str(error).startswith("X contains"):
            for name, X in features.items():
                try:
                    (as_csr if is_sparse(X) else as_floats)(name, X)
                except (TypeError, ValueError) as located:
                    if str(located).startswith(f"{name} contains"):
                        raise located from None
        raise


def _indexable(name: str, value: Any) -> Any:
    if is_sparse(value):
        check_sparse_structure(name, value)
        return value.tocsr()
    if not isinstance(value, list | tuple) and not (
        hasattr(value, "shape") and hasattr(value, "__getitem__")
    ):
        value = np.asarray(value)
    if getattr(value, "shape", None) == ():
        raise TypeError(f"{name} must be an array, a frame or a list of rows; got {value}")
    return value


def _length(value: Any) -> int:
    return int(value.shape[0]) if hasattr(value, "shape") else len(value)
