"""A study's state, as it follows from its log of events. docs/studies.md lists the events."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from objadapt._utils.validation import FloatArray, check_choice
from objadapt.adaptation.study._goal import SIGNS, Goal, Measures
from objadapt.adaptation.study._loans import Loans
from objadapt.adaptation.study._records import ANSWERS, OUTCOMES, Answer, Arm, Duel, Event, label
from objadapt.adaptation.study._setup import Setup, decode_domain
from objadapt.domains.widening import carried, check_widening, checked_outside

_SIDES = {"a": 1, "b": -1, None: 0}
_SAME = 1e-9  # weights so close are the same: the centre of a log range is 0.1 only to rounding


class Ledger:
    """The state of a study. The start is arm 0, and duels are numbered from 1.

    It keeps up to date whatever a suggestion needs, so that none has to walk through the log.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.setups = [setup]  # all that it has had
        self.arms: list[Arm] = []
        self.weights: list[FloatArray] = []
        self.names: dict[str, int] = {}
        self.failed: set[int] = set()
        self.twins: set[int] = set()  # other arms with the start's weights
        self.fresh: set[int] = set()  # live arms that nobody is known to be training
        self.awaited: set[int] = set()  # live arms that were suggested, and have no result yet
        self.unmatched: set[int] = set()  # live arms without a number, or an open or answered duel
        self.owed: dict[int, int] = {}  # how many more answers each new arm is due
        self.met: defaultdict[int, Counter[int]] = defaultdict(Counter)  # in those duels
        self.duels: dict[int, Duel] = {}
        self.open: dict[int, Duel] = {}
        self.answers: dict[int, Answer] = {}  # by duel, in the order given
        self.verdicts: list[tuple[int, int, int]] = []  # the same without skips, as in `Evidence`
        self.raters: list[tuple[str | None, int]] = []  # of the verdicts, likewise
        self.reports: list[tuple[int, Measures]] = []
        self.numbers: list[tuple[int, float]] = []  # the objective in those: higher is better
        self.loans = Loans()
        self._scored: set[int] = set()  # the arms of the numbers
        self._by_values: dict[tuple[float, ...], int] = {}
        self._on_arm({"arm": 0, "weights": setup.start})

    def arm(self, number: int | str) -> Arm:
        """Return an arm by its id or its name."""
        if isinstance(number, str):
            if number not in self.names:
                raise ValueError(f"no arm of this study has the name {number!r}")
            return self.arms[self.names[number]]
        if not 0 <= number < len(self.arms):
            raise ValueError(
                f"arm {number} is unknown; this study has arms 0 to {len(self.arms) - 1}"
            )
        return self.arms[number]

    def duel(self, number: int) -> Duel:
        """Return a duel by its id."""
        if number not in self.duels:
            known = f"duels 1 to {len(self.duels)}" if self.duels else "none yet, so ask for one"
            raise ValueError(f"duel {number} is unknown; this study has {known}")
        return self.duels[number]

    def live_arm_at(self, weights: FloatArray) -> int | None:
        """Return the latest arm with exactly these weights, unless it has failed."""
        number = self._by_values.get(tuple(weights.tolist()))
        return None if number in self.failed else number

    def needless(self) -> set[int]:
        """Return the start, if it is untouched and another run stands in for it."""
        return {0} if 0 in self.fresh and self.twins - self.failed else set()

    def check(self, event: Event) -> None:
        """Raise unless `event` may come next."""
        match event:
            case "arm", {"arm": int(number), "weights": list(), **more} if number == len(self.arms):
                self._check_arm(more.get("name"), event[1]["weights"], bool(more.get("outside")))
            case "duel", {"duel": int(number), "a": int(a), "b": int(b)} if (
                number == len(self.duels) + 1
            ):
                self._check_pair(a, b)
            case "answer", {"duel": int(number), "answer": answer, "rater": str() | None, **more}:
                check_choice("answer", answer, ANSWERS)
                check_choice("left", more.get("left"), _SIDES)
                self._check_open(self.duel(number))
                if "key" in more:
                    self._check_shown(more["key"])
            case "undo", {"duel": int(number)}:
                if self.duel(number).id not in self.answers:
                    raise ValueError(f"duel {number} has no answer to undo; name an answered duel")
            case "fail" | "suggest", {"arm": int(number)}:
                self.arm(number)
            case "report", {"arm": int(number), "measures": dict(measures)} if all(
                value is None or (isinstance(value, float) and math.isfinite(value))
                for value in measures.values()
            ):
                self.check_live(number)
                self.setup.goal.check_complete(measures)
            case "domain", {"domain": tree}:
                check_widening(self.setup.domain, decode_domain(tree))
            case "sampler", {"sampler": str(), "settings": dict()}:
                pass
            case "goal", dict(goal):
                Goal.checked(**goal)
            case "show", {
                "key": str(key),
                "session": str(),
                "a": int(a),
                "b": int(b),
                "duel": int() | None as number,
                "left": "a" | "b",
                "until": float(),
            } if key not in self.loans.shown and (number is None or number in self.open):
                self._check_pair(a, b)
            case "loan", {"key": key, "until": float()}:
                self._check_shown(key)
            case _:
                raise ValueError("an event is malformed")

    def apply(self, event: Event) -> None:
        """Take in an event that has passed `check`."""
        kind, data = event
        getattr(self, f"_on_{kind}")(data)

    def _check_arm(self, name: Any, weights: list[float], outside: bool) -> None:
        if outside:
            checked_outside(self.setup.domain, weights)
        else:
            self.setup.domain.checked(weights)
        if name is not None and not (isinstance(name, str) and name):
            raise TypeError(f"name must be a non-empty string or None; got {name!r}")
        if name in self.names:
            raise ValueError(f"arm {self.names[name]} has the name {name!r} already; give another")

    def _check_pair(self, a: int, b: int) -> None:
        self.check_live(a)
        self.check_live(b)
        if a == b:
            raise ValueError(f"pair names {label(self.arms[a])} twice; give two different arms")

    def check_live(self, number: int) -> None:
        """Raise unless the arm is known, and has not failed."""
        if (arm := self.arm(number)).id in self.failed:
            raise ValueError(f"{label(arm)} has failed; add its weights again to retry it")

    def _check_open(self, duel: Duel) -> None:
        if duel.id in self.answers:
            raise ValueError(
                f"duel {duel.id} is already answered ({self.answers[duel.id].answer!r}); undo it "
                "first, or ask for the same pair to record a second opinion"
            )
        if duel.id not in self.open:
            arm = duel.a if duel.a.id in self.failed else duel.b
            raise ValueError(f"duel {duel.id} was closed when arm {arm.id} failed; ask for another")

    def _check_shown(self, key: Any) -> None:
        if key not in self.loans.shown:
            raise ValueError("an event names a showing that there never was")

    def _on_arm(self, data: dict[str, Any]) -> None:
        number, name = data["arm"], data.get("name")
        self._keep(number, np.array(data["weights"], dtype=np.float64), name)
        self.unmatched.add(number)
        if name is not None:
            self.names[name] = number
        if not data.get("trained"):
            self.fresh.add(number)
        pairs = zip(self.arms[number]._values, self.arms[0]._values, strict=True)
        if number and all(math.isclose(x, y, rel_tol=_SAME) for x, y in pairs):
            self.twins.add(number)

    def _keep(self, number: int, weights: FloatArray, name: str | None) -> None:
        weights.flags.writeable = False
        self.arms.append(Arm._of(self.setup.domain, number, weights, name))
        self.weights.append(weights)
        self._by_values[self.arms[-1]._values] = number

    def _on_suggest(self, data: dict[str, Any]) -> None:
        self.fresh.discard(data["arm"])
        self.awaited.add(data["arm"])

    def _on_report(self, data: dict[str, Any]) -> None:
        self.reports.append((data["arm"], data["measures"]))
        self.fresh.discard(data["arm"])
        self.awaited.discard(data["arm"])
        self._score(*self.reports[-1])

    def _score(self, arm: int, measures: Measures) -> None:
        goal = self.setup.goal
        if goal.direction and (value := measures.get(goal.target or "")) is not None:
            self.numbers.append((arm, SIGNS[goal.direction] * value))
            self._scored.add(arm)
            self.unmatched.discard(arm)

    def _on_duel(self, data: dict[str, Any]) -> None:
        a, b = data["a"], data["b"]
        duel = Duel(data["duel"], self.arms[a], self.arms[b])
        self.duels[duel.id] = self.open[duel.id] = duel
        self.met[a][b] += 1
        self.met[b][a] += 1
        self.unmatched -= {a, b}
        self.fresh -= {a, b}
        if data.get("first"):
            self.owed[a] = self.setup.goal.answers_per_run or 1

    def _on_answer(self, data: dict[str, Any]) -> None:
        duel, key = self.open.pop(data["duel"]), data.get("key")
        answer = Answer(duel, data["answer"], data["rater"], data.get("left", "a"), key)
        self.answers[duel.id] = answer
        self._count(answer)
        a, b = duel.a.id, duel.b.id
        self.awaited -= {a, b}
        if a in self.owed:
            self.owed[a] -= 1
            if not self.owed[a]:
                del self.owed[a]
        self.loans.end(duel.id, frozenset((a, b)))
        if key is not None:
            self.loans.answered[key] = duel.id
            self.loans.renew(key, 0)

    def _count(self, answer: Answer) -> None:
        if answer.answer in OUTCOMES:
            a, b, outcome = answer.duel.a.id, answer.duel.b.id, OUTCOMES[answer.answer]
            # Without sides the order means nothing, so the newer arm counts as the challenger.
            swap = answer.left is None and a < b
            self.verdicts.append((b, a, -outcome) if swap else (a, b, outcome))
            self.raters.append((answer.rater, _SIDES[answer.left]))

    def _on_undo(self, data: dict[str, Any]) -> None:
        duel = self.answers.pop(data["duel"]).duel
        self.verdicts, self.raters = [], []
        for answer in self.answers.values():
            self._count(answer)
        self.open[duel.id] = duel
        if duel.a.id in self.owed:
            self.owed[duel.a.id] += 1
        self._close_failed_duels()

    def _on_fail(self, data: dict[str, Any]) -> None:
        arm = data["arm"]
        self.failed.add(arm)
        for arms in (self.unmatched, self.fresh, self.awaited):
            arms.discard(arm)
        self.owed.pop(arm, None)
        self.loans.end_all_of(arm)
        self._close_failed_duels()

    def _close_failed_duels(self) -> None:
        """Close the open duels of failed arms. The other arm waits again if it has had no other."""
        for duel in list(self.open.values()):
            a, b = duel.a.id, duel.b.id
            if {a, b} & self.failed:
                del self.open[duel.id]
                self.met[a] -= Counter([b])
                self.met[b] -= Counter([a])
                self.unmatched |= {
                    x for x in {a, b} - self.failed - self._scored if not self.met[x]
                }

    def _on_domain(self, data: dict[str, Any]) -> None:
        old, new = self.setup.domain, decode_domain(data["domain"])
        rows, arms = carried(old, new, np.array(self.weights)), self.arms
        self._change(domain=new, start=rows[0].tolist())
        self.arms, self.weights, self._by_values = [], [], {}
        for arm, weights in zip(arms, rows, strict=True):
            self._keep(arm.id, weights, arm.name)
        for number, duel in self.duels.items():
            self.duels[number] = Duel(number, self.arms[duel.a.id], self.arms[duel.b.id])
        self.open = {number: self.duels[number] for number in self.open}
        self.answers = {n: replace(said, duel=self.duels[n]) for n, said in self.answers.items()}

    def _on_sampler(self, data: dict[str, Any]) -> None:
        self._change(sampler=data["sampler"], settings=data["settings"])

    def _on_goal(self, data: dict[str, Any]) -> None:
        self._change(goal=Goal.checked(**data))
        self.numbers = []
        for report in self.reports:
            self._score(*report)

    def _change(self, **changes: Any) -> None:
        self.setup = replace(self.setup, **changes)
        self.setups.append(self.setup)

    def _on_show(self, data: dict[str, Any]) -> None:
        self.loans.lend(data)

    def _on_loan(self, data: dict[str, Any]) -> None:
        self.loans.renew(data["key"], data["until"])
