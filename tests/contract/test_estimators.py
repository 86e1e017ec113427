"""The promises that every public estimator makes."""

import copy
import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import objadapt as oa
from objadapt.losses import Absolute, Squared

# Small integers, so that every container and dtype holds exactly the same numbers.
_rng = np.random.default_rng(0)
FULL = _rng.integers(-3, 9, (80, 6)).astype(float)
THIN = _rng.poisson(0.4, (80, 6)).astype(float)
NUMBERS = (FULL + 4 * THIN) @ _rng.integers(-2, 3, (6, 3)) + _rng.integers(-3, 4, (80, 3))
LABELS = 1.0 * (np.quantile(NUMBERS, 0.6, axis=0) < NUMBERS)
LOSSES = [Squared(), Absolute()]

CASES = {
    "LIMO": (oa.LIMO(), LABELS),
    "MarginRanker": (oa.MarginRanker(), LABELS),
    "MarginRanker-rbf": (oa.MarginRanker(kernel="rbf", n_landmarks=30), LABELS),
    "AdaptBoost": (oa.AdaptBoost(LOSSES, n_rounds=5), NUMBERS),
    "AdaptBoost-ridge": (oa.AdaptBoost(LOSSES, weak_learner="ridge", n_rounds=5), NUMBERS),
    "AdaptBoost-sgd": (oa.AdaptBoost(LOSSES, weak_learner="sgd", n_rounds=5), NUMBERS),
    "ObjectiveSearch": (oa.ObjectiveSearch(oa.MarginRanker(), "ranking_loss", n_duels=3), LABELS),
    "MultiTaskRidge": (oa.MultiTaskRidge(coupling=oa.Isotropic(0.5)), NUMBERS),
    "MultiTaskRidge-learned": (oa.MultiTaskRidge(coupling="learned"), NUMBERS),
    "MultiTaskRidgeCV": (oa.MultiTaskRidgeCV([0.1, 10], coupling=oa.Isotropic(0.5)), NUMBERS),
    "MultiTaskKernelRidge": (oa.MultiTaskKernelRidge(coupling=oa.Isotropic(0.5)), NUMBERS),
    "MultiTaskKernelRidgeCV": (oa.MultiTaskKernelRidgeCV([0.1, 10], coupling=None), NUMBERS),
    "MultiTaskSpectral": (oa.MultiTaskSpectral(n_iter=10), NUMBERS),
    "MultiTaskRegressor": (oa.MultiTaskRegressor(coupling=oa.Isotropic(0.5)), NUMBERS),
    "MultiTaskClassifier": (oa.MultiTaskClassifier(loss="logistic"), LABELS),
    "MultiTaskClassifier-auto": (oa.MultiTaskClassifier("auto", loss="logistic"), LABELS),
    "MultiTaskBoost": (oa.MultiTaskBoost(LOSSES, max_rounds=10), NUMBERS),
    "MatrixCompletion": (oa.MatrixCompletion(), None),
    "TableModel": (oa.TableModel(oa.MultiTaskRidge()), NUMBERS),
    "TableModel-auto": (oa.TableModel(n_duels=1), LABELS),
}


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


KINDS = {
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable frame": lambda a: pd.DataFrame(a).astype("Int64"),
    "int8": lambda a: a.astype(np.int8),
    "float32": np.float32,
    "big-endian": lambda a: a.astype(">f8"),
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a[::-1], 2, axis=1)[::-1, ::2],
    "csr": sparse.csr_matrix,
    "csc": lambda a: sparse.csc_array(a.astype(np.int32)),
    "coo": sparse.coo_array,
}


def with_setting(model, name, value):
    keys = [key for key in model.get_params() if key.rpartition("__")[2] == name]
    return clone(model).set_params(**dict.fromkeys(keys, value))


def output(model, X):
    methods = ("decision_function", "predict", "transform")
    return np.asarray(getattr(model, next(m for m in methods if hasattr(model, m)))(X))


@pytest.fixture(params=CASES)
def case(request):
    model, y = CASES[request.param]
    return with_setting(model, "random_state", 0), y


def test_every_public_estimator_has_a_case():
    public = {getattr(oa, name) for name in oa.__all__}
    fittable = {c for c in public if inspect.isclass(c) and issubclass(c, BaseEstimator)}
    assert {c for c in fittable if hasattr(c, "fit")} == {type(m) for m, _ in CASES.values()}


def test_fit_starts_with_x_y_and_sample_weight(case):
    parameters = inspect.signature(case[0].fit).parameters.values()
    positional = [p.name.lower() for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
    assert positional == ["x", "y", "sample_weight"]


@pytest.mark.parametrize("X", [FULL, THIN], ids=["full", "thin"])
def test_every_kind_of_input_gives_the_same_result_and_is_not_changed(case, X):
    model, y = case
    expected = output(clone(model).fit(X, y), X)
    for name, convert in KINDS.items():
        if y is None and sparse.issparse(convert(X)):
            continue  # completion reads an unstored entry as unobserved
        features, targets = convert(X), None if y is None else convert(y)
        before = dense_values(features, targets)
        result = output(clone(model).fit(features, targets), features)
        assert_allclose(result, expected, rtol=1e-6, atol=1e-6, err_msg=name)
        assert dense_values(features, targets) == before, name


def dense_values(*inputs):
    return [np.asarray(x.toarray() if sparse.issparse(x) else x).tolist() for x in inputs]


def test_a_model_keeps_no_view_of_its_input(case):
    model, y = case
    X, y = FULL.copy(), copy.copy(y)
    expected = output(model.fit(X, y), FULL)
    X[:] = 0
    if y is not None:
        y[:] = 0
    assert_array_equal(output(model, FULL), expected)


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_fixes_the_result_for_any_n_jobs(case, seed):
    model, y = case
    models = [
        with_setting(with_setting(model, "n_jobs", n), "random_state", seed(1)) for n in (1, 2)
    ]
    assert_array_equal(*(output(each.fit(FULL, y), FULL) for each in models))


def test_copies_predict_the_same_and_a_clone_is_unfitted(case, tmp_path):
    model, y = case
    settings = repr(model)
    expected = output(model.fit(FULL, y), FULL)
    oa.save(model, tmp_path / "model")
    for twin in (
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        oa.load(tmp_path / "model"),
    ):
        assert repr(twin) == settings
        assert_array_equal(output(twin, FULL), expected)
        assert_array_equal(output(twin.fit(FULL, y), FULL), expected)
    with pytest.raises(NotFittedError):
        output(clone(model), FULL)


def test_in_a_pipeline_under_grid_search(case):
    model, y = case
    pipeline = make_pipeline(StandardScaler(), model)
    scoring = (lambda model, X, y=None: -output(model, X).var()) if y is None else None
    grid = {"standardscaler__with_std": [True, False]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring=scoring, error_score="raise").fit(FULL, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    by_hand = clone(pipeline).set_params(**search.best_params_).fit(FULL, y)
    assert_array_equal(output(search, FULL), output(by_hand, FULL))


def test_column_names_are_kept_and_checked(case):
    model, y = case
    frame = pd.DataFrame(FULL, columns=list("abcdef"))
    assert list(model.fit(frame, y).feature_names_in_) == list("abcdef")
    if isinstance(model, oa.TableModel):
        assert_array_equal(output(model, frame[list("bacdef")]), output(model, frame))
    else:
        with pytest.raises(ValueError, match="feature names"):
            output(model, frame[list("bacdef")])
    with pytest.warns(UserWarning, match="feature names|column names"):
        output(model, FULL)


def broken_csr():
    X = sparse.csr_array(THIN)
    X.indices[3] = 10**6
    return X


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.where(THIN == 2, np.inf, FULL), "infinit"),
        (FULL[:, :, None], "dim|2-D"),
        (FULL[:0], "0 sample|empty|no rows"),
        (np.full((80, 6), "text"), "string|real numbers|numeric"),
        (FULL + 1j, "[Cc]omplex"),
        (broken_csr(), "malformed"),
    ],
    ids=["infinite", "3-D", "empty", "text", "complex", "malformed"],
)
def test_bad_features_are_named_and_change_nothing(case, X, message):
    model, y = case
    if isinstance(model, oa.TableModel) and X.dtype.kind in "Uc":
        pytest.skip("a table's cells that are no real numbers are text")
    if isinstance(model, oa.MultiTaskBoost) and "inf" in message:
        pytest.skip("it takes infinity; see multitask/test_boost.py")
    if isinstance(model, oa.AdaptBoost) and "inf" in message:
        model = clone(model).set_params(weak_learner="ridge")  # trees take infinity
    expected = output(model.fit(FULL[:, :4], y), FULL[:, :4])
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y if y is None or X.size else y[:0])
    with pytest.raises((ValueError, TypeError)):
        output(model, X)
    assert_array_equal(output(model, FULL[:, :4]), expected)


def test_one_model_serves_several_threads(case):
    model, y = case
    expected = output(model.fit(FULL, y), FULL)

    def work(task):
        return output(clone(model).fit(FULL, y) if task % 4 == 0 else model, FULL)

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(work, range(12)):
            assert_array_equal(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_works_in_a_child_forked_after_a_threaded_fit(case):
    model, y = with_setting(case[0], "n_jobs", 2), case[1]
    expected = output(model.fit(FULL, y), FULL)

    def child():
        assert_array_equal(output(model, FULL), expected)
        assert_array_equal(output(model.fit(FULL, y), FULL), expected)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(120)
    process.kill()
    assert process.exitcode == 0
