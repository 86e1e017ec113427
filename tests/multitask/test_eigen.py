import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from objadapt.multitask._solvers import eigen


@pytest.mark.parametrize("n", [3, 129, 130, 300])
@pytest.mark.parametrize("kind", ["full", "low rank", "blocks", "diagonal"])
def test_blocked_eigenvectors_equal_numpys(monkeypatch, n, kind):
    monkeypatch.setattr(eigen, "_LARGE", 2)
    X = np.random.default_rng(0).normal(size=(n, n))
    matrix = {
        "full": X + X.T,
        "low rank": X[:, :2] @ X[:, :2].T,
        "blocks": block_diag(X[:2] @ X[:2].T, X[2:] @ X[2:].T) / n,
        "diagonal": np.diag(X[0]),
    }[kind]
    before = matrix.copy()
    values, vectors = eigen.eigh(matrix)
    assert_allclose(values, np.linalg.eigvalsh(before), atol=1e-11)
    assert_allclose(vectors.T @ vectors, np.eye(n), atol=1e-13)
    assert_allclose((vectors * values) @ vectors.T, before, atol=1e-11)
    assert (matrix == before).all()
