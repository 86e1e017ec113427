"""Frames, tensors and Dask collections. No library is imported that the caller has not imported."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objadapt._utils.validation import IndexArray, is_sparse

_NO_FRAMES = (np.ndarray, np.generic, list, tuple, dict, float, int, str, type(None))


def plain(value: Any) -> Any:
    """Return a frame, a column, a tensor or a Dask collection as an array, dense or sparse.

    Anything else is left as it is. A null becomes NaN or None, or stays pandas' NA.
    """
    if isinstance(value, _NO_FRAMES) or is_sparse(value):
        return value
    value = in_memory(value)
    if _wrapped(value) is None:
        return value
    if hasattr(value, "sparse") and _holds_sparse_zeros(value):
        return value.sparse.to_coo().tocsr()
    return np.asarray(value)


def in_memory(value: Any) -> Any:
    """Compute a Dask collection and turn a tensor into an array. A frame stays a frame."""
    if is_dask(value):
        return value.compute()
    return _from_tensor(value) if hasattr(type(value), "detach") else value


def is_dask(value: Any) -> bool:
    """Tell whether `value` is a Dask collection."""
    return hasattr(value, "__dask_graph__") and type(value).__module__.startswith("dask")


def _from_tensor(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    if any(kind in str(getattr(tensor, "dtype", "")) for kind in ("bfloat16", "float8")):
        tensor = tensor.float()  # NumPy has neither
    if "sparse" not in str(getattr(tensor, "layout", "")):
        return tensor.numpy()
    if tensor.ndim != 2 or tensor.dense_dim():
        return tensor.to_dense().numpy()
    from scipy import sparse

    entries = tensor.to_sparse_coo().coalesce()
    places = tuple(entries.indices().numpy())
    return sparse.csr_array((entries.values().numpy(), places), tuple(tensor.shape))


def _holds_sparse_zeros(frame: Any) -> bool:
    """Tell whether this is a pandas frame of sparse columns whose unstored entries are all 0."""
    kinds = set(frame.dtypes) if frame.ndim == 2 else ()
    return bool(kinds) and all(getattr(kind, "fill_value", None) == 0 for kind in kinds)


def _wrapped(value: Any) -> Any:
    """Return a frame or a column of any library that narwhals knows, or else None."""
    if isinstance(value, _NO_FRAMES) or is_sparse(value):
        return None
    import narwhals.stable.v2 as nw

    is_pandas = hasattr(value, "iloc") and value.ndim == 2 and not is_dask(value)
    if is_pandas and not value.columns.is_unique:  # narwhals refuses what only pandas allows
        value = value.set_axis(range(value.shape[1]), axis=1)
    wrapped = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    return None if wrapped is value else wrapped


def column_labels(value: Any) -> list[Any] | None:
    """Return what a frame calls its columns, of whatever type, or None if it is no frame."""
    if hasattr(value, "iloc"):  # pandas or Dask, where labels may repeat
        return list(value.columns) if value.ndim == 2 else None
    return getattr(_wrapped(value), "columns", None)


def column_names(value: Any) -> list[str] | None:
    """Return a frame's column names if all are strings, as scikit-learn asks; otherwise None."""
    labels = column_labels(value)
    return labels if labels and all(isinstance(label, str) for label in labels) else None


def word_columns(value: Any, *, text: bool = True) -> list[int]:
    """Return the positions of a frame's columns of categories or text; none for anything else."""
    if column_labels(value) is None:
        return []
    import narwhals.stable.v2 as nw

    kinds, wanted = _wrapped(value).schema.dtypes(), [nw.Categorical, nw.Enum, *[nw.String] * text]
    return [j for j, kind in enumerate(kinds) if kind in wanted]


def column(table: Any, j: int) -> NDArray[Any]:
    """Return column `j` of a frame or a matrix in its own type, so that a long id stays whole."""
    if is_sparse(table):
        return table.tocsr()[:, [j]].toarray().ravel()
    frame = _wrapped(table)
    if frame is None:
        return table[:, j]
    series = frame[:, j]
    if getattr(series.dtype, "time_zone", None):  # the local clock, as a file would show it
        series = series.dt.replace_time_zone(None)
    if hasattr(series.dtype, "inner"):  # lists of one length would become a matrix
        return np.fromiter(series.to_list(), object, len(series))
    return np.asarray(series.to_native())


def take_columns(table: Any, columns: Sequence[int] | IndexArray) -> Any:
    """Return some columns of a frame or a matrix, in the same kind of container."""
    if hasattr(table, "iloc"):
        return table.iloc[:, columns]
    frame = _wrapped(table)
    return table[:, columns] if frame is None else frame[:, list(map(int, columns))].to_native()


def take_rows(value: Any, rows: IndexArray) -> Any:
    """Return some rows of an array, a frame, a column, a list or None, in the same container."""
    if value is None:
        return None
    if isinstance(value, list | tuple | range):
        return [value[row] for row in rows]
    if is_sparse(value):
        return value.tocsr()[rows]
    if hasattr(value, "iloc"):
        return value.iloc[rows]
    wrapped = _wrapped(value)
    return value[rows] if wrapped is None else wrapped[rows].to_native()


def in_order(name: str, table: Any, names: Sequence[Any] | None) -> Any:
    """Return a frame with the columns `names`, in that order, if it has them all.

    An array goes by position, and so does a frame of other names. If only some names are shared,
    they must stand in the same places.
    """
    own = None if names is None else column_names(table)
    if own is None or names is None or own == (names := list(names)):
        return table
    places = {each: j for j, each in enumerate(own)}
    if len(places) == len(own) and len(set(names)) == len(names) and places.keys() >= set(names):
        return take_columns(table, [places[each] for each in names])
    for j, each in enumerate(names):
        if each in places and own[j : j + 1] != [each]:
            raise ValueError(
                f"{name} has the column {each!r} in place {places[each]} and not {j}, and other "
                f"columns than {names[:8]}; give those names, or an array in their order"
            )
    return table
