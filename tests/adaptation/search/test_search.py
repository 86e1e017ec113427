import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier, is_regressor
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import KNNImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import f1_score, get_scorer, make_scorer, r2_score
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import objadapt as oa

ALPHA = oa.Box({"alpha": (1e-2, 1e4)}, log=True)
LOG = []


class Shift(RegressorMixin, BaseEstimator):
    """Predicts column 1 plus the sum of its weights. Column 0 is the row's number."""

    def __init__(self, weights=(1.0, 1.0), random_state=None):
        self.weights = weights
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None, *, task=None, **more):
        self.rows_ = np.asarray(X)[:, 0].astype(int)
        self.given_ = {"y": y, "sample_weight": sample_weight, "task": task, **more}
        LOG.append(("fit", self))
        return self

    def predict(self, X, task=None):
        LOG.append(("predict", self, np.asarray(X)[:, 0].astype(int), task))
        return np.asarray(X)[:, 1] + np.sum(self.weights)

    def weight_domain(self, X, y, sample_weight=None):
        return oa.Box({"u": (0, 2), "v": (0, 2)})


class WarmShift(Shift):
    adapt_modes = ("boost", "warm")

    def weight_trainer(self, X, y, sample_weight=None, *, mode, **fit_params):
        LOG.append(("prepare", mode))

        def train(weights, nearest):
            model = clone(self).set_params(weights=weights).fit(X, y, sample_weight, **fit_params)
            model.nearest_ = nearest
            return model

        return train


class Ranker(BaseEstimator):
    def __init__(self, weights=(1.0,), threshold="micro_f1"):
        self.weights = weights
        self.threshold = threshold

    def fit(self, X, y):
        self.ridge_ = Ridge(self.weights[0]).fit(X, np.nan_to_num(y))
        LOG.append(("fit", self))
        return self

    def decision_function(self, X):
        return self.ridge_.predict(X)

    def predict(self, X):
        assert self.threshold is not None
        return self.decision_function(X) > 0.5

    def weight_domain(self, X, y, sample_weight=None):
        return oa.Box([(0.01, 100)], log=True)


def logged(kind):
    return [entry[1:] if len(entry) > 2 else entry[1] for entry in LOG if entry[0] == kind]


def search(estimator, prefer="rmse", **options):
    defaults = {"n_duels": 6, "sampler": "random", "random_state": 0}
    return oa.ObjectiveSearch(estimator, prefer, **defaults | options)


@pytest.fixture(autouse=True)
def _empty_log():
    LOG.clear()


@pytest.fixture
def shifted():
    X = np.column_stack([np.arange(40), np.random.default_rng(0).normal(size=40)])
    return X, X[:, 1] + 3


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 20))
    return X, X[:, 0] + rng.normal(size=60)


@pytest.fixture
def labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 6))
    return X, (X[:, :3] + rng.normal(size=(60, 3)) > 0).astype(float)


@pytest.mark.parametrize("sampler", ["gp", "dl2m", "linear", "random"])
def test_finds_better_weights_than_the_first(shifted, sampler):
    fitted = search(Shift(), n_duels=20, sampler=sampler).fit(*shifted)
    assert fitted.tuner_.arms[0].params == {"u": 1.0, "v": 1.0}
    assert len(fitted.history_) == 20
    assert fitted.best_params_ == fitted.tuner_.best().params
    np.testing.assert_array_equal(fitted.best_estimator_.weights, fitted.best_weights_)
    assert fitted.best_score_ == pytest.approx(abs(fitted.best_weights_.sum() - 3))
    for record in fitted.history_:
        if record["answer"] != "tie":
            assert (record["answer"] == "a") == (record["score_a"] < record["score_b"])
    if sampler in ("gp", "random"):  # the other two assume that the value is linear
        assert fitted.best_score_ < 0.2


@pytest.mark.parametrize(
    ("weights", "first"), [((0.5, 2), [0.5, 2]), ((5, 5), [1, 1]), (None, [1, 1])]
)
def test_first_arm_is_the_current_weights_or_the_centre(shifted, weights, first):
    assert search(Shift(weights)).fit(*shifted).tuner_.arms[0].weights.tolist() == first


def test_a_quarter_is_held_out_and_everything_goes_with_its_row(shifted):
    X, y = shifted
    rows = np.arange(40)
    task = np.minimum(rows // 13, 3)  # task 3 has a single row
    fitted = search(Shift()).fit(X, y, rows + 1.0, task=task, tag=list(rows), flag="x")
    *arms, final = logged("fit")
    assert final is fitted.best_estimator_
    assert final.rows_.tolist() == rows.tolist()
    for model in [*arms, final]:
        np.testing.assert_array_equal(model.given_["sample_weight"], model.rows_ + 1)
        np.testing.assert_array_equal(model.given_["task"], task[model.rows_])
        assert model.given_["tag"] == model.rows_.tolist()
        assert model.given_["flag"] == "x"
        assert set(model.given_["task"]) == {0, 1, 2, 3}
    for model, held, held_task in logged("predict"):
        assert len(held) == 10
        assert sorted([*held, *model.rows_]) == rows.tolist()
        np.testing.assert_array_equal(held_task, task[held])


@pytest.mark.parametrize("prefer", ["rmse", lambda y, a, b: abs(y - a).sum() < abs(y - b).sum()])
def test_each_arm_is_trained_and_scored_once(shifted, prefer):
    fitted = search(WarmShift(), prefer, n_duels=15).fit(*shifted)
    assert len(logged("predict")) == len(fitted.tuner_.arms)
    assert len(logged("fit")) == len(fitted.tuner_.arms) + 1
    assert logged("prepare") == ["boost", "boost"]


def test_with_validation_rows_the_best_arm_is_the_final_model(shifted):
    X, y = shifted
    fitted = search(Shift()).fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:])
    assert len(logged("fit")) == len(fitted.tuner_.arms)
    assert fitted.best_estimator_.rows_.tolist() == list(range(30))
    assert all(held.tolist() == list(range(30, 40)) for _, held, _ in logged("predict"))


def test_arms_start_from_the_nearest_kept_model(shifted):
    fitted = search(WarmShift(), adapt="warm", n_duels=3).fit(*shifted)
    assert isinstance(WarmShift(), oa.Adaptable)
    assert logged("prepare") == ["warm", "warm"]
    *arms, final = logged("fit")
    assert arms[0].nearest_ is None
    for i, arm in enumerate(arms[1:], 1):
        assert arm.nearest_ is min(arms[:i], key=lambda m: np.linalg.norm(m.weights - arm.weights))
    assert final.nearest_ is arms[fitted.tuner_.best().id]


def test_no_fold_starts_from_a_model_that_saw_its_rows(shifted):
    search(WarmShift(), cv=3).fit(*shifted)
    warmed = [model for model in logged("fit")[:-1] if model.nearest_ is not None]
    assert len(warmed) == 18
    assert all(np.array_equal(model.rows_, model.nearest_.rows_) for model in warmed)


def test_cv_judges_out_of_fold_scores_in_the_order_of_the_rows(noisy):
    X, y = noisy
    folds = KFold(4, shuffle=True, random_state=0)
    fitted = search(Ridge(), "r2", domain=ALPHA, cv=folds).fit(X, y)
    expected = cross_val_predict(Ridge(**fitted.best_params_), X, y, cv=folds)
    assert fitted.best_score_ == pytest.approx(r2_score(y, expected))
    seen = []
    search(Ridge(), lambda *args: seen.append(args), domain=ALPHA, cv=folds).fit(X, y)
    np.testing.assert_array_equal(seen[0][0], y)
    np.testing.assert_allclose(seen[0][2], cross_val_predict(Ridge(), X, y, cv=folds))


def test_groups_go_to_the_splitter(shifted):
    search(Shift(), cv=GroupKFold(2)).fit(*shifted, groups=np.arange(40) // 10)
    assert all(not {*held // 10} & {*m.rows_ // 10} for m, held, _ in logged("predict"))
    assert all("groups" not in model.given_ for model in logged("fit"))


def test_r2_and_rmse_weight_the_rows_and_skip_nan(noisy):
    X, y = noisy
    Y, weight = np.column_stack([y, X[:, 1]]), np.random.default_rng(1).random(60)
    split = [(np.arange(40), np.arange(40, 60))]
    scores = Ridge().fit(X[:40], Y[:40], weight[:40]).predict(X[40:])
    Y[45, 0] = np.nan

    class Lenient(Ridge):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, np.nan_to_num(y), sample_weight)

    def first_score(prefer):
        fitted = search(Lenient(), prefer, domain=ALPHA, cv=split).fit(X, Y, weight)
        return fitted.history_[0]["score_b"]

    seen, w = ~np.isnan(Y[40:]), weight[40:]
    columns = [
        r2_score(t[k], s[k], sample_weight=w[k])
        for t, s, k in zip(Y[40:].T, scores.T, seen.T, strict=True)
    ]
    assert first_score("r2") == pytest.approx(np.mean(columns))
    mse = np.average((Y[40:] - scores)[seen] ** 2, weights=(w[:, None] * seen)[seen])
    assert first_score("rmse") == pytest.approx(mse**0.5)
    full = seen.all(1)
    expected = r2_score(Y[40:][full], scores[full], sample_weight=w[full])
    assert first_score(get_scorer("r2")) == pytest.approx(expected)


@pytest.mark.parametrize("prefer", ["rmse", get_scorer("r2"), lambda y, a, b: bool(y @ a > y @ b)])
def test_rows_without_a_target_are_left_out(noisy, prefer):
    X, y = noisy
    holed = np.where(np.arange(60) % 5, y, np.nan)
    known = ~np.isnan(holed)
    with_holes = search(Ridge(), prefer, domain=ALPHA).fit(X, holed)
    without = search(Ridge(), prefer, domain=ALPHA).fit(X[known], y[known])
    assert with_holes.history_ == without.history_
    np.testing.assert_array_equal(with_holes.predict(X), without.predict(X))


def test_missing_class_labels_are_left_out_before_a_splitter_sees_them(labels):
    X, Y = labels
    y = pd.Series(np.where(Y[:, 0], "yes", "no"), dtype="string").mask(np.arange(60) % 7 == 0)
    fitted = search(RidgeClassifier(), "macro_auc", domain=ALPHA, cv=StratifiedKFold(3)).fit(X, y)
    assert fitted.classes_.tolist() == ["no", "yes"]
    assert fitted.best_score_ > 0.7


def test_a_scorer_is_given_the_tasks(shifted):
    task = np.arange(40) % 3
    search(Shift(), get_scorer("neg_mean_absolute_error")).fit(*shifted, task=task)
    assert all(np.array_equal(ids, task[held]) for _, held, ids in logged("predict"))


def test_a_scorer_without_weights_accepts_weighted_rows(shifted):
    scorer = make_scorer(lambda y, p: -abs(y - p).max())
    fitted = search(Shift(), scorer).fit(*shifted, np.arange(40.0) + 1)
    assert fitted.best_score_ == pytest.approx(-abs(fitted.best_weights_.sum() - 3))


@pytest.mark.parametrize(
    ("prefer", "arms", "final"),
    [
        ("ranking_loss", None, "micro_f1"),
        ("macro_f1", "macro_f1", "macro_f1"),
        (lambda y, a, b: None, None, "micro_f1"),
        (get_scorer("f1_micro"), "micro_f1", "micro_f1"),
    ],
)
@pytest.mark.parametrize("piped", [False, True])
def test_thresholds_are_fitted_only_where_needed(labels, prefer, arms, final, piped):
    X, Y = labels
    ranker = make_pipeline(VarianceThreshold(), Ranker()) if piped else Ranker()
    search(ranker, prefer).fit(X[:40], Y[:40], X_val=X[40:], y_val=Y[40:])
    *earlier, last = logged("fit")
    assert {model.threshold for model in earlier} == {arms}
    assert last.threshold == final


@pytest.mark.parametrize("name", ["ranking_loss", "average_precision", "hamming_loss", "macro_f1"])
def test_measures_are_those_of_the_metrics_module(labels, name):
    X, Y = labels
    Y[41:50, 1] = np.nan
    fitted = search(Ranker(), name).fit(X[:40], Y[:40], X_val=X[40:], y_val=Y[40:])
    method = "decision_function" if name in ("ranking_loss", "average_precision") else "predict"
    output = getattr(fitted, method)(X[40:])
    assert fitted.best_score_ == getattr(oa.metrics, name)(Y[40:], output)
    best = min if name.endswith("loss") else max
    assert fitted.best_score_ == best(r[k] for r in fitted.history_ for k in ("score_a", "score_b"))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_labels_are_judged_as_one_column_each(n_classes):
    X, y = make_classification(90, 8, n_informative=4, n_classes=n_classes, random_state=0)
    y = np.array(["c", "a", "b"])[y]
    split = {"X_val": X[60:], "y_val": y[60:]}
    fitted = search(RidgeClassifier(), "macro_f1", domain=ALPHA).fit(X[:60], y[:60], **split)
    guess = fitted.predict(X[60:])
    assert fitted.best_score_ == pytest.approx(f1_score(y[60:], guess, average="macro"))
    fitted.set_params(prefer="one_error").fit(X[:60], y[:60], **split)
    assert fitted.best_score_ == pytest.approx(1 - fitted.score(X[60:], y[60:]))
    assert is_classifier(fitted)
    assert not hasattr(fitted, "predict_proba")


def test_a_classifier_without_scores_is_judged_on_its_predictions(labels):
    X, Y = labels
    forest = RandomForestClassifier(3)
    fitted = search(forest, "one_error", domain=oa.Box({"ccp_alpha": (0, 0.1)}), n_duels=2)
    fitted.fit(X[:40], Y[:40, 0], X_val=X[40:], y_val=Y[40:, 0])
    assert fitted.best_score_ == pytest.approx(1 - fitted.score(X[40:], Y[40:, 0]))
    assert fitted.predict_proba(X).shape == (60, 2)
    assert not hasattr(fitted, "decision_function")


def test_pipeline_of_texts_with_a_parameter_in_each_step():
    texts = [f"{'good fine' if i % 2 else 'bad poor'} word{i % 7}" for i in range(40)]
    y = np.arange(40) % 2
    chain = Pipeline([("words", TfidfVectorizer()), ("fit", LogisticRegression())])
    domain = oa.Box({"words__max_df": (0.7, 1), "fit__C": (0.1, 10)})
    fitted = search(chain, get_scorer("neg_log_loss"), domain=domain).fit(texts, y, np.ones(40))
    assert fitted.best_params_.items() <= fitted.best_estimator_.get_params().items()
    assert fitted.score(texts, y) == 1


def test_the_steps_before_the_last_are_fitted_once_and_without_the_held_out_rows(noisy):
    class Scaler(StandardScaler):
        def fit(self, X, y=None):
            LOG.append(("scale", len(X)))
            return super().fit(X)

        def transform(self, X):
            LOG.append(("transform", len(X)))
            return super().transform(X)

    X, y = noisy
    chain = make_pipeline(Scaler(), "passthrough", Ridge())
    fitted = search(chain, domain=oa.Box({"ridge__alpha": (1, 100)})).fit(X, y)
    assert logged("scale") == [45, 60]
    assert logged("transform") == [45, 15, 60]
    direct = clone(chain).set_params(**fitted.best_params_).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), direct.predict(X))
    assert not hasattr(chain[0], "mean_")


def test_an_adaptable_last_step_keeps_its_domain_warm_starts_and_tasks(shifted):
    chain = make_pipeline(StandardScaler(with_mean=False, with_std=False), WarmShift())
    task = np.arange(40) % 2
    fitted = search(chain).fit(*shifted, task=task)
    assert isinstance(fitted.best_estimator_[-1].nearest_, WarmShift)
    fitted.predict(shifted[0], task=task)
    assert all(np.array_equal(ids, task[held]) for _, held, ids in logged("predict"))


def test_a_foreign_estimators_weights_parameter_is_found(noisy):
    vote = VotingRegressor([("low", Ridge(10)), ("high", Ridge(1e6))])
    fitted = search(make_pipeline(KNNImputer(), vote), domain=oa.Simplex(2)).fit(*noisy)
    np.testing.assert_array_equal(fitted.best_estimator_[-1].weights, fitted.best_weights_)


def test_an_own_domain_may_name_parameters(noisy):
    class Tunable(Ridge):
        def weight_domain(self, X, y, sample_weight=None):
            return ALPHA

    fitted = search(make_pipeline(StandardScaler(), Tunable())).fit(*noisy)
    assert fitted.best_estimator_[-1].alpha == fitted.best_params_["alpha"] != 1


def test_a_precomputed_kernel_is_split_both_ways(noisy):
    X, y = noisy
    dual = search(KernelRidge(kernel="precomputed"), domain=ALPHA).fit(X @ X.T, y)
    primal = search(Ridge(fit_intercept=False), domain=ALPHA).fit(X, y)
    assert dual.best_score_ == pytest.approx(primal.best_score_)


@pytest.mark.parametrize("kind", [pd.DataFrame, np.ndarray.tolist, sparse.coo_array])
def test_containers_give_the_same_result(noisy, kind):
    X, y = noisy
    ridge = Ridge(solver="sparse_cg", tol=1e-12)
    expected = search(ridge, domain=ALPHA).fit(X, y)
    fitted = search(ridge, domain=ALPHA).fit(kind(X), pd.Series(y, index=np.arange(60)[::-1]))
    np.testing.assert_allclose(fitted.predict(kind(X)), expected.predict(X), atol=1e-6)
    assert is_regressor(fitted)


def test_frames_keep_their_names(noisy):
    frame = pd.DataFrame(noisy[0]).add_prefix("x")
    fitted = search(Ridge(), domain=ALPHA).fit(frame, noisy[1])
    assert fitted.feature_names_in_.tolist() == list(frame)
    assert len(pd.DataFrame(fitted.history_)) == 6


def test_all_arms_share_one_seed_and_a_given_one_is_kept(shifted):
    estimator = Shift()
    search(estimator, random_state=None).fit(*shifted)
    assert len({model.random_state for model in logged("fit")} - {None}) == 1
    assert estimator.random_state is None
    assert search(Shift(random_state=7)).fit(*shifted).best_estimator_.random_state == 7


def test_a_sampler_instance_survives_clone_and_a_second_fit(shifted):
    domain = oa.ShiftedBall(2)
    sampler = oa.DL2M(domain, c=0.5)
    fitted = search(Shift(), sampler=sampler).fit(*shifted)
    history = fitted.history_
    assert fitted.tuner_.domain == domain
    assert fitted.fit(*shifted).history_ == clone(fitted).fit(*shifted).history_ == history
    assert sampler.n_answers == 0
    assert search(Shift(), sampler="dl2m", domain=domain).fit(*shifted).history_ != history


def test_arms_that_fail_or_diverge_are_passed_over(shifted):
    class Fragile(Shift):
        def predict(self, X, task=None):
            if self.weights[0] > 1.2:
                raise FloatingPointError("overflow")
            return super().predict(X) * (np.nan if self.weights[1] > 1.5 else 1)

    with pytest.warns(UserWarning, match="failed") as caught:
        fitted = search(Fragile(), n_duels=15).fit(*shifted)
    assert len(caught) == len(fitted.tuner_.failed_arms)
    assert len(fitted.history_) == 15
    assert all(r["a_u"] <= 1.2 and r["a_v"] <= 1.5 for r in fitted.history_)


def test_bad_features_raise_the_estimators_error_and_no_warning(noisy):
    X, y = noisy
    X[:, 0] = np.nan
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(ValueError, match="NaN"):
            search(Ridge(), domain=ALPHA).fit(X, y)


def test_pickles_and_shows_progress(noisy, capsys):
    fitted = search(Ridge(), domain=ALPHA, verbose=True).fit(*noisy)
    assert "duels" in capsys.readouterr().err
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict(noisy[0]), fitted.predict(noisy[0]))
    assert copy.tuner_.history == fitted.tuner_.history


@pytest.mark.parametrize(
    ("options", "arguments", "error", "message"),
    [
        ({"prefer": "accuracy"}, {}, ValueError, "get_scorer"),
        ({"prefer": r2_score}, {}, TypeError, "make_scorer"),
        ({"prefer": lambda y, a, b: 1}, {}, TypeError, "prefer must return"),
        ({"prefer": "ranking_loss"}, {}, ValueError, "continuous"),
        ({"prefer": "r2"}, {"y": np.ones(40)}, ValueError, "vary"),
        ({"adapt": "warm"}, {}, ValueError, "not supported by Shift"),
        ({"adapt": "fast"}, {}, ValueError, "adapt must be one of"),
        ({"n_duels": -1}, {}, ValueError, "n_duels"),
        ({"sampler": "best"}, {}, ValueError, "sampler must be one of"),
        ({"cv": 1}, {}, ValueError, "cv must be from 2 to 40"),
        ({"cv": 2.5}, {}, TypeError, "cv must be"),
        ({"cv": [([0], [99])]}, {}, ValueError, "indices"),
        ({"cv": 2}, {"groups": np.arange(40)}, ValueError, "GroupKFold"),
        ({"cv": 2}, {"X_val": [[0, 0]], "y_val": [0]}, ValueError, "only one"),
        ({"domain": [(0, 1)]}, {}, TypeError, "domain must be"),
        ({"domain": oa.Simplex(3)}, {}, ValueError, "takes"),
        ({"domain": oa.Simplex(["v", "u"])}, {}, ValueError, "in that order"),
        ({"domain": oa.Simplex(["random_state", "x"])}, {}, ValueError, "meant to set parameters"),
        ({"domain": oa.Simplex(["step__u", "step__v"])}, {}, ValueError, "meant to set parameters"),
        ({"prefer": "micro_f1"}, {"y": np.arange(40) % 2}, ValueError, "predict gives other"),
        ({"estimator": Ridge()}, {}, ValueError, "no domain of its own"),
        ({"estimator": Ridge}, {}, TypeError, "instance"),
        ({"estimator": Ridge(), "domain": oa.Box({"alpah": (0, 1)})}, {}, ValueError, "alpah"),
        ({"estimator": KNeighborsRegressor(), "domain": ALPHA}, {}, ValueError, "alpha"),
        ({}, {"y": [[1, 0], [1]] * 20}, ValueError, "y has rows of different lengths"),
        ({}, {"y": np.ones(39)}, ValueError, "39 rows"),
        ({}, {"y": np.full(40, np.nan)}, ValueError, "NaN"),
        ({}, {"task": [1, 2]}, ValueError, "task has 2 rows"),
        ({}, {"sample_weight": np.eye(40)[0]}, ValueError, "one whole side"),
        ({}, {"elements": [Ridge()]}, ValueError, "X_val"),
        ({}, {"y_val": [1]}, ValueError, "need X_val"),
        ({}, {"X_val": [[0, 0]]}, ValueError, "y_val"),
        ({}, {"X_val": [[0, 0]], "y_val": [[0, 0]]}, ValueError, "same targets"),
        ({}, {"X_val": [[0, 0]], "y_val": [0], "task": np.ones(40)}, ValueError, "task_val"),
    ],
)
def test_bad_input_leaves_the_search_as_it_was(shifted, options, arguments, error, message):
    fitted = search(Shift()).fit(*shifted).set_params(**options)
    before = dict(vars(fitted))
    with pytest.raises(error, match=message):
        fitted.fit(**{"X": shifted[0], "y": shifted[1]} | arguments)
    assert all(vars(fitted)[key] is value for key, value in before.items())


def test_unfitted(noisy):
    with pytest.raises(NotFittedError):
        search(Ridge()).predict(noisy[0])


@parametrize_with_checks(
    [
        search(Ridge(), domain=oa.Box({"alpha": (0.1, 2)}), n_duels=1),
        search(RidgeClassifier(), "hamming_loss", domain=oa.Box({"alpha": (0.1, 2)}), n_duels=1),
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_label_measure_refuses_a_model_that_predicts_scores():
    X = np.random.default_rng(0).normal(size=(40, 3))
    search = oa.ObjectiveSearch(Ridge(), "micro_f1", domain=oa.Box({"alpha": (1, 9)}))
    with pytest.raises(ValueError, match="use a measure of scores"):
        search.fit(X, X > 0)
