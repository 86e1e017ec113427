import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score

from objadapt.metrics import r2, rmse
from objadapt.metrics.scoring import class_accuracy, label_accuracy, regression_score


@given(st.integers(0, 999), st.integers(1, 4), st.floats(0, 0.6))
def test_they_equal_scikit_learn_on_the_observed_entries(seed, width, gaps):
    rng = np.random.default_rng(seed)
    Y, F = rng.normal(5, 3, (2, 30, width))
    weight, seen = rng.uniform(0.1, 2, 30), rng.random(Y.shape) >= gaps
    seen[:2] = True
    each = [
        r2_score(y[s], f[s], sample_weight=weight[s])
        for y, f, s in zip(Y.T, F.T, seen.T, strict=True)
    ]
    squares = np.average((Y - F) ** 2, weights=seen * weight[:, None])
    Y[~seen] = np.nan
    assert r2(Y, F, sample_weight=weight) == pytest.approx(np.mean(each))
    assert rmse(Y, F, sample_weight=weight) == pytest.approx(np.sqrt(squares))


@pytest.mark.parametrize("constant", [0.0, 0.1, 1e9 / 3])
def test_a_constant_target_is_left_out(constant):
    y = np.arange(10_000.0)
    Y = np.column_stack([y, np.full_like(y, constant)])
    assert r2(Y, np.column_stack([y, y])) == regression_score(Y, Y + np.array([0, 1]), None) == 1
    with pytest.raises(ValueError, match="targets that vary"):
        r2(Y[:, 1], y)


def test_a_score_of_constant_targets_alone_is_scikit_learns():
    Y, F = np.ones((4, 2)), np.array([[1.0, 2.0]] * 4)
    assert regression_score(Y, F, None) == r2_score(Y, F) == 0.5


@pytest.mark.parametrize("measure", [r2, rmse])
@pytest.mark.parametrize(
    ("Y", "F", "message"),
    [
        ([1, 2], [1, np.nan], "F contains NaN"),
        ([1, np.inf], [1, 2], "Y contains infinity"),
        ([1, 2], [1, 2, 3], "shape"),
        ([np.nan, np.nan], [1, 2], "undefined"),
    ],
)
def test_bad_input(measure, Y, F, message):
    with pytest.raises(ValueError, match=message):
        measure(Y, F)


def test_accuracy_leaves_out_what_was_not_observed():
    Y = [[1, np.nan], [0, 1], [np.nan, np.nan]]
    assert label_accuracy(Y, [[1, 0], [0, 0], [1, 1]], [3, 1, 5]) == 0.75
    assert class_accuracy(["a", None, "b"], np.array(["a", "a", "a"]), None) == 0.5
    with pytest.raises(ValueError, match="same type"):
        class_accuracy([0, 1], np.array(["0", "1"]), None)
