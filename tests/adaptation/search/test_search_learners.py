"""The search around objadapt's own learners."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import objadapt as oa

X, Y = make_multilabel_classification(80, 10, n_classes=4, random_state=0)
y = X[:, 0] - X[:, 1] + np.random.default_rng(0).normal(size=80)
TASK = np.array(list("abcd") * 20)
LOSSES = [oa.losses.Squared(), oa.losses.Quantile(0.9)]


def search(estimator, prefer, **options):
    return oa.ObjectiveSearch(estimator, prefer, **{"n_duels": 3, "random_state": 0} | options)


@pytest.mark.parametrize(
    ("estimator", "prefer", "targets"),
    [
        (oa.LIMO(), "macro_f1", Y),
        (oa.MarginRanker(), "ranking_loss", np.where(np.eye(80, 4), np.nan, Y)),
        (oa.MarginRanker(), "macro_auc", TASK),
        (oa.AdaptBoost(LOSSES, n_rounds=5), "rmse", y),
    ],
)
def test_a_search_is_repeatable_for_any_container_and_can_be_saved(
    tmp_path, estimator, prefer, targets
):
    assert isinstance(estimator, oa.Adaptable)
    fitted = search(estimator, prefer, sampler=oa.DL2M(estimator.weight_domain(X, targets), c=1))
    again = clone(fitted).fit(sparse.csr_array(X), targets)
    oa.save(fitted.fit(X, targets), tmp_path / "search")
    loaded = oa.load(tmp_path / "search")
    np.testing.assert_allclose(again.best_weights_, fitted.best_weights_)
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))
    assert loaded.history_ == fitted.history_
    assert loaded.tuner_.ask() == fitted.tuner_.ask()


@pytest.mark.parametrize("ranker", [oa.LIMO(random_state=0), oa.MarginRanker(random_state=0)])
@pytest.mark.parametrize("piped", [False, True])
def test_with_refit_the_final_model_is_a_plain_fit(ranker, piped):
    estimator = make_pipeline(MaxAbsScaler(), clone(ranker)) if piped else clone(ranker)
    fitted = search(estimator, "average_precision", adapt="refit").fit(X, Y)
    (estimator[-1] if piped else estimator).set_params(weights=fitted.best_weights_)
    estimator.fit(X, Y)
    np.testing.assert_allclose(fitted.decision_function(X), estimator.decision_function(X))
    np.testing.assert_array_equal(fitted.predict(X), estimator.predict(X))


@pytest.mark.parametrize("row", range(76, 80))
def test_nan_is_reported_in_the_callers_row(row):
    holed = X.copy()
    holed[row, 2] = np.nan
    with pytest.raises(ValueError, match=rf"X contains NaN at \[{row}, 2\]"):
        search(oa.LIMO(), "coverage").fit(holed, Y)
    with pytest.raises(ValueError, match=rf"X_val contains NaN at \[{row}, 2\]"):
        search(oa.LIMO(), "coverage").fit(X, Y, X_val=sparse.csr_array(holed), y_val=Y)


def test_other_parameters_of_an_adaptable_estimator_can_be_searched():
    fitted = search(oa.LIMO(), "coverage", domain=oa.Box({"step_size": (0.02, 0.1)})).fit(X, Y)
    assert fitted.best_estimator_.step_size == fitted.best_params_["step_size"]
    assert fitted.best_estimator_.weights == (1.0, 1.0)


def test_fitted_elements_reach_the_booster():
    class Spy(Ridge):
        def predict(self, X):
            seen.append(len(X))
            return super().predict(X)

    seen = []
    elements = [Spy().fit(X[:50], y[:50]) for _ in LOSSES]
    fitted = search(oa.AdaptBoost(LOSSES, n_rounds=5), "r2")
    fitted.fit(X[:50], y[:50], X_val=X[50:], y_val=y[50:], elements=elements)
    assert seen.count(50) == len(LOSSES)
    assert fitted.best_score_ == pytest.approx(fitted.score(X[50:], y[50:]))


def test_a_search_inside_a_grid_search():
    grid = GridSearchCV(search(oa.LIMO(), "one_error"), {"estimator__n_epochs": [1, 2]}, cv=2)
    assert np.isfinite(grid.fit(X, Y).cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("prefer", ["r2", get_scorer("r2")])
def test_the_weights_of_a_mixture_with_tasks_apart_or_in_a_column(prefer):
    mixture = oa.Mixture([oa.Isotropic(0.9), oa.Clusters([0, 0, 1, 1])], [2.0, 3.0])
    apart = search(oa.MultiTaskRidge(coupling=mixture), prefer).fit(X, y, task=TASK)
    assert apart.tuner_.arms[0].weights.tolist() == [2, 3]
    assert list(apart.best_estimator_.coupling.weights) == apart.best_weights_.tolist()
    frame = pd.DataFrame(X).add_prefix("x").assign(school=TASK)
    inside = search(oa.MultiTaskRidge(coupling=mixture, task_column="school"), prefer).fit(frame, y)
    np.testing.assert_allclose(inside.predict(frame), apart.predict(X, task=TASK))
    assert inside.score(frame, y) == pytest.approx(apart.score(X, y, task=TASK))
