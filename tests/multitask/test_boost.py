"""MultiTaskBoost."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import objadapt as oa
from objadapt.losses import Quantile

_rng = np.random.default_rng(0)
X, TASK, NOISE = _rng.normal(size=(3000, 4)), _rng.integers(40, size=3000), _rng.normal(size=3000)
SLOPES, LEVELS = 0.6 * _rng.normal(size=(2, 40))
SHARED = np.sin(2 * X[:, 0])
F = SHARED + SLOPES[TASK] * X[:, 1] + LEVELS[TASK]
OLD, NEW = slice(2000), slice(2000, None)


def fitted(y, *losses, **settings):
    return oa.MultiTaskBoost(*losses, random_state=0, **settings).fit(
        X[OLD], y[OLD], task=TASK[OLD]
    )


def error(model, truth=F):
    return np.sqrt(np.mean((model.predict(X[NEW], task=TASK[NEW]) - truth[NEW]) ** 2))


def test_it_beats_each_of_its_parts_and_stops():
    y = F + 0.3 * NOISE
    both, linear = fitted(y), oa.MultiTaskRidgeCV().fit(X[OLD], y[OLD], task=TASK[OLD])
    assert error(both) < min(0.15, error(linear) / 3, error(fitted(y, coupling=False)) / 1.5)
    assert 10 <= both.n_rounds_ < 500
    assert np.sqrt(np.mean((both.out_of_fold() - y[OLD]) ** 2)) == pytest.approx(0.35, abs=0.04)


@pytest.mark.parametrize("coupling", ["auto", oa.Isotropic(0.9)])
def test_without_rounds_it_is_the_linear_model(coupling):
    y, Z = F + NOISE, (X - X[OLD].mean(axis=0)) / X[OLD].std(axis=0)
    everything = [(np.arange(2000), np.arange(2000))]
    boost = fitted(y, coupling=coupling, max_rounds=0, cv=everything)
    ridge = oa.MultiTaskRidgeCV(coupling=coupling).fit(Z[OLD], y[OLD], task=TASK[OLD])
    assert_allclose(boost.predict(X, task=TASK), ridge.predict(Z, task=TASK), atol=1e-6)


def test_out_of_fold_has_not_seen_its_rows():
    model = fitted(NOISE, max_rounds=50, cv=KFold(4))
    assert np.corrcoef(model.out_of_fold(), NOISE[OLD])[0, 1] < 0.05


def test_an_unseen_task_gets_the_mean_task():
    model = fitted(F + 0.3 * NOISE)
    guess = model.predict(X[NEW], task=np.full(1000, 99))
    assert np.abs(guess - SHARED[NEW] - LEVELS.mean() - SLOPES.mean() * X[NEW, 1]).mean() < 0.12


def test_logistic_gives_probabilities():
    truth = special.expit(2 * F)
    assert error(fitted(np.random.default_rng(1).random(3000) < truth, "logistic"), truth) < 0.13


@pytest.mark.parametrize("scale", [0.3, 1e7])
def test_poisson_gives_rates(scale):
    model = fitted(np.random.default_rng(1).poisson(scale * np.exp(F / 2)), "poisson")
    gaps = np.log(model.predict(X[NEW], task=TASK[NEW]) / scale) - F[NEW] / 2
    assert np.abs(gaps).mean() < (0.35 if scale < 1 else 0.05)


def test_it_adapts_in_a_few_rounds():
    y, losses = 1000 * (F + 0.5 * NOISE), ["squared", Quantile(0.9)]
    parent = fitted(y, losses, (1, 0))
    before, child = parent.predict(X, task=TASK), parent.adapt((0, 1))
    assert child.n_rounds_ <= parent.n_rounds_ + 30
    assert_array_equal(parent.predict(X, task=TASK), before)
    guess, fresh = (m.predict(X[NEW], task=TASK[NEW]) for m in (child, fitted(y, losses, (0, 1))))
    assert np.mean(y[NEW] < guess) == pytest.approx(0.9, abs=0.04)
    assert losses[1].value(y[NEW], guess) < 1.05 * losses[1].value(y[NEW], fresh)
    with pytest.raises(ValueError, match="training data"):
        pickle.loads(pickle.dumps(parent)).adapt((0, 1))


def test_in_a_search():
    def fewer_shortfalls(y, a, b):
        return Quantile(0.9).value(y, a) < Quantile(0.9).value(y, b)

    y, model = F + NOISE, oa.MultiTaskBoost(["squared", Quantile(0.9)], task_column=0)
    search = oa.ObjectiveSearch(model, fewer_shortfalls, n_duels=6, random_state=0)
    rows = np.c_[TASK, X]
    assert np.mean(y[NEW] < search.fit(rows[OLD], y[OLD]).predict(rows[NEW])) > 0.75


def test_a_raw_frame_on_any_number_of_threads():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"shop": TASK.astype(str), "kind": np.where(X[:, 2] > 0, "a", "b")})
    frame = frame.assign(
        x=np.where(NOISE > 2, np.inf, X[:, 0]), z=np.where(NOISE < -2, np.nan, X[:, 1])
    )
    y = F + (X[:, 2] > 0)
    one, two = (
        oa.MultiTaskBoost(task_column="shop", n_jobs=n, random_state=0).fit(frame[OLD], y[OLD])
        for n in (1, 2)
    )
    assert_array_equal(one.predict(frame), two.predict(frame))
    assert one.score(frame[NEW], y[NEW]) > 0.9


@pytest.mark.parametrize(
    ("losses", "y", "message"),
    [("poisson", F, "0 or more"), ("gamma", 0 * F, "above 0"), ("logistic", F, "0 and 1")],
)
def test_bad_targets(losses, y, message):
    with pytest.raises(ValueError, match=message):
        fitted(y, losses)


@parametrize_with_checks(
    [oa.MultiTaskBoost(max_rounds=20)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows fall into other folds"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
