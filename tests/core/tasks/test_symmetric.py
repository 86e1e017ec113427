import numpy as np
import pytest
from numpy.testing import assert_array_equal

from objadapt._core.tasks import symmetric


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [0, 1, 15, 16, 17, 48, 53])
def test_equals_the_full_product(d, dtype):
    rng = np.random.default_rng(d)
    G, W = rng.integers(-9, 9, (3, d, d)).astype(dtype), rng.integers(-9, 9, (3, d)).astype(dtype)
    G = G + G.transpose(0, 2, 1)
    found = symmetric.multiply(np.ascontiguousarray(G[:, symmetric.stored(d)]), W)
    assert_array_equal(found, np.einsum("tij,tj->ti", G, W), strict=True)


def test_sizes_are_checked():
    with pytest.raises(ValueError, match="do not match"):
        symmetric.multiply(np.ones((2, 8)), np.ones((2, 3)))
