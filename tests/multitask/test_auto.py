"""Penalties from the data under any loss, and data in awkward units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.metrics import log_loss

import objadapt as oa

_rng = np.random.default_rng(0)
X, TASK, NOISE = _rng.normal(size=(1600, 8)), _rng.integers(40, size=1600), _rng.normal(size=1600)
F = np.sum(X * (0.4 + 0.15 * _rng.normal(size=(40, 8)))[TASK], axis=1) + 0.5 * np.sin(TASK)
OLD, NEW = slice(800), slice(800, None)


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber"])
@pytest.mark.parametrize("coupling", [None, oa.Isotropic(0.99)])
def test_auto_follows_the_scale_of_the_target(loss, coupling):
    errors = []
    for scale in (1e-4, 1, 1e5):
        model = oa.MultiTaskRegressor("auto", loss=loss, coupling=coupling)
        model.fit(X[OLD], scale * (F + NOISE + 50)[OLD], task=TASK[OLD])
        errors.append(np.std(model.predict(X[NEW], task=TASK[NEW]) / scale - F[NEW]))
    assert max(errors) < 0.55


def test_the_choice_gives_the_same_classifier_and_beats_a_fixed_alpha():
    y = special.expit(F) > np.random.default_rng(1).random(1600)

    def fitted(*alpha, **settings):
        model = oa.MultiTaskClassifier(*alpha, loss="logistic", **settings)
        return model.fit(X[OLD], y[OLD], task=TASK[OLD])

    auto = fitted("auto")
    again = fitted(auto.alpha_, coupling=auto.best_coupling_, fit_intercept=auto.fit_intercept_)
    assert_allclose(again.coef_, auto.coef_)
    losses = [
        log_loss(y[NEW], m.predict_proba(X[NEW], task=TASK[NEW])) for m in (auto, fitted(1.0))
    ]
    assert losses[0] < min(0.9 * losses[1], log_loss(y[NEW], special.expit(F[NEW])) + 0.04)


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_auto_is_near_the_best_alpha_for_labels(kernel):
    Y = X[:500, :3] + 2 * NOISE[:1500].reshape(500, 3) > 0

    def loss(alpha):
        model = oa.MultiTaskClassifier(alpha, loss="logistic", kernel=kernel).fit(X[:120], Y[:120])
        return log_loss(Y[120:].ravel(), model.predict_proba(X[120:500]).ravel())

    assert loss("auto") < 1.02 * min(map(loss, np.logspace(-2, 3, 8)))


@pytest.mark.parametrize("scale", [0.05, 1, 1e7])
@pytest.mark.parametrize(
    ("loss", "peer"), [("poisson", PoissonRegressor), ("gamma", GammaRegressor)]
)
def test_uncoupled_tasks_are_scikit_learns_glms(loss, peer, scale):
    rng, mean, task = np.random.default_rng(1), scale * np.exp(F / 3), TASK % 2
    y = rng.poisson(mean) if loss == "poisson" else rng.gamma(2, mean / 2)
    model = oa.MultiTaskRegressor(3.0, loss=loss).fit(X, y, task=task)
    for t, own in enumerate((task == 0, task == 1)):
        other = peer(
            alpha=3 / own.sum(),
            solver="newton-cholesky",
            tol=1e-9 * max(scale, 1) if loss == "poisson" else 1e-9,
        ).fit(X[own], y[own])
        assert_allclose(
            [*model.coef_[t], model.intercept_[t]], [*other.coef_, other.intercept_], atol=1e-5
        )


def test_a_loss_of_ones_own_with_counts_near_ten_million():
    class Poisson(oa.losses.PointwiseLoss):
        def entry_values(self, y, f):
            return np.exp(f) - y * f

        def entry_gradients(self, y, f):
            return np.exp(f) - y

    model = oa.MultiTaskRegressor(loss=Poisson()).fit(
        X[:, :1], 1e7 * np.exp(X[:, 0] / 2), task=TASK % 5
    )
    assert_allclose(model.coef_, 0.5, atol=1e-4)


def test_a_kernel_ignores_origins_and_units():
    y, Z = np.sin(X[:, 0]) + X[:, 1], X[:, :2] * [3600, 0.01] + [1.7e9, 0]
    model = oa.MultiTaskKernelRidge(0.01, gamma="scale")
    a, b = (model.fit(rows[:300], y[:300]).predict(rows) for rows in (X[:, :2], Z))
    assert_allclose(a, b, atol=1e-5)
    assert oa.MultiTaskKernelRidgeCV().fit(Z[:200], 100 + y[:200]).score(Z, 100 + y) > 0.95


def test_a_kernel_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(ValueError, match=r"1,000,000 rows would take .* GB.*MultiTaskBoost"):
        oa.MultiTaskKernelRidge().fit(np.zeros((10**6, 1)), np.zeros(10**6))


def test_completion_of_columns_in_different_units():
    table = [40, 27, 0.3, 50_000] + (NOISE[:, None] + 0.7 * X[:, :4]) * [10, 4, 0.05, 12_000]
    gap = X[:, 4:] > 1
    filled = oa.MatrixCompletion().fit_transform(np.where(gap, np.nan, table))
    assert np.sqrt(np.mean(((filled - table) / table.std(axis=0))[gap] ** 2)) < 0.75
    assert (filled == table)[~gap].all()
