"""Statistics: chunks in memory, and Dask collections on a cluster of two processes."""

import pickle
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import multitask as ref
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

import objadapt as oa
from objadapt.multitask import _moments

each_kind = pytest.mark.parametrize("kind", ref.KINDS)


def columns(case):
    y = case.Y if case.task is None else np.nansum(case.Y, axis=1)
    return case.X, y, case.weight, case.task


def stats_of(case):
    X, y, weight, task = columns(case)
    return oa.TaskStats.from_arrays(X, y, task, sample_weight=weight)


def assert_same(model, expected, atol=1e-9):
    assert_array_equal(model.tasks_, expected.tasks_)
    assert_allclose(model.coef_, expected.coef_, rtol=0, atol=atol)
    assert_allclose(model.intercept_, expected.intercept_, rtol=atol, atol=atol)


@given(
    kind=st.sampled_from(ref.KINDS),
    cuts=st.sets(st.integers(1, 23), max_size=6),
    intercept=st.sampled_from(ref.INTERCEPTS),
    task_weight=st.sampled_from([None, "mean"]),
    coupling=st.sampled_from([oa.Isotropic(0.8), oa.Clusters(dict(enumerate(ref.LABELS)))]),
)
def test_any_chunks_give_the_fit_of_all_rows(kind, cuts, intercept, task_weight, coupling):
    case = ref.make_case(kind)
    chunks = [case.rows(rows) for rows in np.split(np.arange(24), sorted(cuts))]
    model = oa.MultiTaskRidge(coupling=coupling, fit_intercept=intercept, task_weight=task_weight)
    expected = case.fit(clone(model))
    assert_same(clone(model).fit_stats(sum(map(stats_of, chunks[::-1]))), expected)
    for X, y, weight, task in map(columns, chunks):
        model.partial_fit(X, y, weight, task=task)
    assert_same(model, expected)


def test_partial_fit_goes_on_from_fit_but_rows_are_not_saved():
    X, y, _, task = columns(ref.make_case("rows"))
    expected = oa.MultiTaskRidge().fit(X, y, task=task)
    first, rest = (X[:9], y[:9]), (X[9:], y[9:])
    model = oa.MultiTaskRidge().fit(*first, task=task[:9])
    with pytest.raises(ValueError, match="use partial_fit or fit_stats from the start"):
        pickle.loads(pickle.dumps(model)).partial_fit(*rest, task=task[9:])
    assert_same(model.partial_fit(*rest, task=task[9:]), expected)
    model = pickle.loads(pickle.dumps(oa.MultiTaskRidge().partial_fit(*first, task=task[:9])))
    assert_same(model.partial_fit(*rest, task=task[9:]), expected)


def test_chunks_that_do_not_match_are_refused():
    X, y, _, task = columns(ref.make_case("rows"))
    make, table = oa.TaskStats.from_arrays, pd.DataFrame({"a": y, "b": y})
    for first, second, message in [
        (make(X, y, task), make(X[:, 1:], y, task), "has 2 features"),
        (make(X, y, task), make(X, y), "one form"),
        (make(X, y, task), make(X, y, task.astype(str)), "same type"),
        (make(X, table), make(X, table[["b", "a"]]), "in that order"),
        (make(table, y), make(table[["b", "a"]], y), "other column names"),
    ]:
        with pytest.raises(ValueError, match=message):
            first + second
    with pytest.raises(ValueError, match="give both the same"):
        oa.MultiTaskRidge(task_column=0).fit_stats(make(X, y, task))


@each_kind
@pytest.mark.parametrize(("d", "density"), [(5, 0.5), (120, 0.02)])
def test_sparse_and_long_input_gives_the_same_statistics(kind, d, density, monkeypatch):
    case = ref.make_case(kind, n=1200, d=d)
    X = case.X * (np.random.default_rng(0).random(case.X.shape) < density)
    X[:, 0] = 1e6 + case.X[:, 0]
    model = oa.MultiTaskRidge(coupling=oa.Isotropic(0.8))
    expected = clone(model).fit_stats(stats_of(case._replace(X=X)))
    monkeypatch.setattr(_moments, "_CHUNK_VALUES", 1000)
    monkeypatch.setattr(_moments, "_SLICE_WORK", 1000)
    for container in (np.array, sparse.csr_array):
        assert_same(model.fit_stats(stats_of(case._replace(X=container(X)))), expected, 1e-8)


@pytest.mark.parametrize(
    "coupling", [None, oa.Isotropic(0.9), oa.Clusters(np.arange(5000) // 7), "learned"]
)
def test_many_tasks_need_no_square_matrix(coupling):
    rng = np.random.default_rng(0)
    X, y, task = rng.normal(size=(15_000, 2)), rng.normal(size=15_000), np.arange(15_000) % 5000
    model = oa.MultiTaskRidge(coupling=coupling)
    tracemalloc.start()
    model.fit(X, y, task=task)
    model.fit(X[:5], y.repeat(2)[:25_000].reshape(5, 5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000**2 / 2  # even a matrix of bytes would be twice that


@pytest.fixture(scope="module")
def client(distributed):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def lazy(case, chunks):
    return [
        None if part is None else da.from_array(part, (chunks, 2)[: part.ndim])
        for part in columns(case)
    ]


def fit(model, X, y, weight, task):
    return clone(model).fit(X, y, weight, task=task)


@each_kind
@pytest.mark.parametrize("chunks", [60, (1, 0, 3, 9, 2, 5, 11, 4, 6, 19)])
def test_dask_equals_memory_for_any_chunking(client, kind, chunks):
    case, model = ref.make_case(kind, n=60), oa.MultiTaskRidge(coupling=oa.Graph(ref.ADJACENCY))
    case.weight[0] = 0  # the first chunk may then hold nothing
    fitted = fit(model, *lazy(case, chunks))
    assert_same(fitted, case.fit(model))
    X, _, _, task = lazy(case, 30)
    assert_allclose(fitted.predict(X, task=task), model.predict(case.X, task=case.task))


@pytest.mark.parametrize(
    ("kind", "intercept"),
    [("complete", True), ("rows", True), ("masked", "coupled"), ("rows", False)],
)
def test_dask_with_features_offset_by_1e8(client, kind, intercept):
    case = ref.make_case(kind, n=60)
    case, model = (
        case._replace(X=case.X + 1e8),
        oa.MultiTaskRidge(coupling=oa.Isotropic(0.8), fit_intercept=intercept),
    )
    assert_allclose(fit(model, *lazy(case, 17)).coef_, case.fit(model).coef_, rtol=0, atol=1e-6)


def test_dask_arguments_may_be_chunked_differently(client):
    case, model = ref.make_case("rows", n=60), oa.MultiTaskRidge()
    X, y, weight = lazy(case, 25)[0], lazy(case, 7)[1], dd.from_array(case.weight, 31)
    assert_same(fit(model, X, y, weight, case.task.tolist()), case.fit(model))
    with pytest.raises(ValueError, match="y has 59 rows"):
        model.fit(X, y[1:], task=case.task)


@pytest.mark.parametrize(
    "model", [oa.MultiTaskRidge(), oa.MultiTaskRidgeCV([1], cv=2), oa.MultiTaskRidgeCV(cv=KFold(2))]
)
def test_equally_many_partitions_of_unknown_sizes_may_be_cut_differently(model):
    X, y, _, task = columns(ref.make_case("rows", n=60))
    frame, model = pd.DataFrame(X), clone(model).set_params(coupling=None)
    parts = dd.from_array(X, 30), dd.from_array(y, 40), None, dd.from_array(task, 50)
    assert_same(fit(model, *parts), fit(model, frame, y, None, task))
    with pytest.raises(ValueError, match="y has 59 rows and X has 60"):
        fit(model, parts[0], dd.from_array(y[1:], 40), *parts[2:])


@pytest.mark.parametrize(
    ("kind", "cv"),
    [
        *((kind, 4) for kind in ref.KINDS),
        ("rows", KFold(3, shuffle=True, random_state=0)),
        ("masked", TimeSeriesSplit(2)),
    ],
    ids=str,
)
def test_dask_cross_validation_equals_memory(client, kind, cv):
    case = ref.make_case(kind, n=60)
    model = oa.MultiTaskRidgeCV(
        [0.1, 1, 10], coupling=[oa.Isotropic(0.9), "learned"], cv=cv, fit_intercept=True
    )
    fitted = fit(model, *lazy(case, (7, 0, 1, 30, 22)))
    assert_same(fitted, case.fit(model), 1e-7)
    assert_allclose(list(fitted.cv_errors_.values()), list(model.cv_errors_.values()), rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "n_passes"),
    [
        (
            oa.MultiTaskRidge(
                coupling=oa.Clusters(dict(zip("abcde", [0, 0, 1, 1, 1], strict=True)))
            ),
            1,
        ),
        (oa.MultiTaskRidgeCV(), 1),
        (oa.MultiTaskRidgeCV(coupling=None, cv=StratifiedKFold(2)), 3),
    ],
)
def test_a_dask_frame_is_read_in_one_pass(client, model, n_passes, tmp_path):
    X, y, _, task = columns(ref.make_case("rows", n=60))
    frame = pd.DataFrame(X, columns=list("uvw")).assign(
        id=np.array(list("bcde"))[np.sort(task)], y=y
    )

    def read(first):
        with (tmp_path / str(first)).open("a") as log:
            log.write(".")
        return frame[first : first + 23]

    ddf = dd.from_delayed([delayed(read)(first) for first in (0, 23, 46, 69)], meta=frame[:0])
    model.set_params(task_column="id")
    fitted = clone(model).fit(ddf.drop(columns="y"), ddf["y"])
    assert_same(fitted, model.fit(frame.drop(columns="y"), y), 1e-7)
    assert_array_equal(fitted.feature_names_in_, model.feature_names_in_)
    assert [log.read_text() for log in tmp_path.iterdir()] == ["." * n_passes] * 4
