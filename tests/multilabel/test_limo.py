import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import objadapt as oa
from objadapt import LIMO, metrics
from objadapt.experiments.protocol import SETS, load_set, split_rows
from objadapt.experiments.table1 import paper_figures
from objadapt.multilabel._thresholds import LABEL_MEASURES

DRAWN = "rows are drawn at random, so a weight equals a repeated row only in distribution"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": DRAWN,
    "check_sample_weight_equivalence_on_sparse_data": DRAWN,
}


def problem(density=1.0, n=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(-4, 5, (n, 30)) * (rng.random((n, 30)) < density) * 1.0
    F = X @ rng.normal(size=(30, 5))
    return X, (F.std() / 2 < F) * 1.0


def fitted(X, Y, sample_weight=None, **params):
    return LIMO(random_state=0, **params).fit(X, Y, sample_weight)


@parametrize_with_checks([LIMO()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", SETS)
def test_the_papers_limo_row(data_dir, name):
    X, Y = load_set(name, data_dir)
    values = []
    for seed in range(10):
        split = split_rows(X, Y, seed)
        model = LIMO(threshold=None, random_state=seed).fit(split.X_train, split.Y_train)
        answer = split.Y_test, model.decision_function(split.X_test)
        values.append([metrics.ranking_loss(*answer), metrics.average_precision(*answer)])
    paper = [paper_figures()[name, "LIMO", m][0] for m in ("ranking_loss", "average_precision")]
    assert_allclose(np.mean(values, axis=0), paper, atol=0.02)


@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize(
    "wrap",
    [
        sparse.csr_array,
        sparse.coo_matrix,
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        lambda a: sparse.csr_matrix(a).todense(),
        lambda a: pd.DataFrame(a).convert_dtypes(),
        lambda a: a.astype(np.int8),
        lambda a: a.astype(np.float32),
        lambda a: np.broadcast_to(np.repeat(a, 2, axis=1)[:, ::2], a.shape),
        lambda a: sparse.csr_array((a.ravel(), np.nonzero(a + 99)), a.shape),
    ],
)
def test_every_container_gives_the_same_model(density, wrap):
    X, Y = problem(density)
    plain, other = fitted(X, Y), fitted(wrap(X), wrap(Y))
    assert_array_equal(other.coef_, plain.coef_)
    assert_allclose(other.decision_function(wrap(X)), plain.decision_function(X), atol=1e-12)
    assert_array_equal(other.predict(wrap(X)), plain.predict(X))


@pytest.mark.parametrize("density", [0.1, 1])
def test_the_units_of_the_features_do_not_matter(density):
    X, Y = problem(density)
    units = np.logspace(-100, 100, 30)
    assert_allclose(fitted(X * units, Y).coef_ * units, fitted(X, Y).coef_, atol=1e-9)


def test_a_feature_that_was_always_zero_is_ignored():
    X, Y = problem()
    X[:, 3] = 0
    assert not fitted(X, Y).coef_[:, 3].any()


def test_rows_without_weight_or_targets_are_dropped():
    X, Y = problem()
    X[:20] *= 100
    expected = fitted(X[20:], Y[20:], np.arange(1, 181)).coef_
    assert_array_equal(fitted(X, Y, np.r_[np.zeros(20), 1:181]).coef_, expected)
    Y[:20] = np.nan
    assert_array_equal(fitted(X, Y, np.r_[np.ones(20), 1:181]).coef_, expected)


def test_the_units_of_the_row_weights_do_not_matter():
    X, Y = problem()
    weights = np.arange(1.0, 201)
    assert_array_equal(fitted(X, Y, weights * 2.0**1015).coef_, fitted(X, Y, weights).coef_)


def test_heavy_rows_win_a_disagreement():
    X, Y = problem()
    both = np.r_[X, X], np.r_[Y, 1 - Y]
    assert metrics.macro_auc(Y, fitted(*both, np.repeat([20, 1], 200)).decision_function(X)) > 0.9
    assert metrics.macro_auc(Y, fitted(*both, np.repeat([1, 20], 200)).decision_function(X)) < 0.1


def test_nan_is_not_read_as_zero():
    X, Y = problem()
    X[:, 0] = 4 * (X[:, 0] > 0)
    hidden = np.where(X[:, [0]] * [1, 1, 0, 0, 0], np.nan, Y)
    with_nan, with_zero = fitted(X, hidden), fitted(X, np.nan_to_num(hidden))
    recall = [
        model.predict(X)[np.isnan(hidden) & (Y == 1)].mean() for model in (with_nan, with_zero)
    ]
    assert recall[0] > recall[1] + 0.2
    masked = np.ma.array(Y, mask=np.isnan(hidden))
    for same in (masked, pd.DataFrame(hidden).convert_dtypes(), sparse.csr_array(hidden)):
        assert_array_equal(fitted(X, same).coef_, with_nan.coef_)
    right = ((with_nan.predict(X) == Y) | np.isnan(hidden)).all(axis=1)
    assert with_nan.score(X, hidden) == right[~np.isnan(hidden).all(axis=1)].mean()


@pytest.mark.parametrize("threshold", LABEL_MEASURES)
@pytest.mark.parametrize("density", [0.1, 1])
def test_degenerate_labels_and_rows_are_ordinary_data(threshold, density):
    X, Y = problem(density)
    Y[:, 0], Y[:, 1], Y[:5, 2:], X[5:10] = 0, 1, 0, 0
    Y = np.c_[Y, np.full(len(Y), np.nan)]
    model = fitted(X, Y, threshold=threshold)
    assert metrics.macro_auc(Y, model.decision_function(X)) > 0.8
    assert set(np.unique(model.predict(X))) == {0, 1}


@pytest.mark.parametrize("value", [0, 1])
def test_targets_without_a_pair_warn(value):
    X, Y = problem()
    with pytest.warns(UserWarning, match="nothing to learn"):
        model = fitted(X, np.full_like(Y, value))
    assert (model.predict(3 * X) == value).all()


def test_one_label_keeps_its_shape():
    X, Y = problem()
    model = fitted(X, Y[:, :1])
    assert model.decision_function(X).shape == model.predict(X).shape == (200, 1)
    assert model.score(X, Y[:, :1]) > 0.8


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_a_1d_y_is_ordinary_classification(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert cross_val_score(LIMO(random_state=0), X, np.array(list("cab"))[y]).mean() > 0.87


@pytest.mark.parametrize("dtype", [float, object, "Int64", "string", "category"])
def test_missing_classes_are_left_out(dtype):
    X, Y = problem()
    y = pd.Series([None] * 10 + (3 * Y[10:, 0].astype(int) + 2).tolist(), dtype=object).astype(
        dtype
    )
    model, clean = fitted(X, y), fitted(X[10:], Y[10:, 0])
    assert [float(c) for c in model.classes_] == [2, 5]
    assert_array_equal(model.decision_function(X), clean.decision_function(X))
    assert model.score(X, y) == clean.score(X[10:], Y[10:, 0])


def test_nan_in_a_list_of_names_is_no_class():
    X, _ = problem(n=60)
    assert fitted(X, ["a", np.nan, "b"] * 20).classes_.tolist() == ["a", "b"]


def test_a_column_of_classes_warns():
    X, Y = problem()
    with pytest.warns(DataConversionWarning):
        assert fitted(X, Y[:, :1] + 1).classes_.tolist() == [1, 2]


def test_without_thresholds_there_are_only_scores():
    X, Y = problem()
    model = fitted(X, Y, threshold=None)
    assert_array_equal(model.decision_function(X), fitted(X, Y).decision_function(X))
    with pytest.raises(NotFittedError, match="threshold=None"):
        model.predict(X)


def broken(X):
    matrix = sparse.csr_array(X)
    matrix.indices[0] = 10**6
    return matrix


@pytest.mark.parametrize(
    ("params", "spoil", "message"),
    [
        ({"weights": (1, -1)}, None, "weights must not be negative"),
        ({"weights": (0, 0)}, None, "weights are all zero"),
        ({"weights": (1, 1, 1)}, None, "weights has 3 values"),
        ({"weights": (1, np.nan)}, None, "weights contains NaN"),
        ({"weights": (1e308, 1e308)}, None, "weights must be finite and at most"),
        ({}, lambda X, Y: (X * 1e-320, Y), "overflows"),
        ({"step_size": 1}, None, "step_size"),
        ({"n_epochs": 0}, None, "n_epochs"),
        ({"threshold": 0.5}, None, "threshold must be one of"),
        ({}, lambda X, Y: (X * np.nan, Y), "X contains NaN"),
        ({}, lambda X, Y: (np.ma.masked_equal(X, 1), Y), "X contains NaN"),
        ({}, lambda X, Y: (broken(X), Y), "X is a malformed"),
        ({}, lambda X, Y: (X, broken(Y)), "y is a malformed"),
        ({}, lambda X, Y: (X[:, :3], Y[1:]), "y has 199 rows"),
        ({}, lambda X, Y: (X[:, :3], Y - 1), "y holds -1"),
        ({}, lambda X, Y: (X, Y * np.nan), "y is NaN in every row"),
        ({}, lambda X, Y: (X[:2], [[0, 1], [2]]), "MultiLabelBinarizer"),
        ({}, lambda X, Y: (X, np.ones(200)), "only one class"),
        ({}, lambda X, Y: (X, Y, -np.ones(200)), "sample_weight is negative"),
    ],
)
def test_bad_input_raises_and_leaves_the_model_as_it_was(params, spoil, message):
    X, Y = problem()
    model = fitted(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*(spoil(X, Y) if spoil else (X, Y)))
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("threshold", LABEL_MEASURES)
def test_saving_and_pickling(tmp_path, threshold):
    X, Y = problem()
    X = pd.DataFrame(X).add_prefix("x")
    model = fitted(X, Y, threshold=threshold)
    oa.save(model, tmp_path / "model")
    for copy in (oa.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert list(copy.feature_names_in_) == list(X)
    assert not hasattr(model.fit(X.to_numpy(), Y), "feature_names_in_")


def test_slices_and_the_progress_bar_do_not_change_the_result(monkeypatch, capsys):
    X, Y = problem()
    expected = fitted(X, Y).coef_
    monkeypatch.setattr("objadapt.multilabel._limo_problem._SLICE", 1000)
    assert_array_equal(fitted(X, Y, verbose=True).coef_, expected)
    assert "LIMO" in capsys.readouterr().err


def test_the_refitting_trainer_equals_fit():
    X, Y = problem(0.1)
    limo = LIMO(threshold="macro_f1", random_state=0)
    train = limo.weight_trainer(X, Y, np.arange(200), mode="refit")
    expected = fitted(X, Y, np.arange(200), weights=(0.5, 1.5), threshold="macro_f1")
    X[:], Y[:] = 1, 1  # the trainer has its own copy
    model = train(np.array([0.5, 1.5]), train([1, 0], None))
    assert model.get_params() == expected.get_params()
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.thresholds_.by_label, expected.thresholds_.by_label)
    assert vars(limo) == limo.get_params()
    assert limo.weight_domain(X, Y) == oa.ShiftedBall(2, 1.0)
    with pytest.raises(ValueError, match="mode must be one of"):
        limo.weight_trainer(X, Y, mode="warm")


@pytest.mark.parametrize("adapt", ["auto", "refit", "boost"])
def test_a_search(adapt):
    X, Y = problem()
    limo = LIMO(random_state=0)
    search = oa.ObjectiveSearch(limo, "macro_f1", sampler="dl2m", adapt=adapt, random_state=0)
    best = search.fit(X, Y).best_estimator_
    assert metrics.macro_f1(Y, search.predict(X)) > 0.8
    refitted = LIMO(**best.get_params()).fit(X, Y)
    assert np.array_equal(best.coef_, refitted.coef_) == (adapt != "boost")
