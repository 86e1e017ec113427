"""Threads for the short steps of MarginRanker's solver."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from objadapt._utils.parallel import Workers

_Result = TypeVar("_Result")

# Costs are in multiply-adds, about 10**10 to a second.
_WORTH_SHARING = 2e6  # below this, waking a thread takes longer than it saves
_LONGEST_CALL = 2e9  # Ctrl-C is noticed between calls


class Team(Workers):
    """Workers that split a range among themselves and the calling thread.

    A step takes about a millisecond, so it matters that the caller never sleeps while work is left.
    """

    def share(
        self, function: Callable[[int, int], _Result], count: int, cost: float
    ) -> list[_Result]:
        """Return ``function(start, stop)`` for slices that cover ``range(count)``, in order.

        The slices depend on the number of threads, so each item's result must not depend on them.
        """
        threads = min(self.n_threads if cost > _WORTH_SHARING else 1, count)
        slices = min(threads * (1 + int(cost / threads / _LONGEST_CALL)), count)
        bounds = list(pairwise(count * i // slices for i in range(slices + 1)))
        if threads == 1 or self._pool is None:
            return [function(*bound) for bound in bounds]
        waiting, results = bounds[::-1], {}

        def work() -> None:
            while True:
                try:
                    bound = waiting.pop()
                except IndexError:
                    return
                results[bound] = function(*bound)

        helpers = [self._pool.submit(work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[bound] for bound in bounds]
