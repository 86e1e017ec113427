"""The tuner: duels to ask and answers to tell, kept as a log of events."""

import numbers
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from objadapt._utils.state import storable
from objadapt._utils.validation import Seed
from objadapt.adaptation.study._log import ANSWERS, Arm, Duel, Event, Ledger
from objadapt.adaptation.study._policy import Policy
from objadapt.adaptation.study._setup import Setup
from objadapt.adaptation.study._store import Store, Transaction
from objadapt.bandits import Sampler
from objadapt.domains import Domain

_T = TypeVar("_T", bound="Tuner")


@storable("Tuner")
class Tuner:
    """Find the best weights for any trainer from answers to "is run a or run b better?".

    A suggestion depends only on the seed and on the calls made so far, so a study that is closed
    and reopened goes on exactly as if it had stayed open. Several threads may share a tuner, and
    several processes may share its file.

    Parameters
    ----------
    domain : Box, Simplex, Sphere, PositiveSphere or ShiftedBall
        Where the weights live.
    sampler : {"gp", "dl2m", "linear", "random"} or an unused sampler, default="gp"
        What suggests the weights. An instance gives its settings, and is itself left unchanged.
    start : array-like or dict, optional
        The first arm. By default the domain's centre, or a sampler instance's own start.
    path : str or Path, optional
        The SQLite file that holds the study. It is created, or reopened if it exists. Each change
        is on disk before the call returns. Without a path, the study lives in memory.
    random_state : int, Generator or RandomState, optional
        The seed. By default one is drawn, or taken from a sampler instance.

    Examples
    --------
    >>> import objadapt as oa
    >>> tuner = oa.Tuner(oa.Box({"style": (0.01, 100)}, log=True), random_state=0)
    >>> duel = tuner.ask()  # train with duel.a.params and duel.b.params, then compare
    >>> tuner.tell(duel, "a")
    >>> tuner.best() == duel.a
    True
    """

    def __init__(
        self,
        domain: Domain,
        *,
        sampler: str | Sampler = "gp",
        start: ArrayLike | Mapping[str, float] | None = None,
        path: str | os.PathLike[str] | None = None,
        random_state: Seed = None,
    ) -> None:
        wanted = setup = Setup.from_arguments(domain, sampler, start, random_state)
        store = None if path is None else Store(path)
        if store is not None:
            store.create([("study", wanted.to_json())])
            setup = _read_setup(store, wanted.custom)
            setup.check_request(wanted, store.path, start, random_state)
        self._begin(setup, store)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Reopen the study at `path`. The domain and the sampler come from the file."""
        return _reopen(cls, path, None)

    def ask(self, *, new: bool = False, pair: Sequence[Arm | int] | None = None) -> Duel:
        """Return the oldest open duel, or else open one.

        Parameters
        ----------
        new : bool, default=False
            Always open another duel, with a challenger away from those of the open ones.
        pair : (arm, arm), optional
            Open a duel between these two known arms (or their ids), as for a second opinion.

        Returns
        -------
        Duel
            It has an `id` and two arms: `a`, the challenger, and `b`. An arm has an `id`, `weights`
            (an array) and `params` (a dict by name).
        """
        with self._session(write=True) as events:
            if pair is not None:
                if not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
                    raise TypeError(f"pair must be two arms or their ids; got {pair!r}")
                a, b = (self._arm(arm).id for arm in pair)
            elif self._ledger.open and not new:
                return self._ledger.open[min(self._ledger.open)]
            else:
                a, b = self._policy.next_pair(events)
            number = len(self._ledger.duels) + 1
            events.append(("duel", {"duel": number, "a": a, "b": b}))
        return self._ledger.duels[number]

    def tell(self, duel: Duel | int, answer: str, rater: str | None = None) -> None:
        """Answer an open duel.

        Parameters
        ----------
        duel : Duel or int
            The duel or its id.
        answer : {"a", "b", "tie", "skip"}
            The better arm. "skip" closes the duel and teaches nothing.
        rater : str, optional
            Who answered, for the history.
        """
        if not isinstance(answer, str):
            raise TypeError(f"answer must be one of {str(ANSWERS)[1:-1]}; got {answer!r}")
        if not isinstance(rater, str | None):
            raise TypeError(f"rater must be a string or None; got {rater!r}")
        with self._session(write=True) as events:
            data = {"duel": self._duel(duel).id, "answer": str(answer), "rater": rater}
            events.append(("answer", data))

    def add(self, weights: ArrayLike | Mapping[str, float]) -> Arm:
        """Add a run that already exists, as a new arm. It gets its duel before any new weights."""
        values = self.domain.checked(weights).tolist()
        with self._session(write=True) as events:
            number = len(self._ledger.arms)
            events.append(("arm", {"arm": number, "weights": values}))
        return self._ledger.arms[number]

    def fail(self, arm: Arm | int) -> None:
        """Record that an arm cannot be trained: close its open duels, and avoid its weights."""
        with self._session(write=True) as events:
            number = self._arm(arm).id
            if number not in self._ledger.failed:
                events.append(("fail", {"arm": number}))

    def undo(self, duel: Duel | int | None = None) -> Duel:
        """Take back the answer to `duel`, by default the last answer, and return that duel.

        The duel is open again, unless one of its arms has failed since.
        """
        with self._session(write=True) as events:
            if duel is None and not self._ledger.answers:
                raise ValueError("there is no answer to undo")
            undone = self._duel(next(reversed(self._ledger.answers)) if duel is None else duel)
            events.append(("undo", {"duel": undone.id}))
        return undone

    def best(self) -> Arm:
        """Return the best arm so far: one from an answered duel, and never a failed one.

        While there is none, it is the start or, if that has failed, the first arm that has not.
        """
        for arm in leaders(self, 1):
            return arm
        raise ValueError("every arm has failed, so none is best; ask for another duel")

    @property
    def domain(self) -> Domain:
        """Where the weights live."""
        return self._setup.domain

    @property
    def path(self) -> Path | None:
        """The study's file, or None in memory."""
        return None if self._store is None else self._store.path

    @property
    def arms(self) -> list[Arm]:
        """Every arm, in the order of their ids. Arm 0 is the start."""
        with self._session():
            return list(self._ledger.arms)

    @property
    def failed_arms(self) -> list[Arm]:
        """The arms that have failed."""
        with self._session():
            return [self._ledger.arms[number] for number in sorted(self._ledger.failed)]

    @property
    def open_duels(self) -> list[Duel]:
        """The duels that wait for an answer, oldest first."""
        with self._session():
            return [self._ledger.open[number] for number in sorted(self._ledger.open)]

    @property
    def history(self) -> list[dict[str, Any]]:
        """One flat dict for each answer, skips included, in the order given.

        The keys are "duel", "a" and "b" (ids), "answer", "rater", and "a_NAME" and "b_NAME" for
        each weight.
        """
        with self._session():
            return [answer.record() for answer in self._ledger.answers.values()]

    def __repr__(self) -> str:
        path = "" if self.path is None else f", path={str(self.path)!r}"
        return f"Tuner({self.domain!r}, sampler={self._setup.sampler!r}{path})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # A copy of a tuner with a file uses the same file, as a worker process needs to.
        if self.path is None:
            return super().__reduce_ex__(protocol)
        return _reopen, (type(self), self.path, self._setup.custom)

    def __getstate__(self) -> dict[str, Any]:
        with self._session():
            setup = self._setup
            return {"study": setup.to_json(), "custom": setup.custom, "events": list(self._events)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._begin(Setup.from_json(state["study"], state["custom"]), None)
        for event in state["events"]:
            self._ledger.check(event)
            self._take(event)

    def _begin(self, setup: Setup, store: Store | None) -> None:
        self._setup, self._store = setup, store
        self._lock = threading.RLock()
        self._events: list[Event] = []
        self._rebuild()
        self._refresh()

    def _rebuild(self) -> None:
        ledger = Ledger(self._setup.domain, self._setup.start)
        for event in self._events:
            ledger.apply(event)
        self._policy, self._ledger = Policy(self._setup, ledger), ledger

    def _take(self, event: Event) -> None:
        self._events.append(event)
        self._ledger.apply(event)

    def _refresh(self) -> None:
        with self._session():
            pass

    @contextmanager
    def _session(self, *, write: bool = False) -> Iterator[list[Event]]:
        """Lock the study and bring it up to date. Commit the events that the block appends."""
        events: list[Event] = []
        with self._lock:
            if self._ledger.n_events != len(self._events):  # Ctrl-C came in the middle of `_take`
                self._rebuild()
            store = self._store
            with store.transaction(write=write) if store else nullcontext() as transaction:
                if store and transaction:
                    self._catch_up(store, transaction)
                yield events
                if len(events) == 1:  # several come from the policy, and not from the user
                    self._ledger.check(events[0])
                if transaction:
                    transaction.append(events)
            for event in events:
                self._take(event)

    def _catch_up(self, store: Store, transaction: Transaction) -> None:
        """Take in what other processes have logged."""
        for event in store.read(transaction, 1 + len(self._events)):
            try:
                self._ledger.check(event)
            except (TypeError, ValueError) as error:
                raise store.damaged(error) from None
            self._take(event)

    def _arm(self, arm: Any) -> Arm:
        return _look_up("arm", arm, Arm, self._ledger.arm)

    def _duel(self, duel: Any) -> Duel:
        return _look_up("duel", duel, Duel, self._ledger.duel)


def leaders(tuner: Tuner, count: int) -> list[Arm]:
    """Return up to `count` arms, the best first."""
    with tuner._lock:
        tuner._refresh()
        return tuner._policy.leaders(count)


def upcoming_pair(tuner: Tuner) -> tuple[int, int]:
    """Return the ids of the arms that ``ask(new=True)`` would bring, and open no duel."""
    with tuner._lock:
        tuner._refresh()
        return tuner._policy.next_pair([])


def count_verdicts(tuner: Tuner) -> int:
    """Count the answers other than skips."""
    with tuner._session():
        return len(tuner._ledger.verdicts)


def _look_up(name: str, value: Any, kind: type[Arm | Duel], by_id: Any) -> Any:
    if isinstance(value, kind):
        if by_id(value.id) != value:
            raise ValueError(f"{name} {value.id} belongs to another study; use one of this tuner's")
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be one of this tuner's {name}s, or its id; got {value!r}")
    return by_id(int(value))


def _read_setup(store: Store, custom: Sampler | None) -> Setup:
    with store.transaction(write=False) as transaction:
        _, data = store.read(transaction, 0)[0]
    try:
        return Setup.from_json(data, custom)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise store.damaged(error) from None


def _reopen(cls: type[_T], path: str | os.PathLike[str], custom: Sampler | None) -> _T:
    store = Store(path)
    tuner = cls.__new__(cls)
    tuner._begin(_read_setup(store, custom), store)
    return tuner
