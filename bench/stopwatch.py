"""A clock for jobs that time themselves."""

import time


class Stopwatch:
    """A clock for pytest-benchmark that can leave out what happens between two calls."""

    def __init__(self):
        self.left_out = 0.0

    def __call__(self):
        return time.perf_counter() - self.left_out


CLOCK = Stopwatch()


def counting_only(job):
    """Wrap `job`, which returns the seconds that count, so that CLOCK advances by just those."""

    def run():
        began = time.perf_counter()
        counted = job()
        CLOCK.left_out += time.perf_counter() - began - counted
        return counted

    return run
