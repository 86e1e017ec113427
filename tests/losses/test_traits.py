"""What a loss says of itself must be true, and the models must act on that alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from objadapt import AdaptBoost, MultiTaskRegressor
from objadapt.losses import Absolute, Huber, LabelwiseMargin, Logistic, Quantile, Squared
from objadapt.losses.traits import curvatures, shortcuts, traits

BUILT_IN = [Squared(), Absolute(), Huber(0.7), Quantile(0.9), Logistic()]
each_loss = pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
each_model = pytest.mark.parametrize(
    "model",
    [AdaptBoost(["logistic", "squared"], n_rounds=3), MultiTaskRegressor(loss="logistic")],
    ids=["boost", "multitask"],
)
rng = np.random.default_rng(0)
X = rng.normal(size=(80, 3))
Y = (X[:, :2] + rng.normal(size=(80, 2)) > 0).astype(float)


def subclass(loss, **members):
    return type("Own", (type(loss),), members)(**loss.get_params())


@each_loss
def test_a_loss_is_what_it_declares(loss):
    y, f, known = Y[:, 0], 2 * X[:, 0], shortcuts(loss)
    rise = loss.entry_gradients(y, f + 1e-7) - loss.entry_gradients(y, f - 1e-7)
    assert_allclose(curvatures(loss, y, f), rise / 2e-7, atol=1e-6)
    jump = loss.entry_gradients(y, y + 1e-9) - loss.entry_gradients(y, y - 1e-9)
    assert traits(loss).kink == (jump > 1e-3).all()
    assert known.quadratic == np.allclose(loss.entry_values(y, f), (y - f) ** 2 / 2)
    if box := known.dual_box:
        u = np.linspace(box.low, box.high, 2001)[:, None]
        dual = (u * (y - f) - box.kappa * u**2 / 2).max(axis=0)
        assert_allclose(dual, loss.entry_values(y, f), atol=1e-6)
    if link := traits(loss).link:
        assert abs(loss.entry_gradients(y, np.full(len(y), link(y.mean()))).sum()) < 1e-12


@each_loss
def test_a_subclass_with_its_own_formula_gets_no_shortcut(loss):
    own = subclass(
        loss,
        entry_values=lambda self, y, f: (f - 3 * y) ** 2 / 2,
        entry_gradients=lambda self, y, f: f - 3 * y,
    )
    fitted = MultiTaskRegressor(loss=own).fit(X, Y)
    assert_allclose(fitted.coef_, MultiTaskRegressor(loss="squared").fit(X, 3 * Y).coef_, 1e-6)
    boosted = [
        AdaptBoost(each, n_rounds=2, learning_rate=1).fit(X, target).predict(X)
        for each, target in [(own, Y), ("squared", 3 * Y)]
    ]
    assert_allclose(*boosted, atol=1e-6)


@each_loss
def test_a_subclass_with_the_same_formula_fits_as_its_parent(loss):
    fits = [MultiTaskRegressor(loss=each).fit(X, Y) for each in (loss, subclass(loss))]
    assert_array_equal(fits[0].coef_, fits[1].coef_)


def test_a_subclass_that_accepts_signs_is_given_them():
    own = subclass(
        Logistic(),
        check_targets=lambda self, y: None,
        entry_values=lambda self, y, f: np.logaddexp(0, -y * f),
        entry_gradients=lambda self, y, f: -y / (1 + np.exp(y * f)),
    )
    expected = MultiTaskRegressor(loss="logistic").fit(X, Y).coef_
    assert_allclose(MultiTaskRegressor(loss=own).fit(X, 2 * Y - 1).coef_, expected, 1e-5)


@each_model
@pytest.mark.parametrize(
    "container", [np.ma.array, np.ndarray.tolist, sparse.csr_array, pd.DataFrame, pl.DataFrame]
)
def test_signs_in_any_container_are_labels(model, container):
    expected = model.fit(X, Y).predict(X)
    model.fit(container(X), container(2 * Y - 1))
    assert_allclose(model.predict(container(X)), expected, atol=1e-9)


def test_the_margin_losses_and_the_domain_take_signs():
    model = AdaptBoost(LabelwiseMargin(), n_rounds=3)
    assert_array_equal(model.fit(X, 2 * Y - 1).predict(X), model.fit(X, Y).predict(X))
    assert repr(model.weight_domain(X, 2 * Y - 1)) == repr(model.weight_domain(X, Y))


@pytest.mark.parametrize("hidden", [np.s_[:5], np.s_[:5, 0]], ids=["rows", "cells"])
def test_masked_signs_are_not_observed(hidden):
    gaps, signs = Y.copy(), np.ma.array(2 * Y - 1)
    gaps[hidden], signs[hidden] = np.nan, np.ma.masked
    fits = [MultiTaskRegressor(loss="logistic").fit(X, each) for each in (gaps, signs)]
    assert_array_equal(fits[0].coef_, fits[1].coef_)
    boosted = [AdaptBoost("logistic", n_rounds=3).fit(X, each).predict(X) for each in (gaps, signs)]
    assert_array_equal(*boosted)


def test_trees_take_a_masked_feature_as_missing():
    model, hidden = AdaptBoost("squared", n_rounds=3, min_samples_leaf=2), X > 1
    expected = model.fit(np.where(hidden, np.nan, X), Y).predict(X)
    assert_array_equal(model.fit(np.ma.array(X, mask=hidden), Y).predict(X), expected)


@each_model
def test_three_values_are_no_labels(model):
    with pytest.raises(ValueError, match=r"holds -1, but Logistic\(\) needs 0 and 1"):
        model.fit(X, Y[:, 0] - Y[:, 1])
