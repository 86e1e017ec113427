"""Ids, labelled couplings, containers and bad input."""

import copy
import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import multitask as ref
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import objadapt as oa

CASE = ref.make_case("rows")
X, task, y = CASE.X, CASE.task, np.nansum(CASE.Y, axis=1)
NAMES = np.array(list("abcd"))
FRAME = pd.DataFrame(X, columns=list("uvw")).assign(shop=NAMES[task])[["u", "shop", "v", "w"]]
PER_TASK = [
    oa.MultiTaskRidge(),
    oa.MultiTaskRidgeCV([1.0, 5.0], coupling=None, cv=2),
    oa.MultiTaskKernelRidge(),
    oa.MultiTaskKernelRidgeCV([1.0, 5.0], coupling=None, cv=2),
    oa.MultiTaskRegressor(),
    oa.MultiTaskClassifier(),
]
each_model = pytest.mark.parametrize("model", PER_TASK, ids=lambda model: type(model).__name__)


def scores(model, *args, **kwargs):
    return getattr(model, "decision_function", model.predict)(*args, **kwargs)


@each_model
def test_containers_give_the_same_fit(model):
    model = clone(model).set_params(coupling=oa.Isotropic(0.5))
    whole, labels = np.rint(X * 3), 1.0 * (y > 2)
    expected = scores(model.fit(whole, labels, task=task), whole, task=task)
    frozen = whole.copy()
    frozen.flags.writeable = False
    tables = [
        frozen,
        whole.tolist(),
        whole.astype(np.int8),
        whole.astype(np.float32),
        np.asfortranarray(whole),
    ]
    tables += [
        whole.repeat(2, axis=1)[:, ::2],
        sparse.coo_matrix(whole),
        pd.DataFrame(whole).astype("Int64"),
    ]
    targets = [
        labels.tolist(),
        labels.astype(np.int8),
        pd.Series(labels),
        labels[:, None],
        labels.repeat(2)[::2],
    ]
    for table, target in zip(tables, 2 * targets, strict=False):
        assert_allclose(
            scores(model.fit(table, target, task=task), table, task=task), expected, atol=1e-8
        )


@pytest.mark.parametrize(
    "ids",
    [
        NAMES,
        np.array([-5, 0, 7, 10**15]),
        np.array([0.5, 1.5, 2.0, 3.25]),
        np.array([1, 2, 3, 250], np.uint8),
        np.array([-128, 0, 1, 127], np.int8),
        pd.Categorical(NAMES, categories=list("dcba")),
        pd.array(NAMES, "string"),
        pd.date_range("2020-01-01", periods=4),
        pd.Series([datetime.date(2020, 1, day) for day in (1, 2, 3, 4)]),
        pd.Series([("a", 1), ("a", 2), ("b", 1), ("b", 2)]),
        pd.Series([1, 2, "1", "2"]),
    ],
    ids=lambda ids: str(ids.dtype),
)
def test_ids_are_any_labels(ids):
    coupling, rows = oa.Graph(ref.ADJACENCY), pd.Series(ids).iloc[task]
    expected = oa.MultiTaskRidge(coupling=coupling).fit(X, y, task=task).predict(X, task=task)
    model = oa.MultiTaskRidge(coupling=coupling, unknown_task="error").fit(X, y, task=rows)
    assert_allclose(model.predict(X, task=rows), expected)
    assert_allclose(model.predict(X[:1], task=rows.tolist()[:1]), expected[:1])


@each_model
def test_an_unknown_task_gets_the_mean_or_an_error(model):
    model = clone(model).fit(X, y > 2, task=task)
    mean = np.mean([scores(model, X, task=np.full(24, t)) for t in range(4)], axis=0)
    assert_allclose(scores(model, X, task=np.full(24, 9)), mean)
    with pytest.raises(ValueError, match="task 9 was not seen"):
        model.set_params(unknown_task="error").predict(X, task=np.full(24, 9))
    with pytest.raises(ValueError, match="same type"):
        model.predict(X, task=task.astype(str))
    with pytest.raises(ValueError, match="pass task="):
        model.predict(X)


def labelled(matrix):
    return pd.DataFrame(matrix, NAMES, NAMES).iloc[[2, 0, 3, 1], [1, 3, 0, 2]]


@pytest.mark.parametrize(
    ("name", "coupling"),
    [
        ("graph", oa.Graph(labelled(ref.ADJACENCY), 0.5)),
        ("graph", oa.Graph({"c": {"b": 0.5, "d": 3}, "a": {"b": 2}, "b": {"a": 1, "c": 0.5}}, 0.5)),
        ("matrix", labelled(ref.COUPLINGS["matrix"][1])),
        ("matrix", labelled(ref.COUPLINGS["matrix"][1]).to_dict()),
        ("clusters", oa.Clusters({"d": "x", "b": "y", "a": "x", "c": "x"}, 0.3)),
        (
            "alike",
            oa.Mixture([None, oa.Clusters(pd.Series(ref.LABELS, NAMES)[::-1], 0.3)], [2, 0.5]),
        ),
    ],
)
@pytest.mark.parametrize("kind", ref.KINDS)
def test_labelled_couplings_are_aligned_and_predict_tasks_without_data(name, coupling, kind):
    case, A = ref.make_case(kind), ref.COUPLINGS[name][1]
    case.Y[:, 2] = np.nan
    model = oa.MultiTaskRidge(0.7, coupling=clone(coupling, safe=False), fit_intercept="coupled")
    if kind == "rows":
        seen = case.rows(case.task != 2)
        model.fit(seen.X, np.nansum(seen.Y, axis=1), seen.weight, task=NAMES[seen.task])
    else:
        model.fit(case.X, pd.DataFrame(case.Y, columns=NAMES)[["d", "a", "b"]], case.weight)
        assert model.predict(case.X).shape == (24, 3)
    assert "".join(model.tasks_) == ("abcd" if kind == "rows" else "dabc")
    coef, bias = ref.ridge(case, A, 0.7, "coupled")
    assert_allclose(model.predict(case.X, task=["c"] * 24), case.X @ coef[2] + bias[2], atol=1e-8)


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_a_task_without_data_takes_its_free_intercept_from_its_neighbours(kernel):
    model = oa.MultiTaskRegressor(
        loss="squared", kernel=kernel, coupling=oa.Graph({9: [1], 0: [], 2: [3]}, 1e-6)
    )
    model.fit(X + 100, y + 50 * task, task=task)
    assert_allclose(
        model.predict(X + 100, task=[9] * 24), model.predict(X + 100, task=[1] * 24), atol=1e-3
    )


def test_a_coupling_of_your_own():
    class Chain:
        def matrix(self, tasks):
            return ref.graph_matrix(1.0 * (np.subtract.outer(tasks, tasks) == 1), 0.1)

    model = CASE.fit(oa.MultiTaskRidge(coupling=oa.Mixture([Chain()], [2])))
    assert_allclose(model.coef_, ref.ridge(CASE, 2 * Chain().matrix(range(4)), 1, True)[0])


def test_sparse_couplings():
    for coupling in (
        oa.Graph(sparse.dok_array(ref.ADJACENCY), 0.5),
        sparse.coo_matrix(ref.COUPLINGS["graph"][1]),
    ):
        for case in map(ref.make_case, ref.KINDS):
            model = case.fit(oa.MultiTaskRidge(coupling=coupling))
            assert_allclose(model.coef_, ref.ridge(case, ref.COUPLINGS["graph"][1], 1, True)[0])


@each_model
def test_task_column_by_name_or_position(model):
    expected = scores(clone(model).fit(X, y > 2, task=task), X, task=task)
    numeric = np.column_stack([X, task])
    for table, column in [
        (FRAME, "shop"),
        (FRAME, 1),
        (FRAME.to_numpy().tolist(), 1),
        (numeric, -1),
        (sparse.csc_array(numeric), 3),
    ]:
        fitted = clone(model).set_params(task_column=column).fit(table, y > 2)
        assert_allclose(scores(fitted, table), expected, atol=1e-8)
        assert fitted.n_features_in_ == 4


def test_task_column_behind_a_scaler_in_a_grid_search():
    table = FRAME.assign(shop=task)
    model = oa.MultiTaskRidge(coupling=oa.Isotropic(0.5), task_column="shop")
    with pytest.raises(ValueError, match=r"fractional ids.*ColumnTransformer"):
        make_pipeline(StandardScaler(), model).set_output(transform="pandas").fit(table, y)
    scaler = ColumnTransformer([("task", "passthrough", ["shop"])], remainder=StandardScaler())
    grid = {"multitaskridge__coupling__strength": [0.0, 0.9]}
    search = GridSearchCV(
        make_pipeline(scaler, model.set_params(task_column=0)),
        grid,
        cv=KFold(3),
        error_score="raise",
    )
    search.fit(FRAME, y)
    strength = search.best_params_["multitaskridge__coupling__strength"]
    scaled = StandardScaler().fit_transform(X)
    direct = oa.MultiTaskRidge(coupling=oa.Isotropic(strength)).fit(scaled, y, task=task)
    assert_allclose(search.predict(FRAME), direct.predict(scaled, task=task))


def test_score_skips_nan():
    X, Y, _, _ = ref.make_case("masked")
    model = oa.MultiTaskRidge().fit(X, Y)
    each = [r2_score(y[y == y], f[y == y]) for y, f in zip(Y.T, model.predict(X).T, strict=True)]
    assert model.score(X, Y) == pytest.approx(np.mean(each))
    with pytest.raises(ValueError, match="no observed value"):
        model.score(X, Y * np.nan)


def test_score_skips_a_constant_target_and_matches_columns_by_name():
    Y = pd.DataFrame(ref.make_case("complete").Y, columns=NAMES)
    model = oa.MultiTaskRidge().fit(X, Y)
    expected = r2_score(Y.iloc[:, 1:], model.predict(X)[:, 1:])
    assert model.score(X, Y.assign(a=1.0).iloc[:, ::-1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "labels", [task, task.astype(np.int16), NAMES[task], y > 2, ref.make_case("complete").Y > 2]
)
def test_masked_classes_are_never_read(labels):
    hidden = np.zeros(labels.shape, bool)
    hidden[:6] = True
    masked = np.ma.masked_array(np.where(hidden, labels[::-1], labels), hidden)
    model, seen = oa.MultiTaskClassifier().fit(X, masked), oa.MultiTaskClassifier()
    assert_allclose(scores(model, X), scores(seen.fit(X[6:], labels[6:]), X))
    assert model.predict(X).dtype == labels.dtype
    assert model.score(X, masked) == seen.score(X[6:], labels[6:])


def test_classes_may_mix_numbers_and_strings():
    labels = [1 if x > 0 else "no" for x in X[:, 0]]
    expected = oa.MultiTaskClassifier().fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0)
    assert oa.MultiTaskClassifier().fit(X, labels).score(X, labels) == expected


def test_an_arrow_table_keeps_its_names():
    table, targets = pa.Table.from_pandas(FRAME), pa.table({"q": y, "p": -y})
    model = oa.MultiTaskRidge(task_column="shop").fit(table, y)
    assert_array_equal(model.feature_names_in_, FRAME.columns)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.select(["w", "shop", "v", "u"]))
    assert_array_equal(oa.MultiTaskRidge().fit(X, targets).tasks_, ["q", "p"])
    assert_array_equal(oa.MatrixCompletion().fit(targets).tasks_, ["q", "p"])


def test_showing_a_model_builds_nothing_large():
    wide = np.random.default_rng(0).normal(size=(3, 3000))
    models = oa.MultiTaskRidge().fit(X[:3], wide), oa.MatrixCompletion(coupling=None).fit(wide)
    tracemalloc.start()
    for model in models:
        assert "intercept_" in dir(model)
        model._repr_mimebundle_()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # A has 72 MB
    assert "coupling_" in dir(oa.MultiTaskRidge().fit(X, y))


@pytest.mark.parametrize("kind", ref.KINDS)
def test_unobserved_rows_and_zero_weights_change_nothing(kind):
    case = ref.make_case(kind)
    expected = ref.ridge(case.rows(slice(2, None)), np.eye(4), 1, True)[0]
    case.Y[0], case.weight[1] = np.nan, 0
    assert_allclose(case.fit(oa.MultiTaskRidge()).coef_, expected)


def test_task_similarity():
    model = CASE.fit(oa.MultiTaskRidge())
    W = model.coef_ - model.coef_.mean(axis=0)
    W /= np.linalg.norm(W, axis=1, keepdims=True)
    assert_allclose(model.task_similarity(), W @ W.T)
    kernel = CASE.fit(oa.MultiTaskKernelRidge(kernel="linear", fit_intercept=True))
    assert_allclose(kernel.task_similarity(), W @ W.T)
    assert_array_equal(model.fit(X, np.column_stack([y] * 3)).task_similarity(), np.eye(3))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"coupling": np.diag([1.0, 1, 1, -0.1])}, {}, "not positive definite"),
        ({"coupling": np.triu(np.ones((4, 4)))}, {}, "not symmetric"),
        ({"coupling": np.eye(3)}, {}, "there are 4 tasks"),
        ({"coupling": np.full((4, 4), np.inf)}, {}, "coupling contains infinity"),
        ({"coupling": "auto"}, {}, "coupling must be"),
        ({"coupling": oa.Isotropic}, {}, "coupling must be"),
        ({"coupling": oa.Isotropic(1.5)}, {}, "strength"),
        ({"coupling": oa.Graph(-ref.ADJACENCY)}, {}, "negative weight"),
        ({"coupling": oa.Graph({0: [1]})}, {}, "does not name the task 2, 3"),
        ({"coupling": oa.Graph(ref.ADJACENCY, -1)}, {}, "gamma"),
        ({"coupling": oa.Clusters([0, 1])}, {}, "labels has 2 values"),
        ({"coupling": oa.Clusters(pd.Series(0, [0, 1, 2, 3, 3]))}, {}, "names a task twice"),
        ({"coupling": oa.Learned(power=0.5)}, {}, "at least 1"),
        ({"coupling": oa.Mixture(["learned"], [1])}, {}, "cannot hold Learned"),
        ({"coupling": oa.Mixture([None], [1, 2])}, {}, "2 weights for 1"),
        ({"coupling": oa.Mixture([None, None], [1, -1])}, {}, "0 or more"),
        ({"alpha": -1}, {}, "alpha"),
        ({"fit_intercept": "yes"}, {}, "fit_intercept"),
        ({"task_weight": "sum"}, {}, "task_weight"),
        ({"unknown_task": "zero"}, {}, "unknown_task"),
        ({"error_coupling": np.eye(4)}, {}, "every task at every row"),
        (
            {"error_coupling": np.ones((2, 2))},
            {"y": X[:, :2], "task": None},
            "not positive definite",
        ),
        ({"task_column": 0}, {}, "must not be given as well"),
        ({"task_column": 7}, {"task": None}, "out of range"),
        ({"task_column": "shop"}, {"task": None}, "no column names"),
        ({"task_column": "store"}, {"X": FRAME, "task": None}, "must name one column"),
        ({}, {"X": FRAME}, "X must be a table of numbers"),
        ({}, {"X": X * np.inf}, "X contains infinity"),
        ({}, {"X": X * np.nan}, "X contains NaN"),
        ({}, {"y": y * np.inf}, "y contains infinity"),
        ({}, {"y": y * np.nan}, "no observed value"),
        ({}, {"y": y[1:]}, "y has 23 rows"),
        ({}, {"y": X}, "each row has one target"),
        ({}, {"task": task[1:]}, "task has 23 ids"),
        ({}, {"task": np.where(task, task, np.nan)}, "no id in row"),
        ({}, {"task": ["a", None] * 12}, "no id in row 1"),
        ({}, {"sample_weight": -np.ones(24)}, "negative"),
        ({}, {"X": X * 1e200}, "overflow"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_alone(options, arguments, message):
    model = oa.MultiTaskRidge().fit(X, y, task=task)
    before = dict(vars(model.set_params(**options)))
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": y, "task": task} | arguments)
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (oa.MultiTaskRidgeCV([]), "alphas"),
        (oa.MultiTaskRidgeCV(cv=1), "cv"),
        (oa.MultiTaskRidgeCV(cv="loo"), "cv must be"),
        (oa.MultiTaskRidgeCV(cv=[([0], [99])]), "row numbers"),
        (oa.MultiTaskKernelRidge(kernel="gauss"), "kernel must be"),
        (oa.MultiTaskKernelRidge(kernel=None), "kernel must be"),
        (oa.MultiTaskKernelRidge(kernel="precomputed"), "square and symmetric"),
        (oa.MultiTaskKernelRidge(kernel_params={"degre": 2}), "degre"),
        (oa.MultiTaskRegressor(loss="absolute", solver="lbfgs"), "stalls at the kink"),
        (oa.MultiTaskRegressor(loss=oa.losses.LabelwiseMargin()), "loss of its own"),
        (oa.MultiTaskClassifier(), "continuous"),
    ],
)
def test_bad_options_of_the_other_estimators(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y, task=task)


@pytest.mark.parametrize("coupling", [ref.COUPLINGS["mixture"][0], "learned"])
def test_models_survive_saving_and_copying(coupling, tmp_path):
    Y = ref.make_case("complete").Y
    for model in [*PER_TASK, oa.MultiTaskSpectral("tikhonov"), oa.MatrixCompletion()]:
        model, completes = clone(model).set_params(coupling=coupling), hasattr(model, "transform")
        model.fit(ref.make_case("masked").Y if completes else X, Y > 2)
        oa.save(model, tmp_path / "model")
        for twin in (
            oa.load(tmp_path / "model"),
            pickle.loads(pickle.dumps(model)),
            copy.deepcopy(model),
        ):
            assert_array_equal(twin.coupling_, model.coupling_)
            assert_array_equal(
                *(m.transform(CASE.Y) if completes else scores(m, X) for m in (twin, model))
            )
    oa.save(oa.TaskStats.from_arrays(FRAME, y, task_column="shop"), tmp_path / "stats")
    restored = oa.MultiTaskRidge(task_column="shop").fit_stats(oa.load(tmp_path / "stats"))
    assert_allclose(
        restored.predict(FRAME), oa.MultiTaskRidge().fit(X, y, task=task).predict(X, task=task)
    )


def test_a_search_adapts_the_weights_of_a_mixture():
    case, mixture = ref.make_case("rows", n=80), oa.Mixture([None, oa.Isotropic(1.0)], [1e3, 1e3])
    model, y = oa.MultiTaskRidge(coupling=mixture), np.nansum(case.Y, axis=1)
    assert model.weight_domain(case.X, y) == oa.Box([(1e-3, 1e3)] * 2, log=True)
    assert not hasattr(oa.MultiTaskRidge(), "weight_domain")
    search = oa.ObjectiveSearch(model, "rmse", n_duels=6, random_state=0).fit(
        case.X, y, task=case.task
    )
    before = model.fit(case.X, y, task=case.task).score(case.X, y, task=case.task)
    assert search.best_estimator_.score(case.X, y, task=case.task) > before + 0.1
