"""Every model and measure takes the same containers, and reads a frame's columns by name."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract.test_estimators import CASES, LABELS, NUMBERS, THIN, output, with_setting
from numpy.testing import assert_allclose
from sklearn.base import clone

from objadapt.metrics.by_name import MEASURES, NUMERIC_MEASURES


class Tensor:
    """Behaves as a PyTorch tensor that needs a gradient: it must be detached to be read."""

    def __init__(self, values, attached=True):
        self._values, self._attached, self.shape = values, attached, values.shape

    def detach(self):
        return Tensor(self._values, attached=False)

    def cpu(self):
        return self

    def numpy(self):
        if self._attached:
            raise RuntimeError("cannot call numpy() on a tensor that requires grad")
        return self._values

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


def named(array):
    """Name the columns by the width too, so that no feature has a target's name."""
    return {f"c{j}of{array.shape[1]}": column for j, column in enumerate(np.array(array.T))}


FRAMES = {
    "pandas": lambda a: pd.DataFrame(named(a)),
    "polars": lambda a: pl.DataFrame(named(a)),
    "arrow": lambda a: pa.table(named(a)),
}
CONTAINERS = FRAMES | {
    "sparse frame": lambda a: pd.DataFrame(named(a)).astype(pd.SparseDtype(float, 0)),
    "masked": lambda a: np.ma.masked_array(a, False),
    "tensor": Tensor,
}
SUPERVISED = [name for name, (_, y) in CASES.items() if y is not None]
ALL_MEASURES = MEASURES | NUMERIC_MEASURES


def backwards(frame):
    names = list(getattr(frame, "column_names", frame.columns))[::-1]
    return frame[names] if isinstance(frame, pd.DataFrame) else frame.select(names)


def seeded(name):
    model, y = CASES[name]
    return with_setting(model, "random_state", 0), y


@pytest.mark.parametrize("name", SUPERVISED)
def test_every_container_gives_the_result_of_its_array(name):
    model, y = seeded(name)
    expected = output(clone(model).fit(THIN, y), THIN)
    for kind, convert in CONTAINERS.items():
        fitted = clone(model).fit(convert(THIN), convert(y))
        assert_allclose(output(fitted, convert(THIN)), expected, 1e-6, 1e-6, err_msg=kind)


@pytest.mark.parametrize("name", SUPERVISED)
def test_columns_in_another_order_are_never_misread(name):
    model, y = seeded(name)
    for kind, convert in FRAMES.items():
        X, Y = convert(THIN), convert(y)
        fitted = clone(model).fit(X, Y)
        assert fitted.score(X, backwards(Y)) == pytest.approx(fitted.score(X, Y)), kind
        if name.startswith("TableModel"):
            assert_allclose(output(fitted, backwards(X)), output(fitted, X))
        else:
            with pytest.raises(ValueError, match="order"):
                output(fitted, backwards(X))


@pytest.mark.parametrize("name", [name for name in SUPERVISED if CASES[name][1] is LABELS])
def test_signs_are_labels_and_a_masked_label_is_never_read(name):
    model, y = seeded(name)
    hidden = np.random.default_rng(0).random(y.shape) < 0.1
    tables = (y, 2 * y - 1, np.where(hidden, np.nan, y), np.ma.masked_array(y + hidden * 7, hidden))
    plain, signs, gaps, masked = (output(clone(model).fit(THIN, Y), THIN) for Y in tables)
    assert_allclose(signs, plain)
    assert_allclose(masked, gaps)


@pytest.mark.parametrize("name", ALL_MEASURES)
def test_a_measure_takes_every_container_and_matches_frames_by_name(name):
    measure, _, needs_labels = ALL_MEASURES[name]
    Y = LABELS if name in MEASURES else NUMBERS
    F = NUMBERS + np.random.default_rng(0).normal(0, 20, Y.shape)
    F = 1.0 * (F > 0) if needs_labels else F
    expected = pytest.approx(measure(Y, F))
    for kind, convert in CONTAINERS.items():
        assert measure(convert(Y), convert(F)) == expected, kind
    for kind, convert in FRAMES.items():
        assert measure(convert(Y), backwards(convert(F))) == expected, kind
    if name in MEASURES:
        assert measure(2 * Y - 1, F) == expected


def test_real_tensors():
    torch = pytest.importorskip("torch")
    model, y = seeded("MultiTaskRidge")
    expected = output(clone(model).fit(THIN, y), THIN)
    dense = torch.tensor(THIN, requires_grad=True)
    for X in (dense, dense.bfloat16(), dense.to_sparse()):
        assert_allclose(output(clone(model).fit(X, torch.tensor(y)), X), expected, 1e-6)
