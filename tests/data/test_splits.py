import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from objadapt._data.splits import cross_validation, hold_out, random_folds, read_splits, stratify

STRATA = st.lists(st.integers(0, 4), min_size=6, max_size=60).map(np.array)


@given(STRATA, st.integers(1, 20), st.booleans())
def test_a_hold_out_leaves_every_stratum_a_row_to_train_on(strata, size, centred):
    n = len(strata)
    train, judged = hold_out(n, size, np.random.default_rng(0), strata, centred=centred)
    assert sorted([*train, *judged]) == list(range(n))
    assert set(strata[train]) == set(strata)
    assert len(judged) == min(size, n - len(set(strata)))


@given(STRATA, st.integers(2, 5))
def test_folds_judge_each_row_once_and_share_each_stratum_evenly(strata, count):
    n = len(strata)
    splits = cross_validation(random_folds(n, count, np.random.default_rng(0), strata), n)
    assert sorted(np.concatenate([judged for _, judged in splits])) == list(range(n))
    assert all(sorted([*train, *judged]) == list(range(n)) for train, judged in splits)
    shares = [np.bincount(strata[judged], minlength=5) for _, judged in splits]
    assert np.ptp(shares, axis=0).max() <= 1


def test_a_stratum_is_a_combination_of_labels():
    assert stratify(4, ["a", "a", "b", "a"], None, [1, 2, 1, 1]).tolist() == [0, 1, 2, 0]


def test_a_users_splits_may_be_masks_and_must_name_rows():
    [(train, judged)] = read_splits([([True, True, False], [2])], 3)
    assert (train.tolist(), judged.tolist()) == ([0, 1], [2])
    for pairs, message in (([([0], [3])], "from 0 to 2"), (iter(()), "no splits")):
        with pytest.raises(ValueError, match=message):
            read_splits(pairs, 3)
