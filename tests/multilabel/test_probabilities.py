"""The rankers' calibration, and the labels that follow from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

import objadapt as oa
from objadapt.multilabel import _calibration

_rng = np.random.default_rng(0)
X = _rng.normal(size=(2000, 4))
TRUTH = special.expit(2 * X[:, :3] - [0, 1, 3])
Y = _rng.random(TRUTH.shape) < TRUTH
GAP = {oa.MarginRanker: 0.04, oa.LIMO: 0.05}  # to the true probabilities; LIMO's scores are noisier
RANKERS = pytest.mark.parametrize("ranker", [oa.MarginRanker, oa.LIMO])


@RANKERS
def test_labels_are_calibrated(ranker):
    found = ranker(random_state=0).fit(X[:1000], Y[:1000]).predict_proba(X[1000:])
    assert np.abs(found - TRUTH[1000:]).mean() < GAP[ranker]


@RANKERS
def test_classes_are_calibrated(ranker):
    y = (1.5 * X[:, :3] + np.random.default_rng(1).gumbel(size=(2000, 3))).argmax(axis=1)
    found = ranker(random_state=0).fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    assert np.abs(found - special.softmax(1.5 * X[1000:, :3], axis=1)).mean() < GAP[ranker]


@RANKERS
def test_a_model_that_recalls_noise_is_not_sure(ranker):
    wide = np.random.default_rng(1).normal(size=(400, 300))
    found = ranker(random_state=0).fit(wide[:200], Y[:200]).predict_proba(wide[200:])
    assert np.mean((found - Y[200:400]) ** 2) < 1.15 * Y.var(axis=0).mean()


def test_with_one_label_it_is_logistic_regression():
    s, y = 7 + 3 * X[:, :1], Y[:, :1].astype(np.uint8)

    def loss(w):
        return np.sum(np.logaddexp(0, z := w[0] * s + w[1]) - y * z)

    slope, offset = optimize.minimize(loss, [0, 0]).x
    assert_allclose(_calibration.calibrate(s, y, None, y)(s), slope * s + offset, atol=0.1)


@RANKERS
def test_a_label_that_never_occurred_is_not_predicted(ranker):
    model = ranker(random_state=0).fit(X[:300], np.c_[Y, np.zeros(2000)][:300])
    assert not model.predict(X)[:, 3].any()
    assert model.predict_proba(X)[:, 3].mean() < 0.02


@RANKERS
def test_without_thresholds_there_are_no_probabilities(ranker):
    assert not hasattr(ranker(threshold=None).fit(X, Y), "predict_proba")


def test_an_amount_keeps_its_size_beside_one_hot_columns():
    amount = np.where(X[:, 1] < -0.8, 0, np.exp(6 + 1.2 * X[:, 0])).round()
    rows, labels = np.c_[amount, np.eye(10)[np.arange(2000) % 10]], amount[:, None] > [500, 2000]
    model = oa.MarginRanker(random_state=0).fit(rows[:1500], labels[:1500])
    assert oa.metrics.micro_f1(labels[1500:], model.predict(rows[1500:])) > 0.9


@RANKERS
def test_labels_that_cannot_fit_in_memory_are_refused(ranker):
    with pytest.raises(ValueError, match=r"500,000 labels .* GB"):
        ranker().fit(np.zeros((500_000, 1)), sparse.eye(500_000, format="csr"))


@pytest.mark.parametrize("n_rows", [30, 45, 200])
def test_a_fold_without_a_positive(n_rows):
    y = np.arange(n_rows)[:, None] == 3
    for seed in range(5):
        model = oa.MarginRanker(random_state=seed).fit(np.eye(15)[np.arange(n_rows) % 15], y)
        assert model.predict_proba(np.eye(15)).mean() < 0.2


def test_a_slight_shift_of_all_scores_is_not_magnified():
    rng = np.random.default_rng(0)
    scores, labels = rng.normal(size=(600, 100)), rng.random((600, 100)) < 0.02
    scores += 0.003 * labels.sum(axis=1, keepdims=True) - scores.mean(axis=1, keepdims=True)
    calibration = _calibration.calibrate(scores, codes := labels.astype(np.uint8), None, codes)
    assert np.abs(calibration(scores + 0.05) - calibration(scores)).max() < 0.1
