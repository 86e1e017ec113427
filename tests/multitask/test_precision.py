"""Columns of very unlike size: each solver agrees with rational arithmetic, or warns."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import objadapt as oa
from objadapt._data.grading import drowns_columns

SHAPES = pytest.mark.parametrize("shape", [(24, 5), (12, 30)])
LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


@cache
def stamped(n, d):
    """Return X with a Unix time beside flags, y, and the exact fitted values of ridge at 1."""
    rng = np.random.default_rng(0)
    X = np.c_[1.7e9 + rng.integers(3e8, size=n), rng.random((n, d - 1)) < 0.3]
    y = X[:, 1] - X[:, 2] + 1e-8 * X[:, 0] + 0.1 * rng.normal(size=n)
    Z, target = (np.vectorize(Fraction, "O")(a) for a in (X, y))
    Z, target = Z - Z.sum(axis=0) / n, target - target.sum() / n
    system = np.c_[Z @ Z.T + np.eye(n, dtype=int), target]
    for i in range(n):
        system[i] /= system[i, i]
        others = np.arange(n) != i
        system[others] -= np.outer(system[others, i], system[i])
    return X, y, y - system[:, -1].astype(float)


@SHAPES
@LAYOUTS
@pytest.mark.parametrize("task", [False, True])
@pytest.mark.parametrize("model", [oa.MultiTaskRidge, oa.MultiTaskRegressor])
def test_ridge(shape, layout, task, model):
    X, y, exact = stamped(*shape)
    ids = {"task": np.zeros(len(y), int)} if task else {}
    assert_allclose(model(1.0).fit(layout(X), y, **ids).predict(X, **ids), exact, atol=1e-6)


@SHAPES
@LAYOUTS
def test_residual_fitter(shape, layout):
    X, y, exact = stamped(*shape)
    fitted = oa.ResidualFitter(layout(X), "ridge", alpha=1).fit(y)
    assert_allclose(fitted.predict(X), exact, atol=1e-6)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: oa.MultiTaskKernelRidge(kernel="linear").fit(X, y),
        lambda X, y: oa.MultiTaskSpectral().fit(X, y),
        lambda X, y: oa.ResidualFitter(X, "ridge"),
    ],
)
def test_what_must_multiply_the_rows_says_so(fit):
    X, y, _ = stamped(12, 30)
    with pytest.warns(RuntimeWarning, match="precision is lost.*Standardise"):
        fit(np.tile(X, 300) * (np.arange(9000) % 30 > 0) + np.outer(X[:, 0], np.eye(1, 9000)), y)


@LAYOUTS
def test_constant_and_penalised_columns_are_not_drowned(layout):
    X = np.random.default_rng(0).normal(size=(10, 3))
    assert not drowns_columns(layout(np.c_[X, np.full(10, 0.1), np.zeros(10)]), centre=True)
    assert not drowns_columns(layout(X * [1, 1, 1e-9]), centre=True, penalty=1)
    assert drowns_columns(layout(X * [1, 1, 1e-9]), centre=True)
