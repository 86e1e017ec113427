"""The one model that `adapt` trains on: its state, how it got there, and what that has cost."""

import copy
import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from objadapt._utils.atomic import replacing
from objadapt.adaptation._failures import described, remark
from objadapt.adaptation._judging import Criterion, Trained, WrongResultError
from objadapt.adaptation.study import Arm

Leg = tuple[Arm, int]  # one call of `train`: whose weights, and for how many steps


class Lineage:
    """A state that goes on from winner to winner.

    Attributes
    ----------
    state : object
        The last winner's, or None at first.
    spent : int
        The steps of all calls of `train`, failed ones included.
    """

    def __init__(
        self,
        train: Callable[[dict[str, Any], Any, int], Any],
        judge: Criterion,
        budget: int,
        checkpoint: str | os.PathLike[str] | None,
    ) -> None:
        self._train, self._judge, self.budget = train, judge, budget
        self._checkpoint = None if checkpoint is None else Path(checkpoint).expanduser()
        if self._checkpoint is not None and not self._checkpoint.parent.is_dir():
            raise FileNotFoundError(f"the folder of checkpoint={str(checkpoint)!r} does not exist")
        self.spent = 0
        self._now: tuple[list[Leg], Any] = [], None  # one attribute, which Ctrl-C cannot split

    @property
    def state(self) -> Any:
        """The last winner's state."""
        return self._now[1]

    @property
    def arms(self) -> list[Arm]:
        """The arms that the state was trained with, in turn."""
        return [arm for arm, _ in self._now[0]]

    @property
    def n_steps(self) -> int:
        """The steps that the state has had."""
        return sum(steps for _, steps in self._now[0])

    @property
    def left(self) -> int:
        """The steps that the budget still allows."""
        return self.budget - self.spent

    @property
    def schedule(self) -> list[tuple[int, dict[str, Any]]]:
        """The first step and the weights of each leg."""
        schedule, first = [], 0
        for arm, steps in self._now[0]:
            schedule.append((first, arm.params))
            first += steps
        return schedule

    def branch(self, arm: Arm, steps: int) -> Trained:
        """Train a copy of the state, and examine the result."""
        try:
            state = copy.deepcopy(self.state)
        except Exception as error:
            raise WrongResultError(
                f"each branch needs a deep copy of the state, but that gave {described(error)}; "
                "let train return only what can be copied, such as a state_dict"
            ) from error
        self.spent += steps
        state = self._train(arm.params, state, steps)
        if state is None:
            raise WrongResultError("train must return the state, even if it changes it in place")
        return self._judge.examine(state)

    def advance(self, arm: Arm, steps: int, run: Trained, *, save: bool = True) -> None:
        """Go on from a branch."""
        self._now = [*self._now[0], (arm, steps)], run.model
        if save and self._checkpoint is not None:
            with replacing(self._checkpoint) as file:
                try:
                    pickle.dump((_plain(self._now[0]), self.state), file, pickle.HIGHEST_PROTOCOL)
                except (pickle.PicklingError, AttributeError, TypeError) as error:
                    raise TypeError(
                        f"the state cannot be pickled for the checkpoint: {error}; let train "
                        "return plain data, such as a state_dict, or leave checkpoint out"
                    ) from error

    def resume(self, legs: Sequence[Leg], *, is_needed: bool = True) -> None:
        """Take as many of an earlier call's `legs` as the checkpoint has, and train the others.

        Unless they are needed, the others are left to the caller.
        """
        if self._checkpoint is not None and self._checkpoint.exists():
            saved, state = self._read(self._checkpoint)
            if saved != _plain(legs[: len(saved)]):
                raise ValueError(
                    f"cannot resume: {self._checkpoint} comes from another study, or from other "
                    "steps or warmup. Delete it, and the earlier winners are trained again"
                )
            self._now = list(legs[: len(saved)]), state
            self.spent = self.n_steps
        lost = legs[len(self._now[0]) :] if is_needed else ()
        if lost:
            remark(
                f"resuming with every answer, but {sum(steps for _, steps in lost)} steps of the "
                "earlier winners are trained again, so they are not the states that were judged"
                + ("; give checkpoint= to keep those" if self._checkpoint is None else "")
            )
        for arm, steps in lost:
            try:
                run = self.branch(arm, steps)
            except Exception as error:
                error.add_note(f"Cannot resume without training {arm} again. No answer is lost.")
                raise
            self.advance(arm, steps, run)

    @staticmethod
    def _read(path: Path) -> tuple[list[Any], Any]:
        try:
            with path.open("rb") as file:
                saved, state = pickle.load(file)
            return list(saved), state
        except Exception as error:
            raise ValueError(
                f"cannot resume: {path} is no checkpoint that can be read ({described(error)}). "
                "Delete it, and the earlier winners are trained again"
            ) from error


def _plain(legs: Sequence[Leg]) -> list[tuple[int, dict[str, Any], int]]:
    return [(arm.id, arm.params, steps) for arm, steps in legs]
