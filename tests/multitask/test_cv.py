"""Cross-validation against refitting the plain estimators."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import multitask as ref
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, LeaveOneOut, ShuffleSplit, StratifiedKFold

import objadapt as oa

pytestmark = pytest.mark.filterwarnings("error")
ALPHAS = [0.05, 4.0]
SHAPES = pytest.mark.parametrize(("d", "kernel"), [(3, False), (30, False), (3, True)])


def estimators(kernel):
    if kernel:
        return oa.MultiTaskKernelRidge, oa.MultiTaskKernelRidgeCV
    return oa.MultiTaskRidge, oa.MultiTaskRidgeCV


def refitted_errors(plain, case, splits):
    errors = []
    for alpha in ALPHAS:
        total = weight = 0
        for train, test in splits:
            model, held = (
                case.rows(train).fit(clone(plain).set_params(alpha=alpha)),
                case.rows(test),
            )
            omega = held.omega(plain.task_weight)
            total += np.nansum(omega * (ref.all_predictions(model, held.X) - held.Y) ** 2)
            weight += omega.sum()
        errors.append(total / weight)
    return errors


def dealt_splits(case, k):
    fold = np.arange(len(case.X))
    if case.task is not None:
        fold = np.array([t + np.sum(case.task[:i] == t) for i, t in enumerate(case.task)])
    return [(np.flatnonzero(fold % k != j), np.flatnonzero(fold % k == j)) for j in range(k)]


@SHAPES
@pytest.mark.parametrize("name", ["none", "isotropic", "graph", "clusters"])
@pytest.mark.parametrize("intercept", ref.INTERCEPTS)
def test_leave_one_out_is_exact(d, kernel, name, intercept):
    case, (plain, searching) = ref.make_case("complete", n=7, d=d), estimators(kernel)
    options = {"coupling": ref.COUPLINGS[name][0], "fit_intercept": intercept}
    model = case.fit(searching(ALPHAS, **options))
    expected = refitted_errors(plain(**options), case, list(LeaveOneOut().split(case.X)))
    assert_allclose(model.cv_errors_[model.best_label_], expected, rtol=1e-9)
    best = case.fit(plain(ALPHAS[np.argmin(expected)], **options))
    assert_allclose(model.predict(case.X), best.predict(case.X), atol=1e-9)


@pytest.mark.parametrize("d", [3, 30])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_without_a_coupling_it_is_ridge_cv(d, container):
    X, Y, _, _ = ref.make_case("complete", d=d)
    alphas = np.logspace(-2, 3, 11)
    ours = oa.MultiTaskRidgeCV(alphas, coupling=None, fit_intercept=True).fit(container(X), Y)
    theirs = RidgeCV(alphas, store_cv_results=True).fit(X, Y)
    assert ours.alpha_ == theirs.alpha_
    assert_allclose(ours.cv_errors_["independent"], theirs.cv_results_.mean(axis=(0, 1)))


@pytest.mark.parametrize("kernel", [False, True])
def test_leave_one_out_with_a_free_mean_and_mean_weights(kernel):
    case, (plain, searching) = ref.make_case("complete", n=9), estimators(kernel)
    options = {"coupling": oa.Isotropic(1.0), "fit_intercept": True}
    expected = refitted_errors(plain(**options), case, list(LeaveOneOut().split(case.X)))
    scaled = np.divide(ALPHAS, case.weight.sum())
    model = case.fit(searching(scaled, task_weight="mean", **options))
    assert_allclose(model.cv_errors_["Isotropic(1)"], expected, rtol=1e-5)


@SHAPES
@pytest.mark.parametrize("kind", ref.KINDS)
@pytest.mark.parametrize(
    ("coupling", "intercept", "task_weight", "cv"),
    [
        (oa.Isotropic(0.8), True, None, 3),
        (oa.Graph(ref.ADJACENCY), "coupled", "mean", 2),
        (None, False, None, ShuffleSplit(2, test_size=0.3, random_state=0)),
        (oa.Learned(shared_mean=False), True, None, 2),
    ],
    ids=["isotropic", "graph", "splitter", "learned"],
)
def test_folds_equal_refitting(d, kernel, kind, coupling, intercept, task_weight, cv):
    case, (plain, searching) = ref.make_case(kind, d=d), estimators(kernel)
    options = {"coupling": coupling, "fit_intercept": intercept, "task_weight": task_weight}
    model = case.fit(searching(ALPHAS, cv=cv, **options))
    splits = dealt_splits(case, cv) if isinstance(cv, int) else list(cv.split(case.X))
    rtol = 0.02 if isinstance(coupling, oa.Learned) else 1e-9
    assert_allclose(
        model.cv_errors_[model.best_label_], refitted_errors(plain(**options), case, splits), rtol
    )


@SHAPES
@pytest.mark.parametrize("kind", ref.KINDS)
@pytest.mark.parametrize("cv", [None, 5])
def test_the_defaults_name_a_choice_that_gives_the_same_model(d, kernel, kind, cv):
    case, (plain, searching) = ref.make_case(kind, d=d), estimators(kernel)
    model = case.fit(searching(cv=cv))
    assert model.best_error_ == model.cv_errors_[model.best_label_][model.alphas_ == model.alpha_]
    if cv:
        assert len(model.cv_errors_) == (6 if kernel else 14)
        assert model.best_error_ == pytest.approx(np.nanmin(list(model.cv_errors_.values())))
    again = plain(model.alpha_, coupling=model.best_coupling_, fit_intercept=model.fit_intercept_)
    assert_allclose(
        ref.all_predictions(model, case.X), ref.all_predictions(case.fit(again), case.X), atol=1e-6
    )


@pytest.mark.parametrize("coupling", ["auto", oa.Learned(shared_mean=False)])
def test_the_default_alphas_follow_the_units(coupling):
    case, model = (
        ref.make_case("rows", n=60),
        oa.MultiTaskRidgeCV(coupling=coupling, fit_intercept=True),
    )
    expected = case.fit(model).coef_
    assert model.alphas_[0] < model.alpha_ < model.alphas_[-1]
    assert_allclose(
        case._replace(X=case.X * 1e4, Y=case.Y * 1e6).fit(model).coef_, 100 * expected, rtol=1e-4
    )


def test_a_list_of_couplings_is_searched_in_full():
    couplings = [None, np.eye(4), 2 * np.eye(4), oa.Clusters({0: 0, 1: 0, 2: 1, 3: 1})]
    model = ref.make_case("rows").fit(
        oa.MultiTaskRidgeCV([1, 2], coupling=couplings, fit_intercept=True)
    )
    errors = model.cv_errors_
    assert list(errors) == ["independent", "matrix", "matrix #3", "Clusters"]
    assert_allclose(errors["matrix #3"][0], errors["independent"][1])


def test_folds_without_a_task_and_stratified_ones():
    X, Y, _, task = ref.make_case("rows", n=40)
    y = np.nansum(Y, axis=1)
    model = oa.MultiTaskRidgeCV([1e12], coupling=None, cv=GroupKFold(4), fit_intercept=True)
    pooled = np.mean([(y[task == t] - y[task != t].mean()) ** 2 for t in range(4)])
    assert model.fit(X, y, task=task, groups=task).best_error_ == pytest.approx(pooled)
    errors = [
        oa.MultiTaskRidgeCV([1.0], coupling=None, cv=cv).fit(X, y, task=task).best_error_
        for cv in (StratifiedKFold(2), list(StratifiedKFold(2).split(X, task)))
    ]
    assert errors[0] == errors[1]


def test_statistics_of_folds_give_the_same_search():
    case = ref.make_case("rows", n=40)
    y, model = np.nansum(case.Y, axis=1), oa.MultiTaskRidgeCV(ALPHAS, cv=3)
    folds = [
        oa.TaskStats.from_arrays(case.X[i], y[i], case.task[i]) for _, i in dealt_splits(case, 3)
    ]
    expected = clone(model).fit(case.X, y, task=case.task)
    assert_array_equal(model.fit_stats(folds).coef_, expected.coef_)


@pytest.mark.parametrize("kind", ref.KINDS)
def test_an_offset_does_not_upset_the_search(kind):
    case, model = ref.make_case(kind, n=60), oa.MultiTaskRidgeCV(ALPHAS, coupling=oa.Isotropic(0.9))
    expected = case.fit(model).cv_errors_
    errors = case.fit(model, case.X + 1e8).cv_errors_
    assert np.isfinite(list(errors.values())).all()
    assert_allclose(
        *(each["Isotropic(0.9), free intercept"] for each in (errors, expected)), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("title", "low", "high"),
    [("School, 75%: R²", 0.375, 1), ("School, 20%: R²", 0.355, 1), ("Lenk, 40%: RMSE", 0, 2.06)],
)
def test_the_defaults_on_school_and_lenk(title, low, high, data_dir):
    script = runpy.run_path(Path(__file__).parents[2] / "bench/quality/multitask.py")
    assert (
        low
        <= script["mean_test_score"](oa.MultiTaskRidgeCV(), script["PROTOCOLS"][title], data_dir)
        <= high
    )
