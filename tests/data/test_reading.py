import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from objadapt._data.containers import column, in_order, take_rows
from objadapt._data.features import read_features
from objadapt._data.labels import MISSING, as_codes
from objadapt._data.missing import is_missing, missing

FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


def test_what_counts_as_missing():
    gaps = [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]
    values = [0, "", "nan", False, np.inf]
    expected = [True] * len(gaps) + [False] * len(values)
    assert [is_missing(cell) for cell in gaps + values] == expected
    assert missing(np.array(gaps + values, object)).tolist() == expected
    assert missing(np.ma.masked_array([1, np.nan, 3], [1, 0, 0])).tolist() == [True, True, False]


@FRAMES
def test_a_null_is_nan_where_that_is_allowed_and_an_error_elsewhere(frame):
    X = frame({"a": [1, None], "b": [0.5, 2.0]})
    assert_array_equal(read_features(X, allow_nan=True), [[1, 0.5], [np.nan, 2]])
    with pytest.raises(ValueError, match=r"NaN at \[1, 0\]"):
        read_features(X)


@FRAMES
def test_a_column_and_some_rows_keep_their_types(frame):
    X = frame({"id": [2**60 + 1, 2**60 + 2], "x": [0.5, 1.5]})
    second = take_rows(X, np.array([1]))
    assert type(second) is type(X)
    assert column(second, 0).tolist() == [2**60 + 2]


@FRAMES
def test_columns_go_by_name_and_half_matching_names_are_refused(frame):
    Y = frame({"a": [1], "b": [2]})
    assert np.asarray(in_order("y", Y, ["b", "a"])).tolist() == [[2, 1]]
    assert in_order("y", Y, ["p", "q"]) is Y
    with pytest.raises(ValueError, match="column 'b' in place 1"):
        in_order("y", Y, ["b", "c"])


def test_labels_are_0_and_1_or_signs_but_not_both():
    assert as_codes("y", [[-1, 1], [np.nan, 1]]).tolist() == [[0, 1], [MISSING, 1]]
    with pytest.raises(ValueError, match="-1"):
        as_codes("y", [[-1, 1], [0, 1]])
