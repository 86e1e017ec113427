"""What a fitted model keeps of the caller's arrays, and how it reads frames of targets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import objadapt as oa

X = np.random.default_rng(0).normal(size=(80, 3))
Y = X[:, :2] + X[:, 2:] ** 2
BOOSTER = oa.AdaptBoost(["squared", "huber"], n_rounds=3, min_samples_leaf=5, random_state=0)
KINDS = pytest.mark.parametrize("kind", [np.array, sparse.csr_array])


def overwrite(*arrays):
    for array in arrays:
        values = array.data if sparse.issparse(array) else array
        values[:] = values[::-1].copy()


@KINDS
@pytest.mark.parametrize("learner", ["tree", "ridge", "sgd", DecisionTreeRegressor(max_depth=2)])
def test_adapt_reads_none_of_the_callers_arrays(kind, learner):
    data = kind(X), Y.copy(), np.arange(80.0) + 1
    model = clone(BOOSTER).set_params(weak_learner=learner).fit(*data)
    before = model.adapt([1, 2]).predict(X)
    overwrite(*data)
    assert_array_equal(model.adapt([1, 2]).predict(X), before)


@KINDS
@pytest.mark.parametrize("learner", ["tree", "ridge", KNeighborsRegressor()])
def test_a_residual_fitter_reads_x_once(kind, learner):
    fitter = oa.ResidualFitter(features := kind(X), learner)
    before = fitter.fit(Y).predict(X)
    overwrite(features)
    assert_array_equal(fitter.fit(Y).predict(X), before)


@KINDS
@pytest.mark.parametrize("ranker", [oa.LIMO(), oa.MarginRanker(), oa.MarginRanker(kernel="rbf")])
def test_a_fitted_ranker_reads_none_of_the_callers_arrays(kind, ranker):
    data = kind(X), Y > 1, np.arange(80.0) + 1
    model = clone(ranker).fit(*data)
    before = model.decision_function(X), model.predict(X)
    overwrite(*data)
    assert_array_equal((model.decision_function(X), model.predict(X)), before)


def test_a_frames_targets_are_matched_by_name():
    frame = pd.DataFrame(Y, columns=["u", "v"])
    model, turned = clone(BOOSTER).fit(X, frame), frame[["v", "u"]]
    assert model.score(X, turned) == oa.metrics.r2(Y, model.predict(X))
    assert_array_equal(
        model.adapt([1, 2], X=X, y=turned).predict(X), model.adapt([1, 2]).predict(X)
    )
    assert model.fit(X, turned.to_numpy()).score(X, turned) == model.score(X, turned.to_numpy())


@KINDS
def test_a_final_model_drops_elements_that_saw_rescaled_features(kind):
    arm = BOOSTER.weight_trainer(X[:60], Y[:60], mode="boost")([1, 1], None)
    for factor in 1, 2:
        final = BOOSTER.weight_trainer(kind(X * factor), Y, mode="boost")([1, 1], arm)
        assert (final.elements_[0] is arm.elements_[0]) == (factor == 1)
