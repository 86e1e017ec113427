"""Penalties by marginal likelihood, against the dense covariance of the mixed model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import RidgeCV

import objadapt as oa
from objadapt.multitask._data import Entries
from objadapt.multitask._solvers.mixed import MixedFit, Roots

pytestmark = pytest.mark.filterwarnings("error")


def grouped(n=300, d=4, n_tasks=12, spread=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X, task = rng.normal(size=(n, d)), rng.permutation(np.arange(n) ** 2 * n_tasks // n**2)
    W = rng.normal(size=d) + spread * rng.normal(size=(n_tasks, d))
    y = np.sum(X * W[task], axis=1) + rng.normal(size=n_tasks)[task] + 0.5 * rng.normal(size=n)
    return X, y, task


def roots_of(X, y, task, weight):
    data = Entries(
        X=X, y=y, weight=weight, row=np.arange(len(y)), task=task, n_tasks=task.max() + 1
    )
    return data, Roots.of(data, data.counts, centre=True)


def covariance(Z, task, ratio):
    return Z @ Z.T * (ratio + np.equal.outer(task, task))


def dense_log_likelihood(roots, X, y, task, weight, own, shared):
    Z, y = np.c_[np.ones(len(X)), X - roots.origin], (y - roots.level) / roots.sizes[-1]
    C = (Z * own) @ Z.T * np.equal.outer(task, task) + (Z * shared) @ Z.T
    root = np.sqrt(weight / weight.mean())
    C, y = C * np.outer(root, root) + np.eye(len(y)), y * root
    return -(np.linalg.slogdet(C)[1] + len(y) * np.log(y @ np.linalg.solve(C, y) / len(y))) / 2


@pytest.mark.parametrize("d", [1, 4, 50])  # tasks both longer and shorter than d, and than 40
def test_the_likelihood_its_gradient_and_the_errors(d):
    (X, y, task), rng = grouped(d=d, n_tasks=7), np.random.default_rng(1)
    weight, basis, ratio = rng.uniform(1, 5, len(y)), rng.uniform(0.3, 2, d + 1), 3.0
    data, roots = roots_of(X, y, task, weight)
    fit = MixedFit(roots, basis, ratio)

    def dense(logs):
        return dense_log_likelihood(roots, X, y, task, weight, *np.exp(logs).reshape(2, -1))

    point = np.log(np.r_[basis**2, ratio * basis**2])
    assert fit.log_likelihood == pytest.approx(dense(point), rel=1e-9)
    direction = rng.normal(size=len(point))
    slope = (dense(point + 1e-5 * direction) - dense(point - 1e-5 * direction)) / 2e-5
    assert fit.slopes()[0] @ direction == pytest.approx(slope, rel=1e-5)

    K = covariance(np.c_[np.ones(len(X)), X - roots.origin] * basis, task, ratio)
    inverse = np.linalg.inv(K + np.diag(weight.mean() / weight))
    dual = inverse @ (y - roots.level)
    assert_allclose(data.predict(fit.solution()), roots.level + K @ dual, atol=1e-8)
    left_out = np.average((dual / inverse.diagonal()) ** 2, weights=weight)
    assert fit.leave_one_out(data) == pytest.approx(left_out, rel=1e-7)
    assert_allclose(fit.uncertainty().at(X, task), (K - K @ inverse @ K).diagonal(), atol=1e-8)


@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([True, False, "coupled", "auto"]))
def test_the_fitted_attributes_name_the_model(seed, d, intercept):
    X, y, task = grouped(60, d, 5, seed=seed)
    X = X * 10.0 ** (np.arange(d) % 4) + 3
    model = oa.MultiTaskRidgeCV(fit_intercept=intercept).fit(X, y, task=task)
    three = {"coupling": model.best_coupling_, "fit_intercept": model.fit_intercept_}
    five = three | {
        "intercept_alpha": model.intercept_alpha_,
        "feature_scales": model.feature_scales_,
    }
    for settings in three, five:
        again = oa.MultiTaskRidge(model.alpha_, **settings).fit(X, y, task=task)
        assert_allclose(again.predict(X, task=task), model.predict(X, task=task), atol=1e-4)


def test_the_penalty_follows_how_far_the_tasks_differ():
    def deviation(spread):
        X, y, task = grouped(2000, n_tasks=40, spread=spread)
        coef = oa.MultiTaskRidgeCV().fit(X, y, task=task).coef_
        return coef.std(axis=0).mean()

    assert deviation(0) < 0.02
    assert deviation(0.5) == pytest.approx(0.5, abs=0.08)


def test_intercept_alpha_and_feature_scales_against_brute_force():
    X, y, task = grouped(80, 3, 4)
    scales, A = np.array([2, 0.1, 1]), np.eye(4) - 0.9 / 4
    model = oa.MultiTaskRidge(
        3.0, coupling=oa.Isotropic(0.9), intercept_alpha=0.5, feature_scales=scales
    ).fit(X, y, task=task)
    Z = np.c_[np.ones(80), X - X.mean(axis=0)]
    D = (np.eye(4)[task][:, :, None] * Z[:, None]).reshape(80, -1)
    z = np.linalg.solve(D.T @ D + np.kron(A, np.diag([0.5, *3 / scales**2])), D.T @ (y - y.mean()))
    assert_allclose(model.predict(X, task=task), y.mean() + D @ z, atol=1e-9)


@pytest.mark.parametrize(
    "settings", [{}, {"cv": 3}, {"coupling": "learned"}, {"task_weight": "mean"}]
)
def test_intervals_hold_their_share(settings):
    X, y, task = grouped(3000, 5, 100)
    model = oa.MultiTaskRidgeCV(**settings).fit(X[:1000], y[:1000], task=task[:1000])
    predicted, std = model.predict(X[1000:], task=task[1000:], return_std=True)
    held = np.mean(np.abs(predicted - y[1000:]) < 1.2816 * std)
    assert 0.76 < held < (0.88 if settings else 0.84)  # a fold's model has seen fewer rows
    assert_allclose(
        model.predict(sparse.csr_array(X[1000:]), task=task[1000:], return_std=True)[1], std
    )
    known, new = model.predict(X[[0, 0]], task=[0, -1], return_std=True)[1]
    assert new > 1.5 * known


def test_intervals_with_shared_inputs_follow_each_targets_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    Y = X @ rng.normal(size=(4, 3)) + rng.normal(size=(900, 3)) * [0.1, 1, 5]
    std = oa.MultiTaskRidgeCV().fit(X, Y).predict(X[:50], return_std=True)[1]
    assert_allclose(std.mean(axis=0), [0.1, 1, 5], rtol=0.1)


@pytest.mark.parametrize("with_tasks", [False, True])
def test_the_unit_of_the_weights_does_not_matter(with_tasks):
    X, y, task = grouped(120, 20, 3)
    ids = {"task": task} if with_tasks else {}
    a, b, c = (
        oa.MultiTaskRidgeCV().fit(X, y, np.full(120, w), **ids).coef_ for w in (1, 1e-8, 1e8)
    )
    assert_allclose(b, a, atol=1e-6)
    assert_allclose(c, a, atol=1e-6)


@pytest.mark.parametrize("cv", [None, 3])
def test_a_unix_time_does_not_ruin_the_penalty_of_the_other_columns(cv):
    X, y, task = grouped(1200, 6, 8, spread=0)
    stamped = np.c_[X, 1.7e12 + 3e10 * np.random.default_rng(0).random(1200)]
    plain, timed = (
        oa.MultiTaskRidgeCV(cv=cv)
        .fit(Z[:600], y[:600], task=task[:600])
        .score(Z[600:], y[600:], task=task[600:])
        for Z in (X, stamped)
    )
    assert timed > plain - 0.01


def test_clean_and_noisy_targets_get_their_own_alphas():
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(600, 60)), rng.normal(size=(60, 40)) * np.repeat([1, 0.02], [5, 35])
    Y = X @ W + rng.normal(size=(600, 40))
    Y = (Y - Y[:100].mean(axis=0)) / Y[:100].std(axis=0)
    models = oa.MultiTaskRidgeCV(), RidgeCV(np.logspace(-3, 5, 17), alpha_per_target=True)
    ours, peer = (model.fit(X[:100], Y[:100]).score(X[100:], Y[100:]) for model in models)
    assert ours > peer - 0.02
    assert isinstance(models[0].best_coupling_, oa.Separate)


def test_a_learned_coupling_is_tried_only_where_the_tasks_vary_along_few_directions():
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(1200, 12)), np.arange(1200) % 120
    few = rng.normal(size=(120, 1)) @ rng.normal(size=(1, 12))
    for W, learned in (few, True), (rng.normal(size=(120, 12)), False):
        y = np.sum(X * W[task], axis=1) + rng.normal(size=1200)
        model = oa.MultiTaskRidgeCV().fit(X, y, task=task)
        assert isinstance(model.best_coupling_, oa.Learned) == learned


def test_the_edge_of_stated_alphas_is_remarked_on():
    X, y, task = grouped()
    with pytest.warns(UserWarning, match="least of alphas"):
        oa.MultiTaskRidgeCV([30, 300, 3000], coupling=None).fit(X, y, task=task)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feature_scales": [1, 2]}, "feature_scales"),
        ({"feature_scales": [1, 2, -1, 1]}, "feature_scales"),
        ({"intercept_alpha": -1}, "intercept_alpha"),
        ({"coupling": oa.Separate([1, 2])}, "2 weights for 12 tasks"),
        ({"coupling": oa.Separate(np.zeros(12))}, "above 0"),
    ],
)
def test_bad_settings(settings, message):
    X, y, task = grouped()
    with pytest.raises(ValueError, match=message):
        oa.MultiTaskRidge(**settings).fit(X, y, task=task)
