"""Threads for kernels that release the GIL."""

import numbers
import os
import sys
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self, TypeVar

from objadapt._core.shared.crew import Crew

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

# Costs are in multiply-adds, about 10**10 to a second.
_WORTH_SHARING = 2e6  # below this, waking a thread takes longer than it saves
_LONGEST_CALL = 2e9  # Ctrl-C is noticed between calls


def count_threads(n_jobs: int | None, *, every_core: bool = False) -> int:
    """Read `n_jobs` as scikit-learn does.

    None is 1, unless ``joblib.parallel_config`` says otherwise. -1 is every core that the process
    may use, within a container's quota too, and -2 is all but one. With `every_core`, None is -1,
    but no more than ``OMP_NUM_THREADS``, which joblib sets in its workers.
    """
    if n_jobs is None:
        parallel = sys.modules.get("joblib.parallel")  # nothing is configured before its import
        n_jobs = parallel.get_active_backend()[1] if parallel else None
        if not n_jobs and every_core:
            limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
            return max(min(count_threads(-1), int(limit) if limit.isdecimal() else sys.maxsize), 1)
        n_jobs = n_jobs or 1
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

    def __init__(self, n_jobs: int | None, *, every_core: bool = False) -> None:
        # Asking joblib costs as much as predicting a row, so None is settled only when needed.
        self._n_threads = None if n_jobs is None else count_threads(n_jobs)
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._helpers: list[Thread] = []
        self._every_core = every_core
        self._crew: Crew | None = None
        self._asleep: list[int] = []  # the crew's places that no helper holds
        self._kept: dict[Hashable, Any] = {}

    @property
    def n_threads(self) -> int:
        """The most threads that may work at once, the calling one included."""
        if self._n_threads is None:
            self._n_threads = count_threads(None, every_core=self._every_core)
        return self._n_threads

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._kept.clear()
        if self._crew is not None:
            self._crew.dismiss()
        for _ in range((self._n_threads or 1) - 1):
            self._jobs.put(None)
        for helper in self._helpers:
            helper.join()

    def map(self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        """Return ``function(task)`` for each task, in order."""
        tasks = list(tasks)
        if len(tasks) < 2 or self.n_threads == 1:
            return [function(task) for task in tasks]
        if self._crew is not None:
            self._crew.dismiss()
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

    def crew(self) -> Crew | None:
        """Have the helpers stand by for a kernel whose steps are too short for the queues."""
        if self.n_threads == 1:
            return None
        if self._crew is None:
            self._crew = Crew(self.n_threads)
            self._asleep += range(1, self._crew.size)
            self._hire(self._crew.size - 1)
        for _ in range(len(self._asleep)):
            place, dismissals = self._asleep.pop(0), self._crew.dismissals
            self._jobs.put(partial(self._stand_by, self._crew, place, dismissals))
        return self._crew

    def kept(self, key: Hashable, make: Callable[[], _Result]) -> _Result:
        """Return working memory that lasts as long as the team, and so is never shared."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def _stand_by(self, crew: Crew, place: int, dismissals: int) -> None:
        crew.stand_by(place, dismissals)
        self._asleep.append(place)

    def _hire(self, n_helpers: int) -> None:
        while len(self._helpers) < n_helpers:
            helper = Thread(target=self._serve, daemon=True)
            helper.start()
            self._helpers.append(helper)

    def _hand_out(self, job: Callable[[], None], n_helpers: int) -> None:
        self._hire(n_helpers)
        for _ in range(n_helpers):
            self._jobs.put(job)

    def _serve(self) -> None:
        for job in iter(self._jobs.get, None):
            job()
