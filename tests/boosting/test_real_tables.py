"""Trees on categories, gaps, infinite values, samples, and losses that are hard on a leaf."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import objadapt as oa
from objadapt.boosting.trees import _binning

pytestmark = pytest.mark.filterwarnings("error")


def stump(**settings):
    return oa.AdaptBoost(
        "squared", n_rounds=1, learning_rate=1, max_depth=1, min_samples_leaf=1, **settings
    )


def squared_error(y, weight, left):
    sides = [side for side in (left, ~left) if side.any()]
    return sum(weight[s] @ (y[s] - np.average(y[s], weights=weight[s])) ** 2 for s in sides)


@given(st.integers(0, 10**6), st.integers(2, 8))
def test_a_categorical_split_is_the_best_of_all_subsets(seed, n_levels):
    rng = np.random.default_rng(seed)
    code, weight = rng.integers(n_levels, size=40), rng.uniform(1, 3, 40)
    y = rng.normal(size=n_levels)[code] + rng.normal(size=40)
    X = np.where(code == 0, np.nan, 7.0 * code)[:, None]  # NaN is one more level
    subsets = itertools.product([False, True], repeat=n_levels)
    best = min(squared_error(y, weight, np.array(subset)[code]) for subset in subsets)
    fitted = stump(categorical_features=[0]).fit(X, y, weight).predict(X)
    assert weight @ (y - fitted) ** 2 == pytest.approx(best)


def test_several_outputs_share_a_categorical_split():
    code = np.arange(300) % 6
    Y = np.isin(code, [0, 3, 4])[:, None] * [1.0, -1, 2]
    assert_allclose(
        stump(categorical_features=[0]).fit(code[:, None], Y).predict(code[:, None]), Y, atol=1e-12
    )


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    city, x = rng.integers(30, size=2000), rng.normal(size=2000)
    return {"city": [f"c{i}" for i in city], "x": x}, rng.normal(size=30)[city] * (1 + x)


def test_frames_bring_their_categories(shops, tmp_path):
    columns, y = shops
    model = oa.AdaptBoost(["squared", "huber"], n_rounds=60).fit(pd.DataFrame(columns), y)
    expected = model.predict(pd.DataFrame(columns))
    assert np.mean((expected - y) ** 2) < 0.05 * y.var()
    oa.save(model, tmp_path / "m.oa")
    for frame in pd.DataFrame(columns).astype({"city": "category"}), pl.DataFrame(columns):
        assert_array_equal(oa.load(tmp_path / "m.oa").predict(frame), expected)
        assert_array_equal(
            oa.AdaptBoost(**model.get_params()).fit(frame, y).predict(frame), expected
        )
    new, blank = model.predict(pd.DataFrame({"city": ["elsewhere", None], "x": 1.0}))
    assert new == blank


def test_rare_levels_beyond_a_byte_count_as_missing():
    code = np.r_[np.arange(254).repeat(3), 1000:1100][:, None]
    y = (code[:, 0] % 2 == 1) | (code[:, 0] >= 1000)
    assert_allclose(stump(categorical_features=[0]).fit(code, y).predict(code), y, atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"categorical_features": ["town"]}, np.eye(50), "'town', which is no column"),
        ({"categorical_features": [50]}, np.eye(50), "50, which is no column"),
        ({"categorical_features": "all"}, np.eye(50), "must be 'auto'"),
        ({"categorical_features": [0]}, sparse.eye(50), "sparse"),
        ({"categorical_features": [0], "weak_learner": "ridge"}, np.eye(50), "weak_learner='tree'"),
        ({"subsample": 0}, np.eye(50), "subsample"),
        ({"max_features": 2}, np.eye(50), "max_features"),
    ],
)
def test_bad_settings(settings, X, message):
    with pytest.raises(ValueError, match=message):
        oa.AdaptBoost("squared", **settings).fit(X, np.arange(50))


class OwnPoisson(oa.losses.PointwiseLoss):
    def entry_values(self, y, f):
        assert not np.isnan(y).any()
        return np.exp(f) - y * f

    def entry_gradients(self, y, f):
        return np.exp(f) - y


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson", OwnPoisson()])
def test_gaps_in_y_and_infinite_features(loss):
    X = np.random.default_rng(0).uniform(1, 3, size=(600, 3))
    truth = X[:, :2].copy()
    Y = np.where(np.arange(600)[:, None] % [2, 1000] == 0, np.nan, truth)
    X[truth[:, 0] > 2.9, 0], X[truth[:, 0] < 1.1, 0] = np.inf, -np.inf
    F = oa.AdaptBoost(loss, n_rounds=60).fit(X, Y).predict(X)
    F = F if loss in ("squared", "absolute") else np.exp(F)
    assert np.abs(F - truth).mean() < 0.08


def test_a_target_without_values_is_named():
    with pytest.raises(ValueError, match="column 1 of y is all NaN"):
        oa.AdaptBoost("squared").fit(np.eye(50), np.ones((50, 2)) * [1, np.nan])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_samples_follow_the_seed(container):
    X = np.random.default_rng(0).normal(size=(600, 21))
    y = X[:, [0, 9, 20]].sum(axis=1)
    a, b, c = (
        oa.AdaptBoost("squared", subsample=0.5, max_features=0.4, random_state=seed).fit(
            container(X), y
        )
        for seed in (0, 0, 1)
    )
    assert_array_equal(a.predict(X), b.predict(X))
    assert not np.allclose(a.predict(X), c.predict(X))
    assert a.score(X, y) > 0.9
    assert a.loss_curve_[-1] == pytest.approx(np.mean((a.predict(X) - y) ** 2) / 2)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_flag_that_the_sample_misses_keeps_its_bin(container, monkeypatch):
    monkeypatch.setattr(_binning, "_SAMPLE", 20)
    X = np.c_[np.ones(5000), np.arange(5000) < 3]
    assert_allclose(stump().fit(container(X), X[:, 1]).predict(X), X[:, 1], atol=1e-12)


def test_an_upper_quantile_follows_the_data_down():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 3))
    model = oa.AdaptBoost(oa.losses.Quantile(0.95)).fit(X, 50 * X[:, 0] + rng.normal(size=3000))
    assert model.predict([[0.02, 0.5, 0.5]])[0] == pytest.approx(1 + 1.645, abs=2)


@pytest.mark.parametrize("loss", ["poisson", OwnPoisson()])
def test_leaves_of_zero_counts_stay_finite(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 5))
    y, judge = rng.poisson(0.1 * np.exp(0.7 * X[:, 0])), oa.losses.Poisson()
    f = oa.AdaptBoost(loss).fit(X[:4000], y[:4000]).predict(X[4000:])
    assert judge.value(y[4000:], f) < judge.value(y[4000:], np.full(4000, np.log(y.mean())))


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
@pytest.mark.parametrize("level", [0.01, 1e7])
def test_log_links_at_any_level(loss, level):
    X = np.random.default_rng(0).uniform(size=(500, 1))
    y = level * np.exp(3 * X[:, 0])
    assert np.abs(oa.AdaptBoost(loss).fit(X, y).predict(X) - np.log(y)).mean() < 0.05


def test_a_constant_model_is_remarked_on():
    X = np.random.default_rng(0).normal(size=(32, 2))
    with pytest.warns(UserWarning, match="32 rows cannot fill two leaves of min_samples_leaf=20"):
        oa.AdaptBoost("huber").fit(X, X[:, 0])
