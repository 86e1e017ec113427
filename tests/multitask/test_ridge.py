"""The least-squares estimators and solvers against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import multitask as ref
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel

import objadapt as oa
from objadapt.multitask._couplings import as_coupling
from objadapt.multitask._inputs import read_training_data
from objadapt.multitask._solvers import choice, dual, grams, linalg

pytestmark = pytest.mark.filterwarnings("error", "ignore:Singular matrix in solving dual")
each_kind = pytest.mark.parametrize("kind", ref.KINDS)
each_coupling = pytest.mark.parametrize("name", ref.COUPLINGS)


def assert_solves(solution, expected, atol=1e-8):
    coef, intercept = (
        (solution.coef_, solution.intercept_) if hasattr(solution, "fit") else solution
    )
    assert_allclose(coef, expected[0], rtol=0, atol=atol)
    assert_allclose(intercept, expected[1], rtol=0, atol=atol)


@each_kind
@each_coupling
@pytest.mark.parametrize("d", [3, 30])
def test_ridge_minimises_its_objective(kind, name, d):
    case, (coupling, A) = ref.make_case(kind, d=d), ref.COUPLINGS[name]
    for intercept in ref.INTERCEPTS:
        for task_weight in (None, "mean"):
            model = oa.MultiTaskRidge(
                0.7, coupling=coupling, fit_intercept=intercept, task_weight=task_weight
            )
            assert_solves(case.fit(model), ref.ridge(case, A, 0.7, intercept, task_weight))
    assert_allclose(model.coupling_, A, atol=1e-12)


@each_kind
@each_coupling
@pytest.mark.parametrize("form", ["primal", "dual", "matrix-free"])
def test_every_form_gives_the_same_solution(kind, name, form, monkeypatch):
    coupling, A = ref.COUPLINGS[name]
    penalty = as_coupling(coupling)._penalty(np.arange(ref.T))
    for d, container, iterative in [
        (3, np.array, False),
        (30, sparse.csr_array, False),
        (30, np.array, True),
    ]:
        if iterative:
            monkeypatch.setattr(grams, "_DIRECT_UNKNOWNS", 0)
            monkeypatch.setattr(dual, "_is_small", lambda *_: False)
        case = ref.make_case(kind, d=d)
        data = read_training_data(container(case.X), case.Y, case.weight, None, None).data
        for centre in (True, False):
            system = choice.least_squares(data, centre, form)
            for alpha in (0.7, 3.0):  # the second solve reuses what the first left
                assert_solves(system.solve(penalty, alpha), ref.ridge(case, A, alpha, centre))


@each_kind
@each_coupling
def test_kernel_ridge_minimises_its_objective(kind, name):
    case, (coupling, A) = ref.make_case(kind), ref.COUPLINGS[name]
    X = np.vstack([case.X, case.X[:5] + 0.3])
    features = ref.rbf_features(X, 0.6)
    for intercept in ref.INTERCEPTS:
        model = oa.MultiTaskKernelRidge(0.2, coupling=coupling, gamma=0.6, fit_intercept=intercept)
        coef, bias = ref.ridge(case._replace(X=features[:24]), A, 0.2, intercept)
        assert_allclose(
            ref.all_predictions(case.fit(model), X), features @ coef.T + bias, atol=1e-8
        )


def test_dual_iteration_with_very_uneven_weights(monkeypatch):
    monkeypatch.setattr(dual, "_is_small", lambda *_: False)
    case = ref.make_case("masked", d=30)._replace(weight=np.logspace(-3, 3, 24))
    data = read_training_data(case.X, case.Y, case.weight, None, None).data
    coupling, A = ref.COUPLINGS["isotropic"]
    solution = choice.Dual(data, True).solve(coupling._penalty(np.arange(ref.T)), 0.7)
    assert_solves(solution, ref.ridge(case, A, 0.7, True), 1e-7)


@each_kind
@pytest.mark.parametrize("name", ref.SINGULAR)
def test_a_singular_coupling_with_collinear_features_gives_the_shortest_solution(kind, name):
    case, (coupling, A) = ref.make_case(kind, n=40), ref.SINGULAR[name]
    case = case._replace(X=np.column_stack([case.X, case.X[:, 0] - case.X[:, 1], np.zeros(40)]))
    for intercept in ref.INTERCEPTS:
        expected = ref.ridge(case, A, 0.7, intercept)
        options = {"coupling": coupling, "fit_intercept": intercept}
        assert_solves(case.fit(oa.MultiTaskRidge(0.7, **options)), expected)
        model = case.fit(oa.MultiTaskKernelRidge(0.7, kernel="linear", **options))
        assert_solves((model.dual_coef_ @ case.X, model.intercept_), expected)


@each_kind
def test_a_free_mean_with_more_features_than_rows(kind):
    case, (coupling, A) = ref.make_case(kind, d=30), ref.SINGULAR["free mean"]
    model = case.fit(oa.MultiTaskRidge(0.7, coupling=coupling, fit_intercept=False))
    assert_solves(model, ref.ridge(case, A, 0.7, False))


@pytest.mark.parametrize("d", [3, 30])
@pytest.mark.parametrize("intercept", [True, False])
def test_without_a_coupling_it_is_scikit_learn(d, intercept):
    X, Y, weight, _ = ref.make_case("complete", d=d)
    ours = oa.MultiTaskRidge(2.0, fit_intercept=intercept).fit(X, Y, weight)
    theirs = Ridge(2.0, fit_intercept=intercept).fit(X, Y, weight)
    assert_solves(ours, (theirs.coef_, theirs.intercept_), 1e-10)
    assert ours.score(X, Y, weight) == pytest.approx(theirs.score(X, Y, weight))
    assert ours.fit(X, Y[:, 0]).predict(X).shape == (24,)
    assert ours.fit(X, Y[:, :1]).predict(X).shape == (24, 1)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian", "cosine", "sigmoid"])
def test_without_a_coupling_it_is_kernel_ridge(kernel):
    X, Y, weight, _ = ref.make_case("complete")
    theirs = KernelRidge(0.3, kernel=kernel).fit(X, Y, weight).predict(X + 0.1)
    for container in (np.array, sparse.csr_array):
        ours = oa.MultiTaskKernelRidge(0.3, kernel=kernel).fit(container(X), Y, weight)
        assert_allclose(ours.predict(container(X + 0.1)), theirs, atol=1e-8)


@each_kind
def test_precomputed_and_callable_kernels(kind):
    case, options = ref.make_case(kind), {"coupling": oa.Isotropic(0.5)}
    model = case.fit(oa.MultiTaskKernelRidge(gamma=0.4, **options))
    expected, K = ref.all_predictions(model, case.X), rbf_kernel(case.X, gamma=0.4)
    given = case.fit(oa.MultiTaskKernelRidge(kernel="precomputed", **options), K)
    assert_allclose(ref.all_predictions(given, K), expected, atol=1e-10)
    assert_allclose(given.task_similarity(), model.task_similarity(), atol=1e-10)
    called = oa.MultiTaskKernelRidge(
        kernel=lambda a, b, scale: np.exp(-scale * np.sum((a - b) ** 2)),
        kernel_params={"scale": 0.4},
        **options,
    )
    assert_allclose(ref.all_predictions(case.fit(called), case.X[:3]), expected[:3], atol=1e-10)


@each_kind
@pytest.mark.parametrize("d", [3, 30])
@pytest.mark.parametrize("name", ["isotropic", "graph"])
def test_alpha_zero_is_least_squares_for_each_task(kind, d, name):
    case = ref.make_case(kind, d=d)
    model = case.fit(oa.MultiTaskRidge(0, coupling=ref.COUPLINGS[name][0]))
    for t, seen in enumerate(~np.isnan(case.Y.T)):
        alone = LinearRegression().fit(case.X[seen], case.Y[seen, t], case.weight[seen])
        assert_allclose(model.coef_[t], alone.coef_, atol=1e-8)


@pytest.mark.parametrize("d", [3, 30])
@pytest.mark.parametrize("intercept", ref.INTERCEPTS)
def test_coupled_errors_leave_no_gradient(d, intercept):
    case, (coupling, A) = ref.make_case("complete", d=d), ref.COUPLINGS["graph"]
    P = ref.COUPLINGS["matrix"][1]
    model = oa.MultiTaskRidge(0.7, coupling=coupling, error_coupling=P, fit_intercept=intercept)
    stats = oa.TaskStats.from_arrays(case.X, case.Y, sample_weight=case.weight)
    for fit in (case.fit, lambda model: model.fit_stats(stats)):
        pull = case.weight[:, None] * (fit(model).predict(case.X) - case.Y) @ P
        assert_allclose(case.X.T @ pull, -0.7 * model.coef_.T @ A, atol=1e-8)
        if intercept:
            held = 0.7 * A @ (model.intercept_ - case.pooled_mean()) * (intercept == "coupled")
            assert_allclose(pull.sum(axis=0), -held, atol=1e-8)


@each_kind
@pytest.mark.parametrize("name", ["none", "isotropic", "matrix"])
def test_features_in_very_different_units(kind, name):
    case, (coupling, A) = ref.make_case(kind, n=60, d=4), ref.COUPLINGS[name]
    units = np.array([1e7, 1, 1e-3, 1e3])
    D, y, omega, P, _ = ref.design(case, A, True)
    scale = np.tile([*units, 1], ref.T)  # solve for the well-scaled unknowns
    z = np.linalg.solve(D.T * omega @ D + P / np.outer(scale, scale), D.T @ (omega * y))
    data = read_training_data(case.X * units, case.Y, case.weight, None, None).data
    system, penalty = choice.least_squares(data, True), as_coupling(coupling)._penalty(np.arange(4))
    for _ in range(2):  # by Cholesky, then by eigenvectors
        assert_allclose(
            system.solve(penalty, 1.0).coef * units, z.reshape(4, -1)[:, :-1], atol=1e-7
        )


@pytest.mark.parametrize("name", ["none", "isotropic", "clusters"])
def test_large_features_in_tasks_with_fewer_rows_than_features(name):
    case, (coupling, A) = ref.make_case("rows", d=10), ref.COUPLINGS[name]
    model = case.fit(oa.MultiTaskRidge(coupling=coupling, fit_intercept=False), case.X * 1e4)
    K = 1e8 * case.X @ case.X.T * np.linalg.inv(A)[case.task][:, case.task]
    c = np.linalg.solve(K + np.diag(1 / case.weight), np.nansum(case.Y, axis=1))
    expected = np.linalg.inv(A)[:, case.task] * c @ case.X * 1e4
    assert_allclose(model.coef_, expected, atol=1e-5 * np.abs(expected).max())


@each_kind
@pytest.mark.parametrize("d", [3, 30])
def test_an_offset_costs_no_accuracy(kind, d):
    case = ref.make_case(kind, d=d)
    case = case._replace(X=(case.X + 1e8) - 1e8)
    model = oa.MultiTaskRidge(coupling=oa.Isotropic(0.8))
    expected = case.fit(model).coef_
    for container in (np.array, sparse.csr_array):
        assert_allclose(case.fit(model, container(case.X + 1e8)).coef_, expected, atol=1e-7)


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(4, 12),
    d=st.integers(1, 14),
    kind=st.sampled_from(ref.KINDS),
    name=st.sampled_from(list(ref.COUPLINGS)),
    intercept=st.sampled_from(ref.INTERCEPTS),
    alpha=st.floats(1e-3, 1e3),
)
def test_tiny_tasks_and_constant_features(seed, n, d, kind, name, intercept, alpha):
    case, (coupling, A) = ref.make_case(kind, n, d, seed=seed), ref.COUPLINGS[name]
    case.X[:, 0] = 3.0
    model = case.fit(oa.MultiTaskRidge(alpha, coupling=coupling, fit_intercept=intercept))
    assert_solves(model, ref.ridge(case, A, alpha, intercept), 1e-7)


def test_a_solver_that_stops_short_warns_and_returns(monkeypatch):
    monkeypatch.setattr(grams, "_DIRECT_UNKNOWNS", 0)
    monkeypatch.setattr(linalg, "_CG_MAX_ITER", 3)
    case, (coupling, A) = ref.make_case("rows"), ref.COUPLINGS["graph"]
    with pytest.warns(ConvergenceWarning, match="conjugate gradients"):
        model = case.fit(oa.MultiTaskRidge(0.1, coupling=coupling))
    assert_solves(model, ref.ridge(case, A, 0.1, True), 0.1)


def test_the_form_follows_the_shape():
    def form(X, n_tasks):
        task = np.arange(X.shape[0]) % n_tasks
        return choice.choose_form(read_training_data(X, task * 1.0, None, task, None).data)

    assert form(np.ones((2000, 20)), 100) == "primal"
    assert form(np.ones((50, 5000)), 5) == "dual"
    assert form(sparse.eye(20_000, format="csr"), 50) == "matrix-free"


def test_threads_do_not_change_a_matrix_free_fit():
    rng = np.random.default_rng(0)
    data = read_training_data(
        rng.normal(size=(9000, 130)), rng.normal(size=9000), None, rng.integers(4, size=9000), None
    ).data
    penalty = oa.Isotropic(0.5)._penalty(np.arange(4))
    one, two = (
        choice.MatrixFree(replace(data, n_jobs=n), True).solve(penalty, 1e4) for n in (1, 2)
    )
    assert_solves(one, two, 0)
