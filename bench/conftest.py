"""Each case is one job, timed once for objadapt and once for each peer."""

import os
import statistics
import time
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


@pytest.fixture
def turns(benchmark):
    """As `race`, for `ours` and a dict of `peers` that take turns, so that drift hits all alike.

    `note` makes a remark for the report from a contender's result. Returns the results by name.
    """

    def run(job, ours, peers, *, rounds=5, per=1, threads=1, note=None):
        seconds, results = {who: [] for who in peers}, {}

        def the_peers():
            for who, function in peers.items():
                began = time.perf_counter()
                results[who] = function()
                seconds[who].append(time.perf_counter() - began)

        benchmark.group = job
        with threadpool_limits(threads):
            results["objadapt"] = benchmark.pedantic(ours, setup=the_peers, rounds=rounds)
            notes = {who: note and note(result) for who, result in results.items()}
        timed = {who: (statistics.median(s), notes[who]) for who, s in seconds.items() if s}
        benchmark.extra_info.update(who="objadapt", per=per, note=notes["objadapt"], peers=timed)
        return results

    return run
