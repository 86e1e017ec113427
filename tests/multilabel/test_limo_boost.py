from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.limo import hinge

from objadapt import LIMO
from objadapt.multilabel import _limo_boost
from objadapt.multilabel._data import read_training_data
from objadapt.multilabel._limo_boost import N_ROUNDS, STEP, LimoBoost
from objadapt.multilabel._limo_problem import LimoProblem

WEIGHTS = np.array([0.8, 1.3])


class Counter:
    n = 0

    def update(self, n):
        self.n += n


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (120, 12))
    X /= abs(X).max(axis=0)
    Y = (X @ rng.normal(size=(12, 6)) > 1) * 1
    problem = LimoProblem(read_training_data(LIMO(), X, Y, None))
    return X, Y, problem, [problem.train(w, 0.01, 3000, rng, Counter()) for w in np.eye(2)]


def test_the_residual_is_minus_the_gradient_of_the_hinge(case, monkeypatch):
    X, Y, problem, elements = case
    monkeypatch.setattr(_limo_boost, "printed_rounds", lambda residual, *_: residual)
    rng, F = np.random.default_rng(1), elements[0]
    R = LimoBoost(problem, elements).rounds(WEIGHTS, 0.01, 300_000, rng, Counter())(F)
    for direction in (R, F, rng.normal(size=F.shape)):
        move = 1e-6 * direction / np.linalg.norm(direction)
        change = hinge(X, Y, F - move, WEIGHTS) - hinge(X, Y, F + move, WEIGHTS)
        assert np.vdot(R, move) * 1e6 == pytest.approx(change * 5e5, abs=0.005)


def test_the_rounds_use_both_elements_and_lower_the_hinge(case):
    X, Y, problem, elements = case
    boost = LimoBoost(problem, elements)
    rounds = list(
        islice(boost.rounds(np.ones(2), 0.01, 60, np.random.default_rng(0), Counter()), 12)
    )
    assert {1, 2} <= {one.element for one in rounds}
    assert_allclose([one.coefficient for one in rounds], STEP)
    losses = [hinge(X, Y, one.scores, (1, 1)) for one in rounds[:N_ROUNDS]]
    assert (np.diff(losses) < 0).all()
    assert losses[-1] < min(hinge(X, Y, f, (1, 1)) for f in elements) / 2


def test_both_the_elements_and_the_bursts_matter(case):
    X, Y, problem, elements = case

    def loss(elements, n_steps):
        rng = np.random.default_rng(0)
        model = LimoBoost(problem, elements).train(WEIGHTS, 0.01, n_steps, rng, Counter())
        return hinge(X, Y, model, WEIGHTS)

    nothing = [1e-9 * f for f in elements]
    assert loss(elements, 1500) < 0.8 * loss(nothing, 1500)
    assert loss(nothing, 15_000) < 0.5 * loss(nothing, 24)


def test_an_arm_takes_half_of_limos_steps(case, monkeypatch):
    X, Y, problem, _ = case
    train = LIMO(threshold=None, random_state=0).weight_trainer(X, Y, mode="boost")
    steps, descend = [], LimoProblem.descend

    def counted(self, start, moves, decay, n_steps, *rest, **options):
        steps.append(n_steps)
        return descend(self, start, moves, decay, n_steps, *rest, **options)

    monkeypatch.setattr(LimoProblem, "descend", counted)
    model = train(WEIGHTS, None)
    assert 0 <= 10 * problem.epoch / 2 - sum(steps) < len(steps)
    assert model.weights == tuple(WEIGHTS)
    assert_array_equal(train(WEIGHTS, model).coef_, model.coef_)
