"""Running many (set, method, split) jobs through joblib, with a log to resume from."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from objadapt import __version__
from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import FloatArray
from objadapt.experiments.methods import METHODS, Values
from objadapt.experiments.protocol import TABLE_MEASURES, split_rows

_OPENING = b'{"set": '  # how each line of a log starts


class Job(NamedTuple):
    """One method on one split. A result is reused only for the same data and release."""

    set: str
    method: str
    split: int
    data: str
    version: str = __version__


def plan_jobs(
    sets: Mapping[str, tuple[Any, FloatArray]], methods: Sequence[str], n_splits: int
) -> list[Job]:
    """Return the jobs, split by split, so that a run that is cut short has whole splits."""
    digests = {name: joblib.hash(data) for name, data in sets.items()}
    return [
        Job(name, method, split, digests[name])
        for split in range(n_splits)
        for name in sets
        for method in methods
    ]


def read_log(path: Path) -> dict[Job, Values]:
    """Return the results in a log, if it exists. A line that was cut off is skipped."""
    results = {}
    lines = path.read_bytes().splitlines() if path.exists() else []
    for number, line in enumerate(lines, start=1):
        if _OPENING.startswith(line[: len(_OPENING)]) and not line.endswith(b"}"):
            continue
        try:
            record = json.loads(line)
            job = Job(*(record[field] for field in Job._fields))
            results[job] = {name: float(record[name]) for name in TABLE_MEASURES}
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ValueError(
                f"{path}, line {number}: this is not a result of `objadapt reproduce table1`; "
                "remove the line, or name another file"
            ) from None
    return results


def run_jobs(
    jobs: Sequence[Job],
    sets: Mapping[str, tuple[Any, FloatArray]],
    log: Path,
    *,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool = False,
) -> dict[Job, Values]:
    """Run `jobs` on local processes or a Dask cluster, adding each result to `log` as it comes."""
    results = {}
    with (
        _backend(n_jobs, scheduler),
        log.open("a+b", buffering=0) as file,
        progress_bar(len(jobs), "table1", verbose, unit="job") as bar,
    ):
        if file.tell():
            file.seek(-1, 2)
            if file.read(1) != b"\n":
                file.write(b"\n")
        tasks = (joblib.delayed(_run)(job, *sets[job.set]) for job in jobs)
        for job, values in joblib.Parallel(return_as="generator_unordered", batch_size=1)(tasks):
            file.write(json.dumps(job._asdict() | values).encode() + b"\n")
            results[job] = values
            bar.update()
    return results


def _run(job: Job, X: Any, Y: FloatArray) -> tuple[Job, Values]:
    try:
        return job, METHODS[job.method](split_rows(X, Y, job.split), job.split)
    except ValueError as error:
        raise ValueError(f"{job.method} on split {job.split} of {job.set}: {error}") from error


@contextlib.contextmanager
def _backend(n_jobs: int | None, scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        with joblib.parallel_config(n_jobs=n_jobs or 1):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'objadapt[dask]'") from None
    with Client(scheduler), joblib.parallel_config(backend="dask", n_jobs=-1):
        yield
