"""Adding a past log to a study: whatever the study lacks of it, in one transaction."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from objadapt.adaptation.study._goal import Measures
from objadapt.adaptation.study._log import Ledger
from objadapt.adaptation.study._policy import new_arm
from objadapt.adaptation.study._records import OTHER_SIDE, Event
from objadapt.adaptation.study._tuner import Tuner
from objadapt.domains.widening import checked_outside

if TYPE_CHECKING:
    from objadapt.adaptation.study._past import PastAnswer, PastRun

_SAME = 1e-6  # a spreadsheet may have rounded a number so far


class Imported(NamedTuple):
    """How much was new."""

    runs: int
    reports: int
    answers: int
    known_answers: int  # those that the study had already


def import_log(
    tuner: Tuner, runs: str | os.PathLike[str], answers: str | os.PathLike[str] | None = None
) -> Imported:
    """Add the runs and the answers in these files. On any error, nothing is added."""
    from objadapt.adaptation.study._past import read_answers, read_runs  # slow to import

    setup = tuner._setup
    past_runs = read_runs(runs, setup.domain, setup.goal.needed)
    past_answers = [] if answers is None else read_answers(answers)
    with tuner._journal.writing() as (ledger, events):
        merger = _Merger(ledger, events)
        for run in past_runs:
            with _at(run.place):
                merger.add_run(run)
        for answer in past_answers:
            with _at(answer.place):
                merger.add_answer(answer)
        # Last, since an arm may have had answers before it failed.
        events += [("fail", {"arm": arm}) for arm in sorted(merger.failed - ledger.failed)]
    counts = Counter(kind for kind, _ in events)
    n_known = len(past_answers) - counts["answer"]
    return Imported(counts["arm"], counts["report"], counts["answer"], n_known)


class _Merger:
    """Turns rows into events. Each row that the study has makes one equal row known."""

    def __init__(self, ledger: Ledger, events: list[Event]) -> None:
        self._ledger, self._events = ledger, events
        self.failed: set[int] = set()
        self._weights = [weights.tolist() for weights in ledger.weights]
        self._names = dict(ledger.names)
        self._ids: dict[str, int] = {}  # ours, by the file's
        self._reports: dict[int, list[Measures]] = {}
        for arm, measures in ledger.reports:
            self._reports.setdefault(arm, []).append(measures)
        self._n_duels = len(ledger.duels)
        self._answers = Counter(
            _verdict(said.duel.a.id, said.duel.b.id, said.answer, said.rater)
            for said in ledger.answers.values()
        )

    def add_run(self, run: "PastRun") -> None:
        arm = self._ids[run.id] = self._arm_for(run)
        if run.status == "failed":
            self.failed.add(arm)
        if not run.measures:
            return
        goal, earlier = self._ledger.setup.goal, self._reports.get(arm, [])
        measures = goal.measures_of(run.measures)
        if goal.spoilt(measures):
            self.failed.add(arm)
        elif same := [each for each in earlier if _holds(each, measures)]:
            earlier.remove(same[0])
        else:
            if arm in self._ledger.failed:
                self._ledger.check_live(arm)
            self._events.append(("report", {"arm": arm, "measures": measures}))

    def add_answer(self, said: "PastAnswer") -> None:
        a, b = self._find(*said.a), self._find(*said.b)
        if a == b:
            raise ValueError(f"the run {said.a[0] or said.a[1]!r} is set against itself")
        if self._answers[key := _verdict(a, b, said.answer, said.rater)]:
            self._answers[key] -= 1
            return
        for arm in {a, b} & self._ledger.failed:
            self._ledger.check_live(arm)
        self._n_duels += 1
        data = {"duel": self._n_duels, "answer": said.answer, "rater": said.rater}
        self._events.append(("duel", {"duel": self._n_duels, "a": a, "b": b}))
        self._events.append(("answer", data if said.left == "a" else data | {"left": said.left}))

    def _arm_for(self, run: "PastRun") -> int:
        """Return the arm that is this run, which may be a new one."""
        domain, count, name = self._ledger.setup.domain, len(self._weights), run.name or None
        weights = checked_outside(domain, run.params, "the run")
        if not (name or run.id):
            raise ValueError("the run has no name; give the table a column 'name'")
        if name is None:  # an export's id is ours too, if the arm there is the same or the next
            number = int(run.id) if run.id.isdecimal() else -1
            if 0 <= number < count and _close(self._weights[number], weights):
                return number
            name = None if number == count else f"arm {run.id}" if number >= 0 else run.id
        if name in self._names:
            if not _close(self._weights[self._names[name]], weights):
                raise ValueError(f"the run {name!r} is known already, with other weights")
            return self._names[name]
        marks = {"outside": not domain.contains(weights), "trained": run.status != "pending"}
        self._events.append(new_arm(count, weights, name=name, **marks))
        self._weights.append(weights.tolist())
        self._names |= {} if name is None else {name: count}
        return count

    def _find(self, name: str, number: str) -> int:
        if name in self._names:
            return self._names[name]
        if number and number in self._ids:
            return self._ids[number]
        raise ValueError(f"the run {name or number!r} is unknown; add it to the table of runs")


def _verdict(a: int, b: int, answer: str, rater: str | None) -> tuple[int, int, str, str | None]:
    return (a, b, answer, rater) if a < b else (b, a, OTHER_SIDE.get(answer, answer), rater)


def _close(ours: Iterable[float], theirs: Iterable[float]) -> bool:
    return all(abs(x - y) <= _SAME * abs(x) for x, y in zip(ours, theirs, strict=True))


def _holds(report: Measures, measures: Measures) -> bool:
    """Tell whether a stored report has these measures, where those that are not finite are None."""
    pairs = [(report.get(name), value) for name, value in measures.items()]
    return all(x is y if x is None or y is None else _close([x], [y]) for x, y in pairs)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None
