"""What reaches a search and its parts: containers, routed metadata, and an estimator's hooks."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import objadapt as oa

ALPHA = oa.Box({"alpha": (0.1, 9)})
ROWS = np.arange(60)
X = np.random.default_rng(0).normal(size=(60, 3))
Y = (X + np.random.default_rng(1).normal(size=X.shape) > 0).astype(float)
NUMBERED = np.column_stack([ROWS, X])


def search(estimator, prefer, **options):
    defaults = {"n_duels": 2, "sampler": "random", "random_state": 0}
    return oa.ObjectiveSearch(estimator, prefer, **defaults | options)


def named(array):
    return dict(zip("abc", array.T, strict=True))


CONTAINERS = {
    "pandas": lambda a: pd.DataFrame(named(a)),
    "sparse frame": lambda a: pd.DataFrame(named(a)).astype(pd.SparseDtype(float, 0)),
    "polars": lambda a: pytest.importorskip("polars").DataFrame(named(a)),
    "arrow": lambda a: pytest.importorskip("pyarrow").table(named(a)),
    "masked": np.ma.masked_array,
    "tensor": lambda a: pytest.importorskip("torch").tensor(a, requires_grad=True),
    "sparse tensor": lambda a: pytest.importorskip("torch").tensor(a).to_sparse(),
}


@pytest.mark.parametrize("kind", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(
    ("estimator", "prefer"),
    [(oa.LIMO(n_epochs=1), "macro_f1"), (oa.AdaptBoost(["squared", "huber"], n_rounds=2), "r2")],
)
def test_every_container_gives_the_same_search(kind, estimator, prefer):
    expected, found = (search(estimator, prefer).fit(f(X), f(Y)) for f in (np.array, kind))
    assert found.history_ == expected.history_
    np.testing.assert_allclose(found.predict(kind(X)), expected.predict(X))
    assert found.score(kind(X), kind(Y)) == pytest.approx(expected.score(X, Y))


@pytest.mark.parametrize("prefer", ["micro_f1", "coverage"])
def test_signs_and_masks_are_read_as_labels_and_nan(prefer):
    hidden, ranker = np.eye(60, 3, dtype=bool) | (ROWS < 9)[:, None], oa.LIMO(n_epochs=1)
    expected = search(ranker, prefer).fit(X, np.where(hidden, np.nan, Y)).history_
    signs = np.ma.masked_array(np.where(hidden, 7, 2 * Y - 1).astype(int), hidden)
    assert search(ranker, prefer).fit(X, signs).history_ == expected


def test_an_estimator_may_predict_signs():
    model, domain = KNeighborsClassifier(), oa.Box({"p": (1, 2)})
    a, b = (search(model, "macro_f1", domain=domain).fit(X, y) for y in (Y, 2 * Y - 1))
    assert a.history_ == b.history_


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_targets_are_matched_by_name(kind):
    frame, model = CONTAINERS[kind], search(Ridge(), "rmse", domain=ALPHA)
    expected = model.fit(X[:40], Y[:40], X_val=X[40:], y_val=Y[40:]).best_score_
    turned = pd.DataFrame(named(Y[40:]))[["c", "a", "b"]]
    model.fit(X[:40], frame(Y[:40]), X_val=X[40:], y_val=turned)
    assert model.best_score_ == pytest.approx(expected)
    assert model.score(X[40:], turned) == pytest.approx(model.score(X[40:], Y[40:]))


def test_groups_may_be_a_range_where_targets_are_missing():
    model, y = (
        search(Ridge(), "r2", domain=ALPHA, cv=GroupKFold(2)),
        np.where(ROWS, X[:, 0], np.nan),
    )
    assert model.fit(X, y, groups=range(60)).history_ == model.fit(X, y, groups=ROWS).history_


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("piped", [False, True])
def test_each_part_gets_what_it_requests_from_an_outer_cross_validate(routing, piped):
    fitted, scored = [], []

    class Spy(Ridge):
        def fit(self, X, y, sample_weight=None):
            fitted.append((X[:, 0], sample_weight))
            return super().fit(X, y)

    def measure(y, guess, sample_weight=None, cost=None):
        scored.append((y, sample_weight, cost))
        return -np.abs(y - guess).mean()

    model = Spy().set_fit_request(sample_weight="fit_weight")
    model = make_pipeline(FunctionTransformer(), model) if piped else model
    scorer = make_scorer(measure).set_score_request(sample_weight=True, cost="price")
    domain = oa.Box({"spy__alpha" if piped else "alpha": (0.1, 9)})
    inner = search(model, scorer, domain=domain, cv=GroupKFold(2))
    params = {"groups": ROWS % 6, "fit_weight": ROWS + 1, "sample_weight": ROWS + 2, "price": -ROWS}
    outer = {"cv": GroupKFold(2), "scoring": lambda model, X, y: 0.0, "error_score": "raise"}
    cross_validate(inner, NUMBERED, ROWS, params=params, **outer)
    assert len(scored) == 2 * 3 * 2  # outer folds, arms, inner folds
    for rows, weight in fitted:
        np.testing.assert_array_equal(weight, rows + 1)
    for rows, weight, cost in scored:
        np.testing.assert_array_equal([weight, cost], [rows + 2, -rows])
        assert len(rows) == 10 * len(set(rows % 6))  # whole groups


def test_routing_changes_nothing_unless_a_request_is_made(routing):
    def history(model, weight):
        scorer = make_scorer(lambda y, guess: -np.abs(y - guess).mean())
        return search(model, scorer, domain=ALPHA).fit(X, Y, weight).history_

    with sklearn.config_context(enable_metadata_routing=False):
        weighted, unweighted = history(Ridge(), ROWS + 1), history(Ridge(), None)
    assert history(Ridge(), ROWS + 1) == weighted != unweighted
    assert history(Ridge().set_fit_request(sample_weight=False), ROWS + 1) == unweighted


def test_the_searchs_own_request_comes_first(routing):
    model = search(Ridge().set_fit_request(sample_weight=True), "r2", domain=ALPHA)
    assert model.get_metadata_routing().consumes("fit", ["sample_weight"])
    model.set_fit_request(sample_weight=False)
    assert not model.get_metadata_routing().consumes("fit", ["sample_weight"])


class Hooked(BaseEstimator):
    """Offers every hook, under its own names. Column 0 of X is the row's number."""

    threshold_param = "cut_for"
    fitted_model_args = ("teachers",)

    def __init__(self, weights=(1.0,), cut_for="micro_f1", threshold="micro_f1", log=None):
        self.weights, self.cut_for, self.threshold, self.log = weights, cut_for, threshold, log

    def weight_domain(self, X, y, sample_weight=None):
        return oa.Box([(0.1, 9)])

    def task_ids(self, X):
        return X[:, 0] // 4

    def fit(self, X, y, teachers=None):
        self.ridge_, self.teachers_ = Ridge(self.weights[0]).fit(X, y), teachers
        return self

    def arm_predictor(self, X):
        self.log(X[:, 0])

        def predict(model, method):
            self.log((method, model.cut_for, model.threshold))
            return model.ridge_.predict(X) > 0.5

        return predict


def test_a_users_own_class_can_offer_every_hook():
    log = []
    fitted = search(Hooked(log=lambda entry: log.append(entry)), "macro_f1").fit(NUMBERED, Y)
    held_out, *arms = log
    assert (held_out // 4).tolist() == list(range(15))
    assert arms == [("predict", "macro_f1", "micro_f1")] * 3
    with pytest.raises(ValueError, match="teachers are fitted already"):
        fitted.fit(NUMBERED, Y, teachers=[Ridge()])
    holed = np.where(ROWS[:, None] == 0, np.nan, Y)
    fitted.fit(NUMBERED, holed, X_val=NUMBERED, y_val=Y, teachers=[Ridge()] * 60)
    assert len(fitted.best_estimator_.teachers_) == 60
