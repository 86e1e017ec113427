"""Features, as every model takes them."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from objadapt._data.arrays import as_csr, as_floats, check_finite
from objadapt._data.containers import column_labels, in_memory, plain
from objadapt._data.missing import missing
from objadapt._utils.validation import is_sparse


def read_features(
    X: Any, *, allow_nan: bool = False, allow_inf: bool = False, least_rows: int = 1
) -> Any:
    """Return X as a C-ordered float64 array or a canonical CSR array, which may share its memory.

    A masked or null entry is NaN. `allow_inf` allows NaN too.
    """
    X = plain(X)
    if is_sparse(X):
        if X.ndim != 2 or X.shape[0] < least_rows or not X.shape[1]:
            raise ValueError(f"X must be 2-D and not empty; got shape {X.shape}")
        return as_csr("X", X, allow_nan=allow_nan, scan=not allow_inf)
    if isinstance(X, np.ndarray) and X.dtype.kind == "O":
        X = np.where(missing(X), np.nan, X)  # pandas' NA is no float
    elif isinstance(X, np.ndarray) and type(X) is not np.ndarray:
        X = as_floats("X", X, scan=False)
    if not (type(X) is np.ndarray and X.dtype.kind in "biuf" and X.ndim == 2 and X.size):
        try:  # in scikit-learn's words, which its checks and its users know
            X = check_array(
                X, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=least_rows
            )
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            is_misshapen = isinstance(X, np.ndarray) and (X.ndim != 2 or not X.size)
            need = "2-D, with at least one row and column" if is_misshapen else "a table of numbers"
            raise kind(f"X must be {need}: {error}") from None
    X = np.require(X, np.float64, ["C", "A"])
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = not (allow_inf or np.isfinite(np.vdot(X, X)))  # one pass, and no temporary
    if suspect:
        check_finite("X", X, allow_nan=allow_nan)
    return X


def read_features_for(model: Any, X: Any, *, reset: bool, **allowed: Any) -> Any:
    """Return `read_features` of X, and record its width and names in `model`, or compare them."""
    if not reset and _is_ready_for(model, X):
        return X
    X = in_memory(X)
    is_frame = column_labels(X) is not None
    if is_frame:  # first, since the names say more about what is wrong
        check_columns(model, X, reset=reset)
    features = read_features(X, **allowed)
    if not is_frame:
        check_columns(model, features, reset=reset)
    return features


def check_columns(model: Any, X: Any, *, reset: bool) -> None:
    """Set ``n_features_in_`` and ``feature_names_in_`` from X, or raise if X has others."""
    validate_data(model, X, reset=reset, skip_check_array=True)


def _is_ready_for(model: Any, X: Any) -> bool:
    """Tell whether the checks would pass X unchanged. They cost more than predicting a few rows."""
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (getattr(model, "n_features_in_", None),)
        and not hasattr(model, "feature_names_in_")
        and X.flags.c_contiguous
        and X.flags.aligned
        and 0 < X.size <= 10**5
        and bool(np.isfinite(X).all())
    )
