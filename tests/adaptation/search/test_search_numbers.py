"""Searches by `scoring`, within limits, and over integers and choices."""

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import objadapt as oa

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 20))
y = X[:, 0] + rng.normal(size=120)
ALPHA = oa.Box({"alpha": (0.01, 1e4)}, log=True)


@pytest.mark.parametrize(
    ("scoring", "first"),
    [
        (None, None),
        ("neg_mean_absolute_error",) * 2,
        (["r2", "neg_max_error"], "r2"),
        ({"fit": "r2", "worst": "neg_max_error"}, "r2"),
        (lambda model, X, y: model.score(X, y), "r2"),
    ],
)
def test_scoring_is_what_scikit_learn_computes(scoring, first):
    search = oa.ObjectiveSearch(Ridge(), scoring=scoring, domain=ALPHA, n_duels=4, cv=KFold(3))
    search.fit(X, y)
    scores = cross_val_score(Ridge(**search.best_params_), X, y, scoring=first, cv=KFold(3))
    assert search.best_score_ == pytest.approx(scores.mean())


@pytest.mark.parametrize(("sampler", "direction"), [("gp", "minimize"), ("dl2m", None)])
def test_only_the_default_sampler_is_told_the_numbers(sampler, direction):
    search = oa.ObjectiveSearch(Ridge(), "rmse", domain=ALPHA, n_duels=3, sampler=sampler).fit(X, y)
    assert search.tuner_.direction == direction
    keys = ["duel", "a", "b", "answer", "rater", "a_alpha", "b_alpha", "score_a", "score_b"]
    assert [list(row) for row in search.history_] == [keys] * 3


def test_integers_are_searched_and_not_repeated():
    domain = oa.Box({"max_depth": oa.Integer(2, 6), "min_samples_leaf": oa.Integer(1, 5)})
    booster = oa.AdaptBoost("squared", n_rounds=5)
    search = oa.ObjectiveSearch(booster, "rmse", domain=domain, n_duels=12).fit(X[:, :3], y)
    assert type(search.best_params_["max_depth"]) is int
    assert len({tuple(arm.weights) for arm in search.tuner_.arms}) == 13


def test_a_choice_reaches_the_estimator_and_the_first_arm_is_its_own_setting():
    domain = oa.Box({"n_neighbors": oa.Integer(1, 30), "metric": oa.Choice(["l1", "l2", "cosine"])})
    search = oa.ObjectiveSearch(KNeighborsRegressor(metric="l2"), "r2", domain=domain, n_duels=6)
    search.fit(X, y)
    assert search.tuner_.arms[0].params == {"n_neighbors": 5, "metric": "l2"}
    assert search.best_estimator_.metric == search.best_params_["metric"]


def test_a_limit_holds_the_search_back():
    scoring = {"fit": "r2", "size": lambda model, X, y: np.abs(model.coef_).sum()}
    options = {"scoring": scoring, "domain": ALPHA, "n_duels": 15, "random_state": 0}
    free = oa.ObjectiveSearch(Ridge(), **options).fit(X, y)
    held = oa.ObjectiveSearch(Ridge(), limits={"size": (None, 0.5)}, **options).fit(X, y)
    sizes = [each.tuner_.summary().measures["size"] for each in (held, free)]
    assert 0.35 < sizes[0] <= 0.5 < sizes[1]


def test_a_limit_on_one_of_our_measures():
    X, Y = make_multilabel_classification(200, random_state=0)
    search = oa.ObjectiveSearch(oa.MarginRanker(), "macro_f1", n_duels=3, random_state=0)
    search.set_params(limits={"micro_f1": (0.5, None)}).fit(X, Y)
    assert search.tuner_.summary().measures["micro_f1"] >= 0.5
    with pytest.warns(UserWarning, match="no arm kept the limits"):
        search.set_params(limits={"micro_f1": (0.999, None)}).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefer": "r2", "scoring": "r2"}, "give only one"),
        ({"scoring": "r3"}, "'r3'"),
        ({"limits": {"speed": (0, 1)}}, "unknown measure 'speed'"),
        ({"limits": {"r2": (1, 0)}}, "low end"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        oa.ObjectiveSearch(Ridge(), domain=ALPHA, **options).fit(X, y)
