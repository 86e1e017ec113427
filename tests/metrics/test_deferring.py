"""The drop-ins for roc_auc_score, f1_score and ndcg_score, and precision at k."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import metrics as peer

import objadapt as oa
from objadapt import metrics

AVERAGES = st.sampled_from(["micro", "macro", "weighted", "samples", "binary", None])
SHAPES = st.sampled_from([(30,), (2,), (1, 4), (12, 1), (9, 3), (120, 5), (4, 150)])
CONTAINERS = st.sampled_from([np.asarray, np.ndarray.tolist, np.float32, np.bool_, pd.DataFrame])
SEEDS = st.integers(0, 10**6)


def outcome(module, name, *arguments, **options):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            result = getattr(module, name)(*arguments, **options)
        except Exception as error:
            return np.nan, type(error)
    return result, {each.category for each in said}


def assert_same(*arguments, **options):
    ours, theirs = (outcome(module, *arguments, **options) for module in (metrics, peer))
    assert ours[1] == theirs[1]
    assert np.shape(ours[0]) == np.shape(theirs[0])
    assert_allclose(ours[0], theirs[0], atol=1e-7)


def draw(seed, shape):
    rng = np.random.default_rng(seed)
    Y = (rng.random(shape) < rng.choice([0, 0.1, 0.5, 0.5])).astype(int)
    weights = [None, rng.uniform(0.1, 3, shape[0]), rng.integers(2, size=shape[0])][seed % 3]
    return Y, (rng.normal(size=shape) + Y).round(rng.choice([0, 9])), weights


@settings(max_examples=150)
@given(SEEDS, SHAPES, AVERAGES, CONTAINERS)
def test_roc_auc_score(seed, shape, average, container):
    Y, scores, weights = draw(seed, shape)
    assert_same("roc_auc_score", container(Y), scores, average=average, sample_weight=weights)


@settings(max_examples=150)
@given(SEEDS, SHAPES, AVERAGES, CONTAINERS, st.sampled_from(["warn", 0, 1, np.nan]))
def test_f1_score(seed, shape, average, container, zero):
    Y, scores, weights = draw(seed, shape)
    options = {"average": average, "sample_weight": weights, "zero_division": zero}
    assert_same("f1_score", container(Y), container(1 * (scores > 1)), **options)


@given(SEEDS, AVERAGES)
def test_classes(seed, average):
    _, scores, weights = draw(seed, (60, 4))
    y, options = np.arange(60) % 4 * 2, {"average": average, "sample_weight": weights}
    assert_same("f1_score", y, scores.argmax(axis=1), **options)
    assert_same("roc_auc_score", y, special.softmax(scores, axis=1), multi_class="ovr", **options)


@settings(max_examples=150)
@given(SEEDS, SHAPES, st.sampled_from([None, 0, 1, 3, 999]), CONTAINERS, st.booleans())
def test_ndcg_score(seed, shape, k, container, ignore_ties):
    Y, scores, weights = draw(seed, shape)
    gains = Y * np.random.default_rng(seed).integers(1, 4, shape)
    options = {"k": k, "sample_weight": weights, "ignore_ties": ignore_ties}
    assert_same("ndcg_score", container(gains), scores, **options)


@pytest.mark.parametrize("name", ["roc_auc_score", "f1_score", "ndcg_score"])
@pytest.mark.parametrize(
    "arguments",
    [
        (["ham", "egg"], [0.1, 0.9]),
        ([[0, 1], [1, np.nan]], [[0, 1], [1, 0]]),
        ([[0, 1], [1, 0]], [[0, np.inf], [1, 0]]),
        ([[-1, 1], [1, -1]], [[0, 1], [1, 0]]),
        ([[0, 1], [1, 0]], [[0, 1, 1], [1, 0, 1]]),
        (sparse.csr_array(np.eye(2)), np.eye(2)),
        ([], []),
        (None, 3),
    ],
)
def test_odd_input_ends_as_in_scikit_learn(name, arguments):
    assert_same(name, *arguments, **({"average": "macro"} if name == "f1_score" else {}))


def test_the_usual_cases_do_not_call_scikit_learn(monkeypatch):
    Y, scores, _ = draw(0, (120, 5))
    Y[:60], Y[60:] = np.eye(5, dtype=int)[np.arange(60) % 5], 0
    for name in "roc_auc_score", "f1_score", "ndcg_score":
        monkeypatch.delattr(peer, name)
    assert 0 < metrics.roc_auc_score(Y, scores) < 1
    assert 0 < metrics.f1_score(sparse.csr_array(Y), scores > 0, average="macro") < 1
    assert 0 < metrics.ndcg_score(Y, scores, k=2) < 1


def test_the_older_drop_ins_raise_scikit_learns_kinds():
    with pytest.raises(ValueError, match="real numbers"):
        metrics.label_ranking_loss(["ham", "egg"], [0.1, 0.9])
    with pytest.raises(ZeroDivisionError):
        metrics.coverage_error([[0, 1]], [[0, 1]], sample_weight=[0])


@given(SEEDS, st.sampled_from([(9, 3), (6, 150)]), st.sampled_from([1, 2, 70, 999]))
def test_precision_at_k_equals_a_sort(seed, shape, k):
    Y, scores, _ = draw(seed, shape)
    Y = np.where(np.random.default_rng(seed + 1).random(shape) < 0.2, np.nan, Y)
    rows = [(y[y == y], f[y == y]) for y, f in zip(Y, scores, strict=True)]
    expected = np.mean([y[np.lexsort((y, -f))][:k].mean() for y, f in rows if len(y)])
    assert metrics.precision_at_k(Y, scores, k) == pytest.approx(expected)


def test_a_search_can_prefer_precision_at_k():
    Y, X, _ = draw(1, (120, 5))
    Y[:, 0] = X[:, 0] > 0
    search = oa.ObjectiveSearch(oa.MarginRanker(threshold=None), "precision_at_2", n_duels=2)
    search.fit(X, Y, X_val=X, y_val=Y)
    assert search.best_score_ == metrics.precision_at_k(Y, search.decision_function(X), 2)
    with pytest.raises(ValueError, match="precision_at_3"):
        search.set_params(prefer="precision_at_0").fit(X, Y)
