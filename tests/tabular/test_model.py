"""The estimator that `objadapt fit --out` saves, used from Python."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

import objadapt as oa
from objadapt.tabular._model import TableModel
from objadapt.tabular._scaling import Scaling

rng = np.random.default_rng(0)
COLUMNS = {
    "x": np.where(np.arange(40) % 9 == 1, np.nan, rng.integers(9, size=40)),
    "on": rng.random(40) < 0.5,
    "kind": np.resize(["a", "b", "7"], 40),
}
Y = np.nan_to_num(COLUMNS["x"]) + COLUMNS["on"] + 3 * (COLUMNS["kind"] == "7")


@pytest.fixture(scope="module")
def model():
    return TableModel(oa.MultiTaskRidge(1e-3)).fit(COLUMNS, Y)


def test_every_kind_of_input_gives_the_same(model):
    pd = pytest.importorskip("pandas")
    frame, expected = pd.DataFrame(COLUMNS), model.predict(COLUMNS)
    for X in (
        frame.iloc[:, ::-1].assign(day=pd.Timestamp("2026-01-05"), extra=np.inf),
        frame.convert_dtypes(),
        frame.astype(object),
        frame.astype({"kind": "category", "x": "float32"}),
        frame.assign(on=np.where(frame.on, "Yes", "no"), x=[f"{x}" for x in frame.x]),
        {name: column.tolist() for name, column in COLUMNS.items()},
    ):
        assert_array_equal(model.predict(X), expected)
    with pytest.warns(UserWarning, match="by position"):
        assert_array_equal(model.predict(frame.to_numpy()), expected)
    assert_array_equal(
        model.predict({"x": [COLUMNS["x"][2]], "on": COLUMNS["on"][2:3], "kind": [7.0]}).round(9),
        expected[2:3].round(9),
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), expected)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ({"x": [1], "on": [1]}, "lacks the features 'kind'"),
        ({"x": [1, np.inf], "on": [1, 1], "kind": ["a", "a"]}, "X, row 2: 'x' is infinite"),
        ({"x": [1, "1,5"], "on": [1, 1], "kind": ["a", "a"]}, "X, row 2: 'x' needs a number"),
        ({"x": [1, 2], "on": [1], "kind": ["a"]}, "columns of one length"),
        ({"x": [], "on": [], "kind": []}, "no rows"),
        (np.ones((2, 5)), "needs 3"),
        ("data.csv", "data frame or a 2-D array"),
    ],
)
def test_bad_input(model, X, cause):
    with pytest.raises(ValueError, match=cause):
        model.predict(X)


def test_unfitted():
    with pytest.raises(NotFittedError):
        TableModel(oa.LIMO()).predict(COLUMNS)


def test_a_class_that_training_lacked_is_never_predicted():
    weight = 1.0 * (COLUMNS["kind"] != "a")
    model = TableModel(oa.LIMO(random_state=0)).fit(COLUMNS, COLUMNS["kind"], weight)
    assert model.decision_function(COLUMNS).shape == (40, 3)
    assert set(model.predict(COLUMNS)) == {"7", "b"}


@pytest.mark.parametrize("dense", [True, False])
def test_scaling_equals_scikit_learns(dense):
    X = rng.normal(size=(30, 4)) * (rng.random((30, 4)) < 0.5)
    X[::7, 1] = np.nan
    given = X if dense else sparse.csr_array(X)
    scaled = Scaling.learn(given, standardise=True).apply(given)
    expected = StandardScaler(with_mean=dense).fit(X).transform(SimpleImputer().fit_transform(X))
    assert_allclose(scaled if dense else scaled.toarray(), expected, atol=1e-12)


def test_a_constant_or_blank_column_scales_to_zero():
    X = np.c_[np.full(7, 0.1), np.full(7, np.nan)]
    assert_allclose(Scaling.learn(X, standardise=True).apply(X), 0, atol=1e-15)
