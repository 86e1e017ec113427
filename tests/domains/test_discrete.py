import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import objadapt as oa
from objadapt.domains.coordinates import from_unit

NORMS = ["batch", None, True, 1, 0.5]
BOX = oa.Box({"kl": (1e-3, 10), "layers": oa.Integer(1, 4), "norm": oa.Choice(NORMS)}, log=["kl"])


def test_params_hold_the_values_themselves_and_weights_their_indices():
    for index, norm in enumerate(NORMS):
        params = {"kl": 0.5, "layers": 3, "norm": norm}
        assert BOX.checked(params).tolist() == [0.5, 3, index]
        back = BOX.params([0.5, 3, index])
        assert (back, type(back["layers"]), type(back["norm"])) == (params, int, type(norm))


def test_every_value_gets_the_same_share_of_draws():
    draws = BOX.sample(np.random.default_rng(0), 20_000)
    for column, count in ((1, 4), (2, 5)):
        shares = np.unique(draws[:, column], return_counts=True)[1] / len(draws)
        assert shares == pytest.approx([1 / count] * count, abs=0.015)


@given(st.integers(1, 10**8), st.integers(1, 10**11), st.booleans())
def test_whole_numbers_survive_the_unit_cube(low, span, log):
    box = oa.Box([oa.Integer(low, low + span)], log=log)
    weights = np.array([[low], [low + span // 3], [low + span]], dtype=float)
    assert from_unit(box, box.to_unit(weights)).tolist() == weights.tolist()


def test_it_is_stored_whole(tmp_path):
    oa.save(BOX, tmp_path / "box.oa")
    assert oa.load(tmp_path / "box.oa") == pickle.loads(pickle.dumps(BOX)) == BOX
    assert oa.Box({"a": oa.Choice([1, 2])}) != oa.Box({"a": oa.Choice([2, 1])})


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: oa.Integer(3, 1), ValueError, "is empty"),
        (lambda: oa.Integer(3, 3), ValueError, "one value"),
        (lambda: oa.Integer(0.5, 3), ValueError, "whole number"),
        (lambda: oa.Integer("1", 3), TypeError, "whole number"),
        (lambda: oa.Choice([]), ValueError, "is empty"),
        (lambda: oa.Choice(["a", "b", "a"]), ValueError, "'a' is repeated"),
        (lambda: oa.Choice([1, 1.0]), ValueError, "repeated"),
        (lambda: oa.Choice("ab"), TypeError, "must be a list"),
        (lambda: oa.Choice({"a", "b"}), TypeError, "fixed order"),
        (lambda: oa.Choice([len, max]), TypeError, "a string, a number"),
        (lambda: oa.Choice([0, np.nan]), ValueError, "NaN"),
        (lambda: oa.Box({"a": oa.Choice([1, 2])}, log=["a"]), ValueError, "no order"),
        (lambda: BOX.checked([1, 2.5, 0]), ValueError, "whole number"),
        (lambda: BOX.checked([1, 2, 7]), ValueError, "no index"),
        (lambda: BOX.checked({"kl": 1, "layers": 2, "norm": "x"}), ValueError, "not one of"),
        (lambda: oa.Tuner(BOX, sampler="dl2m"), ValueError, "layers"),
        (lambda: oa.LinearThompson(BOX), ValueError, "layers"),
    ],
)
def test_bad_input(build, error, message):
    with pytest.raises(error, match=message):
        build()
