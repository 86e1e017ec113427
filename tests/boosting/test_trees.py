import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import trees as reference
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from objadapt import AdaptBoost, ResidualFitter
from objadapt._core.trees import binning
from objadapt._utils.parallel import Team
from objadapt.boosting.trees import _binning, learner


def messy(rng, n, d, zeros=0.4):
    X = rng.integers(-4, 6, (n, d)) * rng.choice([1e-8, 1, 1e8], d)
    X[rng.random((n, d)) < zeros] = 0
    X[rng.random((n, d)) < rng.choice([0, 0.2], d)] = np.nan
    return X


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(1, 90),
    d=st.integers(1, 11),
    outputs=st.sampled_from([1, 1, 2, 3, 4, 8, 20]),
    depth=st.integers(1, 3),
    min_leaf=st.integers(1, 8),
    alpha=st.sampled_from([0, 0.3, 5]),
    container=st.sampled_from([np.asarray, sparse.csc_array]),
)
def test_a_tree_equals_the_exhaustive_one(seed, n, d, outputs, depth, min_leaf, alpha, container):
    rng = np.random.default_rng(seed)
    X, R, weight = messy(rng, n, d), rng.normal(0.3, size=(n, outputs)), rng.uniform(1, 3, n)
    settings = {"max_depth": depth, "min_samples_leaf": min_leaf, "alpha": alpha}
    tree = ResidualFitter(container(X), sample_weight=weight, **settings).fit(R)
    expected = reference.fitted_values(X, R, weight, depth, min_leaf, alpha)
    assert_allclose(tree.predict(container(X)), expected, atol=1e-10)


@pytest.mark.parametrize("outputs", [1, 3, 9])
def test_a_tree_equals_scikit_learns_across_tiles(outputs):
    rng = np.random.default_rng(0)
    X = rng.integers(200, size=(4500, 75)).astype(float)
    R = np.sin(X[:, [3]] / 20) + X[:, [70]] / 99 + rng.normal(size=(4500, outputs))
    theirs = DecisionTreeRegressor(max_depth=4, min_samples_leaf=20).fit(X, R).predict(X)
    assert_allclose(ResidualFitter(X, max_depth=4).fit(R).predict(X), theirs.reshape(R.shape))


def test_an_unlimited_tree_fits_every_row():
    x, r = np.arange(200.0)[:, None], 1.1 ** np.arange(200)
    tree = ResidualFitter(x, max_depth=None, min_samples_leaf=1).fit(r)
    assert_allclose(tree.predict(x), r, rtol=1e-6)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-200), (0, 1e200)])
def test_the_units_of_the_residual_do_not_matter(offset, scale):
    rng = np.random.default_rng(0)
    X, r = rng.normal(size=(300, 3)), rng.normal(size=300)
    fitter = ResidualFitter(X, max_depth=2)
    moved = (fitter.fit(offset + scale * r).predict(X) - offset) / scale
    assert_allclose(moved, fitter.fit(r).predict(X), atol=1e-4)


@pytest.mark.parametrize("outputs", [1, 5])
@pytest.mark.parametrize("n", [700, 7000])  # one shard of rows, and several
def test_layouts_and_threads_give_the_same_bits(outputs, n, monkeypatch):
    rng = np.random.default_rng(1)
    X, Y = messy(rng, n, 30), rng.normal(size=(n, outputs))
    X[:, 0], X[5:, 1] = rng.normal(size=n) * (X[:, 0] != 0), 0
    monkeypatch.setattr(learner, "_WORK_A_THREAD", 1)
    monkeypatch.setattr(_binning, "_SAMPLE", 500)
    monkeypatch.setattr(_binning, "_SLICE", 2000)
    X_new = messy(rng, 100, 30)

    def predictions(container, n_jobs):
        model = AdaptBoost(
            "absolute", n_rounds=5, max_bins=30, subsample=0.8, random_state=0, n_jobs=n_jobs
        )
        return model.fit(container(X), Y).predict(container(X_new))

    for container, n_jobs in [(np.asarray, 3), (sparse.csr_array, 1), (sparse.coo_matrix, 3)]:
        assert_array_equal(predictions(container, n_jobs), predictions(np.asarray, 1))


def test_sparse_features_too_wide_to_be_dense():
    n, d = 4000, 3_000_000
    columns = np.where(np.arange(n) % 2, 17, np.arange(n) * 700)
    X, y = sparse.csr_array((np.ones(n), (np.arange(n), columns)), shape=(n, d)), np.arange(n) % 2
    assert_allclose(ResidualFitter(X).fit(y).predict(X), y)


def test_features_that_say_nothing_give_the_mean():
    for X in (np.zeros((50, 2)), np.full((50, 2), np.nan), sparse.csr_array((50, 2))):
        assert_allclose(ResidualFitter(X).fit(np.arange(50)).predict(X), 24.5)


def test_an_unseen_nan_follows_the_majority():
    x = np.arange(100.0)[:, None]
    for cut, expected in [(30, 1), (70, 0)]:
        assert ResidualFitter(x).fit(x[:, 0] >= cut).predict([[np.nan]]) == expected


def test_neighbouring_and_extreme_values_are_told_apart():
    x = np.array([-1.7e308, 1, np.nextafter(1, 2), 1.6e308, 1.7e308])[:, None]
    tree = ResidualFitter(x, min_samples_leaf=1).fit(np.arange(5))
    assert_allclose(tree.predict(x), np.arange(5))


def test_bins_share_out_the_rows_around_a_common_value():
    values = np.sort(np.random.default_rng(0).normal(size=1000))
    edges, (size,) = binning.find_edges(values, np.intp([0, 1000]), 1000, 10)
    assert size == 11
    assert_array_equal(np.bincount(edges.searchsorted(values)), [100] * 10)
    edges, _ = binning.find_edges(values, np.intp([0, 1000]), 3000, 30)
    sizes = np.bincount(edges.searchsorted(values))
    assert sizes[edges.searchsorted(0)] == 0
    assert sizes.max() <= 36
    assert binning.find_edges(values[::5].copy(), np.intp([0, 200]), 20_000, 255)[1] == 33


@given(st.integers(0, 999), st.sampled_from([1, 30, 500, 5000]))
def test_edges_do_not_depend_on_the_order_of_the_values(seed, n):
    rng = np.random.default_rng(seed)
    pool = [np.inf, -np.inf, np.nan, 0.0, -0.0, *1.7e9 + rng.random(100) * 1e-5]
    values = rng.choice([*pool, *rng.normal(size=100) * 10.0 ** rng.integers(-300, 300, 100)], n)
    edges, _ = binning.find_edges(values, np.intp([0, n]), n, 255)
    distinct = np.unique(values[~np.isnan(values)])
    if np.count_nonzero(values) > n / 2:  # else it gets fewer bins
        assert_array_equal(edges.searchsorted(distinct), np.arange(len(distinct)))


def test_small_weights_still_fill_a_leaf():
    x = np.arange(100.0)[:, None]
    tree = ResidualFitter(x, sample_weight=np.full(100, 0.01)).fit(x[:, 0] >= 20)
    assert_allclose(tree.predict(x), x[:, 0] >= 20, atol=1e-12)


def test_many_outputs_get_exact_leaves_from_a_sketch():
    rng = np.random.default_rng(0)
    X, weight = rng.integers(2, size=(300, 5)), rng.uniform(1, 2, 300)
    R = X[:, [2]] * rng.normal(size=100) + rng.normal(size=(300, 100))
    tree = ResidualFitter(X, max_depth=1, alpha=2, sample_weight=weight, random_state=0).fit(R)
    assert_allclose(tree.predict(X), reference.fitted_values(X, R, weight, 1, 20, 2))


@pytest.fixture(scope="module")
def forest():
    rng = np.random.default_rng(0)
    model = AdaptBoost("squared", n_rounds=4, min_samples_leaf=3)
    return model.fit(messy(rng, 200, 4), rng.normal(size=(200, 2)))._ensemble.stages[0][1]


def test_a_forest_equals_a_walk_down_its_trees(forest):
    X = messy(np.random.default_rng(0), 150, 4)
    X[64:] = np.nan_to_num(X[64:])
    X[3], X[70] = np.inf, -np.inf
    for rows in X, X[64:], X[:5]:  # swept with NaN and without, and walked
        assert_array_equal(forest.scores(rows, Team(None)).T, reference.predict(forest, rows))


@pytest.mark.parametrize("settings", [{"max_depth": None}, {"categorical_features": [1]}])
def test_trees_that_cannot_be_swept_are_walked(settings):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=900), rng.integers(9, size=900)]
    model = AdaptBoost("squared", n_rounds=6, min_samples_leaf=1, **settings)
    trees = model.fit(X, rng.normal(size=900))._ensemble.stages[0][1]
    X[:9, 1] = np.nan
    assert_array_equal(trees.scores(X, Team(None)).T, reference.predict(trees, X))


@pytest.mark.parametrize(
    ("name", "value"), [("child", 0), ("child", 10**6), ("feature", 4), ("roots", -1)]
)
def test_a_damaged_forest_is_refused(forest, name, value):
    array = getattr(forest, name).copy()
    array[0] = value
    with pytest.raises(ValueError, match="damaged"):
        replace(forest, **{name: array}).scores(np.zeros((2, 4)), Team(None))


@pytest.mark.parametrize(
    ("container", "name"), [(np.asarray, "offsets"), (sparse.csr_array, "indptr")]
)
def test_damaged_bins_are_refused(container, name):
    X = np.random.default_rng(0).normal(size=(60, 3))
    fitter = pickle.loads(pickle.dumps(ResidualFitter(container(X))))
    assert fitter.fit(X[:, 0]).predict(X).std() > 0.5
    getattr(fitter._learner.bins, name)[1] = 10**6
    with pytest.raises(ValueError, match="malformed"):
        fitter.fit(X[:, 0])
