"""Threads for kernels that release the GIL."""

import numbers
import sys
from collections.abc import Callable, Iterable
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self, TypeVar

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

# Costs are in multiply-adds, about 10**10 to a second.
_WORTH_SHARING = 2e6  # below this, waking a thread takes longer than it saves
_LONGEST_CALL = 2e9  # Ctrl-C is noticed between calls


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does.

    None is 1, unless ``joblib.parallel_config`` says otherwise. -1 is every core that the process
    may use, within a container's quota too, and -2 is all but one.
    """
    if n_jobs is None:
        parallel = sys.modules.get("joblib.parallel")  # nothing is configured before its import
        n_jobs = (parallel and parallel.get_active_backend()[1]) or 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral):
        raise TypeError(f"n_jobs must be an integer or None; got {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread or -1 for every core")
    if int(n_jobs) > 0:
        return int(n_jobs)
    from joblib import cpu_count

    return max(cpu_count() + 1 + int(n_jobs), 1)


class Team:
    """Threads beside the calling one. They live for one ``with`` block, so a fork is safe.

    A step may take only a millisecond. So the caller never sleeps while work is left, and the work
    goes through bare queues, which are quicker than futures.

    Split the work by the data and never by `n_threads` wherever the split decides the order of a
    sum: the result then does not depend on `n_jobs`.
    """

    def __init__(self, n_jobs: int | None) -> None:
        # Asking joblib costs as much as predicting a row, so None is settled only when needed.
        self._n_threads = None if n_jobs is None else count_threads(n_jobs)
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._helpers: list[Thread] = []

    @property
    def n_threads(self) -> int:
        """The most threads that may work at once, the calling one included."""
        if self._n_threads is None:
            self._n_threads = count_threads(None)
        return self._n_threads

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for _ in range((self._n_threads or 1) - 1):
            self._jobs.put(None)
        for helper in self._helpers:
            helper.join()

    def map(self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        """Return ``function(task)`` for each task, in order."""
        tasks = list(tasks)
        if len(tasks) < 2 or self.n_threads == 1:
            return [function(task) for task in tasks]
        waiting = list(enumerate(tasks))[::-1]
        results: list[Any] = [None] * len(tasks)
        outcomes: SimpleQueue[Any] = SimpleQueue()  # for each task None, or a helper's error

        def work() -> None:
            while True:
                try:
                    place, task = waiting.pop()
                except IndexError:
                    return
                results[place] = function(task)
                outcomes.put(None)

        def assist() -> None:
            try:
                work()
            except BaseException as error:
                outcomes.put(error)

        try:
            self._hand_out(assist, min(self.n_threads, len(tasks)) - 1)
            work()
            for _ in tasks:
                if (error := outcomes.get()) is not None:
                    raise error
        finally:
            waiting.clear()
        return results

    def share(
        self, function: Callable[[int, int], _Result], count: int, cost: float
    ) -> list[_Result]:
        """Return ``function(start, stop)`` for slices that cover ``range(count)``, in order.

        The slices depend on the number of threads, so each item's result must not depend on them.
        """
        threads = min(self.n_threads if cost > _WORTH_SHARING else 1, count)
        slices = min(threads * (1 + int(cost / threads / _LONGEST_CALL)), count)
        bounds = pairwise(count * i // slices for i in range(slices + 1))
        if threads == 1:
            return [function(*bound) for bound in bounds]
        return self.map(lambda bound: function(*bound), bounds)

    def _hand_out(self, job: Callable[[], None], n_helpers: int) -> None:
        while len(self._helpers) < n_helpers:
            helper = Thread(target=self._serve, daemon=True)
            helper.start()
            self._helpers.append(helper)
        for _ in range(n_helpers):
            self._jobs.put(job)

    def _serve(self) -> None:
        for job in iter(self._jobs.get, None):
            job()
