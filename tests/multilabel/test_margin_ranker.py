import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import margin as reference
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import objadapt as oa
from objadapt import metrics
from objadapt._utils import parallel as _team
from objadapt.experiments.protocol import load_set, split_rows
from objadapt.multilabel import _design
from objadapt.multilabel._thresholds import fit_thresholds

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
KINDS = pytest.mark.parametrize("density", [0.2, 1.0])
KERNELS = pytest.mark.parametrize("kernel", [None, "rbf"])


def make(n_rows=300, n_features=20, n_labels=18, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 2, (n_rows, n_features)) * (rng.random((n_rows, n_features)) < density)
    signal = (X - X.mean(axis=0)) @ rng.normal(size=(n_features, n_labels))
    return X, 1.0 * (signal / signal.std() + 0.3 * rng.normal(size=signal.shape) > 0.7)


def scores(X, Y, sample_weight=None, *, on=None, **options):
    model = oa.MarginRanker(threshold=None, random_state=0, **options).fit(X, Y, sample_weight)
    return model.decision_function(X if on is None else on)


def prepared(X, weight, kernel):
    """The documented features, written out."""
    if (X != 0).mean() <= 0.5:
        idf = 1 + np.log((1 + weight.sum()) / (1 + weight @ (X != 0)))
        X = X / np.abs(X).max(axis=0) * np.sqrt(idf)
        X = X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)
    else:
        X = X / np.sqrt(np.cov(X.T, aweights=weight, bias=True).diagonal())
    X = X - np.average(X, axis=0, weights=weight)
    X = X / np.sqrt(np.average((X**2).sum(axis=1), weights=weight))
    if kernel:
        squared = cdist(X, X, "sqeuclidean")
        mean = np.average(squared, weights=np.outer(weight, weight))
        values, vectors = np.linalg.eigh(np.exp(-2 * squared / mean))
        root = vectors * np.sqrt(np.maximum(values, 0))
        X = np.hstack([X, root - np.average(root, axis=0, weights=weight)])
    return np.column_stack([X, np.ones(len(X))])


@KINDS
@pytest.mark.parametrize(
    ("weights", "kernel"),
    [((10, 0.3, 0.3, 0.03), None), ((0, 20, 0, 0), None), ((1, 2, 3, 4), "rbf")],
)
def test_a_tight_tolerance_reaches_scipys_optimum(density, weights, kernel):
    X, Y = make(14, 8, 4, density)
    Y[::4, 1], weight = np.nan, np.linspace(0.5, 2, 14)
    Phi = prepared(X, weight, kernel)
    best = optimize.minimize(
        reference.objective(Phi, Y, weights, weight),
        np.zeros(Phi.shape[1] * 4),
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 1e-15, "gtol": 1e-9},
    )
    model = oa.MarginRanker(weights, kernel=kernel, tol=1e-14).fit(X, Y, weight)
    assert model.objective_ == pytest.approx(best.fun, rel=1e-11)
    np.testing.assert_allclose(model.decision_function(X), Phi @ best.x.reshape(-1, 4), atol=1e-5)
    np.testing.assert_allclose(model.coef_.T, best.x.reshape(-1, 4)[:8], atol=1e-5)


@KINDS
@pytest.mark.parametrize("weights", [(10, 0.3, 0.3, 0.03), (0.3, 300, 0.03, 10), (300,) * 4])
def test_the_default_tolerance_comes_close(density, weights):
    X, Y = make(density=density)
    loose, tight = (oa.MarginRanker(weights, tol=tol).fit(X, Y) for tol in (1e-3, 1e-10))
    assert tight.objective_ < loose.objective_ < 1.01 * tight.objective_
    assert loose.n_iter_ <= 40


@KINDS
@KERNELS
def test_containers_give_the_same_result(density, kernel):
    X, Y = make(density=density)
    X = X.astype(np.float32)
    stored_zeros = sparse.csr_array(np.ones(X.shape))
    stored_zeros.data = X.ravel().astype(np.float64)
    wanted = scores(X.astype(np.float64), Y, kernel=kernel)
    for other in X, X.tolist(), np.asfortranarray(X), sparse.csc_matrix(X), stored_zeros:
        np.testing.assert_array_equal(scores(other, sparse.csr_array(Y), kernel=kernel), wanted)
    np.testing.assert_array_equal(stored_zeros.data, X.ravel())


@KINDS
@KERNELS
def test_threads_give_the_same_bits(density, kernel, monkeypatch):
    monkeypatch.setattr(_team, "_WORTH_SHARING", 0)
    X, Y = make(1100, 30, 50, density)
    one, three = (
        oa.MarginRanker(kernel=kernel, n_landmarks=260, n_jobs=n, random_state=0).fit(X, Y)
        for n in (1, 3)
    )
    np.testing.assert_array_equal(one.decision_function(X), three.decision_function(X))
    np.testing.assert_array_equal(one.predict(X), three.predict(X))


@KINDS
@pytest.mark.parametrize("n_labels", [2, 7])
def test_few_labels_are_shared_by_rows_and_give_the_same_bits(density, n_labels, monkeypatch):
    X, Y = make(1100, 10, n_labels, density)
    whole = scores(X, Y, tol=1e-12)
    monkeypatch.setattr(_team, "_WORTH_SHARING", 0)
    monkeypatch.setattr(_design, "_CHUNK_ROWS", 200)
    monkeypatch.setattr(_design, "_CHUNK_ENTRIES", 1)
    one, three = (scores(X, Y, tol=1e-12, n_jobs=n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    np.testing.assert_allclose(one, whole, atol=1e-5)


def test_a_large_search_solves_its_arms_roughly_and_its_winner_fully():
    X, Y = make(2400, 10, 50)
    ranker = oa.MarginRanker(threshold=None)
    assert ranker.rough_params(X, Y)["tol"] > ranker.tol
    assert not ranker.rough_params(X[:99], Y[:99])
    search = oa.ObjectiveSearch(ranker, "ranking_loss", n_duels=3, random_state=0)
    best = search.fit(X, Y, X_val=X[:200], y_val=Y[:200]).best_estimator_
    assert best.tol == ranker.tol
    exact = oa.MarginRanker(best.weights, threshold=None, tol=1e-8).fit(X, Y)
    assert best.objective_ == pytest.approx(exact.objective_, rel=3e-3)


@KINDS
def test_a_weight_counts_as_repeats(density):
    X, Y = make(60, 10, 5, density)
    weight = np.arange(60) % 4
    repeated = scores(X.repeat(weight, axis=0), Y.repeat(weight, axis=0), on=X, tol=1e-14)
    np.testing.assert_allclose(scores(X, Y, weight, tol=1e-14), repeated, atol=1e-6)


def test_an_unobserved_label_changes_no_other():
    X, Y = make(60, 10, 5)
    wider = scores(X, np.column_stack([Y, np.full(60, np.nan)]), tol=1e-14)
    np.testing.assert_allclose(wider, np.c_[scores(X, Y, tol=1e-14), np.zeros(60)], atol=1e-6)


@KINDS
def test_units_and_constant_features_change_nothing(density):
    X, Y = make(60, 4, 5, density)
    odd = np.column_stack([X * [1e-310, 1e300, 1, 7], np.zeros(60), np.full(60, 0.1)])
    np.testing.assert_allclose(scores(odd, Y), scores(X, Y), atol=1e-6)
    assert not oa.MarginRanker().fit(odd, Y).coef_[:, 4:].any()


def test_numeric_columns_among_one_hot_ones_keep_their_meaning():
    rng = np.random.default_rng(0)
    numbers, category = rng.normal(size=(600, 2)), rng.integers(0, 12, 600)
    y = numbers @ (1, -1) + category % 2 > 0.5
    X = np.column_stack([37 + 0.4 * numbers[:, 0], np.eye(12)[category], 1e4 * numbers[:, 1]])
    found = scores(sparse.csr_array(X[:400]), y[:400], on=X[400:])
    assert metrics.macro_auc(y[400:], found) > 0.99
    np.testing.assert_array_equal(scores(X[:400], y[:400], on=sparse.csr_array(X[400:])), found)
    coef = oa.MarginRanker().fit(X, y).coef_[1]
    assert (coef.argmax(), coef.argmin()) == (0, 13)


def test_a_large_offset_changes_nothing():
    X, Y = make(60, 4, 5)
    np.testing.assert_allclose(scores(X + 1e8, Y), scores(X, Y), atol=1e-6)


@KINDS
@KERNELS
@pytest.mark.parametrize("threshold", ["micro_f1", "macro_f1", "instance_f1", "hamming_loss"])
@pytest.mark.parametrize("n_rows", [1, 2, 12])
def test_few_rows_and_labels_that_never_vary(density, kernel, threshold, n_rows):
    X, Y = (part[:n_rows] for part in make(n_labels=30, density=density))
    Y[:, 0], Y[:, 1] = 1, 0
    model = oa.MarginRanker(kernel=kernel, threshold=threshold, random_state=0).fit(X, Y)
    assert (model.predict(X)[:, :2] == (1, 0)).all()


@pytest.mark.parametrize("constant", [0, 1])
def test_targets_that_are_all_alike(constant):
    X, Y = make()
    model = oa.MarginRanker(random_state=0).fit(X, np.full(Y.shape, constant))
    assert (model.predict(X) == constant).all()


@pytest.mark.parametrize("factor", [1e-30, 1e-6, 1e6, 1e30])
def test_extreme_weights_still_rank(factor):
    X, Y = make()
    for fitted in scores(X, Y, np.full(300, factor)), scores(X, Y, weights=np.full(4, factor)):
        assert metrics.macro_auc(Y, fitted) > 0.95


@pytest.mark.parametrize("factor", [1e-200, 1e308])
def test_row_weights_beyond_float64_are_refused(factor):
    with pytest.raises(ValueError, match="sample_weight"):
        scores(*make(), np.full(300, factor))


def test_sparse_features_stay_sparse():
    rng = np.random.default_rng(0)
    rows, columns = np.arange(2000).repeat(3), rng.integers(0, 10**5, 6000)
    X = sparse.csr_array((np.ones(6000), (rows, columns)), shape=(2000, 10**5))
    tracemalloc.start()
    model = oa.MarginRanker().fit(X, rng.random((2000, 3)) < 0.3)
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6  # the used columns alone would take 93 MB if they were dense


@pytest.mark.parametrize("n_landmarks", [30, 1024])
def test_the_kernel_learns_what_a_line_cannot(n_landmarks):
    X, y = make_circles(400, noise=0.1, factor=0.3, random_state=0)
    y = np.array(["outer", "inner"])[y]
    curved = oa.MarginRanker(kernel="rbf", n_landmarks=n_landmarks, random_state=0)
    assert curved.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95
    assert oa.MarginRanker().fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.7


@pytest.mark.parametrize("measure", ["micro_f1", "macro_f1", "instance_f1", "hamming_loss"])
def test_thresholds_suit_new_rows_when_the_model_overfits(measure):
    X, Y = make(1000, 300, 12, density=0.1)
    model = oa.MarginRanker((100, 3, 3, 0.3), threshold=measure, random_state=0)
    model.fit(X[:400], Y[:400])
    new, truth = model.decision_function(X[400:]), Y[400:]
    ideal = fit_thresholds(measure, new, truth.astype(np.uint8)).apply(new)
    function = getattr(metrics, measure)
    assert function(truth, model.predict(X[400:])) == pytest.approx(
        function(truth, ideal), abs=0.02
    )


@KINDS
@KERNELS
def test_the_trainer_refits_exactly_and_restarts_warm(density, kernel):
    X, Y = make(80, density=density)
    ranker, weights = oa.MarginRanker(kernel=kernel, tol=1e-8, random_state=0), (8, 0.5, 0.4, 0.05)
    fresh = clone(ranker).set_params(weights=weights).fit(X, Y)
    train = ranker.weight_trainer(X, Y, mode="refit")
    again = train(weights, train((1, 1, 1, 1), None))
    np.testing.assert_array_equal(again.decision_function(X), fresh.decision_function(X))
    np.testing.assert_array_equal(again.predict(X), fresh.predict(X))

    train = ranker.weight_trainer(X, Y, mode="warm")
    first = train(ranker.weights, None)
    before = first.decision_function(X)
    warm = train(weights, first)
    assert warm.weights == weights
    assert warm.objective_ == pytest.approx(fresh.objective_, rel=1e-6)
    assert train(weights, warm).n_iter_ <= 3 < fresh.n_iter_
    np.testing.assert_array_equal(first.decision_function(X), before)
    assert not hasattr(ranker, "classes_")
    with pytest.raises(TypeError, match="nearest must be a fitted"):
        train(weights, ranker)


@KERNELS
def test_a_start_from_other_rows_and_classes_leads_to_the_same_optimum(kernel):
    X, Y = make(100, 60, 4, density=0.05)
    y, ranker = Y.argmax(axis=1), oa.MarginRanker(kernel=kernel, tol=1e-12)
    train = ranker.weight_trainer(X, y, mode="warm")
    for rows in np.arange(100) < 30, y > 0:
        model = train(ranker.weights, clone(ranker).fit(X[rows], y[rows]))
        assert model.objective_ == pytest.approx(clone(ranker).fit(X, y).objective_, rel=1e-9)


def test_one_trainer_serves_several_threads():
    train = oa.MarginRanker(random_state=0).weight_trainer(*make(), mode="warm")
    arms = [(w, 1, 1, 1) for w in range(1, 7)]
    with ThreadPoolExecutor(3) as pool:
        found = [model.objective_ for model in pool.map(train, arms)]
    assert found == [train(arm).objective_ for arm in arms]


@KINDS
@KERNELS
def test_saving_keeps_the_model_and_not_the_rows(density, kernel, tmp_path):
    X, Y = make(2000, density=density)
    model = oa.MarginRanker(kernel=kernel, n_landmarks=20).fit(X, Y)
    oa.save(model, tmp_path / "model")
    assert len(pickle.dumps(model)) < 20_000
    for copy in oa.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))


def test_damaged_column_numbers_raise():
    X, Y = make(30, density=0.2)
    model = oa.MarginRanker().fit(X, Y)
    model._scorer.features.counts.columns = np.array([np.nan, 1.0])
    with pytest.raises(TypeError, match="Cannot cast"):
        model.predict(X)


def test_stopping_short_warns_and_keeps_the_result():
    X, Y = make()
    with pytest.warns(ConvergenceWarning, match="raise max_iter") as caught:
        model = oa.MarginRanker(max_iter=2).fit(X, Y)
    assert caught[0].filename == __file__
    assert metrics.ranking_loss(Y, model.decision_function(X)) < 0.1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("weights", (1, 1)),
        ("weights", (1, -1, 1, 1)),
        ("weights", (0, 0, 0, 0)),
        ("weights", (1e308,) * 4),
        ("weights", (1e-200,) * 4),
        ("kernel", "poly"),
        ("threshold", "f1"),
        ("n_landmarks", 0),
        ("tol", -1),
        ("max_iter", 1.5),
        ("n_jobs", 0),
        ("random_state", "seed"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(name, value):
    X, Y = make(30)
    model = oa.MarginRanker(**{name: value})
    with pytest.raises((ValueError, TypeError), match=name):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.decision_function(X)


@parametrize_with_checks([oa.MarginRanker(), oa.MarginRanker(kernel="rbf")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


class Reversed(oa.MarginRanker):
    def decision_function(self, X):
        return -super().decision_function(X * 1.0)


@KINDS
@KERNELS
@pytest.mark.parametrize("kind", [oa.MarginRanker, Reversed])
@pytest.mark.parametrize("piped", [False, True])
def test_a_search_marks_arms_by_their_own_scores(density, kernel, kind, piped):
    X, Y = make(density=density)
    model = kind(kernel=kernel, threshold=None)
    model = make_pipeline(MaxAbsScaler(), model) if piped else model
    search = oa.ObjectiveSearch(model, "ranking_loss", n_duels=4, random_state=0)
    search.fit(X[:150], Y[:150], X_val=X[150:], y_val=Y[150:])
    assert search.best_score_ == metrics.ranking_loss(Y[150:], search.decision_function(X[150:]))


def test_only_models_that_prepare_rows_alike_share_them():
    X, Y = make(density=0.2)
    train = oa.MarginRanker().weight_trainer(X, Y, mode="refit")
    first, second = train((1, 1, 1, 1)), train((1, 0, 0, 2))
    stranger, predict = oa.MarginRanker().fit(X[:100], Y[:100]), first.arm_predictor(X)
    for model in second, stranger:
        for method in "decision_function", "predict":
            np.testing.assert_array_equal(predict(model, method), getattr(model, method)(X))


def test_a_search_on_bibtex_beats_the_paper(data_dir):
    split = split_rows(*load_set("bibtex", data_dir), 0)
    search = oa.ObjectiveSearch(oa.MarginRanker(), "ranking_loss", n_duels=1, random_state=0)
    search.fit(split.X_train, split.Y_train, X_val=split.X_val, y_val=split.Y_val)
    found = search.decision_function(split.X_test)
    assert metrics.ranking_loss(split.Y_test, found) < 0.056
    assert metrics.average_precision(split.Y_test, found) > 0.581
    assert search.best_estimator_.n_iter_ <= 12
