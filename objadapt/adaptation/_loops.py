"""The loops that train arms and tell the tuner: one for numbers, and one for duels."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from objadapt._utils.progress import progress_bar
from objadapt.adaptation._failures import Failures, remark
from objadapt.adaptation._judging import Criterion, Trained
from objadapt.adaptation._kept import KeptRuns
from objadapt.adaptation._workers import Job, Workers
from objadapt.adaptation.study import Arm, Duel, Tuner, count_verdicts, needs_new_arm

SKIPS_IN_A_ROW = 30  # so many mean that the judge has nothing to say
_IDLE_DUELS = 30  # so many in a row without a new arm mean that every setting has been tried


class Loop:
    """Trains arms until a budget is spent, and keeps what they gave.

    Attributes
    ----------
    n_runs : int
        The trainings so far, with those that a reopened study holds.
    """

    def __init__(
        self, tuner: Tuner, train: Callable[[Arm], Trained], judge: Criterion, kept: KeptRuns
    ) -> None:
        self.tuner, self.train, self.kept, self._judge = tuner, train, kept, judge
        self.failures = Failures(tuner)
        self._earlier = frozenset(self.failures.proven)
        reported = Counter(report["arm"] for report in tuner.reports)
        others = self._earlier.union(arm.id for arm in tuner.failed_arms) - reported.keys()
        self.n_runs = reported.total() + len(others)
        self._max_runs: float = math.inf
        self._max_answers: float = math.inf
        self._workers = Workers()

    def run(
        self,
        *,
        n_runs: int | None = None,
        n_duels: int | None = None,
        verbose: bool | int = False,
        workers: Workers | None = None,
    ) -> None:
        """Go on until the study holds `n_runs` runs, or else `n_duels` answers."""
        if n_runs is not None:
            self._max_runs, count, unit = n_runs, lambda: self.n_runs, "run"
        else:
            self._max_answers, count, unit = (
                n_duels or 0,
                lambda: count_verdicts(self.tuner),
                "duel",
            )
        first, total = count(), int(min(self._max_runs, self._max_answers))
        self._workers = workers or self._workers
        with (
            closing(self._workers),
            progress_bar(max(total - first, 0), f"{unit}s", verbose, unit=unit) as bar,
        ):
            try:
                while self._step():
                    if verbose and (now := count()) > first:
                        bar.update(now - first)
                        first = now
            except KeyboardInterrupt:
                for finished in self._workers.take_finished():
                    self._record(*finished)
                raise
            finally:
                self._workers = Workers()
        self.failures.finish(self.progress())

    @property
    def has_runs_left(self) -> bool:
        """Whether the budget allows another training."""
        return self.n_runs < self._max_runs

    def progress(self) -> str:
        """Say how far the study has come."""
        return f"{self.n_runs} runs"

    def _step(self) -> bool:
        """Start a training or else finish one, and tell whether there was anything to do."""
        if self._has_room() and self.has_runs_left:
            running = self._workers.running
            # Those that an interrupted call had begun come first.
            begun = (arm for arm in self.tuner.pending_arms if arm not in running)
            arm = next(begun, None) or self.tuner.suggest()
            self.kept.forget_all_but(self.tuner, [arm])
            self.n_runs += 1
            self._workers.start(arm, partial(self.train, arm))
            return True
        return self._finish_one()

    def _has_room(self) -> bool:
        return len(self._workers.running) < self._workers.count and not self.failures.is_hopeless

    def _finish_one(self) -> bool:
        if not self._workers.running:
            return False
        self._record(*self._workers.take())
        return True

    def _record(self, arm: Arm, outcome: Job) -> None:
        try:
            run = outcome()
        except Exception as error:
            self.failures.failed(arm, error)
            return
        if run.measures and self._is_news(arm):
            self.tuner.report(arm, run.measures)
        self.kept.add(arm, run)
        self.failures.succeeded(arm)

    def _is_news(self, arm: Arm) -> bool:
        return arm not in self.tuner.failed_arms  # another of its runs may have diverged meanwhile


class DuelLoop(Loop):
    """Trains the arms of duels, and asks the judge about them."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._unjudged: set[Arm] = set()  # trained, and waiting for their first duel
        self._n_skips = self._n_idle = 0

    def progress(self) -> str:
        """Say how far the study has come."""
        return f"{count_verdicts(self.tuner)} answers"

    def _step(self) -> bool:
        n_answers = count_verdicts(self.tuner)
        if n_answers >= self._max_answers:
            return False
        if self._n_skips >= SKIPS_IN_A_ROW:
            remark(f"stopped after {self.progress()}: {self._n_skips} duels in a row were skipped")
            return False
        most = int(min(self._workers.count, self._max_answers - n_answers))
        duels = self.tuner.open_duels[:most]
        for duel in duels:
            if duel.a in self.kept.shown and duel.b in self.kept.shown:
                self._answer(duel)
                return True
        if self._has_room():
            if any(self._start(duel, duels, is_first=not n_answers) for duel in duels):
                return True
            if len(duels) < most and self._may_ask():
                self.tuner.ask(new=True)
                return True
        return self._finish_one()

    def _may_ask(self) -> bool:
        if self._max_runs == math.inf:
            return True
        is_exhausted = self._n_idle >= _IDLE_DUELS + self.tuner.answers_per_run
        return not is_exhausted and (self.has_runs_left or not needs_new_arm(self.tuner))

    def _start(self, duel: Duel, duels: list[Duel], is_first: bool) -> bool:
        """Start an arm that the duel lacks, if there is one and the budget covers them all."""
        # The start comes first. Later the challenger does: if it fails, no opponent is needed.
        arms = (duel.b, duel.a) if is_first else (duel.a, duel.b)
        running = self._workers.running
        lacking = [arm for arm in arms if arm not in self.kept.shown and arm not in running]
        # An earlier call's runs have been counted, so that the same call finishes the job.
        costs = [arm.id not in self._earlier for arm in lacking]
        if not lacking or self.n_runs + sum(costs) > self._max_runs:
            return False
        in_use = [arm for each in duels for arm in (each.a, each.b)]
        self.kept.forget_all_but(self.tuner, [*in_use, *self._unjudged])
        self.n_runs += costs[0]
        self._n_idle = 0
        self._workers.start(lacking[0], partial(self.train, lacking[0]))
        return True

    def _answer(self, duel: Duel) -> None:
        answer = self._judge.answer(self.kept.shown[duel.a], self.kept.shown[duel.b])
        self._judge.tell(self.tuner, duel, answer)
        self._unjudged -= {duel.a, duel.b}
        self._n_skips = self._n_skips + 1 if answer == "skip" else 0
        self._n_idle += 1

    def _record(self, arm: Arm, outcome: Job) -> None:
        is_new = arm.id not in self.failures.proven
        super()._record(arm, outcome)
        if is_new and arm in self.kept.shown:
            self._unjudged.add(arm)

    def _is_news(self, arm: Arm) -> bool:
        return arm.id not in self.failures.proven  # a second training only replaces a lost model
