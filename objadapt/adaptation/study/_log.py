"""A study's arms, duels and answers, as they follow from the events that docs/studies.md lists."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from objadapt._utils.validation import FloatArray, check_choice
from objadapt.domains import Domain

Event: TypeAlias = tuple[str, dict[str, Any]]

OUTCOMES = {"a": 1, "b": -1, "tie": 0}
ANSWERS = (*OUTCOMES, "skip")


@dataclass(frozen=True, repr=False)
class Arm:
    """One setting of the weights, which stands for one training run."""

    id: int
    _names: tuple[str, ...]
    _values: tuple[float, ...]

    @property
    def weights(self) -> FloatArray:
        """The weights, as a new array."""
        return np.array(self._values)

    @property
    def params(self) -> dict[str, float]:
        """The weights by name."""
        return dict(zip(self._names, self._values, strict=True))

    def __repr__(self) -> str:
        return f"Arm(id={self.id}, params={self.params})"


@dataclass(frozen=True)
class Duel:
    """The question whether arm `a` or arm `b` is better."""

    id: int
    a: Arm
    b: Arm


@dataclass(frozen=True)
class Answer:
    """What a rater said about a duel."""

    duel: Duel
    answer: str
    rater: str | None

    def record(self) -> dict[str, Any]:
        """Return the answer as a row of the history."""
        arms = {"a": self.duel.a, "b": self.duel.b}
        ids = {side: arm.id for side, arm in arms.items()}
        params = {f"{side}_{k}": v for side, arm in arms.items() for k, v in arm.params.items()}
        return {"duel": self.duel.id, **ids, "answer": self.answer, "rater": self.rater, **params}


class Ledger:
    """The state of a study. The start is arm 0, and duels are numbered from 1."""

    def __init__(self, domain: Domain, start: list[float]) -> None:
        self.domain = domain
        self.arms: list[Arm] = []
        self.duels: dict[int, Duel] = {}
        self.open: dict[int, Duel] = {}
        self.answers: dict[int, Answer] = {}  # by duel, in the order given
        self.verdicts: list[Answer] = []  # the same without the skips
        self.failed: set[int] = set()
        self.unmatched: set[int] = set()  # live arms without an open or answered duel
        self.n_events = 0
        self._n_duels: Counter[int] = Counter()
        self._by_values: dict[tuple[float, ...], Arm] = {}
        self._on_arm({"arm": 0, "weights": start})

    def arm(self, number: int) -> Arm:
        """Return an arm by its id."""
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

    def live_arm_at(self, weights: FloatArray) -> Arm | None:
        """Return the latest arm with exactly these weights, unless it has failed."""
        arm = self._by_values.get(tuple(weights.tolist()))
        return None if arm is None or arm.id in self.failed else arm

    def check(self, event: Event) -> None:
        """Raise unless `event` may come next."""
        match event:
            case "arm", {"arm": int(number), "weights": list(weights)} if number == len(self.arms):
                self.domain.checked(weights)
            case "duel", {"duel": int(number), "a": int(a), "b": int(b)} if (
                number == len(self.duels) + 1
            ):
                self._check_pair(self.arm(a), self.arm(b))
            case "answer", {"duel": int(number), "answer": answer, "rater": str() | None}:
                check_choice("answer", answer, ANSWERS)
                self._check_open(self.duel(number))
            case "undo", {"duel": int(number)}:
                if self.duel(number).id not in self.answers:
                    raise ValueError(f"duel {number} has no answer to undo; name an answered duel")
            case "fail", {"arm": int(number)}:
                self.arm(number)
            case _:
                raise ValueError("an event is malformed")

    def apply(self, event: Event) -> None:
        """Take in an event that has passed `check`."""
        kind, data = event
        getattr(self, f"_on_{kind}")(data)
        self.n_events += 1

    def _check_pair(self, a: Arm, b: Arm) -> None:
        if a.id == b.id:
            raise ValueError(f"pair names arm {a.id} twice; give two different arms")
        for arm in (a, b):
            if arm.id in self.failed:
                raise ValueError(f"arm {arm.id} has failed; add its weights again to retry it")

    def _check_open(self, duel: Duel) -> None:
        if duel.id in self.answers:
            raise ValueError(
                f"duel {duel.id} is already answered ({self.answers[duel.id].answer!r}); undo it "
                "first, or ask for the same pair to record a second opinion"
            )
        if duel.id not in self.open:
            arm = duel.a if duel.a.id in self.failed else duel.b
            raise ValueError(f"duel {duel.id} was closed when arm {arm.id} failed; ask for another")

    def _on_arm(self, data: dict[str, Any]) -> None:
        arm = Arm(data["arm"], self.domain.names, tuple(map(float, data["weights"])))
        self.arms.append(arm)
        self.unmatched.add(arm.id)
        self._by_values[arm._values] = arm

    def _on_duel(self, data: dict[str, Any]) -> None:
        duel = Duel(data["duel"], self.arms[data["a"]], self.arms[data["b"]])
        self.duels[duel.id] = self.open[duel.id] = duel
        for arm in (duel.a, duel.b):
            self._n_duels[arm.id] += 1
            self.unmatched.discard(arm.id)

    def _on_answer(self, data: dict[str, Any]) -> None:
        answer = Answer(self.open.pop(data["duel"]), data["answer"], data["rater"])
        self.answers[answer.duel.id] = answer
        if answer.answer in OUTCOMES:
            self.verdicts.append(answer)

    def _on_undo(self, data: dict[str, Any]) -> None:
        undone = self.answers.pop(data["duel"])
        # A new list, by which the tuner sees that its sampler has been told too much.
        self.verdicts = [answer for answer in self.verdicts if answer is not undone]
        self.open[undone.duel.id] = undone.duel
        self._close_failed_duels()

    def _on_fail(self, data: dict[str, Any]) -> None:
        self.failed.add(data["arm"])
        self.unmatched.discard(data["arm"])
        self._close_failed_duels()

    def _close_failed_duels(self) -> None:
        """Close the open duels of failed arms. The other arm waits again if it has had no other."""
        for duel in list(self.open.values()):
            pair = {duel.a.id, duel.b.id}
            if pair & self.failed:
                del self.open[duel.id]
                self._n_duels.subtract(pair)
                self.unmatched |= {arm for arm in pair - self.failed if not self._n_duels[arm]}
