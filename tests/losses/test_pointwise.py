import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import losses as reference
from sklearn.base import clone
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance

from objadapt._core.shared import losses as kernel
from objadapt.losses import (
    Absolute,
    Gamma,
    Huber,
    Logistic,
    PointwiseLoss,
    Poisson,
    Quantile,
    Squared,
)
from objadapt.losses.by_name import as_loss


class LogCosh(PointwiseLoss):
    def entry_values(self, y, f):
        return np.logaddexp(f - y, y - f) - np.log(2)

    def entry_gradients(self, y, f):
        return np.tanh(f - y)


COMPILED = [Squared(), Absolute(), Huber(0.7), Quantile(0.9), Logistic()]


def problem(shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(2, size=shape).astype(float), 2 * rng.normal(size=shape)


@pytest.mark.parametrize("loss", COMPILED, ids=repr)
@given(n=st.integers(1, 1200), outputs=st.integers(1, 3), seed=st.integers(0, 99))
def test_entries_equal_the_definition(loss, n, outputs, seed):
    y, f = problem((n, outputs), seed)
    f[0] = y[0]
    y = np.asfortranarray(y)
    assert_allclose(loss.entry_values(y, f), reference.values(loss, y, f), atol=1e-14)
    assert_allclose(loss.entry_gradients(y, f), reference.gradients(loss, y, f), atol=1e-14)


@pytest.mark.parametrize("loss", [*COMPILED, LogCosh()], ids=repr)
@pytest.mark.parametrize("shape", [(7,), (7, 3)])
@pytest.mark.parametrize("weight", [None, np.arange(7)])
def test_gradient_equals_finite_differences(loss, shape, weight):
    y, f = problem(shape)
    nudges = 1e-6 * np.eye(f.size).reshape(-1, *shape)
    rises = [loss.value(y, f + d, weight) - loss.value(y, f - d, weight) for d in nudges]
    assert_allclose(loss.gradient(y, f, weight), np.reshape(rises, shape) / 2e-6, atol=1e-8)


def test_value_sums_the_outputs_and_averages_the_rows():
    assert Absolute().value([[1, 2], [3, 4]], np.zeros((2, 2))) == 5
    assert Absolute().value([[1, 2], [3, 4]], np.zeros((2, 2)), [3, 1]) == 4


def test_logistic_keeps_its_digits_far_from_zero():
    y, f = np.array([1.0, 0, 1, 0]), np.array([50.0, -50, -1000, 1000])
    tiny = np.exp(-50)
    assert_allclose(Logistic().entry_values(y, f), [tiny, tiny, 1000, 1000])
    assert_allclose(Logistic().entry_gradients(y, f), [-tiny, tiny, -1, 1])


@pytest.mark.parametrize("loss", COMPILED, ids=repr)
def test_an_entry_with_nan_is_nan(loss):
    y, f = np.array([np.nan, 1]), np.array([1, np.nan])
    assert np.isnan([loss.entry_values(y, f), loss.entry_gradients(y, f)]).all()


@pytest.mark.parametrize(
    ("loss", "deviance"), [(Poisson(), mean_poisson_deviance), (Gamma(), mean_gamma_deviance)]
)
@pytest.mark.parametrize("size", [0.01, 1, 1e7])
def test_the_log_link_losses_are_half_the_deviance(loss, deviance, size):
    rng = np.random.default_rng(0)
    y, f = size * rng.gamma(2, size=50), np.log(size) + rng.normal(size=50)
    y[:9] *= isinstance(loss, Gamma)
    assert_allclose(loss.value(y, f), deviance(y, np.exp(f)) / 2, rtol=1e-12)
    rise = loss.entry_values(y, f + 1e-6) - loss.entry_values(y, f - 1e-6)
    assert_allclose(loss.entry_gradients(y, f), rise / 2e-6, rtol=1e-5)
    far = np.resize([-1e9, -800, 800, 1e9], 50)
    assert np.isfinite([loss.entry_values(y, far), loss.entry_gradients(y, far) ** 2]).all()
    assert np.isnan(loss.entry_values(np.array([np.nan, 1]), np.array([1, np.nan]))).all()


def test_the_kernels_own_exponential_and_logarithm_keep_their_digits():
    f = np.r_[np.linspace(-700, 300, 5001), np.linspace(-3, 3, 5001)]
    assert_allclose(Poisson().entry_gradients(0 * f, f), np.exp(f), rtol=5e-16)
    assert_allclose(Logistic().entry_values(0 * f, f), np.logaddexp(0, f), rtol=1e-15)


def test_parameters_follow_scikit_learn():
    assert repr(clone(Huber(2))) == "Huber(delta=2)"
    assert clone(LogCosh()).get_params() == {}
    loss = pickle.loads(pickle.dumps(Quantile(0.2).set_params(q=0.3)))
    with pytest.raises(ValueError, match="q must be"):
        loss.set_params(q=1)
    with pytest.raises(ValueError, match="no parameter delta"):
        loss.set_params(delta=1)
    assert loss.get_params() == {"q": 0.3}
    assert isinstance(as_loss("huber"), Huber)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Huber(0), ValueError, "delta must be"),
        (lambda: Quantile("0.5"), TypeError, "q must be"),
        (lambda: Squared().value([1, 2], [[1], [2]]), ValueError, "one score a target"),
        (lambda: Squared().entry_values([1, 2], [1]), ValueError, "one score a target"),
        (lambda: Squared().value([], []), ValueError, "y is empty"),
        (lambda: Squared().gradient([1], [np.nan]), ValueError, "f contains NaN"),
        (lambda: Logistic().value([-1, 1], [0, 0]), ValueError, "needs 0 and 1"),
        (lambda: Poisson().value([[1, -2]], [[0, 0]]), ValueError, "-2 in column 1, but Poisson"),
        (lambda: Gamma().value([1, 0], [0, 0]), ValueError, "holds 0, but Gamma"),
        (lambda: as_loss("quantile"), ValueError, r"Quantile\(0.9\)"),
        (lambda: as_loss(Squared), TypeError, "call it"),
        (lambda: kernel.values(np.full((1, 3), 9.0), *np.ones((3, 2))), ValueError, "unknown"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
