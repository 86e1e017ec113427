"""A study's log and its ledger, kept in step across threads, processes and forks."""

import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Self

from objadapt.adaptation.study._log import Ledger
from objadapt.adaptation.study._policy import Position
from objadapt.adaptation.study._records import Event
from objadapt.adaptation.study._setup import Setup
from objadapt.adaptation.study._store import Store, Transaction
from objadapt.bandits import Sampler
from objadapt.bandits.advice import advisor_for
from objadapt.bandits.evidence import Advisor

_JOURNALS: "weakref.WeakSet[Journal]" = weakref.WeakSet()


class Journal:
    """The events of one study, in memory and perhaps in a file.

    Its lock is held only to read or append events. A model is fitted outside it, to a `Position`.
    """

    def __init__(self, first: Setup, store: Store | None, custom: Sampler | None) -> None:
        self.first, self.store, self.custom = first, store, custom
        self.events: list[Event] = []
        self.ledger = Ledger(first)
        self._stale = False  # whether the ledger is ahead of the events, or half-way through one
        self._advice: tuple[Setup, Sampler | None, Advisor, bool] | None = None
        self.new_locks()
        _JOURNALS.add(self)

    @classmethod
    def from_store(cls, store: Store, custom: Sampler | None) -> Self:
        """Read the description of the study in a file."""
        with store.transaction(write=False) as transaction:
            _, data = store.read(transaction, 0, limit=1)[0]
        try:
            return cls(Setup.from_json(data), store, custom)
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise store.damaged(error) from None

    def new_locks(self) -> None:
        """Make the locks. A forked child needs new ones, since their holders are not there."""
        self._lock = threading.RLock()
        self.choosing = threading.RLock()  # one thread at a time: two would choose the same

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        """Lock the study, and bring it up to date."""
        with self._lock:
            self._mend()
            if self.store is not None:
                with self.store.transaction(write=False) as transaction:
                    rows = self.store.read(transaction, 1 + len(self.events))
                self._catch_up(rows)
            yield self.ledger

    @contextmanager
    def writing(self) -> Iterator[tuple[Ledger, list[Event]]]:
        """Lock the study and its file. Check the events that the block appends, and commit them."""
        events: list[Event] = []
        with self._lock:
            self._mend()
            store = self.store
            with store.transaction(write=True) if store else nullcontext() as transaction:
                if store and transaction:
                    self._catch_up(store.read(transaction, 1 + len(self.events)))
                yield self.ledger, events
                self._stage(events, transaction)
            self.events += events
            if events:
                self.ledger.apply(events[-1])
            self._stale = False

    def position(self) -> Position:
        """Return the study as it is now."""
        with self.reading() as ledger:
            return self.position_of(ledger)

    def position_of(self, ledger: Ledger) -> Position:
        """Return the study as it is now, to a caller who holds the lock."""
        if (
            not self._advice
            or self._advice[0] is not ledger.setup
            or self._advice[1] is not self.custom
        ):
            sampler = ledger.setup.new_sampler(self.custom)
            self._advice = ledger.setup, self.custom, advisor_for(sampler), sampler.meets_previous
        return Position(ledger, *self._advice[2:])

    def take(self, events: Sequence[Event]) -> None:
        """Check and take in events that are stored already."""
        for event in events:
            self.ledger.check(event)
            self._stale = True
            self.events.append(event)
            self.ledger.apply(event)
            self._stale = False

    def _stage(self, events: list[Event], transaction: Transaction | None) -> None:
        """Check each event against the ledger as those before it leave it."""
        if events:
            self.ledger.check(events[0])
            self._stale = True
        for earlier, event in pairwise(events):
            self.ledger.apply(earlier)
            self.ledger.check(event)
        if transaction:
            transaction.append(events)

    def _catch_up(self, events: Sequence[Event]) -> None:
        try:
            self.take(events)
        except (TypeError, ValueError) as error:
            raise self.store.damaged(error) if self.store else error from None

    def _mend(self) -> None:
        """Rebuild the ledger after a commit that failed, Ctrl-C, or a fork in mid-call."""
        if self._stale:
            ledger = Ledger(self.first)
            for event in self.events:
                ledger.apply(event)
            self.ledger, self._stale = ledger, False


def _after_fork() -> None:
    for journal in list(_JOURNALS):
        journal.new_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
