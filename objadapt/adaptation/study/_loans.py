"""Which duels have been shown to whom, and which are on loan."""

from collections import Counter
from typing import Any, NamedTuple


class Loan(NamedTuple):
    """A showing, as the log holds it."""

    key: str
    session: str
    a: int
    b: int
    duel: int | None
    left: str
    until: float  # in seconds since 1970
    first: bool = False  # whether it is the first of the `answers_per_run` duels of `a`
    again: bool = False  # whether it follows an undo

    @property
    def pair(self) -> frozenset[int]:
        """The ids of the arms."""
        return frozenset((self.a, self.b))

    def covers(self, duel: int | None, pair: frozenset[int]) -> bool:
        """Tell whether it asks the same as a duel, or as a pair that is no duel yet."""
        return self.pair == pair and (self.duel is None or duel is None or self.duel == duel)


class Loans:
    """The showings of a study."""

    def __init__(self) -> None:
        self.shown: dict[str, Loan] = {}  # all, by key
        self.current: dict[str, Loan] = {}  # not answered, given back or lent on, but maybe overdue
        self.answered: dict[str, int] = {}  # the duel of each key that has ever had an answer
        # How much more often the newer arm was on the left: for each session, and for None in all.
        self.tilt: Counter[str | None] = Counter()

    def lend(self, data: dict[str, Any]) -> None:
        """Take in a showing. It ends an overdue loan of the same duel."""
        loan = Loan(**{field: data[field] for field in Loan._fields if field in data})
        self.end(loan.duel, loan.pair)
        self.shown[loan.key] = self.current[loan.key] = loan
        if not loan.again:
            step = 1 if (loan.left == "a") == (loan.a > loan.b) else -1
            self.tilt.update({None: step, loan.session: step})

    def renew(self, key: str, until: float) -> None:
        """Extend a loan, or end it if `until` is 0."""
        if not until:
            self.current.pop(key, None)
        elif key in self.current:
            self.current[key] = self.current[key]._replace(until=until)

    def end(self, duel: int | None, pair: frozenset[int]) -> None:
        """End the loans of a duel."""
        if self.current:
            self.current = {k: v for k, v in self.current.items() if not v.covers(duel, pair)}

    def end_all_of(self, arm: int) -> None:
        """End the loans that show an arm."""
        self.current = {key: loan for key, loan in self.current.items() if arm not in loan.pair}
