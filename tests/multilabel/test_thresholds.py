import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from objadapt import metrics
from objadapt._core.measures.cuts import curve
from objadapt._data.labels import as_codes
from objadapt.multilabel._offsets import fit_offsets
from objadapt.multilabel._thresholds import LABEL_MEASURES, fit_thresholds


def problem(seed=0, shape=(40, 6), density=0.3, signal=1.5, missing=0.0):
    rng = np.random.default_rng(seed)
    Y = (rng.random(shape) < density) * 1.0
    S = signal * Y + rng.normal(size=shape)
    return np.where(rng.random(shape) < missing, np.nan, Y), S, rng


def fitted(measure, Y, S, weights=None):
    return fit_thresholds(measure, S, as_codes("Y", Y), weights)


def merit(measure, Y, labels, weights=None):
    value = getattr(metrics, measure)(Y, labels, sample_weight=weights)
    return -value if measure == "hamming_loss" else value


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 1]), st.booleans())
def test_the_curve_equals_counting(seed, density, weighted):
    y, s, rng = problem(seed, (60,), density, missing=0.2)
    s, w = s.round(1), rng.uniform(0.1, 2, 60) if weighted else np.ones(60)
    expected = [
        [
            cut,
            s[(y >= 0) & (s < cut)].max(initial=-np.inf),
            *(w @ ((y == v) & (s >= cut)) for v in (1, 0)),
        ]
        for cut in [np.inf, *np.unique(s[y == 1])[::-1]]
    ]
    assert_allclose(curve(as_codes("y", y).ravel(), s, w if weighted else None).T, expected)


@pytest.mark.parametrize("measure", ["micro_f1", "instance_f1", "hamming_loss"])
@given(st.integers(0, 10**6), st.sampled_from([0, 0.3]), st.booleans())
def test_no_single_cut_does_better(measure, seed, missing, weighted):
    Y, S, rng = problem(seed, missing=missing)
    S, w = (2 * S).round(), rng.uniform(0.1, 3, 40) if weighted else None
    best = max(merit(measure, Y, cut < S, w) for cut in [-np.inf, *np.unique(S)])
    assert merit(measure, Y, fitted(measure, Y, S, w).apply(S), w) >= best - 1e-12


@pytest.mark.parametrize("measure", LABEL_MEASURES)
@pytest.mark.parametrize("shape", [(1, 4), (30, 1), (200, 40)])
@pytest.mark.parametrize("gap", [1.0, np.finfo(float).eps])
def test_separable_scores_are_separated(measure, shape, gap):
    Y, _, _ = problem(1, shape)
    assert_array_equal(fitted(measure, Y, 1 + gap * Y).apply(1 + gap * Y), Y)


@pytest.mark.parametrize("measure", LABEL_MEASURES)
@pytest.mark.parametrize("value", [0, 1])
def test_targets_that_never_vary_are_always_predicted(measure, value):
    Y, S, _ = problem(density=value)
    assert (fitted(measure, Y, S).apply(10 * S) == value).all()


@pytest.mark.parametrize("measure", LABEL_MEASURES)
def test_constant_scores(measure):
    Y, S, _ = problem(density=0.2)
    assert (fitted(measure, Y, 0 * S).apply(0 * S) == (measure != "hamming_loss")).all()


@pytest.mark.parametrize("measure", LABEL_MEASURES)
def test_the_units_of_scores_and_weights_do_not_matter(measure):
    Y, S, rng = problem(missing=0.1)
    w = rng.uniform(0.1, 3, 40)
    moved = 1e6 * S - 5e7
    expected = fitted(measure, Y, S, w).apply(S)
    assert_array_equal(fitted(measure, Y, moved, 1e300 * w).apply(moved), expected)


@pytest.mark.parametrize("measure", LABEL_MEASURES)
def test_heavy_rows_decide(measure):
    Y, S, _ = problem(shape=(400, 6), signal=8)
    S[200:] += 100
    labels = fitted(measure, Y, S, np.repeat([1e-6, 1], 200)).apply(S)
    assert metrics.hamming_loss(Y[200:], labels[200:]) < 0.01


@pytest.mark.parametrize("measure", ["instance_f1", "hamming_loss"])
def test_row_thresholds_follow_the_level_of_a_row(measure):
    Y, S, rng = problem(shape=(400, 20), signal=5)
    S += 30 * rng.normal(size=(400, 1))
    assert metrics.micro_f1(Y[200:], fitted(measure, Y[:200], S[:200]).apply(S[200:])) > 0.9


@pytest.mark.parametrize("measure", ["instance_f1", "hamming_loss"])
def test_a_nearly_constant_row_mean_is_not_magnified(measure):
    Y, S, _ = problem(shape=(400, 20), signal=2)
    S -= S.mean(axis=1, keepdims=True) + 1e-4 * Y.sum(axis=1, keepdims=True)
    thresholds = fitted(measure, Y, S)
    assert (thresholds.apply(S + 0.01) == thresholds.apply(S)).mean() > 0.99


def test_rare_labels_do_better_than_with_their_best_cut():
    Y, S, _ = problem(shape=(3300, 300), density=0.01, signal=2)
    S += np.arange(300)
    seen, new = slice(300), slice(300, None)
    naive = [fitted("micro_f1", Y[seen, [j]], S[seen, [j]]).by_label[0] for j in range(300)]
    ours = fitted("macro_f1", Y[seen], S[seen]).apply(S[new])
    assert metrics.macro_f1(Y[new], ours) > metrics.macro_f1(Y[new], S[new] > naive) + 0.005


def test_scores_that_are_not_finite_raise():
    Y, S, _ = problem()
    with pytest.raises(ValueError, match="not finite"):
        fitted("macro_f1", Y, S * np.inf)
    with pytest.raises(ValueError, match="one length"):
        curve(np.zeros(3, np.uint8), np.zeros(2), None)


def test_offsets_recover_those_of_a_softmax_model():
    rng = np.random.default_rng(0)
    logits, offsets = 2 * rng.normal(size=(20_000, 3)), np.array([1.0, -3.0, 2.0])
    classes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    found = fit_offsets(0.1 * (logits - offsets), np.eye(3, dtype=np.uint8)[classes], None)
    assert_allclose(found - found.mean(), 0.1 * offsets, atol=0.01)
