"""Which duel a person is shown next, and which answers they may take back."""

import os
import string
from collections import Counter

from objadapt.adaptation.study._log import Arm, Duel
from objadapt.adaptation.study._tuner import Tuner, leaders, upcoming_pair

_RESULTS = {"a": ("won", "lost"), "b": ("lost", "won"), "tie": ("tied", "tied"), "skip": ()}


class Rating:
    """One rater's sitting. With `show`, a duel waits until both arms have that file."""

    def __init__(self, tuner: Tuner, show: str | None, rater: str | None) -> None:
        if show is not None:
            _check_template(show)
        self.tuner, self.show, self.rater = tuner, show, rater
        self.answered: list[int] = []  # the duels of this sitting, by id
        self._undone: Duel | None = None

    def next_duel(self) -> Duel | None:
        """Return the duel just undone, the oldest open one that is ready, a new one, or None."""
        undone, self._undone = self._undone, None
        if undone is not None or self.show is None:
            return undone or self.tuner.ask()
        for duel in self.tuner.open_duels:
            if not self.absent(duel.a.id, duel.b.id):
                return duel
        # Open a duel only if it can be rated now: no trainer would hear of any other.
        if self.absent(*upcoming_pair(self.tuner)):
            return None
        duel = self.tuner.ask(new=True)
        return None if self.absent(duel.a.id, duel.b.id) else duel

    def answer(self, duel: Duel, answer: str) -> None:
        """Answer `duel` in the rater's name."""
        self.tuner.tell(duel, answer, self.rater)
        self.answered.append(duel.id)

    def undo(self) -> Duel:
        """Take back the rater's own last answer, of this sitting or an earlier one."""
        own = [record["duel"] for record in self.tuner.history if record["rater"] == self.rater]
        if not (self.answered or own):
            raise ValueError("you have given no answer to undo")
        undone = self.tuner.undo(self.answered.pop() if self.answered else own[-1])
        self._undone = undone if undone in self.tuner.open_duels else None
        return undone

    def files(self, *arms: int) -> list[str]:
        """Return the file to show for each arm, or none at all."""
        return [] if self.show is None else [self.show.format(id=arm) for arm in arms]

    def absent(self, *arms: int) -> list[str]:
        """Return those of the arms' files that do not exist yet."""
        return [path for path in self.files(*arms) if not os.path.exists(path)]


def standings(tuner: Tuner) -> dict[Arm, dict[str, str | int | None]]:
    """Return each arm's "status" ("best", "failed" or None), and its "won", "lost" and "tied"."""
    status = dict.fromkeys(leaders(tuner, 1), "best") | dict.fromkeys(tuner.failed_arms, "failed")
    tally: Counter[tuple[int, str]] = Counter()
    for record in tuner.history:
        tally.update(zip((record["a"], record["b"]), _RESULTS[record["answer"]], strict=False))
    return {
        arm: {"status": status.get(arm), **{k: tally[arm.id, k] for k in ("won", "lost", "tied")}}
        for arm in tuner.arms
    }


def _check_template(show: str) -> None:
    try:
        fields = {field for _, field, _, _ in string.Formatter().parse(show) if field is not None}
        valid = fields == {"id"} and show.format(id=0)
    except (ValueError, LookupError):
        valid = False
    if not valid:
        raise ValueError(f"--show must hold {{id}}, as in 'runs/{{id}}/samples.png'; got {show!r}")
