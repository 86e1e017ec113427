"""The mixed model's steps against NumPy, a task at a time."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from objadapt._core.tasks import mixed

START = np.array([0, 3, 3, 50, 51])  # an empty task, and one long enough for LAPACK
WIDTHS = pytest.mark.parametrize("w", [1, 7, 110])


def stack(w, seed=0):
    return np.random.default_rng(seed).normal(size=(START[-1], w + 1))


def blocks(rows):
    return [rows[a:b] for a, b in pairwise(START)]


def test_square_roots_find_the_rank_in_any_units():
    rows = stack(5)[:8].reshape(2, 4, 6) * 10.0 ** np.arange(-9, 9, 3)
    scatter = rows.transpose(0, 2, 1) @ rows
    roots = scatter.copy()
    assert mixed.square_roots(roots).tolist() == [4, 4]
    assert_allclose(roots.transpose(0, 2, 1) @ roots, scatter, rtol=1e-10)


@WIDTHS
def test_whiten(w):
    rows = stack(w)
    factors = [np.linalg.cholesky(np.eye(len(B)) + B[:, :-1] @ B[:, :-1].T) for B in blocks(rows)]
    expected = np.vstack(list(map(np.linalg.solve, factors, blocks(rows))))
    log_det = sum(2 * np.log(C.diagonal()).sum() for C in factors)
    assert mixed.whiten(rows, START) == pytest.approx(log_det)
    assert_allclose(rows, expected, atol=1e-10)


@WIDTHS
def test_information(w):
    rows, H, shared, squares = stack(w), stack(w - 1, 1), np.zeros(w), np.zeros((w, w))
    mixed.information(rows, H, START, shared, squares)
    pairs = list(zip(blocks(rows[:, :-1]), blocks(H), strict=True))
    assert_allclose(shared, sum(np.square(B.T @ h).sum(axis=1) for B, h in pairs))
    assert_allclose(squares, np.tril(sum(np.square(B.T @ B) for B, _ in pairs)))


@WIDTHS
def test_unexplained(w):
    rows, first = stack(w), np.array([0, 300, 302, 303, 303])
    Z, out = np.random.default_rng(1).normal(size=(303, w)), np.empty(303)
    parts = zip(blocks(rows[:, :-1]), np.split(Z, first[1:-1]), strict=True)
    expected, before = np.vstack([z - z @ B.T @ B for B, z in parts]), Z.copy()
    mixed.unexplained(rows, START, Z, first, out)
    assert_allclose(Z, expected, atol=1e-9)
    assert_allclose(out, np.sum(before * expected, axis=1), atol=1e-8)


@pytest.mark.parametrize("start", [[], [0, 99], [3, 1], [-1, 2]])
def test_bad_starts_are_refused(start):
    with pytest.raises(ValueError, match="starts"):
        mixed.whiten(stack(2), np.array(start, np.intp))
