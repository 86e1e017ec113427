import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference.limo import descend
from scipy import sparse

from objadapt._core.rankers.limo import Descent, Pairs, Rows


def as_rows(X, dense):
    if dense:
        return Rows(X.ravel(), None, None, *X.shape)
    csr = sparse.csr_array(X)
    return Rows(csr.data, csr.indices, csr.indptr, *X.shape)


def problem(seed, n=14, d=11, n_labels=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.6)
    X[-1] = 0
    codes = rng.choice(3, (n, n_labels), p=[0.55, 0.3, 0.15]).astype(np.uint8)
    return X, codes, rng.normal(size=(n_labels, d))


@given(
    st.integers(0, 10**6),
    st.booleans(),
    st.sampled_from([(0.1, 0.1), (0.02, 0), (0, 0.3)]),
    st.sampled_from([0.01, 0.3, 0.999]),
)
def test_the_lazy_descent_equals_the_plain_one(seed, dense, moves, decay):
    X, codes, start = problem(seed)
    pairs = Pairs(codes, None)
    last, mean = descend(X, pairs.sample(300, *np.array(moves) > 0, seed), start, *moves, decay)
    descent = Descent(as_rows(X, dense), pairs, start, *moves, decay, seed)
    descent.run(100)
    descent.last()  # looking changes nothing
    descent.run(200)
    assert_allclose(descent.average(), mean, atol=1e-8)
    assert_allclose(descent.last(), last, atol=1e-8)


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize(("decay", "gain"), [(0, 0), (0.05, 0.7)])
def test_a_burst_is_judged_on_top_of_its_base(dense, decay, gain):
    X, codes, start = problem(0)
    pairs, base = Pairs(codes, None), problem(1)[2]
    last, _ = descend(X, pairs.sample(400, True, True, 5), start, 0.1, 0.2, decay, base, gain)
    descent = Descent(as_rows(X, dense), pairs, start, 0.1, 0.2, decay, 5, base, gain)
    descent.run(400)
    assert_allclose(descent.last(), last, atol=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
def test_pairs_are_drawn_with_the_stated_probabilities(weighted):
    _, codes, _ = problem(3, n=20, n_labels=5)
    codes[:, 0] = 1  # no negative row
    codes[:, 1], codes[[2, 7], 1] = 1, 0  # scarce negative rows
    codes[4], codes[5] = [2, 2, 0, 0, 2], [1, 2, 2, 2, 2]  # no positive; no pair of either kind
    w = np.linspace(0.2, 3, 20) if weighted else np.ones(20)
    steps = Pairs(codes, w if weighted else None).sample(400_000, True, True, 0)
    positive, negative = codes == 1, codes == 0

    def shares(mask, axis):
        return mask / np.maximum(mask.sum(axis=axis, keepdims=True), 1e-300)

    labelwise = np.einsum("i,ip,iq->ipq", w, shares(positive, 1), shares(negative, 1))
    comparable = shares(positive & negative.any(axis=0), 1)
    instancewise = np.einsum("i,ip,jp->pij", w, comparable, shares(negative * w[:, None], 0))
    for expected, drawn in ((labelwise, steps[:, :3]), (instancewise, steps[:, 3:])):
        counts = np.zeros(expected.shape)
        np.add.at(counts, tuple(drawn.T), 1)
        mean = expected / expected.sum() * len(steps)
        assert (abs(counts - mean) <= 5 * np.sqrt(mean)).all()


def test_a_lone_light_negative_row_is_found_at_once():
    codes = np.ones((50, 1), np.uint8)
    codes[7] = 0
    weights = np.where(codes[:, 0], 1e300, 1e-300)
    assert (Pairs(codes, weights).sample(100, True, True, 0)[:, 5] == 7).all()


def test_shapes_and_indices_are_checked():
    X, codes, start = problem(0)
    rows, pairs, one = as_rows(X, False), Pairs(codes, None), np.ones(1)
    for call in (
        lambda: Rows(one, None, None, 2, 2),
        lambda: Rows(one, [2], [0, 1], 1, 2),
        lambda: Rows(one, [-1], [0, 1], 1, 2),
        lambda: Rows(one, [0], [0, 2], 1, 2),
        lambda: Rows(one, [0], [0, 5, 1], 2, 2),
        lambda: Rows(one, [0], [0], 1, 2),
        lambda: Pairs(codes, one),
        lambda: Descent(rows, pairs, start[1:], 1, 1, 0.1, 0),
        lambda: Descent(rows, pairs, start, 1, 1, 0.1, 0, start[1:]),
        lambda: Descent(rows, Pairs(codes[1:], None), start, 1, 1, 0.1, 0),
        lambda: Descent(rows, pairs, start, 1, 1, 0.1, 0).average(),
    ):
        with pytest.raises(ValueError, match=r"shape|malformed|must have|no average"):
            call()
