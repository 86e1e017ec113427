"""Threads for the short steps of MarginRanker's solver."""

from collections.abc import Callable
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self, TypeVar

from objadapt._utils.parallel import count_threads

_Result = TypeVar("_Result")

# Costs are in multiply-adds, about 10**10 to a second.
_WORTH_SHARING = 2e6  # below this, waking a thread takes longer than it saves
_LONGEST_CALL = 2e9  # Ctrl-C is noticed between calls


class Team:
    """Threads that split a range with the calling thread, and live for one ``with`` block.

    A step takes about a millisecond. So the caller never sleeps while work is left, and the work
    goes through bare queues, which are quicker than futures.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.n_threads = count_threads(n_jobs)
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._helpers: list[Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for _ in range(self.n_threads - 1):
            self._jobs.put(None)
        for helper in self._helpers:
            helper.join()

    def share(
        self, function: Callable[[int, int], _Result], count: int, cost: float
    ) -> list[_Result]:
        """Return ``function(start, stop)`` for slices that cover ``range(count)``, in order.

        The slices depend on the number of threads, so each item's result must not depend on them.
        """
        threads = min(self.n_threads if cost > _WORTH_SHARING else 1, count)
        slices = min(threads * (1 + int(cost / threads / _LONGEST_CALL)), count)
        bounds = list(pairwise(count * i // slices for i in range(slices + 1)))
        if threads == 1:
            return [function(*bound) for bound in bounds]
        waiting, results = bounds[::-1], {}
        outcomes: SimpleQueue[Any] = SimpleQueue()  # for each slice None, or a helper's error

        def work() -> None:
            while True:
                try:
                    bound = waiting.pop()
                except IndexError:
                    return
                results[bound] = function(*bound)
                outcomes.put(None)

        def assist() -> None:
            try:
                work()
            except BaseException as error:
                outcomes.put(error)

        try:
            self._hand_out(assist, threads - 1)
            work()
            for _ in bounds:
                if (error := outcomes.get()) is not None:
                    raise error
        finally:
            waiting.clear()
        return [results[bound] for bound in bounds]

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
