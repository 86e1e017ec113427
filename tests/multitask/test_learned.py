"""The learned coupling against its convex form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import multitask as ref
from sklearn.exceptions import ConvergenceWarning

import objadapt as oa

pytestmark = pytest.mark.filterwarnings("error")


def check(model, case, W, coupling, **options):
    """Compare the objective at W with the least that the convex form allows."""
    value, best, best_W = ref.convex_form(case, W, model.alpha, coupling, **options)
    assert value <= best * (1 + (1e-5 if coupling.power == 1 else 1e-9))
    assert model.loss_curve_[-1] == pytest.approx(value, 1e-4)
    assert (np.diff(model.loss_curve_) <= 0).all()
    return best_W


@pytest.mark.parametrize("kind", ref.KINDS)
@pytest.mark.parametrize(("n", "d", "n_tasks"), [(30, 6, 3), (40, 3, 8), (12, 16, 4)])
@pytest.mark.parametrize(
    "coupling",
    [oa.Learned(), oa.Learned(2.0, 2, False), oa.Learned(0.5, 3.5), oa.Learned(3.0, 1, False)],
    ids=repr,
)
def test_the_alternation_reaches_the_convex_optimum(kind, n, d, n_tasks, coupling):
    case = ref.make_case(kind, n, d, n_tasks)
    if coupling.shared_mean and d > n:  # a free mean would fit all, and leave nothing to compare
        case = ref.make_case("complete", n, d, n_tasks)
    model = case.fit(oa.MultiTaskRidge(1.5, coupling=coupling))
    best = check(model, case, model.coef_, coupling)
    if coupling.power > 1 and d < n:
        assert_allclose(model.coef_, best, atol=1e-5)


@pytest.mark.parametrize("kind", ref.KINDS)
@pytest.mark.parametrize(("d", "n_tasks"), [(6, 4), (2, 6)])
@pytest.mark.parametrize("shared_mean", [True, False])
@pytest.mark.parametrize("intercept", ref.INTERCEPTS)
def test_the_learned_matrix_gives_the_same_fit(kind, d, n_tasks, shared_mean, intercept):
    case = ref.make_case(kind, 48, d, n_tasks)
    model = oa.MultiTaskRidge(
        2.0, coupling=oa.Learned(shared_mean=shared_mean), fit_intercept=intercept
    )
    coef, bias = ref.ridge(case, case.fit(model).coupling_, 2.0, intercept)
    assert_allclose(model.coef_, coef, atol=2e-4)
    assert_allclose(model.intercept_, bias, atol=2e-4)


def test_the_a_step_is_the_closed_form():
    case = ref.make_case("complete", d=6)
    model = case.fit(oa.MultiTaskRidge(3.0, coupling=oa.Learned(0.5, shared_mean=False)))
    cubed = np.linalg.matrix_power(model.coupling_, 3)
    assert_allclose(cubed @ model.coef_ @ model.coef_.T, 2 * 0.5 / 3.0 * np.eye(4), atol=1e-7)
    same = case.fit(oa.MultiTaskRidge(1.5, coupling=oa.Learned(2.0, shared_mean=False)))
    assert_allclose(same.coef_, model.coef_, atol=1e-6)  # only alpha² gamma matters


@pytest.mark.parametrize("kind", ref.KINDS)
@pytest.mark.parametrize("shared_mean", [True, False])
def test_with_a_kernel(kind, shared_mean):
    case, coupling = ref.make_case(kind, n=16), oa.Learned(shared_mean=shared_mean)
    features = ref.rbf_features(case.X, 0.6)
    model = case.fit(oa.MultiTaskKernelRidge(0.3, coupling=coupling, gamma=0.6, fit_intercept=True))
    check(model, case._replace(X=features), model.dual_coef_ @ features, coupling, mean_penalty=1)


@pytest.mark.parametrize("kind", ref.KINDS)
@pytest.mark.parametrize(("d", "n_tasks"), [(4, 3), (2, 6)])
def test_with_another_loss(kind, d, n_tasks):
    case = ref.make_case(kind, 36, d, n_tasks)
    ridge = case.fit(oa.MultiTaskRidge(coupling="learned"))
    wide = case.fit(oa.MultiTaskRegressor(loss=oa.losses.Huber(100), coupling="learned"))
    assert_allclose(wide.coef_, ridge.coef_, atol=1e-6)
    # The joint problem is convex, so it is solved once neither W nor A can improve alone.
    model = case.fit(oa.MultiTaskRegressor(loss="absolute", coupling="learned"))
    fixed = case.fit(oa.MultiTaskRegressor(loss="absolute", coupling=model.coupling_))
    assert_allclose(model.coef_, fixed.coef_, atol=1e-3)
    assert (np.diff(model.loss_curve_) <= 0).all()


@pytest.mark.parametrize(("d", "n_tasks"), [(6, 4), (2, 4)])
def test_with_coupled_errors(d, n_tasks):
    case, P = ref.make_case("complete", 30, d, n_tasks), ref.COUPLINGS["matrix"][1]
    model = case.fit(oa.MultiTaskRidge(coupling="learned", error_coupling=P))
    fixed = case.fit(oa.MultiTaskRidge(coupling=model.coupling_, error_coupling=P))
    assert_allclose(model.coef_, fixed.coef_, atol=2e-4)


@pytest.mark.parametrize("kind", ref.KINDS)
@pytest.mark.parametrize(
    ("loss", "solver"), [("squared", "auto"), ("huber", "auto"), ("huber", "lbfgs")]
)
def test_a_shared_mean_with_collinear_and_constant_features(kind, loss, solver):
    case = ref.make_case(kind, 80, 2, 8)
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 2)))[0].T
    model = oa.MultiTaskRegressor(loss=loss, coupling="learned", solver=solver)
    expected = ref.all_predictions(case.fit(model), case.X)
    X = np.column_stack([case.X @ basis, np.full(80, 0.3)])
    assert_allclose(ref.all_predictions(case.fit(model, X), X), expected, atol=1e-4)
    assert np.abs(model.coef_).max() < 5


def test_degenerate_tasks():
    X, Y, _, _ = ref.make_case("complete")
    model = oa.MultiTaskRidge(coupling="learned")
    plain = oa.MultiTaskRidge(0).fit(X, Y[:, 0]).coef_
    assert_allclose(model.fit(X, Y[:, 0]).coef_, plain)
    assert_allclose(model.fit(X, Y[:, [0, 0, 0]]).coef_, plain[[0, 0, 0]], atol=1e-8)
    assert not model.fit(X, np.ones((24, 6))).coef_.any()
    assert np.isfinite(model.coupling_).all()


def test_too_few_rounds_warn():
    with pytest.warns(ConvergenceWarning, match="Learned's max_iter"):
        model = ref.make_case("rows").fit(oa.MultiTaskRidge(coupling=oa.Learned(max_iter=2)))
    assert len(model.loss_curve_) == 3
