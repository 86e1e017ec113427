"""The tuner: arms to train, duels to ask, and answers and numbers to take."""

import itertools
import numbers
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, SupportsIndex, TypeVar

import numpy as np

from objadapt._utils.state import encode, storable
from objadapt._utils.validation import Seed
from objadapt.adaptation.study import _standings, _tables, html
from objadapt.adaptation.study._goal import Goal, Limits
from objadapt.adaptation.study._journal import Journal
from objadapt.adaptation.study._log import Ledger
from objadapt.adaptation.study._policy import Pairing, first_untrained, new_arm, opening
from objadapt.adaptation.study._records import ANSWERS, Arm, Duel, label
from objadapt.adaptation.study._setup import Setup, check_domain
from objadapt.adaptation.study._store import Store
from objadapt.adaptation.study._summary import Summary, summarise
from objadapt.bandits import Sampler
from objadapt.domains import Domain, Weights
from objadapt.domains.widening import check_widening, checked_outside

_T = TypeVar("_T", bound="Tuner")


@storable("Tuner", version=2)
class Tuner:
    """Find the best weights for any trainer, from scores or from answers to "is a or b better?".

    A suggestion depends only on the seed and on the calls made so far, so a study that is closed
    and reopened goes on exactly as if it had stayed open. Several threads may share a tuner, and
    several processes may share its file.

    Parameters
    ----------
    domain : Box, Simplex, Sphere, PositiveSphere or ShiftedBall
        Where the weights live.
    direction : {"minimize", "maximize"}, optional
        What to do with the numbers that are reported. Without it, only answers judge the arms.
    objective : str, optional
        The measure that `direction` is about, where a report holds several. By default "value",
        which is also the name of a number that is reported by itself.
    limits : dict of (low, high) by the measure's name, optional
        What the best arm must keep to. None leaves an end open.
    answers_per_run : int, default=1
        Set each new arm against up to so many earlier ones, before the next is suggested.
    raters : {"learn", "equal"}, default="learn"
        Whether the default sampler learns each rater's reliability and lean.
    sampler : {"gp", "dl2m", "linear", "random"} or an unused sampler, default="gp"
        What suggests the weights. An instance gives its settings, and is itself left unchanged.
    start : array-like or dict, optional
        The first arm. By default the domain's centre, or a sampler instance's own start.
    path : str or Path, optional
        The SQLite file that holds the study. It is created, or reopened if it exists; then
        `direction` to `raters` are as stored, unless they are given. Each change is on disk before
        the call returns. Without a path, the study lives in memory.
    random_state : int, Generator or RandomState, optional
        The seed. By default one is drawn, or taken from a sampler instance.

    Examples
    --------
    >>> import objadapt as oa
    >>> domain = oa.Box({"style": (0.01, 100)}, log=True)
    >>> tuner = oa.Tuner(domain, random_state=0)
    >>> duel = tuner.ask()  # train with duel.a.params and duel.b.params, then compare
    >>> tuner.tell(duel, "a")
    >>> tuner.best() == duel.a
    True

    >>> tuner = oa.Tuner(domain, direction="minimize", random_state=0)
    >>> arm = tuner.suggest()  # train with arm.params, then measure
    >>> tuner.report(arm, 0.31)
    """

    def __init__(
        self,
        domain: Domain,
        *,
        direction: str | None = None,
        objective: str | None = None,
        limits: Mapping[str, tuple[float | None, float | None]] | None = None,
        answers_per_run: int | None = None,
        raters: str | None = None,
        sampler: str | Sampler = "gp",
        start: Weights | None = None,
        path: str | os.PathLike[str] | None = None,
        random_state: Seed = None,
    ) -> None:
        goal = Goal.checked(direction, objective, limits, answers_per_run, raters)
        wanted, custom = Setup.from_arguments(domain, sampler, start, random_state, goal)
        if path is None:
            self._journal = Journal(wanted, None, custom)
            return
        store = Store(path)
        store.create([("study", wanted.to_json())])
        self._journal, where = Journal.from_store(store, custom), str(store.path)
        with self._journal.reading() as ledger:
            wanted.check_among(ledger.setups, where, start, random_state)
            self._journal.position_of(ledger)  # raises if the sampler is not to be had
            is_new = ledger.setup.goal.updated(goal, where) != ledger.setup.goal
        if is_new:
            with self._journal.writing() as (ledger, events):
                events.append(("goal", ledger.setup.goal.updated(goal, where).to_json()))

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Reopen the study at `path`. The domain, the sampler and the rest come from the file."""
        return _reopen(cls, path, None)

    def suggest(self) -> Arm:
        """Return another arm to train, with no duel.

        The start and added arms come first. Then each is new, and away from those that have no
        result yet, so several can be trained at once.
        """
        journal, races = self._journal, itertools.count()
        with journal.choosing:
            while True:
                with journal.reading() as ledger:
                    position = journal.position_of(ledger)
                    needs_weights = first_untrained(ledger) is None
                weights = position.next_weights() if needs_weights else None
                with journal.writing() as (ledger, events):
                    if (number := first_untrained(ledger)) is None:
                        if weights is None or not position.still_allows(
                            ledger, [weights], next(races)
                        ):
                            continue
                        number = len(ledger.arms)
                        events.append(new_arm(number, weights))
                    events.append(("suggest", {"arm": number}))
                return ledger.arms[number]

    def report(self, arm: Arm | int | str, value: Any) -> None:
        """Record how a run did. A second report about an arm is about a second run.

        Parameters
        ----------
        arm : Arm, int or str
            The arm, its id or its name.
        value : number, or dict of numbers by name
            The objective, or measures among which are the objective and all that have limits. An
            array or tensor of one element is a number. If one of those is NaN or infinite, the arm
            fails, with a warning.
        """
        measures = self._setup.goal.measures_of(value)
        with self._journal.writing() as (ledger, events):
            found, spoilt = _arm(ledger, arm), ledger.setup.goal.spoilt(measures)
            if not spoilt:
                events.append(("report", {"arm": found.id, "measures": measures}))
            elif found.id not in ledger.failed:
                events.append(("fail", {"arm": found.id}))
        if spoilt:
            message = f"{label(found)} has failed: its {spoilt[0]!r} is NaN or infinite"
            warnings.warn(message, stacklevel=2)

    def ask(self, *, new: bool = False, pair: Sequence[Arm | int | str] | None = None) -> Duel:
        """Return the oldest open duel, or else open one.

        Parameters
        ----------
        new : bool, default=False
            Always open another duel, with a challenger away from those of the open ones.
        pair : (arm, arm), optional
            Open a duel between these two known arms (or their ids or names), as for a second
            opinion.

        Returns
        -------
        Duel
            It has an `id` and two arms: `a`, the challenger, and `b`. An arm has an `id`, `weights`
            (an array), `params` (a dict by name) and a `name` or None.
        """
        if pair is None:
            return self._open_next(new)
        if isinstance(pair, str) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
            raise TypeError(f"pair must be two arms or their ids; got {pair!r}")
        with self._journal.writing() as (ledger, events):
            a, b = (_arm(ledger, arm).id for arm in pair)
            events += opening(ledger, Pairing(a, b, first=False))
        return ledger.duels[events[-1][1]["duel"]]

    def tell(
        self, duel: Duel | int, answer: str, rater: str | None = None, *, left: str | None = "a"
    ) -> None:
        """Answer an open duel.

        Parameters
        ----------
        duel : Duel or int
            The duel or its id.
        answer : {"a", "b", "tie", "skip"}
            The better arm. "skip" closes the duel and teaches nothing.
        rater : str, optional
            Who answered.
        left : {"a", "b", None}, default="a"
            The arm that was shown on the left, or first, from which a rater's lean is learned.
            None if there were no sides.
        """
        if not isinstance(answer, str):
            raise TypeError(f"answer must be one of {str(ANSWERS)[1:-1]}; got {answer!r}")
        if not isinstance(rater, str | None):
            raise TypeError(f"rater must be a string or None; got {rater!r}")
        with self._journal.writing() as (ledger, events):
            data = {"duel": _duel(ledger, duel).id, "answer": str(answer), "rater": rater}
            events.append(("answer", data if left == "a" else data | {"left": left}))

    def add(self, weights: Weights, *, outside: bool = False, name: str | None = None) -> Arm:
        """Add a run as a new arm. It gets its duel, or is suggested, before any new weights.

        Parameters
        ----------
        weights : array-like or dict
            The run's weights.
        outside : bool, default=False
            Allow weights beyond the domain, such as 0 on a log range. Such an arm duels, takes
            reports and can be best, but is never suggested.
        name : str, optional
            What to call the run, in place of its id too. No two arms have the same name.
        """
        with self._journal.writing() as (ledger, events):
            domain, number = ledger.setup.domain, len(ledger.arms)
            values = checked_outside(domain, weights)
            if not (outside or domain.contains(values)):
                try:
                    domain.checked(values)
                except ValueError as error:
                    cure = "To add it all the same, give outside=True (--outside)"
                    raise ValueError(f"{error}. {cure}") from None
            events.append(new_arm(number, values, name=name, outside=bool(outside)))
        return ledger.arms[number]

    def fail(self, arm: Arm | int | str) -> None:
        """Record that an arm cannot be trained: close its open duels, and avoid its weights."""
        with self._journal.writing() as (ledger, events):
            number = _arm(ledger, arm).id
            if number not in ledger.failed:
                events.append(("fail", {"arm": number}))

    def undo(self, duel: Duel | int | None = None) -> Duel:
        """Take back the answer to `duel`, by default the last answer, and return that duel.

        The duel is open again, unless one of its arms has failed since.
        """
        with self._journal.writing() as (ledger, events):
            if duel is None and not ledger.answers:
                raise ValueError("there is no answer to undo")
            undone = _duel(ledger, next(reversed(ledger.answers)) if duel is None else duel)
            events.append(("undo", {"duel": undone.id}))
        return undone

    def widen(self, domain: Domain) -> None:
        """Go on in a box with the same names, whose ranges and choices hold the old ones.

        Every arm, answer and number stays.
        """
        check_domain(domain)
        with self._journal.writing() as (ledger, events):
            check_widening(ledger.setup.domain, domain)
            if domain != ledger.setup.domain:
                events.append(("domain", {"domain": encode(domain, [])}))

    def set_sampler(self, sampler: str | Sampler) -> None:
        """Go on with another sampler, given as to the constructor. It hears all that is known."""
        with self._journal.writing() as (ledger, events):
            now = ledger.setup
            wanted, custom = Setup.from_arguments(now.domain, sampler, now.start, 0, now.goal)
            if (wanted.sampler, wanted.settings) != (now.sampler, now.settings):
                events.append(("sampler", {"sampler": wanted.sampler, "settings": wanted.settings}))
        self._journal.custom = custom

    def best(self) -> Arm:
        """Return the arm with the best expected value, which need not be the luckiest run.

        It has an answer or a number, has not failed, and is likely to keep the limits if any arm
        is. While there is none, it is the start or, if that has failed, the first arm that has not.
        """
        for arm in leaders(self, 1):
            return arm
        raise ValueError("every arm has failed, so none is best; ask for another duel")

    def summary(self) -> Summary:
        """Say what has been learned and what to do next. The result prints as a short report.

        Returns
        -------
        Summary
            With `best`, `probability_better_than_start`, `ranges`, `importance`, `at_edge`,
            `limits`, `binding` and `advice`.
        """
        return summarise(self._journal.position())

    def ranking(self) -> list[dict[str, Any]]:
        """Return one dict for each live arm that was judged or reported, the best first.

        The keys are "arm" (its id), "name", "value" (higher is better), "sd", "probability_best",
        "params" and "measures", and then each weight and measure by itself. Limits play no part.
        """
        return _standings.ranking(self._journal.position())

    def raters(self) -> list[dict[str, Any]]:
        """Return one dict for each rater: "rater", "answers", "reliability" and "lean".

        A reliability is 0 for guessing, and about 1 as a rule. A lean is in logits, and above 0
        towards the left. Skips are not counted.
        """
        return _standings.raters(self._journal)

    def front(self, directions: Mapping[str, str]) -> list[Arm]:
        """Return the live arms that no other beats on every measure named, by their mean reports.

        Parameters
        ----------
        directions : dict
            "minimize" or "maximize" for each measure's name. The first one sorts the arms.
        """
        return _standings.front(self._journal.position(), directions)

    @property
    def domain(self) -> Domain:
        """Where the weights live."""
        return self._setup.domain

    @property
    def direction(self) -> str | None:
        """Whether to "minimize" or "maximize" the objective, or None in a study of answers."""
        return self._setup.goal.direction

    @property
    def objective(self) -> str | None:
        """The name of the measure that `direction` is about."""
        return self._setup.goal.target

    @property
    def limits(self) -> Limits:
        """The (low, high) of each limited measure."""
        return dict(self._setup.goal.limits or {})

    @property
    def answers_per_run(self) -> int:
        """How many earlier arms a new one meets."""
        return self._setup.goal.answers_per_run or 1

    @property
    def path(self) -> Path | None:
        """The study's file, or None in memory."""
        return None if self._journal.store is None else self._journal.store.path

    @property
    def arms(self) -> list[Arm]:
        """Every arm, in the order of their ids. Arm 0 is the start."""
        with self._journal.reading() as ledger:
            return list(ledger.arms)

    @property
    def failed_arms(self) -> list[Arm]:
        """The arms that have failed."""
        with self._journal.reading() as ledger:
            return [ledger.arms[number] for number in sorted(ledger.failed)]

    @property
    def pending_arms(self) -> list[Arm]:
        """The arms that `suggest` gave out, and that have no report, answer or failure yet."""
        with self._journal.reading() as ledger:
            return [ledger.arms[number] for number in sorted(ledger.awaited)]

    @property
    def open_duels(self) -> list[Duel]:
        """The duels that wait for an answer, oldest first."""
        with self._journal.reading() as ledger:
            return [ledger.open[number] for number in sorted(ledger.open)]

    @property
    def history(self) -> list[dict[str, Any]]:
        """One flat dict for each answer, skips included, in the order given.

        The keys are "duel", "a" and "b" (ids), "answer", "rater", and "a_NAME" and "b_NAME" for
        each weight and measure. A study that has them adds "left", "name_a" and "name_b".
        """
        with self._journal.reading() as ledger:
            return _tables.answers(ledger).rows

    @property
    def reports(self) -> list[dict[str, Any]]:
        """One dict for each report, in the order given: "arm" (its id), and "measures" by name."""
        with self._journal.reading() as ledger:
            return [{"arm": arm, "measures": _tables.numeric(m)} for arm, m in ledger.reports]

    @property
    def measures(self) -> dict[int, dict[str, float]]:
        """The mean of each measure over an arm's reports, by the arm's id."""
        with self._journal.reading() as ledger:
            return _tables.mean_measures(ledger.reports)

    @property
    def _setup(self) -> Setup:
        with self._journal.reading() as ledger:
            return ledger.setup

    def _open_next(self, new: bool) -> Duel:
        journal = self._journal
        with journal.reading() as ledger:
            if ledger.open and not new:  # without waiting for another thread's choice
                return ledger.open[min(ledger.open)]
        with journal.choosing:
            for races in itertools.count():
                position = journal.position()
                pairing = position.next_pair()
                with journal.writing() as (ledger, events):
                    if ledger.open and not new:
                        return ledger.open[min(ledger.open)]
                    if position.still_allows(ledger, [pairing.a, pairing.b], races):
                        events += opening(ledger, pairing)
                        break
        return ledger.duels[events[-1][1]["duel"]]

    def __repr__(self) -> str:
        setup = self._journal.ledger.setup  # as last seen, so that this never waits or raises
        options = {**setup.goal.to_json(), "sampler": setup.sampler}
        options |= {} if self.path is None else {"path": str(self.path)}
        return f"Tuner({setup.domain!r}, {', '.join(f'{k}={v!r}' for k, v in options.items())})"

    def _repr_html_(self) -> str:
        return html.study(repr(self), self._journal)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # A copy of a tuner with a file uses the same file, as a worker process needs to.
        if self.path is None:
            return super().__reduce_ex__(protocol)
        return _reopen, (type(self), self.path, self._journal.custom)

    def __getstate__(self) -> dict[str, Any]:
        journal = self._journal
        with journal.reading():
            events = list(journal.events)
        return {"study": journal.first.to_json(), "custom": journal.custom, "events": events}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._journal = Journal(Setup.from_json(state["study"]), None, state["custom"])
        self._journal.take(state["events"])

    @staticmethod
    def _migrate(state: dict[str, Any], version: int) -> dict[str, Any]:
        return state  # version 2 only adds to what the description and the events may hold


def leaders(tuner: Tuner, count: int) -> list[Arm]:
    """Return up to `count` arms, the best first."""
    return tuner._journal.position().leaders(count)


def _arm(ledger: Ledger, arm: Any) -> Arm:
    return ledger.arm(arm) if isinstance(arm, str) else _look_up("arm", arm, Arm, ledger.arm)


def _duel(ledger: Ledger, duel: Any) -> Duel:
    return _look_up("duel", duel, Duel, ledger.duel)


def _look_up(name: str, value: Any, kind: type[Arm | Duel], by_id: Any) -> Any:
    if isinstance(value, kind):
        if (ours := by_id(value.id)) != value:
            raise ValueError(f"{name} {value.id} belongs to another study; use one of this tuner's")
        return ours
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be one of this tuner's {name}s, or its id; got {value!r}")
    return by_id(int(value))


def _reopen(cls: type[_T], path: str | os.PathLike[str], custom: Sampler | None) -> _T:
    tuner = cls.__new__(cls)
    tuner._journal = Journal.from_store(Store(path), custom)
    tuner._journal.position()  # raises if the log is damaged, or the sampler is not to be had
    return tuner
