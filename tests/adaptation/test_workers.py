import os
import threading

import joblib
import pytest

import objadapt as oa

BOX = oa.Box({"x": (0, 1), "y": (0, 1)})
JUDGES = [{"minimize": float}, {"prefer": lambda a, b: a < b}]


@pytest.mark.parametrize("judge", JUDGES)
def test_arms_train_at_once_and_a_seed_repeats_the_study(judge):
    def study():
        together, arrivals = threading.Barrier(2, timeout=30), iter(range(99))

        def train(w):
            if next(arrivals) < 2:
                together.wait()
            return ((w - 0.3) ** 2).sum()

        with joblib.parallel_config("threading"):
            return oa.tune(train, domain=BOX, n_runs=16, n_jobs=3, random_state=0, **judge)

    first, second = study(), study()
    assert first.tuner.arms == second.tuner.arms
    assert not first.tuner.failed_arms
    assert first.model < 0.03


def test_a_process_that_dies_costs_its_own_arm_only():
    def train(w, arm):
        return os._exit(1) if arm.id == 3 else w.sum()

    with pytest.warns(UserWarning, match="id=3.* failed"):
        tuner = oa.tune(train, domain=BOX, minimize=float, n_runs=8, with_arm=True, n_jobs=2).tuner
    assert [arm.id for arm in tuner.failed_arms] == [3]
    assert set(tuner.measures) == set(range(8)) - {3}


def test_a_study_outlives_one_of_four_dask_workers(distributed, tmp_path):
    def train(w, arm):
        if arm.id == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)
        (tmp_path / f"{arm.id}.run").touch()
        return w.sum()

    options = {"n_workers": 4, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**options), joblib.parallel_config("dask"):
        tuner = oa.tune(train, domain=BOX, minimize=float, n_runs=16, with_arm=True).tuner
    assert (tmp_path / "killed").exists()
    assert set(tuner.measures) == {int(p.stem) for p in tmp_path.glob("*.run")} == set(range(16))
