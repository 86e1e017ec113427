import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import multitask as ref
from scipy import linalg

import objadapt as oa


def explicit_fit(case, A, filter, intercept):
    """Regularise the whitened problem with all T d unknowns, by iterating or by truncating."""
    X, Y, weight, _ = case
    x_mean, y_mean = (intercept * weight @ M / weight.sum() for M in (X, Y))
    X, Y = X - x_mean, Y - y_mean
    G, b, B = X.T * weight @ X, X.T * weight @ Y, np.linalg.inv(A)
    if filter == "early_stopping":
        W, step = np.zeros(b.shape), 1 / (np.linalg.norm(G, 2) * np.linalg.norm(B, 2))
        for _ in range(7):
            W -= step * (G @ W - b) @ B
    else:
        root = linalg.sqrtm(B).real
        inverse = linalg.pinvh(np.kron(G, B), atol=9.0, rtol=0)
        W = (inverse @ (b @ root).ravel()).reshape(b.shape) @ root
    return case.X @ W + y_mean - x_mean @ W


@pytest.mark.parametrize("filter", ["early_stopping", "projection"])
@pytest.mark.parametrize("name", ref.COUPLINGS)
@pytest.mark.parametrize(("d", "kernel"), [(3, None), (30, None), (3, "rbf")])
def test_filters_equal_their_definitions(filter, name, d, kernel):
    case, (coupling, A) = ref.make_case("complete", d=d), ref.COUPLINGS[name]
    explicit = case._replace(X=ref.rbf_features(case.X, 0.1)) if kernel else case
    for intercept in (True, False):
        options = {"coupling": coupling, "kernel": kernel, "gamma": 0.1, "fit_intercept": intercept}
        model = oa.MultiTaskSpectral(filter, alpha=9.0, n_iter=7, **options).fit(*case[:3])
        assert_allclose(
            model.predict(case.X), explicit_fit(explicit, A, filter, intercept), atol=1e-8
        )


@pytest.mark.parametrize("coupling", [oa.Isotropic(1.0), oa.Graph(ref.ADJACENCY), "learned"])
@pytest.mark.parametrize("intercept", ref.INTERCEPTS)
def test_tikhonov_is_ridge(coupling, intercept):
    case, options = ref.make_case("complete"), {"coupling": coupling, "fit_intercept": intercept}
    model = oa.MultiTaskSpectral("tikhonov", alpha=3.0, **options).fit(*case[:3])
    assert_allclose(model.coef_, case.fit(oa.MultiTaskRidge(3.0, **options)).coef_, atol=1e-10)


@pytest.mark.parametrize("intercept", ref.INTERCEPTS)
def test_the_limits_are_least_squares(intercept):
    X, Y, _, _ = ref.make_case("complete")
    plain = oa.MultiTaskRidge(0, fit_intercept=intercept).fit(X, Y).coef_
    long_run = oa.MultiTaskSpectral(n_iter=10**9, fit_intercept=intercept)
    assert_allclose(long_run.fit(X, Y).coef_, plain)
    free_mean = oa.MultiTaskSpectral(
        "projection", alpha=1e9, coupling=oa.Isotropic(1), fit_intercept=intercept
    )
    assert_allclose(free_mean.fit(X, Y).coef_, np.tile(plain.mean(axis=0), (4, 1)))


def test_what_has_no_meaning_is_refused():
    with pytest.raises(ValueError, match="needs a complete y"):
        oa.MultiTaskSpectral().fit(*ref.make_case("masked")[:2])
    with pytest.raises(ValueError, match="cannot learn a coupling"):
        oa.MultiTaskSpectral(coupling="learned").fit(*ref.make_case("complete")[:2])
