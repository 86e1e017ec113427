"""Each case is one job, timed once for objadapt and once for each peer."""

import os
from importlib.metadata import distributions
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

PEERS = (
    *("numpy", "scipy", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu", "catboost"),
    *("gpboost", "himalaya", "liac-arff", "pandas", "optuna", "botorch", "choix"),
)


def pytest_benchmark_update_machine_info(machine_info):
    installed = {package.name.lower(): package.version for package in distributions()}
    machine_info["packages"] = {name: installed[name] for name in PEERS if name in installed}


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("OBJADAPT_DATA")
    if not folder:
        pytest.skip("OBJADAPT_DATA is not set")
    return Path(folder)


@pytest.fixture
def race(benchmark):
    """Time `function` as contender `who` in `job`, with `threads` BLAS and OpenMP threads.

    `who` is "objadapt" or a peer's name. `rounds` fixes the number of calls, for slow jobs.
    `per` is the number of operations in one call. Returns the function's result, and
    `benchmark.extra_info["note"]` takes a remark for the report, such as a test error.
    """

    def run(job, who, function, *, rounds=None, per=1, threads=1):
        benchmark.group = job
        benchmark.extra_info.update(who=who, per=per)
        with threadpool_limits(threads):
            if rounds is None:
                return benchmark(function)
            return benchmark.pedantic(function, rounds=rounds)

    return run
