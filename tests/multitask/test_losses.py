"""Other losses against a QP solver and against their optimality conditions."""

import clarabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import multitask as ref
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import objadapt as oa
from objadapt.losses import Absolute, Huber, Logistic, PointwiseLoss, Quantile
from objadapt.multitask._inputs import read_training_data
from objadapt.multitask._solvers import choice
from objadapt.multitask._solvers.smooth import PenalisedLoss

pytestmark = pytest.mark.filterwarnings("error")
each_kind = pytest.mark.parametrize("kind", ref.KINDS)


class LogCosh(PointwiseLoss):
    def entry_values(self, y, f):
        return np.logaddexp(f - y, y - f) - np.log(2)

    def entry_gradients(self, y, f):
        return np.tanh(f - y)


def qp_optimum(case, A, alpha, intercept, above, below, quadratic=False):
    """Split each residual into s + over - under, at the costs s², 2·above and 2·below."""
    D, y, omega, P, _ = ref.design(case, A, intercept)
    N, m = D.shape
    eye = np.eye(N)
    blocks = 2 * alpha * P, np.diag(2 * omega), np.zeros((2 * N, 2 * N))
    hessian = sparse.block_diag(list(map(sparse.coo_matrix, blocks)))
    cost = np.concatenate([np.zeros(m + N), 2 * above * omega, 2 * below * omega])
    rows = np.block([[D, eye * quadratic, eye, -eye], [np.zeros((2 * N, m + N)), -np.eye(2 * N)]])
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel = False, 1e-12, 1e-12
    cones = [clarabel.ZeroConeT(N), clarabel.NonnegativeConeT(2 * N)]
    problem = sparse.csc_matrix(sparse.triu(hessian)), cost, sparse.csc_matrix(rows)
    return clarabel.DefaultSolver(*problem, np.pad(y, (0, 2 * N)), cones, settings).solve().obj_val


def unknowns(model, case, features):
    coef = model.coef_ if features is None else model.dual_coef_ @ features
    return np.column_stack([coef, model.intercept_])


def objective_value(model, case, A, loss, features=None):
    D, y, omega, P, offset = ref.design(case, A, model.fit_intercept)
    z = unknowns(model, case, features)
    z[:, -1] -= offset
    return 2 * omega @ loss.entry_values(y, D @ z.ravel()) + model.alpha * z.ravel() @ P @ z.ravel()


def newton_step(model, case, A, loss, features=None):
    """Return how far one exact Newton step would still move the unknowns."""
    D, y, omega, P, offset = ref.design(case, A, model.fit_intercept)
    y, z = y + offset, unknowns(model, case, features)
    if isinstance(loss, Logistic) and offset:
        offset = special.logit(offset)
    z[:, -1] -= offset
    f = D @ z.ravel() + offset
    h = (loss.entry_gradients(y, f + 1e-6) - loss.entry_gradients(y, f - 1e-6)) / 2e-6
    gradient = D.T @ (omega * loss.entry_gradients(y, f)) + model.alpha * P @ z.ravel()
    assert np.abs(gradient).max() < 1e-4
    hessian = D.T * (omega * h) @ D + model.alpha * P
    return np.abs(np.linalg.lstsq(hessian, gradient, rcond=1e-9)[0]).max()


def setting(kind, features, seed=0):
    """Return a case to fit, the same with explicit features, those features, and options."""
    case = ref.make_case(kind, n=20, d=25 if features == "wide" else 3, seed=seed)
    if features != "rbf":
        return case, case, None, {}
    explicit = ref.rbf_features(case.X, 0.6)
    return case, case._replace(X=explicit), explicit, {"kernel": "rbf", "gamma": 0.6}


@each_kind
@pytest.mark.parametrize("features", ["narrow", "wide", "rbf"])
@pytest.mark.parametrize(
    ("name", "intercept", "loss"),
    [
        ("none", True, Absolute()),
        ("isotropic", "coupled", Quantile(0.9)),
        ("graph", False, Absolute()),
        ("clusters", True, Quantile(0.02)),
        ("mixture", True, Quantile(0.3)),
    ],
)
def test_kinked_losses_reach_the_optimum_of_a_qp_solver(kind, features, name, intercept, loss):
    (case, explicit, basis, options), (coupling, A) = setting(kind, features), ref.COUPLINGS[name]
    model = oa.MultiTaskRegressor(
        0.7, loss=loss, coupling=coupling, fit_intercept=intercept, **options
    )
    costs = (loss.q, 1 - loss.q) if isinstance(loss, Quantile) else (1, 1)
    best = qp_optimum(explicit, A, 0.7, intercept, *costs)
    assert objective_value(case.fit(model), explicit, A, loss, basis) == pytest.approx(best, 1e-6)


@pytest.mark.parametrize("loss", [Absolute(), Huber()], ids=repr)
@pytest.mark.parametrize(("scale", "alpha"), [(1e-4, 1.0), (1e4, 1e-4), (1, 1e-6), (1, 1e5)])
def test_targets_and_alphas_of_any_size(loss, scale, alpha):
    case, (coupling, A) = ref.make_case("rows", n=60), ref.COUPLINGS["isotropic"]
    case = case._replace(Y=case.Y * scale)
    model = case.fit(oa.MultiTaskRegressor(alpha, loss=loss, coupling=coupling))
    best = qp_optimum(case, A, alpha, True, 1, 1, quadratic=isinstance(loss, Huber))
    assert objective_value(model, case, A, loss) == pytest.approx(best, 1e-6)


@each_kind
@pytest.mark.parametrize("features", ["narrow", "wide", "rbf"])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "gd"])
@pytest.mark.parametrize(
    ("name", "intercept", "loss"),
    [("isotropic", True, Huber(0.8)), ("graph", "coupled", Logistic()), ("none", False, LogCosh())],
)
def test_smooth_losses_reach_their_minimum(kind, features, solver, name, intercept, loss):
    (case, explicit, basis, options), (coupling, A) = setting(kind, features), ref.COUPLINGS[name]
    estimator = oa.MultiTaskRegressor
    if isinstance(loss, Logistic):
        estimator, labels = oa.MultiTaskClassifier, np.heaviside(case.Y - 2, 0)
        case, explicit = case._replace(Y=labels), explicit._replace(Y=labels)
    model = estimator(
        8.0, loss=loss, coupling=coupling, fit_intercept=intercept, solver=solver, **options
    )
    assert newton_step(case.fit(model), explicit, A, loss, basis) < (
        1e-8 if solver == "auto" else 1e-5
    )


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "gd"])
def test_the_squared_loss_is_ridge(solver):
    case, (coupling, A) = ref.make_case("masked"), ref.COUPLINGS["graph"]
    model = oa.MultiTaskRegressor(
        0.7, loss="squared", coupling=coupling, solver=solver, task_weight="mean"
    )
    assert_allclose(case.fit(model).coef_, ref.ridge(case, A, 0.7, True, "mean")[0], atol=1e-7)


@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_the_matrix_free_route(loss, monkeypatch):
    case = ref.make_case("masked")
    model = oa.MultiTaskRegressor(loss=loss, coupling=oa.Isotropic(0.8), fit_intercept="coupled")
    expected = case.fit(model).coef_
    monkeypatch.setattr(choice, "MAX_VALUES", 0)
    wide = sparse.hstack([sparse.csr_array(case.X), sparse.csr_array((24, 9))])
    assert_allclose(case.fit(model, wide).coef_[:, :3], expected, atol=1e-3)


@each_kind
def test_the_gradient_matches_finite_differences(kind):
    case, rng = ref.make_case(kind), np.random.default_rng(0)
    data = read_training_data(case.X, case.Y, case.weight, None, None).data
    objective = PenalisedLoss(
        data, LogCosh(), oa.Isotropic(0.8)._penalty(range(4)), 0.7, True, 0, print
    )
    W, direction = rng.normal(size=(2, 4, 3))
    up, down = (
        objective.data_term(data.sample(V)) + objective.product(V, V)
        for V in (W + 1e-6 * direction, W - 1e-6 * direction)
    )
    slope = np.vdot(objective.gradient(W, data.sample(W)).coef, direction)
    assert slope == pytest.approx((up - down) / 2e-6, 1e-6)


@pytest.mark.parametrize(
    ("loss", "solver"), [("huber", "gd"), ("huber", "lbfgs"), ("absolute", "auto")]
)
def test_stopping_short_warns_and_keeps_the_result(loss, solver):
    case = ref.make_case("complete")
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = case.fit(oa.MultiTaskRegressor(loss=loss, solver=solver, max_iter=2))
    assert model.n_iter_ == 2
    assert model.coef_.any()


@pytest.mark.parametrize("loss", ["huber", "absolute", Quantile(0.8)])
def test_constant_targets_and_tasks_of_one_row(loss):
    X, task = np.arange(12.0).reshape(6, 2), [0, 0, 0, 0, 1, 2]
    for y in (np.zeros(6), np.array([3.0, 3, 3, 3, 5, -1])):
        model = oa.MultiTaskRegressor(loss=loss, coupling=oa.Isotropic(0.9)).fit(X, y, task=task)
        assert_allclose(model.predict(X, task=task), y, atol=1e-6)


@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_an_intercept_that_is_not_unique_is_the_usual_median(loss):
    y = [0.0, 1, 10, 100, -50, 3, 20, 21]
    model = oa.MultiTaskRegressor(loss=loss).fit(np.zeros((8, 1)), y, task=[0] * 4 + [1] * 4)
    assert_allclose(model.intercept_, [5.5, 11.5])


def test_huber_far_from_squared_is_as_exact():
    case, (coupling, A) = ref.make_case("complete", n=80), ref.COUPLINGS["isotropic"]
    model = case.fit(oa.MultiTaskRegressor(0.01, loss=Huber(0.05), coupling=coupling))
    assert newton_step(model, case, A, Huber(0.05)) < 1e-7


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("d", [3, 30])
def test_without_a_coupling_it_is_ridge_classifier(n_classes, d):
    X, Y, weight, _ = ref.make_case("complete", d=d)
    Y = Y[:, :n_classes] - Y[:, :n_classes].mean(axis=0)
    for y in (np.array(list("dacb"))[Y.argmax(axis=1)], (Y > 0).astype(int)):
        ours, theirs = (
            model(2.0).fit(X, y, weight) for model in (oa.MultiTaskClassifier, RidgeClassifier)
        )
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
        assert_array_equal(ours.predict(X + 0.3), theirs.predict(X + 0.3))
        assert_array_equal(ours.classes_, theirs.classes_)
        assert ours.score(X + 0.3, y, weight) == pytest.approx(theirs.score(X + 0.3, y, weight))
    assert not hasattr(ours, "predict_proba")


def test_the_logistic_loss_is_logistic_regression():
    X, Y, weight, _ = ref.make_case("complete")
    y = Y[:, 0] > np.median(Y[:, 0])
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y, weight / 2)
    for coupling in (None, np.eye(2)):
        ours = oa.MultiTaskClassifier(2.0, loss="logistic", coupling=coupling).fit(X, y, weight)
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)
    assert ours.predict(X).dtype == bool


def test_coupled_classes_are_aligned_by_label():
    case = ref.make_case("complete")
    codes = np.arange(24) % 4
    y = np.array(["w", "x", "y", "z", None])[np.where(np.arange(24) == 5, 4, codes)]
    coupling = oa.Clusters({"z": 1, "y": 1, "x": 0, "w": 1}, 0.3)
    model = oa.MultiTaskClassifier(0.7, coupling=coupling).fit(case.X, y, case.weight)
    known = case._replace(Y=2.0 * np.equal.outer(codes, range(4)) - 1).rows(np.arange(24) != 5)
    assert_allclose(
        model.coef_, ref.ridge(known, ref.COUPLINGS["clusters"][1], 0.7, True)[0], atol=1e-8
    )
    assert model.tasks_.tolist() == ["w", "x", "y", "z"]
    assert model.score(case.X, y) == np.mean(np.delete(model.predict(case.X) == y, 5))


def test_binary_tasks_may_see_one_class_only():
    X, Y, _, task = ref.make_case("rows", n=60)
    y = np.where((np.nansum(Y, axis=1) > 2) | (task == 0), "yes", "no")
    model = oa.MultiTaskClassifier(loss="logistic", coupling=oa.Isotropic(0.9)).fit(X, y, task=task)
    assert (model.predict_proba(X, task=task)[task == 0, 1] > 0.999).all()
    assert model.score(X, y, task=task) > 0.8
    with pytest.raises(ValueError, match="must be binary"):
        model.fit(X, task % 3, task=task)


def test_a_table_of_labels_keeps_its_coding_and_skips_nan():
    X, Y, _, _ = ref.make_case("masked")
    signs = np.sign(Y - 2)
    model = oa.MultiTaskClassifier().fit(X, signs)
    predicted = model.predict(X)
    assert_array_equal(predicted, np.sign(oa.MultiTaskRidge().fit(X, signs).predict(X)))
    assert model.score(X, signs) == np.mean(((predicted == signs) | np.isnan(Y)).all(axis=1))
    with pytest.raises(ValueError, match="must hold -1 and 1"):
        model.fit(X, signs + (signs > 0))
