import threading

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from objadapt._core.trees import rounds
from objadapt._utils.parallel import Team, count_threads


def test_none_follows_joblibs_configuration():
    assert count_threads(None) == 1
    with joblib.parallel_config(n_jobs=3):
        assert count_threads(None) == Team(None).n_threads == 3
        assert count_threads(2) == 2


def test_every_core_means_those_within_the_quota(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib reads it beside the container's quota
    assert count_threads(-1) == count_threads(-5) == 1


@pytest.mark.parametrize(
    ("n_jobs", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)]
)
def test_bad_n_jobs(n_jobs, error):
    with pytest.raises(error, match="n_jobs"):
        Team(n_jobs)


@given(st.integers(1, 4), st.integers(1, 40), st.sampled_from([0, 1e7, 1e11]))
def test_slices_cover_the_range_once_and_in_order(n_jobs, count, cost):
    with Team(n_jobs) as team:
        slices = team.share(range, count, cost)
    assert [i for each in slices for i in each] == list(range(count))


def test_an_error_on_another_thread_reaches_the_caller_and_no_thread_is_left():
    both, before = threading.Barrier(2, timeout=60), threading.active_count()

    def work(_):
        both.wait()
        if threading.current_thread() is not caller:
            raise KeyError("from the other thread")

    caller = threading.current_thread()
    with pytest.raises(KeyError, match="other thread"), Team(2) as team:
        team.map(work, range(2))
    assert threading.active_count() <= before


def test_trees_take_every_core_up_to_openmps_limit(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    for limit, expected in [("", 6), ("4,2", 4), ("64", 6), ("many", 6)]:
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        assert count_threads(None, every_core=True) == expected
    with joblib.parallel_config(n_jobs=2):
        assert count_threads(None, every_core=True) == 2


def test_a_crew_gives_way_to_other_work_and_leaves_no_thread():
    before, y = threading.active_count(), np.arange(30_000.0)[None]
    with Team(3) as team:
        for _ in range(20):
            assert (
                rounds.total(np.array([[1.0, 0, 1]]), y, 0 * y, np.ones(y.size), team.crew())
                == y.sum()
            )
            meeting = threading.Barrier(3)
            assert sorted(team.map(meeting.wait, [60] * 3)) == [0, 1, 2]
    assert threading.active_count() == before
