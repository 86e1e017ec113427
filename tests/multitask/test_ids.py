"""Task ids keep their values, whatever holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import objadapt as oa

X = np.random.default_rng(0).integers(-9, 9, (60, 2))
SHOP = np.arange(60) % 4
Y, LONG = X[:, 0] + 10.0 * SHOP, 1234567890123456001 + SHOP
EXPECTED = oa.MultiTaskRidge().fit(X, Y, task=SHOP).predict(X, task=SHOP)


def test_long_ids_match_across_types():
    mixed = [np.uint64(each) if row % 3 else np.int64(each) for row, each in enumerate(LONG)]
    forms = [LONG, LONG.astype(np.uint64), LONG.tolist(), mixed, pa.array(LONG), pl.Series(LONG)]
    for fitted in forms:
        model = oa.MultiTaskRidge(unknown_task="error").fit(X, Y, task=fitted)
        assert model.tasks_.tolist() == LONG[:4].tolist()
        for asked in forms:
            assert_allclose(model.predict(X, task=asked), EXPECTED)


@pytest.mark.parametrize("small", [7, -7, 0.5])
def test_ids_that_no_numpy_type_holds_together(small, tmp_path):
    ids = [2**63 + k if k else small for k in SHOP.tolist()]
    oa.save(oa.MultiTaskRidge().fit(X, Y, task=ids), tmp_path / "model")
    assert_allclose(oa.load(tmp_path / "model").predict(X, task=ids), EXPECTED)


def test_chunks_may_hold_long_ids_in_different_types():
    model, first = oa.MultiTaskRidge(), SHOP < 2
    model.partial_fit(X[first], Y[first], task=LONG[first])
    model.partial_fit(X[~first], Y[~first], task=LONG[~first].astype(np.uint64))
    assert_allclose(model.predict(X, task=LONG), EXPECTED)


def test_a_column_of_long_ids():
    whole, columns = np.c_[X, LONG], {"u": 1.0 * X[:, 0], "v": 1.0 * X[:, 1], "id": LONG}
    rows = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    frames = [pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
    for table in (whole, np.ma.masked_array(whole), sparse.coo_array(whole), rows, *frames):
        model = oa.MultiTaskRidge(task_column=2).fit(table, Y)
        assert model.tasks_.tolist() == LONG[:4].tolist()
        assert_allclose(model.predict(table), EXPECTED)


def test_long_ids_that_arrive_as_floats_are_remarked_on():
    for ids in (LONG.astype(float), (2**24 + SHOP).astype(np.float32)):
        with pytest.warns(UserWarning, match="cannot keep such long ones apart"):
            oa.MultiTaskRidge().fit(X, Y, task=ids)


def test_a_masked_id_is_missing():
    with pytest.raises(ValueError, match="no id in row 3"):
        oa.MultiTaskRidge().fit(X, Y, task=np.ma.masked_equal(SHOP, 3))


@pytest.mark.filterwarnings("error")
def test_ids_that_all_miss_are_remarked_on():
    model = oa.MultiTaskRidge().fit(X, Y, task=SHOP)
    for ids in (SHOP + 10, [f"shop {each}" for each in SHOP], ["shop 0"] * 60):
        with pytest.warns(UserWarning, match="none of the task ids"):
            model.predict(X, task=ids)
    model.predict(X, task=SHOP + 1), model.predict(X, task=[9] * 60)  # one new task is no mistake


@pytest.mark.parametrize(
    "model",
    [oa.MultiTaskRidge(), oa.MultiTaskRidgeCV([1], coupling=None), oa.MultiTaskKernelRidge()],
)
def test_default_integers_of_32_bits(model, monkeypatch):
    """NumPy 1.26 on Windows counts in int32, where the kernels take intp."""

    def in_32_bits(function):
        def narrowed(*args, **options):
            result = function(*args, **options)
            inputs = {np.asarray(each).dtype.kind for each in args} | {result.dtype.kind}
            return result if "dtype" in options or "f" in inputs else result.astype(np.int32)

        return narrowed

    expected = clone(model).fit(X, Y, task=SHOP).predict(X, task=SHOP)
    for name in ("arange", "cumsum"):
        monkeypatch.setattr(np, name, in_32_bits(getattr(np, name)))
    ids = SHOP.astype(np.int32)
    assert_allclose(clone(model).fit(X, Y, task=ids).predict(X, task=ids), expected)
