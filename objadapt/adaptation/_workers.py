"""Where trainings run: here, one after another, or on the workers of joblib's active backend.

`joblib.Parallel` is made for a list of tasks that all succeed. It loses every task when one process
dies, and waits for ever when Dask gives one up. So tasks go to those two backends' own executors.
"""

import copy
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

from objadapt._utils.parallel import count_threads
from objadapt.adaptation.study import Arm

Job = Callable[[], Any]

_POLL_SECONDS = 0.2  # on Windows a wait without an end cannot be interrupted


class Workers:
    """Trains one arm at a time, in this thread, when its result is asked for."""

    count = 1

    def __init__(self) -> None:
        self._tasks: list[tuple[Arm, Any]] = []

    @property
    def running(self) -> list[Arm]:
        """The arms that were started and not yet taken."""
        return [arm for arm, _ in self._tasks]

    def start(self, arm: Arm, job: Job) -> None:
        """Begin to train an arm."""
        self._tasks.append((arm, job))

    def take(self) -> tuple[Arm, Job]:
        """Return the next arm, and a function that returns or raises what its job did."""
        return self._tasks.pop(0)

    def take_finished(self) -> Iterator[tuple[Arm, Job]]:
        """Yield the same for each job that has already ended well."""
        yield from ()

    def close(self) -> None:
        """Give up what is still running, and free the workers."""


class _Pool(Workers):
    """Trains several arms at once, each from a thread of its own."""

    def __init__(self, backend: Any, count: int, in_order: bool) -> None:
        super().__init__()
        self._backend, self.count, self._in_order = backend, count, in_order

    def start(self, arm: Arm, job: Job) -> None:
        self._tasks.append((arm, self._submit(job)))

    def take(self) -> tuple[Arm, Job]:
        futures = [future for _, future in self._tasks[: 1 if self._in_order else None]]
        while not (done := wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done):
            pass
        arm, future = self._tasks.pop(min(map(futures.index, done)))
        return arm, future.result

    def take_finished(self) -> Iterator[tuple[Arm, Job]]:
        for arm, future in self._tasks:
            if future.done() and not future.cancelled() and future.exception() is None:
                yield arm, future.result

    def _submit(self, job: Job) -> Future[Any]:
        from joblib import Parallel, delayed

        future: Future[Any] = Future()
        # A backend serves one call at a time, so each gets its own copy.
        parallel = Parallel(self.count, backend=copy.copy(self._backend))

        def work() -> None:
            try:
                future.set_result(parallel([delayed(job)()])[0])
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future


class _Processes(_Pool):
    """One executor a process, so that a process that dies takes no other's work with it."""

    def __init__(self, backend: Any, count: int, in_order: bool) -> None:
        from joblib import cpu_count
        from joblib.externals.loky import ProcessPoolExecutor

        super().__init__(backend, count, in_order)
        share = max(cpu_count() // count, 1)  # of the cores, for BLAS and OpenMP, as joblib gives
        limit, names = backend.inner_max_num_threads, backend.MAX_NUM_THREADS_VARS
        env = {name: str(limit or os.environ.get(name, share)) for name in names}
        self._new_executor = partial(ProcessPoolExecutor, 1, env=env)
        self._executors: dict[Future[Any], Any] = {}  # by the last job of each

    def close(self) -> None:
        while self._executors:
            self._executors.popitem()[1].shutdown(kill_workers=True)

    def _submit(self, job: Job) -> Future[Any]:
        future = None
        if idle := next((last for last in self._executors if last.done()), None):
            executor = self._executors.pop(idle)
            with suppress(BrokenExecutor):
                future = executor.submit(job)
        if future is None:
            executor = self._new_executor()
            future = executor.submit(job)
        self._executors[future] = executor
        return future


class _Cluster(_Pool):
    """Dask, which gives a dead worker's job to another before it gives the job up."""

    def __init__(self, backend: Any, count: int, in_order: bool) -> None:
        super().__init__(backend, count, in_order)
        self._executor = backend.client.get_executor(**backend.submit_kwargs | {"pure": False})

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    def _submit(self, job: Job) -> Future[Any]:
        return self._executor.submit(job)


def find_workers(n_jobs: int | None, in_order: bool) -> Workers:
    """Return the workers for `n_jobs`. With `in_order`, results come in the order of the starts."""
    if n_jobs is not None:
        count_threads(n_jobs)  # for its checks
    if n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules):
        return Workers()
    from joblib.parallel import LokyBackend, get_active_backend

    backend, configured = get_active_backend()
    if type(backend).__name__ == "DaskDistributedBackend":  # importing it would import Dask
        wanted = int(n_jobs or configured or -1)
        count = wanted if wanted > 0 else backend.effective_n_jobs(wanted) + 1 + wanted
        return _Cluster(backend, max(count, 1), in_order)
    # A parallel_config around the call may be meant for the trainer, so None does not follow it.
    count = 1 if n_jobs is None else backend.effective_n_jobs(int(n_jobs))
    if count == 1:
        return Workers()
    return (_Processes if isinstance(backend, LokyBackend) else _Pool)(backend, count, in_order)
