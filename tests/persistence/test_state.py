"""Each kind of value that saved state may hold."""

import dataclasses
import datetime
import json
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from objadapt._utils import state


def copied(value, change=lambda text: text):
    arrays = []
    text = json.dumps(state.encode(value, arrays), allow_nan=False)
    return state.decode(json.loads(change(text)), [array.copy() for array in arrays])


@pytest.fixture
def storable(monkeypatch):
    """`storable`, with its registrations undone after the test."""
    monkeypatch.setattr(state, "CLASSES", dict(state.CLASSES))
    monkeypatch.setattr(state, "_NAMES", dict(state._NAMES))
    return state.storable


keys = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.dates()


@given(
    st.recursive(
        keys | st.floats(),
        lambda items: st.lists(items) | st.tuples(items, items) | st.dictionaries(keys, items),
        max_leaves=10,
    )
)
def test_plain_values(value):
    assert repr(copied(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        *(np.float32(0.1), np.float64("-inf"), np.uint64(2**64 - 1), np.int8(-3), np.True_),
        *(np.datetime64("2026-01-05", "ns"), np.timedelta64(3, "D"), {1, 2}, frozenset("a")),
        np.array([["a", None], [1, 2.5]], object),
        np.fromiter([("a", 1), ("b", 2)], object),
        np.array([datetime.datetime(2026, 1, 5, 9, 30)]),
    ],
    ids=repr,
)
def test_values_keep_their_types(value):
    assert repr(copied(value)) == repr(value)


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "lil_matrix"])
def test_sparse(kind):
    dense = np.array([[0, 2, 0], [3, 0, 0]], np.float32)
    assert_array_equal(copied(getattr(sparse, kind)(dense)).toarray(), dense, strict=True)


@pytest.mark.parametrize("name", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_random_streams_go_on(name):
    rng, legacy = (
        kind(getattr(np.random, name)(1)) for kind in (np.random.Generator, np.random.RandomState)
    )
    rng.integers(9, dtype=np.uint32), rng.spawn(1), legacy.normal()  # each leaves a value in store
    rng_copy, legacy_copy = copied([rng, legacy])
    assert_array_equal(*(g.integers(2**32, size=3, dtype=np.uint32) for g in (rng, rng_copy)))
    assert rng.spawn(1)[0].random() == rng_copy.spawn(1)[0].random()
    assert_array_equal(legacy.normal(size=3), legacy_copy.normal(size=3))


def test_pandas():
    pd = pytest.importorskip("pandas")
    index = pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["site", "year"])
    frame = pd.DataFrame({"x": [0.5, np.nan], 7: [1, 2], "on": [True, False]}, index)
    series = pd.Series([1, 2], pd.to_datetime(["2026-01-05", "2026-01-06"]), name="n")
    pd.testing.assert_frame_equal(copied(frame), frame)
    pd.testing.assert_series_equal(copied(series), series)
    assert copied(series.index[0]) == series.index[0]
    assert_array_equal(copied(pd.Series([1, None], dtype="Int64")), [1, np.nan])


def test_what_was_shared_stays_shared(storable):
    @storable("Pair")
    class Pair(NamedTuple):
        first: object
        second: object

    @storable("Frozen")
    @dataclasses.dataclass(frozen=True)
    class Frozen:
        value: object

    array, rng = np.arange(3), np.random.default_rng(0)
    frozen = Frozen(array)
    pair, frozen, array, rng = copied([Pair(frozen, rng), frozen, array, rng])
    assert pair.first is frozen
    assert pair.second is rng
    assert frozen.value is array


def test_an_old_version_is_migrated_and_a_newer_one_refused(storable):
    @storable("Thing", version=2)
    class Thing:
        @staticmethod
        def _migrate(old, version):
            return {"size": old["length"] * version}

    thing = Thing()
    thing.length = 5
    assert vars(copied(thing, lambda text: text.replace('"version": 2', '"version": 1'))) == {
        "size": 5
    }
    with pytest.raises(state.UnknownClassError, match="version 3 of 'Thing'"):
        copied(thing, lambda text: text.replace('"version": 2', '"version": 3'))


def test_a_cycle_or_great_depth_is_refused():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match="contains itself"):
        state.encode(cycle, [])
    with pytest.raises(ValueError, match="nested too deeply"):
        state.decode(json.loads("[" * 300 + "]" * 300), [])


@pytest.mark.parametrize(
    ("value", "old", "new"),
    [
        (np.random.RandomState(0), '"pos", 624', '"pos", 99999999'),
        (np.random.Generator(np.random.Philox(0)), '"buffer_pos", 4', '"buffer_pos", -99999'),
        (np.random.default_rng(0), '"pool_size", 4', '"pool_size", 99999999999'),
        (np.random.default_rng(0), "PCG64", "seed"),
        (sparse.csr_array(np.eye(3)), "[3, 3]", "[3, 2]"),
        (sparse.csr_array(np.eye(3)), "csr_array", "load_npz"),
        (np.float32(1), "float32", "object"),
    ],
)
def test_state_that_compiled_code_would_trust_is_checked(value, old, new):
    with pytest.raises(ValueError, match="malformed"):
        copied(value, lambda text: text.replace(old, new))
