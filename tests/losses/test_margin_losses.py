import numpy as np
import pytest
from reference import margin as reference

from objadapt.losses import InstancewiseMargin, LabelwiseMargin

TWINS = [(LabelwiseMargin(), reference.labelwise), (InstancewiseMargin(), reference.instancewise)]


@pytest.mark.parametrize(("loss", "twin"), TWINS)
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_the_sum_over_pairs(loss, twin, weighted):
    rng = np.random.default_rng(0)
    y, f = 1.0 * (rng.random((30, 19)) < 0.3), np.asfortranarray(rng.normal(size=(30, 19)))
    y[0], y[1] = 0, 1
    weight = rng.integers(0, 4, 30) if weighted else np.ones(30)
    value, gradient, _ = twin(y, f, weight / weight.sum())
    given = weight if weighted else None
    assert loss.value(y, f, given) == pytest.approx(value, rel=1e-13)
    np.testing.assert_allclose(loss.gradient(y, f, given), gradient, atol=1e-15)


def test_one_label_may_be_a_vector():
    loss = InstancewiseMargin()
    assert loss.value([1, 0], [0.5, 0.0]) == pytest.approx(0.5**2 / 2 / 2)
    np.testing.assert_allclose(loss.gradient([1, 0], [0.5, 0.0]), [-0.25, 0.25])
    with pytest.raises(ValueError, match="one column a label"):
        LabelwiseMargin().value([1, 0], [0.5, 0.0])


@pytest.mark.parametrize("loss", [LabelwiseMargin(), InstancewiseMargin()])
def test_refuses_other_codes(loss):
    with pytest.raises(ValueError, match="y holds -1"):
        loss.value([[1, -1], [-1, 1]], np.zeros((2, 2)))
