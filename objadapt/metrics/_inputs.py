"""What the measures share: reading scores and weights, and averaging what is defined."""

from typing import Any, NoReturn

import numpy as np

from objadapt._data.arrays import as_number_table, check_finite, check_sample_weight
from objadapt._data.containers import column_names, in_order
from objadapt._utils.validation import FloatArray


def like(Y: Any, name: str, output: Any) -> Any:
    """Return scores or predictions in the order of Y's columns, if both are frames of its names."""
    return output if type(Y) is np.ndarray else in_order(name, output, column_names(Y))


def as_scores(name: str, value: Any) -> FloatArray:
    """Return 1-D or 2-D scores as a float64 matrix. The kernels check that they are finite."""
    array = as_number_table(name, value)
    return np.require(array, np.float64, ["C", "A"]).reshape(len(array), -1)


def relative_weights(sample_weight: Any, n_rows: int) -> FloatArray | None:
    """Return checked weights with a largest value of 1, so that no product of them overflows."""
    weights = check_sample_weight(sample_weight, n_rows)
    return None if weights is None else weights / weights.max()


def refuse_scores(name: str, scores: FloatArray) -> NoReturn:
    """Raise the error for scores in which a kernel met NaN or infinity."""
    check_finite(name, scores)
    raise ValueError(f"{name} changed while it was being read; pass a copy")


def undefined(measure: str, need: str) -> ValueError:
    """Return the error for data on which `measure` has no value at all."""
    return ValueError(f"{measure} is undefined on this Y: it needs {need}; use other rows")


def mean_of_defined(
    values: FloatArray, weights: FloatArray | None, measure: str, need: str
) -> float:
    """Return the weighted mean of the values that are not NaN."""
    defined = values == values
    share = defined if weights is None else defined * weights
    total = share.sum()
    if total == 0:
        raise undefined(measure, need)
    return float((values * share).sum(where=defined) / total)
