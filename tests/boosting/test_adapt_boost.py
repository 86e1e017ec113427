import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import losses as reference
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1, make_multilabel_classification
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import objadapt as oa
from objadapt import AdaptBoost
from objadapt.losses import (
    Absolute,
    Huber,
    InstancewiseMargin,
    LabelwiseMargin,
    Logistic,
    Loss,
    PointwiseLoss,
    Quantile,
    Squared,
)

LOSSES = [Squared(), Absolute(), Quantile(0.9)]
X, y = make_friedman1(400, 6, noise=1, random_state=0)
Y = np.c_[y, 100 * X[:, 0] ** 2]


def objective(weights, y, scores, sample_weight=None):
    pairs = zip(weights, LOSSES, strict=True)
    return sum(w * loss.value(y, scores, sample_weight) for w, loss in pairs)


@pytest.fixture(scope="module")
def parent():
    return AdaptBoost(LOSSES, n_rounds=20, max_depth=3, random_state=0).fit(X, y)


@pytest.mark.parametrize("target", [y, Y / 10])
def test_a_float_step_is_algorithm_2(target):
    w, alpha, epsilon, n_rounds = [0.7, 1.2, 1.6], 3.0, 0.05, 40
    models = [DecisionTreeRegressor(max_depth=2), KNeighborsRegressor(9), KNeighborsRegressor(3)]
    models = [model.fit(X, target - target.mean(axis=0)) for model in models]
    X_all, n = np.r_[X, X[::-1] ** 2], len(X)
    f = [np.zeros((2 * n, *target.shape[1:])), *(model.predict(X_all) for model in models)]
    w_prime, F, chosen = [1, *w], f[0], set()
    for _ in range(n_rounds):
        R = -sum(w[i] * reference.gradients(LOSSES[i], target, F[:n]) for i in range(3))
        h = [Ridge(alpha).fit(X, R - f[i][:n]).predict(X_all) for i in range(4)]
        best = np.argmax([w_prime[i] * np.sum(R * (f[i] + h[i])[:n]) for i in range(4)])
        F = F + w_prime[best] * epsilon * (f[best] + h[best])
        chosen.add(best)
    assert len(chosen) > 1

    settings = {"weak_learner": "ridge", "alpha": alpha, "step": epsilon, "n_rounds": n_rounds}
    model = AdaptBoost(LOSSES, w, **settings).fit(X, target, elements=models)
    assert_allclose(model.predict(X_all), F, rtol=0, atol=1e-9)
    assert_allclose(model.loss_curve_[-1], objective(w, target, F[:n]))
    other = AdaptBoost(LOSSES, **settings).fit(X, target, elements=models)
    assert_allclose(other.adapt(w).predict(X_all), F, rtol=0, atol=1e-9)


@pytest.mark.parametrize("torque", range(7))
def test_a_few_rounds_match_a_hundred_on_sarcos(data_dir, torque):
    table = np.loadtxt(data_dir / "multitask/sarcos_test.csv", delimiter=",", skiprows=1)
    train, test = np.split(np.random.default_rng(0).permutation(len(table)), [3336])
    X, y = table[:, :21], table[:, 21 + torque]
    y = (y - y.mean()) / y.std()
    parent = AdaptBoost(LOSSES).fit(X[train], y[train])
    for weights in [(0.1, 0.2, 2), (2, 0.3, 0.1), (0.2, 2, 0.5)]:
        scratch = AdaptBoost(LOSSES, weights).fit(X[train], y[train], elements=[])
        child = parent.adapt(weights)
        assert child.n_rounds_ <= 10
        assert child.loss_curve_[-1] <= 1.005 * scratch.loss_curve_[-1]
        ours, theirs = (objective(weights, y[test], m.predict(X[test])) for m in (child, scratch))
        assert ours <= 1.03 * theirs


def test_the_test_error_is_that_of_scikit_learns_boosting():
    X, y = make_friedman1(8000, 10, noise=1, random_state=0)
    peer = HistGradientBoostingRegressor(max_depth=6, max_leaf_nodes=None, early_stopping=False)
    ours, theirs = (
        Squared().value(y[4000:], model.fit(X[:4000], y[:4000]).predict(X[4000:]))
        for model in (AdaptBoost("squared"), peer)
    )
    assert ours <= 1.05 * theirs


@pytest.mark.parametrize("learner", ["tree", "ridge", "sgd", DecisionTreeRegressor(max_depth=2)])
@pytest.mark.parametrize("target", [y, Y, y[:, None]], ids=["flat", "two", "column"])
def test_the_curve_falls_and_ends_at_the_objective_of_the_predictions(learner, target):
    weight = np.arange(len(X)) % 4
    model = AdaptBoost(LOSSES, weak_learner=learner, n_rounds=6, alpha=1, random_state=0)
    model.fit(X, target, weight)
    assert len(model.loss_curve_) == 7
    for weights in np.random.default_rng(0).random((6, 3)):
        model = model.adapt(weights, 2)
        assert (np.diff(model.loss_curve_) <= 1e-9).all()
        assert_allclose(model.loss_curve_[-1], objective(weights, target, model.predict(X), weight))


def test_linear_elements_reach_the_optimum_in_a_few_rounds():
    weights, A = (0.1, 0.2, 2), np.c_[X, np.ones(len(X))]
    parent = AdaptBoost(LOSSES, weak_learner="ridge", learning_rate=1, n_rounds=30).fit(X, y)
    best = minimize(lambda w: objective(weights, y, A @ w), np.linalg.lstsq(A, y, rcond=None)[0])
    assert parent.adapt(weights).loss_curve_[-1] <= 1.01 * best.fun


def test_linear_elements_may_be_extrapolated_and_others_may_not():
    half = LinearRegression().fit(X, y / 2)
    model = AdaptBoost("squared", n_rounds=0)
    assert_allclose(model.fit(X, y, elements=[half]).element_weights_, 2)
    assert_allclose(model.fit(X, y, elements=[make_pipeline(half)]).element_weights_, 1)


def test_a_linear_element_that_is_constant_up_to_rounding_is_not_blown_up():
    flat = LinearRegression().fit(X, 1 + 1e-15 * y)
    model = AdaptBoost("squared", n_rounds=0).fit(X, y, elements=[flat])
    assert_allclose(model.predict(X), y.mean())


def test_a_useless_element_is_left_out():
    good = KNeighborsRegressor().fit(X, y)
    bad = KNeighborsRegressor(1).fit(X, 1e3 * y[::-1])
    model = AdaptBoost(LOSSES, n_rounds=0).fit(X, y, elements=[good, bad, bad])
    assert model.element_weights_[1:].max() < 1e-3
    assert model.loss_curve_[0] <= objective([1, 1, 1], y, good.predict(X))


def test_the_mix_of_flexible_elements_follows_the_weights():
    # The objective is the same at both weights, so the training rows alone cannot move the mix.
    trees = [DecisionTreeRegressor(max_depth=5, max_features=3, random_state=i) for i in (0, 1)]
    elements = [tree.fit(X, y) for tree in trees]
    first, second = (
        AdaptBoost(["squared"] * 2, weights, n_rounds=0).fit(X, y, elements=elements)
        for weights in ([9, 1], [1, 9])
    )
    assert first.element_weights_[0] > second.element_weights_[0] + 0.1
    assert second.element_weights_[1] > first.element_weights_[1] + 0.1
    assert min(first.score(X, y), second.score(X, y)) > max(e.score(X, y) for e in elements)


def test_foreign_elements_see_the_callers_frame():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    picker = make_column_transformer(("passthrough", ["d", "a"]))
    element = make_pipeline(picker, KNeighborsRegressor()).fit(frame, y)
    model = AdaptBoost(LOSSES, n_rounds=3).fit(frame, y, elements=[element] * 3)
    assert_allclose(model.loss_curve_[-1], objective([1, 1, 1], y, model.predict(frame)))


def test_without_rounds_each_output_gets_its_best_constant():
    Y = np.c_[1e9 + y, 1e-9 * y][:399]
    for loss, best in [(Squared(), Y.mean(axis=0)), (Quantile(0.9), np.sort(Y, axis=0)[359])]:
        assert_allclose(
            AdaptBoost(loss, n_rounds=0).fit(X[:399], Y).predict(X)[0], best, rtol=1e-10
        )


def test_targets_on_a_kink_do_not_stall_the_rounds():
    counts = np.maximum(np.round(y - 18), 0)
    curve = AdaptBoost("absolute", n_rounds=40, min_samples_leaf=5).fit(X, counts).loss_curve_
    assert curve[-1] < 0.5 * curve[0]


def test_alpha_penalises_searched_leaves_as_it_does_means():
    fits = [AdaptBoost(loss, n_rounds=3, alpha=30).fit(X, y) for loss in (Squared(), Huber(1e9))]
    assert_allclose(fits[0].predict(X), fits[1].predict(X))


def test_the_logistic_loss_gives_finite_log_odds_on_separable_rows():
    scores = AdaptBoost(Logistic(), n_rounds=30).fit(X, X[:, 0] > 0.5).predict(X)
    assert np.mean((scores > 0) == (X[:, 0] > 0.5)) > 0.99
    assert 2 < abs(scores).max() < 4


@pytest.mark.parametrize("learner", ["tree", "sgd"])
def test_the_margin_losses_learn_to_rank(learner):
    X, Y = make_multilabel_classification(300, n_classes=5, random_state=0)
    losses = [LabelwiseMargin(), InstancewiseMargin()]
    model = AdaptBoost(losses, weak_learner=learner, n_rounds=15, random_state=0)
    child = model.fit(X[:200], Y[:200]).adapt([1, 3])
    assert (np.diff(child.loss_curve_) < 0).all()
    assert oa.metrics.macro_auc(Y[200:], child.predict(X[200:])) > 0.75


def test_a_direction_that_the_loss_ignores_is_not_followed():
    X, Y = make_multilabel_classification(100, random_state=0)
    assert abs(AdaptBoost(InstancewiseMargin(), n_rounds=0).fit(X, Y).predict(X)).max() < 1e-9


def test_a_foreign_learner_may_impute():
    holes = np.where(X < 0.1, np.nan, X)
    model = AdaptBoost("squared", weak_learner=make_pipeline(SimpleImputer(), Ridge()), n_rounds=9)
    assert model.fit(holes, y).score(holes, y) > 0.4


class PlainHuber(PointwiseLoss):
    def __init__(self, delta):
        self.delta = delta

    def entry_values(self, y, f):
        return reference.values(Huber(self.delta), y, f)

    def entry_gradients(self, y, f):
        return np.clip(f - y, -self.delta, self.delta)


class Poisson(PointwiseLoss):
    def entry_values(self, y, f):
        return np.exp(f) - y * f

    def entry_gradients(self, y, f):
        return np.exp(f) - y


class Doubled(Squared):
    def entry_values(self, y, f):
        return (f - 2 * y) ** 2 / 2

    def entry_gradients(self, y, f):
        return f - 2 * y


class Broken(Loss):
    def __init__(self, number=1.0, slope=0.0):
        self.number, self.slope = number, slope

    def value(self, y, f, sample_weight=None):
        return self.number

    def gradient(self, y, f, sample_weight=None):
        return self.slope if self.slope is None else np.full(f.shape, self.slope)


def test_a_loss_in_plain_python_equals_its_compiled_twin():
    fits = [
        AdaptBoost([kind(2.0), Squared()], n_rounds=5).fit(X, Y) for kind in (Huber, PlainHuber)
    ]
    assert_allclose(fits[0].predict(X), fits[1].predict(X))


def test_a_loss_that_overflows_on_a_trial_step_is_still_minimised():
    model = AdaptBoost(Poisson(), n_rounds=0).fit(X, 1e4 * y)
    assert_allclose(np.exp(model.predict(X)), 1e4 * y.mean())


def test_a_subclass_of_a_compiled_loss_is_obeyed():
    assert_allclose(AdaptBoost(Doubled(), n_rounds=0).fit(X, y).predict(X), 2 * y.mean())


def test_adapt_shares_and_leaves_the_parent_alone(parent):
    before = pickle.dumps(parent)
    child = parent.adapt([0.1, 0.2, 2])
    assert pickle.dumps(parent) == before
    assert child.weights == [0.1, 0.2, 2]
    assert child._data is parent._data
    assert all(a is b for a, b in zip(child.elements_, parent.elements_, strict=True))
    assert np.mean(y <= child.predict(X)) > np.mean(y <= parent.predict(X)) + 0.1


def test_a_chain_of_adaptations_stays_cheap(parent):
    model = parent
    for weights in np.random.default_rng(0).random((15, 3)):
        model = model.adapt(weights)
        assert sum(len(stage.roots) for _, stage in model._ensemble.stages) <= 20 + 3 * 5


def test_threads_may_adapt_one_model_at_once(parent):
    def run(_):
        return parent.adapt([1, 2, 3]).predict(X)

    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(run, range(6))), [run(0)] * 6)


@pytest.mark.parametrize("learner", ["tree", "sgd"])
@pytest.mark.parametrize("route", ["pickle", "save"])
def test_a_stored_model_holds_no_data_and_adapts_when_given_it(learner, route, tmp_path):
    model = AdaptBoost(LOSSES, weak_learner=learner, n_rounds=4, early_stopping=True).fit(X, y)
    if route == "save":
        oa.save(model, tmp_path / "model")
        loaded = oa.load(tmp_path / "model")
    else:
        assert X[7].tobytes() not in pickle.dumps(model)
        loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="X=X, y=y"):
        loaded.adapt([1, 0, 2])
    expected = model.adapt([1, 0, 2]).predict(X)
    assert_array_equal(loaded.adapt([1, 0, 2], X=X, y=y).predict(X), expected)
    assert_array_equal(copy.deepcopy(model).adapt([1, 0, 2]).predict(X), expected)


def test_early_stopping_keeps_the_best_round():
    settings = {"learning_rate": 0.5, "min_samples_leaf": 2, "random_state": 0}
    model = AdaptBoost("squared", n_rounds=500, early_stopping=True, **settings).fit(X, y)
    assert 0 < model.n_rounds_ < 100
    assert model.validation_curve_.argmin() == model.n_rounds_
    held_out = model._data.held_out.index
    assert len(held_out) == 40
    assert_allclose(
        model.validation_curve_[-1], Squared().value(y[held_out], model.predict(X[held_out]))
    )


def test_the_domain_is_in_the_units_of_each_loss():
    model = AdaptBoost([Squared(), Quantile(0.5), Quantile(0.9)])
    domain = model.weight_domain(X, y)
    levels = np.array([y.var() / 2, np.mean(abs(y - np.median(y))) / 2])
    assert_allclose([domain.low[:2], domain.high[:2]], [0.01 / levels, 100 / levels])
    assert domain.names == ("squared", "quantile_2", "quantile_3")
    assert domain.log.all()
    assert_allclose(model.weight_domain(X, np.full(len(X), 0.1)).high, 100)
    assert not hasattr(model, "n_features_in_")


def test_the_trainer_refits_as_fit_does(parent):
    model = clone(parent).set_params(weak_learner="sgd")
    arm = model.weight_trainer(X, y, mode="refit")(np.array([1, 2, 3.0]), parent)
    assert not hasattr(model, "n_features_in_")
    expected = model.set_params(weights=[1, 2, 3]).fit(X, y, elements=[])
    assert_array_equal(arm.predict(X), expected.predict(X))


@pytest.mark.parametrize(("mode", "n_elements", "first"), [("boost", 3, 5), ("warm", 0, 20)])
def test_the_trainer_builds_on_the_nearest_model(parent, mode, n_elements, first):
    train = clone(parent).weight_trainer(X, y, mode=mode)
    a = train([1, 1, 1], None)
    b = train([1, 1, 1.1], a)
    assert (len(b.elements_), a.n_rounds_, b.n_rounds_) == (n_elements, first, 5)
    assert b.loss_curve_[-1] < train([1, 1, 1.1], None).loss_curve_[-1]


def test_a_final_model_keeps_the_elements_only_if_the_features_are_the_same(parent):
    arm = clone(parent).weight_trainer(X[:300], y[:300], mode="boost")([1, 1, 1], None)
    for features, kept in [(X, True), (X[:, ::-1], False), (X[:, :3], False)]:
        final = clone(parent).weight_trainer(features, y, mode="boost")([1, 1, 1], arm)
        assert (final.elements_[0] is arm.elements_[0]) == kept
        assert_allclose(final.loss_curve_[-1], objective([1, 1, 1], y, final.predict(features)))


@pytest.mark.parametrize(
    ("settings", "elements", "error", "message"),
    [
        ({"weights": [1, 1]}, None, ValueError, "length 2 for 3 losses"),
        ({"weights": [1, -1, 1]}, None, ValueError, r"weights\[1\] is negative"),
        ({"weights": [0, 0, 0]}, None, ValueError, "all zero"),
        ({"weights": [1, np.nan, 1]}, None, ValueError, "weights contains NaN"),
        ({"losses": []}, None, ValueError, "losses is empty"),
        ({"losses": [np.abs]}, None, TypeError, r"losses\[0\] must be"),
        ({"losses": "logistic"}, None, ValueError, "needs 0 and 1"),
        ({"losses": Broken(np.nan)}, None, ValueError, "Broken.* NaN or infinite value"),
        ({"losses": Broken(1, np.nan)}, None, ValueError, "Broken.* NaN or infinite gradient"),
        ({"losses": Broken(1, None)}, None, ValueError, "one number for each score"),
        ({"step": "exact"}, None, ValueError, "step must be"),
        ({"step": 1e30}, [], ValueError, "float step is small enough"),
        ({"learning_rate": 0}, None, ValueError, "learning_rate"),
        ({"n_rounds": 1.5}, None, TypeError, "n_rounds"),
        ({"early_stopping": "auto"}, None, TypeError, "early_stopping"),
        ({}, [Ridge().fit(X, y)], ValueError, "1 models for 3 losses"),
        ({}, [Ridge().fit(X, Y)] * 3, ValueError, r"elements\[0\].predict has shape \(400, 2\)"),
        ({}, [DummyRegressor()] * 3, ValueError, r"elements\[0\] is not fitted"),
        ({}, [1, 2, 3], TypeError, "no predict method"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(parent, settings, elements, error, message):
    model = copy.deepcopy(parent).set_params(**settings)
    with pytest.raises(error, match=message):
        model.fit(X, y, elements=elements)
    assert_array_equal(model.predict(X), parent.predict(X))


@parametrize_with_checks(
    [
        AdaptBoost(["squared", "huber"], n_rounds=4, learning_rate=0.5),
        AdaptBoost(["squared"], weak_learner="ridge", n_rounds=3, learning_rate=1),
        AdaptBoost(["squared"], weak_learner="sgd", n_rounds=2, learning_rate=1),
    ],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("learner", ["ridge", "sgd"])
@pytest.mark.parametrize("losses", [[Absolute(), Quantile(0.8)], [Squared(), Huber()]])
def test_linear_learners_give_sparse_rows_the_model_of_their_dense_copy(learner, losses):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.3, (200, 12)) * 1.0
    y = X @ rng.integers(-2, 3, 12) + rng.integers(-1, 2, 200)
    model = AdaptBoost(losses, weak_learner=learner, learning_rate=1, random_state=0)
    found = [model.fit(rows, y).predict(rows) for rows in (X, sparse.csr_array(X))]
    assert_allclose(*found, atol=1e-6)


def test_a_search_asks_each_element_about_the_validation_rows_once(monkeypatch):
    X, y = make_friedman1(300, random_state=0)
    elements, asked = [Ridge(alpha).fit(X[:200], y[:200]) for alpha in (1, 30)], []
    predict = Ridge.predict
    monkeypatch.setattr(
        Ridge, "predict", lambda m, rows: asked.append(len(rows)) or predict(m, rows)
    )
    search = oa.ObjectiveSearch(AdaptBoost([Squared(), Absolute()]), "rmse", n_duels=4)
    search.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:], elements=elements)
    assert asked.count(100) == 2
    errors = search.predict(X[200:]) - y[200:]
    assert search.best_score_ == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-12)
