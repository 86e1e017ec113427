"""The default model: each element wins where it should, and the report can be trusted."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn.kernel_ridge import KernelRidge

import objadapt as oa
from objadapt._data.splits import default_splits
from objadapt.cli import main
from objadapt.tabular.mix.fitting import _least_squares_shares
from objadapt.tabular.mix.kernel import KernelElement

pd = pytest.importorskip("pandas")

_rng = np.random.default_rng(0)
X, NOISE = pd.DataFrame(_rng.normal(size=(900, 4)), columns=list("abcd")), _rng.normal(size=900)
WHO = np.arange(900) % 12


def fitted(y, features=X, **settings):
    model = oa.TableModel(n_duels=2, random_state=0, **settings)
    return model.fit(features[:600], y[:600])


@pytest.mark.parametrize(
    ("winner", "signal"),
    [
        ("linear", X.a - X.b + X.c + X.d),
        ("trees", 3.0 * (X.a > 0.5) - 2.0 * (X.b > 0)),
        ("kernel", 4 * np.exp(-np.square(X + 0.3 * X.values[:, ::-1]).sum(axis=1) / 4)),
    ],
)
def test_each_element_wins_where_it_should(winner, signal):
    model = fitted(signal + 0.05 * NOISE)
    assert model.mix_[winner] > 0.7
    assert sum(model.mix_.values()) == pytest.approx(1)
    assert model.elements_.keys() == model.mix_.keys()
    assert isinstance(model.estimator_, oa.MultiTaskRidgeCV)
    assert model.score(X[600:], signal[600:]) > 0.95


@given(st.integers(0, 1000), st.integers(1, 3))
def test_the_shares_are_those_of_a_constrained_solver(seed, count):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(count, count + 1)) @ rng.normal(size=(count + 1, 30))
    best = optimize.minimize(
        lambda s: np.sum((s @ errors) ** 2) / np.sum(errors**2),
        np.full(count, 1 / count),
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda s: s.sum() - 1},
        tol=1e-12,
    )
    assert_allclose(_least_squares_shares(errors), best.x, atol=0.06)  # small ones are dropped


def test_the_kernel_element_is_kernel_ridge():
    Z, Y, weight = X.values[:200], np.sin(X.values[:200, :2]), 1 + WHO[:200] % 2.0
    splits = default_splits(200, np.random.default_rng(0))
    element, out_of_fold = KernelElement.fit(Z, 0, Y, weight, splits, np.inf)
    peer = KernelRidge(alpha=element.alpha, kernel=element.kernel, gamma=1 / element.width)
    S, centred, share = (Z - Z.mean(0)) / Z.std(0), Y - element.level, weight / weight.mean()
    assert_allclose(
        element.predict(Z) - element.level, peer.fit(S, centred, share).predict(S), atol=1e-5
    )
    train, test = splits[0]
    expected = peer.fit(S[train], centred[train], share[train]).predict(S[test])
    assert_allclose(out_of_fold[test] - element.level, expected, atol=1e-5)


@pytest.mark.parametrize("task", [None, "who"])
def test_probabilities_of_labels_and_classes(task):
    frame, lift = X.assign(who=WHO), (WHO - 5.5) / 4
    truth = special.expit(np.c_[2 * np.abs(X.a) - 1.5 + lift, 2 * X.b])
    labels = np.random.default_rng(1).random(truth.shape) < truth
    found = fitted(labels, frame, task_column=task).predict_proba(frame[600:])
    assert np.abs(found - truth[600:]).mean() < 0.09
    classes = np.array(["low", "mid", "top"])[np.digitize(np.abs(X.a) + lift, [0, 1.5])]
    model = fitted(classes, frame, task_column=task)
    found = model.predict_proba(frame[600:])
    assert_allclose(found.sum(axis=1), 1)
    assert_array_equal(model.classes_[found.argmax(axis=1)], model.predict(frame[600:]))
    assert model.score(frame[600:], classes[600:]) > 0.85


def test_several_targets_with_gaps_and_a_task():
    Y = np.c_[X.a + WHO, 2 * X.a * X.b - WHO]
    gaps = np.where(np.arange(900)[:, None] % [7, 5] == 0, np.nan, Y)
    assert (
        fitted(gaps, X.assign(who=WHO), task_column="who").score(X.assign(who=WHO)[600:], Y[600:])
        > 0.9
    )


def test_prefer_decides_the_labels():
    y = np.c_[X.a + 2 * NOISE > 2.5]
    wary, eager = (
        fitted(y, prefer=name).predict(X).mean() for name in ("hamming_loss", "micro_f1")
    )
    assert eager > 2 * wary


def test_rows_without_labels_choose_the_judge():
    nested = np.c_[X.a + X.b > 0, X.a + X.b > 0.5, X.a + X.b > 1]
    model = fitted(nested, estimator="margin")
    assert model.evaluate(X[600:], nested[600:])["micro_f1"] > 0.95


def test_wide_sparse_data_stays_with_the_ranker():
    words = sparse.random(900, 400, 0.03, "csr", random_state=0)
    labels = (words[:, :60] @ np.eye(3).repeat(20, axis=0)) > 0.3
    mix, ranker = fitted(labels, words), fitted(labels, words, estimator="margin")
    assert mix.mix_ == {"linear": 1}
    assert_array_equal(mix.decision_function(words), ranker.decision_function(words))


def test_text_reaches_the_trees_through_the_linear_model():
    angry = NOISE > 0
    texts = [
        f"ticket {i % 400} is {'awful' if mood else 'fine'} today" for i, mood in enumerate(angry)
    ]
    frame, y = X.assign(text=texts), np.where(angry, 3 + X.a, -X.a)
    model = fitted(y, frame)
    assert (model.estimator_.n_features_in_, model.columns_["text"]) == (4, "text")
    assert model.score(frame[600:], y[600:]) > 0.9


def test_the_report(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    X.assign(who=np.arange(900) % 90, y=X.a + np.abs(X.b) + 0.3 * NOISE).to_csv(
        tmp_path / "a.csv", index=False
    )
    words = ["fit", str(tmp_path / "a.csv"), "--targets", "y", "--task", "who"]
    assert main([*words, "--json", "--plot", str(tmp_path / "a.svg")]) == 0
    report = json.loads(capsys.readouterr().out)
    learned, linear = report["test"]["learned"]["r2"], report["elements"]["linear"]["r2"]
    assert report["mean"]["r2"] == pytest.approx(0, abs=0.03)
    assert 0.005 < report["noise"]["linear"] < (learned - linear) / 2
    assert report["sharing"]["coupled"] == linear > report["sharing"]["independent"]
    assert list(report["importances"])[:2] == ["a", "b"]
    assert main(words) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("over linear: better", "model helped", "number    'a'"))


def test_too_many_labels_are_refused_at_once():
    tags = {"tags": [f"t{i}|t{i + 1}" for i in range(400_000)]}
    with pytest.raises(ValueError, match=r"400,001 labels.*GB.*rare labels"):
        oa.TableModel(columns={"tags": "tags"}).fit(np.zeros((400_000, 1)), tags)
