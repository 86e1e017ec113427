"""Which duel a person is shown next, on which sides, and which answers they may take back."""

import secrets
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from objadapt._utils.validation import check_choice, check_count, check_real
from objadapt.adaptation.study._loans import Loan
from objadapt.adaptation.study._log import Ledger
from objadapt.adaptation.study._policy import Pairing, opening
from objadapt.adaptation.study._records import OTHER_SIDE, Answer, Event, Showing
from objadapt.adaptation.study._tuner import Tuner
from objadapt.bandits.advice import model_of

_TERMINAL = "terminal:"  # begins the session of a rater who brings none
_MAX_TEXT = 200  # characters in a session
# The newer arm is on one side at most so many times more than on the other: for each rater, and
# as far as that allows for all. With 1, every second showing could be foretold.
_MAX_TILT = 2


class Progress(NamedTuple):
    """How far the rating has come. Skips count as answers."""

    mine: int  # this session's answers
    answers: int  # everyone's
    open: int  # open duels that are ready to be shown
    training: int  # runs that are expected, and not ready
    last_key: str | None  # of the session's last answer that stands


class _Offer(NamedTuple):
    a: int
    b: int
    duel: int | None
    first: bool = False


class Rating:
    """One rater's session. All its state is in the study, so any process can take it up.

    Parameters
    ----------
    tuner : Tuner
        The study.
    rater : str, optional
        The name to store with the answers.
    session : str, optional
        What loans and answers belong to. Without it the session is new, and `undo` also reaches
        earlier answers under the same name.
    ready : callable, optional
        ``ready(arm_id)`` tells whether a run can be shown. Without it every arm can, even a new
        one, so the duels never run out.
    shuffle : bool, default=True
        Draw the sides for each showing. Otherwise `a` is on the left.
    more : bool, default=True
        When no duel is due, offer the most useful one among the runs that are ready.
    loan : float, default=300
        The seconds after which a duel that has no answer may be shown to another.
    """

    def __init__(
        self,
        tuner: Tuner,
        rater: str | None = None,
        *,
        session: str | None = None,
        ready: Callable[[int], bool] | None = None,
        shuffle: bool = True,
        more: bool = True,
        loan: float = 300.0,
    ) -> None:
        if not isinstance(rater, str | None):
            raise TypeError(f"rater must be a string or None; got {rater!r}")
        if session is not None and not (isinstance(session, str) and 0 < len(session) <= _MAX_TEXT):
            raise ValueError(f"session must be a string of 1 to {_MAX_TEXT} characters")
        self.tuner, self.rater, self._journal = tuner, rater, tuner._journal
        self.session, self._by_name = session or _TERMINAL + _new_key(), session is None
        self._ready, self._shuffle, self._more = ready, shuffle, more
        self._loan = check_real("loan", loan, low=0, strict=True)

    def showings(self, count: int = 1) -> list[Showing]:
        """Return the duel to show now and those after it: up to `count`, lent to this session.

        Until one is answered, the call gives the same again, and renews the loans.
        """
        check_count("count", count)
        ready = cache(self._ready or (lambda arm: True))
        self._renew(count, ready)
        while True:
            with self._journal.reading() as ledger:
                mine = [_showing(ledger, loan) for loan in self._mine(ledger)[:count]]
                offers, n_duels = list(self._open_offers(ledger)), len(ledger.duels)
            if len(mine) == count:
                return mine
            offer = next((each for each in offers if ready(each.a) and ready(each.b)), None)
            if offer is None and self._ready is None:
                self.tuner.ask(new=True)
                continue
            if (offer := offer or self._unopened_offer(ready)) is None:
                return mine
            with self._journal.writing() as (ledger, events):
                # Another request of this session, or another rater, may have been quicker.
                if len(self._mine(ledger)) < count and self._is_free(ledger, offer, n_duels):
                    events.append(self._show(offer, self._draw_left(ledger, offer)))

    def answer(self, key: str, choice: str) -> bool:
        """Store "left", "right", "tie" or "skip" for a showing, and say whether that was new.

        If another rater has answered the duel since the loan ran out, this is a second opinion.
        """
        check_choice("choice", choice, ("left", "right", "tie", "skip"))
        with self._journal.writing() as (ledger, events):
            loan = self._own_loan(ledger, key)
            if key in ledger.loans.answered:
                return False
            if loan.pair & ledger.failed:
                raise ValueError("one of these runs has failed since, so the answer is not stored")
            number, left = self._duel_for(ledger, loan, events)
            answer = {"left": left, "right": OTHER_SIDE[left]}.get(choice, choice)
            data = {"duel": number, "answer": answer, "rater": self.rater, "left": left, "key": key}
            events.append(("answer", data))
        return True

    def undo(self, key: str | None = None) -> Showing | None:
        """Take back the rater's own answer to a showing, by default the last, and show it again.

        The new showing has the same sides and another key, so that a late copy of the old answer
        does not count. Return None if that answer is undone already, or an arm has failed since.
        """
        with self._journal.writing() as (ledger, events):
            if key is not None:
                self._own_loan(ledger, key)
                said = ledger.answers.get(ledger.loans.answered.get(key, 0))
                if said is None or said.key != key:
                    return None
            elif (said := self._last_answer(ledger)) is None:
                raise ValueError("you have given no answer to undo")
            offer = _Offer(said.duel.a.id, said.duel.b.id, said.duel.id)
            events.append(("undo", {"duel": offer.duel}))
            if {offer.a, offer.b} & ledger.failed:
                return None
            left = said.left if self._shuffle and said.left else "a"
            events.append(self._show(offer, left, again=True))
        return _showing(ledger, ledger.loans.shown[events[-1][1]["key"]])

    def release(self) -> None:
        """Give back the session's loans, so that others need not wait for them to run out."""
        with self._journal.writing() as (ledger, events):
            events += [("loan", {"key": loan.key, "until": 0.0}) for loan in self._mine(ledger)]

    def answered(self) -> list[int]:
        """Return the ids of the duels that this session has answered."""
        with self._journal.reading() as ledger:
            return [said.duel.id for said in self._own_answers(ledger)]

    def progress(self) -> Progress:
        """Count the answers, and what is still to come."""
        with self._journal.reading() as ledger:
            own, n_answers = self._own_answers(ledger), len(ledger.answers)
            pairs = [{duel.a.id, duel.b.id} for duel in ledger.open.values()]
            expected = ledger.awaited.union(ledger.unmatched - ledger.fresh, *pairs)
            expected |= ledger.fresh - {0}  # nobody has asked for the start to be trained
        late = {arm for arm in expected if self._ready and not self._ready(arm)}
        n_open = sum(not pair & late for pair in pairs)
        return Progress(len(own), n_answers, n_open, len(late), own[-1].key if own else None)

    def _mine(self, ledger: Ledger) -> list[Loan]:
        """Return the session's loans: first the undone, the latest first, and then the oldest."""
        mine = [loan for loan in ledger.loans.current.values() if loan.session == self.session]
        return [loan for loan in mine[::-1] if loan.again] + [x for x in mine if not x.again]

    def _renew(self, count: int, ready: Callable[[int], bool]) -> None:
        """Extend the loans that are half over, and give back those whose runs have gone."""
        with self._journal.reading() as ledger:
            mine = self._mine(ledger)
        now = time.time()
        ends = {x.key: now + self._loan for x in mine[:count] if x.until < now + self._loan / 2}
        ends |= {loan.key: 0.0 for loan in mine if not (ready(loan.a) and ready(loan.b))}
        if ends:
            with self._journal.writing() as (_, events):
                events += [("loan", {"key": key, "until": until}) for key, until in ends.items()]

    def _lent(self, ledger: Ledger) -> list[Loan]:
        now = time.time()
        return [
            x for x in ledger.loans.current.values() if x.until > now or x.session == self.session
        ]

    def _open_offers(self, ledger: Ledger) -> Iterator[_Offer]:
        lent = self._lent(ledger)
        duels, pairs = {x.duel for x in lent}, {x.pair for x in lent if x.duel is None}
        for number in sorted(ledger.open.keys() - duels):
            duel = ledger.open[number]
            if frozenset((duel.a.id, duel.b.id)) not in pairs:
                yield _Offer(duel.a.id, duel.b.id, number)

    def _unopened_offer(self, ready: Callable[[int], bool]) -> _Offer | None:
        """Choose two finished runs. No duel is opened yet, since a trainer's `ask` would get it."""
        with self._journal.reading() as ledger:
            position, lent = self._journal.position_of(ledger), self._lent(ledger)
            busy = {(x.a, x.b) for x in lent} | {(d.a.id, d.b.id) for d in ledger.open.values()}
            met = {(said.duel.a.id, said.duel.b.id) for said in ledger.answers.values()}
            seen = {
                (said.duel.a.id, said.duel.b.id)
                for said in ledger.answers.values()
                if self._is_own(ledger, said) or self._has_name(ledger, said)
            }
        arms = [arm.id for arm in position.arms if arm.id not in position.failed and ready(arm.id)]
        position.set_aside({loan.a for loan in lent if loan.duel is None})
        match position.known_pair(set(arms)):
            case Pairing(int(a), int(b), first) if not {(a, b), (b, a)} & busy:
                return _Offer(a, b, None, first)
        if self._more and len(arms) > 1:
            model = model_of(position.advisor)
            for avoid in (busy | met, busy | seen):  # a second opinion only when all have met
                if pair := model.most_useful_duel(position.evidence, arms, avoid):
                    return _Offer(max(pair), min(pair), None)
        return None

    def _is_free(self, ledger: Ledger, offer: _Offer, n_duels: int) -> bool:
        pair = frozenset((offer.a, offer.b))
        if pair & ledger.failed or any(x.covers(offer.duel, pair) for x in self._lent(ledger)):
            return False
        if offer.duel is not None:
            return offer.duel in ledger.open
        later = (ledger.duels[number] for number in range(n_duels + 1, len(ledger.duels) + 1))
        return all({duel.a.id, duel.b.id} != pair for duel in later)

    def _draw_left(self, ledger: Ledger, offer: _Offer) -> str:
        if not self._shuffle:
            return "a"
        newer = "a" if offer.a > offer.b else "b"
        for tilt in (ledger.loans.tilt[self.session], ledger.loans.tilt[None]):
            if abs(tilt) >= _MAX_TILT:
                return newer if tilt < 0 else OTHER_SIDE[newer]
        rng = np.random.default_rng([ledger.setup.seed, 0, 0, 1 + len(ledger.loans.shown)])
        return "ab"[rng.integers(2)]

    def _show(self, offer: _Offer, left: str, *, again: bool = False) -> Event:
        data = {"key": _new_key(), "session": self.session, **offer._asdict(), "left": left}
        data |= {"until": time.time() + self._loan, "again": again}
        return "show", {name: value for name, value in data.items() if value is not False}

    def _duel_for(self, ledger: Ledger, loan: Loan, events: list[Event]) -> tuple[int, str]:
        """Return the duel that takes the answer to a showing, and which of its arms was left."""
        if loan.duel in ledger.open:
            return loan.duel, loan.left
        if loan.duel is None:  # a trainer may have asked for the same pair since
            lent = {each.duel for each in self._lent(ledger)}
            for number, duel in ledger.open.items():
                if {duel.a.id, duel.b.id} == loan.pair and number not in lent:
                    return number, loan.left if duel.a.id == loan.a else OTHER_SIDE[loan.left]
        events += opening(
            ledger, Pairing(loan.a, loan.b, loan.first and loan.a in ledger.unmatched)
        )
        return len(ledger.duels) + 1, loan.left

    def _own_loan(self, ledger: Ledger, key: str) -> Loan:
        loan = _loan(ledger, key)
        if loan.session != self.session:
            raise ValueError("this duel was shown to another rater")
        return loan

    def _own_answers(self, ledger: Ledger) -> list[Answer]:
        return [said for said in ledger.answers.values() if self._is_own(ledger, said)]

    def _last_answer(self, ledger: Ledger) -> Answer | None:
        own = self._own_answers(ledger)
        if not own and self._by_name:
            own = [said for said in ledger.answers.values() if self._has_name(ledger, said)]
        return own[-1] if own else None

    def _is_own(self, ledger: Ledger, said: Answer) -> bool:
        return said.key is not None and ledger.loans.shown[said.key].session == self.session

    def _has_name(self, ledger: Ledger, said: Answer) -> bool:
        """Tell whether an answer has this rater's name. In a browser, no name is nobody's."""
        if said.rater != self.rater or self.rater is not None:
            return said.rater == self.rater
        session = _TERMINAL if said.key is None else ledger.loans.shown[said.key].session
        return self._by_name and session.startswith(_TERMINAL)


def find_showing(tuner: Tuner, key: str) -> Showing:
    """Return a showing by its key, whether it has an answer or not."""
    with tuner._journal.reading() as ledger:
        return _showing(ledger, _loan(ledger, key))


def _loan(ledger: Ledger, key: str) -> Loan:
    if not isinstance(key, str) or key not in ledger.loans.shown:
        raise ValueError("this study has shown no duel with that key")
    return ledger.loans.shown[key]


def _showing(ledger: Ledger, loan: Loan) -> Showing:
    left, right = (loan.a, loan.b) if loan.left == "a" else (loan.b, loan.a)
    return Showing(loan.key, ledger.arms[left], ledger.arms[right], loan.duel)


def _new_key() -> str:
    return secrets.token_urlsafe(12)
