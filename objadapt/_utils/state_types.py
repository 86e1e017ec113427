"""The types of Python, NumPy, SciPy and pandas that saved state may hold.

`take_apart` reduces a value to simpler ones, and its entry in `BUILDERS` puts them together again.
A builder checks whatever those libraries' compiled code would trust.
"""

import datetime
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from objadapt._utils.validation import check_sparse_structure, is_sparse

_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
_NUMBER_TYPE = re.compile(r"bool|(u?int|float)(8|16|32|64)|(datetime|timedelta)64(\[[a-zA-Z]+\])?")


def is_plain_dtype(dtype: np.dtype[Any]) -> bool:
    """Tell whether an array's bytes mean the same on every machine, given their order."""
    return (dtype.kind in "biuf" and dtype.itemsize <= 8) or dtype.kind in "SUMm"


def take_apart(value: Any) -> tuple[str, list[Any]] | None:
    """Return the name of a builder and its arguments, or None for a type that has none."""
    if isinstance(value, np.str_ | np.bytes_ | range | np.matrix):  # come back as plainer types
        return "as is", [_plainer(value)]
    if isinstance(value, np.generic) and is_plain_dtype(value.dtype):
        exact = value.astype(np.int64) if value.dtype.kind in "Mm" else value
        return "scalar", [value.dtype.name, exact.item()]
    if type(value) is np.ndarray and value.dtype.kind in "OT":
        return "objects", [value.shape, value.ravel().tolist()]
    if is_sparse(value) and value.ndim == 2:
        check_sparse_structure("a sparse parameter", value)
        kept = value if value.format == "csc" else value.tocsr()
        return "sparse", [type(kept).__name__, kept.shape, kept.data, kept.indices, kept.indptr]
    if type(value) is np.random.Generator:
        return _take_generator(value.bit_generator)
    if type(value) is np.random.RandomState:
        return "RandomState", [value.get_state(legacy=False)]
    return _take_builtin(value) or _take_pandas(value)


def _plainer(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return list(value) if isinstance(value, range) else np.asarray(value)


def _take_builtin(value: Any) -> tuple[str, list[Any]] | None:
    if type(value) in (set, frozenset):
        return type(value).__name__, [sorted(value, key=repr)]
    if type(value) is bytes:
        return "bytes", [value.hex()]
    if type(value) in (datetime.date, datetime.datetime):
        return type(value).__name__, [value.isoformat()]
    return None


def _take_generator(bits: Any) -> tuple[str, list[Any]] | None:
    if type(bits).__name__ not in _BIT_GENERATORS:
        return None
    # The seed sequence decides what `spawn` gives.
    return "Generator", [bits.state, getattr(bits.seed_seq, "state", None)]


def _take_pandas(value: Any) -> tuple[str, list[Any]] | None:
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return None
    if isinstance(value, pandas.Timestamp):
        return "Timestamp", [value.isoformat()]
    if isinstance(value, pandas.Index):
        return "Index", [_pandas_values(value), list(value.names)]
    if isinstance(value, pandas.Series):
        return "Series", [_pandas_values(value), value.index, value.name]
    if isinstance(value, pandas.DataFrame):
        columns = [_pandas_values(column) for _, column in value.items()]
        return "DataFrame", [columns, value.index, value.columns]
    return None


def _pandas_values(column: Any) -> Any:
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
    return column.to_numpy(object, na_value=None)


def _scalar(name: str, value: Any) -> Any:
    if not _NUMBER_TYPE.fullmatch(name) or not isinstance(value, int | float):
        raise ValueError("a number has no valid type")
    with np.errstate(all="raise"):
        return np.array(value, name)[()]


def _objects(shape: tuple[int, ...], items: list[Any]) -> Any:
    return np.fromiter(_as(list, items), object).reshape(shape)


def _sparse(name: str, shape: tuple[int, int], data: Any, indices: Any, indptr: Any) -> Any:
    from scipy import sparse

    if name not in ("csr_array", "csr_matrix", "csc_array", "csc_matrix"):
        raise ValueError("a sparse array has no valid format")
    if data.dtype.kind not in "biuf" or not indices.dtype.kind == indptr.dtype.kind == "i":
        raise ValueError("a sparse array has no valid types")
    # Copies, so that an array that the file also uses elsewhere cannot change after the check.
    matrix = getattr(sparse, name)((data, indices, indptr), shape=shape, copy=True)
    check_sparse_structure("a sparse array", matrix)
    return matrix


def _bit_generator(state: dict[str, Any], seed: Any) -> Any:
    name, inner = state["bit_generator"], state["state"]
    if name not in _BIT_GENERATORS:
        raise ValueError("a random generator is of no known kind")
    # NumPy indexes its buffers by these positions, and never leaves a state of zeros.
    if (
        not (0 <= inner.get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4)
        or (name == "MT19937" and not np.asarray(inner["key"][1:624], np.uint32).any())
        or inner.get("inc", 1) % 2 == 0
    ):
        raise ValueError("a random generator is in no valid state")
    bits = getattr(np.random, name)(seed)
    bits.state = state
    return bits


def _generator(state: dict[str, Any], seeds: dict[str, Any] | None) -> np.random.Generator:
    if seeds is not None and not seeds["pool_size"] <= 1024:
        raise ValueError("a random generator has no valid seed")
    sequence = np.random.SeedSequence(**(seeds or {"entropy": 0}))
    return np.random.Generator(_bit_generator(state, sequence))


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    generator = np.random.RandomState(_bit_generator(state, 0))
    generator.set_state(state)
    return generator


def _index(values: Any, names: list[Any]) -> Any:
    pandas, values = _pandas(), _as(np.ndarray, values)
    if len(_as(list, names)) > 1:
        return pandas.MultiIndex.from_tuples([_as(tuple, item) for item in values], names=names)
    return pandas.Index(values, name=names[0])


def _series(values: Any, index: Any, name: Any) -> Any:
    return _pandas().Series(_as(np.ndarray, values), _as(_pandas().Index, index), name=name)


def _frame(columns: list[Any], index: Any, names: Any) -> Any:
    pandas = _pandas()
    arrays = {j: _as(np.ndarray, column) for j, column in enumerate(_as(list, columns))}
    frame = pandas.DataFrame(arrays, _as(pandas.Index, index))
    return frame.set_axis(_as(pandas.Index, names), axis=1)


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError("the saved model holds a pandas object; pip install pandas") from None
    return pandas


def _as(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, and found {type(value).__name__}")
    return value


BUILDERS: dict[str, Callable[..., Any]] = {
    "scalar": _scalar,
    "as is": lambda value: value,
    "objects": _objects,
    "sparse": _sparse,
    "Generator": _generator,
    "RandomState": _random_state,
    "set": lambda items: set(_as(list, items)),
    "frozenset": lambda items: frozenset(_as(list, items)),
    "bytes": bytes.fromhex,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "Timestamp": lambda text: _pandas().Timestamp(_as(str, text)),
    "Index": _index,
    "Series": _series,
    "DataFrame": _frame,
}
